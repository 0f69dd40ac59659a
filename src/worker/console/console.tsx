/** The console's one way in: what every request must pass, and what every answer carries. */

import type { Context } from "hono";
import { html } from "hono/html";
import { secureHeaders } from "hono/secure-headers";
import { files } from "#console-assets";
import { PROBLEMS, refusal } from "../../../schemas/problems.ts";
import { readBytes } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import type { Service } from "../service.ts";
import { activityPages } from "./pages/activity.tsx";
import { challengePages } from "./pages/challenge.tsx";
import { controlPages } from "./pages/controls.tsx";
import { eventPages } from "./pages/event.tsx";
import { grantPages } from "./pages/grants.tsx";
import { inboxPages } from "./pages/inbox.tsx";
import { keyPages } from "./pages/keys.tsx";
import { playgroundPages } from "./pages/playground.tsx";
import { policyPages } from "./pages/policy.tsx";
import { releasePages } from "./pages/releases.tsx";
import { sessionPages } from "./pages/session.tsx";
import { signingPages } from "./pages/signing.tsx";
import { webhookPages } from "./pages/webhooks.tsx";
import { Layout, tabsFor } from "./parts/layout.tsx";
import { Text } from "./parts/text.tsx";
import { type Door, type Send, signIn, signOut, visitorAt } from "./sign-in.tsx";
import { isRefused, type Page, type View, type Visit, type Visitor } from "./visit.ts";

export const PAGES: readonly Page[] = [
  ...inboxPages,
  ...signingPages,
  ...challengePages,
  ...activityPages,
  ...eventPages,
  ...sessionPages,
  ...policyPages,
  ...releasePages,
  ...playgroundPages,
  ...grantPages,
  ...keyPages,
  ...webhookPages,
  ...controlPages,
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
  const base = new URL(`${service.baseUrl()}/console`).pathname;
  const path = new URL(c.req.url).pathname.slice(base.length).replace(/\/$/, "");
  const [, asset = "", ending = ""] = /^\/assets\/(\w+\.(\w+))$/.exec(path) ?? [];
  if (Object.hasOwn(files, asset)) {
    const headers = {
      "Content-Type": `${MEDIA_TYPES[ending]}; charset=utf-8`,
      "Cache-Control": "max-age=31536000, immutable",
    };
    return c.body(files[asset] ?? "", 200, headers);
  }

  c.header("Cache-Control", "no-store");
  const href: Visit["href"] = (to, query = {}) => {
    const given = Object.entries(query).flatMap(([name, value]) =>
      value === undefined ? [] : [[name, String(value)]],
    );
    return base + to + (given.length > 0 ? `?${new URLSearchParams(given)}` : "");
  };
  let visitor: Visitor | undefined;
  const result = await (async () => {
    const door: Door = { c, service, send, href, fields: await fieldsOf(c) };
    if (path === "/sign-in") return signIn(door);
    if (path === "/sign-out" && c.req.method === "POST") return signOut(door);
    visitor = await visitorAt(door);
    if (visitor) return route(door, visitor, path);
    if (c.req.method !== "POST") return c.redirect(href("/sign-in", { next: path || undefined }), 303);
    // The form is lost. Its sender is told so, and is led back to its page.
    const from = URL.parse(c.req.header("Referer") ?? "")?.pathname;
    return c.redirect(href("/sign-in", { next: from?.slice(base.length) || undefined, unsent: 1 }), 303);
  })().catch(explain);

  if (result instanceof Response) return result;
  const page = <Layout view={result} path={path} href={href} visitor={visitor} />;
  return c.html(html`<!doctype html>${page}`, result.status ?? 200);
}

/** A browser says where a form was, and a page cannot forge that. */
async function fieldsOf(c: Context): Promise<URLSearchParams> {
  const url = new URL(c.req.url);
  if (c.req.method === "GET" || c.req.method === "HEAD") return url.searchParams;
  if (c.req.header("Origin") !== url.origin) {
    throw new Refused(refusal("origin_not_allowed", "This form was not sent from the console's own page."));
  }
  return new URLSearchParams(new TextDecoder().decode(await readBytes(c, "other_body_bytes")));
}

async function route({ c, href, fields }: Door, visitor: Visitor, path: string): Promise<View | Response> {
  const can: Visit["can"] = (...roles) => roles.some((role) => visitor.key.roles.includes(role));
  if (path === "") return c.redirect(href(tabsFor(visitor.key)[0]?.path ?? "/sign-in"), 303);

  for (const page of PAGES.filter(({ method }) => method === c.req.method.replace("HEAD", "GET"))) {
    const [matched, id = ""] = new RegExp(`^${page.path.replace(":id", "([\\w.-]+)")}$`).exec(path) ?? [];
    if (!matched) continue;
    if (!can(...page.roles))
      throw new Refused(refusal("forbidden", `This page needs a key with the role ${page.roles.join(" or ")}.`));
    return page.serve({ ...visitor, c, id, fields, href, can });
  }
  throw new Refused(refusal("not_found", "The console has no such page."));
}

function explain(error: unknown): View {
  if (!isRefused(error)) throw error;
  const [status, title] = PROBLEMS[error instanceof Refused ? error.refusal.refused : error.code];
  const body = (
    <section class="card stack">
      <h1>{title}</h1>
      <p>
        <Text>{error.message}</Text>
      </p>
    </section>
  );
  return { title, body, isNarrow: true, status: status as View["status"] };
}
