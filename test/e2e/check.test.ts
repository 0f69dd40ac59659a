import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { Ajv } from "ajv";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { schemaComment } from "../../src/cli/commands/init.ts";
import { readConfiguration } from "../../src/cli/configuration/file.ts";
import { runTestFiles } from "../../src/cli/configuration/test-files.ts";
import { REPOSITORY, shipped } from "../repository.ts";
import { runCli, temporaryFolder, temporaryProject } from "./server.ts";

const STARTER = shipped("examples/starter/countersign.yaml");
const PAYMENTS = shipped("examples/payments/countersign.yaml");
const PAYMENT_TESTS = shipped("examples/payments/countersign.test.yaml");
const STARTER_TESTS = `tests:
  - name: large transfers ask, and huge ones are denied
    steps:
      - { tool: payments.transfer, arguments: { to: bob, amount: 100 }, expect: allow }
      - { tool: payments.transfer, arguments: { to: bob, amount: 101 }, expect: confirm, approve: true }
      - { tool: payments.transfer, arguments: { to: bob, amount: 20000 }, expect: deny, rule: transfer-cap }
`;

function folderWith(files: Record<string, string | Buffer>): string {
  const folder = temporaryFolder();
  for (const [name, contents] of Object.entries(files)) writeFileSync(join(folder, name), contents);
  return folder;
}

function check(files: Record<string, string | Buffer>) {
  const path = join(folderWith({ "countersign.yaml": PAYMENTS, ...files }), "countersign.yaml");
  return runTestFiles(path, readConfiguration(path));
}

const faultAt = (place: string, words: string) =>
  expect.objectContaining({ lines: expect.arrayContaining([expect.stringMatching(`${place}: error: .*${words}`)]) });

