// Authorize with consume under load, beside the platform's floor and the peers.
import { setTimeout as sleep } from "node:timers/promises";
import { startContenders } from "../contenders.mjs";
import { alternate, atLeast, printAims, printNotes, printTable, ratio, show, spread } from "../figures.mjs";
import { CONNECTIONS, throughput } from "../load.mjs";
import {
  countersignTarget,
  DRAIN_SETTLE_SECONDS,
  DRAIN_WARM_UP_SECONDS,
  openSessions,
  subjectIds,
} from "../targets.mjs";

/** What has no drain needs no long warm-up, and leaves nothing behind. */
const WITHOUT_DRAIN = { warmUp: 1, settle: 0 };
const WITH_DRAIN = { warmUp: DRAIN_WARM_UP_SECONDS, settle: DRAIN_SETTLE_SECONDS };

export async function measure({ rounds, seconds }, lab) {
  const { floor, tenant, peers, notes } = await startContenders(lab);
  const ours = async (name, subjects, options) => {
    const target = countersignTarget(tenant, await openSessions(tenant, subjects), options);
    return { name, kind: "countersign", target, ...WITH_DRAIN };
  };
  const cases = [
    { name: "The floor, 64 objects", kind: "floor", target: floor, ...WITHOUT_DRAIN },
    await ours("Countersign, 64 subjects", subjectIds("spread")),
    await ours("Countersign, one subject", ["hot"]),
    await ours("Countersign, batches of 32", subjectIds("batched"), { batch: 32 }),
    await ours("Countersign, with outcomes", subjectIds("reported"), { outcomes: "carried" }),
    ...peers.map((peer) => ({ ...peer, kind: "peer", ...WITHOUT_DRAIN })),
  ];

  // Lets the set-up's events drain, and has the floor make its objects, as opening the sessions made the ledgers.
  await throughput(floor, { warmUp: 0, seconds: DRAIN_SETTLE_SECONDS });
  const samples = await alternate(rounds, cases, async ({ target, warmUp, settle }) => {
    const rate = await throughput(target, { warmUp, seconds });
    await sleep(settle * 1000);
    return rate;
  });

  const [bare, many, hot, batched, reported] = samples;
  const cerbos = samples[cases.findIndex(({ name }) => name.startsWith("Cerbos"))];
  return {
    cases: cases.map(({ name, kind }, n) => ({
      name,
      kind,
      calls_per_second: spread(samples[n]),
      of_floor: ratio(samples[n], bare),
    })),
    aims: [
      atLeast("64 subjects, of the floor", ratio(many, bare), 0.55),
      atLeast("Calls with their outcomes, of the floor", ratio(reported, bare), 0.55),
      atLeast("One subject, of the floor", ratio(hot, bare), 1.2),
      atLeast("Batches of 32, of the floor", ratio(batched, bare), 2.5),
      ...(cerbos ? [atLeast("Batches of 32, of Cerbos's single checks", ratio(batched, cerbos), 1.5)] : []),
    ],
    notes: [
      "Countersign decides, consumes and records. Only calls that got a receipt count, and the audit drain is included.",
      "Batches carry 32 calls to a request, over 64 subjects. The floor and the peers get one to a request.",
      "Only the case with outcomes, over 64 subjects, reports how each call ended. That rides on the session's next call.",
      ...notes,
    ],
  };
}

export function print({ cases, aims, notes }) {
  printTable(
    [`${CONNECTIONS} connections`, "Calls a second", "Of the floor"],
    cases.map(({ name, calls_per_second, of_floor }) => [name, show(calls_per_second), show(of_floor, 2)]),
  );
  printAims(aims);
  printNotes(...notes);
}
