// Measures authorize-with-consume beside the platform's floor, in alternating rounds of one run.
import { mkdtempSync, rmSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { Countersign } from "../dist/client.js";
import { measure } from "./load.mjs";
import { startCountersign, startFloor } from "./servers.mjs";
import { configuration, countersignCalls, floorCalls } from "./workload.mjs";

const { values } = parseArgs({
  options: {
    json: { type: "boolean" },
    rounds: { type: "string", default: "5" },
    seconds: { type: "string", default: "6" },
  },
});
const load = { connections: 32, warmUp: 3.2, seconds: Number(values.seconds) };
/** Lets the last events of a round drain, so that they do not slow the next. */
const SETTLE_MS = 3500;

function spread(numbers) {
  const sorted = numbers.toSorted((a, b) => a - b);
  return { median: sorted[Math.floor(sorted.length / 2)], least: sorted[0], most: sorted.at(-1) };
}

const folder = mkdtempSync(join(tmpdir(), "countersign-bench-"));
const servers = [];
try {
  servers.push(await startFloor(join(folder, "floor")));
  servers.push(await startCountersign(join(folder, "countersign")));
  const [floor, countersign] = servers;
  await new Countersign({ url: countersign.url, key: countersign.keys.admin }).publish(configuration);

  const cases = [
    ["The floor, 64 objects", floorCalls(floor, 64)],
    ["Authorize with consume, 64 subjects", await countersignCalls(countersign, "spread", 64)],
    ["The same on one subject", await countersignCalls(countersign, "hot", 1)],
    ["Batches of 32, 64 subjects", await countersignCalls(countersign, "batched", 64, 32)],
  ];
  const rounds = [];
  for (let round = 1; round <= Number(values.rounds); round++) {
    console.error(`Round ${round} of ${values.rounds}`);
    const rates = [];
    for (const [, target] of cases) {
      rates.push(await measure(target, load));
      await sleep(SETTLE_MS);
    }
    rounds.push(rates);
  }

  const results = cases.map(([name], n) => ({
    name,
    calls_per_second: spread(rounds.map((rates) => rates[n])),
    of_floor: spread(rounds.map((rates) => rates[n] / rates[0])),
  }));
  const machine = `${cpus().length} × ${cpus()[0].model}, Node ${process.versions.node}`;
  if (values.json) {
    console.log(JSON.stringify({ machine, ...load, rounds: rounds.length, results }));
  } else {
    const show = ({ median, least, most }, digits) =>
      `${median.toFixed(digits)} (${least.toFixed(digits)} to ${most.toFixed(digits)})`;
    console.log(`${machine}. ${load.connections} connections. Medians of ${rounds.length} rounds, with their range.\n`);
    console.log(`${"".padEnd(38)}${"Receipts a second".padEnd(24)}Of the floor`);
    for (const { name, calls_per_second, of_floor } of results) {
      console.log(`${name.padEnd(38)}${show(calls_per_second, 0).padEnd(24)}${show(of_floor, 2)}`);
    }
  }
} finally {
  await Promise.all(servers.map((server) => server.stop()));
  rmSync(folder, { recursive: true, force: true });
}
