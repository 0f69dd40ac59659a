/** Who reaches the gateway, in which session, and what a server that misbehaves gets them. Each request meets a new isolate. */
import { createExecutionContext } from "cloudflare:test";
import { expect, test, vi } from "vitest";
import { createApp } from "../../src/worker/app.ts";
import { EVERYTHING } from "../fixtures.ts";
import { advance, env, HOUR, newTenant, ok, query, refusalOf, restoreAfterEach } from "./harness.ts";
import { newProvider, ORIGIN, trusted } from "./people.ts";

restoreAfterEach();

const SECRET = "Bearer the-server's-own";
const TOOLS = ["read", "send", "pay", "once"].map((name) => ({ name, inputSchema: { type: "object" } }));
const CONFIGURATION = {
  tools: TOOLS.map((tool) => ({ ...tool, name: `t.${tool.name}`, effect: "write", capabilities: ["data.write"] })),
  policy: {
    counters: [{ id: "uses", tools: ["t.once"], per: "session" }],
    rules: [
      { id: "once", effect: "deny", tools: ["t.once"], when: { counter: { id: "uses", above: 1 } } },
      { id: "staff", effect: "deny", tools: ["t.read"], when: { group: ["guests"] } },
      { id: "ask", effect: "confirm", tools: ["t.pay"] },
      { id: "all", effect: "allow", tools: "*" },
      { id: "tainted", effect: "deny", tools: ["t.send"], when: { influence: ["untrusted"] } },
    ],
  },
};

const RESULTS = { "tools/list": { tools: TOOLS }, "tools/call": { content: [] } };

/** A tenant with a provider, and a server whose answer to a method is `replies[method]`, or else an empty one. */
async function gateway(settings = {}) {
  const [tenant, upstream] = [await newTenant(CONFIGURATION), await newProvider()];
  const [idp, replies, heard] = [await trusted(tenant), {}, []];
  upstream.answers["/secret-path"] = async (request) => {
    const message = request.method === "POST" ? await request.json() : { method: request.method };
    const answer = (result, init?) => Response.json({ jsonrpc: "2.0", id: message.id, result }, init);
    heard.push({ ...message, headers: Object.fromEntries(request.headers) });
    return replies[message.method]?.(answer, request) ?? answer(RESULTS[message.method] ?? {});
  };
  const admin = (method, path = "", body?) => tenant.send(method, `/v1/servers${path}`, tenant.keys.admin, body);
  const add = (fields) => {
    const usual = { url: `${upstream.issuer}/secret-path`, prefix: "t.", headers: { Authorization: SECRET } };
    return admin("POST", "", { name: "desk", labels: ["untrusted"], ...usual, ...fields });
  };
  const { gateway_url: url } = await ok(add(settings));

  async function post(token, message, headers = {}, to = url) {
    const init = {
      method: "POST",
      headers: { ...(token && { Authorization: `Bearer ${token}` }), ...headers },
      body: JSON.stringify({ jsonrpc: "2.0", ...message }),
    };
    const response = await createApp().fetch(new Request(to, init), env, createExecutionContext());
    const text = await response.text();
    return {
      status: response.status,
      headers: response.headers,
      text,
      ...JSON.parse(text.match(/{.*}/g)?.at(-1) ?? "{}"),
    };
  }
  const send = (token, method, params = {}, ...rest) => post(token, { id: 1, method, params }, ...rest);
  /** `ran`, or the words of the refusal. */
  async function call(token, name = "send", more = {}, to = url) {
    const { result, error, status } = await send(token, "tools/call", { name, ...more }, {}, to);
    return result?.isError ? result.content[0].text : result ? "ran" : (error?.message ?? status);
  }
  const tokenOf = (claims = {}) => idp.token({ aud: url, ...claims });
  return { tenant, idp, url, admin, add, replies, heard, post, send, call, tokenOf };
}

