import * as v from "valibot";
import { allOr, described, list, nonEmptyList, optional } from "./fields.ts";
import { ProviderID, SessionID } from "./ids.ts";
import { AnyJsonObject, Digest, duration, Name, PositiveInteger, Slug, Timestamp, wholeNumber } from "./primitives.ts";
import { Workspace } from "./resources.ts";
import { Scope } from "./scope.ts";
import { InfluenceLabel, NamePattern, PermissionMode } from "./vocabulary.ts";

export const Subject = v.strictObject({
  id: described(Name, "The person or service that the agent acts for."),
  groups: v.optional(list(Name, "groups")),
  attributes: optional(AnyJsonObject, "Values that expressions read as `subject.attributes`."),
});
export type Subject = v.InferOutput<typeof Subject>;

export const Intent = v.strictObject({
  ...Scope.entries,
  request_digests: optional(list(Digest), "Allow only these exact requests."),
});
export type Intent = v.InferOutput<typeof Intent>;

const Origin = v.pipe(
  Name,
  v.regex(
    /^[a-z][a-z0-9+.-]*:\/\/[a-z0-9.:[\]_-]+$/,
    "must be an origin in lower case, such as https://app.example.com, with no path or wildcard",
  ),
);

export const NewSession = v.strictObject({
  subject: Subject,
  intent: described(Intent, "The most that the subject means the agent to do."),
  external_id: optional(Name, "Opening again with the same id returns the same session while it is open."),
  mode: optional(PermissionMode, "prompt, if absent."),
  interactive: optional(v.boolean(), "If false, a call that needs confirmation is denied."),
  ttl: optional(
    duration("session_seconds"),
    "If absent: 8h, and then for as long as an approval with a long ttl may still come.",
  ),
  assurance: optional(Name, "The host's own name for how sure it is of the subject."),
  auth_methods: optional(list(Name), "How the subject signed in."),
  workspace: optional(Workspace, "Where the session's files are, and how their paths are spelt."),
  executes: optional(
    allOr(list(NamePattern, "tools")),
    "The tools that the token's holder may itself consume and report.",
  ),
  origins: optional(list(Origin), "The web origins from which the token may be used."),
  influence_complete: optional(v.boolean(), "The host reports everything that reaches the model."),
  calls_per_minute: optional(wholeNumber("calls_per_minute"), "6000, if absent."),
});
export type NewSession = v.InferOutput<typeof NewSession>;

/** A new session as it is asked for. Its subject may come from a token, or from the caller's own credential. */
export const SessionRequest = v.strictObject({
  ...NewSession.entries,
  subject: optional(Subject, "Required, unless there is a `subject_token` or the credential has one subject."),
  subject_token: optional(v.string(), "A JWT from one of the tenant's identity providers. It gives the id and groups."),
});
export type SessionRequest = v.InferOutput<typeof SessionRequest>;

export const IntentRenewal = v.strictObject({ intent: Intent });

export const NewInfluence = v.strictObject({
  kind: described(Slug, "What reached the model, such as retrieval, memory or tool_output."),
  labels: list(InfluenceLabel),
  parents: optional(nonEmptyList(Slug), "The ids of earlier influences that this one came from."),
});
export type NewInfluence = v.InferOutput<typeof NewInfluence>;

export const RecordedInfluence = v.strictObject({ id: Slug, ...NewInfluence.entries });
export type RecordedInfluence = v.InferOutput<typeof RecordedInfluence>;

export const ObservingUntil = optional(
  Timestamp,
  "While the policy observes everything and the session is live: until when its host may fail open, if it hears no more.",
);

export const SessionState = v.strictObject({
  id: SessionID,
  token: optional(v.string(), "The agent's credential. Absent once the session has ended."),
  status: v.picklist(["open", "closed", "expired"]),
  generation: described(PositiveInteger, "1, and one more for each renewal of the intent."),
  expires_at: Timestamp,
  created_at: Timestamp,
  ...v.omit(NewSession, ["ttl"]).entries,
  verified_by: optional(ProviderID, "The identity provider that proved the subject. If absent, the host attested it."),
  influence: described(v.array(InfluenceLabel), "The labels that the session carries."),
  observing_until: ObservingUntil,
});
export type SessionState = v.InferOutput<typeof SessionState>;
