import type { SessionID } from "../../../schemas/ids.ts";
import type { Scope } from "../../../schemas/scope.ts";
import type { NewSession } from "../../../schemas/sessions.ts";
import type { HostCapabilityBoundary } from "../boundary.ts";
import { type Denial, isDenial } from "../denial.ts";
import {
  type DelegationClaim,
  type HostAuthority,
  type SecurityContext,
  type UserIntentEnvelope,
  validateAuthority,
  validateContext,
  validateIntent,
} from "./claims.ts";

/** A session's validated claims. */
export interface Standing {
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
  readonly delegations?: readonly DelegationClaim[] | undefined;
}

/** A session is opened by one machine's clock and used by another's. */
const CLOCK_SKEW_MS = 60_000;

/** Validates a session's claims, under the `ceilings` of the keys through which a call is made. */
export function validateStanding(
  boundary: HostCapabilityBoundary,
  session: SessionClaim,
  ceilings: readonly Scope[],
  now: number,
): Standing | Denial {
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
    },
    now,
  );
  if (isDenial(context)) return context;

  const claimed = { session: id, generation, issuedAt: session.intentIssuedAt, scope: claims.intent, pins };
  const intent = validateIntent(boundary, context, claimed);
  return isDenial(intent) ? intent : { authority: validateAuthority(boundary, ceilings), context, intent };
}
