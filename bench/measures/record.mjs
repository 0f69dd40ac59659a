// What recording adds to a call's time, in two servers that differ only in their policy's `record`.
import { setTimeout as sleep } from "node:timers/promises";
import { alternate, atMost, number, printAims, printNotes, printTable, ratio, show, spread } from "../figures.mjs";
import { CONNECTIONS, complete, timed } from "../load.mjs";
import { configurationOf, withRecord } from "../policy.mjs";
import { newTenant, startWorkers } from "../servers.mjs";
import { countersignTarget, DRAIN_SETTLE_SECONDS, openSessions, SUBJECTS, subjectIds } from "../targets.mjs";
import { cpuMs } from "../usage.mjs";

export const needsLinux = true;

const CALLS_FOR_EACH_SECOND = 500;
const CASES = [
  { name: "Not recorded", configuration: configurationOf() },
  { name: "Recorded", configuration: withRecord(configurationOf()) },
];

async function start(lab, { configuration }) {
  const server = await startWorkers(lab);
  const tenant = await newTenant(server, configuration);
  return { server, target: countersignTarget(tenant, await openSessions(tenant, subjectIds("timed"))) };
}

/** Milliseconds for each call: on the clock, and of the server's processor until its last event has drained. */
async function round({ server, target }, wanted) {
  const before = cpuMs(server.pid);
  let calls;
  const ms = await timed(async () => {
    calls = await complete(target, wanted);
  });
  await sleep(DRAIN_SETTLE_SECONDS * 1000);
  return { clock: ms / calls, processor: (cpuMs(server.pid) - before) / calls };
}

export async function measure({ rounds, seconds }, lab) {
  const calls = CALLS_FOR_EACH_SECOND * seconds;
  const started = [];
  for (const each of CASES) {
    started.push(await start(lab, each));
    await round(started.at(-1), calls);
  }
  const samples = await alternate(rounds, started, (each) => round(each, calls));
  const [clock, processor] = ["clock", "processor"].map((kind) =>
    samples.map((list) => list.map((each) => each[kind])),
  );
  return {
    calls,
    cases: CASES.map(({ name }, n) => ({ name, clock_ms: spread(clock[n]), processor_ms: spread(processor[n]) })),
    aims: [
      atMost("A recorded call's time, of another's", ratio(clock[1], clock[0]), 1.2),
      atMost("A recorded call's processor time, of another's", ratio(processor[1], processor[0]), 1.2),
    ],
  };
}

export function print({ calls, cases, aims }) {
  printTable(
    ["For each call", "On the clock (ms)", "Processor (ms)"],
    cases.map(({ name, clock_ms, processor_ms }) => [name, show(clock_ms, 2), show(processor_ms, 2)]),
  );
  printAims(aims);
  printNotes(
    `A round is ${number(calls)} calls that are authorized and consumed, on ${CONNECTIONS} connections over ${SUBJECTS} subjects.`,
    "The part `rows` counts the rows that recording adds.",
  );
}
