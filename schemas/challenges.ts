import * as v from "valibot";
import { ChallengeID, DelegationID, ReceiptID, SessionID } from "./ids.ts";
import {
  AnyJsonObject,
  Digest,
  described,
  list,
  Message,
  Name,
  optional,
  PositiveInteger,
  queryNumber,
  Timestamp,
} from "./primitives.ts";
import { Resource } from "./resources.ts";
import { Capability, Risk, ToolID } from "./vocabulary.ts";

export const ChallengeStatus = v.picklist(["pending", "approved", "used", "rejected", "expired", "cancelled"]);
export type ChallengeStatus = v.InferOutput<typeof ChallengeStatus>;

/** One reason why a call needs a yes, and how many it needs. */
export const Requirement = v.strictObject({
  rule: optional(v.string(), "Absent where the session's mode asks, and no rule."),
  message: v.string(),
  need: PositiveInteger,
  firm: optional(v.literal(true), "Only an answer to this very challenge meets it. No mode waives it."),
});
export type Requirement = v.InferOutput<typeof Requirement>;

/** What an approver is shown. A challenge's digest covers exactly these fields. */
export const ChallengeTerms = v.strictObject({
  v: v.literal(1),
  id: ChallengeID,
  tenant: v.string(),
  subject: Name,
  session_id: SessionID,
  delegation_id: v.optional(DelegationID),
  parent: optional(ReceiptID, "The running call within which this one is made."),
  tool: ToolID,
  arguments: described(AnyJsonObject, "With secret ones masked. Erased when the challenge ends."),
  cwd: v.optional(v.string()),
  resources: v.array(Resource),
  capabilities: v.array(Capability),
  risk: Risk,
  requirements: v.array(Requirement),
  request_digest: Digest,
  created_at: Timestamp,
  expires_at: Timestamp,
  nonce: described(v.string(), "Erased when the challenge ends."),
});
export type ChallengeTerms = v.InferOutput<typeof ChallengeTerms>;

const Verdict = v.picklist(["approve", "reject"]);

export const RecordedResponse = v.strictObject({
  approver: Name,
  verdict: Verdict,
  message: v.optional(Message),
  time: Timestamp,
});
export type RecordedResponse = v.InferOutput<typeof RecordedResponse>;

export const Challenge = v.strictObject({
  ...v.partial(ChallengeTerms, ["arguments", "nonce"]).entries,
  status: ChallengeStatus,
  digest: described(Digest, "A response must quote this."),
  requirements: v.array(v.strictObject({ ...Requirement.entries, have: v.number() })),
  responses: v.array(RecordedResponse),
});
export type Challenge = v.InferOutput<typeof Challenge>;

export const ChallengeQuery = v.strictObject({
  wait: optional(queryNumber("wait_seconds", 0), "Hold the answer for up to this many seconds while it is pending."),
});

export const NewResponse = v.strictObject({
  verdict: Verdict,
  digest: described(Name, "The digest of the challenge that the person was shown."),
  message: optional(Message, "With a rejection, the model is shown this."),
  approver: optional(
    v.strictObject({ id: Name, groups: v.optional(list(Name)) }),
    "Relay keys only: the person whom the application has authenticated.",
  ),
});
export type NewResponse = v.InferOutput<typeof NewResponse>;
