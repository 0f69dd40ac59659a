// Many subjects whose sessions come and go, for long enough to show whether memory and storage level off.
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { atMost, number, printAims, printNotes, printTable, spread } from "../figures.mjs";
import { connected, paced } from "../load.mjs";
import { configurationOf, INTENT, payer } from "../policy.mjs";
import { newTenant, startWorkers } from "../servers.mjs";
import { countersignTarget } from "../targets.mjs";
import { openFiles, openFilesLimit, residentMb } from "../usage.mjs";

export const needsLinux = true;

const SUBJECTS = 5000;
const SESSIONS_PER_SECOND = 25;
const CALLS_PER_SESSION = 4;
/** If the service falls this far behind, the load waits for it, and the count of calls shows that. */
const SESSIONS_AT_ONCE = 64;
/** Each object holds three for as long as it is in memory. */
const FILES_NEEDED = 8192;

/** One session's life. Every other one is closed, and the rest are left to expire. */
async function visit(tenant, turn, tally) {
  const { url, key } = tenant;
  await connected(url, async (socket) => {
    const claims = { subject: payer(`subject-${turn % SUBJECTS}`).subject, intent: INTENT, ttl: "30s" };
    const ask = async (request, status) => {
      const answer = JSON.parse(await socket.send({ key, ...request }));
      if (answer.status !== status) throw new Error(`A session is not ${status}: ${JSON.stringify(answer)}`);
      return answer;
    };
    const session = await ask({ path: "/v1/sessions", body: JSON.stringify(claims) }, "open");
    const { exchange } = countersignTarget(tenant, [session], { outcomes: true });
    for (let n = 0; n < CALLS_PER_SESSION; n++) {
      await exchange(socket);
      tally.calls++;
    }
    if (turn % 2 === 0) await ask({ method: "DELETE", path: `/v1/sessions/${session.id}` }, "closed");
  });
}

/** The files of one class of object, write-ahead logs included. Those go when an object leaves memory. */
function storedMb({ folder }, className) {
  const objects = join(folder, `countersign-${className}`);
  const sizeOf = (name) => statSync(join(objects, name), { throwIfNoEntry: false })?.size ?? 0;
  return readdirSync(objects).reduce((bytes, name) => bytes + sizeOf(name), 0) / 1e6;
}

export async function measure({ minutes }, lab) {
  const server = await startWorkers(lab);
  if (openFilesLimit(server.pid) < FILES_NEEDED)
    throw new Error(`The soak needs \`ulimit -n ${FILES_NEEDED}\` or more.`);
  const tenant = await newTenant(server, configurationOf());

  const tally = { calls: 0, errors: 0 };
  const readings = [];
  const start = performance.now();
  const read = () => {
    const reading = {
      minute: (performance.now() - start) / 60_000,
      calls: tally.calls,
      errors: tally.errors + server.complaints.splice(0).length,
      resident_mb: residentMb(server.pid),
      open_files: openFiles(server.pid),
      ledgers_mb: storedMb(server, "Ledger"),
      logs_mb: storedMb(server, "AuditLog"),
    };
    Object.assign(tally, { calls: 0, errors: 0 });
    readings.push(reading);
    console.error(`  ${cellsOf(reading).join("  ")}`);
  };

  const running = new Set();
  for await (const turn of paced(SESSIONS_PER_SECOND, minutes * 60)) {
    if (turn > 0 && turn % (SESSIONS_PER_SECOND * 60) === 0) read();
    if (running.size >= SESSIONS_AT_ONCE) await Promise.race(running);
    const session = visit(tenant, turn, tally)
      .catch((error) => {
        tally.errors++;
        console.error(error.message);
      })
      .finally(() => running.delete(session));
    running.add(session);
  }
  await Promise.all(running);
  read();

  const errors = readings.reduce((sum, reading) => sum + reading.errors, 0);
  return { readings, aims: [atMost("Errors in the soak", spread([errors]), 0)] };
}

function cellsOf({ minute, calls, errors, resident_mb, open_files, ledgers_mb, logs_mb }) {
  return [number(minute, 1), ...[calls, errors, resident_mb, open_files, ledgers_mb, logs_mb].map((n) => number(n))];
}

export function print({ readings, aims }) {
  printTable(
    ["Minute", "Calls", "Errors", "Resident, MB", "Open files", "Ledgers, MB", "Logs, MB"],
    readings.map(cellsOf),
  );
  printAims(aims);
  printNotes(
    `${SESSIONS_PER_SECOND} sessions a second go round ${number(SUBJECTS)} subjects. Each makes ${CALLS_PER_SESSION} calls, and reports their outcomes.`,
    `Every subject has a ledger after ${SUBJECTS / SESSIONS_PER_SECOND} s, and a ledger forgets a session five minutes after its end. The logs forget nothing.`,
    "An error is a wrong answer, or a line that workerd prints.",
  );
}
