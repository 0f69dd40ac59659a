/** Whether any call at all breaks an invariant. */
import type { Invariant } from "../../schemas/invariants.ts";
import { coversName } from "../core/authority/scope.ts";
import { outcomeText } from "../core/rehearsal.ts";
import { UnknownCall } from "./call/call.ts";
import { decide } from "./decision.ts";
import type { Policy } from "./policy.ts";
import { PROVED, search, type Verdict } from "./search.ts";
import type { Solver } from "./smt/solver.ts";
import { and, or, TRUE } from "./smt/terms.ts";

export async function proveInvariant(solver: Solver, policy: Policy, invariant: Invariant): Promise<Verdict> {
  const { when, never } = invariant;
  let verdict = PROVED;
  for (const call of callsUnder(policy, invariant)) {
    const decision = decide(call, policy);
    const reader = policy.definition(call.tool) ? policy : policy.unretired;
    const { isWellFormed, truthOf } = reader === policy ? decision : decide(call, reader);
    // Every tool denies arguments that do not fit its schema, and nobody means those by "never deny".
    const outcomes = never.map((outcome) => and(decision[outcome], outcome === "deny" ? isWellFormed : TRUE));
    const found = await search(solver, {
      call,
      goal: and(truthOf(when).yes, or(...outcomes)),
      confirm(line) {
        const decided = policy.decide(line);
        const read = reader === policy ? decided : reader.decide(line);
        const isAbout = when ? reader.isTrue(when, line, read) : read.assessment.input !== undefined;
        return isAbout && never.includes(decided.outcome) ? `This call gets ${outcomeText(decided)}.` : undefined;
      },
    });
    if (found.status === "refuted") return found;
    if (found.status === "unknown" && verdict === PROVED)
      verdict = { ...found, reason: `${call.tool}: ${found.reason}` };
  }
  return verdict;
}

/** A call to each tool that an invariant is about. Where everything is observed, a pattern takes in other names too. */
export function* callsUnder(policy: Policy, { tools = "*" }: Invariant): Generator<UnknownCall> {
  for (const { name } of policy.draft.tools) if (coversName(tools, name)) yield new UnknownCall(name);
  const pattern = [tools].flat().find((each) => each.includes("*"));
  if (pattern && policy.release.policy.observesAll) yield new UnknownCall(unregisteredName(pattern, policy), false);
}

/** A name that fits a pattern, and that none of the policies has. */
export function unregisteredName(pattern: string, ...policies: Policy[]): string {
  let filler = "unregistered";
  const name = () => pattern.replaceAll("*", filler);
  while (policies.some(({ release }) => release.registry.definition(name()))) filler += "_";
  return name();
}
