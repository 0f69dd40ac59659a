// How fast a log takes events in, beside the platform's floor, and what it costs to query, export and verify a long one.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { Countersign } from "../../dist/client.js";
import { EVENTS_PER_CALL, Ledger, RARE_TOOL } from "../events.mjs";
import { alternate, number, printTable, ratio, show, spread } from "../figures.mjs";
import { connected, throughput, timed } from "../load.mjs";
import { CLI, newTenant, serviceWorker, startFloor, startWorkers } from "../servers.mjs";
import { bundle } from "../source.mjs";
import { floorTarget } from "../targets.mjs";

const LEDGERS = 64;
const CONNECTIONS = 8;
/** What each of 64 subjects drains at a time under the load of the benchmark of calls. */
const BUSY_CALLS = 50;
const INTAKE_CASES = [
  { calls: BUSY_CALLS, batches: 4 * LEDGERS },
  { calls: 1, batches: 16 * LEDGERS },
];

/** The rare tool is in about one call of each of the index's blocks, which is the worst case. */
const QUERIES = [
  { type: "authorization.consumed" },
  { tool: "payments.transfer_7" },
  { tool: RARE_TOOL },
  { tool: "never.called" },
  { category: "decision" },
];

/** Loaded into the verifier, so that the figures are its own. */
const REPORT_USAGE = 'process.on("exit", () => console.error(JSON.stringify(process.resourceUsage())))';

/** One tenant's log, and the ledgers that feed it. */
async function newLog(server) {
  const { id, url, keyFor } = await newTenant(server);
  const [key, intakeUrl] = [await keyFor({ roles: ["auditor"] }), await server.urlOf("intake")];
  return { id, url, intakeUrl, key, ledgers: Array.from({ length: LEDGERS }, () => new Ledger()), events: 0 };
}

/** Sends batches from the ledgers in turn, and answers in events a second. Making them is not timed. */
async function feed(log, { calls, batches }) {
  // A ledger always has the same connection, so its batches arrive in order.
  const queues = Array.from({ length: CONNECTIONS }, () => []);
  for (let n = 0; n < batches; n++) queues[n % CONNECTIONS].push(log.ledgers[n % LEDGERS].batch(calls));

  const send = (queue) =>
    connected(log.intakeUrl, async (socket) => {
      for (const { chain, seq, lines } of queue) {
        const answer = await socket.send({ path: `/${log.id}/${chain}`, body: lines });
        const { known } = JSON.parse(answer);
        if (known?.seq !== seq || known.forked) throw new Error(`A batch was not taken: ${answer.slice(0, 500)}`);
      }
    });
  const ms = await timed(() => Promise.all(queues.map(send)));
  const events = batches * calls * EVENTS_PER_CALL;
  log.events += events;
  return events / (ms / 1000);
}

async function measureIntake(floor, server, { rounds, seconds }) {
  const log = await newLog(server);
  await feed(log, INTAKE_CASES[0]);
  const cases = [
    { name: "The floor, 64 objects (requests)", rate: () => throughput(floor, { warmUp: 1, seconds: seconds / 2 }) },
    ...INTAKE_CASES.map((each) => ({
      name: `One log, ${each.calls * EVENTS_PER_CALL} events a batch`,
      rate: () => feed(log, each),
    })),
  ];
  const samples = await alternate(rounds, cases, ({ rate }) => rate());
  return cases.map(({ name }, n) => ({
    name,
    per_second: spread(samples[n]),
    of_floor: ratio(samples[n], samples[0]),
  }));
}

/** Pipes one command into the other, as a user would. It throws unless the log verifies. */
async function exportAndVerify({ url, key }) {
  const { key: verifierKey } = await new Countersign({ url, key }).getAuditKey();
  const script = '"$0" "$1" audit export | "$0" --import "$2" "$1" audit verify - --json --key "$3"';
  const args = [process.execPath, CLI, `data:text/javascript,${REPORT_USAGE}`, verifierKey];
  const env = { ...process.env, COUNTERSIGN_URL: url, COUNTERSIGN_KEY: key };

  const start = performance.now();
  const { stdout, stderr } = await promisify(execFile)("sh", ["-c", script, ...args], { env });
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(stderr);
  return {
    events: JSON.parse(stdout).events,
    seconds: (performance.now() - start) / 1000,
    verifier_cpu_seconds: (userCPUTime + systemCPUTime) / 1e6,
    verifier_peak_mb: (maxRSS * 1024) / 1e6,
  };
}

/** The milliseconds for the newest page of each query. */
async function measureQueries(log, { rounds }) {
  const auditor = new Countersign({ url: log.url, key: log.key });
  const ask = (query) => timed(() => auditor.listEvents({ ...query, order: "desc" }));
  const samples = await alternate(rounds, QUERIES, ask);
  return QUERIES.map((query, n) => ({ query: String(new URLSearchParams(query)), ms: spread(samples[n]) }));
}

async function measureVerifying(log, most) {
  const measured = [];
  for (const size of [Math.ceil(most / 10), most]) {
    console.error(`  filling a log to ${number(size)} events, and verifying it`);
    while (log.events < size) {
      const missing = Math.ceil((size - log.events) / (BUSY_CALLS * EVENTS_PER_CALL));
      await feed(log, { calls: BUSY_CALLS, batches: Math.min(missing, LEDGERS) });
    }
    measured.push(await exportAndVerify(log));
  }
  return measured;
}

export async function measure(settings, lab) {
  const floor = floorTarget(await startFloor(lab));
  // Real calls would take many minutes to fill a log, so a second Worker reaches it directly.
  const server = await startWorkers(lab, [
    serviceWorker(),
    serviceWorker("intake", await bundle("workers/intake.mjs")),
  ]);
  const long = await newLog(server);
  return {
    intake: await measureIntake(floor, server, settings),
    verifying: await measureVerifying(long, settings.events),
    queries: await measureQueries(long, settings),
  };
}

export function print({ intake, verifying, queries }) {
  printTable(
    ["The audit log", "Events a second", "Of the floor"],
    intake.map(({ name, per_second, of_floor }) => [name, show(per_second), show(of_floor, 1)]),
  );
  printTable(
    ["Events exported and verified, once", "Seconds", "Verifier's CPU, s", "Its peak memory, MB"],
    verifying.map(({ events, seconds, verifier_cpu_seconds, verifier_peak_mb }) => [
      number(events),
      ...[seconds, verifier_cpu_seconds, verifier_peak_mb].map((figure) => number(figure, 1)),
    ]),
  );
  printTable(
    ["The newest 100 events of the longer log", "ms"],
    queries.map(({ query, ms }) => [query, show(ms, 1)]),
  );
}
