import { expect, test } from "vitest";
import { Coverage } from "./coverage.ts";
import { MUTANTS } from "./mutants.ts";
import { editedSources, loadProduct } from "./platform/product.ts";
import { simulate } from "./simulate.ts";

const SEEDS = 8;

const product = await loadProduct();

test("the promises hold in runs that call, ask and fail", async () => {
  const coverage = new Coverage();
  for (let seed = 1; seed <= SEEDS; seed++) {
    const run = await simulate(product, seed);
    expect(run.violations, `npm run simulate -- --seed ${seed}`).toEqual([]);
    coverage.add(run);
  }

  const { faults, answers, reasons } = coverage.counts;
  expect(Object.keys(faults)).toEqual(expect.arrayContaining(["message lost", "object evicted", "commit failed"]));
  expect(Object.keys(answers)).toEqual(expect.arrayContaining(["receipt", "already_consumed"]));
  expect(Object.keys(reasons)).toEqual(expect.arrayContaining(["confirmation_required", "denied_by_rule"]));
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

test("each promise has a mutant that fits the source", () => {
  expect(new Set(MUTANTS.map(({ promise }) => promise))).toEqual(new Set([1, 2, 3, 4, 5, 6, 7, 8]));
  for (const { edits } of MUTANTS) expect(editedSources(".", edits).size).toBeGreaterThan(0);
});

test("a mutant that no longer fits the source is an error", async () => {
  const edit = { file: "src/worker/app.ts", find: "not in the source", replace: "" };
  await expect(loadProduct({ edits: [edit] })).rejects.toThrow("exactly once");
});
