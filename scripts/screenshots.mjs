// Makes the README's picture. Given a folder, it saves every page of the console there instead.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { launchChromium } from "./console/browsers.mjs";
import { emptyPages, explainCall, newTenant, signIn, tell } from "./console/story.mjs";

const [, , folder] = process.argv;

async function saveEveryPage(browser, { url, root_key }, full, pages) {
  const empty = await newTenant(url, root_key, "new");
  for (const [width, height] of [
    [320, 700],
    [1280, 800],
  ]) {
    const page = await browser.newPage({ viewport: { width, height } });
    const save = async (name) => {
      for (const colorScheme of ["light", "dark"]) {
        await page.emulateMedia({ colorScheme });
        await page.screenshot({ path: join(folder, `${width}-${colorScheme}-${name}.png`), fullPage: true });
      }
    };
    await page.goto(`${url}/console`);
    await save("empty-sign-in");
    for (const [state, { key }, paths] of [
      ["empty", empty, emptyPages],
      ["full", full, pages],
    ]) {
      await signIn(page, url, key);
      for (const [name, path] of Object.entries(paths)) {
        await page.goto(`${url}/console${path}`);
        await save(`${state}-${name}`);
      }
    }
    await explainCall(page, url, { to: "acct_1", amount: 500 });
    await save("full-explained");
  }
}

async function saveChallenge(browser, { url, key }, pages) {
  const page = await browser.newPage({ viewport: { width: 390, height: 844 }, deviceScaleFactor: 2, isMobile: true });
  await signIn(page, url, key);
  await page.goto(`${url}/console${pages["challenge-waiting"]}`);
  await page.screenshot({ path: "docs/challenge.png" });
}

const data = mkdtempSync(join(tmpdir(), "countersign-screenshots-"));
const browser = await launchChromium();
const serve = spawn(process.execPath, ["dist/cli/main.js", "serve", "--json", "--data", data, "--port", "0"]);
const ended = once(serve, "exit");
serve.stderr.pipe(process.stderr);
try {
  await Promise.race([once(serve.stdout, "data"), ended]);
  const server = JSON.parse(readFileSync(join(data, "credentials.json"), "utf8"));
  const tenant = await newTenant(server.url, server.root_key, "acme");
  const pages = await tell(tenant);
  await (folder ? saveEveryPage(browser, server, tenant, pages) : saveChallenge(browser, tenant, pages));
} finally {
  serve.kill();
  await Promise.all([browser.close(), ended]);
  rmSync(data, { recursive: true, force: true });
}
