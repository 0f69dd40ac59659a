import * as v from "valibot";
import { Classification, Phase } from "./actions.ts";
import { described, matching, optional, page, queryNumber } from "./fields.ts";
import { PasskeyEnvelope } from "./passkeys.ts";
import { Count, Digest, Name, PositiveInteger, Timestamp } from "./primitives.ts";
import { Resource } from "./resources.ts";
import { InfluenceLabel, Outcome, Would } from "./vocabulary.ts";

export const LogID = matching(
  /^(0|[1-9]\d?)\.(0|[1-9]\d{0,5})$/,
  "must be a log's id: its shard and its part, such as 0.0",
);

export const TreeHash = matching(/^[A-Za-z0-9+/]{43}=$/, "must be a SHA-256 hash in base64");

/** The entries of a log from one index up to, but not including, another. */
const IndexRange = v.strictTuple([Count, Count]);
export type IndexRange = v.InferOutput<typeof IndexRange>;

const EventOutcome = v.picklist([...Outcome.options, "succeeded", "failed"]);
const id = v.string();
const names = v.array(v.string());

/**
 * Every field that an event can have. Ids, versions and codes only: never prompts, secrets or arguments. A field is
 * added and never reused, so it means the same to a reader of any version.
 */
export const EventFields = v.object({
  subject: id,
  session: id,
  delegation: id,
  parent: described(id, "The receipt of the enclosing call, or the delegation above a new one."),
  key: described(id, "The id of the API key, sign-in or webhook that acted. Absent for a session token."),
  tool: id,
  tool_version: PositiveInteger,
  release: v.number(),
  call_id: id,
  decision_id: id,
  authorization_id: id,
  receipt_id: id,
  challenge_id: id,
  commitment: described(Digest, "A keyed hash of the request digest. Equal requests have equal commitments."),
  record: described(Digest, "The digest of the decision's record, which is salted, and kept beside the log."),
  outcome: EventOutcome,
  would: described(Would, "What an observed call would have got. `reasons` and `rules` are then for that."),
  local: described(
    v.literal(true),
    "The host had decided this read by itself, and it has run. The decision is the service's.",
  ),
  disputed: described(v.literal(true), "The service would not have let the host decide this local read."),
  reasons: names,
  rules: names,
  shadow: described(names, "The shadow rules that would have had a say."),
  capabilities: names,
  resources: described(v.array(Resource), "For a command only its program, and for a URL no query."),
  labels: v.array(InfluenceLabel),
  action: described(id, "The side effect that a tool host decided. Its policy is in `rules`."),
  phase: Phase,
  classification: Classification,
  mode: id,
  approver: id,
  verdict: v.picklist(["approve", "reject"]),
  signature: described(id, "The approver's, over the statement of tenant, challenge, digest and verdict."),
  public_key: id,
  passkey: described(PasskeyEnvelope, "What a passkey signed, which holds the digest of the statement."),
  edit: described(Digest, "A salted digest of the arguments as an approver edited them. A signature covers it."),
  edited: described(names, "Which of the rules' editable arguments the edit changed."),
  carried_from: described(id, "The challenge to which this yes was given, as an edit."),
  grant_id: id,
  grant_ids: described(names, "Where grants met a confirmation together: all of them. `grant_id` is the first."),
  effect: id,
  lifetime: id,
  target: described(id, "The id of what the event is about, such as a key, a sign-in, a nested tool or a log."),
  roles: names,
  expires_at: described(Timestamp, "When the key or the sign-in ends by itself."),
  provider: described(id, "The id of an identity provider."),
  issuer: id,
  verified: described(v.literal(true), "`provider` proved the subject. If absent, the host attested it."),
  digest: described(Digest, "The digest of the challenge or intent that the event is about."),
  registry_digest: Digest,
  policy_digest: Digest,
  settings: described(names, "Each setting that was changed, as `name=value`. A URL is not shown."),
  taken_at: described(
    Timestamp,
    "When the backup was taken. What happened from then until the restore is not in the log.",
  ),
  shards: described(PositiveInteger, "How many shards the tenant has."),
  follows: described(
    v.strictObject({ log: LogID, size: PositiveInteger, root: TreeHash }),
    "The last checkpoint of the sealed log before this one.",
  ),
  ranges: described(v.array(IndexRange), "The entries of the log in `target` whose bodies may be dropped."),
  tail: described(v.strictObject({ seq: Count, hash: v.nullable(Digest) }), "Where the chain in `target` stood."),
});
type Field = keyof typeof EventFields.entries;
const OptionalFields = v.partial(EventFields);

/** What joins an event to its hash chain. */
const link = {
  v: v.literal(1),
  chain: v.string(),
  seq: PositiveInteger,
  prev: described(v.nullable(Digest), "The hash of the chain's previous event, or null for its first."),
  time: Timestamp,
};

