/** The console's one way in: what every request must pass, and what every answer carries. */

import type { Context } from "hono";
import { html } from "hono/html";
import { secureHeaders } from "hono/secure-headers";
import { files } from "#console-assets";
import { PROBLEMS, refusal } from "../../../schemas/problems.ts";
import type { Key } from "../../../schemas/tenants.ts";
import { withQuery } from "../../client/administration.ts";
import { readBytes } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import { CALLBACK } from "../people/redirect-uri.ts";
import type { Service } from "../service.ts";
import { activityPages } from "./pages/activity.tsx";
import { budgetPages } from "./pages/budgets.tsx";
import { challengePages } from "./pages/challenge.tsx";
import { controlPages } from "./pages/controls.tsx";
import { eventPages } from "./pages/events.tsx";
import { grantPages } from "./pages/grants.tsx";
import { inboxPages } from "./pages/inbox.tsx";
import { keyPages } from "./pages/keys.tsx";
import { passkeyPages } from "./pages/passkeys.tsx";
import { peoplePages } from "./pages/people.tsx";
import { playgroundPages } from "./pages/playground.tsx";
import { policyPages } from "./pages/policy.tsx";
import { questionPages } from "./pages/questions.tsx";
import { releasePages } from "./pages/releases.tsx";
import { serverPages } from "./pages/servers.tsx";
import { sessionPages } from "./pages/session.tsx";
import { toolPages } from "./pages/tools.tsx";
import { webhookPages } from "./pages/webhooks.tsx";
import { Notice } from "./parts/blocks.tsx";
import { Text, TextIn } from "./parts/text.tsx";
import { BEGIN } from "./provider-choice.tsx";
import { askForTerminal, goToProvider, returnFromProvider } from "./provider-sign-in.tsx";
import { type ConsoleRequest, type Send, visitorAt } from "./request.ts";
import { signIn, signOut } from "./sign-in.tsx";
import {
  assetOf,
  type ConsoleRole,
  isRefused,
  type Page,
  publicUrlOf,
  type View,
  type Visit,
  type Visitor,
} from "./visit.ts";

export const PAGES: readonly Page[] = [
  ...inboxPages,
  ...challengePages,
  ...activityPages,
  ...eventPages,
  ...sessionPages,
  ...policyPages,
  ...questionPages,
  ...toolPages,
  ...budgetPages,
  ...releasePages,
  ...playgroundPages,
  ...controlPages,
  ...keyPages,
  ...passkeyPages,
  ...peoplePages,
  ...serverPages,
  ...webhookPages,
  ...grantPages,
];

const [SELF, NONE] = [["'self'"], ["'none'"]];

const secure = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: NONE,
    scriptSrc: SELF,
    styleSrc: SELF,
    imgSrc: SELF,
    connectSrc: SELF,
    formAction: SELF,
    baseUri: NONE,
    frameAncestors: NONE,
  },
  xFrameOptions: "DENY",
  // With no referrer at all, a browser would send a form's origin as `null`.
  referrerPolicy: "same-origin",
  // That is for the owner of the domain to decide.
  strictTransportSecurity: false,
});

const MEDIA_TYPES: Readonly<Record<string, string>> = { js: "text/javascript", css: "text/css", svg: "image/svg+xml" };

export async function serveConsole(c: Context, service: Service, send: Send): Promise<Response> {
  await secure(c, async () => {
    c.res = await answer(c, service, send);
  });
  return c.res;
}

