import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished } from "vitest";
import { emptyTenant } from "../tenant.ts";
import { url } from "./service.ts";

export async function newTenant() {
  const { as, admin, adminKey, hostKey, overseer, answer } = await emptyTenant();
  return {
    admin,
    host: as(hostKey),
    env: { COUNTERSIGN_URL: url, COUNTERSIGN_KEY: hostKey },
    adminEnv: { COUNTERSIGN_URL: url, COUNTERSIGN_KEY: adminKey },
    /** Answers the challenge whose link is in a text. */
    answer: (text, verdict?, message?) => answer({ id: /chl_\w+/.exec(text)[0] }, verdict, message),
    statusOf: async (id) => (await overseer.getChallenge(id)).status,
    events: async (type) => (await overseer.listEvents({ type })).items,
    outcomes: async () =>
      (await overseer.listEvents({ type: "call.outcome" })).items.map(({ tool, outcome }) => `${tool} ${outcome}`),
  };
}

/** Allows the tools under the prefix `t.`, and has `pay` confirmed. */
export function configurationOf(tools) {
  const extras = {
    look: { resources: [{ kind: "path", from: "/path", optional: true }] },
    browse: { output: ["untrusted"] },
  };
  const rules = [{ id: "all", effect: "allow", tools: "*" }];
  if (tools.some(({ name }) => name === "pay")) rules.push({ id: "ask", effect: "confirm", tools: ["t.pay"] });
  const declared = { effect: "write", capabilities: ["data.write"] };
  return {
    tools: tools.map((tool) => ({ ...tool, ...declared, ...extras[tool.name], name: `t.${tool.name}` })),
    policy: { rules },
  };
}

export async function connect(server, { revision = "legacy", capabilities = {} } = {}) {
  const transport = new StdioClientTransport({ ...server, stderr: "pipe", maxBufferSize: 2 ** 26 });
  let stderr = "";
  transport.stderr.on("data", (chunk) => {
    stderr += chunk;
  });
  const client = new Client(
    { name: "test", version: "1.0.0" },
    { capabilities, versionNegotiation: { mode: revision === "current" ? "auto" : "legacy" } },
  );
  onTestFinished(() => client.close());
  await client.connect(transport);
  return {
    ...using(client),
    stderr: () => stderr,
    sessions: () => Array.from(stderr.matchAll(/Opened session (\S+)\./g), ([, id]) => id),
  };
}

export function using(client) {
  return {
    client,
    names: async () => (await client.listTools()).tools.map(({ name }) => name),
    async call(name, args = {}, options?) {
      const { content, isError = false } = await client.callTool({ name, arguments: args }, options);
      return { isError, text: content[0].text };
    },
  };
}

export const refusal = (text) => ({ isError: true, text: expect.stringContaining(text) });