test("a client that has no token is led to the tenant's provider", async () => {
  const { tenant, idp, url, send } = await gateway();
  const { status, headers } = await send(undefined, "initialize");
  const [, metadata] = /^Bearer resource_metadata="(.+)"$/.exec(headers.get("WWW-Authenticate"));
  expect(status).toBe(401);
  expect(await ok(tenant.send("GET", metadata.replace(ORIGIN, "")))).toMatchObject({
    resource: url,
    authorization_servers: [idp.issuer],
  });
  await ok(tenant.send("DELETE", `/v1/identity-providers/${idp.id}`, tenant.keys.admin));
  expect(await send(undefined, "initialize")).toMatchObject({
    status: 401,
    detail: expect.stringContaining("no identity provider"),
  });
});

test("only a live token that was made for this gateway reaches the server, which never sees it", async () => {
  const { tenant, idp, url, send, tokenOf, heard } = await gateway({ audience: "api://desk" });
  const [other, closed] = [await gateway(), await tenant.open()];
  await closed.close();
  const refused = {
    "the console's audience": await idp.token(),
    "another gateway's": await tokenOf({ aud: `${url}2` }),
    "another tenant's provider": await other.idp.token({ aud: url }),
    expired: await tokenOf({ exp: Math.floor(Date.now() / 1000) - 60 }),
    "a key": tenant.keys.host,
    "a login": (await idp.login()).credential,
    "another tenant's session": (await other.tenant.open()).token,
    "a closed session": closed.token,
    opaque: "opaque",
  };
  for (const [name, token] of Object.entries(refused)) {
    const { status, headers } = await send(token, "prompts/list");
    expect([status, headers.get("WWW-Authenticate")], name).toEqual([401, expect.stringContaining("invalid_token")]);
  }
  expect(heard).toEqual([]);

  const taken = [await tokenOf(), await tokenOf({ aud: ["x", "api://desk"] }), (await tenant.open()).token];
  for (const token of taken) expect((await send(token, "ping", {}, { Cookie: "a=b", "X-User": "a" })).status).toBe(200);
  const names = ["accept", "authorization", "content-type", "user-agent"];
  for (const { headers } of heard) expect([Object.keys(headers), headers.authorization]).toEqual([names, SECRET]);
});

test("a person sheds no label by a new token, another gateway, new groups or time, until an admin closes their session", async () => {
  const { tenant, send, call, tokenOf, add } = await gateway();
  const { gateway_url: second } = await ok(add({ name: "second" }));
  expect(await call(await tokenOf())).toBe("ran");
  await send(await tokenOf(), "resources/read", { uri: "mail://1" });

  expect(await call(await tokenOf())).toContain("tainted");
  expect(await call(await tokenOf({ aud: second }), "send", {}, second)).toContain("tainted");
  expect(await call(await tokenOf({ groups: ["others"] }))).toContain("tainted");
  expect(await call(await tokenOf({ sub: "bob" }))).toBe("ran");
  // Every object that is still about finds its alarm overdue.
  vi.spyOn(console, "warn").mockImplementation(() => {});
  for (const days of [24, 24]) {
    advance(days * 24 * HOUR);
    expect(await call(await tokenOf())).toContain("tainted");
  }

  const { ledger } = await tenant.open();
  const [{ id }] = await query(ledger, "SELECT id FROM sessions WHERE NOT closed AND record LIKE '%idp_%'");
  await ok(tenant.send("POST", `/v1/sessions/${id}/close`, tenant.keys.admin));
  expect(await call(await tokenOf())).toBe("ran");
});

test("a session sees only the tools of its intent, and with none of them gets nothing", async () => {
  const { tenant, send, call } = await gateway();
  const [narrow, foreign] = await Promise.all(
    ["t.read", "other.*"].map(async (name) => (await tenant.open({ intent: { ...EVERYTHING, tools: [name] } })).token),
  );
  expect((await send(narrow, "tools/list")).result.tools).toEqual([TOOLS[0]]);
  expect([await call(narrow, "read"), await call(narrow)]).toEqual(["ran", expect.stringContaining("denied")]);
  expect((await send(foreign, "resources/read", { uri: "mail://1" })).status).toBe(403);
});

