import { readdirSync, readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parseStored } from "../../src/lang/json/parse.ts";
import { Server } from "../e2e/server.ts";
import { EVERYTHING } from "../fixtures.ts";
import { dataPath } from "./data.ts";

const read = (...path) => readFileSync(dataPath(...path), "utf8");
const lines = (file) => read("tau-retail", file).trim().split("\n").map(parseStored);
const declare =
  (prefix) =>
  ({ name, description, inputSchema }) => ({
    name: prefix + name,
    description,
    inputSchema,
    capabilities: ["data.write"],
    effect: "write",
  });

const tools = [
  ...parseStored(read("tau-retail", "tools.json")).map(declare("")),
  ...readdirSync(dataPath("mcp-tools")).flatMap((file) =>
    parseStored(read("mcp-tools", file)).tools.map(declare(file.replace("json", ""))),
  ),
];

let server;
beforeAll(async () => {
  server = await Server.start();
  await server.as("admin").publish({ tools, policy: { rules: [{ id: "all", effect: "allow", tools: "*" }] } });
});
afterAll(() => server.stop());

test("every real tool publishes with its schema unmodified", async () => {
  const schemas = (list) => Object.fromEntries(list.map(({ name, inputSchema }) => [name, inputSchema]));
  expect(tools).toHaveLength(194);
  expect(schemas((await server.as("admin").getRegistry()).tools)).toEqual(schemas(tools));
});

test("every recorded retail call is authorized and then consumed over HTTP, the models' as their raw strings", async () => {
  const calls = [...lines("calls.jsonl"), ...lines("model-calls.jsonl")];
  const conversations = new Map();
  for (const call of calls) {
    const id = call.session ?? call.task;
    conversations.set(id, [...(conversations.get(id) ?? []), call]);
  }

  const host = server.as("host");
  const receipts = new Set();
  const queue = conversations.entries();
  await Promise.all(
    Array.from({ length: 8 }, async (_, lane) => {
      const subject = `customer-${lane}`;
      for (const [external_id, conversation] of queue) {
        const session = await host.openSession({ subject: { id: subject }, intent: EVERYTHING, external_id });
        for (const { tool, arguments: args } of conversation) {
          const { authorization, reasons } = await session.authorize(tool, args);
          expect(reasons).toMatchObject([{ code: "allowed_by_rule" }]);
          receipts.add((await host.consume({ token: authorization.token, subject, tool, arguments: args })).id);
        }
      }
    }),
  );
  expect([calls.length, receipts.size]).toEqual([1966, 1966]);
});
