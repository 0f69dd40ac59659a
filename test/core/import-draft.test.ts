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
    ["list_datasources", {}, "read", 'it has no hints, and its name has "list"'],
    ["get_order", { readOnlyHint: false }, "write", 'readOnlyHint is false, although its name has "get"'],
    ["think", { readOnlyHint: "true" }, "write", "it has no readOnlyHint"],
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

describe("with no hints", () => {
  const effectOf = (name, description, properties = {}) => drafted({ ...tool(name, properties), description }).effect;

  test.each([
    ["search_dashboards", "Search for dashboards by a query string.", { query: TEXT }],
    ["query_metrics", "Executes an expression against the metrics.", { expr: TEXT }],
    ["tracker_get_issue", "Retrieves one issue.", {}],
    ["getWorkflowRun", "Returns a run and returns its logs.", {}],
  ])("%s is a read", (name, description, properties) => {
    expect(effectOf(name, description, properties)).toBe("read");
  });

  test.each([
    ["get_or_create_user", "", {}],
    ["find_and_fix", "", {}],
    ["archive_list", "Archives a list.", {}],
    ["check_in", "", {}],
    ["download_report", "", {}],
    ["get_next_job", "Takes the next job and marks it as running.", {}],
    ["get_upload_link", "Creates a link.", {}],
    ["query", "", { query: TEXT }],
    ["search_graph", "Takes Cypher.", { query: TEXT }],
    ["fetch", "", { url: TEXT, method: TEXT }],
    ["get_secret_value", "", {}],
    ["view", "", { path: TEXT }],
  ])("%s still asks", (name, description, properties) => {
    expect(effectOf(name, description, properties)).toBe("write");
  });
});

describe("an argument is a local file only on good evidence", () => {
  const described = (description) => ({ ...TEXT, description });
  const resourcesOf = (name, description, properties) =>
    drafted({ ...tool(name, properties, READ_ONLY), description }).resources?.filter(({ kind }) => kind === "path");

  test.each([
    ["an API's route", "tracker_get", "", { path: described('The endpoint, such as "/rest/api/3/myself".') }],
    ["a route with no description", "api_get", "Sends a request.", { path: TEXT }],
    ["a path in a document", "get_value", "", { path: described("The field, in dot notation.") }],
    ["a secret's path", "kv_get", "Reads a value in the vault.", { path: TEXT }],
    ["a file in a repository", "get_file", "", { project_id: TEXT, file_path: TEXT }],
    ["a file in a pod", "read_file", "", { pod: TEXT, path: TEXT }],
    ["a file in cloud storage", "get_file", "Reads a file in Dropbox.", { path: TEXT }],
    ["a file on another host", "stat", "", { path: described("The remote file.") }],
  ])("%s is none", (_, name, description, properties) => {
    expect(resourcesOf(name, description, properties) ?? []).toEqual([]);
  });

  test("the draft says why it passed an argument over", () => {
    expect(drafted(tool("api_get", { path: TEXT })).reasons["/inputSchema"]).toContain(
      "/path is not taken for a local",
    );
  });

  test.each([
    ["its own words", "", described("A local file.")],
    ["its format", "", { ...TEXT, format: "file-path" }],
    ["its tool's words", "Reads from the file system.", TEXT],
  ])("one that is local by %s is rewritten", (_, description, path) => {
    expect(resourcesOf("read", description, { path })).toEqual([{ kind: "path", from: "/path", access: "read" }]);
  });

  test("so is one whose server speaks of allowed directories", () => {
    const other = { ...tool("roots"), description: "Lists the allowed directories." };
    const [read] = draftTools([tool("read_file", { path: TEXT }), other]).tools;
    expect(read.value).toMatchObject({ effect: "read", output: ["private"] });
    expect(read.value.resources).toEqual([{ kind: "path", from: "/path", access: "read" }]);
  });

  test("one that only its names make a file is judged, and never changed", () => {
    expect(resourcesOf("read_file", "", { path: TEXT })).toMatchObject([{ from: "/path", rewrite: false }]);
  });

  test("of two paths, only the local one is a file", () => {
    const properties = { local_path: TEXT, remote_path: described("Where the local file goes.") };
    expect(resourcesOf("upload", "", properties)).toMatchObject([{ from: "/local_path" }]);
  });
});

describe("a model provider's list", () => {
  const schema = { type: "object", properties: { city: TEXT } };
  const named = { name: "get_weather", description: "Get it." };

  test.each([
    ["Chat Completions", { type: "function", function: { ...named, parameters: schema, strict: true } }],
    ["Responses", { type: "function", ...named, parameters: schema }],
    ["Messages", { ...named, input_schema: schema, cache_control: { type: "ephemeral" } }],
    ["Messages, with a type", { type: "custom", ...named, input_schema: schema }],
  ])("in the form of %s gives the same draft as MCP's", (_, entry) => {
    expect(drafted(entry)).toEqual(drafted({ ...named, inputSchema: schema }));
  });

  test("may have a function with no parameters", () => {
    expect(drafted({ type: "function", function: named }).inputSchema).toEqual({ type: "object", properties: {} });
  });

  test("may have the provider's own tools, which are reported", () => {
    expect(draftTools([{ type: "web_search" }, { type: "bash_20250124", name: "bash" }]).skipped).toEqual([
      { name: "#1", cause: expect.stringContaining("web_search comes with no schema") },
      { name: "bash", cause: expect.stringContaining("declare it by hand") },
    ]);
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
