/** The lease under which a host decides a session's reads by itself. */
import type { LeaseTerms } from "../../durable-objects/contract.ts";
import type { LocalLease } from "../../schemas/backlog.ts";
import { isSignInID } from "../../schemas/ids.ts";
import type { JsonObject } from "../../schemas/json.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { timestamp } from "../../schemas/primitives.ts";
import { claimOf } from "../core/authority/claims.ts";
import { digestText } from "../core/digest.ts";
import { isLocalTool } from "../core/local.ts";
import type { ActiveRelease } from "../core/release/release.ts";
import type { SessionCredential } from "./credentials/bearer.ts";
import { type Caller, circumstancesOf, keysOf } from "./credentials/caller.ts";
import type { Service } from "./service.ts";

/** A lease ends this long before its session, so that its last reads are reported while that is open. */
const REPORT_MARGIN_MS = 2000;

/** Only a host that may consume gets a lease. */
export function mayLease({ key }: Caller, { policy }: ActiveRelease): boolean {
  return policy.document.local !== undefined && key?.roles.includes("executor") === true;
}

/**
 * A lease ends with the head that it was made under, so a change to the tenant reaches local reads by its
 * `effective_at` too.
 *
 * @param holds The digest of the release that the host has.
 */
export async function leaseFor(
  service: Service,
  caller: Caller,
  session: SessionCredential,
  release: ActiveRelease,
  terms: LeaseTerms,
  holds: string | undefined,
): Promise<LocalLease | undefined> {
  const { head } = caller;
  const keys = keysOf(caller, session);
  const keysEndAt = await Promise.all(keys.map((id) => endOf(service, caller, id)));
  const { ceilings, stopped, now } = circumstancesOf(caller, session, keys);
  const lastsMs = Math.min(caller.endsAt, session.expiresAt - REPORT_MARGIN_MS, ...keysEndAt) - now;
  if (!head.release || stopped || lastsMs <= 0) return undefined;

  const subject = session.claims.subject.id;
  const tenantDenies = head.grants.filter((grant) => grant.effect === "deny" && (grant.subject ?? subject) === subject);
  const digest = digestText(`${head.release.registry.digest}/${head.release.policy.digest}`);
  return {
    lasts_ms: lastsMs,
    issued_at: timestamp(now),
    reads: Math.min(terms.callsLeft, LIMITS.local_reads),
    release: head.release.number,
    digest,
    documents: digest === holds ? undefined : documentsOf(release),
    session: claimOf(session) as unknown as JsonObject,
    ceilings: [...ceilings],
    labels: [...terms.labels],
    denied_tools: [...new Set([...terms.deniedTools, ...tenantDenies.map(({ tool }) => tool)])],
    attests_facts: !caller.signIn,
  };
}

/** When a key or a sign-in ends by itself. */
async function endOf(service: Service, { head }: Caller, id: string): Promise<number> {
  const held = isSignInID(id) ? await service.signIns.get(service, head, id) : head.keys.get(id);
  return held?.expires_at === undefined ? Infinity : Date.parse(held.expires_at);
}

function documentsOf(release: ActiveRelease): LocalLease["documents"] {
  const { registry, policy } = release;
  const tools = registry.document.tools.filter((tool) => isLocalTool(release, tool));
  return {
    registry: { ...registry.document, tools } as unknown as JsonObject,
    policy: policy.document as unknown as JsonObject,
    policy_digest: policy.digest,
  };
}
