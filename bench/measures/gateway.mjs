// What a call costs through the gateway, beside its two parts, and how much memory a large result takes.
import { join } from "node:path";
import {
  alternate,
  atMost,
  printAims,
  printNotes,
  printTable,
  quantile,
  ratio,
  show,
  spread,
  under,
} from "../figures.mjs";
import { complete, open, paced, timed } from "../load.mjs";
import { ISOLATE_MB, MEMORY_NOTES, memoryDuring } from "../memory.mjs";
import { freeAddress, startProgram } from "../peers/server.mjs";
import { configurationOf } from "../policy.mjs";
import { newTenant, serviceWorker, startWorkers } from "../servers.mjs";
import { inBench } from "../source.mjs";
import { countersignTarget, DRAIN_WARM_UP_SECONDS, inTurn, nextCall, openSessions, subjectIds } from "../targets.mjs";

export const needsLinux = true;

/** Slow enough that the outcome which the gateway reports after one call does not delay the next request. */
const PER_SECOND = 100;
/** Enough for workerd and Node to have optimized the code that they run. */
const FIRST_CALLS = 3000;
const RESULT_BYTES = 20e6;

const UPSTREAMS = [
  { name: "The official SDK's server", path: "sdk" },
  { name: "A server that does nothing", path: "bare" },
];
const FORMS = [
  { name: "As JSON", path: "bare" },
  { name: "As an event", path: "events" },
];

const REVISION = "2026-07-28";
const _meta = {
  "io.modelcontextprotocol/protocolVersion": REVISION,
  "io.modelcontextprotocol/clientCapabilities": {},
  "io.modelcontextprotocol/clientInfo": { name: "bench", version: "1" },
};

function mcpCall(changes) {
  const { tool: name, arguments: args, call_id: id } = nextCall();
  const params = { name, arguments: { ...args, ...changes }, _meta };
  const routing = { "MCP-Protocol-Version": REVISION, "Mcp-Method": "tools/call", "Mcp-Name": name };
  return {
    headers: { Accept: "application/json, text/event-stream", ...routing },
    body: JSON.stringify({ jsonrpc: "2.0", id, method: "tools/call", params }),
  };
}

function mcpTarget(url, sessions = [{}]) {
  const [next, { pathname: path }] = [inTurn(sessions), new URL(url)];
  const exchange = async (socket) => {
    const answer = await socket.send({ path, key: next().token, ...mcpCall() });
    if (!answer.includes("Transferred")) throw new Error(`A call did not run: ${answer.slice(0, 500)}`);
    return 1;
  };
  return { url, exchange };
}

async function startUpstream(lab) {
  const address = await freeAddress();
  const options = { output: join(lab.folder(), "output"), health: `http://${address}` };
  await startProgram(lab, process.execPath, [inBench("upstream.mjs"), address], options);
  return (path) => `http://${address}/${path}`;
}

const gatewayTo = async ({ admin }, name, url) => (await admin.createServer({ name, url })).gateway_url;

/** Each target's median time, with their requests taking turns one by one. */
async function interleaved(targets, seconds) {
  const sockets = await Promise.all(targets.map(({ url }) => open(url)));
  const samples = targets.map(() => []);
  for await (const turn of paced(PER_SECOND, DRAIN_WARM_UP_SECONDS + seconds)) {
    const n = turn % targets.length;
    const ms = await timed(() => targets[n].exchange(sockets[n]));
    if (turn >= PER_SECOND * DRAIN_WARM_UP_SECONDS) samples[n].push(ms);
  }
  for (const socket of sockets) socket.close();
  return samples.map((times) => quantile(times, 0.5));
}

async function measureTimes({ rounds, seconds }, lab, urlOf) {
  const server = await startWorkers(lab);
  const tenant = await newTenant(server, configurationOf());
  const sessions = await openSessions(tenant, subjectIds("caller"));
  // It has subjects of its own, so that the gateway never finds a ledger that was just used.
  const authorizing = countersignTarget(tenant, await openSessions(tenant, subjectIds("host")));
  const cases = [];
  for (const { path } of UPSTREAMS)
    cases.push([authorizing, mcpTarget(await gatewayTo(tenant, path, urlOf(path)), sessions), mcpTarget(urlOf(path))]);
  for (const target of new Set(cases.flat())) await complete(target, FIRST_CALLS);
  const samples = await alternate(rounds, cases, (targets) => interleaved(targets, seconds));
  await server.stop();

  return UPSTREAMS.map(({ name }, n) => {
    const [authorize, gateway, direct] = [0, 1, 2].map((at) => samples[n].map((round) => round[at]));
    const parts = direct.map((ms, round) => ms + authorize[round]);
    const times = { direct_ms: spread(direct), authorize_ms: spread(authorize), gateway_ms: spread(gateway) };
    return { name, ...times, of_parts: ratio(gateway, parts) };
  });
}

/** One large result, in a process that has passed on only a small one. */
async function memoryFor(upstream, lab) {
  const server = await startWorkers(lab, [serviceWorker()], { inspectorPort: 0 });
  const tenant = await newTenant(server, configurationOf());
  const [url, [{ token }]] = [await gatewayTo(tenant, "large", upstream), await openSessions(tenant, ["reader"])];
  const read = async (bytes) => {
    const { headers, body } = mcpCall({ memo: String(bytes) });
    const sent = { ...headers, Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
    const answer = await (await fetch(url, { method: "POST", headers: sent, body })).text();
    const { result } = JSON.parse(answer.slice(answer.indexOf("{")));
    if (!result || result.isError || answer.length < bytes) throw new Error(`No result came: ${answer.slice(0, 500)}`);
  };
  await read(1000);
  const memory = await memoryDuring(server, () => read(RESULT_BYTES));
  const ms = await timed(() => read(RESULT_BYTES));
  await server.stop();
  return { ...memory, ms };
}

export async function measure(settings, lab) {
  const urlOf = await startUpstream(lab);
  const calls = await measureTimes(settings, lab, urlOf);
  const samples = await alternate(settings.rounds, FORMS, ({ path }) => memoryFor(urlOf(path), lab));
  const results = FORMS.map(({ name }, n) => {
    const [ms, heap_seen_mb, peak_mb] = ["ms", "seen", "peak"].map((key) =>
      spread(samples[n].map((each) => each[key])),
    );
    return { name, ms, heap_seen_mb, peak_mb };
  });
  const aims = [
    ...calls.map(({ name, of_parts }) => atMost(`${name}: the gateway, of direct plus authorize`, of_parts, 1.5)),
    ...results.map(({ name, peak_mb }) => under(`${name}: peak memory for 20 MB, MB`, peak_mb, ISOLATE_MB)),
  ];
  return { calls, results, aims };
}

export function print({ calls, results, aims }) {
  const row = (digits, name, ...figures) => [name, ...figures.map((figure) => show(figure, digits))];
  printTable(
    ["One call, p50", "Direct, ms", "Authorize, ms", "Through the gateway, ms"],
    calls.map(({ name, direct_ms, authorize_ms, gateway_ms }) => row(2, name, direct_ms, authorize_ms, gateway_ms)),
  );
  printTable(
    ["A result of 20 MB", "Time, ms", "Heap seen, MB", "Peak memory, MB"],
    results.map(({ name, ms, heap_seen_mb, peak_mb }) => row(1, name, ms, heap_seen_mb, peak_mb)),
  );
  printAims(aims);
  printNotes(...MEMORY_NOTES);
}
