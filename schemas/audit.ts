import * as v from "valibot";
import {
  Cursor,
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
]);
export type EventType = v.InferOutput<typeof EventType>;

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
  mode: id,
  approver: id,
  verdict: id,
  signature: optional(v.string(), "The approver's, over the statement of tenant, challenge, digest and verdict."),
  public_key: id,
  grant_id: id,
  effect: id,
  lifetime: id,
  target: optional(v.string(), "The id of the key, webhook or influence that the event is about."),
  roles: names,
  digest: optional(Digest, "The digest of the challenge or intent that the event is about."),
  registry_digest: v.optional(Digest),
  policy_digest: v.optional(Digest),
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
  index: described(v.number(), "The event's place in the log, from 0. Not part of the hash."),
  hash: Digest,
  ...AuditEvent.entries,
});
export type LoggedEvent = v.InferOutput<typeof LoggedEvent>;

export const EventPage = page(LoggedEvent);
export type EventPage = v.InferOutput<typeof EventPage>;

export const EventQuery = v.strictObject({
  subject: v.optional(Name),
  session: v.optional(Name),
  tool: v.optional(Name),
  type: v.optional(EventType),
  outcome: v.optional(EventOutcome),
  since: optional(Timestamp, "Events at or after this time."),
  until: optional(Timestamp, "Events before this time."),
  limit: optional(queryNumber("page_items", 1), "100, if absent."),
  cursor: v.optional(Cursor),
});
export type EventQuery = v.InferOutput<typeof EventQuery>;
