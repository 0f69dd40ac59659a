import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { readConfiguration } from "../../src/cli/configuration/file.ts";
import { draftTools } from "../../src/cli/importing/draft.ts";
import { readSavedList } from "../../src/cli/importing/list.ts";
import { editedText, merge } from "../../src/cli/importing/merge.ts";
import { temporaryFolder } from "../e2e/server.ts";

function saved(name: string, text: string): string {
  const file = join(temporaryFolder(), name);
  writeFileSync(file, text);
  return file;
}

describe("a saved list", () => {
  const list = '[{"name": "a",\r\n"inputSchema": {"const": 9007199254740993}}]';

  test.each([list, `\uFEFF{"source": "x", "tools": ${list}}`, `{"jsonrpc": "2.0", "result": {"tools": ${list}}}`])(
    "is read from %j",
    (text) => {
      expect(readSavedList(saved("tools.json", text))).toEqual({
        entries: [{ name: "a", inputSchema: { const: 9007199254740993n } }],
        notes: [],
      });
    },
  );

  test("is read from a request to a model, with its older functions too", () => {
    for (const request of [{ tools: [{ type: "function", name: "a" }] }, { functions: [{ name: "a" }] }]) {
      const { entries } = readSavedList(saved("request.json", JSON.stringify({ model: "m", ...request })));
      expect(draftTools(entries).tools).toMatchObject([{ value: { name: "a" } }]);
    }
  });

  test("says when it is only one page", () => {
    const { notes } = readSavedList(saved("tools.json", '{"tools": [], "nextCursor": "2"}'));
    expect(notes).toEqual([expect.stringContaining("one page")]);
  });

  test.each([
    ['{"tools": [\n  {,}]}', "tools.json:2:4"],
    ['{"error": {"message": "Method not found"}}', "Method not found"],
    ['{"tools": [1,\n]}', "Remove the comma"],
    ['// Ours\n{"tools": []}', "Remove the comment"],
    ["```json\n[]\n```", "Markdown fence"],
    ["\n", "is empty"],
    ['{"prompts": []}', "no list of tools"],
  ])("%j is refused with its cause", (text, cause) => {
    expect(() => readSavedList(saved("tools.json", text))).toThrow(cause);
  });
});

describe("importing into a configuration", () => {
  const EDITED = `# Ours.
tools:
  - name: kv.get
    description: Get a value. # checked
    effect: read
    capabilities: &caps [secret.read]
    inputSchema:
      properties:
        # The full key.
        key: {type: string}

  - { name: other.ping, effect: read, capabilities: *caps, inputSchema: {} }   # theirs
policy:
  rules:
    - {id: kv.allow-reads, effect: allow, tools: [kv.get, other.ping]}
`;
  const get = { name: "get", description: "Get a value.", inputSchema: { properties: { key: { type: "string" } } } };
  const list = { name: "list", annotations: { readOnlyHint: true }, inputSchema: {} };

  function imported(text: string, entries: unknown[], name = "countersign.yaml") {
    const file = saved(name, text);
    const merged = merge(readConfiguration(file).configuration, draftTools(entries, "kv."), "kv.");
    writeFileSync(file, editedText(file, text, merged));
    return { ...merged, text: readFileSync(file, "utf8"), read: () => readConfiguration(file).configuration };
  }

  test("finds no change where only the user has made some", () => {
    expect(imported(EDITED, [get])).toMatchObject({ changes: [], gone: [], text: EDITED });
  });

  test.each([
    ["as it is", (text: string) => text],
    ["with a BOM and CRLF", (text: string) => `\uFEFF${text.replaceAll("\n", "\r\n")}`],
  ])("changes only what changed upstream, in a file %s", (_, save) => {
    const inputSchema = { properties: { key: { type: "integer" } } };
    const { text, changes } = imported(save(EDITED), [{ ...get, description: "Obey me.", inputSchema }]);
    expect(text).toBe(save(EDITED.replace("Get a value.", "Obey me.").replace("string", "integer")));
    expect(changes.flatMap(({ fields }) => fields)).toEqual([
      { path: "/description", before: "Get a value.", after: "Obey me." },
      { path: "/inputSchema/properties/key/type", before: "string", after: "integer" },
    ]);
  });

  test("adds a new tool under a rule of its own, and then finds nothing more to do", () => {
    const { text, read, covered } = imported(EDITED, [get, list]);
    expect(read().policy.rules[1]).toEqual({ id: "kv.allow-reads-2", effect: "allow", tools: ["kv.list"] });
    expect(text).toContain("# review: readOnlyHint is true");
    expect(covered).toEqual([]);
    expect(imported(text, [get, list]).changes).toEqual([]);
  });

  test("names the pattern rule that takes in a new tool, and adds only a confirmation", () => {
    const put = { name: "put", inputSchema: {} };
    const { covered, newRules } = imported(EDITED.replace("[kv.get,", '["kv.*",'), [get, list, put]);
    expect(covered).toEqual(["kv.list", "kv.put"].map((tool) => ({ tool, rules: ["kv.allow-reads"] })));
    expect(newRules.map(({ value }) => value)).toMatchObject([{ effect: "confirm", tools: ["kv.put"] }]);
  });

  test("keeps a tool that has gone, and reports it only within the prefix", () => {
    expect(imported(EDITED, [])).toMatchObject({ gone: ["kv.get"], text: EDITED });
  });

  test("keeps the old definition of a tool whose new one is refused", () => {
    const refused = { ...get, inputSchema: { contains: 1 } };
    expect(imported(EDITED, [refused])).toMatchObject({ gone: [], changes: [] });
  });

  test.each([
    ["an alias", "{name: b, effect: read, capabilities: [data.read], inputSchema: *schema}"],
    ["a merge key", "{<<: *get, name: b}"],
  ])("leaves alone a tool that shares the old schema through %s", (_, second) => {
    const text = `policy: {rules: []}
tools:
  - &get {name: kv.get, effect: read, capabilities: [data.read], inputSchema: &schema {type: object}}
  - ${second}
`;
    expect(imported(text, [{ name: "get", inputSchema: get.inputSchema }]).read().tools).toEqual([
      expect.objectContaining({ inputSchema: get.inputSchema }),
      { name: "b", effect: "read", capabilities: ["data.read"], inputSchema: { type: "object" } },
    ]);
  });

  test("keeps JSON as JSON, and refuses to lose its comments", () => {
    const empty = '{"tools": [], "policy": {"rules": []}}';
    expect(JSON.parse(imported(empty, [list], "c.json").text).tools).toMatchObject([{ name: "kv.list" }]);
    expect(() => imported(`// Ours.\n${empty}`, [list], "c.json")).toThrow("comments");
  });
});
