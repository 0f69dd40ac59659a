/** The same remote server, behind the gateway and behind the proxy, for the official SDK's client in both revisions. */
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { describe, expect, onTestFinished, test } from "vitest";
import { EVERYTHING } from "../fixtures.ts";
import { configurationOf, connect, newTenant, refusal, using } from "./mcp-harness.ts";
import { CREDENTIAL, REMOTE_TOOLS, startRemote } from "./remote-server.ts";
import { CLI, eventually, runCli } from "./server.ts";

const FRONTS = {
  async gateway({ admin, host }, remote, { revision, capabilities = {} }) {
    const settings = { name: "desk", url: remote.url, prefix: "t.", labels: ["untrusted"] };
    const { gateway_url } = await admin.createServer({ ...settings, headers: { Authorization: CREDENTIAL } });
    const { token } = await host.openSession({ subject: { id: "ada" }, intent: EVERYTHING });
    const requestInit = { headers: { Authorization: `Bearer ${token}` } };
    const versionNegotiation = { mode: revision === "current" ? "auto" : "legacy" };
    const client = new Client({ name: "test", version: "1.0.0" }, { capabilities, versionNegotiation });
    onTestFinished(() => client.close());
    await client.connect(new StreamableHTTPClientTransport(new URL(gateway_url), { requestInit }));
    return { ...using(client), token };
  },

  proxy({ env }, remote, options) {
    const args = [CLI, "mcp", remote.url, "--prefix", "t.", "--header", "Authorization=AUTH", "--label", "untrusted"];
    return connect({ command: process.execPath, args, env: { ...env, AUTH: CREDENTIAL } }, options);
  },
};

const CASES = Object.keys(FRONTS).flatMap((front) => ["legacy", "current"].map((revision) => [front, revision]));

describe.each(CASES)("the %s, to a %s client,", (front, revision) => {
  async function guarded(capabilities?, rules = []) {
    const [tenant, remote] = [await newTenant(), await startRemote()];
    const configuration = configurationOf(REMOTE_TOOLS);
    configuration.policy.rules.push(...rules);
    await tenant.admin.publish(configuration);
    return { ...tenant, ...(await FRONTS[front](tenant, remote, { revision, capabilities })), remote };
  }

  /** Starts a call that waits for a person. */
  async function waiting({ call }, options = {}) {
    const seen = [];
    const ended = call("pay", { to: "ada" }, { ...options, onprogress: (progress) => seen.push(progress) });
    ended.catch(() => {});
    await eventually(() => expect(seen).toHaveLength(1));
    return { ended, seen, link: seen[0].message };
  }

  test("lists every page, runs what is allowed with the server's own credential, and lists no more for it", async () => {
    const { client, names, call, remote, outcomes, token = "none" } = await guarded();
    expect(client.getProtocolEra()).toBe(revision === "current" ? "modern" : "legacy");
    expect(await names()).toEqual(REMOTE_TOOLS.map(({ name }) => name));
    expect(await client.listPrompts()).toMatchObject({ prompts: [{ name: "greet" }] });

    const before = remote.requests.length;
    const args = { path: "/a", region: "Zürich" };
    expect(JSON.parse((await call("look", args)).text)).toEqual({ args });
    expect(await call("fail")).toEqual(refusal("no"));
    expect(remote.requests.slice(before).flatMap(({ method }) => method || [])).toEqual(["tools/call", "tools/call"]);
    expect(await call("stowaway")).toEqual(refusal("not registered"));
    expect(await call("pay", { to: 1 })).toEqual(refusal("must be a string"));
    expect(remote.ran).toEqual(["look", "fail"]);
    expect(JSON.stringify(remote.requests)).not.toContain(token);
    await eventually(async () => expect(await outcomes()).toEqual(["t.look succeeded", "t.fail failed"]));
  });

  test("waits for a person, with progress that only rises, and runs the call once", async () => {
    const desk = await guarded();
    const { ended, seen, link } = await waiting(desk);
    await desk.answer(link);
    expect(await ended).toMatchObject({ isError: false });
    const values = seen.map(({ progress }) => progress);
    expect([values.length, new Set(values).size, values]).toEqual([3, 3, values.toSorted((a, b) => a - b)]);
    expect(desk.remote.ran).toEqual(["pay"]);
  });

  test("asks by elicitation, and carries the server's own question", async () => {
    const { client, call, answer, remote } = await guarded({ elicitation: { url: {}, form: {} } });
    const asked = [];
    let action = "decline";
    client.setRequestHandler("elicitation/create", ({ params }) => {
      asked.push(params.url);
      return params.url ? { action } : { action: "accept", content: {} };
    });
    expect(await call("pay", { to: "ada" })).toEqual(refusal("needs a person's approval"));

    action = "accept";
    const paid = call("pay", { to: "ada" });
    await eventually(() => expect(asked).toEqual([asked[0], asked[0]]));
    await answer(asked[0]);
    expect(await paid).toMatchObject({ isError: false });
    expect(JSON.parse((await call("ask")).text).input).toMatchObject({ colour: { action: "accept" } });
    expect(remote.ran).toEqual(["pay", "ask", "ask"]);
  });

  test("passes a cancellation to the server, or cancels the call's challenge", async () => {
    const desk = await guarded();
    const [running, asking] = [new AbortController(), new AbortController()];
    await expect(
      desk.call("hang", {}, { signal: running.signal, onprogress: () => running.abort() }),
    ).rejects.toThrow();
    await eventually(() => expect(desk.remote.ran).toEqual(["hang", "cancelled"]));

    const { link } = await waiting(desk, { signal: asking.signal });
    asking.abort("Stop");
    await eventually(async () => expect(await desk.statusOf(/chl_\w+/.exec(link)[0])).toBe("cancelled"));
    expect(await desk.outcomes()).toEqual([]);
  });

  test("tells the client when a release changes its tools", async () => {
    const { client, admin, names } = await guarded();
    expect(client.getServerCapabilities().tools).toEqual({ listChanged: true });
    let told = 0;
    client.setNotificationHandler("notifications/tools/list_changed", () => void told++);
    if (revision === "current") await client.listen({ toolsListChanged: true });
    await names();
    await admin.publish(configurationOf(REMOTE_TOOLS.slice(0, 1)));
    await expect.poll(() => told, { timeout: 20_000 }).toBe(1);
    expect(await names()).toEqual(["look"]);
  });

  test("labels the session that reads a resource, and not one that only lists", async () => {
    const tainted = { id: "tainted", effect: "deny", tools: ["t.count"], when: { influence: ["untrusted"] } };
    const { client, call } = await guarded({}, [tainted]);
    await client.listPrompts();
    expect(await call("count")).toMatchObject({ isError: false });
    await client.readResource({ uri: "mail://1" });
    expect(await call("count")).toEqual(refusal("denied_by_rule: tainted"));
  });

  test("passes on a result of 20 MB, and reports its outcome", async () => {
    const { call, outcomes } = await guarded();
    expect((await call("large", { bytes: 20e6 })).text).toHaveLength(20e6 + 2);
    await eventually(async () => expect(await outcomes()).toEqual(["t.large succeeded"]));
  });

  test("says that a server which has died cannot be reached", async () => {
    const { call, remote } = await guarded();
    await call("count");
    remote.stop();
    await expect(call("count")).rejects.toThrow("The server could not be reached. The outcome is unknown.");
  });
});

