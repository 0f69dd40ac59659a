import * as v from "valibot";
import { Classification, Phase } from "./actions.ts";
import {
  Count,
  Digest,
  described,
  Name,
  optional,
  PositiveInteger,
  page,
  queryNumber,
  Timestamp,
} from "./primitives.ts";
import { Resource } from "./resources.ts";
import { InfluenceLabel, Outcome } from "./vocabulary.ts";

export const EventType = v.picklist([
  "call.allow",
  "call.deny",
  "call.confirm",
  "call.outcome",
  "authorization.issued",
  "authorization.verified",
  "authorization.consumed",
  "authorization.refused",
  "grant.allow",
  "grant.deny",
  "tool.nested_scope",
  "tool.capabilities_override",
  "challenge.opened",
  "challenge.responded",
  "challenge.approved",
  "challenge.rejected",
  "challenge.used",
  "challenge.expired",
  "challenge.cancelled",
  "standing_grant.created",
  "standing_grant.revoked",
  "session.opened",
  "session.renewed",
  "session.influenced",
  "session.closed",
  "delegation.created",
  "delegation.revoked",
  "release.published",
  "release.activated",
  "key.created",
  "key.revoked",
  "key.rotated",
  "webhook.created",
  "webhook.deleted",
  "tenant.created",
  "tenant.frozen",
  "tenant.unfrozen",
  "log.opened",
  "log.sealed",
  "chain.forked",
  "chain.started",
]);
export type EventType = v.InferOutput<typeof EventType>;

export const LogID = v.pipe(
  v.string(),
  v.regex(/^(0|[1-9]\d?)\.(0|[1-9]\d{0,5})$/, "must be a log's id: its shard and its part, such as 0.0"),
);

export const TreeHash = v.pipe(v.string(), v.regex(/^[A-Za-z0-9+/]{43}=$/, "must be a SHA-256 hash in base64"));

const EventOutcome = v.picklist([...Outcome.options, "succeeded", "failed"]);
const id = v.optional(v.string());
const names = v.optional(v.array(v.string()));

/** What happened. Ids, versions and codes only: never prompts, secrets or arguments. */
export const EventBody = v.strictObject({
  type: EventType,
  subject: id,
  session: id,
  delegation: id,
  parent: optional(v.string(), "The receipt of the enclosing call, or the delegation above a new one."),
  key: optional(v.string(), "The id of the API key or webhook that acted. Absent for a session token."),
  tool: id,
  tool_version: v.optional(PositiveInteger),
  release: v.optional(v.number()),
  call_id: id,
  decision_id: id,
  authorization_id: id,
  receipt_id: id,
  challenge_id: id,
  commitment: optional(Digest, "A keyed hash of the request digest. Equal requests have equal commitments."),
  outcome: v.optional(EventOutcome),
  reasons: names,
  rules: names,
  shadow: optional(v.array(v.string()), "The shadow rules that would have had a say."),
  capabilities: names,
  resources: optional(v.array(Resource), "For a command only its program, and for a URL no query."),
  labels: v.optional(v.array(InfluenceLabel)),
  action: optional(v.string(), "The side effect that a tool host decided. Its policy is in `rules`."),
  phase: v.optional(Phase),
  classification: v.optional(Classification),
  mode: id,
  approver: id,
  verdict: id,
  signature: optional(v.string(), "The approver's, over the statement of tenant, challenge, digest and verdict."),
  public_key: id,
  grant_id: id,
  effect: id,
  lifetime: id,
  target: optional(
    v.string(),
    "The id of the key, webhook, influence, nested tool, chain or log that the event is about.",
  ),
  roles: names,
  digest: optional(Digest, "The digest of the challenge or intent that the event is about."),
  registry_digest: v.optional(Digest),
  policy_digest: v.optional(Digest),
  shards: optional(PositiveInteger, "In `log.opened`: how many shards the tenant has."),
  follows: optional(
    v.strictObject({ log: LogID, size: PositiveInteger, root: TreeHash }),
    "In `log.opened`: the last checkpoint of the sealed log before this one.",
  ),
  tail: optional(
    v.strictObject({ seq: Count, hash: v.nullable(Digest) }),
    "In `chain.forked` and `chain.started`: where the chain that is their `target` stood.",
  ),
});
export type EventBody = v.InferOutput<typeof EventBody>;

/** One link of a hash chain. Its hash is the digest of its canonical form. */
export const AuditEvent = v.strictObject({
  v: v.literal(1),
  chain: v.string(),
  seq: PositiveInteger,
  prev: described(v.nullable(Digest), "The hash of the chain's previous event, or null for its first."),
  time: Timestamp,
  ...EventBody.entries,
});
export type AuditEvent = v.InferOutput<typeof AuditEvent>;

export const LoggedEvent = v.strictObject({
  log: described(LogID, "Not part of the hash."),
  index: described(Count, "The event's place in its log, from 0. Not part of the hash."),
  hash: Digest,
  ...AuditEvent.entries,
});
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
  outcome: v.optional(EventOutcome),
  since: optional(Timestamp, "Events at or after this time."),
  until: optional(Timestamp, "Events before this time."),
  limit: optional(queryNumber("page_items", 1), "100, if absent."),
  order: optional(v.picklist(["asc", "desc"]), "`desc` gives the newest first. `asc`, if absent."),
  cursor: v.optional(
    v.pipe(
      v.string(),
      v.regex(/^\d{1,6}\.\d{1,15}(_\d{1,6}\.\d{1,15}){0,63}$/, "must be the cursor of an earlier page"),
    ),
  ),
});
export type EventQuery = v.InferOutput<typeof EventQuery>;
