import { describe, expect, test } from "vitest";
import { maskSecrets } from "../../src/core/registry/pointers.ts";
import { balance, payments, tool, transfer } from "../fixtures.ts";
import { court } from "./court.ts";

const call = { tool: "t", arguments: {}, facts: {} };
const withRules = (rules, claims?, definition?, policy?) =>
  court(
    {
      tools: [tool("t", {}, definition)],
      policy: { rules: rules.map((rule) => ({ tools: "*", ...rule })), ...policy },
    },
    claims,
  );
const always = (effect) => ({ id: effect, effect });

const TRUE = { expr: "true" };
const FALSE = { expr: "false" };
const ERROR = { expr: "facts.missing" };

/** The value of a condition, as a deny rule reveals it. */
function truthOf(when, claims?, proposed = call) {
  const { reasons } = withRules([always("allow"), { id: "probe", effect: "deny", when }], claims).decide(proposed);
  return { denied_by_rule: true, allowed_by_rule: false, evaluation_error: "error" }[reasons[0].code];
}

test.each([
  [[], "deny: no_matching_rule"],
  [["allow"], "allow: allowed_by_rule(allow)"],
  [["confirm"], "deny: no_matching_rule"],
  [["deny"], "deny: denied_by_rule(deny)"],
  [["allow", "confirm"], "confirm: confirmation_required(confirm)"],
  [["allow", "deny"], "deny: denied_by_rule(deny)"],
  [["allow", "confirm", "deny"], "deny: denied_by_rule(deny)"],
])("the firing rules %j give %s", (effects, expected) => {
  expect(withRules(effects.map(always)).verdict(call)).toBe(expected);
});

describe("a rule in error", () => {
  const broken = (effect) => ({ id: "broken", effect, when: ERROR, message: "It is so." });

  test("does not allow, and leaves other rules to", () => {
    expect(withRules([broken("allow")]).verdict(call)).toBe("deny: no_matching_rule, evaluation_error(broken)");
    expect(withRules([broken("allow"), always("allow")]).verdict(call)).toBe("allow: allowed_by_rule(allow)");
  });

  test.each(["confirm", "deny"])("denies as a %s rule, without its message", (effect) => {
    const { outcome, reasons } = withRules([broken(effect), always("allow")]).decide(call);
    expect([outcome, reasons[0].code]).toEqual(["deny", "evaluation_error"]);
    expect(reasons[0].message).not.toContain("It is so.");
  });

  test("includes one whose expression is no truth value", () => {
    expect(truthOf({ expr: "facts.flag" }, {}, { ...call, facts: { flag: "yes" } })).toBe("error");
  });
});

describe("an error passes through a tree as Kleene's unknown", () => {
  // The same values from the ledger's side, so that both halves of the evaluation are held to the table.
  const stateful = new Map([
    [TRUE, { influence: ["private"] }],
    [FALSE, { influence: ["untrusted"] }],
  ]);
  test.each([
    ["all", TRUE, "error"],
    ["all", FALSE, false],
    ["all", ERROR, "error"],
    ["any", TRUE, true],
    ["any", FALSE, "error"],
    ["any", ERROR, "error"],
  ])("%s of an error and %j is %s", (join, operand, expected) => {
    for (const other of [operand, stateful.get(operand) ?? operand]) {
      for (const operands of [
        [ERROR, other],
        [other, ERROR],
      ]) {
        expect(truthOf({ [join]: operands }, { labels: ["private"] })).toBe(expected);
        expect(truthOf({ not: { [join]: operands } }, { labels: ["private"] })).toBe(
          expected === "error" ? expected : !expected,
        );
      }
    }
  });
});

test.each([
  [{ capability: ["fs.read", "data.read"] }, { capability: ["fs.read"] }],
  [{ effect: ["read"] }, { effect: ["write", "destructive"] }],
  [{ risk: ["low"] }, { risk: ["medium"] }],
  [{ group: ["b", "finance"] }, { group: ["Finance"] }],
  [{ assurance: ["high"] }, { assurance: ["low"] }],
  [{ auth_method: ["passkey"] }, { auth_method: ["otp"] }],
  [{ mode: ["prompt"] }, { mode: ["allow"] }],
  [{ influence: ["untrusted", "private"] }, { influence: ["unknown"] }],
  [
    { provenance: { argument: "/a", trust: ["user"] } },
    { provenance: { argument: "/a", trust: ["host", "untrusted"] } },
  ],
  [
    { expr: "subject.id == 'ada' && tool == 't' && now == timestamp('2026-01-01T00:00:00Z')" },
    { expr: "'b' in subject.groups" },
  ],
])("%j holds where %j does not", (holds, fails) => {
  const claims = {
    subject: { id: "ada", groups: ["finance"] },
    assurance: "high",
    authMethods: ["passkey"],
    labels: ["private"],
  };
  const rules = [holds, fails].map((when, n) => ({ id: `r${n}`, effect: "allow", when }));
  const provenance = [{ argument: "/a", source: "user", verified: true }];
  expect(withRules(rules, claims, { open: true }).verdict({ ...call, provenance })).toBe("allow: allowed_by_rule(r0)");
});

