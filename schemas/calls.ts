import * as v from "valibot";
import { ActionRecord, Classification } from "./actions.ts";
import { Edit } from "./edits.ts";
import { described, list, nonEmptyList, optional, text } from "./fields.ts";
import { AuthorizationID, ChallengeID, DecisionID, ReceiptID } from "./ids.ts";
import { AnyJson, AnyJsonObject, Count, Digest, Name, Pointer, PositiveInteger, Timestamp } from "./primitives.ts";
import { CallOutcome, PassedLimit } from "./problems.ts";
import { Resource, Workspace } from "./resources.ts";
import { Scope } from "./scope.ts";
import { ObservingUntil } from "./sessions.ts";
import { Capability, InfluenceLabel, Outcome, Would } from "./vocabulary.ts";

/** Names one attempt to execute a call, so that its caller alone can ask again for a receipt that was lost. */
export const IdempotencyKey = v.pipe(Name, v.brand("IdempotencyKey"));
export type IdempotencyKey = v.InferOutput<typeof IdempotencyKey>;

/** Where one argument came from, as the host attests. */
export const ProvenanceClaim = v.strictObject({
  argument: Pointer,
  source: v.picklist(["user", "host", "tool_output", "retrieval", "memory", "model"]),
  verified: v.boolean(),
  transformations: optional(list(Name), "What was done to the value on its way."),
  ref: optional(Name, "The host's own reference to the source."),
});
export type ProvenanceClaim = v.InferOutput<typeof ProvenanceClaim>;

// The tool and its arguments are the model's. Whatever it wrote earns a denial, not a malformed request.
const proposed = {
  tool: v.string(),
  arguments: optional(AnyJson, "The arguments, as an object."),
  arguments_json: optional(v.string(), "The arguments, as the model's own string."),
};

export function withOneForm<S extends v.GenericSchema<unknown, { arguments?: unknown; arguments_json?: unknown }>>(
  call: S,
) {
  return v.pipe(
    call,
    v.check(
      (fields: v.InferOutput<S>) => (fields.arguments === undefined) !== (fields.arguments_json === undefined),
      "must have either arguments or arguments_json",
    ),
  );
}

const Directory = text("resource_length");

/** What only a host may say about a call. */
export const Attested = v.strictObject({
  facts: optional(AnyJsonObject, "Host only. What the host knows, for expressions to read as `facts`."),
  capabilities: optional(nonEmptyList(Capability), "Host only. The subset of the tool's that the host enforces."),
  provenance: optional(list(ProvenanceClaim, "provenance_records"), "Host only."),
  cwd: optional(Directory, "Host only. Where relative paths start. The workspace's root, if absent."),
  roots: optional(
    list(text("pattern_length"), "workspace_roots"),
    "Host only. Further roots of the session's workspace, for this call.",
  ),
  parent: optional(ReceiptID, "Host only. The receipt of the running call within which this one is made."),
});

export const callFields = {
  ...proposed,
  version: optional(PositiveInteger, "Deny unless the tool is at this version."),
  call_id: optional(Name, "Names one logical call within the session, across retries."),
  consume: optional(v.boolean(), "Consume in the same transaction, and answer with a receipt."),
  ...Attested.entries,
};

export const Call = withOneForm(v.strictObject(callFields));
export type Call = v.InferOutput<typeof Call>;

export const ReasonCode = v.picklist([
  "allowed_by_rule",
  "approved",
  "allowed_by_grant",
  "confirmation_waived",
  "tool_deprecated",
  "confirmation_required",
  "denied_by_rule",
  "no_matching_rule",
  "evaluation_error",
  "facts_required",
  "invalid_facts",
  "unknown_tool",
  "tool_retired",
  "definition_changed",
  "invalid_arguments",
  "outside_scope",
  "capability_escalation",
  "invalid_parent",
  "intent_too_old",
  "permission_mode",
  "read_only_runtime",
  "session_ended",
  "frozen",
  "already_consumed",
  "rejected_by_approver",
  "denied_by_grant",
  "no_grant_found",
  "quorum_not_met",
  "ttl_expired",
  "ttl_shortened",
  "challenge_cancelled",
  "too_many_challenges",
  // A call's own problem, within a batch.
  "invalid_request",
  "forbidden",
  "call_id_conflict",
]);
export type ReasonCode = v.InferOutput<typeof ReasonCode>;