/** The events of these types always have the fields in `needed`, and may have `allowed`, `subject` and `key`. */
function variant<const Type extends string, Needed extends Field = never, Allowed extends Field = never>(
  types: readonly Type[],
  needed: readonly Needed[] = [],
  allowed: readonly Allowed[] = [],
) {
  const always = pick(EventFields.entries, needed);
  const sometimes = pick(OptionalFields.entries, ["subject", "key", ...allowed]);
  return v.strictObject({ ...link, type: v.picklist(types), ...always, ...sometimes });
}

function pick<Entries, Key extends keyof Entries>(entries: Entries, keys: readonly Key[]) {
  return Object.fromEntries(keys.map((key) => [key, entries[key]])) as Pick<Entries, Key>;
}

const AUTHORIZATION = ["session", "tool", "authorization_id"] as const;
const REQUEST = ["call_id", "commitment"] as const;
const WITHIN_CALL = ["session", "tool", "receipt_id"] as const;
const CHALLENGE = ["session", "tool", "challenge_id"] as const;
/** What a decision knows of its call, as far as the call got. */
const CALL = [...REQUEST, "delegation", "parent", "tool", "tool_version", "capabilities", "resources"] as const;

const VARIANTS = [
  variant(
    ["call.allow", "call.deny", "call.confirm"],
    ["session", "release", "decision_id", "outcome", "reasons", "rules"],
    [
      ...CALL,
      "would",
      "local",
      "disputed",
      "shadow",
      "record",
      "challenge_id",
      "grant_id",
      "grant_ids",
      "authorization_id",
    ],
  ),
  variant(["call.outcome"], [...AUTHORIZATION, "receipt_id", "outcome"], [...REQUEST, "classification"]),
  variant(["authorization.issued"], [...AUTHORIZATION, "decision_id"], REQUEST),
  variant(["authorization.verified"], AUTHORIZATION, REQUEST),
  variant(["authorization.consumed"], [...AUTHORIZATION, "receipt_id"], [...REQUEST, "labels"]),
  variant(["authorization.refused"], ["session", "authorization_id", "reasons"], [...REQUEST, "tool"]),
  variant(
    ["grant.allow", "grant.deny"],
    [...WITHIN_CALL, "action", "phase", "outcome", "capabilities", "resources"],
    ["rules"],
  ),
  variant(["tool.nested_scope"], [...WITHIN_CALL, "target", "outcome", "capabilities"]),
  variant(["tool.capabilities_override"], [...WITHIN_CALL, "outcome", "capabilities"]),
  variant(["challenge.opened"], [...CHALLENGE, "decision_id", "digest"], REQUEST),
  variant(
    ["challenge.responded", "challenge.approved", "challenge.rejected"],
    [...CHALLENGE, "approver", "verdict", "digest"],
    ["signature", "public_key", "passkey", "edit", "edited", "carried_from"],
  ),
  variant(["challenge.used", "challenge.expired", "challenge.cancelled"], CHALLENGE, ["reasons"]),
  variant(
    ["standing_grant.created", "standing_grant.revoked"],
    ["grant_id", "effect", "lifetime"],
    ["session", "tool", "challenge_id", "approver"],
  ),
  variant(["session.opened"], ["session", "digest"], ["mode", "verified", "provider"]),
  variant(["session.renewed"], ["session", "digest"]),
  variant(["session.influenced"], ["session", "labels"], ["target", "tool", "receipt_id"]),
  variant(["session.closed"], ["session"]),
  variant(["delegation.created"], ["session", "delegation", "digest"], ["parent"]),
  variant(["delegation.revoked"], ["session", "delegation"]),
  variant(["release.published", "release.activated"], ["release", "registry_digest", "policy_digest"]),
  variant(["key.created"], ["target", "roles"], ["approver", "public_key", "expires_at"]),
  variant(["passkey.enrolled"], ["target", "approver", "public_key"]),
  variant(["passkey.removed"], ["target", "approver"]),
  variant(["identity_provider.created"], ["target", "issuer"]),
  variant(["sign_in.started"], ["target", "provider", "roles", "expires_at"]),
  variant(["identity_provider.deleted", "sign_in.ended"], ["target"]),
  variant(
    ["key.revoked", "key.rotated", "webhook.created", "webhook.deleted", "server.created", "server.deleted"],
    ["target"],
  ),
  variant(["tenant.created", "tenant.frozen", "tenant.unfrozen"]),
  variant(["tenant.configured"], ["settings"]),
  variant(["tenant.restored"], [], ["taken_at"]),
  variant(["log.opened"], ["shards"], ["follows"]),
  variant(["log.sealed", "erasure.started", "erasure.finished"], ["target"]),
  variant(["log.dropped"], ["target", "reasons", "ranges"]),
  variant(["ledger.emptied"]),
  variant(["chain.forked", "chain.started"], ["target", "tail"]),
] as const;

