import * as v from "valibot";
import { callFields, Decision, DecisionReason, withOneForm } from "./calls.ts";
import { described, optional } from "./fields.ts";
import { ConditionValue } from "./policy.ts";
import { AnyJson, Digest } from "./primitives.ts";
import { Resource } from "./resources.ts";
import { Scenario } from "./scenario.ts";
import { Outcome } from "./vocabulary.ts";

export const EvaluationRequest = withOneForm(
  v.strictObject({
    session_token: optional(v.string(), "A real session, with its counters, influence and approvals as they stand."),
    tenant_state: optional(v.boolean(), "Whether the freeze and tenant-wide grants apply to an imagined session too."),
    ...callFields,
    ...Scenario.entries,
  }),
);
export type EvaluationRequest = v.InferOutput<typeof EvaluationRequest>;

const Node = v.strictObject({
  predicate: described(v.string(), "The node's one key, such as all or expr."),
  test: optional(AnyJson, "What a leaf tests, as the policy has it."),
  value: ConditionValue,
  error: optional(v.string(), "Why a leaf is in error."),
  total: optional(v.number(), "A counter's total, with this call's own amount where that counts."),
});

/** One node of a condition, with its value for one call. */
export interface ConditionTrace extends v.InferOutput<typeof Node> {
  operands?: ConditionTrace[] | undefined;
}

export const ConditionTrace: v.GenericSchema<ConditionTrace> = v.strictObject({
  ...Node.entries,
  operands: v.optional(v.array(v.lazy(() => ConditionTrace))),
});

export const RuleTrace = v.strictObject({
  id: v.string(),
  effect: Outcome,
  shadow: v.optional(v.literal(true)),
  value: ConditionValue,
  when: v.optional(ConditionTrace),
});
export type RuleTrace = v.InferOutput<typeof RuleTrace>;

export const Evaluation = v.strictObject({
  outcome: Outcome,
  would: Decision.entries.would,
  release: v.number(),
  request_digest: v.optional(Digest),
  reasons: v.array(DecisionReason),
  resources: v.array(Resource),
  rules: described(v.array(RuleTrace), "Every rule about the tool. Empty if the call was denied before the policy."),
});
export type Evaluation = v.InferOutput<typeof Evaluation>;
