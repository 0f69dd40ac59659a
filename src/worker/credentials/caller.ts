import { type FullSession, homeOf, type Owner } from "../../../durable-objects/contract.ts";
import type { Call, IdempotencyKey } from "../../../schemas/calls.ts";
import { isRefusal, type Refusal, refusal } from "../../../schemas/problems.ts";
import type { Scope } from "../../../schemas/scope.ts";
import type { Key, Role } from "../../../schemas/tenants.ts";
import { coversName } from "../../core/authority/scope.ts";
import { shortDigest } from "../../core/digest.ts";
import type { SessionPass } from "../../core/state/view.ts";
import type { Lease } from "../cache/heads.ts";
import { Refused } from "../http/problem.ts";
import { HeadOutdated } from "../objects.ts";
import type { Service } from "../service.ts";
import { isSameSecret, type KeyCredential, type SessionCredential } from "./bearer.ts";
import type { Keyring } from "./keyring.ts";

interface OfTenant extends Lease {
  readonly keyring: Keyring;
}

export interface KeyCaller extends OfTenant {
  readonly credential: KeyCredential;
  readonly key: Key;
  readonly session?: undefined;
}

interface SessionCaller extends OfTenant {
  readonly credential: SessionCredential;
  readonly session: SessionCredential;
  readonly key?: undefined;
}

/** Who is calling, and their tenant's head. */
export type Caller = KeyCaller | SessionCaller;

/** Whom a route admits. */
export type Audience = Role | "session" | "root" | "anyone";

/** An ended session's calls are denied and recorded for this long. After that, its token is no credential at all. */
const ENDED_TOKEN_MS = 25 * 3_600_000;

function unauthenticated(detail: string, path?: string): Refused {
  return new Refused(refusal("unauthenticated", detail, { path }));
}

function forbidden(allow: readonly Audience[]): Refused {
  const roles = allow.filter((audience) => audience !== "session" && audience !== "root");
  const names = [
    allow.includes("root") && "the root key",
    allow.includes("session") && "a session token",
    roles.length > 0 && `a key with the role ${roles.join(" or ")}`,
  ].filter(Boolean);
  return new Refused(refusal("forbidden", `This route needs ${names.join(", or ")}.`));
}

/** A browser's WebSocket cannot set a header. It offers two subprotocols: this one, and then its credential. */
export const SOCKET_PROTOCOL = "countersign";

export function bearerOf({ headers }: Request): string {
  const bearer =
    /^Bearer +(\S+)$/i.exec(headers.get("Authorization") ?? "")?.[1] ??
    new RegExp(`^${SOCKET_PROTOCOL}, *(\\S+)$`).exec(headers.get("Sec-WebSocket-Protocol") ?? "")?.[1];
  if (bearer === undefined) throw unauthenticated("Send a credential as `Authorization: Bearer <credential>`.");
  return bearer;
}

export function requireRoot(service: Service, bearer: string): void {
  if (isSameSecret(bearer, service.rootKey)) return;
  throw service.credential(bearer) ? forbidden(["root"]) : unauthenticated("This is not the root key.");
}

/** Checks a credential's MAC, and touches no object. */
export function identify(service: Service, bearer: string, allow: readonly Audience[]): Caller["credential"] {
  const credential = service.credential(bearer);
  if (!credential) {
    throw isSameSecret(bearer, service.rootKey)
      ? forbidden(allow)
      : unauthenticated("This service did not issue this credential.");
  }
  if (credential.kind === "session" && isLongEnded(credential)) throw unauthenticated("This session ended long ago.");
  return credential;
}

/** Holds a credential to its tenant's head, and to the route's audience. */
export async function admit(
  service: Service,
  credential: Caller["credential"],
  allow: readonly Audience[],
): Promise<Caller> {
  const lease = await service.heads.get(service, credential.tenant, credential.revision);
  if (!lease) throw unauthenticated("This credential's tenant does not exist.");
  const keyring = service.keyring(credential.tenant);

  if (credential.kind === "session") {
    if (!allow.includes("session")) throw forbidden(allow);
    return { ...lease, keyring, credential, session: credential };
  }
  const key = lease.head.keys.get(credential.id);
  if (!key) throw unauthenticated("This key has been revoked.");
  if (!key.roles.some((role) => allow.includes(role))) throw forbidden(allow);
  return { ...lease, keyring, credential, key };
}

