import { isSignInID } from "../../../schemas/ids.ts";
import type { KeyCredential } from "../credentials/bearer.ts";
import { readSignIn } from "../credentials/sign-in.ts";
import { tenantAt } from "../objects.ts";
import type { Service } from "../service.ts";
import { Notice } from "./parts/blocks.tsx";
import { providerChoice } from "./provider-choice.tsx";
import {
  type ConsoleRequest,
  dropCookie,
  endVisit,
  nextOf,
  startVisit,
  visitorAt,
  visitorWith,
  writeCookie,
} from "./request.ts";
import { field, type View, type Visitor } from "./visit.ts";

export async function signIn(request: ConsoleRequest): Promise<View | Response> {
  const { c, service } = request;
  const typed = field(request, "key") ?? "";
  const link = field(request, "link") ?? URL.parse(typed)?.searchParams.get("link") ?? undefined;
  // A link that a person opened themselves is used at once. One that a page or a preview led to waits for a press.
  const isOpened =
    link && c.req.method === "GET" && c.req.header("Sec-Fetch-Site") === "none" && !c.req.header("Sec-Purpose");
  if (c.req.method !== "POST" && !isOpened) {
    const next = field(request, "next") && nextOf(request);
    if (next) writeCookie(request, "next", next);
    const unsent = "You were no longer signed in, so nothing was changed. Sign in, check the form, and send it again.";
    return signInView(request, link, field(request, "unsent") && unsent);
  }

  const credential = link ? await spend(service, link) : service.credential(typed);
  if (credential?.kind !== "key" || isSignInID(credential.id) || !(await visitorWith(request, credential))) {
    const fault = link
      ? "This link has been used, or has expired. Make another with countersign console, or use a key."
      : "That is not a live key with the role approver, auditor or admin.";
    return { ...(await signInView(request, undefined, fault, await visitorAt(request))), status: 403 };
  }
  return startVisit(request, credential, nextOf(request));
}

export async function signOut(request: ConsoleRequest): Promise<Response> {
  await endVisit(request);
  dropCookie(request, "visitor");
  return request.c.redirect(request.href("/sign-in"), 303);
}

async function spend(service: Service, text: string): Promise<KeyCredential | undefined> {
  const link = readSignIn(service, "link", text);
  if (!link) return undefined;
  return (await tenantAt(service, link.key.tenant).spendSignIn(link.nonce, link.expiresAt)) ? link.key : undefined;
}

async function signInView(
  request: ConsoleRequest,
  link: string | undefined,
  fault?: string,
  visitor?: Visitor,
): Promise<View> {
  const { buttons, question } = link ? {} : await providerChoice(request);
  const body = (
    <div class="card stack door">
      <h1>Sign in</h1>
      {fault && <Notice tone="deny">{fault}</Notice>}
      {visitor && (
        <a class="button" href={request.href(nextOf(request) ?? "")}>
          Stay signed in
        </a>
      )}
      {buttons}
      <form class="stack" method="post" action={request.href("/sign-in")}>
        <input type="hidden" name="next" value={nextOf(request)} />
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
