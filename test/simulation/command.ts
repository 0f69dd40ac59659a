/** `npm run simulate`. Each way to run it answers whether all was well. */
import { parseArgs } from "node:util";
import { releasedCheckout } from "../released.ts";
import { Coverage } from "./coverage.ts";
import { hunt, KNOWN_FAULTS } from "./hunts.ts";
import { MUTANTS } from "./mutants.ts";
import { loadProduct } from "./platform/product.ts";
import { simulate } from "./simulate.ts";

const USAGE = `Usage: npm run simulate -- [--commit C] [--seeds N] [--from S]
       npm run simulate -- [--commit C] --seed S
       npm run simulate -- --mutants | --known-faults [--seeds N]`;
const OPTIONS = {
  seeds: { type: "string", default: "1000" },
  from: { type: "string", default: "1" },
  seed: { type: "string" },
  commit: { type: "string" },
  mutants: { type: "boolean" },
  "known-faults": { type: "boolean" },
};

/** This many seeds fail if they leave out a kind of fault or answer. */
const ENOUGH_TO_MEET_ALL = 200;

async function runSeeds(product, from: number, seeds: number) {
  const [coverage, started, used] = [new Coverage(), performance.now(), process.cpuUsage()];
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
  const { user, system } = process.cpuUsage(used);
  const cost = `${Math.round((user + system) / 1000 / seeds)} ms of processor time each`;
  console.log(`${coverage}\n\n${seeds - failed} of ${seeds} seeds passed in ${seconds} s, with ${cost}.`);
  const missing = seeds >= ENOUGH_TO_MEET_ALL ? coverage.missing : [];
  if (missing.length > 0) console.log(`No run met these: ${missing.join("; ")}.`);
  return failed === 0 && missing.length === 0;
}

async function replay(product, seed: number) {
  const { terms, history, log, violations } = await simulate(product, seed);
  const events = log.map(({ time, chain, seq, type, call_id = "" }) => `${time}  ${chain} ${seq}  ${type} ${call_id}`);
  const verdict = violations.length > 0 ? violations : [`Seed ${seed} passed.`];
  console.log([[JSON.stringify(terms)], history.lines(), events, verdict].map((part) => part.join("\n")).join("\n\n"));
  return violations.length === 0;
}

/** Each of `hunts` is where a product comes from, and the faults that must be found in it. */
async function runHunts(hunts, seeds: number) {
  let missed = 0;
  for (const [source, faults] of hunts) {
    const found = await hunt(await loadProduct(source), faults, seeds);
    missed += faults.length - found.size;
    for (const fault of faults) {
      const { seed, violation } = found.get(fault) ?? {};
      console.log(`${fault.name}: ${seed ? `caught by seed ${seed} (${violation})` : "NOT CAUGHT"}`);
    }
  }
  return missed === 0;
}

function readOptions() {
  try {
    const { values } = parseArgs({ options: OPTIONS });
    const { seeds, from, seed = "1", commit, mutants, "known-faults": known } = values;
    const isOneProduct = [commit, mutants, known].filter(Boolean).length <= 1;
    if (isOneProduct && [seeds, from, seed].every((text) => /^[1-9]\d{0,14}$/.test(text))) return values;
  } catch {}
  console.error(USAGE);
  process.exit(2);
}

async function run({ mutants, "known-faults": known, commit, seed, seeds, from }) {
  if (mutants || known) {
    const hunts = mutants
      ? MUTANTS.map((mutant) => [{ edits: mutant.edits }, [mutant]])
      : Object.entries(KNOWN_FAULTS).map(([released, faults]) => [{ root: releasedCheckout(released) }, faults]);
    return runHunts(hunts, Number(seeds));
  }
  const product = await loadProduct({ root: commit && releasedCheckout(commit) });
  return seed ? replay(product, Number(seed)) : runSeeds(product, Number(from), Number(seeds));
}

process.exitCode = (await run(readOptions())) ? 0 : 1;