test("nobody reaches another's session or task at the server", async () => {
  const { send, post, tokenOf, replies, heard } = await gateway();
  const [ada, eve] = [await tokenOf(), await tokenOf({ sub: "eve" })];
  replies.initialize = (answer) => answer({ capabilities: {} }, { headers: { "Mcp-Session-Id": "theirs" } });
  replies["tools/call"] = (answer) => answer({ task: { taskId: "7" } });
  const id = (await send(ada, "initialize")).headers.get("Mcp-Session-Id");
  await send(ada, "tools/call", { name: "read", task: {} });
  heard.length = 0;

  for (const named of [id, "theirs"])
    expect((await send(eve, "ping", {}, { "Mcp-Session-Id": named })).status).toBe(404);
  const listening = [{ notifications: { taskIds: ["7"] } }, { Notifications: { taskids: ["7"] } }];
  for (const params of listening) expect((await send(eve, "subscriptions/listen", params)).error).toBeDefined();
  const unasked = [{ method: "tasks/cancel" }, { method: "resources/read" }, { method: "notifications/cancelled" }];
  for (const message of unasked) await post(eve, { ...message, params: { taskId: "7", requestId: 1 } });
  await post(eve, { id: 0, result: { action: "accept" } });
  for (const method of ["tasks/get", "tasks/result", "tasks/cancel", "Tasks/List", " tasks/get"])
    expect((await send(eve, method, { taskId: "7" })).error, method).toBeDefined();
  expect(heard).toEqual([]);

  await send(await tokenOf({ groups: ["others"] }), "tasks/get", { taskId: "7" }, { "Mcp-Session-Id": id });
  expect(heard).toMatchObject([{ method: "tasks/get", headers: { "mcp-session-id": "theirs" } }]);

  replies["tasks/list"] = (answer) => answer({ tasks: [{ taskId: "6" }, { taskId: "7" }] });
  const listed = async (token) => (await send(token, "tasks/list")).result.tasks;
  expect([await listed(ada), await listed(eve)]).toEqual([[{ taskId: "7" }], []]);
});

test("a page is served only at an origin that its session lists", async () => {
  const { tenant, send, tokenOf } = await gateway();
  const { token } = await tenant.open({ origins: ["https://app.example"] });
  const from = (bearer, Origin) => send(bearer, "ping", {}, { Origin });
  expect((await from(token, "https://app.example")).headers.get("Access-Control-Allow-Origin")).toBe(
    "https://app.example",
  );
  for (const bearer of [token, await tokenOf()]) expect((await from(bearer, "https://evil.example")).status).toBe(403);
});

test("a freeze, and deleting the server, stop everything", async () => {
  const { tenant, send, call, tokenOf, admin, heard } = await gateway();
  const token = await tokenOf();
  await tenant.freeze(true);
  expect([await call(token), (await send(token, "resources/read")).status]).toEqual([
    expect.stringContaining("stopped all calls"),
    403,
  ]);
  await tenant.freeze(false);
  await ok(admin("DELETE", "/desk"));
  expect(await call(token)).toBe(404);
  expect(heard).toEqual([]);
});

const events = (text) => () => new Response(text, { headers: { "Content-Type": "text/event-stream" } });
function pinging(_, { signal }) {
  const start = (stream) => {
    stream.enqueue(new TextEncoder().encode('data: {"jsonrpc":"2.0","id":0,"method":"ping"}\n\n'));
    signal.addEventListener("abort", () => stream.error(signal.reason));
  };
  return events(new ReadableStream({ start }))();
}
const silent = (_, { signal }) => new Promise((_, reject) => signal.addEventListener("abort", reject));

