import { describe, expect, test } from "vitest";
import type { JsonObject } from "../../../schemas/json.ts";
import type { PolicyCondition, PolicyRule } from "../../../schemas/policy.ts";
import { runTests } from "../../../src/cli/configuration/test-files.ts";
import { checkConfiguration } from "../../../src/core/release/configuration.ts";
import { suggest } from "../../../src/core/suggest/suggest.ts";
import { Survey } from "../../../src/core/suggest/survey.ts";
import { ALLOW, configured, decider, type Line, recording, suggested, TOOLS } from "./recordings.ts";

const asking = (when: PolicyCondition | undefined, more: Partial<PolicyRule> = {}): PolicyRule[] => [
  ALLOW,
  { id: "ask", effect: "confirm", ...(when && { when }), ...more },
];
const COMMANDS = asking({ resource: { kind: "command", any: ["**"], access: "unknown" } });

/** One call for each value, each in a session of its own. */
const each = (tool: string, name: string, values: readonly unknown[], rest = {}): Line[] =>
  values.map((value, at) => [at, tool, { [name]: value, ...rest } as JsonObject]);
const thrice = (tool: string, name: string, value: unknown) => each(tool, name, [value, value, value]);
const whenOf = (rules: readonly PolicyRule[], lines: readonly Line[]) => suggested(rules, lines).rules[1]?.when;

describe("commands", () => {
  test("are cut as the similar offer cuts them, and an interpreter is named as one", () => {
    const lines = [
      ...each("sh", "command", ["python a.py", "python b.py", "cd src && python c.py"]),
      ...each("sh", "command", ["git commit -m a", "git commit -m b", "git commit -am c"]),
    ];
    const { proposals, replayed } = suggested(COMMANDS, lines);
    expect(proposals[0]?.evidence).toEqual([
      { text: "python", calls: 3, sessions: 3, caution: expect.stringContaining("interpreter") },
      { text: "git commit", calls: 3, sessions: 3, caution: undefined },
    ]);
    expect(replayed).toMatchObject({ before: { confirm: 6 }, after: { allow: 6 } });
  });

  test.for([
    ["git commit -m a", "git commit -m b", "git commit --amend"],
    ["pytest a", "timeout 9 pytest -x b", "pytest --basetemp=src"],
    ["python a.py", "python b.py", "python -m pip install x"],
    ["rm a.tmp", "rm a.tmp", "rm a.tmp src/a.ts"],
    ["grep -r x src/a", "grep -rn y src", "grep -r x ."],
    ["grep -r x src/a", "grep -r y src/b", "grep -r x config"],
  ])("a yes to %j lets %j pass, but not %j", ([approved, harmless, harmful]) => {
    const decide = decider(suggested(COMMANDS, thrice("sh", "command", approved)).rules);
    expect([harmless, harmful].map((command) => decide("sh", { command }).outcome)).toEqual(["allow", "confirm"]);
  });

  test.for(["git push", "git reset --hard", "rm -rf build", "pip install x", "sudo ls", "ssh host ls", "$CMD"])(
    "%j gets no exception, however often it is approved",
    (command) => {
      for (const tool of ["sh", "plain_sh"])
        expect(suggested(COMMANDS, thrice(tool, "command", command)).proposals).toEqual([]);
    },
  );

  test("without analyze, only the very command is excepted", () => {
    expect(whenOf(COMMANDS, thrice("plain_sh", "command", "npm test"))?.resource?.except).toEqual(["npm test $"]);
  });

  test("a rejection rules out the wide exception, and leaves the exact one", () => {
    const lines: Line[] = [
      ...thrice("sh", "command", "python a.py"),
      [9, "sh", { command: "python b.py" }, "rejected"],
    ];
    const { resource } = whenOf(COMMANDS, lines) ?? {};
    expect([resource?.except, resource?.except_similar]).toEqual([["python a.py $"], undefined]);
  });
});

describe("evidence", () => {
  test("comes from several sessions", () => {
    const lines = Array.from({ length: 50 }, (_, at): Line => [at % 2, "sh", { command: "pytest" }]);
    expect(suggested(COMMANDS, [...lines, [2, "sh", { command: "ls" }]]).proposals).toEqual([]);
  });

  test("a call with no answer counts only on request", () => {
    const lines = [0, 1, 2].map((session): Line => [session, "sh", { command: "pytest" }, "none"]);
    expect(suggested(COMMANDS, lines)).toMatchObject({ proposals: [], unanswered: 3, assumed: 0 });
    const { proposals, unanswered, assumed } = suggested(COMMANDS, lines, { assumeApproved: true });
    expect([proposals.length, unanswered, assumed]).toEqual([1, 0, 3]);
  });

  test("a rejected call whose arguments are lost might have been any", () => {
    const { proposals, withheld } = suggested(COMMANDS, [
      ...thrice("sh", "command", "pytest"),
      [9, "sh", {}, "rejected"],
    ]);
    expect([proposals, withheld]).toEqual([
      [],
      [{ title: expect.any(String), reason: expect.stringContaining("of sh") }],
    ]);
  });

  test("a policy that only observes is judged as if it were enforced", () => {
    const { proposals } = suggested(COMMANDS, thrice("sh", "command", "pytest"), {}, { observe: "*" });
    expect(proposals[0]?.after).toEqual({ allow: 3, confirm: 0, deny: 0 });
  });
});