/** One link of a hash chain, as this version writes it. Its hash is the digest of its canonical form. */
export const AuditEvent = v.variant("type", VARIANTS);

/** Other types' fields are `never`, so that the compiler refuses them in a spread too, and not only in a literal. */
type Exact<Event> = Event extends unknown ? Event & { [Other in Exclude<Field, keyof Event>]?: never } : never;
type Unlinked<Event> = Event extends unknown ? Omit<Event, keyof typeof link> : never;
type Having<Event, Type> = Event extends { type: infer Own } ? (Type extends Own ? Event : never) : never;

export type AuditEvent = Exact<v.InferOutput<typeof AuditEvent>>;
/** What the service records. The journal joins it to a chain. */
export type EventBody = Unlinked<AuditEvent>;
/** The variant of `EventBody` for one type. */
export type EventOf<Type extends EventType> = Having<EventBody, Type>;

export const EventType = v.picklist(VARIANTS.flatMap(({ entries }) => entries.type.options));
export type EventType = v.InferOutput<typeof EventType>;

/** The types that a query can ask for together. */
export const CATEGORIES = {
  decision: Outcome.options.map((outcome) => `call.${outcome}`),
  administration: EventType.options.filter((type) =>
    /^(tenant|release|key|passkey|webhook|server|identity_provider|standing_grant|erasure)\./.test(type),
  ),
} satisfies Record<string, readonly string[]>;

/** The types whose events can name an approver. */
export const APPROVER_TYPES = VARIANTS.flatMap(({ entries }) => ("approver" in entries ? entries.type.options : []));

/** What the events of every version have, which is all that it takes to follow their chains. */
export const EventEnvelope = v.object({ ...link, type: v.string() });

/** An event that was read back. A later version may have written it, with types, fields and values beyond these. */
const StoredEvent = v.object({ ...link, type: EventType, ...OptionalFields.entries, verdict: v.optional(id) });
export type StoredEvent = v.InferOutput<typeof StoredEvent>;

/** What a log adds to an event. */
export const LogEntry = v.object({
  log: described(LogID, "Not part of the hash."),
  index: described(Count, "The event's place in its log, from 0. Not part of the hash."),
  hash: Digest,
});

export const LoggedEvent = v.object({ ...LogEntry.entries, ...StoredEvent.entries });
export type LoggedEvent = v.InferOutput<typeof LoggedEvent>;

export const EventPage = v.strictObject({
  ...page(LoggedEvent).entries,
  resume: optional(v.string(), "A cursor for the events that arrive after these. Send it in ascending order."),
});
export type EventPage = v.InferOutput<typeof EventPage>;

export const EventQuery = v.strictObject({
  log: optional(LogID, "Every log, if absent."),
  subject: v.optional(Name),
  session: v.optional(Name),
  tool: v.optional(Name),
  type: v.optional(EventType),
  category: optional(
    v.picklist(["decision", "administration"]),
    "A call's decisions, or the changes to the tenant and to grants.",
  ),
  outcome: v.optional(EventOutcome),
  would: optional(Would, "Observed calls that would have got this."),
  rule: optional(Name, "Decisions in which this rule had a say, or would have as a shadow rule."),
  approver: optional(Name, "Answers and grants that this person gave, and their keys and passkeys."),
  key: optional(Name, "What was done with the key, sign-in or webhook of this id."),
  since: optional(Timestamp, "Events at or after this time."),
  until: optional(Timestamp, "Events before this time."),
  limit: optional(queryNumber("page_items", 1), "100, if absent."),
  order: optional(v.picklist(["asc", "desc"]), "`desc` gives the newest first. `asc`, if absent."),
  cursor: v.optional(
    matching(/^\d{1,6}\.\d{1,15}(_\d{1,6}\.\d{1,15}){0,63}$/, "must be the cursor of an earlier page"),
  ),
});
export type EventQuery = v.InferOutput<typeof EventQuery>;

export function isInCategory({ type }: { type: string }, category: EventQuery["category"]): boolean {
  return category === undefined || CATEGORIES[category].some((each) => each === type);
}

/** A rule's events are decisions. */
export function categoryOf({ category, rule }: EventQuery): EventQuery["category"] {
  return category ?? (rule === undefined ? undefined : "decision");
}

/** Whether an event passes the filters that a log of version 1 does not know, and so passes over. */
export function fitsLaterFilters(event: StoredEvent, query: EventQuery): boolean {
  const [category, { would, rule, approver, key }] = [categoryOf(query), query];
  return (
    isInCategory(event, category) &&
    (would === undefined || would === event.would) &&
    (approver === undefined || approver === event.approver) &&
    (key === undefined || key === event.key) &&
    (rule === undefined || [event.rules, event.shadow].some((ids) => ids?.includes(rule)))
  );
}
