import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { readConfiguration } from "../../src/cli/configuration/file.ts";
import { STARTER_FILE, temporaryFolder } from "./server.ts";

const STARTER = readFileSync(STARTER_FILE, "utf8");
const { configuration, draft } = readConfiguration(STARTER_FILE);
const AS_JSON = JSON.stringify(configuration, null, "\t");

function read(contents: string | Buffer, name = "c.yaml") {
  const file = join(temporaryFolder(), name);
  writeFileSync(file, contents);
  return readConfiguration(file);
}

/** Matches a failure that has a fault at this line and column. */
const faultAt = (place: string, words: string) =>
  expect.objectContaining({ lines: expect.arrayContaining([expect.stringMatching(`:${place}: error: .*${words}`)]) });

const withConstants = (constants: string) => `tools: []\npolicy:\n  rules: []\n  constants: ${constants}\n`;

describe("the same configuration is read from", () => {
  it.each([
    ["YAML with a byte order mark and CRLF", "c.yaml", `\ufeff${STARTER.replaceAll("\n", "\r\n")}`],
    ["YAML with lone CRs", "c.yaml", STARTER.replaceAll("\n", "\r")],
    ["YAML between document markers", "c.yml", `---\n${STARTER}...\n`],
    ["JSON indented with tabs", "c.json", AS_JSON],
    ["JSON with a byte order mark and CRLF", "c.json", `\ufeff${AS_JSON.replaceAll("\n", "\r\n")}`],
    ["JSON with comments", "c.json", AS_JSON.replaceAll('"required"', '// a "note"\n/* and\nmore */ "required"')],
    ["JSON with trailing commas", "c.json", AS_JSON.replace(/"\n/g, '",\n')],
  ])("%s", (_, name, contents) => {
    expect(read(contents, name).draft).toEqual(draft);
  });
});

it("follows anchors and merge keys, for as many tools as there may be", () => {
  const first = "  - &tool {name: t0, inputSchema: {type: object}, capabilities: [data.read], effect: read}\n";
  const others = Array.from({ length: 500 }, (_, n) => `  - {<<: *tool, name: u${n}, effect: write}\n`);
  const { tools } = read(`tools:\n${first}${others.join("")}policy: {rules: []}\n`).draft;
  expect(tools).toHaveLength(501);
  expect(tools[1]).toMatchObject({ name: "u0", effect: "write", capabilities: ["data.read"] });
});

it("keeps values as they are written", () => {
  const written = '{id: 18446744073709551615, n: 3, country: NO, day: 2026-01-31, 007: "//x", __proto__: 1}';
  expect(Object.entries(read(withConstants(written)).draft.policy.constants ?? {})).toEqual([
    ["id", 18446744073709551615n],
    ["n", 3],
    ["country", "NO"],
    ["day", "2026-01-31"],
    ["007", "//x"],
    ["__proto__", 1],
  ]);
});

describe("a fault is shown at its line and column:", () => {
  it.each([
    ["a duplicate key", "tools: []\npolicy: {rules: []}\ntools: []\n", "3:1", "given twice"],
    ["a tab as indentation", "tools: []\npolicy:\n\trules: []\n", "3:1", "Tabs"],
    ["a second document", "tools: []\n---\npolicy: {}\n", "2:1", "second document"],
    ["a misspelt field", STARTER.replace("risk: high", "rsik: high"), "29:5", 'Did you mean "risk"'],
    ["a missing field", STARTER.replace("    effect: write\n", ""), "18:5", "effect is required"],
    ["a faulty expression", STARTER.replace("args.amount > 100 ", "args.amuont > 100 "), "42:15", "amuont"],
    ["an integer past 64 bits", withConstants("{a: 18446744073709551616}"), "4:15", "64 bits"],
    ["infinity", withConstants("{a: .inf}"), "4:15", "finite"],
    ["an unquoted negation", withConstants("{a: !facts.paid }"), "4:18", "in quotes"],
    ["the same with a space", withConstants("{a: ! facts.paid}"), "4:20", "in quotes"],
    ["an alias with no anchor", withConstants("{a: *absent}"), "4:18", "no anchor"],
    ["an unquoted star", "tools: []\npolicy:\n  rules:\n    - tools: *\n", "4:14", "quotes"],
    ["an alias within its own anchor", withConstants("&c {a: *c, b: *c}"), "4:18", "json_depth"],
    [
      "a merged value, where it is written",
      "tools:\n  - &t {effect: wrote}\n  - {<<: *t}\npolicy: {rules: []}",
      "2:9",
      "effect",
    ],
  ])("%s", (_, contents, place, words) => {
    expect(() => read(contents)).toThrow(faultAt(place, words));
  });

  it("a duplicate key in JSON", () => {
    expect(() => read('{\n  "tools": [],\n  "tools": []\n}', "c.json")).toThrow(faultAt("3:3", "given twice"));
  });
});

it.each(["", "\n", "# Nothing yet\n"])("says that %j is empty", (contents) => {
  expect(() => read(contents)).toThrow(/is empty\. `countersign init`/);
});

it("says how to save a file that is not UTF-8", () => {
  expect(() => read(Buffer.from(`\ufeff${STARTER}`, "utf16le"))).toThrow("Save it as UTF-8.");
});