describe("resources", () => {
  const anyOf = (kind: string, pattern: string) => asking({ resource: { kind, any: [pattern] } });
  const excepted = (rules: PolicyRule[], lines: Line[]) => whenOf(rules, lines)?.resource?.except;

  test.for([
    [["/work/docs/a.md", "docs/b.md", "docs/a.md"], ["docs/**"]],
    [["/tmp/out/a", "/tmp/out/b", "/tmp/out/b"], ["/tmp/out/**"]],
    [["/etc/hosts", "/etc/hosts", "/etc/hosts"], ["/etc/hosts"]],
    [["a.md", "b.md", "c.md"], ["*"]],
    [["/home/ada/a", "/home/ada/b", "/home/ada/c"], undefined],
  ])("the files %j become %j", ([paths, patterns]) => {
    expect(excepted(anyOf("path", "/**"), each("write", "path", paths ?? []))).toEqual(patterns);
  });

  test("a rule about particular files is not undone by a folder", () => {
    const lines = [...thrice("write", "path", "db/a.sql"), ...thrice("write", "path", "db/b.sql")];
    expect(excepted(anyOf("path", "**/*.sql"), lines)).toEqual(["db/a.sql", "db/b.sql"]);
  });

  test("reading in a folder does not open it for writing", () => {
    const decide = decider(
      suggested(anyOf("path", "/**"), each("read", "path", ["/opt/x/a", "/opt/x/b", "/opt/x/c"])).rules,
    );
    expect(["read", "write"].map((tool) => decide(tool, { path: "/opt/x/d" }).outcome)).toEqual(["allow", "confirm"]);
  });

  test("URLs become their origin", () => {
    const urls = ["https://docs.test/a", "https://docs.test/b?q", "https://docs.test/c"];
    expect(excepted(anyOf("url", "**"), each("fetch", "url", urls))).toEqual(["https://docs.test"]);
  });

  test.for([
    [["a@acme.test", "b@acme.test", "c@acme.test"], ["*@acme.test"]],
    [["a@acme.test", "a@acme.test", "a@acme.test"], ["a@acme.test"]],
    [["a@gmail.com", "b@gmail.com", "c@gmail.com"], undefined],
  ])("the recipients %j become %j", ([addresses, patterns]) => {
    expect(excepted(anyOf("email", "*@*"), each("mail", "to", addresses ?? []))).toEqual(patterns);
  });
});

