import type { Child } from "hono/jsx";
import { version } from "#console-assets";
import type { Key } from "../../../../schemas/tenants.ts";
import type { ConsoleRole, View, Visit, Visitor } from "../visit.ts";
import { Text } from "./text.tsx";

interface Tab {
  readonly path: string;
  readonly name: string;
  readonly roles: readonly ConsoleRole[];
}

const TABS: readonly Tab[] = [
  { path: "/inbox", name: "Inbox", roles: ["approver"] },
  { path: "/activity", name: "Activity", roles: ["auditor"] },
  { path: "/policy", name: "Policy", roles: ["admin", "auditor"] },
  { path: "/grants", name: "Grants", roles: ["admin", "approver"] },
  { path: "/controls", name: "Admin", roles: ["admin"] },
];

const SECTIONS: Readonly<Record<string, readonly Tab[]>> = {
  "/policy": [
    { path: "/policy", name: "Rules", roles: ["admin", "auditor"] },
    { path: "/tools", name: "Tools", roles: ["admin", "auditor"] },
    { path: "/releases", name: "Releases", roles: ["admin"] },
    { path: "/playground", name: "Playground", roles: ["admin"] },
  ],
  "/controls": [
    { path: "/controls", name: "Stop", roles: ["admin"] },
    { path: "/keys", name: "Keys", roles: ["admin"] },
    { path: "/webhooks", name: "Webhooks", roles: ["admin"] },
  ],
};

export function tabsFor({ roles }: Key, tabs = TABS): Tab[] {
  return tabs.filter((tab) => tab.roles.some((role) => roles.includes(role)));
}

export function assetOf(href: Visit["href"], name: string): string {
  return href(`/assets/${name}`, { v: version });
}

export function Layout(props: { view: View; path: string; href: Visit["href"]; visitor: Visitor | undefined }) {
  const { view, path, href, visitor } = props;
  const here = view.tab ?? path;
  const [parent, section] = Object.entries(SECTIONS).find(([, tabs]) => tabs.some((tab) => tab.path === here)) ?? [];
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
      <body>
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

export type Tone = "allow" | "confirm" | "deny" | "plain";

const TONES: Readonly<Record<Exclude<Tone, "plain">, readonly string[]>> = {
  allow: ["allow", "approved", "used", "active", "open", "live", "delivered", "succeeded"],
  confirm: ["confirm", "pending", "high", "untrusted", "private", "deprecated", "opaque"],
  deny: ["deny", "rejected", "critical", "destructive", "failed", "dropped", "disabled", "revoked", "retired", "error"],
};

export function toneOf(word: string): Tone {
  return (["allow", "confirm", "deny"] as const).find((tone) => TONES[tone].includes(word)) ?? "plain";
}

/** One of the service's own words, in its colour. */
export function Badge({ of, children }: { of: string; children?: Child }) {
  return <span class={`badge ${toneOf(of)}`}>{children ?? of.replaceAll("_", " ")}</span>;
}

export function Notice({ tone, children }: { tone: Tone; children: Child }) {
  return (
    <p class={`notice ${tone}`} role="status">
      {children}
    </p>
  );
}

export function Empty({ title, children }: { title: string; children?: Child }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

/** Rows in a card, or what is said when there are none. */
export function Rows({ rows, empty }: { rows: readonly Child[]; empty: Child }) {
  return <div class="card flush">{rows.length > 0 ? <ul class="rows">{rows as Child}</ul> : empty}</div>;
}

/** Names and values. One with no value is left out. */
export function Facts({ of }: { of: Readonly<Record<string, Child>> }) {
  const given = Object.entries(of).filter(([, value]) => value !== undefined && value !== false);
  return (
    <dl class="facts">
      {given.map(([name, value]) => (
        <div>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** A button that changes something, and first asks `confirm`. */
export function Act(props: {
  action: string;
  confirm?: string;
  tone?: string;
  fields?: Record<string, string | number>;
  children: Child;
}) {
  return (
    <form method="post" action={props.action} data-confirm={props.confirm}>
      {Object.entries(props.fields ?? {}).map(([name, value]) => (
        <input type="hidden" name={name} value={value} />
      ))}
      <button type="submit" class={props.tone ?? "danger"}>
        {props.children}
      </button>
    </form>
  );
}

export function More({ href, children }: { href: string | undefined; children?: Child }) {
  return href ? (
    <a class="button more" href={href}>
      {children ?? "More"}
    </a>
  ) : null;
}
