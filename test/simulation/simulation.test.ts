import { expect, test } from "vitest";
import { Coverage } from "./coverage.ts";
import { FAULTS } from "./faults.ts";
import { hunt, MUTANTS } from "./mutants.ts";
import { loadProduct } from "./platform/product.ts";
import { simulate } from "./simulate.ts";

const SEEDS = 20;

const product = await loadProduct();

test("the promises hold in runs that meet every kind of fault", async () => {
  const coverage = new Coverage();
  for (let seed = 1; seed <= SEEDS; seed++) {
    const run = await simulate(product, seed);
    expect(run.violations, `npm run simulate -- --seed ${seed}`).toEqual([]);
    coverage.add(run);
  }

  const { faults, answers, reasons } = coverage.counts;
  expect(Object.keys(faults)).toEqual(expect.arrayContaining(FAULTS));
  expect(Object.keys(answers)).toEqual(expect.arrayContaining(["receipt", "already_consumed", "binding_mismatch"]));
  expect(Object.keys(reasons)).toEqual(
    expect.arrayContaining(["approved(large)", "denied_by_rule(budget)", "outside_scope", "session_ended"]),
  );
});

test("a seed gives the same history and the same log, whatever ran before it", async () => {
  const play = async (bundle, seed) => {
    const { history, log } = await simulate(bundle, seed);
    return { lines: history.lines(), log };
  };
  const [first, other] = [await play(product, 7), await play(product, 8)];

  expect(await play(await loadProduct(), 7)).toEqual(first);
  expect(other.lines).not.toEqual(first.lines);
});

test.for(MUTANTS)("a product with $name is seen to break $breaks", async (mutant) => {
  expect(await hunt(mutant, 400)).toBeDefined();
});

test("a mutant that no longer fits the source is an error", async () => {
  const edit = { file: "src/worker/app.ts", find: "not in the source", replace: "" };
  await expect(loadProduct([edit])).rejects.toThrow("exactly once");
});
