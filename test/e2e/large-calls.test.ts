/** The largest things that people really bring, each from its challenge to its consumption. */
import { createHash, randomBytes, randomUUID } from "node:crypto";
import { realpathSync } from "node:fs";
import { WebSocket } from "undici";
import { describe, expect, test } from "vitest";
import { LIMITS } from "../../schemas/limits.ts";
import { Session, webSockets } from "../../src/client/index.ts";
import { emptyTenant } from "../tenant.ts";
import { connect, newTenant, refusal } from "./mcp-harness.ts";
import { CLI, temporaryFolder } from "./server.ts";
import { url } from "./service.ts";

const times = (length, make) => Array.from({ length }, (_, n) => make(n));
const text = { type: "string" };
const content = { ...text, pattern: "^$|^(?:[0-9a-zA-Z+/]{4})*(?:(?:[0-9a-zA-Z+/]{2}==)|(?:[0-9a-zA-Z+/]{3}=))?$" };
const properties = { content, paths: { type: "array", items: text }, command: text, url: text };
const TOOL = { name: "work", description: "work", inputSchema: { type: "object", properties } };
const denying = (kind, pattern) => ({
  id: kind,
  effect: "deny",
  tools: "*",
  when: { resource: { kind, any: [pattern] } },
});
const CONFIGURATION = {
  tools: [
    {
      ...TOOL,
      effect: "write",
      capabilities: ["data.write"],
      resources: [
        { kind: "path", from: "/paths/*", optional: true },
        { kind: "command", from: "/command", optional: true },
        { kind: "url", from: "/url", optional: true },
      ],
    },
  ],
  policy: {
    rules: [
      { id: "all", effect: "allow", tools: "*" },
      { id: "ask", effect: "confirm", tools: "*" },
      denying("path", "**/.env"),
      denying("command", "rm"),
      denying("url", "https://example.org"),
    ],
  },
};

const EVERYTHING = { tools: "*", capabilities: "*", resources: "*" } as const;
const PATHS = times(300, (n) => `/w/src/components/part-${n}/index.ts`);
const SCRIPT = times(300, (n) => `convert /w/in/${n}.png -resize 50% /w/out/${n}.png > /w/logs/${n}.log`).join("\n");
const LINES = times(6000, (n) => `const value${n} = compute("an argument", ${n}); // why\n`).join("");
const QUERY = "?state=".padEnd(9000, "a");

/** Each with a variant whose last part a rule denies. */
const CALLS = [
  ["a file of 6 MiB in base64", { content: randomBytes(6 * 1024 * 1024).toString("base64") }, undefined],
  ["300 paths", { paths: PATHS }, { paths: [...PATHS, "/w/.env"] }],
  ["a script of 300 commands", { command: SCRIPT }, { command: `${SCRIPT}\nrm -r /w` }],
  [
    "a here-document of 300 KB",
    { command: `cat > a.ts <<'EOF'\n${LINES}EOF` },
    { command: `cat <<'EOF'\n${LINES}EOF\nrm a` },
  ],
  ["a word of 300 KB", { command: `node -e '${LINES}'` }, { command: `node -e '${LINES}' > .env` }],
  ["a URL of 9,000 characters", { url: `https://example.com/${QUERY}` }, { url: `https://example.org/${QUERY}` }],
] as const;

const hashOf = (args) => createHash("sha256").update(JSON.stringify(args)).digest("hex");

/** Answers a call with the hash of its arguments. */
const SERVER = `
import { createHash } from "node:crypto";
import { createInterface } from "node:readline";

for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line);
  const reply = (result) => console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
  const serverInfo = { name: "hash", version: "1" };
  if (method === "initialize") reply({ protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo });
  if (method === "tools/list") reply({ tools: [${JSON.stringify(TOOL)}] });
  if (method !== "tools/call") continue;
  reply({ content: [{ type: "text", text: createHash("sha256").update(JSON.stringify(params.arguments)).digest("hex") }] });
}
`;

