import type { ConditionTrace, RuleTrace } from "../../../schemas/evaluation.ts";
import type { Json } from "../../../schemas/json.ts";
import type { EvaluationInput } from "../authority/input.ts";
import type { CompiledCondition } from "./condition.ts";
import { fromMillionths, type Meter } from "./counters.ts";
import { consult, type LedgerState } from "./decision.ts";
import { situationOf } from "./residual.ts";
import type { PolicySnapshot } from "./snapshot.ts";
import { finish, isFailed } from "./truth.ts";

type Tracer = (answers: ReturnType<typeof consult>) => ConditionTrace;

/**
 * The value of every rule about a call, and of every node in it: also those that a decision has no need to look at.
 * `finish` needs the totals of `meters`. A call that was denied before the policy has no `input`, and no rules.
 */
export function explain(policy: PolicySnapshot, input: EvaluationInput | undefined) {
  const meters: Meter[] = [];
  if (!input || input.objection) return { meters, finish: (): RuleTrace[] => [] };
  const situation = situationOf(policy, input);
  const about = policy.about(input.request.tool.definition);
  const charges = about.counters.map(({ charge }) => charge(situation)).flatMap((read) => (read.is ? [] : read.charge));

  function reduceNode({ source, operands, reduce }: CompiledCondition): Tracer {
    const [predicate, test] = Object.entries(source)[0] as [string, Json];
    const [reduced, tracers] = [reduce(situation), operands.map(reduceNode)];
    const isCounter = typeof reduced === "object" && (reduced.is === "above" || reduced.is === "below");
    if (isCounter && tracers.length === 0) meters.push(reduced.meter);

    return (answers) => {
      const truth = finish(reduced, answers.answer);
      const value = isFailed(truth) ? "error" : truth;
      if (tracers.length > 0) return { predicate, value, operands: tracers.map((trace) => trace(answers)) };
      const total = isCounter ? fromMillionths(answers.total(reduced.meter)) : undefined;
      return { predicate, test, value, error: isFailed(truth) ? truth.message : undefined, total };
    };
  }

  const rules = about.rules.map(({ rule, when }) => ({ rule, trace: when && reduceNode(when) }));
  return {
    meters,
    finish(state: LedgerState): RuleTrace[] {
      const answers = consult(state, charges);
      return rules.map(({ rule: { id, effect, shadow }, trace }) => {
        const when = trace?.(answers);
        return { id, effect, shadow: shadow || undefined, value: when?.value ?? true, when };
      });
    },
  };
}
