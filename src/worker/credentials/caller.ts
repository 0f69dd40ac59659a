import { type FullSession, hasLapsed, homeOf, type Owner } from "../../../durable-objects/contract.ts";
import type { Call, IdempotencyKey } from "../../../schemas/calls.ts";
import { isSignInID } from "../../../schemas/ids.ts";
import type { SignIn } from "../../../schemas/people.ts";
import { isRefusal, type Refusal, refusal } from "../../../schemas/problems.ts";
import type { Scope } from "../../../schemas/scope.ts";
import type { Key, Role } from "../../../schemas/tenants.ts";
import type { Circumstances } from "../../core/authority/claims.ts";
import { coversName } from "../../core/authority/scope.ts";
import { shortDigest } from "../../core/digest.ts";
import type { Executor } from "../../core/state/consume.ts";
import type { SessionPass } from "../../core/state/view.ts";
import type { Lease } from "../cache/heads.ts";
import { Refused, unauthenticated } from "../http/problem.ts";
import { HeadOutdated, OTHER_SUBJECT } from "../objects.ts";
import type { Service } from "../service.ts";
import { isSameSecret, type KeyCredential, type SessionCredential } from "./bearer.ts";
import type { Keyring } from "./keyring.ts";
import { expectOwnSession, keyOf } from "./person.ts";

/** What one request knows of who is live. The head has the keys. A sign-in counts only once `learnSignIns` has found it. */
export interface Liveness extends Lease {
  readonly liveSignIns?: Set<string>;
}

interface OfTenant extends Liveness {
  readonly liveSignIns: Set<string>;
  /** It issues under the secret that made the caller's own credential. */
  readonly keyring: Keyring;
}

export interface KeyCaller extends OfTenant {
  readonly credential: KeyCredential;
  /** An API key, or a person's sign-in in the shape of one. */
  readonly key: Key;
  readonly signIn?: SignIn | undefined;
  /** The address of the only ledger that it may reach, if it has a subject. */
  readonly boundTo?: string | undefined;
  readonly session?: undefined;
}

interface SessionCaller extends OfTenant {
  readonly credential: SessionCredential;
  readonly session: SessionCredential;
  readonly key?: undefined;
  readonly signIn?: undefined;
}

/** Who is calling, and their tenant's head. */
export type Caller = KeyCaller | SessionCaller;

/** Whom a route admits. */
export type Audience = Role | "session" | "root" | "anyone";

/** An ended session's calls are denied and recorded for this long. After that, its token is no credential at all. */
const ENDED_TOKEN_MS = 25 * 3_600_000;

/** A wrong MAC does not say which of these it is, and no object is asked about one. */
const NOT_ISSUED =
  "This service did not issue this credential, or did so under an earlier MASTER_SECRET. After a rotation, have it issued again. If that secret was only replaced, the operator must set it as PREVIOUS_MASTER_SECRET.";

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
    throw isSameSecret(bearer, service.rootKey) ? forbidden(allow) : unauthenticated(NOT_ISSUED);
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
  const keyring = await service.keyring(lease.head, credential);

  if (credential.kind === "session") {
    if (!allow.includes("session")) throw forbidden(allow);
    const caller = { ...lease, keyring, credential, session: credential, liveSignIns: new Set<string>() };
    await learnSignIns(service, caller, credential.keys);
    return caller;
  }
  const { id } = credential;
  const signIn = isSignInID(id) ? await service.signIns.get(service, lease.head, id) : undefined;
  const key = signIn ? keyOf(signIn) : lease.head.keys.get(id);
  if (!key) throw unauthenticated(isSignInID(id) ? "This sign-in has ended." : "This key has expired or been revoked.");
  if (hasLapsed(key, Date.now())) throw unauthenticated("This key has expired.");
  if (!key.roles.some((role) => allow.includes(role))) throw forbidden(allow);
  const boundTo = key.subject && keyring.addressOf(key.subject);
  return { ...lease, keyring, credential, key, signIn, boundTo, liveSignIns: new Set(signIn && [id]) };
}

