/** OpenID AuthZEN 1.0. It is another's format, so fields that it does not name are ignored. */
import * as v from "valibot";
import { DecisionReason } from "./calls.ts";
import { described, list, optional } from "./fields.ts";
import { AnyJsonObject, Name } from "./primitives.ts";
import { Outcome, Would } from "./vocabulary.ts";

const properties = v.optional(AnyJsonObject);

export const AccessRequest = v.object({
  subject: v.object({ type: Name, id: Name, properties }),
  action: v.object({ name: v.string(), properties }),
  resource: v.object({ type: Name, id: v.string(), properties }),
  context: optional(AnyJsonObject, "The call's facts, and `session_token` for a real session's state."),
});
export type AccessRequest = v.InferOutput<typeof AccessRequest>;

/** The parts at the top are defaults. Each item is checked once they are applied, so that a faulty one fails alone. */
export const AccessRequests = v.object({
  subject: properties,
  action: properties,
  resource: properties,
  context: properties,
  evaluations: v.optional(list(AnyJsonObject)),
  options: v.optional(
    v.object({
      evaluations_semantic: v.optional(v.picklist(["execute_all", "deny_on_first_deny", "permit_on_first_permit"])),
    }),
  ),
});

export const AccessDecision = v.strictObject({
  decision: described(v.boolean(), "True only for `allow`. It permits no call: only a receipt does."),
  context: v.union([
    v.strictObject({
      outcome: Outcome,
      would: v.optional(Would),
      release: v.number(),
      reasons: v.array(DecisionReason),
    }),
    v.strictObject({ error: v.strictObject({ status: v.number(), message: v.string() }) }),
  ]),
});
export type AccessDecision = v.InferOutput<typeof AccessDecision>;

export const AccessDecisions = v.union([v.strictObject({ evaluations: v.array(AccessDecision) }), AccessDecision]);

export const DecisionPoint = v.strictObject({
  policy_decision_point: v.string(),
  access_evaluation_endpoint: v.string(),
  access_evaluations_endpoint: v.string(),
});
