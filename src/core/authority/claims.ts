/** What the host says about a session. A claim is plain data, and carries no authority until it is validated. */

import type { DelegationID, SessionID } from "../../../schemas/ids.ts";
import type { JsonObject } from "../../../schemas/json.ts";
import { LIMITS, pastLimit } from "../../../schemas/limits.ts";
import { overLimit, type Refusal } from "../../../schemas/problems.ts";
import type { Workspace } from "../../../schemas/resources.ts";
import type { Scope } from "../../../schemas/scope.ts";
import type { Intent, NewSession, Subject } from "../../../schemas/sessions.ts";
import type { PermissionMode } from "../../../schemas/vocabulary.ts";
import { jsonBytes } from "../../lang/json/write.ts";
import { type HostCapabilityBoundary, type Sealed, stage } from "../boundary.ts";
import { type Denial, deny, isDenial } from "../denial.ts";
import type { ToolRegistrySnapshot } from "../registry/snapshot.ts";
import { workspaceFault } from "../resources/patterns.ts";

/** Epoch milliseconds, from `notBefore` inclusive to `expiresAt` exclusive. */
interface ValidityWindow {
  readonly notBefore: number;
  readonly expiresAt: number;
}

export function isWithin({ notBefore, expiresAt }: ValidityWindow, now: number): boolean {
  return notBefore <= now && now < expiresAt;
}

export const FROZEN = deny("frozen", "An administrator has stopped all calls.");
export const SESSION_ENDED = deny("session_ended", "The session has ended. Open a new one.");

/** One link of the chain by which an agent handed part of its authority to another. */
export interface DelegationClaim {
  readonly id: DelegationID;
  readonly scope: Scope;
}

interface SecurityContextClaim {
  readonly tenant: string;
  readonly session: SessionID;
  readonly subject: Subject;
  readonly mode: PermissionMode;
  readonly interactive: boolean;
  readonly assurance?: string | undefined;
  readonly authMethods: readonly string[];
  readonly workspace?: Workspace | undefined;
  /** From the session's own delegation down to the caller's. Empty for the session's own token. */
  readonly delegations: readonly DelegationClaim[];
  readonly window: ValidityWindow;
  readonly extendsUntil?: number | undefined;
}

/** Who the agent acts for, and how, as the host attested. */
export type SecurityContext = Sealed<
  "SecurityContext",
  Omit<SecurityContextClaim, "subject"> & {
    subject: { readonly id: string; readonly groups: readonly string[]; readonly attributes: JsonObject };
  }
>;

const contexts = stage<SecurityContext>("SecurityContext");
export const expectContext = contexts.expect;

export function validateContext(
  boundary: HostCapabilityBoundary,
  claim: SecurityContextClaim,
  now: number,
): SecurityContext | Denial {
  if (!isWithin(claim.window, now)) return SESSION_ENDED;
  const { id, groups = [], attributes = {} } = claim.subject;
  // Copied field by field, for speed: this runs on every call.
  const { tenant, session, mode, interactive, assurance, authMethods, workspace, delegations, window } = claim;
  return contexts.seal(boundary, {
    tenant,
    session,
    subject: { id, groups, attributes },
    mode,
    interactive,
    assurance,
    authMethods,
    workspace,
    delegations,
    window,
    extendsUntil: claim.extendsUntil,
  });
}

interface UserIntentClaim {
  readonly session: SessionID;
  /** Counts renewals. What was issued under an earlier generation has ended. */
  readonly generation: number;
  readonly issuedAt: number;
  readonly scope: Intent;
  /** From `pinTools`, when the intent was given. */
  readonly pins: readonly string[];
}

/** The most that the subject meant the agent to do, bound to one session. */
export type UserIntentEnvelope = Sealed<"UserIntentEnvelope", UserIntentClaim>;

const intents = stage<UserIntentEnvelope>("UserIntentEnvelope");
export const expectIntent = intents.expect;

export function validateIntent(
  boundary: HostCapabilityBoundary,
  context: SecurityContext,
  claim: UserIntentClaim,
): UserIntentEnvelope | Denial {
  expectContext(boundary, context);
  const { session, generation, issuedAt, scope, pins } = claim;
  if (session !== context.session) return deny("outside_scope", "The intent was given for another session.");
  return intents.seal(boundary, { session, generation, issuedAt, scope, pins });
}

// 96 bits of a digest tell definitions apart, and keep a token that names many tools small.
const PIN_LENGTH = 16;

/** For each entry of an intent's `tools`, the start of the digest of the definition that it names exactly, or "". */
export function pinTools(scope: Scope, registry: ToolRegistrySnapshot): string[] {
  if (scope.tools === "*") return [];
  return scope.tools.map((name) => registry.definition(name)?.digest.slice(0, PIN_LENGTH) ?? "");
}

/** Whether the intent names this tool exactly, and meant another definition of it. */
export function isPinnedElsewhere(intent: UserIntentEnvelope, tool: { name: string; digest: string }): boolean {
  const at = intent.scope.tools === "*" ? -1 : intent.scope.tools.indexOf(tool.name);
  return at >= 0 && intent.pins[at] !== tool.digest.slice(0, PIN_LENGTH);
}

