import { expect, test } from "vitest";
import { runOnce } from "../../src/client/execution.ts";

const fail = (error) => () => {
  throw error;
};

test.each([
  ["returns", "succeeded", () => 1],
  ["returns after an abort", "succeeded", (stop) => stop.abort()],
  ["returns an error", "failed", () => 1, () => "failed"],
  ["returns an error after an abort", "unknown", (stop) => stop.abort(), () => "failed"],
  ["returns what cannot be classified", "unknown", () => 1, fail(new Error())],
  ["throws", "failed", fail(new Error())],
  ["throws a cancellation", "unknown", fail({ code: "CANCELLED" })],
])("a tool that %s is reported as %s", async (_, expected, tool, outcomeOf?) => {
  const [stop, reported] = [new AbortController(), []];
  const report = (outcome) => reported.push(outcome);
  await runOnce(() => tool(stop), { signal: stop.signal, outcomeOf, report }).catch(() => {});
  expect(reported).toEqual([expected]);
});
