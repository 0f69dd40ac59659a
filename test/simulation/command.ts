/** `npm run simulate`. Each way to run it answers whether all was well. */
import { parseArgs } from "node:util";
import { Coverage } from "./coverage.ts";
import { hunt, MUTANTS } from "./mutants.ts";
import { loadProduct } from "./platform/product.ts";
import { simulate } from "./simulate.ts";

const USAGE = "Usage: npm run simulate -- [--seeds N] [--from S] | --seed S | --mutants";
const OPTIONS = {
  seeds: { type: "string", default: "1000" },
  from: { type: "string", default: "1" },
  seed: { type: "string" },
  mutants: { type: "boolean" },
};

async function runSeeds(from: number, seeds: number) {
  const [product, coverage, started] = [await loadProduct(), new Coverage(), performance.now()];
  let failed = 0;
  for (let done = 1; done <= seeds; done++) {
    const seed = from + done - 1;
    const run = await simulate(product, seed);
    coverage.add(run);
    if (run.violations.length > 0) failed++;
    for (const violation of run.violations) console.log(`seed ${seed}: ${violation}`);
    if (done % 1000 === 0) console.error(`${done} of ${seeds}`);
  }
  const seconds = ((performance.now() - started) / 1000).toFixed(1);
  console.log(`${coverage}\n\n${seeds - failed} of ${seeds} seeds passed in ${seconds} s.`);
  return failed === 0;
}

async function replay(seed: number) {
  const { terms, history, log, violations } = await simulate(await loadProduct(), seed);
  const events = log.map(({ time, chain, seq, type, call_id = "" }) => `${time}  ${chain} ${seq}  ${type} ${call_id}`);
  const verdict = violations.length > 0 ? violations : [`Seed ${seed} passed.`];
  console.log([[JSON.stringify(terms)], history.lines(), events, verdict].map((part) => part.join("\n")).join("\n\n"));
  return violations.length === 0;
}

async function runMutants(seeds: number) {
  let survivors = 0;
  for (const mutant of MUTANTS) {
    const caught = await hunt(mutant, seeds);
    if (!caught) survivors++;
    console.log(`${mutant.name}: ${caught ? `caught by seed ${caught.seed} (${caught.violation})` : "NOT CAUGHT"}`);
  }
  return survivors === 0;
}

function readOptions() {
  try {
    const { mutants, ...numbers } = parseArgs({ options: OPTIONS }).values;
    if (Object.values(numbers).every((text) => /^[1-9]\d{0,14}$/.test(text))) return { mutants, ...numbers };
  } catch {}
  console.error(USAGE);
  process.exit(2);
}

function run({ mutants, seed, seeds, from }) {
  if (mutants) return runMutants(Number(seeds));
  return seed ? replay(Number(seed)) : runSeeds(Number(from), Number(seeds));
}

process.exitCode = (await run(readOptions())) ? 0 : 1;
