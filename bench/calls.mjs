// Authorize with consume beside the platform's floor, in alternating rounds.
import { setTimeout as sleep } from "node:timers/promises";
import { Countersign } from "../dist/client.js";
import { measure } from "./load.mjs";
import { configuration, countersignCalls, floorCalls } from "./workload.mjs";

/** Lets the last events of a round drain, so that they do not slow the next. */
const SETTLE_MS = 5500;

export async function measureCalls(floor, countersign, { rounds, seconds }, spread) {
  await new Countersign({ url: countersign.url, key: countersign.keys.admin }).publish(configuration);
  const cases = [
    ["The floor, 64 objects", floorCalls(floor, 64)],
    ["Authorize with consume, 64 subjects", await countersignCalls(countersign, "spread", 64)],
    ["The same on one subject", await countersignCalls(countersign, "hot", 1)],
    ["Batches of 32, 64 subjects", await countersignCalls(countersign, "batched", 64, 32)],
  ];

  const measured = [];
  for (let round = 1; round <= rounds; round++) {
    console.error(`Round ${round} of ${rounds}`);
    const rates = [];
    for (const [, target] of cases) {
      rates.push(await measure(target, { connections: 32, warmUp: 3.2, seconds }));
      await sleep(SETTLE_MS);
    }
    measured.push(rates);
  }
  return cases.map(([name], n) => ({
    name,
    calls_per_second: spread(measured.map((rates) => rates[n])),
    of_floor: spread(measured.map((rates) => rates[n] / rates[0])),
  }));
}
