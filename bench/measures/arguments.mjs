// Whether time grows in step with the size of the arguments, and how much memory large ones take.
import { randomUUID } from "node:crypto";
import { alternate, atMost, printAims, printNotes, printTable, ratio, show, spread, under } from "../figures.mjs";
import { connected, timed } from "../load.mjs";
import { ISOLATE_MB, MEMORY_NOTES, memoryDuring } from "../memory.mjs";
import { newTenant, serviceWorker, startWorkers } from "../servers.mjs";
import { openSessions, withReceipts } from "../targets.mjs";

export const needsLinux = true;

const KiB = 1024;
const SMALL = 400 * KiB;
/** A body of 4 MiB. At the body's limit, these rows would be past `json_values`. */
const LARGE = 4096 * KiB - 2 * KiB;
const CALLS_PER_ROUND = 4;

const LINE = 'A line of a file, with a "quotation" in it, that an agent means to write.\n';
const row = (n) => ({ id: 100_000 + n, name: `item-${100_000 + n}`, done: n % 2 === 0 ? true : null });
const fitting = (bytes, item) => Math.floor(bytes / item.length);

const rowsOf = (bytes) => ({
  rows: Array.from({ length: fitting(bytes, `${JSON.stringify(row(0))},`) }, (_, n) => row(n)),
});

const SHAPES = [
  {
    name: "A long string",
    argumentsOf: (bytes) => ({ text: LINE.repeat(fitting(bytes, JSON.stringify(LINE).slice(1, -1))) }),
  },
  { name: "Many small values", argumentsOf: rowsOf },
  // A rule might ask for confirmation, so the arguments travel to the ledger, which finds that it does not.
  { name: "Many small values, sent on to the ledger", tool: "payments.share", argumentsOf: rowsOf },
  { name: "Many small values, put to a person", tool: "payments.publish", argumentsOf: rowsOf, asks: true },
];

const ROW = { id: { type: "integer" }, name: { type: "string", maxLength: 64 }, done: { type: ["boolean", "null"] } };
const properties = { text: { type: "string" }, rows: { type: "array", items: { type: "object", properties: ROW } } };
const configuration = {
  tools: ["payments.upload", "payments.share", "payments.publish"].map((name) => ({
    name,
    inputSchema: { type: "object", properties },
    capabilities: ["data.write"],
    effect: "write",
  })),
  policy: {
    rules: [
      { id: "all", effect: "allow", tools: "*" },
      { id: "private", effect: "confirm", tools: ["payments.share"], when: { influence: ["private"] } },
      { id: "public", effect: "confirm", tools: ["payments.publish"] },
    ],
  },
};

/** The result takes a shape and a size, and gives a function that makes a new call of them. */
async function callerOf(server) {
  const tenant = await newTenant(server, configuration);
  const [{ token }] = await openSessions(tenant, ["uploader"]);
  return ({ tool = "payments.upload", argumentsOf, asks }, bytes) => {
    const body = JSON.stringify({ session_token: token, tool, arguments: argumentsOf(bytes), consume: true });
    const request = { path: "/v1/authorize", key: tenant.key, body };
    return () =>
      connected(server.url, async (socket) => {
        const answer = await socket.send({ ...request, attempt: randomUUID() });
        if (!asks) return withReceipts(answer);
        // Otherwise the next call would find this challenge, and open none.
        const { challenge } = JSON.parse(answer);
        await socket.send({ method: "DELETE", path: `/v1/challenges/${challenge.id}`, key: tenant.key });
      });
  };
}

/** One call of the largest size, in a process that has made only a tiny one. */
async function memoryFor(shape, lab) {
  const server = await startWorkers(lab, [serviceWorker()], { inspectorPort: 0 });
  const callWith = await callerOf(server);
  await callWith(shape, KiB)();
  const memory = await memoryDuring(server, callWith(shape, LARGE));
  await server.stop();
  return memory;
}

export async function measure({ rounds }, lab) {
  const callWith = await callerOf(await startWorkers(lab));
  const calls = SHAPES.flatMap((shape) => [SMALL, LARGE].map((bytes) => callWith(shape, bytes)));
  // A mean, so that each size bears the collection of its own garbage.
  const time = async (call) => {
    let ms = 0;
    for (let n = 0; n < CALLS_PER_ROUND; n++) ms += await timed(call);
    return ms / CALLS_PER_ROUND;
  };
  for (const call of calls) await time(call);
  const times = await alternate(rounds, calls, time);
  const memory = await alternate(rounds, SHAPES, (shape) => memoryFor(shape, lab));

  const cases = SHAPES.map(({ name }, n) => ({
    name,
    small_ms: spread(times[2 * n]),
    large_ms: spread(times[2 * n + 1]),
    heap_seen_mb: spread(memory[n].map(({ seen }) => seen)),
    peak_mb: spread(memory[n].map(({ peak }) => peak)),
  }));
  const aims = cases.flatMap(({ name, peak_mb }, n) => [
    atMost(`${name}: time at 4 MiB, of that at 400 KiB`, ratio(times[2 * n + 1], times[2 * n]), 12),
    under(`${name}: peak memory at 4 MiB, MB`, peak_mb, ISOLATE_MB),
  ]);
  return { cases, aims };
}

export function print({ cases, aims }) {
  printTable(
    ["Large arguments", "400 KiB, ms", "4 MiB, ms", "Heap seen at 4 MiB, MB", "Peak memory, MB"],
    cases.map(({ name, small_ms, large_ms, heap_seen_mb, peak_mb }) => [
      name,
      ...[small_ms, large_ms, heap_seen_mb, peak_mb].map((figure) => show(figure, 1)),
    ]),
  );
  printAims(aims);
  printNotes(...MEMORY_NOTES);
}
