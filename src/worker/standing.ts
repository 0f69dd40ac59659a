import type { Head } from "../../durable-objects/tenant/head.ts";
import type { Standing } from "../core/assess.ts";
import { validateAuthority, validateContext, validateIntent } from "../core/authority/claims.ts";
import type { HostCapabilityBoundary } from "../core/boundary.ts";
import { type Denial, deny, isDenial } from "../core/denial.ts";
import type { SessionCredential } from "./credentials/bearer.ts";

/** A session is opened by one machine's clock and used by another's. */
const CLOCK_SKEW_MS = 60_000;

/** Turns a token's claims into validated ones. `keys` are those through which the call is made. */
export function standingOf(
  boundary: HostCapabilityBoundary,
  head: Head,
  session: SessionCredential,
  keys: readonly string[],
  now: number,
): Standing | Denial {
  if (head.frozen) return deny("frozen", "An administrator has stopped all calls.");
  const records = keys.map((id) => head.keys.get(id));
  if (records.includes(undefined)) return deny("session_ended", "The key that opened this session has been revoked.");

  const { id, claims, generation, pins, intentIssuedAt } = session;
  const context = validateContext(
    boundary,
    {
      tenant: head.tenant,
      session: id,
      subject: claims.subject,
      mode: claims.mode ?? "prompt",
      interactive: claims.interactive ?? true,
      assurance: claims.assurance,
      authMethods: claims.auth_methods ?? [],
      window: { notBefore: session.createdAt - CLOCK_SKEW_MS, expiresAt: session.expiresAt },
    },
    now,
  );
  if (isDenial(context)) return context;

  const intent = validateIntent(boundary, context, {
    session: id,
    generation,
    issuedAt: intentIssuedAt,
    scope: claims.intent,
    pins,
  });
  if (isDenial(intent)) return intent;
  const ceilings = records.flatMap((key) => key?.ceiling ?? []);
  return { authority: validateAuthority(boundary, ceilings), context, intent };
}