async function answer(c: Context, service: Service, send: Send): Promise<Response> {
  const home = new URL(`${service.baseUrl()}/console`);
  const base = home.pathname;
  const url = publicUrlOf(c);
  const path = url.pathname.slice(base.length).replace(/\/$/, "");
  const [, asset = "", ending = ""] = /^\/assets\/(\w+\.(\w+))$/.exec(path) ?? [];
  if (Object.hasOwn(files, asset)) {
    c.header("Content-Type", `${MEDIA_TYPES[ending]}; charset=utf-8`);
    c.header("Cache-Control", "max-age=31536000, immutable");
    return c.body(files[asset] ?? "");
  }

  c.header("Cache-Control", "no-store");
  const href: Visit["href"] = (to, query = {}) => withQuery(base + to, query);
  const pageAt = (address = "") => {
    const { origin, pathname = "", search } = URL.parse(address) ?? {};
    const isOwn = origin === url.origin && pathname.startsWith(`${base}/`);
    return isOwn ? pathname.slice(base.length) + search : undefined;
  };
  const from = pageAt(c.req.header("Referer"));
  let visitor: Visitor | undefined;
  const result = await (async () => {
    const request: ConsoleRequest = { c, service, send, href, fields: await fieldsOf(c, home) };
    if (path === "/sign-in") return signIn(request);
    if (path === "/sign-in/terminal") return askForTerminal(request);
    if (path === BEGIN) return c.req.method === "POST" ? goToProvider(request) : c.redirect(href("/sign-in"), 303);
    if (path.startsWith(CALLBACK) && c.req.method === "GET") return returnFromProvider(request);
    if (path === "/sign-out" && c.req.method === "POST") return signOut(request);
    visitor = await visitorAt(request);
    if (visitor) return route(request, visitor, path);
    if (c.req.method !== "POST") return c.redirect(href("/sign-in", { next: pageAt(url.href) }), 303);
    // The form is not taken. Its sender is told so, and is led back to its page.
    return c.redirect(href("/sign-in", { next: from, unsent: 1 }), 303);
  })().catch((error) => explain(error, path.startsWith(CALLBACK) ? href("/sign-in") : from && href(from)));

  if (result instanceof Response) return result;
  const page = <Layout view={result} path={path} href={href} visitor={visitor} />;
  return c.html(html`<!doctype html>${page}`, result.status ?? 200);
}

/** A browser says where a form was, and a page cannot forge that. */
async function fieldsOf(c: Context, home: URL): Promise<URLSearchParams> {
  if (c.req.method === "GET" || c.req.method === "HEAD") return new URL(c.req.url).searchParams;
  if (c.req.header("Origin") !== home.origin) {
    throw new Refused(refusal("origin_not_allowed", `This form was not sent from the console's own page, at ${home}.`));
  }
  return new URLSearchParams(new TextDecoder().decode(await readBytes(c, "other_body_bytes")));
}

async function route({ c, href, fields }: ConsoleRequest, visitor: Visitor, path: string): Promise<View | Response> {
  const can: Visit["can"] = (...roles) => roles.some((role) => visitor.key.roles.includes(role));
  if (path === "") return c.redirect(href(tabsFor(visitor.key)[0]?.path ?? "/sign-in"), 303);

  for (const page of PAGES.filter(({ method }) => method === c.req.method.replace("HEAD", "GET"))) {
    const [matched, id = ""] = new RegExp(`^${page.path.replace(":id", "([\\w.-]+)")}$`).exec(path) ?? [];
    if (!matched) continue;
    if (!can(...page.roles))
      throw new Refused(
        refusal(
          "forbidden",
          `This page needs ${visitor.signIn ? "" : "a key with "}the role ${page.roles.join(" or ")}.`,
        ),
      );
    return page.serve({ ...visitor, c, id, fields, href, can });
  }
  throw new Refused(refusal("not_found", "The console has no such page."));
}

function explain(error: unknown, back: string | undefined): View {
  if (!isRefused(error)) throw error;
  const [status, title] = PROBLEMS[error instanceof Refused ? error.refusal.refused : error.code];
  const body = (
    <section class="card stack">
      <h1>{title}</h1>
      <TextIn tag="p">{error.message}</TextIn>
      {back && (
        <a class="button" href={back}>
          Go back
        </a>
      )}
    </section>
  );
  return { title, body, isNarrow: true, interrupts: true, status: status as View["status"] };
}

interface Tab {
  readonly path: string;
  readonly name: string;
  readonly roles: readonly ConsoleRole[];
  /** A key with this role finds the page in another section. */
  readonly unless?: ConsoleRole;
}

