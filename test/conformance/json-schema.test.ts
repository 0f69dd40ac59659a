import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import type { Json } from "../../schemas/json.ts";
import { parseStored } from "../../src/lang/json/parse.ts";
import { compileSchema } from "../../src/lang/schema/compile.ts";
import { dataPath } from "./data.ts";

type Group = { description: string; schema: Json; tests: { description: string; data: Json; valid: boolean }[] };
type Tool = { name: string; inputSchema: Json };

const read = (...segments: string[]) => parseStored(readFileSync(dataPath(...segments), "utf8"));

describe("the JSON-Schema-Test-Suite, draft 2020-12", () => {
  const groups = readdirSync(dataPath("json-schema", "draft2020-12")).flatMap((file) =>
    (read("json-schema", "draft2020-12", file) as Group[]).map((group) => ({
      ...group,
      name: `${file}: ${group.description}`,
      compiled: compileSchema(group.schema, { open: true }),
    })),
  );
  const answers = groups.flatMap(({ name, tests, compiled }) =>
    compiled.ok
      ? tests.map((test) => ({
          name: `${name}: ${test.description}`,
          right: (compiled.validate(test.data) === undefined) === test.valid,
        }))
      : [],
  );

  it("gets no wrong answer", () => {
    expect(answers.filter(({ right }) => !right)).toEqual([]);
  });

  it("is answered wherever it keeps to the vocabulary", () => {
    expect({
      groups: groups.length,
      tests: groups.flatMap(({ tests }) => tests).length,
      groupsAnswered: groups.filter(({ compiled }) => compiled.ok).length,
      testsAnswered: answers.length,
    }).toMatchInlineSnapshot(`
      {
        "groups": 383,
        "groupsAnswered": 359,
        "tests": 1299,
        "testsAnswered": 1246,
      }
    `);
  });

  it("is otherwise refused by keyword", () => {
    const groupsByFirstKeyword: Record<string, number> = {};
    for (const { compiled } of groups) {
      const keyword = compiled.ok ? undefined : compiled.errors[0]?.keyword;
      if (keyword !== undefined) groupsByFirstKeyword[keyword] = (groupsByFirstKeyword[keyword] ?? 0) + 1;
    }
    expect(groupsByFirstKeyword).toMatchInlineSnapshot(`
      {
        "$ref": 22,
        "$schema": 2,
      }
    `);
  });

  it("has no invalid value that closing lets through", () => {
    const accepted = groups.filter(({ schema, tests }) => {
      const closed = compileSchema(schema);
      return closed.ok && tests.some(({ data, valid }) => !valid && closed.validate(data) === undefined);
    });
    expect(accepted.map(({ name }) => name)).toEqual([]);
  });
});

describe("published tools", () => {
  const toolsIn = (folder: string) =>
    readdirSync(dataPath(folder))
      .filter((file) => file.endsWith(".json"))
      .flatMap((file) => (read(folder, file) as { tools: Tool[] }).tools);

  it.each([
    ["five MCP servers", 178, toolsIn("mcp-tools")],
    ["Grafana, Jira, Kiali and Kubernetes", 80, toolsIn("remote-tools")],
    ["τ-bench retail", 16, read("tau-retail", "tools.json") as Tool[]],
  ])("of %s compile unmodified, all %i, without a warning", (_, count, tools) => {
    const issues = tools.flatMap(({ name, inputSchema }) => {
      const compiled = compileSchema(inputSchema);
      return (compiled.ok ? compiled.warnings : compiled.errors).map((issue) => ({ name, ...issue }));
    });
    expect(issues).toEqual([]);
    expect(tools).toHaveLength(count);
  });
});
