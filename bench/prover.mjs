// What the measure `prove` needs of the source.

import { checkConfiguration } from "../src/core/release/configuration.ts";
import { UnknownCall } from "../src/prove/call/call.ts";
import { decide } from "../src/prove/decision.ts";
import { leavesOf, Policy } from "../src/prove/policy.ts";
import { Solver } from "../src/prove/smt/solver.ts";
import { and, or } from "../src/prove/smt/terms.ts";

/** Counts the leaves of a policy's rules, and those in which nothing is left free for a well-formed call to any tool. */
export async function countLeaves(configuration) {
  const { draft } = checkConfiguration(configuration);
  const policy = new Policy(draft);
  const bare = new Policy({ ...draft, policy: { ...draft.policy, rules: [] } });
  const solver = new Solver(10_000);
  const counts = { leaves: 0, translated: 0 };

  async function isTranslated(leaf, tool) {
    const call = new UnknownCall(tool);
    const { isWellFormed, truthOf } = decide(call, bare);
    const earlier = call.formula.gaps.length;
    truthOf(leaf);
    const ask = solver.about(call.formula);
    return (
      (await ask(and(isWellFormed, or(...call.formula.gaps.slice(earlier).map(({ when }) => when))))) === "impossible"
    );
  }

  for (const rule of draft.policy.rules.filter(({ shadow }) => !shadow)) {
    const tools = draft.tools.map(({ name }) => name).filter((name) => policy.rulesAbout(name).includes(rule));
    for (const { leaf } of leavesOf(rule.when)) {
      let isWhole = true;
      for (const tool of tools) isWhole &&= await isTranslated(leaf, tool);
      counts.leaves++;
      if (isWhole) counts.translated++;
    }
  }
  await solver.close();
  return counts;
}