const TABS: readonly Tab[] = [
  { path: "/inbox", name: "Inbox", roles: ["approver"] },
  { path: "/activity", name: "Activity", roles: ["auditor"] },
  { path: "/policy", name: "Policy", roles: ["admin", "auditor"] },
  { path: "/grants", name: "Grants", roles: ["admin", "approver"] },
  { path: "/controls", name: "Admin", roles: ["admin"] },
];

const SECTIONS: Readonly<Record<string, readonly Tab[]>> = {
  "/activity": [
    { path: "/activity", name: "Calls", roles: ["auditor"] },
    { path: "/sessions", name: "Sessions", roles: ["auditor"] },
    { path: "/changes", name: "Changes", roles: ["auditor"] },
    { path: "/events", name: "Events", roles: ["auditor"] },
  ],
  "/policy": [
    { path: "/policy", name: "Rules", roles: ["admin", "auditor"] },
    { path: "/tools", name: "Tools", roles: ["admin", "auditor"] },
    { path: "/budgets", name: "Budgets", roles: ["admin", "auditor"] },
    { path: "/questions", name: "Questions", roles: ["admin", "auditor"] },
    { path: "/releases", name: "Releases", roles: ["admin"] },
    { path: "/playground", name: "Playground", roles: ["admin"] },
  ],
  "/controls": [
    { path: "/controls", name: "Stop", roles: ["admin"] },
    { path: "/sessions", name: "Sessions", roles: ["admin"], unless: "auditor" },
    { path: "/people", name: "People", roles: ["admin"] },
    { path: "/keys", name: "Keys", roles: ["admin"] },
    { path: "/servers", name: "Servers", roles: ["admin"] },
    { path: "/webhooks", name: "Webhooks", roles: ["admin"] },
  ],
};

function tabsFor({ roles }: Key, tabs = TABS): Tab[] {
  return tabs.filter(
    (tab) => tab.roles.some((role) => roles.includes(role)) && !roles.some((role) => role === tab.unless),
  );
}

function Layout(props: { view: View; path: string; href: Visit["href"]; visitor: Visitor | undefined }) {
  const { view, path, href, visitor } = props;
  const here = view.tab ?? path;
  const offersHere = (tabs: readonly Tab[]) => visitor && tabsFor(visitor.key, tabs).some((tab) => tab.path === here);
  const [parent, section] = Object.entries(SECTIONS).find(([, tabs]) => offersHere(tabs)) ?? [];
  const links = (tabs: readonly Tab[], current: string) =>
    tabs.map((tab) => (
      <a href={href(tab.path)} aria-current={tab.path === current ? "page" : undefined}>
        {tab.name}
      </a>
    ));

  return (
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>{view.title} · Countersign</title>
        <link rel="icon" href={assetOf(href, "icon.svg")} />
        <link rel="stylesheet" href={assetOf(href, "style.css")} />
        <script type="module" src={assetOf(href, "page.js")} />
      </head>
      <body
        data-visitor={visitor?.signIn ? `${visitor.tenant}/${visitor.signIn.subject}` : visitor?.key.id}
        data-interrupts={view.interrupts ? "" : undefined}
      >
        <header>
          <a class="brand" href={href("")}>
            <img src={assetOf(href, "icon.svg")} alt="" width="22" height="22" />
            Countersign
          </a>
          {visitor && <nav aria-label="Main">{links(tabsFor(visitor.key), parent ?? here)}</nav>}
          {visitor && (
            <form class="who" method="post" action={href("/sign-out")}>
              <span>
                <Text>{visitor.key.principal ?? visitor.key.name}</Text> at {visitor.tenant}
              </span>
              <button type="submit" class="quiet">
                Sign out
              </button>
            </form>
          )}
        </header>
        <main class={view.isNarrow ? "narrow" : undefined}>
          {visitor?.isFrozen && <Notice tone="deny">This tenant is frozen. Every call is denied.</Notice>}
          {visitor && section && (
            <nav class="segments" aria-label="Section">
              {links(tabsFor(visitor.key, section), here)}
            </nav>
          )}
          {view.body}
        </main>
      </body>
    </html>
  );
}
