/** The bounds that a policy puts on a counter's total, for people to read. No decision rests on this. */
import type { Budget } from "../../../schemas/oversight.ts";
import type { CounterDeclaration, PolicyRule } from "../../../schemas/policy.ts";
import { coversName } from "../authority/scope.ts";
import type { ActiveRelease } from "../release/release.ts";
import { fromMillionths } from "./counters.ts";

/** `total` is in millionths. */
export function budgetOf(counter: CounterDeclaration, release: ActiveRelease, total: bigint | undefined): Budget {
  const { id, per, window } = counter;
  const caps = capsOn(counter, release.policy.document.rules, release.registry.names);
  return { counter: id, per, window, total: total === undefined ? undefined : fromMillionths(total), ...caps };
}

/** A rule that names only some of the counted tools does not bound the total, since the others go on adding to it. */
function capsOn(
  counter: CounterDeclaration,
  rules: readonly PolicyRule[],
  registered: readonly string[],
): Pick<Budget, "cap" | "caps"> {
  const caps = rules.flatMap(({ id, effect, shadow, tools = "*", when }) => {
    const { id: tested, key = counter.key, above } = when?.counter ?? {};
    const isCap = effect === "deny" && !shadow && tested === counter.id && key === counter.key && above !== undefined;
    return isCap ? { rule: id, above, tools } : [];
  });
  caps.sort((a, b) => a.above - b.above);
  const counted = registered.filter((name) => coversName(counter.tools, name));
  return { cap: caps.find(({ tools }) => counted.every((name) => coversName(tools, name)))?.above, caps };
}
