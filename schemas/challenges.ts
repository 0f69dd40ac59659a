import * as v from "valibot";
import { DisplayHint } from "./display.ts";
import { Edit } from "./edits.ts";
import { described, nonEmptyList, optional, page, queryNumber, text } from "./fields.ts";
import { Person, RelayedQuery, Remember } from "./grants.ts";
import { ChallengeID, DelegationID, GrantID, ReceiptID, SessionID } from "./ids.ts";
import { Assertion, PasskeyEnvelope } from "./passkeys.ts";
import { AnyJsonObject, Cursor, Digest, Message, Name, PositiveInteger, Signature, Timestamp } from "./primitives.ts";
import { Resource } from "./resources.ts";
import { Capability, InfluenceLabel, Risk, ToolID } from "./vocabulary.ts";

export const ChallengeStatus = v.picklist(["pending", "approved", "used", "rejected", "expired", "cancelled"]);
export type ChallengeStatus = v.InferOutput<typeof ChallengeStatus>;

/** Who may give a yes. If absent: the subject or any approver key, or for a quorum any approver keys but the subject's. */
export const Approvers = v.union(
  [v.literal("subject"), v.strictObject({ groups: nonEmptyList(Name) })],
  "must be subject or {groups}",
);

/** One reason why a call needs a yes, and how many it needs. */
export const Requirement = v.strictObject({
  rule: optional(v.string(), "Absent where the session's mode asks, and no rule."),
  message: v.string(),
  need: PositiveInteger,
  from: v.optional(Approvers),
  signed: v.optional(v.literal(true)),
  show: optional(AnyJsonObject, "The values that the rule shows, by label."),
  firm: optional(v.literal(true), "Only an answer to this very challenge meets it. No grant or mode does."),
  editable: optional(v.array(v.string()), "Pointers to the arguments that whoever qualifies for it may change."),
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
  meets: described(v.array(v.number()), "The indexes of the requirements that it counts toward."),
  public_key: v.optional(v.string()),
  signature: v.optional(v.string()),
  passkey: optional(PasskeyEnvelope, "What the signature is over, if a passkey made it."),
  edit: optional(Digest, "Where the answer was an edit: the salted digest of the new arguments."),
  carried_from: optional(ChallengeID, "The challenge on which this person made the edit that led to this one."),
  time: Timestamp,
});
export type RecordedResponse = v.InferOutput<typeof RecordedResponse>;

/** A way to remember a yes. Send its fields, less `scope`, in a response's `remember`. */
export const Offer = v.strictObject({
  scope: v.picklist(["request", "resources", "similar", "tool"]),
  ...v.pick(Remember, ["request_digest", "resources", "readable", "note"]).entries,
});
export type Offer = v.InferOutput<typeof Offer>;

export const Challenge = v.strictObject({
  ...v.partial(ChallengeTerms, ["arguments", "nonce"]).entries,
  status: ChallengeStatus,
  digest: described(Digest, "A response must quote this."),
  requirements: v.array(v.strictObject({ ...Requirement.entries, have: v.number() })),
  responses: v.array(RecordedResponse),
  offers: described(v.array(Offer), "Narrowest first. Empty if a requirement is firm, or once it is answered."),
  asking: optional(
    v.array(Resource),
    "While an analyzed line is pending: its parts that rules ask about and no grant covers, with long values cut short.",
  ),
  incidental: optional(
    v.array(v.string()),
    "Pointers to the arguments that no rule reads and no answer is matched by. The digest does not cover it.",
  ),
  display: optional(
    v.array(DisplayHint),
    "How the tool's definition shows its arguments. The digest does not cover it.",
  ),
  influence: optional(
    v.strictObject({
      labels: v.array(InfluenceLabel),
      sources: described(
        v.array(v.string()),
        "Up to ten: the kinds that the host reported, and tools that added a label.",
      ),
    }),
    "What has reached the model in its session by now, while the challenge is pending. The digest does not cover it.",
  ),
  grant_id: optional(GrantID, "The grant that remembers its answer."),
  edit: optional(Edit, "On a rejected one: what its approver would let run. Erased once it can no longer be used."),
});
export type Challenge = v.InferOutput<typeof Challenge>;

export const ChallengePage = page(Challenge);
export type ChallengePage = v.InferOutput<typeof ChallengePage>;

export const InboxQuery = v.strictObject({
  ...RelayedQuery.entries,
  groups: optional(text("key_bytes"), "With approver: that person's groups, joined by commas."),
  limit: optional(queryNumber("page_items", 1), "100, if absent."),
  cursor: v.optional(Cursor),
});
export type InboxQuery = v.InferOutput<typeof InboxQuery>;

export const ChallengeQuery = v.strictObject({
  wait: optional(queryNumber("wait_seconds", 0), "Hold the answer for up to this many seconds while it is pending."),
});

export const NewResponse = v.strictObject({
  verdict: Verdict,
  digest: described(Name, "The digest of the challenge that the person was shown."),
  arguments: optional(AnyJsonObject, "With a yes, an edit: the whole new arguments, with secret ones still masked."),
  message: optional(Message, "With a rejection or an edit, the model is shown this."),
  signature: optional(Signature, "By the approver key's public key, over the statement."),
  passkey: optional(Assertion, "In place of `signature`, from a person who signed in and has enrolled it."),
  remember: optional(Remember, "Also make a grant: an allow grant for a yes, and a deny grant for a no."),
  approver: optional(Person, "Relay keys only: the person whom the application has authenticated."),
});
export type NewResponse = v.InferOutput<typeof NewResponse>;
