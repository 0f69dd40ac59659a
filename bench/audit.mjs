// How fast a log takes events in, beside the platform's floor, and what it costs to export and verify a long one.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { Countersign } from "../dist/client.js";
import { EVENTS_PER_CALL, Ledger } from "./events.mjs";
import { measure, open } from "./load.mjs";
import { CLI } from "./servers.mjs";
import { floorCalls } from "./workload.mjs";

const LEDGERS = 64;
const CONNECTIONS = 8;
/** What each of 64 subjects drains at a time under the load of the benchmark of calls. */
const BUSY_CALLS = 50;
const INTAKE_CASES = [
  { calls: BUSY_CALLS, batches: 4 * LEDGERS },
  { calls: 1, batches: 16 * LEDGERS },
];

/** Loaded into the verifier, so that the figures are its own. */
const REPORT_USAGE = 'process.on("exit", () => console.error(JSON.stringify(process.resourceUsage())))';

/** One tenant's log, and the ledgers that feed it. */
async function newLog({ url, intakeUrl, root_key }, id) {
  const { admin_key } = await new Countersign({ url, key: root_key }).createTenant({ id });
  const { key } = await new Countersign({ url, key: admin_key }).createKey({ name: "bench", roles: ["auditor"] });
  return { id, url, intakeUrl, key, ledgers: Array.from({ length: LEDGERS }, () => new Ledger()), events: 0 };
}

/** Sends batches from the ledgers in turn, and answers in events a second. Making them is not timed. */
async function feed(log, { calls, batches }) {
  // A ledger always has the same connection, so its batches arrive in order.
  const queues = Array.from({ length: CONNECTIONS }, () => []);
  for (let n = 0; n < batches; n++) queues[n % CONNECTIONS].push(log.ledgers[n % LEDGERS].batch(calls));

  const start = performance.now();
  await Promise.all(
    queues.map(async (queue) => {
      const socket = await open(log.intakeUrl);
      for (const { chain, seq, lines } of queue) {
        const answer = await socket.post({ path: `/${log.id}/${chain}`, body: lines });
        const { known } = JSON.parse(answer);
        if (known?.seq !== seq || known.forked) throw new Error(`A batch was not taken: ${answer.slice(0, 500)}`);
      }
      socket.close();
    }),
  );
  const events = batches * calls * EVENTS_PER_CALL;
  log.events += events;
  return events / ((performance.now() - start) / 1000);
}

async function measureIntake(floor, server, { rounds, seconds }, spread) {
  const log = await newLog(server, "intake");
  await feed(log, INTAKE_CASES[0]);
  const measured = [];
  for (let round = 1; round <= rounds; round++) {
    console.error(`Round ${round} of ${rounds}`);
    const rates = [await measure(floorCalls(floor, LEDGERS), { connections: 32, warmUp: 1, seconds })];
    for (const each of INTAKE_CASES) rates.push(await feed(log, each));
    measured.push(rates);
  }
  const names = INTAKE_CASES.map(({ calls }) => `One log, ${calls * EVENTS_PER_CALL} events a batch`);
  return ["The floor, 64 objects (requests)", ...names].map((name, n) => ({
    name,
    per_second: spread(measured.map((rates) => rates[n])),
    of_floor: spread(measured.map((rates) => rates[n] / rates[0])),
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

async function measureVerifying(server, most) {
  const log = await newLog(server, "long");
  const measured = [];
  for (const size of [Math.ceil(most / 10), most]) {
    console.error(`Filling a log to ${size} events, and verifying it`);
    while (log.events < size) {
      const missing = Math.ceil((size - log.events) / (BUSY_CALLS * EVENTS_PER_CALL));
      await feed(log, { calls: BUSY_CALLS, batches: Math.min(missing, LEDGERS) });
    }
    measured.push(await exportAndVerify(log));
  }
  return measured;
}

export async function measureAudit(floor, server, settings, spread) {
  return {
    intake: await measureIntake(floor, server, settings, spread),
    verifying: await measureVerifying(server, settings.events),
  };
}
