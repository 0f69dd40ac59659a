import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { build } from "esbuild";
import { afterAll, beforeAll, expect, test } from "vitest";
import { double, readFile } from "../../src/host/index.ts";
import { outputUntil, Server } from "../e2e/server.ts";
import { EVERYTHING } from "../fixtures.ts";
import { blocksOf } from "../repository.ts";
import { useBrowser } from "./browser.ts";

const EXAMPLE = "examples/browser-agent";
const newPage = useBrowser();

let server;
let proxy;
let backend;
let origin;
let printed = "";
/** What reached the service, preflights too, which a page cannot see. */
const seen = [];

beforeAll(async () => {
  server = await Server.start({ config: `${EXAMPLE}/countersign.yaml` });
  proxy = createServer((incoming, outgoing) => {
    const { method, url, headers } = incoming;
    if (headers.origin) seen.push({ line: `${method} ${url.replace(/chl_.*/, "…")}`, bearer: headers.authorization });
    const relay = (answer) => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
    incoming.pipe(request(server.url + url, { method, headers }, relay).on("error", () => outgoing.destroy()));
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");

  const env = {
    // By name, since Firefox keeps no preflight for a bare address.
    COUNTERSIGN_URL: `http://localhost:${proxy.address().port}`,
    COUNTERSIGN_KEY: server.credentials.keys.host,
    PORT: "0",
  };
  backend = spawn(process.execPath, [`${EXAMPLE}/server.mjs`], { env });
  origin = (await outputUntil(backend, "\n")).trim().replace("Open ", "");
  backend.stdout.on("data", (chunk) => {
    printed += chunk;
  });
});

afterAll(async () => {
  backend.kill();
  proxy.closeAllConnections();
  proxy.close();
  await server.stop();
});

async function start(address = origin) {
  [seen.length, printed] = [0, ""];
  const page = await newPage();
  await page.goto(address);
  await page.getByText("Ready.").waitFor();
  await page.getByRole("button").click();
  return page;
}

test("a page runs one tool itself, waits for a yes, and has its backend run the other once", async () => {
  const page = await start();
  const id = await page.getByRole("link").textContent();
  expect([await page.getByLabel("Draft").inputValue(), printed]).toEqual(["The report is ready.", ""]);

  // Firefox does not hand a request's body to its driver.
  await page.evaluate(() => {
    const send = fetch;
    globalThis.fetch = (url, init) => {
      if (url === "/api/send") globalThis.sent = init.body;
      return send(url, init);
    };
  });
  await server.answer(id, "approve");
  await page.getByText("Sent by the backend").waitFor();
  const again = await fetch(`${origin}/api/send`, { method: "POST", body: await page.evaluate("sent") });
  expect([again.status, await again.text()]).toEqual([403, "This call has been consumed, and must not run again."]);
  expect(printed).toBe('Sent {"to":"grace@example.com","text":"The report is ready."}\n');

  const count = (wanted) => seen.filter(({ line }) => line === wanted).length;
  expect([count("OPTIONS /v1/authorize"), count("POST /v1/authorize")]).toEqual([1, 3]);
  expect(seen.filter(({ bearer }) => bearer && !bearer.startsWith("Bearer cs1s."))).toEqual([]);
});

test("a no stops it", async () => {
  const page = await start();
  await server.answer(await page.getByRole("link").textContent(), "reject");
  await page.getByText("Stopped: The request was rejected.").waitFor();
  expect(printed).toBe("");
});

test("the same page on an origin that the session does not list runs nothing", async () => {
  const page = await start(origin.replace("localhost", "127.0.0.1"));
  await page.getByText("Stopped:").waitFor();
  expect([await page.getByLabel("Draft").inputValue(), printed]).toEqual(["", ""]);

  const headers = { origin: new URL(page.url()).origin, authorization: seen.at(-1).bearer };
  const answer = await fetch(`${server.url}/v1/authorize`, { method: "POST", headers, body: "{}" });
  expect((await answer.json()).code).toBe("origin_not_allowed");
});

test("the tool host and the verifier run in a page", async () => {
  const tenant = await server.as("root").createTenant({ id: "page" });
  const admin = server.as("admin", { key: tenant.admin_key });
  await admin.publish({
    tools: [readFile.definition, double.definition],
    policy: { rules: [{ id: "all", effect: "allow", tools: "*" }] },
  });
  const client = server.as("host", await admin.createKey({ name: "all", roles: ["host", "auditor"] }));
  const claims = {
    subject: { id: "ada" },
    intent: EVERYTHING,
    workspace: { root: "/w" },
    executes: "*",
    origins: [origin],
  };
  const { token } = await client.openSession(claims);
  const given = {
    url: server.url,
    token,
    keys: (await client.getAuditKey()).key,
    log: await new Response(await client.exportLog()).text(),
  };

  const contents = `
    import { Session } from "countersign";
    import { verifyExport } from "countersign/audit";
    import { double, memoryFs, readFile, ToolHost, workspaceFiles } from "countersign/host";
    globalThis.run = async ({ url, token, keys, log }) => {
      const backends = { fs: memoryFs({ "/w/a": "hello" }) };
      const tools = [readFile, double];
      const host = new ToolHost({ session: new Session({ url, token }), root: "/w", tools, backends, policies: [workspaceFiles()] });
      const { output } = await host.invoke("double", { tool: "read_file", arguments: { path: "a" } });
      const { code } = await host.invoke("read_file", { path: "../b" }).catch((error) => error);
      return [output, code, (await verifyExport(new Blob([log]).stream(), { keys })).ok];
    };`;
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: "." },
    bundle: true,
    platform: "browser",
    write: false,
  });
  const page = await newPage();
  await page.goto(origin);
  await page.addScriptTag({ content: outputFiles[0].text });
  expect(await page.evaluate((settings) => globalThis.run(settings), given)).toEqual([
    ["hello", "hello"],
    "action_denied",
    true,
  ]);
});

test("the manual's code is the example's", () => {
  const squeezed = (text) => text.replace(/\s+/g, " ").trim();
  const example = squeezed(
    ["server.mjs", "agent.js"].map((name) => readFileSync(`${EXAMPLE}/${name}`, "utf8")).join(" "),
  );
  const blocks = blocksOf("docs/web-app.md", "js", "An agent in the page").map(squeezed);
  expect([blocks.length, blocks.filter((code) => !example.includes(code))]).toEqual([3, []]);
});
