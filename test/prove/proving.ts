/** What the prover's tests share: one solver, and the way from a counter-example to what `replay` makes of it. */
import { afterAll } from "vitest";
import { readRecording } from "../../src/cli/replaying/recording.ts";
import { Player } from "../../src/core/player.ts";
import { checkConfiguration } from "../../src/core/release/configuration.ts";
import { writeJson } from "../../src/lang/json/write.ts";
import { compareTool } from "../../src/prove/compare.ts";
import { proveInvariant } from "../../src/prove/invariants.ts";
import { Policy } from "../../src/prove/policy.ts";
import { Solver } from "../../src/prove/smt/solver.ts";

/** Long enough that a busy machine changes no answer. */
export const solver = new Solver(120_000);
afterAll(() => solver.close());

export function draftOf(configuration) {
  const checked = checkConfiguration(configuration);
  if (!checked.ok) throw new Error(writeJson(checked.errors));
  return checked.draft;
}

export const policyOf = (configuration) => new Policy(draftOf(configuration));

export const prove = (configuration, invariant) =>
  proveInvariant(solver, policyOf(configuration), { id: "claim", ...invariant });

export const compare = (before, after, tool) => compareTool(solver, policyOf(before), policyOf(after), tool);

/** Writes a call as text, and decides what `replay` reads from that. */
export async function replayed(configuration, call) {
  const draft = draftOf(configuration);
  const bytes = (async function* () {
    yield Buffer.from(`${writeJson(call)}\n`);
  })();
  const note = (message) => {
    throw new Error(message);
  };
  for await (const entry of readRecording("call.jsonl", bytes, { tools: draft.tools, note }))
    return new Player(draft).play(entry);
  throw new Error("The line holds no call.");
}
