import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { draftText, openDocument } from "../../src/cli/importing/document.ts";
import { draftRules, draftTools } from "../../src/cli/importing/draft.ts";
import { checkConfiguration } from "../../src/core/release/configuration.ts";
import { visible } from "../../src/core/visible.ts";
import { canonicalJson } from "../../src/lang/json/write.ts";

const TEXT = { type: "string" };
const READ_ONLY = { readOnlyHint: true };

function tool(name: string, properties = {}, annotations = {}, required = Object.keys(properties)) {
  return { name, annotations, inputSchema: { type: "object", properties, required } };
}

function drafted(entry: unknown) {
  const { tools, skipped } = draftTools([entry]);
  if (!tools[0]) throw new Error(skipped[0]?.cause);
  return { ...tools[0].value, reasons: tools[0].reasons };
}

describe("effects", () => {
  test.each([
    ["get_order", READ_ONLY, "read", 'readOnlyHint is true, and its name has "get"'],
    ["getWorkflowRun", READ_ONLY, "read", 'readOnlyHint is true, and its name has "get"'],
    ["get_order", {}, "write", 'it has no readOnlyHint, although its name has "get"'],
    ["get_order", { readOnlyHint: "true" }, "write", 'it has no readOnlyHint, although its name has "get"'],
    ["page_navigate", READ_ONLY, "write", 'its name has "navigate", although readOnlyHint is true'],
    ["sendMessage", READ_ONLY, "write", 'its name has "send", although readOnlyHint is true'],
    ["find_and_run", READ_ONLY, "write", 'its name has "run", although readOnlyHint is true'],
    ["delete-user", READ_ONLY, "destructive", 'its name has "delete", although readOnlyHint is true'],
    ["tidy", { ...READ_ONLY, destructiveHint: true }, "destructive", "destructiveHint is true"],
  ])("%s with %j is a %s", (name, hints, effect, reason) => {
    expect(drafted(tool(name, {}, hints))).toMatchObject({ effect, reasons: { "/effect": reason } });
  });

  test.each([
    ["evaluate", { function: TEXT }, "destructive"],
    ["tabs", { action: { ...TEXT, enum: ["list", "close"] } }, "write"],
    ["query", { sql: TEXT }, "write"],
    ["snapshot", { filename: { ...TEXT, description: "Save it here." } }, "write"],
    ["get_country", { code: TEXT }, "read"],
  ])("a read-only %s that takes %j is a %s", (name, properties, effect) => {
    expect(drafted(tool(name, properties, READ_ONLY)).effect).toBe(effect);
  });
});

describe("resources, capabilities and labels", () => {
  test("a path has the access that can be told, and is optional where its argument is", () => {
    expect(drafted(tool("copy_file", { source: TEXT, destination: TEXT, cwd: TEXT }, {}, ["source"]))).toMatchObject({
      resources: [
        { kind: "path", from: "/source", access: "read" },
        { kind: "path", from: "/destination", access: "write", optional: true },
        { kind: "path", from: "/cwd", optional: true },
      ],
      capabilities: expect.arrayContaining(["fs.read", "fs.write"]),
    });
  });

  test("lists, unions, formats and defaults are followed", () => {
    const properties = {
      to: { type: "array", items: TEXT },
      logo: { anyOf: [{ ...TEXT, format: "uri", default: "https://example.com/a" }, { type: "null" }] },
    };
    expect(drafted(tool("send_mail", properties, {}, ["to"])).resources).toEqual([
      { kind: "email", from: "/to/*" },
      { kind: "url", from: "/logo", default: "https://example.com/a" },
    ]);
  });

  test("an owner and a repository are one resource, and a path in it is no local file", () => {
    expect(drafted(tool("get_file", { owner: TEXT, repo: TEXT, path: TEXT }, READ_ONLY))).toMatchObject({
      resources: [{ kind: "repo", from: "{/owner}/{/repo}", case: "insensitive" }],
      capabilities: ["data.read"],
    });
  });

  test.each([
    [tool("shell", { command: TEXT }), { capabilities: ["process.spawn"], resources: [{ kind: "command" }] }],
    [tool("fetch", { url: TEXT }, READ_ONLY), { capabilities: ["network.fetch"], output: ["untrusted"] }],
    [tool("get-env", {}, READ_ONLY), { capabilities: ["secret.read"], output: ["private"] }],
  ])("$name reaches what its arguments and name say", (entry, expected) => {
    expect(drafted(entry)).toMatchObject(expected);
  });
});

test("a schema is opened, or its patterns skipped, only where it needs that", () => {
  expect(drafted(tool("a", { inputs: { type: "object", properties: {} } })).open).toBe(true);
  expect(drafted(tool("a", { id: { ...TEXT, pattern: "^(?!x)" } })).skip_unsupported_patterns).toBe(true);
  expect(Object.keys(drafted(tool("a")))).toEqual(["name", "effect", "capabilities", "inputSchema", "reasons"]);
});

test("each bad tool is reported with its cause, and the rest are drafted", () => {
  const { tools, skipped } = draftTools([
    tool("good"),
    tool("good"),
    tool("bad name"),
    { name: "bare" },
    tool("refused", { list: { contains: TEXT, minContains: -1 } }),
    { ...tool("torn"), description: "\ud800" },
    null,
    tool("last"),
  ]);
  expect(tools.map(({ value }) => value.name)).toEqual(["good", "last"]);
  expect(skipped).toEqual([
    { name: "good", cause: expect.stringContaining("same name") },
    { name: "bad name", cause: expect.stringContaining("letters, digits") },
    { name: "bare", cause: expect.stringContaining("inputSchema") },
    { name: "refused", cause: expect.stringContaining("minContains") },
    { name: "torn", cause: expect.stringContaining("surrogate") },
    { name: "#7", cause: expect.stringContaining("object") },
  ]);
});

test("the rules allow reads and confirm the rest, by exact name", () => {
  const tools = draftTools([tool("get", {}, READ_ONLY), tool("put")], "kv.").tools.map(({ value }) => value);
  const rules = draftRules(tools, "kv.").map(({ value }) => value);
  expect(rules).toEqual([
    { id: "kv.allow-reads", effect: "allow", tools: ["kv.get"] },
    { id: "kv.allow-writes", effect: "allow", tools: ["kv.put"] },
    { id: "kv.confirm-writes", effect: "confirm", tools: ["kv.put"] },
  ]);
  expect(checkConfiguration({ tools, policy: { rules } })).toMatchObject({ ok: true, warnings: [] });
});

test("any text and any number reads back from the YAML exactly, and none of it can drive a terminal", () => {
  const tricky = fc.constantFrom("<<", "__proto__", "null", "1e3", "0x1F", "a: b", "a #b", "a ", "x\r\n- y", "\u202e");
  const text = fc.oneof(tricky, fc.string(), fc.string({ unit: "binary" }));
  const number = fc.oneof(fc.constantFrom(1e20, 2n ** 64n - 1n), fc.double({ noNaN: true, noDefaultInfinity: true }));
  fc.assert(
    fc.property(text, text, fc.array(fc.oneof(text, number)), (description, key, examples) => {
      const properties = { [key]: { properties: {}, examples, default: { [key]: description } } };
      const { tools } = draftTools([{ name: "a", description, inputSchema: { properties } }]);
      const yaml = draftText(tools, []);
      const [read] = openDocument(yaml).toJS().tools;
      expect(canonicalJson([read.description, read.inputSchema])).toBe(canonicalJson([description, { properties }]));
      expect(yaml.split("\n").map(visible)).toEqual(yaml.split("\n"));
    }),
    { numRuns: 300 },
  );
});