/** Why a call was decided as it was. Programs branch on `code`; `message` is short, and safe to show to the model. */
export const DecisionReason = v.strictObject({
  code: ReasonCode,
  rule: v.optional(v.string()),
  path: optional(v.string(), "A JSON Pointer made of the schema's names, with `*` for any other key."),
  limit: v.optional(PassedLimit),
  outcome: optional(CallOutcome, "With already_consumed: how the call ended."),
  message: v.string(),
});
export type DecisionReason = v.InferOutput<typeof DecisionReason>;

/** An event's place in its ledger's hash chain. */
export const ChainLink = v.strictObject({ chain: v.string(), seq: PositiveInteger, hash: Digest });
export type ChainLink = v.InferOutput<typeof ChainLink>;

/** What an executor needs of the session, to hold each of a call's side effects to it. */
export const ReceiptScope = v.strictObject({
  subject: Name,
  workspace: v.optional(Workspace),
  resources: described(v.array(Scope.entries.resources), "Each of these must cover a resource."),
  labels: described(v.array(InfluenceLabel), "Those that the session carries, now that the call is consumed."),
});
export type ReceiptScope = v.InferOutput<typeof ReceiptScope>;

export const Receipt = v.strictObject({
  id: ReceiptID,
  authorization_id: AuthorizationID,
  consumed_at: Timestamp,
  capabilities: described(v.array(Capability), "What the call may do."),
  resources: described(v.array(Resource), "What the call touches."),
  cwd: optional(v.string(), "The directory in which it must run, for a tool that has paths or commands."),
  scope: optional(ReceiptScope, "For a call that was consumed as it was authorized."),
  audit: described(ChainLink, "Empty, with `seq` 0, for a local read, which is logged later."),
  report_within_ms: optional(
    Count,
    "For a call that was consumed as it was authorized: how long its outcome may wait to ride on a later request.",
  ),
  local: optional(v.literal(true), "The host decided the call by itself, and made this receipt."),
});
export type Receipt = v.InferOutput<typeof Receipt>;

export const Decision = v.strictObject({
  outcome: Outcome,
  would: optional(Would, "On an allow that only observing gave: what enforcing would have. `reasons` are for that."),
  decision_id: DecisionID,
  request_digest: v.optional(Digest),
  release: described(v.number(), "The release that decided. 0 before the first."),
  reasons: v.array(DecisionReason),
  shadow: optional(v.array(v.string()), "The shadow rules that would have had a say."),
  authorization: optional(
    v.strictObject({ id: AuthorizationID, token: v.string(), expires_at: Timestamp }),
    "On allow.",
  ),
  receipt: optional(Receipt, "On allow with consume, in place of the authorization."),
  challenge: optional(v.strictObject({ id: ChallengeID, url: v.string(), expires_at: Timestamp }), "On confirm."),
  edit: optional(
    v.strictObject({ challenge_id: ChallengeID, ...Edit.entries }),
    "On a rejection that is an edit. Make the changes, and propose the result under the same call_id.",
  ),
  observing_until: ObservingUntil,
});
export type Decision = v.InferOutput<typeof Decision>;

export const Decisions = v.strictObject({ decisions: v.array(Decision) });
export type Decisions = v.InferOutput<typeof Decisions>;

/** An authorization, and the call that its executor is about to run. */
export const Presentation = withOneForm(
  v.strictObject({
    token: v.string(),
    subject: described(Name, "The subject that the executor acts for, from its own knowledge."),
    ...proposed,
    cwd: optional(Directory, "The directory in which it will run. The workspace's root, if absent."),
    authorization_id: optional(v.string(), "The id that the executor expects, if it has a second channel."),
  }),
);
export type Presentation = v.InferOutput<typeof Presentation>;

export const Verification = v.strictObject({
  valid: v.literal(true),
  authorization_id: AuthorizationID,
  expires_at: Timestamp,
  ...v.pick(Receipt, ["capabilities", "resources", "cwd"]).entries,
});
export type Verification = v.InferOutput<typeof Verification>;

export const RecordedOutcome = v.strictObject({ receipt: ReceiptID, status: CallOutcome });
export type RecordedOutcome = v.InferOutput<typeof RecordedOutcome>;

export const OutcomeReport = v.strictObject({
  ...RecordedOutcome.entries,
  authorization_id: optional(
    AuthorizationID,
    "The receipt's. For a local read, whose call id, and so its receipt's id, may prove to be another call's.",
  ),
  actions: optional(list(ActionRecord, "actions"), "What a tool host decided within the call, in order."),
  classification: v.optional(Classification),
});
export type OutcomeReport = v.InferOutput<typeof OutcomeReport>;
