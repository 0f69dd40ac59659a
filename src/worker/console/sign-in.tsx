import { isSignInID } from "../../../schemas/ids.ts";
import type { KeyCredential } from "../credentials/bearer.ts";
import { readSignIn } from "../credentials/sign-in.ts";
import { tenantAt } from "../objects.ts";
import type { Service } from "../service.ts";
import { type Door, dropCookie, endVisit, letIn, nextOf, visitorAt, visitorWith, writeCookie } from "./door.ts";
import { Notice } from "./parts/blocks.tsx";
import { providerChoice } from "./provider-choice.tsx";
import { field, type View, type Visitor } from "./visit.ts";

export async function signIn(door: Door): Promise<View | Response> {
  const { c, service } = door;
  const typed = field(door, "key") ?? "";
  const link = field(door, "link") ?? URL.parse(typed)?.searchParams.get("link") ?? undefined;
  // A link that a person opened themselves is used at once. One that a page or a preview led to waits for a press.
  const isOpened =
    link && c.req.method === "GET" && c.req.header("Sec-Fetch-Site") === "none" && !c.req.header("Sec-Purpose");
  if (c.req.method !== "POST" && !isOpened) {
    const next = field(door, "next") && nextOf(door);
    if (next) writeCookie(door, "next", next);
    const unsent = "You were no longer signed in, so nothing was changed. Sign in, check the form, and send it again.";
    return signInView(door, link, field(door, "unsent") && unsent);
  }

  const credential = link ? await spend(service, link) : service.credential(typed);
  if (credential?.kind !== "key" || isSignInID(credential.id) || !(await visitorWith(door, credential))) {
    const fault = link
      ? "This link has been used, or has expired. Make another with countersign console, or use a key."
      : "That is not a live key with the role approver, auditor or admin.";
    return { ...(await signInView(door, undefined, fault, await visitorAt(door))), status: 403 };
  }
  return letIn(door, credential, nextOf(door));
}

export async function signOut(door: Door): Promise<Response> {
  await endVisit(door);
  dropCookie(door, "visitor");
  return door.c.redirect(door.href("/sign-in"), 303);
}

async function spend(service: Service, text: string): Promise<KeyCredential | undefined> {
  const link = readSignIn(service, "link", text);
  if (!link) return undefined;
  return (await tenantAt(service, link.key.tenant).spendSignIn(link.nonce, link.expiresAt)) ? link.key : undefined;
}

async function signInView(door: Door, link: string | undefined, fault?: string, visitor?: Visitor): Promise<View> {
  const { buttons, question } = link ? {} : await providerChoice(door);
  const body = (
    <div class="card stack door">
      <h1>Sign in</h1>
      {fault && <Notice tone="deny">{fault}</Notice>}
      {visitor && (
        <a class="button" href={door.href(nextOf(door) ?? "")}>
          Stay signed in
        </a>
      )}
      {buttons}
      <form class="stack" method="post" action={door.href("/sign-in")}>
        <input type="hidden" name="next" value={nextOf(door)} />
        {link ? (
          <>
            <p>This link signs you in once. Go on only if you made it, or know who did.</p>
            <input type="hidden" name="link" value={link} />
          </>
        ) : (
          <label>
            Your key
            <input
              type="password"
              name="key"
              autocomplete="current-password"
              placeholder="cs1k.…"
              required
              autofocus={!buttons}
            />
            <small>
              An approver's, an auditor's or an admin's. It is exchanged for a cookie that lasts four hours. Or run{" "}
              <code>countersign console</code> for a link, and open it or paste it here.
            </small>
          </label>
        )}
        <button type="submit" class={buttons ? undefined : "primary"}>
          Sign in
        </button>
      </form>
      {question}
    </div>
  );
  return { title: "Sign in", body, isNarrow: true, interrupts: true };
}
