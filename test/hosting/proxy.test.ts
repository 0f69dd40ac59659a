/** Everything that holds an address or a connection, through nginx with TLS. */
import { createHash, X509Certificate } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Webhook } from "standardwebhooks";
import { Agent, setGlobalDispatcher, WebSocket } from "undici";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { launchChromium } from "../../scripts/console/browsers.mjs";
import { verifyExport } from "../../src/audit/index.ts";
import { Countersign } from "../../src/client/index.ts";
import { agent } from "../browser/console.ts";
import { certify, serveWith } from "../e2e/hosted-server.ts";
import { CREDENTIAL, REMOTE_TOOLS, serveFetch, startRemote } from "../e2e/remote-server.ts";
import { eventually, outputUntil, runCli, STARTER_FILE, spawnCli, temporaryFolder } from "../e2e/server.ts";
import { EVERYTHING, payments } from "../fixtures.ts";
import { logInAtProvider, signInToConsole, signInWithoutBrowser, startIdentityProvider } from "../identity-provider.ts";
import { reservePort, startNginx } from "./nginx.ts";

const folder = mkdtempSync(join(tmpdir(), "countersign-test-"));
const { cert, certFile } = certify(folder);
setGlobalDispatcher(new Agent({ connect: { ca: cert } }));

let browser;
let idp;
beforeAll(async () => {
  // Chromium offers passkeys only to a site whose certificate it trusts.
  const key = new X509Certificate(cert).publicKey.export({ type: "spki", format: "der" });
  const trusted = `--ignore-certificate-errors-spki-list=${createHash("sha256").update(key).digest("base64")}`;
  [browser, idp] = await Promise.all([launchChromium([trusted]), startIdentityProvider()]);
});
afterAll(async () => {
  await Promise.all([browser?.close(), idp?.stop()]);
  rmSync(folder, { recursive: true });
});

async function newPage() {
  const page = await browser.newPage();
  page.setDefaultTimeout(60_000);
  return Object.assign(page, { press: (name) => page.getByRole("button", { name, exact: true }).click() });
}