test.each([
  ["is silent", silent, "was silent for 1 s. The outcome is unknown.", []],
  ["redirects", () => Response.redirect("https://elsewhere.example/", 307), "which is not followed.", ["failed"]],
  ["quotes its credential", () => new Response(SECRET, { status: 401 }), "set for it (HTTP 401).", ["failed"]],
  ["fails", () => new Response(SECRET, { status: 500 }), "answered with HTTP 500. The outcome is unknown.", []],
  ["sends a page", () => new Response("<html>"), "other than an MCP answer. The outcome is unknown.", []],
  [
    "answers another request",
    () => Response.json({ jsonrpc: "2.0", id: 2, result: {} }),
    "other than an MCP answer",
    [],
  ],
  ["pings, and is silent", pinging, "was silent for 1 s", []],
  ["ends its stream", events('data: {"jsonrpc":"2.0","id":1,"res'), "ended before it answered", []],
])("a server that %s gets its caller an error that says so", async (_, reply, words, outcomes) => {
  const { tenant, call, tokenOf, replies, heard } = await gateway({ timeout: "1s" });
  replies["tools/call"] = reply;
  await tenant.open();
  expect(await call(await tokenOf())).toContain(words);
  expect(heard.map(({ method }) => method)).toEqual(["tools/list", "tools/call"]);
  await expect
    .poll(async () => (await tenant.events("type=call.outcome")).map(({ outcome }) => outcome))
    .toEqual(outcomes);
});

test("a call that hangs holds up no other, of the same person or server", async () => {
  const { call, tokenOf, replies, heard } = await gateway();
  const [token, held] = [await tokenOf(), Promise.withResolvers()];
  replies["tools/call"] = (answer) => held.promise.then(() => answer({ content: [] }));
  const hanging = call(token);
  await expect.poll(() => heard.at(-1)?.method).toBe("tools/call");
  delete replies["tools/call"];
  expect(await call(token)).toBe("ran");
  held.resolve();
  expect(await hanging).toBe("ran");
});

test("a result passes byte for byte, alone or in a stream", async () => {
  const { send, tokenOf, replies } = await gateway();
  const text = '{"jsonrpc":"2.0", "id":1,"result":{"n":123456789012345678901234567890,"x":1.10,"s":"\\ud800"}}';
  for (const reply of [
    () => new Response(text, { headers: { "Content-Type": "application/json" } }),
    events(`data: ${text}\n\n`),
  ]) {
    replies["tools/call"] = reply;
    expect((await send(await tokenOf(), "tools/call", { name: "read" })).text).toContain(text);
  }
});

test("a call whose headers name another tool than its body does not run", async () => {
  const { send, tokenOf, heard } = await gateway();
  const _meta = { "io.modelcontextprotocol/protocolVersion": "2026-07-28" };
  const headers = { "MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": "send" };
  expect((await send(await tokenOf(), "tools/call", { name: "read", _meta }, headers)).status).toBe(400);
  expect(heard).toEqual([]);
});