/** The session for which a call is made: the caller's own, or the one whose token a host sends along. */
export function sessionFor(service: Service, caller: Caller, token: string | undefined): SessionCredential {
  const path = "/session_token";
  if (caller.session) {
    if (token === undefined) return caller.session;
    throw new Refused(refusal("invalid_request", "session_token goes only with a host key.", { path }));
  }
  if (token === undefined)
    throw new Refused(refusal("invalid_request", "A host key must send session_token.", { path }));

  const session = service.credential(token);
  if (session?.kind !== "session" || session.tenant !== caller.head.tenant || isLongEnded(session)) {
    throw unauthenticated("session_token is not the token of one of this tenant's sessions.", path);
  }
  if (session.revision > caller.head.revision) throw new HeadOutdated();
  return session;
}

function isLongEnded({ expiresAt }: SessionCredential): boolean {
  return Date.now() > expiresAt + ENDED_TOKEN_MS;
}

/** Whether every one of these keys is still live. */
export function areLive({ head }: Lease, keys: readonly string[]): boolean {
  return keys.every((id) => head.keys.has(id));
}

/** A session has also ended once a key behind it is revoked, which its ledger cannot know. */
export function sessionStatus(lease: Lease, { status, record }: FullSession): FullSession["status"] {
  return status === "open" && !areLive(lease, record.keys) ? "closed" : status;
}

/** The pass that a session's token gives at the ledger, outside `authorize`. A key needs none. */
export function passOf(caller: Caller): SessionPass | undefined {
  const { session } = caller;
  if (session && !areLive(caller, session.keys))
    throw unauthenticated("The key that opened this session has been revoked.");
  return session && passFor(session, true);
}

export function passFor({ id, generation, delegations }: SessionCredential, keysAreLive: boolean): SessionPass {
  return { id, generation, delegation: delegations?.at(-1)?.id, orphaned: keysAreLive ? undefined : true };
}

export function ownerOf({ head, keyring }: Caller, subject: string): Owner {
  return { ...homeOf(head), subject, address: keyring.addressOf(subject) };
}

/** The calls that a credential may consume and report. */
export function executedBy({ key, session }: Caller): Scope {
  if (key?.ceiling && key.roles.includes("executor")) return key.ceiling;
  const tools = session ? session.claims.executes : key.roles.includes("executor") ? "*" : undefined;
  return { tools: tools ?? [], capabilities: "*", resources: "*" };
}

export function checkExecutes(caller: Caller, tool: string): Refusal | undefined {
  if (coversName(executedBy(caller).tools, tool)) return undefined;
  const needed = caller.session
    ? "the session's `executes` to cover it"
    : "the executor role, and a ceiling that covers it";
  return refusal("forbidden", `To consume a call to this tool, a credential needs ${needed}.`);
}

/**
 * Names one execution attempt. It is bound to the credential, so nobody else can use the key. A call with an id has the
 * same attempt alone and in any batch, but each repeat of it within a batch has another, so that the receipt is not given
 * twice. A call with no id is known only by its index.
 */
export function attemptOf(
  { credential }: Caller,
  key: IdempotencyKey | undefined,
  calls: readonly (Call | Refusal)[] = [],
  index = 0,
): string | undefined {
  const call = calls[index];
  const { call_id, parent } = call && !isRefusal(call) ? call : {};
  const isRepeat = (other: Call | Refusal) =>
    call_id === undefined ||
    (!isRefusal(other) && other.consume && other.call_id === call_id && other.parent === parent);
  return key && shortDigest(`${credential.id}/${calls.slice(0, index).filter(isRepeat).length}/${key}`);
}
