import * as v from "valibot";
import { described, list, matching, optional, page, text } from "./fields.ts";
import { ChallengeID, GrantID, SessionID } from "./ids.ts";
import { Digest, Duration, Message, Name, PositiveInteger, Timestamp } from "./primitives.ts";
import { Resource } from "./resources.ts";
import { Scope } from "./scope.ts";
import { InfluenceLabel, ToolID } from "./vocabulary.ts";

/** A person whom an application has authenticated, as a relay or a webhook names them. */
export const Person = v.strictObject({ id: Name, groups: v.optional(list(Name, "groups")) });
export type Person = v.InferOutput<typeof Person>;

/** For how long, and for how much of a tool, an answer is to stand. */
export const Remember = v.strictObject({
  lifetime: described(
    v.picklist(["once", "session", "permanent"]),
    "One request, one session, or all of the subject's. A permanent allow grant lasts a day unless `ttl` says otherwise.",
  ),
  resources: optional(Scope.entries.resources, "Only calls that touch these."),
  readable: optional(list(text("pattern_length")), "Beside `resources`: paths that may be read, and not written."),
  request_digest: optional(Digest, "Only this exact request."),
  note: optional(Message, "What a person should know of it, such as that it covers any code."),
  uses: optional(v.pipe(PositiveInteger, v.safeInteger("is too large to count down")), "Only this many calls."),
  ttl: optional(
    Duration,
    "An allow grant lasts 8h, or a day if permanent, unless told. A deny grant does not expire unless told.",
  ),
});
export type Remember = v.InferOutput<typeof Remember>;

const terms = {
  effect: v.picklist(["allow", "deny"]),
  tool: ToolID,
  subject: optional(Name, "With neither this nor session_id, the grant is tenant-wide."),
  session_id: v.optional(SessionID),
  call_id: optional(Name, "For a once grant: a call that the session has already proposed."),
};

export const NewGrant = v.strictObject({
  ...terms,
  ...Remember.entries,
  approver: optional(Person, "Relay keys only: the person whom the application has authenticated."),
});
export type NewGrant = v.InferOutput<typeof NewGrant>;

/** A standing answer. An allow grant meets a confirmation in advance, and a deny grant denies. */
export const Grant = v.strictObject({
  id: GrantID,
  ...terms,
  ...v.omit(Remember, ["ttl", "uses"]).entries,
  uses: optional(v.number(), "How many are left."),
  definition: optional(
    Digest,
    "An allow grant, or a bare request_digest, holds only while this is the tool's definition.",
  ),
  fingerprint: optional(v.string(), "Lets a deny grant know its request under any definition of the tool."),
  given_in: optional(
    v.strictObject({ session_id: SessionID, labels: v.array(InfluenceLabel) }),
    "The session in which an allow grant was given, and the labels that it then had.",
  ),
  challenge_id: optional(ChallengeID, "The challenge whose answer it remembers."),
  message: optional(Message, "Of the rejection that it remembers. The model is shown this with each denial."),
  request: optional(
    v.strictObject({ asked_at: Timestamp, resources: v.array(Resource), other_resources: v.number() }),
    "Of the one request whose answer it remembers: when it was asked, and its first 8 resources as the log has them.",
  ),
  created_by: described(
    v.strictObject({ id: Name, as: v.picklist(["admin", "approver", "relay"]) }),
    "An admin key's id, or a person.",
  ),
  created_at: Timestamp,
  expires_at: v.optional(Timestamp),
});
export type Grant = v.InferOutput<typeof Grant>;

export const ListedGrant = v.strictObject({
  ...Grant.entries,
  status: v.picklist(["active", "spent", "expired", "definition_changed"]),
  effective_at: optional(Timestamp, "For a new tenant-wide grant: from this time on, it is in effect everywhere."),
});
export type ListedGrant = v.InferOutput<typeof ListedGrant>;

export const GrantPage = page(ListedGrant);
export type GrantPage = v.InferOutput<typeof GrantPage>;

export const RelayedQuery = v.strictObject({ approver: optional(Name, "Relay keys only: the person who asks.") });

export const GrantQuery = v.strictObject({
  subject: optional(Name, "Only this subject's."),
  session_id: optional(SessionID, "Only this session's."),
  ...RelayedQuery.entries,
  cursor: v.optional(matching(/^[0-9a-f]{24}(\.\d{1,15})?$/, "must be the cursor of an earlier page")),
});
export type GrantQuery = v.InferOutput<typeof GrantQuery>;

export const RevokedGrant = v.strictObject({ id: GrantID, effective_at: Timestamp });
export type RevokedGrant = v.InferOutput<typeof RevokedGrant>;
