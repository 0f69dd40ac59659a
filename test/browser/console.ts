import { createInterface } from "node:readline";
import axe from "axe-core";
import { Miniflare } from "miniflare";
import { Agent, setGlobalDispatcher } from "undici";
import { afterAll, beforeAll } from "vitest";
import { newTenant } from "../../scripts/console/story.mjs";
import { serviceWorker } from "../../src/cli/local/server.ts";
import { Countersign } from "../../src/client/index.ts";
import { Server } from "../e2e/server.ts";
import { useBrowser } from "./browser.ts";

export const PHONE = { viewport: { width: 390, height: 844 } };

/** The built Worker on loopback, behind Miniflare's own self-signed certificate. */
async function startOverHttps() {
  const secrets = { ROOT_KEY: crypto.randomUUID(), MASTER_SECRET: crypto.randomUUID() };
  const worker = { ...serviceWorker(0, secrets), unsafeDirectSockets: [] };
  // workerd prints a trace each time a browser first turns that certificate down.
  const handleRuntimeStdio = (...streams) => {
    for (const input of streams)
      createInterface({ input }).on("line", (line) => /^(kj\/compat\/tls|stack:)/.test(line) || console.error(line));
  };
  const options = { https: true, host: "127.0.0.1", port: 0, cf: false, handleRuntimeStdio };
  const miniflare = new Miniflare({ workers: [worker], ...options });
  setGlobalDispatcher(new Agent({ connect: { rejectUnauthorized: false } }));
  const { origin: url } = await miniflare.ready;
  return { url, credentials: { root_key: secrets.ROOT_KEY }, stop: () => miniflare.dispose() };
}

/** Call at the top of a file, for a server and a browser. Each of its profiles says yes to a page's questions. */
export function useConsole() {
  const newPage = useBrowser();
  let server;
  beforeAll(async () => {
    server = await (process.env.TEST_SCHEME === "https" ? startOverHttps() : Server.start());
  });
  afterAll(() => server.stop());

  async function profile(key?, options = {}) {
    const page = await newPage(options);
    page.on("dialog", (dialog) => dialog.accept());
    // A link signs in with one page load, where the form takes two.
    if (key) await page.goto((await new Countersign({ url: server.url, key }).createSignInLink()).url);
    return Object.assign(page, {
      visit: (path) => page.goto(`${server.url}/console${path}`),
      back: () => page.goBack(),
      press: (name) => page.getByRole("button", { name, exact: true }).click(),
      sees: (text) => page.getByText(text).first().waitFor(),
    });
  }
  const tenant = (note?) =>
    newTenant(server.url, server.credentials.root_key, `t-${crypto.randomUUID().slice(0, 8)}`, note);
  return { profile, tenant, server: () => server };
}

/** With every fold open: what axe finds serious on a page, and what does not fit its place. */
export async function faultsOf(page) {
  await page.evaluate(axe.source);
  return page.evaluate(async () => {
    for (const fold of document.querySelectorAll("details")) fold.open = true;
    const { violations } = await globalThis.axe.run({ resultTypes: ["violations"] });
    const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
    const isWide = document.documentElement.scrollWidth > innerWidth;
    const linesOf = (element) => {
      const range = new Range();
      range.selectNodeContents(element);
      return range.getClientRects().length;
    };
    const broken = [...document.querySelectorAll("nav a")].filter((tab) => linesOf(tab) > 1);
    const overfull = [...document.querySelectorAll("dd, button, li > div")].filter(
      (each) => each.scrollWidth > each.clientWidth + 4,
    );
    return [
      ...serious.map(({ id, nodes }) => `${id} ${nodes[0].html}`),
      ...[...broken, ...overfull].map(({ textContent }) => `does not fit: ${textContent.slice(0, 60)}`),
      ...(isWide ? ["too wide"] : []),
    ];
  });
}

/** An agent that makes a call and waits. `link` is its challenge's, and `ended` what came of the call. */
export function agent(session, amount, to = "acct_1") {
  let asked;
  const link = new Promise((resolve) => {
    asked = resolve;
  });
  const onChallenge = ({ url }) => asked(url);
  const ended = session.run("payments.transfer", { to, amount }, { onChallenge }, () => "ran").catch((error) => error);
  return { link, ended };
}
