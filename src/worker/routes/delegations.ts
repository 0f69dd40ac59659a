import { Delegation, NewDelegation, RevokedDelegation } from "../../../schemas/delegations.ts";
import { addressOf, DelegationID } from "../../../schemas/ids.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import { milliseconds, timestamp } from "../../../schemas/primitives.ts";
import { overLimit, type Refusal, refusal } from "../../../schemas/problems.ts";
import type { Scope } from "../../../schemas/scope.ts";
import { widenedPart } from "../../core/authority/scope.ts";
import { digestJson } from "../../core/digest.ts";
import { jsonBytes } from "../../lang/json/write.ts";
import { mintDelegatedToken, type SessionCredential } from "../credentials/bearer.ts";
import { areLive, passFor, passOf, sessionFor } from "../credentials/caller.ts";
import { expectPatterns, pathParameter } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import { route } from "../http/route.ts";
import { ledgerAt } from "../objects.ts";

/** Every call is held to the whole chain in any case. Refusing here tells the delegator at once. */
function checkNarrows({ claims, delegations = [] }: SessionCredential, scope: Scope): Refusal | undefined {
  if (delegations.length >= LIMITS.delegation_depth)
    return overLimit("too_large", "The depth of delegation", "delegation_depth");
  const scopes = [...delegations.map((link) => link.scope), scope];
  if (jsonBytes(scopes) > LIMITS.delegation_bytes) {
    return overLimit("too_large", "The size of the chain's scopes", "delegation_bytes");
  }
  const part = widenedPart(scope, scopes.at(-2) ?? claims.intent, claims.workspace);
  return (
    part &&
    refusal("capability_escalation", `The scope's ${part} must lie within the delegating token's.`, {
      path: `/scope/${part}`,
    })
  );
}

export const delegationRoutes = [
  route({
    method: "POST",
    path: "/v1/delegations",
    operation: "delegate",
    summary: "Make a token with part of another's authority, for a sub-agent",
    allow: ["session", "host"],
    body: NewDelegation,
    bodyLimit: "delegation_body_bytes",
    status: 201,
    response: Delegation,
    async handle({ service, caller, body: { session_token, scope, ttl } }) {
      const session = sessionFor(service, caller, session_token);
      expectPatterns(scope, "/scope");
      const refused = checkNarrows(session, scope);
      if (refused) throw new Refused(refused);

      const expiresAt = Math.min(session.expiresAt, ttl === undefined ? Infinity : Date.now() + milliseconds(ttl));
      const pass = passFor(session, areLive(caller, session.keys));
      const { id } = await ledgerAt(service, caller, addressOf(session.id)).delegate(
        pass,
        expiresAt,
        digestJson(scope),
      );
      return {
        id,
        token: mintDelegatedToken(caller.keyring, session, { id, scope }, expiresAt, caller.credential),
        expires_at: timestamp(expiresAt),
      };
    },
  }),

  route({
    method: "DELETE",
    path: "/v1/delegations/{id}",
    operation: "revokeDelegation",
    summary: "Revoke a delegation and all below it. It takes effect at once everywhere",
    allow: ["session", "host"],
    response: RevokedDelegation,
    async handle({ c, service, caller }) {
      const [id, pass] = [pathParameter(c, "id", DelegationID), passOf(caller)];
      await ledgerAt(service, caller, addressOf(id)).revokeDelegation(id, pass);
      return { id, status: "revoked" as const };
    },
  }),
];
