import { version } from "#console-assets";
import type { Key } from "../../../../schemas/tenants.ts";
import type { ConsoleRole, View, Visit, Visitor } from "../visit.ts";
import { Notice } from "./blocks.tsx";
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