describe.each([
  ["127.0.0.1", ""],
  ["::1", "/tools/countersign"],
])("listening on %s, with the path '%s'", (host, path) => {
  const data = join(folder, `data${path.length}`);
  let [url, server, nginx] = [];
  beforeAll(async () => {
    const { port, release } = await reservePort();
    url = `https://localhost:${port}${path}`;
    const options = ["--host", host, "--public-url", url, "--allow-private", "127.0.0.1"];
    server = await serveWith(data, options, { COUNTERSIGN_LOG: "info" });
    await release();
    nginx = await startNginx(folder, port, new URL(server.url).host);
  });
  afterAll(() => Promise.all([nginx?.stop(), server?.stop()]));

  const open = (subject = {}) =>
    server.as("host", url).openSession({ subject: { id: crypto.randomUUID(), ...subject }, intent: EVERYTHING });
  const approve = async (id) => {
    const approver = server.as("approver", url);
    await approver.respond(id, { verdict: "approve", digest: (await approver.getChallenge(id)).digest });
  };

  async function newTenant(configuration) {
    const { id, admin_key } = await new Countersign({ url, key: server.root_key }).createTenant({
      id: `t-${crypto.randomUUID()}`,
    });
    const admin = new Countersign({ url, key: admin_key });
    await admin.publish(configuration);
    const { key } = await admin.createKey({ name: "host", roles: ["host", "executor"] });
    const session = await new Countersign({ url, key }).openSession({ subject: { id: "ada" }, intent: EVERYTHING });
    return { id, admin, session };
  }

  test("a link from the command line signs in, and a challenge's link approves a call that long-polls", async () => {
    const page = await newPage();
    const call = agent(await open(), 500);
    await page.goto(await call.link);
    await page.goto((await runCli(["console", "--data", data])).stdout.trim());
    expect(page.url()).toBe(await call.link);
    expect(await page.context().cookies()).toMatchObject([{ name: "__Host-countersign", secure: true }]);
    await page.press("Approve");
    expect(await call.ended).toBe("ran");
    await page.getByText("the agent has gone on").first().waitFor();

    await eventually(() => expect(nginx.log()).toContain(`GET "${path}/console/sign-in" `));
    expect(nginx.log() + server.log()).not.toMatch(/link=|cs1\w*\./);
  });

  test("a WebSocket hears the answer, with a token of tens of kilobytes", async () => {
    const session = await open({
      attributes: Object.fromEntries(Array.from({ length: 28 }, (_, n) => [`a${n}`, "x".repeat(1000)])),
    });
    const { challenge } = await session.authorize("payments.transfer", { to: "acct_1", amount: 500 });
    const socket = new WebSocket(`${url.replace("http", "ws")}/v1/challenges/${challenge.id}`, [
      "countersign",
      session.token,
    ]);
    const statuses = [];
    socket.onmessage = ({ data }) => statuses.push(JSON.parse(data).status);
    await new Promise((onopen, onerror) => Object.assign(socket, { onopen, onerror }));
    await approve(challenge.id);
    await eventually(() => expect(statuses).toContain("approved"));
  });

  test("a webhook gets public links, and its callback approves", async () => {
    const { admin, session } = await newTenant(
      payments({ rules: [{ id: "ask", effect: "confirm", tools: ["payments.*"] }] }),
    );
    const received = [];
    const receiver = await serveFetch(async (request) => Response.json(received.push(await request.json())));
    const { secret, callback_url } = await admin.createWebhook({ kind: "standard", url: receiver.url });
    const call = agent(session, 500);
    await eventually(() =>
      expect(received).toMatchObject([{ data: { url: expect.stringContaining(`${url}/console/`) } }]),
    );

    const [{ data: challenge }] = received;
    const answer = {
      challenge_id: challenge.id,
      digest: challenge.digest,
      verdict: "approve",
      approver: { id: "ada" },
    };
    const [now, body] = [new Date(), JSON.stringify({ type: "challenge.response", data: answer })];
    const headers = {
      "webhook-id": "msg_1",
      "webhook-timestamp": `${Math.floor(now / 1000)}`,
      "webhook-signature": new Webhook(secret).sign("msg_1", now, body),
    };
    expect(await (await fetch(callback_url, { method: "POST", headers, body })).json()).toMatchObject({
      status: "approved",
    });
    expect(await call.ended).toBe("ran");
    await eventually(() => expect(nginx.log()).toContain(`POST "${path}/v1/callbacks/" 200`));
  });

  test("a person signs in at a provider, and signs with a passkey, and the streamed export verifies", async () => {
    const approval = { from: { groups: ["managers"] }, signed: true };
    const { id, admin, session } = await newTenant(
      payments({ rules: [{ id: "sign", effect: "confirm", tools: ["payments.*"], approval }] }),
    );
    expect((await idp.register(admin)).redirect_uri).toBe(`${url}/console/sign-in/callback/${id}`);
    const page = await newPage();
    const devTools = await page.context().newCDPSession(page);
    await devTools.send("WebAuthn.enable");
    const options = { protocol: "ctap2", transport: "internal", hasUserVerification: true, isUserVerified: true };
    await devTools.send("WebAuthn.addVirtualAuthenticator", { options });

    await signInToConsole(page, url, id, "grace");
    const call = agent(session, 500);
    await page.goto(await call.link);
    await page.getByRole("link", { name: "Add a passkey" }).click();
    await page.press("Sign in again");
    await logInAtProvider(page, "grace");
    await page.getByLabel("A name for it").fill("My phone");
    await page.press("Add a passkey");
    await page.getByText("My phone").first().waitFor();
    await page.goto(await call.link);
    await page.press("Sign and approve");
    expect(await call.ended).toBe("ran");
    await page.getByText("the agent has gone on").first().waitFor();

    const auditor = new Countersign({ url, key: (await admin.createKey({ name: "auditor", roles: ["auditor"] })).key });
    const { key } = await auditor.getAuditKey();
    await eventually(async () => {
      const { signers } = await verifyExport(await auditor.exportLog(), { keys: key });
      expect(signers).toMatchObject([{ approver: "grace", signatures: 1, registered: true }]);
    });
  });

  test("the gateway names its public URL, and passes on progress while a call is still running", async () => {
    const tools = REMOTE_TOOLS.map((tool) => ({ ...tool, effect: "write", capabilities: ["data.write"] }));
    const { id, admin, session } = await newTenant({
      tools,
      policy: { rules: [{ id: "all", effect: "allow", tools: "*" }] },
    });
    const remote = await startRemote();
    const settings = { name: "desk", url: remote.url, headers: { Authorization: CREDENTIAL } };
    const { gateway_url } = await admin.createServer(settings);
    expect(gateway_url).toBe(`${url}/mcp/${id}/desk`);
    const challenge = (await fetch(gateway_url, { method: "POST" })).headers.get("WWW-Authenticate");
    const metadata = await fetch(/resource_metadata="(.*)"/.exec(challenge)[1]);
    expect(await metadata.json()).toMatchObject({ resource: gateway_url });

    const client = new Client({ name: "test", version: "1.0.0" });
    onTestFinished(() => client.close());
    const requestInit = { headers: { Authorization: `Bearer ${session.token}` } };
    await client.connect(new StreamableHTTPClientTransport(new URL(gateway_url), { requestInit }));
    const seen = [];
    client.callTool({ name: "hang", arguments: {} }, { onprogress: (each) => seen.push(each) }).catch(() => {});
    await eventually(() => expect(seen).toHaveLength(2));
  });

  test("a call of megabytes gets the service's own answer", async () => {
    const decision = await (await open()).authorize("payments.transfer", { to: "x".repeat(2 ** 21), amount: 1 });
    expect(decision.outcome).toBe("allow");
  });

  test("doctor finds nothing wrong", async () => {
    const env = { COUNTERSIGN_URL: url, COUNTERSIGN_KEY: server.root_key, NODE_EXTRA_CA_CERTS: certFile };
    const { checks } = JSON.parse((await runCli(["doctor", "--json", "--wait", "1", "--lease", "5m"], { env })).stdout);
    expect(checks.filter(({ status }) => status !== "ok")).toEqual([]);
  });

  test("local commands need no address, and `login` goes by the public one", async () => {
    expect(await runCli(["apply", STARTER_FILE, "--data", data])).toMatchObject({ code: 0 });
    const env = { XDG_STATE_HOME: temporaryFolder(), NODE_EXTRA_CA_CERTS: certFile };
    const hook = spawnCli(["hook", "claude-code", "--deny-unregistered", "--data", data], { env });
    const event = {
      session_id: "s",
      cwd: folder,
      hook_event_name: "PreToolUse",
      tool_name: "mcp__a__b",
      tool_input: {},
      tool_use_id: "t",
    };
    hook.stdin.end(JSON.stringify(event));
    expect(await outputUntil(hook, "\n")).toContain("unknown_tool");

    await idp.register(server.as("admin"));
    const login = spawnCli(["login", "--no-browser", "--data", data], { env });
    const ended = outputUntil(login, "\n");
    const link = await new Promise((resolve) =>
      login.stderr.on("data", (text) => /https:\S+/.exec(text)?.map(resolve)),
    );
    expect(link).toContain(`${url}/console/`);
    await signInWithoutBrowser(link, "ada");
    expect(await ended).toContain("Signed in to local as ada");
  });
});