test("the residual holds only the rules that can still fire, and only their stateful leaves", () => {
  const steered = { influence: ["untrusted"] };
  const { result } = withRules([
    { id: "a", effect: "deny", when: { all: [FALSE, steered] } },
    { id: "b", effect: "deny", when: { all: [TRUE, { any: [FALSE, steered] }] } },
    { id: "c", effect: "allow", when: { any: [steered, TRUE] } },
  ]).assess(call);
  expect(result.rules.map(({ rule, when }) => [rule.id, when])).toEqual([
    ["b", { is: "influence", labels: ["untrusted"] }],
    ["c", true],
  ]);
});

test("arguments travel to the ledger only if someone may be asked, and then masked", () => {
  const { assess } = court();
  const withMemo = (amount) => ({ ...transfer(1), arguments: { to: "acct_1", amount, memo: "rent" } });
  expect(JSON.stringify(assess(withMemo(1)).result)).not.toContain("acct_1");
  expect(assess(withMemo(500)).result.display.argumentsJson).toBe('{"to":"acct_1","amount":500,"memo":"[secret]"}');
});

test("a secret pointer masks every value that it names, and adds none", () => {
  const value = { users: [{ pin: 1, name: "a" }, { name: "b" }], "a/b": { deep: true } };
  expect(maskSecrets(value, ["/users/*/pin", "/a~1b", "/absent/x"])).toEqual({
    users: [{ pin: "[secret]", name: "a" }, { name: "b" }],
    "a/b": "[secret]",
  });
});

describe("a mode", () => {
  const modes = ["read-only", "prompt", "allow", "danger-full-access"];
  test.each([
    [{ effect: "read" }, ["allow"], "allow allow allow allow"],
    [{ effect: "write" }, ["allow"], "deny allow allow allow"],
    [{ effect: "destructive" }, ["allow"], "deny confirm allow allow"],
    [{ effect: "read", risk: "critical" }, ["allow"], "allow confirm allow allow"],
    [{ effect: "read" }, ["allow", "confirm"], "confirm confirm confirm allow"],
    [{ effect: "read" }, ["allow", "deny"], "deny deny deny deny"],
    [{ effect: "destructive" }, [], "deny deny deny deny"],
  ])("on %j under the rules %j gives, by mode, %s", (definition, effects, expected) => {
    const outcomes = modes.map(
      (mode) => withRules(effects.map(always), { mode }, definition, { modes }).decide(call).outcome,
    );
    expect(outcomes.join(" ")).toBe(expected);
  });

  test("that waives says so, and only where the policy lists it", () => {
    const mode = "danger-full-access";
    expect(court(payments(), { mode }).verdict(balance())).toBe("deny: permission_mode");
    expect(court(payments({ policy: { modes: [mode] } }), { mode }).verdict(transfer(500))).toBe(
      "allow: confirmation_waived(large), allowed_by_rule(payments)",
    );
  });
});

test("a retired tool is denied, and a deprecated one is allowed with a warning", () => {
  const verdict = (lifecycle) => withRules([always("allow")], {}, { lifecycle }).verdict(call);
  expect([verdict("retired"), verdict("deprecated")]).toEqual([
    "deny: tool_retired",
    "allow: allowed_by_rule(allow), tool_deprecated",
  ]);
});

test("a decision's reasons and a challenge's requirements are bounded", () => {
  const many = (effect, length) => Array.from({ length }, (_, n) => ({ id: `r${n}`, effect }));
  expect(withRules(many("deny", 100)).decide(call).reasons).toHaveLength(32);
  expect(withRules([always("allow"), ...many("confirm", 128)]).decide(call).requirements).toHaveLength(128);
  expect(withRules([always("allow"), ...many("confirm", 129)]).decide(call).reasons[0].limit.name).toBe(
    "challenge_requirements",
  );
});
