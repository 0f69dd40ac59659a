/** A request to the console before its visitor is known, and the cookies that identify the visitor. */
import type { Context } from "hono";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import { LIMITS } from "../../../schemas/limits.ts";
import { Countersign } from "../../client/index.ts";
import { type KeyCredential, mintKey } from "../credentials/bearer.ts";
import { admit } from "../credentials/caller.ts";
import { CONSOLE_ROLES, mintSignIn, readSignIn } from "../credentials/sign-in.ts";
import { Refused } from "../http/problem.ts";
import { tenantAt } from "../objects.ts";
import type { Service } from "../service.ts";
import { field, publicUrlOf, type Visit, type Visitor } from "./visit.ts";

/** Hands a request to the API, within this isolate. */
export type Send = (url: string, init: RequestInit) => Promise<Response>;

export interface ConsoleRequest extends Pick<Visit, "c" | "href" | "fields"> {
  readonly service: Service;
  readonly send: Send;
}

/** Each cookie's name, and how many seconds it lasts. */
const COOKIES = {
  visitor: ["countersign", LIMITS.sign_in_seconds],
  /** The page that was asked for. A link from the command line does not know it, and may open in another tab. */
  next: ["countersign-next", 30 * 60],
  /** A sign-in that is under way at a provider. */
  flow: ["countersign-flow", LIMITS.sign_in_flow_seconds],
  /** Whose provider this browser last used, since a link to a page does not say. */
  tenant: ["countersign-tenant", 365 * 86_400],
} as const;
type Cookie = keyof typeof COOKIES;

/** Over https the name's prefix binds it to this very host. Lax lets a link from a chat open a page, and sends no form. */
function cookieOptions(c: Context) {
  const isSecure = publicUrlOf(c).protocol === "https:";
  return { httpOnly: true, sameSite: "Lax", prefix: isSecure ? "host" : undefined } as const;
}

export function readCookie({ c }: ConsoleRequest, cookie: Cookie): string | undefined {
  return getCookie(c, COOKIES[cookie][0], cookieOptions(c).prefix);
}

export function writeCookie({ c }: ConsoleRequest, cookie: Cookie, value: string): void {
  const [name, maxAge] = COOKIES[cookie];
  setCookie(c, name, value, { ...cookieOptions(c), maxAge });
}

export function dropCookie(request: ConsoleRequest, cookie: Cookie): void {
  if (readCookie(request, cookie)) deleteCookie(request.c, COOKIES[cookie][0], cookieOptions(request.c));
}

/** The cookie names a key or a person's sign-in, which is checked on each request, so it ends when that does. */
export async function visitorAt(request: ConsoleRequest): Promise<Visitor | undefined> {
  const cookie = readSignIn(request.service, "cookie", readCookie(request, "visitor"));
  const visitor = cookie && (await visitorWith(request, cookie.key));
  if (!visitor || visitor.signIn) return visitor;
  // The key outlives its cookie, so the tenant keeps those that have signed out.
  const hasLeft = await tenantAt(request.service, visitor.tenant).isSignInSpent(cookie.nonce, cookie.expiresAt);
  return hasLeft ? undefined : visitor;
}

export async function visitorWith(
  { service, send }: ConsoleRequest,
  credential: KeyCredential,
): Promise<Visitor | undefined> {
  try {
    const { key, signIn, head, keyring } = await admit(service, credential, CONSOLE_ROLES);
    const bearer = mintKey(keyring, credential.id, credential.revision);
    const api = new Countersign({ url: service.baseUrl(), key: bearer, fetch: send, retries: 0 });
    return key && { key, signIn, tenant: head.tenant, isFrozen: head.frozen, api };
  } catch (error) {
    if (error instanceof Refused && error.refusal.refused !== "unavailable") return undefined;
    throw error;
  }
}

/** Ends this browser's sign-in on the server, so that a copy of its cookie is worth nothing. */
export async function endVisit(request: ConsoleRequest): Promise<void> {
  const cookie = readSignIn(request.service, "cookie", readCookie(request, "visitor"));
  const visitor = cookie && (await visitorWith(request, cookie.key));
  if (visitor?.signIn) await visitor.api.signOut();
  else if (cookie && visitor)
    await tenantAt(request.service, visitor.tenant).spendSignIn(cookie.nonce, cookie.expiresAt);
}

/** Gives the browser its cookie, in place of any that it had, and sends it on. */
export async function startVisit(
  request: ConsoleRequest,
  credential: KeyCredential,
  next: string | undefined,
): Promise<Response> {
  await endVisit(request);
  writeCookie(request, "visitor", mintSignIn(request.service, "cookie", credential).text);
  dropCookie(request, "next");
  return request.c.redirect(request.href(next ?? ""), 303);
}

/** Only ever a page within the console. */
export function nextOf(request: ConsoleRequest): string | undefined {
  const next = field(request, "next") ?? readCookie(request, "next") ?? "";
  return /^(?!\/sign-)(\/[\w-][\w.-]*)+(\?[!-~]*)?$/.exec(next)?.[0];
}