test("a server's URL is held to a webhook's rules, and neither it nor its headers are shown or stored as text", async () => {
  const { tenant, add, admin } = await gateway();
  for (const url of [
    "http://mcp.example.com/",
    "https://10.0.0.1/",
    "https://db.internal/",
    "https://a:b@example.com/",
  ])
    expect(await refusalOf(add({ name: "other", url })), url).toBe("400 invalid_request");
  expect(await refusalOf(add({ name: "other", headers: { "Mcp-Session-Id": "1" } }))).toBe("400 invalid_request");
  expect(await refusalOf(add({}))).toBe("409 server_exists");
  const kept = [await ok(admin("GET")), await query(tenant.object, "SELECT * FROM servers"), await tenant.events()];
  expect(JSON.stringify(kept)).not.toMatch(/secret-path|server's-own/);
});

test("tokens with different groups share one session's counts, and each is judged by its own groups", async () => {
  const { call, tokenOf } = await gateway();
  const [staff, guest] = [await tokenOf(), await tokenOf({ groups: ["guests"] })];
  const denied = expect.stringContaining("denied_by_rule");
  expect([await call(staff, "once"), await call(guest, "once"), await call(staff, "once")]).toEqual([
    "ran",
    denied,
    denied,
  ]);
  expect([await call(guest, "read"), await call(staff, "read")]).toEqual([denied, "ran"]);
});

test("a server with no prefix is read only by a session that has every tool", async () => {
  const { tenant, send } = await gateway({ prefix: undefined });
  const statusOf = async (tools) =>
    (await send((await tenant.open({ intent: { ...EVERYTHING, tools } })).token, "resources/read")).status;
  expect([await statusOf(["t.read"]), await statusOf("*")]).toEqual([403, 200]);
});

test("identical calls that wait for input each go on once, and none after a deny grant", async () => {
  const { tenant, call, tokenOf, replies, heard } = await gateway();
  const token = await tokenOf();
  replies["tools/call"] = (answer) => answer({ resultType: "input_required", requestState: "same" });
  for (const _ of "abc") await call(token);
  delete replies["tools/call"];
  const resume = () => call(token, "send", { requestState: "same" });
  expect([await resume(), await resume()]).toEqual(["ran", "ran"]);

  await ok(tenant.grant({ effect: "deny", tool: "t.send" }, tenant.keys.admin));
  expect([await resume(), await resume()]).toEqual(
    ["denied_by_grant", "This requestState"].map((words) => expect.stringContaining(words)),
  );
  expect(heard.filter(({ method }) => method === "tools/call")).toHaveLength(5);
});

const cancelling = (requestId) => ({ method: "notifications/cancelled", params: { requestId } });

test("a call that is cancelled while the server lists its tools does not run", async () => {
  const { post, send, tokenOf, replies, heard } = await gateway();
  const token = await tokenOf();
  replies["tools/list"] = async (answer) => {
    await post(token, cancelling(1));
    advance(1000);
    return answer({ tools: TOOLS });
  };
  expect((await send(token, "tools/call", { name: "send" })).text).toBe("");
  expect(heard.map(({ method }) => method)).toEqual(["tools/list"]);
});

test("cancelling one of two identical calls leaves the other its challenge, however many tasks there are", async () => {
  const { tenant, post, tokenOf, heard } = await gateway();
  const [token, { ledger }] = [await tokenOf(), await tenant.open()];
  const pay = (id) => post(token, { id, method: "tools/call", params: { name: "pay" } });
  const [first, second] = [pay(1), pay(2)];
  const waiters = () => query(ledger, "SELECT key FROM notes WHERE key GLOB 'waiter/*'").catch(() => []);
  await expect.poll(waiters, { timeout: 20_000 }).toHaveLength(2);
  const tasks =
    "WITH n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 1024) SELECT 'task/' || i, 9e12, '{}' FROM n";
  await query(ledger, `INSERT INTO notes ${tasks}`);

  await post(token, cancelling(1));
  await first;
  await ok(tenant.answer({ id: (await waiters())[0].key.split("/")[1] }));
  expect((await second).result).toEqual({ content: [] });
  expect(heard.filter(({ method }) => method === "tools/call")).toHaveLength(1);
});

test("a server's list is given up once its pages are too large together", async () => {
  const { call, tokenOf, replies, heard } = await gateway();
  replies["tools/list"] = (answer) => answer({ tools: [], nextCursor: `${heard.length}`, padding: "x".repeat(6e6) });
  expect([await call(await tokenOf()), heard.length]).toEqual([expect.stringContaining("16777216 bytes"), 3]);
});

test("a server's drift leaves out the tools of one whose prefix is longer", async () => {
  const { admin, add, replies } = await gateway();
  await ok(add({ name: "short", prefix: "t" }));
  replies["tools/list"] = (answer) => answer({ tools: [] });
  const missing = async (name) => (await ok(admin("GET", `/${name}/drift`))).tools.length;
  expect([await missing("desk"), await missing("short")]).toEqual([TOOLS.length, 0]);
});
