// How long one call takes on one connection, at a rate that leaves each server mostly idle.
import { setTimeout as sleep } from "node:timers/promises";
import { startContenders } from "../contenders.mjs";
import { alternate, atMost, printAims, printNotes, printTable, quantile, ratio, show, spread } from "../figures.mjs";
import { complete, latencies } from "../load.mjs";
import { configurationOf } from "../policy.mjs";
import { AUDIT_DELAY_SECONDS, asDeployed, newTenant, serviceWorker, startWorkers } from "../servers.mjs";
import { countersignTarget, DRAIN_SETTLE_SECONDS, openSessions, subjectIds } from "../targets.mjs";

const PER_SECOND = 200;
/** Enough for workerd to have optimized the code that they run. */
const FIRST_CALLS = 3000;
/** At this rate no ledger is busy, so each drains 2 s after an event. */
const DRAIN_SECONDS = 2.2;

export async function measure({ rounds, seconds }, lab) {
  const { floor, tenant, peers, notes } = await startContenders(lab);
  const deployed = await newTenant(await startWorkers(lab, [asDeployed(serviceWorker())]), configurationOf());
  const targetOf = async (each) => countersignTarget(each, await openSessions(each, subjectIds("paced")));
  const ours = [
    { name: "Countersign", target: await targetOf(tenant), warmUp: DRAIN_SECONDS, settle: DRAIN_SECONDS },
    // A shorter round would leave out the drains. This one has each ledger's, with a whole delay's events.
    {
      name: "Countersign, with the audit delay",
      target: await targetOf(deployed),
      warmUp: DRAIN_SECONDS,
      length: AUDIT_DELAY_SECONDS,
      settle: AUDIT_DELAY_SECONDS + 1,
    },
  ];
  const cases = [{ name: "The floor", target: floor }, ...ours, ...peers];

  for (const { target } of cases) await complete(target, FIRST_CALLS);
  await sleep((AUDIT_DELAY_SECONDS + DRAIN_SETTLE_SECONDS) * 1000);
  const samples = await alternate(rounds, cases, async ({ target, warmUp = 0.2, length = seconds / 2, settle = 0 }) => {
    const times = await latencies(target, { perSecond: PER_SECOND, warmUp, seconds: length });
    await sleep(settle * 1000);
    return times;
  });

  const [p50, p99] = [0.5, 0.99].map((share) => samples.map((runs) => runs.map((times) => quantile(times, share))));
  const cerbos = p50[cases.findIndex(({ name }) => name.startsWith("Cerbos"))];
  return {
    cases: cases.map(({ name }, n) => ({ name, p50_ms: spread(p50[n]), p99_ms: spread(p99[n]) })),
    aims: [
      ...ours.flatMap(({ name }, n) => [
        atMost(`p50, of the floor's. ${name}`, ratio(p50[n + 1], p50[0]), 1.2),
        atMost(`p99, of the floor's. ${name}`, ratio(p99[n + 1], p99[0]), 1.5),
      ]),
      ...(cerbos ? [atMost("p50, of Cerbos's", ratio(p50[1], cerbos), 2)] : []),
    ],
    notes: ["Each time runs from sending a request to its answer. The calls go round 64 subjects.", ...notes],
  };
}

export function print({ cases, aims, notes }) {
  printTable(
    [`One connection, ${PER_SECOND} calls a second`, "p50, ms", "p99, ms"],
    cases.map(({ name, p50_ms, p99_ms }) => [name, show(p50_ms, 2), show(p99_ms, 2)]),
  );
  printAims(aims);
  printNotes(...notes);
}