describe("arguments", () => {
  const payments = (...amounts: number[]) => each("pay", "amount", amounts, { currency: "EUR" });
  const LARGE = asking({ any: [{ expr: "args.amount > 100" }, { influence: ["untrusted"] }] }, { tools: ["pay"] });

  test("a bound rises to a round number that several sessions reached, and not to an outlier", () => {
    expect(whenOf(LARGE, payments(120, 243, 260, 9000))).toEqual({
      any: [{ expr: "args.amount > 250" }, { influence: ["untrusted"] }],
    });
  });

  test("a bound stays below the least that was rejected, and within what was approved", () => {
    const lines: Line[] = [
      ...payments(141, 141, 141, 300, 300, 300),
      [9, "pay", { amount: 200, currency: "EUR" }, "rejected"],
    ];
    expect(whenOf(LARGE, lines)?.any?.[0]).toEqual({ expr: "args.amount > 141" });
  });

  test("an enumeration takes further values", () => {
    const rules = asking({ expr: "args.currency != 'USD'" }, { tools: ["pay"] });
    expect(whenOf(rules, payments(1, 2, 3))).toEqual({ expr: '!(args.currency in ["USD", "EUR"])' });
  });

  test.for<Partial<PolicyRule>>([
    { tools: ["pay"] },
    { tools: ["pay", "mail"] },
    { tools: "*" },
    { when: { effect: ["write"] } },
  ])("a rule about whole tools, %j, comes to ask about one only beyond what was approved", (terms) => {
    const { rules, proposals } = suggested(asking(undefined, terms), payments(40, 50, 60));
    const decide = decider(rules);
    const changes = [{}, { amount: 41 }, { amount: -1 }, { currency: "BTC" }, { urgent: true }];
    const outcomes = changes.map((change) => decide("pay", { amount: 10, currency: "EUR", ...change }).outcome);
    expect(outcomes).toEqual(["allow", "confirm", "confirm", "confirm", "confirm"]);
    expect(decide("mail", { to: "a@b.test" }).outcome).toBe(
      decider(asking(undefined, terms))("mail", { to: "a@b.test" }).outcome,
    );
    expect(proposals[0]?.evidence[0]).toMatchObject({ text: "pay", caution: "With any pin." });
  });

  test("a rejection that no argument explains leaves the tool asking", () => {
    const lines: Line[] = [
      ...thrice("mail", "to", "a@acme.test"),
      [9, "mail", { to: "a@acme.test", body: "x" }, "rejected"],
    ];
    const withBodies = lines.map(
      ([session, tool, args, answer]): Line => [session, tool, { body: `${session}`, ...args }, answer],
    );
    expect(suggested(asking(undefined), withBodies).proposals).toEqual([]);
  });

  test("a proposal's tests pass, fail without it, and hold no secret", () => {
    const lines = each("pay", "amount", [120, 130, 140, 150], { currency: "EUR", pin: "4711" });
    const { rules, proposals } = suggested(LARGE, lines);
    const file = { tests: proposals.flatMap(({ tests }) => tests) };
    expect(file.tests.map(({ name }) => name)).toEqual([
      "amount up to 130 needs no yes",
      "another call of pay still asks",
    ]);
    expect(runTests(file, configured(rules).draft)).toEqual([]);
    expect(runTests(file, configured(LARGE).draft)).toHaveLength(1);
    expect(JSON.stringify(proposals)).not.toContain("4711");
  });

  test("a proposal that a rule's own example contradicts is withheld", () => {
    const examples = [{ tool: "pay", arguments: { amount: 101, currency: "EUR" }, matches: true }];
    const { proposals, withheld } = suggested(
      asking({ expr: "args.amount > 100" }, { tools: ["pay"], examples }),
      payments(200, 200, 200),
    );
    expect([proposals.length, withheld.length]).toEqual([0, 1]);
  });
});

test("with no rules, the draft allows what was usual, asks about the rest of a used tool, and denies other tools", () => {
  const lines: Line[] = [
    ...each(
      "fetch",
      "url",
      ["a", "b", "c"].map((page) => `https://docs.test/${page}`),
    ),
    [0, "mail", { to: "a@b.test" }],
  ];
  const decide = decider(suggested([], lines).rules);
  expect(decide("fetch", { url: "https://docs.test/d" }).outcome).toBe("allow");
  expect(decide("fetch", { url: "https://other.test" }).outcome).toBe("confirm");
  expect(decide("mail", { to: "a@b.test" }).outcome).toBe("confirm");
  expect(decide("read", { path: "a" }).outcome).toBe("deny");
});

test("what allows and was never used goes, and what restricts stays", () => {
  const rules: PolicyRule[] = [
    { id: "files", effect: "allow", tools: ["read", "write"] },
    { id: "web", effect: "allow", tools: ["fetch"] },
    { id: "logs", effect: "allow", tools: ["read"], when: { resource: { kind: "path", all: ["/var/log/**"] } } },
    { id: "keys", effect: "deny", when: { resource: { kind: "path", any: ["**/*.pem"] } } },
  ];
  expect(suggested(rules, thrice("read", "path", "a")).rules).toEqual([{ ...rules[0], tools: ["read"] }, rules[3]]);
});

describe("a tool whose masked secret does not fit its schema was still used", () => {
  const code = { type: "string", pattern: "^[0-9]{6}$" };
  const inputSchema = { type: "object", properties: { code } };
  const tools = [
    ...TOOLS,
    { name: "otp", inputSchema, secret: ["/code"], capabilities: ["data.read"], effect: "read" as const },
  ];
  const rulesFrom = (rules: PolicyRule[]) => {
    const configuration = { tools, policy: { rules } };
    const checked = checkConfiguration(configuration);
    if (!checked.ok) throw new Error(checked.errors[0]?.message);
    const survey = new Survey(configuration, checked.draft);
    for (const past of recording([...thrice("otp", "code", "[secret]"), ...thrice("read", "path", "a")]))
      survey.add(past);
    return suggest(survey).rules;
  };

  test("so the rule that allows it stays", () => {
    const rules: PolicyRule[] = [{ id: "codes", effect: "allow", tools: ["otp"] }];
    expect(rulesFrom(rules)).toEqual(rules);
  });

  test("so a draft asks about it", () => {
    const naming = rulesFrom([]).filter(({ tools }) => tools?.includes("otp"));
    expect(naming.map(({ effect }) => effect)).toEqual(["allow", "confirm"]);
  });
});
