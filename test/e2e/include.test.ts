import { symlinkSync, truncateSync } from "node:fs";
import { join, relative } from "node:path";
import { describe, expect, it } from "vitest";
import { LIMITS } from "../../schemas/limits.ts";
import { readCompared, readConfiguration, readEnvironments } from "../../src/cli/configuration/file.ts";
import { runTestFiles } from "../../src/cli/configuration/test-files.ts";
import { withRules } from "../../src/cli/suggesting/files.ts";
import { checkConfiguration } from "../../src/core/release/configuration.ts";
import { FILES, project, WITH_ENVIRONMENTS } from "./policy-files.ts";

const ROOT = FILES["countersign.yaml"];
const rule = (id, more = "") => `policy:\n  rules:\n    - { id: ${id}, effect: confirm${more} }\n`;

/** What reading the configuration and running its tests says is wrong, with paths relative to the project. */
function faults(files, environment?) {
  const { cwd, path } = files.cwd ? files : project(files);
  try {
    runTestFiles(path, readConfiguration(path, environment));
    return "";
  } catch (error) {
    return [error.message, ...error.lines].join("\n").replaceAll(`${cwd}/`, "");
  }
}

describe("include", () => {
  it("gives the release that one file would", () => {
    const { configuration, draft, warnings } = readConfiguration(project().path);
    expect(Object.keys(configuration).sort()).toEqual(["capabilities", "policy", "tools"]);
    expect([draft.tools.length, draft.policy.rules.length, draft.policy.constants]).toEqual([1, 2, { limit: 100 }]);
    expect([checkConfiguration(configuration).draft, warnings]).toEqual([draft, []]);
  });

  it("goes depth first in the order of paths, reads a file once, and passes over what is no part", () => {
    const { cwd, path } = project({
      "countersign.yaml": "include: [tools/payments.yaml, 'rules/**', '*.yaml']\npolicy: { constants: { limit: 1 } }",
      "rules/a.yaml": `include: [../tools/payments.yaml, z.json]\n${rule("a")}`,
      "rules/b/deep.yml": rule("deep"),
      "rules/z.json": '{"policy": {"observe": ["payments.transfer"]}}',
      "rules/.hidden.yaml": "[",
      "rules/a.test.yaml": "[",
      "rules/README.md": "[",
      "other.yaml": "policy: { observe: [payments.*] }",
    });
    symlinkSync("..", join(cwd, "rules/b/up"));
    const { parts, draft } = readConfiguration(path);
    expect(parts.map(({ file }) => relative(cwd, file)).join(" ")).toBe(
      "countersign.yaml tools/payments.yaml rules/a.yaml rules/z.json rules/b/deep.yml rules/payments.yaml other.yaml",
    );
    expect(draft.policy.observe).toEqual(["payments.transfer", "payments.*"]);
  });

  it.each([
    [
      rule("payments"),
      /^rules\/z.yaml:3:9: error: Another rule is called "payments". It is at rules\/payments.yaml:4:9/m,
    ],
    [FILES["tools/payments.yaml"], /^rules\/z.yaml:4:5: error: Another tool .* tools\/payments.yaml:4:5/m],
    ["policy:\n  constants: { limit: 1 }", /z.yaml:2:16: error: policy.constants.limit is .* countersign.yaml:4:16/],
    [rule("z", ", tools: [nope]"), /^rules\/z.yaml:3:41: error: No tool matches "nope"/m],
    [`${rule("z")}  observe: [payments.*, nope]`, /^rules\/z.yaml:4:25: error: No tool matches/m],
    ["invariants:\n  - { id: a, tools: [nope], never: [allow] }", /^rules\/z.yaml:2:22: error: No tool matches/m],
    ["\nrules: []", /^rules\/z.yaml:2:1: error: Unknown field "rules"/m],
    ["a: [", /^rules\/z.yaml:1:5: error/m],
    ["- id: a", /^rules\/z.yaml:1:1: error: An included file has the form/m],
    ["# nothing", /^rules\/z.yaml:1:1: error: This file is empty/m],
    [Buffer.from([0xff]), /^countersign.yaml:2:32: error: rules\/z.yaml is not UTF-8/m],
    ["include: [gone.yaml]", /^rules\/z.yaml:1:11: error: There is no file rules\/gone.yaml/m],
    ["include: [../tools]", /^rules\/z.yaml:1:11: error: tools is a folder/m],
    ["include: [gone/*.yaml]", /^rules\/z.yaml:1:11: error: No YAML or JSON file matches rules\/gone\/\*.yaml/m],
    ["include: [../countersign.yaml]", /z.yaml:1:11: .*cycle: countersign.yaml -> rules\/z.yaml -> countersign.yaml/],
  ])("names the file and line of fault %#", (text, fault) => {
    expect(faults({ "rules/z.yaml": text })).toMatch(fault);
  });

  it.each(["modes: [prompt]", 'observe: "*"', "authorization_ttl: 30s", "record: { tools: [payments.*], keep: 1d }"])(
    "lets only one file have %s",
    (setting) => {
      const text = `policy:\n  ${setting}`;
      expect(faults({ "rules/a.yaml": text })).toBe("");
      expect(faults({ "rules/a.yaml": text, "rules/b.yaml": text })).toMatch(/b.yaml:2:3: .* twice.*a.yaml:2:3/);
    },
  );

  it("places a warning in its file, with the path within that file", () => {
    const { cwd, path } = project({ "rules/z.yaml": rule("z", ", when: { effect: [read] }") });
    expect(readConfiguration(path).warnings).toMatchObject([
      { file: join(cwd, "rules/z.yaml"), line: 3, path: expect.stringMatching(/^\/policy\/rules\/0/) },
    ]);
  });

  it("does not pass over a link that leads nowhere", () => {
    const made = project();
    symlinkSync("gone.yaml", join(made.cwd, "rules/deny.yaml"));
    expect(faults(made)).toContain("There is no file rules/deny.yaml");
  });

  it("stops at its limit of depth", () => {
    const chain = (files) =>
      Object.fromEntries(
        Array.from({ length: files }, (_, n) => [
          n === 0 ? "rules/z.yaml" : `${n}.yaml`,
          n === files - 1 ? "{}" : `include: [${n === 0 ? "../" : ""}${n + 1}.yaml]`,
        ]),
      );
    expect(faults(chain(LIMITS.include_depth - 1))).toBe("");
    expect(faults(chain(LIMITS.include_depth))).toContain("The depth of included files");
  });

  it("stops at its limit of files", () => {
    // The manual's project includes two more.
    const many = (length) => Object.fromEntries(Array.from({ length }, (_, n) => [`rules/${n}.yaml`, "{}"]));
    expect(faults(many(LIMITS.included_files - 2))).toBe("");
    expect(faults(many(LIMITS.included_files - 1))).toContain("The number of included files");
  });

  it("stops at its limit of size, before it reads the file", () => {
    const files = project({ "rules/large.yaml": "" });
    truncateSync(join(files.cwd, "rules/large.yaml"), LIMITS.included_bytes);
    expect(faults(files)).toContain("The size of the included files");
  });

  it("stops at its limit of files that patterns look through", () => {
    const notes = Object.fromEntries(Array.from({ length: 1000 }, (_, n) => [`more/${n}.md`, ""]));
    const searching = (times) => ({
      ...notes,
      "more/part.yaml": "{}",
      "rules/z.yaml": JSON.stringify({ include: Array(times).fill("../more/*") }),
    });
    expect(faults(searching(LIMITS.include_entries / 1000 - 1))).toBe("");
    expect(faults(searching(LIMITS.include_entries / 1000))).toContain(
      "The number of files that patterns look through",
    );
  });

  it("runs the tests beside an included file", () => {
    const tests = "tests: [{ name: t, steps: [{ tool: payments.transfer, arguments: { amount: 1 }, expect: deny }] }]";
    expect(faults({ "rules/payments.test.yaml": tests })).toMatch(/^rules\/payments.test.yaml:1:\d+: .*got allow/m);
  });

  it("suggests its own name for a misspelling, and the first file for a part", () => {
    expect(faults({ "countersign.yaml": ROOT.replace("include", "includes") })).toContain('Did you mean "include"?');
    expect(faults({ "countersign.yaml": rule("a") })).toContain("If another file includes this one");
  });
});