/** Looks up the sign-ins among these keys, for `areLive`. It asks no object unless the tenant has changed. */
export async function learnSignIns(service: Service, { head, liveSignIns }: Caller, keys: readonly string[]) {
  for (const id of keys) if (isSignInID(id) && (await service.signIns.get(service, head, id))) liveSignIns.add(id);
}

/** The same for the session whose token a host sends along. `sessionFor` refuses one that is not this tenant's. */
export async function learnSession(service: Service, caller: Caller, token: unknown): Promise<void> {
  const session = typeof token === "string" ? service.credential(token) : undefined;
  if (session?.kind === "session" && session.tenant === caller.head.tenant)
    await learnSignIns(service, caller, session.keys);
}

/** Refuses a credential with one subject that names another. */
export function expectSubject({ key }: KeyCaller, subject: string, path = "/subject/id"): void {
  if (key.subject !== undefined && key.subject !== subject) throw new Refused({ ...OTHER_SUBJECT, path });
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
  // Its ledger would be refused too, but a budget of the tenant may be asked first.
  expectSubject(caller, session.claims.subject.id, path);
  expectOwnSession(caller, session.keys);
  return session;
}

function isLongEnded({ expiresAt }: SessionCredential): boolean {
  return Date.now() > expiresAt + ENDED_TOKEN_MS;
}

/** Whether every one of these keys and sign-ins is still live. A person's session at the gateway has their provider. */
export function areLive({ head, liveSignIns }: Liveness, keys: readonly string[]): boolean {
  return keys.every((id) => {
    const key = head.keys.get(id);
    return key
      ? !hasLapsed(key, Date.now())
      : liveSignIns?.has(id) || head.providers?.some((provider) => provider.id === id);
  });
}

/** The keys through which a call is made: the session's, and the host's own. */
export function keysOf({ key }: Caller, session: SessionCredential): readonly string[] {
  return key && !session.keys.includes(key.id) ? [...session.keys, key.id] : session.keys;
}

export function ceilingsOf({ head }: Caller, keys: readonly string[]): Scope[] {
  return keys.flatMap((id) => head.keys.get(id)?.ceiling ?? []);
}

export function circumstancesOf(caller: Caller, session: SessionCredential, keys: readonly string[]): Circumstances {
  const ceilings = ceilingsOf(caller, keys);
  const stopped = caller.head.frozen ? "frozen" : areLive(caller, keys) ? undefined : "revoked";
  return { session, ceilings, stopped, now: Date.now() };
}

/** A session has also ended once a key behind it is revoked, which its ledger cannot know. */
export async function sessionStatus(service: Service, caller: Caller, { status, record }: FullSession) {
  if (status !== "open") return status;
  await learnSignIns(service, caller, record.keys);
  return areLive(caller, record.keys) ? status : "closed";
}

/** The pass that a session's token gives at the ledger, outside `authorize`. A key needs none. */
export function passOf(caller: Caller): SessionPass | undefined {
  const { session } = caller;
  if (session && !areLive(caller, session.keys))
    throw unauthenticated("A key or sign-in behind this session has expired or been revoked.");
  return session && passFor(session, true);
}

export function passFor({ id, generation, delegations }: SessionCredential, keysAreLive: boolean): SessionPass {
  return { id, generation, delegation: delegations?.at(-1)?.id, orphaned: keysAreLive ? undefined : true };
}

export function ownerOf({ head, keyring }: Caller, subject: string): Owner {
  return { ...homeOf(head), subject, address: keyring.addressOf(subject) };
}

/** The calls that a credential may consume and report. */
function executedBy({ key, session }: Caller): Scope {
  if (key?.ceiling && key.roles.includes("executor")) return key.ceiling;
  const tools = session ? session.claims.executes : key.roles.includes("executor") ? "*" : undefined;
  return { tools: tools ?? [], capabilities: "*", resources: "*" };
}

export function executorOf(caller: Caller): Executor {
  return { scope: executedBy(caller), pass: passOf(caller) };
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
