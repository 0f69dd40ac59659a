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
import { Notice } from "./parts/blocks.tsx";
import { field, type View, type Visit, type Visitor } from "./visit.ts";

/** Hands a request to the API, within this isolate. */
export type Send = (url: string, init: RequestInit) => Promise<Response>;

/** A request, before it is known whose. */
export interface Door extends Pick<Visit, "c" | "href" | "fields"> {
  readonly service: Service;
  readonly send: Send;
}

const COOKIE = "countersign";
/** The page that was asked for. A link from the command line does not know it, and may open in another tab. */
const NEXT_COOKIE = "countersign-next";
const NEXT_SECONDS = 30 * 60;

/** Over https the name's prefix binds it to this very host. Lax lets a link from a chat open a page, and sends no form. */
function cookieOptions(c: Context) {
  const isSecure = c.req.url.startsWith("https:");
  return { httpOnly: true, sameSite: "Lax", prefix: isSecure ? "host" : undefined } as const;
}

/** The cookie names a key, which is held to the tenant's head on each request, so it ends when that key is revoked. */
export async function visitorAt(door: Door): Promise<Visitor | undefined> {
  const cookie = readSignIn(door.service, "cookie", getCookie(door.c, COOKIE, cookieOptions(door.c).prefix));
  return cookie && visitorWith(door, cookie.key);
}

async function visitorWith({ service, send }: Door, credential: KeyCredential): Promise<Visitor | undefined> {
  try {
    const { key, head, keyring } = await admit(service, credential, CONSOLE_ROLES);
    const bearer = mintKey(keyring, credential.id, credential.revision);
    const api = new Countersign({ url: service.baseUrl(), key: bearer, fetch: send, retries: 0 });
    return key && { key, tenant: head.tenant, isFrozen: head.frozen, api };
  } catch (error) {
    if (error instanceof Refused && error.refusal.refused !== "unavailable") return undefined;
    throw error;
  }
}

export async function signIn(door: Door): Promise<View | Response> {
  const { c, service, href } = door;
  const typed = field(door, "key") ?? "";
  const link = field(door, "link") ?? URL.parse(typed)?.searchParams.get("link") ?? undefined;
  // A link that a person opened themselves is used at once. One that a page or a preview led to waits for a press.
  const isOpened =
    link && c.req.method === "GET" && c.req.header("Sec-Fetch-Site") === "none" && !c.req.header("Sec-Purpose");
  if (c.req.method !== "POST" && !isOpened) {
    const next = field(door, "next") && nextOf(door);
    if (next) setCookie(c, NEXT_COOKIE, next, { ...cookieOptions(c), maxAge: NEXT_SECONDS });
    const unsent = "You were no longer signed in, so nothing was changed. Sign in, check the form, and send it again.";
    return signInView(door, link, field(door, "unsent") && unsent);
  }

  const credential = link ? await spend(service, link) : service.credential(typed);
  if (credential?.kind !== "key" || !(await visitorWith(door, credential))) {
    const fault = link
      ? "This link has been used, or has expired. Make another with countersign console, or use a key."
      : "That is not a live key with the role approver, auditor or admin.";
    return { ...signInView(door, undefined, fault, await visitorAt(door)), status: 403 };
  }
  const { text } = mintSignIn(service, "cookie", credential);
  setCookie(c, COOKIE, text, { ...cookieOptions(c), maxAge: LIMITS.sign_in_seconds });
  if (getCookie(c, NEXT_COOKIE, cookieOptions(c).prefix)) deleteCookie(c, NEXT_COOKIE, cookieOptions(c));
  return c.redirect(href(nextOf(door) ?? ""), 303);
}

export function signOut({ c, href }: Door): Response {
  deleteCookie(c, COOKIE, cookieOptions(c));
  return c.redirect(href("/sign-in"), 303);
}

async function spend(service: Service, text: string): Promise<KeyCredential | undefined> {
  const link = readSignIn(service, "link", text);
  if (!link) return undefined;
  return (await tenantAt(service, link.key.tenant).spendSignIn(link.nonce, link.expiresAt)) ? link.key : undefined;
}

/** Only ever a page within the console. */
function nextOf(door: Door): string | undefined {
  const next = field(door, "next") ?? getCookie(door.c, NEXT_COOKIE, cookieOptions(door.c).prefix) ?? "";
  return /^(?!\/sign-)(\/[\w-][\w.-]*)+(\?[!-~]*)?$/.exec(next)?.[0];
}

function signInView(door: Door, link: string | undefined, fault?: string, visitor?: Visitor): View {
  const body = (
    <form class="card stack door" method="post" action={door.href("/sign-in")}>
      <h1>Sign in</h1>
      {fault && <Notice tone="deny">{fault}</Notice>}
      {visitor && (
        <a class="button" href={door.href(nextOf(door) ?? "")}>
          Stay signed in
        </a>
      )}
      <input type="hidden" name="next" value={nextOf(door)} />
      {link ? (
        <>
          <p>This link signs you in once. Go on only if you made it, or know who did.</p>
          <input type="hidden" name="link" value={link} />
        </>
      ) : (
        <label>
          Your key
          <input type="password" name="key" autocomplete="current-password" placeholder="cs1k.…" required autofocus />
          <small>
            An approver's, an auditor's or an admin's. It is exchanged for a cookie that lasts four hours. Or run{" "}
            <code>countersign console</code> for a link, and open it or paste it here.
          </small>
        </label>
      )}
      <button type="submit" class="primary">
        Sign in
      </button>
    </form>
  );
  return { title: "Sign in", body, isNarrow: true, interrupts: true };
}