test("the proxy begins a new session when a legacy server has forgotten its own", async () => {
  const [tenant, remote] = [await newTenant(), await startRemote()];
  await tenant.admin.publish(configurationOf(REMOTE_TOOLS));
  const { call } = await FRONTS.proxy(tenant, remote, { revision: "legacy" });
  await call("count");
  remote.sessions.clear();
  expect(await call("count")).toMatchObject({ isError: false });
  expect([remote.ran, remote.sessions.size]).toEqual([["count", "count"], 1]);
});

test("a call that is under way when the proxy exits has no outcome", async () => {
  const [tenant, remote] = [await newTenant(), await startRemote()];
  await tenant.admin.publish(configurationOf(REMOTE_TOOLS));
  const { call, client } = await FRONTS.proxy(tenant, remote, { revision: "legacy" });
  call("hang").catch(() => {});
  await eventually(() => expect(remote.ran).toEqual(["hang"]));
  await client.close();
  await (await FRONTS.proxy(tenant, remote, { revision: "legacy" })).call("count");
  await eventually(async () => expect(await tenant.outcomes()).toEqual(["t.count succeeded"]));
});

test("import drafts every page of a remote server's tools, with a header from the environment", async () => {
  const remote = await startRemote();
  const run = (...args) => runCli(["import", remote.url, "--json", ...args], { env: { AUTH: CREDENTIAL } });
  const { stdout } = await run("--header", "Authorization=AUTH");
  expect(JSON.parse(stdout).tools.map(({ name }) => name)).toEqual(remote.tools.map(({ name }) => name));
  expect(remote.ran).toEqual([]);

  const [refused, literal] = [await run(), await run("--header", `Authorization=${CREDENTIAL}`)];
  expect([refused.code, refused.stdout + refused.stderr]).toEqual([1, expect.stringContaining("(HTTP 401)")]);
  expect([literal.code, literal.stdout + literal.stderr]).toEqual([2, expect.not.stringContaining("upstream-secret")]);
});
