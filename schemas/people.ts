/** A tenant's OpenID providers, and the sign-ins of their people. */
import * as v from "valibot";
import { described, list, matching, nonEmptyList, optional, page, queryNumber, text } from "./fields.ts";
import { ProviderID, SignInID } from "./ids.ts";
import { isJsonObject } from "./json.ts";
import { Count, Cursor, Digest, duration, EffectiveAt, Message, Name, Timestamp } from "./primitives.ts";

/** `host` takes in `executor`. A relay vouches for other people, which nobody may do by signing in. */
export const PersonRole = v.picklist(["admin", "host", "executor", "approver", "auditor", "records"]);
export type PersonRole = v.InferOutput<typeof PersonRole>;

// Valibot's `record` would silently drop a group named `constructor`.
const RolesOfGroups = v.pipe(
  v.custom<Record<string, PersonRole[]>>(isJsonObject, "must be an object"),
  v.check(
    (roles) => Object.entries(Object(roles)).every((entry) => v.is(v.tuple([Name, list(PersonRole)]), entry)),
    `must give each group a list of the roles ${PersonRole.options.join(", ")}`,
  ),
  v.metadata({ type: "object", additionalProperties: { type: "array", items: { enum: PersonRole.options } } }),
);

const providerFields = {
  issuer: described(Message, "Exactly as the provider's tokens have it in `iss`."),
  client_id: Name,
  audience: optional(Message, "What a `subject_token` must have in `aud`. `client_id`, if absent."),
  subject_claim: optional(Name, "The claim that holds a person's id, or a JSON Pointer to it. `sub`, if absent."),
  groups_claim: optional(
    Name,
    "The claim that holds their groups, or a JSON Pointer to it. If set, a person who lacks it is refused. `groups`, if absent.",
  ),
  roles: v.optional(described(RolesOfGroups, "By the provider's name for a group, the roles of its members.")),
  scopes: optional(
    nonEmptyList(matching(/^[!#-[\]-~]{1,256}$/, "must be an OAuth scope")),
    "What is asked for beside `openid`. If absent, those of `profile`, `email` and `groups` that the provider lists.",
  ),
  prefix: optional(
    matching(/^[a-z0-9][a-z0-9_-]{0,31}:$/, "must be up to 32 lower-case letters, digits or dashes, and then a colon"),
    "Put before its people's ids and groups. Only one provider may have none: a further one gets its own id.",
  ),
  login_ttl: optional(duration("login_seconds"), "How long `countersign login` lasts. 24h, if absent."),
};

export const NewIdentityProvider = v.strictObject({
  ...providerFields,
  client_secret: optional(text("message_length"), "It is stored sealed, and never shown."),
});
export type NewIdentityProvider = v.InferOutput<typeof NewIdentityProvider>;

export const IdentityProvider = v.strictObject({
  id: ProviderID,
  ...providerFields,
  redirect_uri: described(v.string(), "Register this with the provider."),
  created_at: Timestamp,
});
export type IdentityProvider = v.InferOutput<typeof IdentityProvider>;

export const CreatedIdentityProvider = v.strictObject({
  ...IdentityProvider.entries,
  warnings: optional(v.array(v.string()), "Why nobody could sign in just now."),
});
export type CreatedIdentityProvider = v.InferOutput<typeof CreatedIdentityProvider>;

export const DeletedIdentityProvider = v.strictObject({ id: ProviderID, effective_at: EffectiveAt });
export type DeletedIdentityProvider = v.InferOutput<typeof DeletedIdentityProvider>;

const SignInKind = described(
  v.picklist(["console", "login", "command"]),
  "A browser's, a hook's or a proxy's from `countersign login`, or that of one run of a command.",
);

export const SignIn = v.strictObject({
  id: SignInID,
  kind: SignInKind,
  provider: ProviderID,
  subject: Name,
  groups: v.array(Name),
  roles: v.array(PersonRole),
  authenticated_at: optional(Timestamp, "When the provider last checked who the person is, if it said."),
  created_at: Timestamp,
  expires_at: Timestamp,
});
export type SignIn = v.InferOutput<typeof SignIn>;

export const SignInPage = page(SignIn);
export type SignInPage = v.InferOutput<typeof SignInPage>;

export const SignInQuery = v.strictObject({
  subject: v.optional(Name),
  limit: optional(queryNumber("activity_items", 1), "30, if absent."),
  cursor: v.optional(Cursor),
});
export type SignInQuery = v.InferOutput<typeof SignInQuery>;

export const PersonQuery = v.strictObject({ subject: Name });

export const EndedSignIns = v.strictObject({ ended: Count, effective_at: EffectiveAt });
export type EndedSignIns = v.InferOutput<typeof EndedSignIns>;

export const SignInExchange = v.strictObject({
  code: described(Message, "What the browser brought to the terminal's port."),
  code_verifier: described(Digest, "32 random bytes in base64url. The SHA-256 of this text began the sign-in."),
});
export type SignInExchange = v.InferOutput<typeof SignInExchange>;

export const CollectedSignIn = v.strictObject({
  ...SignIn.entries,
  credential: described(v.string(), "Sent as a key is. Shown once."),
});
export type CollectedSignIn = v.InferOutput<typeof CollectedSignIn>;
