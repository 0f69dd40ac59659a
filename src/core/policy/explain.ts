import type { ConditionTrace, RuleTrace } from "../../../schemas/evaluation.ts";
import type { Json } from "../../../schemas/json.ts";
import type { EvaluationInput } from "../authority/input.ts";
import type { CompiledCondition } from "./condition.ts";
import { MILLION } from "./counters.ts";
import { situationOf } from "./residual.ts";
import type { PolicySnapshot } from "./snapshot.ts";
import { consult, type LedgerState } from "./state.ts";
import { isFailed, settle } from "./truth.ts";

/** The value of every rule about a call, and of every node in it: also those that a decision has no need to look at. */
export function explain(policy: PolicySnapshot, input: EvaluationInput, state: LedgerState): RuleTrace[] {
  const situation = situationOf(policy, input);
  const { rules, counters } = policy.about(input.request.tool.definition);
  const charges = counters.map(({ charge }) => charge(situation)).filter((charge) => "meter" in charge);
  const { total, answer } = consult(state, charges);

  function trace({ source, operands, reduce }: CompiledCondition): ConditionTrace {
    const [predicate, test] = Object.entries(source)[0] as [string, Json];
    const reduced = reduce(situation);
    const truth = settle(reduced, answer);
    const value = isFailed(truth) ? "error" : truth;
    if (operands.length > 0) return { predicate, value, operands: operands.map(trace) };

    const meter = typeof reduced === "object" && "meter" in reduced ? reduced.meter : undefined;
    const error = isFailed(truth) ? truth.message : undefined;
    return { predicate, test, value, error, total: meter && Number(total(meter)) / Number(MILLION) };
  }

  return rules.map(({ rule: { id, effect, shadow }, when }) => {
    const traced = when && trace(when);
    return { id, effect, shadow: shadow || undefined, value: traced?.value ?? true, when: traced };
  });
}
