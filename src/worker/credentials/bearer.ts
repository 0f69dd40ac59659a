/** API keys and session tokens: `<kind>.<tenant>.<payload>.<MAC>`. A forged one is refused before any object is asked. */

import { encode as base64url, decode as fromBase64url } from "jose/base64url";
import type { FullSession, SessionRecord } from "../../../durable-objects/contract.ts";
import type { SessionID } from "../../../schemas/ids.ts";
import type { DelegationClaim } from "../../core/authority/claims.ts";
import { parseStored } from "../../lang/json/parse.ts";
import { writeJson } from "../../lang/json/write.ts";
import type { Issued, Issuer } from "./keyring.ts";

/** A key names the revision that made it, so a Worker with an older head knows to fetch a newer one. */
export interface KeyCredential extends Issued {
  readonly kind: "key";
  readonly tenant: string;
  readonly id: string;
  readonly revision: number;
}

/** A token holds all that the host attested, so a Worker can evaluate a call before it asks the ledger anything. */
export interface SessionCredential extends Omit<SessionRecord, "v" | "keys">, Issued {
  readonly kind: "session";
  readonly tenant: string;
  readonly id: SessionID;
  readonly generation: number;
  readonly expiresAt: number;
  /** The session's keys, and those that were given this token. Each must be live, and each one's ceiling holds. */
  readonly keys: readonly string[];
  readonly delegations?: readonly DelegationClaim[];
}

export type Credential = KeyCredential | SessionCredential;

const FORM = /^(cs1[ks])\.([a-z0-9_-]{1,63})\.([\w-]+)\.[\w-]{43}$/;

export function mintKey(issuer: Issuer, id: string, revision: number): string {
  return withMac(issuer, "cs1k", `${id}-${revision}`);
}

export function mintSessionToken(issuer: Issuer, session: FullSession, holder: KeyCredential): string {
  const { id, generation, expiresAt } = session;
  const { v: _, ...record } = session.record;
  return mintToken(issuer, { id, generation, expiresAt, ...record }, holder);
}

export function mintDelegatedToken(
  issuer: Issuer,
  { kind: _, tenant: __, isPrevious, delegations = [], ...parent }: SessionCredential,
  link: DelegationClaim,
  expiresAt: number,
  holder: Credential,
): string {
  const fields = { ...parent, expiresAt, delegations: [...delegations, link] };
  return mintToken(issuer.inExchangeFor({ isPrevious }), fields, holder);
}

/** A key that is given a token is named in it, so that it cannot get past its ceiling by using the token itself. */
function mintToken(issuer: Issuer, fields: Omit<SessionCredential, "kind" | "tenant">, holder: Credential): string {
  const keys = [...new Set(holder.kind === "key" ? [...fields.keys, holder.id] : fields.keys)];
  const payload = { ...fields, keys, revision: Math.max(fields.revision, holder.revision) };
  return withMac(issuer, "cs1s", base64url(writeJson(payload)));
}

export function withMac(issuer: Issuer, kind: string, payload: string): string {
  const text = `${kind}.${issuer.tenant}.${payload}`;
  return `${text}.${issuer.credentialMac(text)}`;
}

/** Which secret made `text` of this kind and payload, if one that is in force did. */
export function checkMac(current: Issuer, kind: string, payload: string, text: string): Issued | undefined {
  const issuer = current.find((each) => isSameSecret(text, withMac(each, kind, payload)));
  return issuer && (issuer.isPrevious ? { isPrevious: true } : {});
}

/** What a credential says, if this service made it. Whether it is still live is for the head and the ledger to say. */
export function readCredential(text: string, issuerOf: (tenant: string) => Issuer): Credential | undefined {
  const [, kind, tenant = "", payload = ""] = FORM.exec(text) ?? [];
  const issued = kind && checkMac(issuerOf(tenant), kind, payload, text);
  if (!issued) return undefined;

  if (kind === "cs1k") {
    const [id = "", revision] = payload.split("-");
    return { kind: "key", tenant, id, revision: Number(revision), ...issued };
  }
  const fields = parseStored(new TextDecoder().decode(fromBase64url(payload))) as unknown as SessionCredential;
  return { ...fields, kind: "session", tenant, ...issued };
}

/** Compares in a time that says nothing of where two secrets differ. */
export function isSameSecret(given: string, expected: string): boolean {
  const utf8 = new TextEncoder();
  const [a, b] = [utf8.encode(given), utf8.encode(expected)];
  return a.length === b.length && crypto.subtle.timingSafeEqual(a, b);
}