/** The ceilings of the keys through which a call is made. It is an upper bound, never a grant. */
export type HostAuthority = Sealed<"HostAuthority", { ceilings: readonly Scope[] }>;

const authorities = stage<HostAuthority>("HostAuthority");
export const expectAuthority = authorities.expect;

export function validateAuthority(boundary: HostCapabilityBoundary, ceilings: readonly Scope[]): HostAuthority {
  return authorities.seal(boundary, { ceilings });
}

/** A session's validated claims. */
export interface ValidatedSession {
  readonly authority: HostAuthority;
  readonly context: SecurityContext;
  readonly intent: UserIntentEnvelope;
}

/** All that the host has attested about a session, as its token holds it. */
export interface SessionClaim {
  readonly tenant: string;
  readonly id: SessionID;
  readonly claims: Omit<NewSession, "ttl">;
  readonly generation: number;
  readonly pins: readonly string[];
  readonly createdAt: number;
  readonly intentIssuedAt: number;
  /** Of the token, which a delegation can bring forward. */
  readonly expiresAt: number;
  /** Until when a long challenge may keep the session open, if it may. */
  readonly extendsUntil?: number | undefined;
  readonly delegations?: readonly DelegationClaim[] | undefined;
}

/** Copies a token's claim field by field, since the token holds more than a record or a lease may show. */
export function claimOf(token: SessionClaim): SessionClaim {
  const { tenant, id, claims, generation, pins, createdAt, intentIssuedAt, expiresAt, extendsUntil, delegations } =
    token;
  return { tenant, id, claims, generation, pins, createdAt, intentIssuedAt, expiresAt, extendsUntil, delegations };
}

/** A session is opened by one machine's clock and used by another's. */
const CLOCK_SKEW_MS = 60_000;

/** Validates a session's claims, under the `ceilings` of the keys through which a call is made. */
export function validateSession(
  boundary: HostCapabilityBoundary,
  session: SessionClaim,
  ceilings: readonly Scope[],
  now: number,
): ValidatedSession | Denial {
  const { id, claims, generation, pins } = session;
  const context = validateContext(
    boundary,
    {
      tenant: session.tenant,
      session: id,
      subject: claims.subject,
      mode: claims.mode ?? "prompt",
      interactive: claims.interactive ?? true,
      assurance: claims.assurance,
      authMethods: claims.auth_methods ?? [],
      workspace: claims.workspace,
      delegations: session.delegations ?? [],
      window: { notBefore: session.createdAt - CLOCK_SKEW_MS, expiresAt: session.expiresAt },
      // A delegation ends with its token, and nobody can fetch it another.
      extendsUntil: session.delegations ? undefined : session.extendsUntil,
    },
    now,
  );
  if (isDenial(context)) return context;

  const claimed = { session: id, generation, issuedAt: session.intentIssuedAt, scope: claims.intent, pins };
  const intent = validateIntent(boundary, context, claimed);
  return isDenial(intent) ? intent : { authority: validateAuthority(boundary, ceilings), context, intent };
}

/** Who makes a call, and under which authority, as the Worker knows it. */
export interface Circumstances {
  readonly session: SessionClaim;
  /** Those of the keys through which the call is made. */
  readonly ceilings: readonly Scope[];
  /** Set if the tenant is frozen, or one of those keys is revoked. */
  readonly stopped?: "frozen" | "revoked" | undefined;
  readonly now: number;
}

export function validateCircumstances(
  boundary: HostCapabilityBoundary,
  { session, ceilings, stopped, now }: Circumstances,
): ValidatedSession | Denial {
  if (stopped === "frozen") return FROZEN;
  if (stopped) return deny("session_ended", "A key or sign-in behind this session has expired or been revoked.");
  return validateSession(boundary, session, ceilings, now);
}

/** The session as one call sees it, for which the host attests further roots. */
export function withRoots(
  boundary: HostCapabilityBoundary,
  session: ValidatedSession,
  added: readonly string[],
): ValidatedSession | Denial {
  if (added.length === 0) return session;
  const { context } = session;
  const invalid = (fault: string) => deny("invalid_request", `The roots ${fault}.`, { path: "/roots" });
  if (!context.workspace) return invalid("need a session that has a workspace");

  const workspace = { ...context.workspace, roots: [...new Set([...(context.workspace.roots ?? []), ...added])] };
  if (workspace.roots.length > LIMITS.workspace_roots)
    return invalid(`make a list that ${pastLimit("workspace_roots")}`);
  if (checkClaimsSize(workspace)) return invalid(`make a workspace that ${pastLimit("session_claims_bytes")}`);
  const fault = workspaceFault(workspace);
  if (fault) return invalid(`each ${fault.message}`);
  return { ...session, context: contexts.seal(boundary, Object.assign({}, context, { workspace })) };
}

/** Claims travel in the token, and so in a header of every call. */
export function checkClaimsSize(claims: object): Refusal | undefined {
  if (jsonBytes(claims) <= LIMITS.session_claims_bytes) return undefined;
  return overLimit("too_large", "The size of the session's claims", "session_claims_bytes");
}