describe("writing rules back", () => {
  const files = {
    "countersign.yaml": `${WITH_ENVIRONMENTS}# the end\n`,
    "rules/a.yaml":
      "\uFEFF# head\r\n\r\n# above policy\r\npolicy:\r\n  # above rules\r\n  rules:\r\n    # first\r\n    - { id: a, effect: confirm, tools: &t [payments.*] } # beside\r\n    - { id: b, effect: confirm, tools: *t }\r\n# foot\r\n",
    "rules/c.yaml":
      "invariants: [{ id: i, never: [deny], tools: &t [payments.transfer] }]\npolicy:\n  rules:\n    - &c { id: c, effect: confirm, tools: *t }\n    - { <<: *c, id: d }",
    "rules/e.json": '{"policy": {"rules": [{"id": "e", "effect": "confirm"}]}}',
  };
  function rewrite(out) {
    const made = project(files);
    const existing = readConfiguration(made.path, "production");
    const kept = existing.configuration.policy.rules.filter(({ id }) => id !== "b");
    const rules = [
      ...kept.map((each) => (each.id === "a" ? { ...each, message: "New." } : each)),
      { id: "n", effect: "confirm" },
    ];
    const edited = withRules(existing, rules, join(made.cwd, out));
    for (const { path, text } of edited) made.write(relative(made.cwd, path), text);
    const { draft } = checkConfiguration({
      ...existing.configuration,
      policy: { ...existing.configuration.policy, rules },
    });
    expect(readConfiguration(join(made.cwd, out), "production").draft).toEqual(draft);
    expect(readConfiguration(join(made.cwd, out), "staging").draft.policy.constants).toEqual({ limit: 100 });
    return { ...made, edited: edited.map(({ path }) => relative(made.cwd, path)) };
  }

  it("changes each in its own file", () => {
    expect(rewrite("countersign.yaml").edited).toEqual(["countersign.yaml", "rules/a.yaml"]);
  });

  it("makes one file of any other, with every comment", () => {
    const { edited, read } = rewrite("elsewhere/next.yaml");
    const comments = Object.values({ ...FILES, ...files }).flatMap((text) => text.match(/# [^\r\n]+/g) ?? []);
    expect([edited, comments.filter((each) => !read(edited[0]).includes(each))]).toEqual([["elsewhere/next.yaml"], []]);
  });

  it("does not put the whole in place of a part", () => {
    expect(() => rewrite("rules/a.yaml")).toThrow("includes");
  });
});

describe("environments", () => {
  const root = (text) => ({ "countersign.yaml": WITH_ENVIRONMENTS.replace("{ limit: 500 }", text) });

  it("give each its own constants, and nothing of the others", () => {
    const each = readEnvironments(project(root("{ limit: 500 }")).path);
    expect(each.map(({ environment, draft }) => [environment, draft.policy.constants])).toEqual([
      ["staging", { limit: 100 }],
      ["production", { limit: 500 }],
    ]);
    expect(each[0].draft).toEqual(readConfiguration(project().path).draft);
  });

  it.each([
    [root("{}"), undefined, "Choose an environment of countersign.yaml with --env. It has staging, production."],
    [root("{}"), "prodution", 'no environment "prodution". It has staging, production. Did you mean "production"?'],
    [root("{}"), "constructor", 'no environment "constructor"'],
    [{}, "production", "It has none"],
    [
      { "rules/z.yaml": "policy: []\nenvironments: { constructor: 5 }" },
      "constructor",
      'cannot be called "constructor"',
    ],
    [
      root("{ limt: 5 }"),
      "production",
      '8:18: error: The constant "limt" is missing in staging. Did you mean "limit"?',
    ],
    [root('{ limit: "5 || true" }'), "staging", '"limit" is a string in production, and a number in the policy.'],
    [{ ...root("{}"), "rules/z.yaml": rule("z", ", when: { expr: constants.cap > 1 }") }, "staging", "cap"],
    [
      { ...root("{ limit: 1 }"), "rules/z.yaml": "environments: { production: { constants: { limit: 2 } } }" },
      "staging",
      "twice",
    ],
  ])("refuse fault %#", (files, environment, fault) => {
    expect(faults(files, environment)).toContain(fault);
  });

  it("can be compared with a file from before it had any", () => {
    const [now, before] = [project(root("{ limit: 500 }")).path, project().path];
    expect(readCompared(now, before, "production").map(({ draft }) => draft.policy.constants.limit)).toEqual([
      500, 100,
    ]);
    expect(() => readCompared(before, now, undefined)).toThrow("Choose an environment");
    expect(() => readCompared(before, before, "production")).toThrow("It has none");
  });

  it("each run their own tests", () => {
    const files = (name) => ({
      ...root("{ limit: 500 }"),
      "countersign.test.yaml": `tests: [{ name: t, environments: [${name}], steps: [{ tool: payments.transfer, arguments: { amount: 200 }, expect: allow }] }]`,
    });
    expect([faults(files("production"), "production"), faults(files("production"), "staging")]).toEqual(["", ""]);
    expect(faults(files("staging"), "staging")).toContain("1 of 1 tests failed in staging.");
    expect(faults(files("prod"), "staging")).toContain('No environment is called "prod".');
  });
});

describe("a test of who must approve", () => {
  const step = (fields) => ({
    "countersign.test.yaml": `tests: [{ name: t, steps: [{ tool: payments.transfer, arguments: { amount: 200 }, ${fields} }] }]`,
  });
  const managers = step("expect: confirm, approval: { from: { groups: [managers] }, count: 1, each_time: true }");

  it.each(["", '  observe: "*"\n'])("fails once the subject may approve, with %j", (observe) => {
    const files = { ...managers, "countersign.yaml": ROOT + observe };
    expect(faults(files)).toBe("");
    const changed = FILES["rules/payments.yaml"].replace("{ groups: [managers] }", "subject");
    expect(faults({ ...files, "rules/payments.yaml": changed })).toContain("but large-transfer asks the subject");
  });

  it.each(["count: 2", "signed: true", "from: anyone", "from: { groups: [managers, x] }", "editable: [/amount]"])(
    "fails for %s",
    (field) => {
      expect(faults(step(`expect: confirm, approval: { ${field} }`))).toContain("expected the approval");
    },
  );

  it("is about the step's rule, and needs a call that asks", () => {
    const files = (id) => ({
      ...step(`expect: confirm, rule: ${id}, approval: { from: anyone }`),
      "rules/z.yaml": rule("z"),
    });
    expect(faults(files("z"))).toBe("");
    expect(faults(files("large-transfer"))).toContain("expected the approval");
    expect(faults(step("expect: allow, approval: { count: 1 }"))).toContain("approval needs expect: confirm");
  });
});