describe.each(CALLS)("%s", (_, args, forbidden) => {
  test("runs through the client once a person approves it", async () => {
    const { as, admin, hostKey, answer, overseer } = await emptyTenant();
    await admin.publish(CONFIGURATION);
    const claims = { subject: { id: "ada" }, intent: EVERYTHING, workspace: { root: "/w" } };
    const session = await as(hostKey).openSession(claims);
    const onChallenge = (challenge) => void answer(challenge);
    expect(await session.run("work", args, { onChallenge }, hashOf)).toBe(hashOf(args));
    await expect
      .poll(async () => (await overseer.listEvents({ type: "call.outcome" })).items, { timeout: 30_000 })
      .toHaveLength(1);
    if (forbidden)
      await expect(session.run("work", forbidden, {}, hashOf)).rejects.toMatchObject({ code: "denied_by_rule" });
  });

  test("runs through the proxy once a person approves it", async () => {
    const { admin, env, answer } = await newTenant();
    await admin.publish(CONFIGURATION);
    const flags = ["--wait", "0", "--workspace", realpathSync(temporaryFolder())];
    const server = [process.execPath, "--input-type=module", "--eval", SERVER];
    const { call } = await connect({ command: process.execPath, args: [CLI, "mcp", ...flags, "--", ...server], env });
    await answer((await call("work", args)).text);
    expect(await call("work", args)).toEqual({ isError: false, text: hashOf(args) });
    if (forbidden) expect(await call("work", forbidden)).toEqual(refusal("denied"));
  });
});

const distinguished = (n) =>
  `CN=APP-Finance-Reporting-ReadOnly-${n},OU=Security Groups,OU=Groups,OU=EMEA,DC=corp,DC=example,DC=com`;

test.each([
  ["220 GUIDs", times(220, () => randomUUID())],
  ["220 distinguished names", times(220, distinguished)],
  ["as many as fit", times(Math.floor(LIMITS.session_claims_bytes / 104), distinguished)],
])("a subject's groups may be %s, with its token in a body, a header or a socket's protocol", async (_, groups) => {
  const { as, admin, hostKey, answer } = await emptyTenant();
  const rules = [
    { id: "members", effect: "allow", tools: "*", when: { group: [groups.at(-1)] } },
    { id: "ask", effect: "confirm", tools: "*" },
  ];
  await admin.publish({ ...CONFIGURATION, policy: { rules } });
  const host = await as(hostKey).openSession({ subject: { id: "ada", groups }, intent: EVERYTHING, executes: "*" });
  const account = times(4, (n) => `${n}`.padEnd(4000, "a"));
  const { token } = await host.delegate({ ...EVERYTHING, resources: { account } });

  let sockets = 0;
  class Counted extends WebSocket {
    constructor(address, protocols) {
      super(address, protocols);
      this.addEventListener("open", () => sockets++);
    }
  }
  const options = { onChallenge: (challenge) => void answer(challenge) };
  expect(await host.run("work", {}, options, () => "ran")).toBe("ran");
  const afterSocket = (challenge) =>
    void expect
      .poll(() => sockets, { timeout: 30_000 })
      .toBe(1)
      .then(() => answer(challenge));
  const holder = new Session({ url, token, waitBy: webSockets(Counted) });
  expect(await holder.run("work", {}, { onChallenge: afterSocket }, () => "ran")).toBe("ran");
});

test.each([
  ["220 GUIDs", times(220, () => randomUUID())],
  ["220 names of 100 characters", times(220, (n) => `${n}`.padEnd(100, "g"))],
])("an approver's groups may be %s, on a key of their own or through a relay", async (_, groups) => {
  const { as, admin, hostKey } = await emptyTenant();
  const rules = [
    { id: "all", effect: "allow", tools: "*" },
    { id: "ask", effect: "confirm", tools: "*", approval: { count: 2, from: { groups: [groups.at(-1)] } } },
  ];
  await admin.publish({ ...CONFIGURATION, policy: { rules } });
  const session = await as(hostKey).openSession({ subject: { id: "ada" }, intent: EVERYTHING, executes: "*" });
  await session.authorize("work", {});

  for (const [fields, approver] of [
    [{ roles: ["approver"], principal: "grace" }, undefined],
    [{ roles: ["relay"] }, { id: "alan", groups }],
  ] as const) {
    const person = as((await admin.createKey({ name: "many", groups, ...fields, roles: [...fields.roles] })).key);
    const waiting = async () => (await person.listChallenges({ approver })).items;
    await expect.poll(waiting, { timeout: 30_000 }).toHaveLength(1);
    for (const { id, digest } of await waiting()) await person.respond(id, { verdict: "approve", digest, approver });
  }
  expect(await session.authorize("work", {})).toMatchObject({ outcome: "allow" });
});

test("an intent may name hundreds of tools", async () => {
  const { as, admin, hostKey } = await emptyTenant();
  await admin.publish(CONFIGURATION);
  const tools = [...times(400, (n) => `github.tool_${n}`), "work"];
  const session = await as(hostKey).openSession({
    subject: { id: "ada" },
    intent: { ...EVERYTHING, tools },
    executes: tools,
  });
  expect(await session.authorize("work", {})).toMatchObject({ outcome: "confirm" });
});