describe("the command", () => {
  it("passes tests of a new starter, whose editor schema can be found", async () => {
    const cwd = folderWith({ "countersign.test.yaml": STARTER_TESTS });
    await runCli(["init"], { cwd });
    const { code, stdout, stderr } = await runCli(["check", "--strict"], { cwd });
    expect([code, stderr]).toEqual([0, ""]);
    expect(stdout).toContain("countersign.test.yaml: 1 test passed.");

    const file = join(cwd, "countersign.yaml");
    const [, schema = ""] = readFileSync(file, "utf8").match(/^# yaml-language-server: \$schema=(.+)/) ?? [];
    expect(existsSync(new URL(schema, pathToFileURL(file)))).toBe(true);
  });

  it("shows a failure with the value of each rule, and apply stops at it before it looks for a service", async () => {
    const cwd = folderWith({
      "countersign.yaml": STARTER,
      "countersign.test.yaml": STARTER_TESTS.replace("20000", "100"),
    });
    const shown = `countersign.test.yaml:6:9: error: "large transfers ask, and huge ones are denied": expected deny by transfer-cap, but got allow.
    allowed_by_rule (payments): The rule payments allows this call.
    false   confirm large-transfer
    false     expr: args.amount > 100
    true    allow payments
    false   deny transfer-cap
    false     expr: args.amount > 10000
`;
    for (const command of ["check", "apply"]) {
      const { code, stderr } = await runCli([command, "countersign.yaml"], { cwd });
      expect([code, stderr]).toEqual([1, `countersign: 1 of 1 tests failed.\n${shown}`]);
    }
  });

  it("fails on a warning only with --strict", async () => {
    const cwd = folderWith({ "countersign.yaml": STARTER.replace('"payments.*"', "payments.transfer") });
    const warnings = [{ file: "countersign.yaml", line: 8, column: 5, code: "tool_never_allowed" }];
    const [lenient, strict] = await Promise.all([
      runCli(["check", "--json"], { cwd }),
      runCli(["check", "--json", "--strict"], { cwd }),
    ]);
    expect([lenient.code, strict.code]).toEqual([0, 1]);
    expect(JSON.parse(lenient.stdout)).toMatchObject({ warnings });
    expect(JSON.parse(strict.stdout)).toMatchObject({ error: { code: "warnings", warnings } });
  });

  it("shows that a claim may be missing, and passes even with --strict", async () => {
    const rule = "rules:\n    - { id: weak, effect: deny, when: { assurance: [low] } }";
    const cwd = folderWith({ "countersign.yaml": STARTER.replace("rules:", rule) });
    const { code, stderr } = await runCli(["check", "--strict"], { cwd });
    expect([code, stderr]).toEqual([0, expect.stringContaining("`{ not: { assurance: [...] } }`")]);
  });

  it("takes a missing file for wrong use", async () => {
    expect((await runCli(["check"], { cwd: temporaryFolder() })).code).toBe(2);
  });
});

it.each([
  ["tool", "tools: [invoices.get, invoices.pay]", "tools: [invoices.get, invoices.pya]", "invoices.pay"],
  ["argument", "expr: args.amount", "expr: args.amuont", "amount"],
  ["field", "window: 1m", "widnow: 1m", "window"],
  ["capability", "[data.read]", "[data.raed]", "data.read"],
  ["counter", "id: spent, above", "id: spend, above", "spent"],
])("an unknown %s is named with its line and the nearest match", (_, right, wrong, nearest) => {
  const line = PAYMENTS.split("\n").findIndex((each) => each.includes(right)) + 1;
  expect(() => check({ "countersign.yaml": PAYMENTS.replace(right, wrong) })).toThrow(
    faultAt(`countersign.yaml:${line}:\\d+`, `Did you mean "${nearest}"`),
  );
});

describe("a test file", () => {
  const step = (step: string) => `tests:\n  - name: t\n    steps:\n      - ${step}\n`;
  const pay = (more: string) => step(`{ tool: invoices.pay, arguments: { invoice: inv-1, amount: 1 }, ${more} }`);
  const asJson = JSON.stringify(parse(PAYMENT_TESTS), null, "\t");
  const anchored = PAYMENT_TESTS.replace("- { tool: invoices.pay,", "- &pay { tool:  invoices.pay,").replaceAll(
    "{ tool: invoices.pay,",
    "{ <<: *pay,",
  );

  it.each([
    ["a byte order mark and CRLF", "a.test.yaml", `\ufeff${PAYMENT_TESTS.replaceAll("\n", "\r\n")}`],
    ["comments and blank lines", "a.test.yml", PAYMENT_TESTS.replaceAll("\n", " # note\n\n")],
    ["anchors and merge keys", "a.test.yaml", anchored],
    ["JSON", "a.test.json", `\ufeff// note\r\n${asJson}`],
  ])("runs the same with %s", (_, name, contents) => {
    expect(check({ [name]: contents })).toMatchObject([{ tests: 7 }]);
  });

  it.each([
    ["nothing in it", "# later\n", "1:1", "holds no tests"],
    ["an empty list", "tests: []\n", "1:1", "must hold a test"],
    ["a test with no call", step("wait: 1h"), "3:5", "must hold a call"],
    ["another encoding", Buffer.from(`\ufeff${PAYMENT_TESTS}`, "utf16le"), "1:1", "UTF-8"],
    ["a duplicate key", `${step("wait: 1h")}        wait: 2h\n`, "5:9", "given twice"],
    ["a tab as indentation", step("wait: 1h").replace("    steps", "\tsteps"), "3:1", "with a tab"],
    ["a no-break space", step("wait: 1h").replace("name: ", "name:\u00a0"), "2:10", "no-break space"],
    ["a wrong type", step("wait: 5"), "4:9", "wait must be a string"],
    ["a misspelt field", pay("expect: allow, repaet: 2"), "4:\\d+", '"repeat"'],
    ["a misspelt step", step("wiat: 1h"), "4:9", '"wait"'],
    ["a misspelt tool", step("{ tool: invoices.pya, expect: deny }"), "4:11", '"invoices.pay"'],
    ["a misspelt rule", pay("expect: deny, rule: rat"), "4:\\d+", '"rate"'],
    ["a misspelt counter", `scenario: { counters: { spend: 1 } }\n${pay("expect: allow")}`, "1:25", '"spent"'],
    ["an approval that nobody is asked for", pay("expect: allow, approve: true"), "4:\\d+", "expect: confirm"],
    [
      "a denial that only a slip earns",
      step("{ tool: invoices.pay, expect: deny }"),
      "4:9",
      "reason: invalid_arguments",
    ],
    ["the right outcome from another rule", pay("expect: allow, rule: rate"), "4:9", "for other reasons"],
    ["a repetition that goes otherwise", pay("expect: allow, repeat: 3"), "4:9", "on call 2 of 3, expected allow"],
  ])("fails with %s, at its line", (_, contents, place, words) => {
    expect(() => check({ "a.test.yaml": contents })).toThrow(faultAt(`a.test.yaml:${place}`, words));
  });

  it("is left alone if it is named after another document", () => {
    expect(check({ "tsconfig.json": "{}", "tsconfig.test.json": "{}" })).toEqual([]);
  });
});

describe("the editors' schemas", () => {
  const validator = (name: string) =>
    new Ajv({ validateFormats: false }).compile(createRequire(import.meta.url)(`countersign/${name}.schema.json`));
  const read = (text: string) => parse(text, { merge: true });

  it.each(["starter", "payments", "coding-agent"])("accept the %s example, and refuse a misspelt field", (name) => {
    const [validate, text] = [validator("configuration"), shipped(`examples/${name}/countersign.yaml`)];
    expect(validate(read(text))).toBe(true);
    expect(validate(read(text.replace(" message:", " mesage:")))).toBe(false);
    expect(validate(read(text.replace(/when: \{ \w+/, "when: { exrp")))).toBe(false);
  });

  it.each(["payments", "coding-agent"])("accept the tests of %s, and refuse a misspelt field", (name) => {
    const [validate, text] = [validator("policy-tests"), shipped(`examples/${name}/countersign.test.yaml`)];
    expect(validate(read(text))).toBe(true);
    expect(validate(read(text.replace(" rule:", " rlue:")))).toBe(false);
  });

  it("are named by a relative path in a project that has installed the package", () => {
    const project = temporaryProject();
    expect(schemaComment(join(project, "policy/c.yaml"))).toMatch(/=\.\.\/node_modules\/countersign\/dist\/conf/);
  });
});

it.each(["payments", "coding-agent"])("the %s example passes its tests, with no warning", (name) => {
  const path = join(REPOSITORY, "examples", name, "countersign.yaml");
  const file = readConfiguration(path);
  expect(file.warnings).toEqual([]);
  expect(runTestFiles(path, file)).toHaveLength(1);
});

it("Claude Code's policy has the coding agent's guards", () => {
  const [general, claude] = ["coding-agent", "claude-code"].map((name) => {
    const { rules } = parse(shipped(`examples/${name}/countersign.yaml`), { merge: true }).policy;
    return Object.fromEntries(rules.map(({ id, when }) => [id, when]));
  });
  for (const id of ["other-commands", "other-sites"]) expect(claude[id], id).toEqual(general[id]);
  const secrets = (rules) => rules["secret-files"].any[0].resource.any;
  expect(secrets(claude)).toEqual(expect.arrayContaining(secrets(general)));
  expect(claude["acts-later"].resource.any).toEqual(expect.arrayContaining(general["acts-later"].resource.any));
});

it("check and replay keep one total of a tenant's counter for all subjects", async () => {
  const tools = ["refund"];
  const inputSchema = { type: "object", required: ["amount"], properties: { amount: { type: "number", minimum: 0 } } };
  const call = { tool: "refund", arguments: { amount: 6000 } };
  const steps = [
    { ...call, expect: "allow" },
    { new_session: { subject: { id: "bob" } } },
    { ...call, expect: "deny" },
  ];
  const cwd = folderWith({
    "countersign.yaml": JSON.stringify({
      tools: [{ name: "refund", inputSchema, capabilities: ["data.write"], effect: "write" }],
      policy: {
        counters: [{ id: "all", tools, amount: "args.amount", per: "tenant" }],
        rules: [
          { id: "refunds", effect: "allow", tools },
          { id: "cap", effect: "deny", tools, when: { counter: { id: "all", above: 10_000 } } },
        ],
      },
    }),
    "countersign.test.yaml": JSON.stringify({ tests: [{ name: "one budget", steps }] }),
    "calls.jsonl": ["ada", "bob", "cy"]
      .map((id) => JSON.stringify({ ...call, session: id, subject: { id } }))
      .join("\n"),
  });
  expect((await runCli(["check"], { cwd })).stdout).toContain("1 test passed.");
  const { stdout } = await runCli(["replay", "calls.jsonl", "--config", "countersign.yaml", "--json"], { cwd });
  expect(JSON.parse(stdout).outcomes).toMatchObject({ allow: 1, deny: 2 });
});
