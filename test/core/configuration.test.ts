import { expect, test } from "vitest";
import { checkConfiguration } from "../../src/core/release/configuration.ts";
import { payments, tool } from "../fixtures.ts";

const rule = (more) => payments({ rules: [{ id: "r", effect: "deny", tools: ["payments.transfer"], ...more }] });
const editable = (pointer) => rule({ effect: "confirm", approval: { editable: [pointer] } });
const RULE = "/policy/rules/3";

test.each([
  ["an unknown tool", rule({ tools: ["payments.transfr"] }), `${RULE}/tools/0`, 'Did you mean "payments.transfer"?'],
  ["a pattern that matches no tool", rule({ tools: ["billing.*"] }), `${RULE}/tools/0`, 'No tool matches "billing.*"'],
  [
    "an unknown capability",
    rule({ when: { capability: ["payment.snd"] } }),
    `${RULE}/when/capability/0`,
    '"payment.send"?',
  ],
  [
    "an undeclared capability",
    payments({ transfer: { capabilities: ["mail.deliver"] } }),
    "/tools/0/capabilities/0",
    "`capabilities`",
  ],
  ["an unknown argument", rule({ when: { not: { expr: "args.amout > 1" } } }), `${RULE}/when/not/expr`, '"amount"?'],
  ["a misspelt secret", payments({ transfer: { secret: ["/meno"] } }), "/tools/0/secret/0", '"memo"?'],
  ["a misspelt editable", editable("/amout"), `${RULE}/approval/editable/0`, '"amount"?'],
  ["an editable secret", editable("/memo"), `${RULE}/approval/editable/0`, "/memo is secret"],
  ["a wildcard over a secret", editable("/*"), `${RULE}/approval/editable/0`, "/memo is secret"],
  ["a misspelt field", rule({ wehn: { effect: ["read"] } }), `${RULE}/wehn`, '"when"?'],
  ["a misspelt predicate", rule({ when: { any: [{ groups: ["a"] }] } }), `${RULE}/when/any/0/groups`, '"group"?'],
  ["two predicates in one node", rule({ when: { group: ["a"], risk: ["low"] } }), `${RULE}/when`, "one condition"],
  ["an empty condition", rule({ when: {} }), `${RULE}/when`, "must hold a condition"],
  ["empty operands", rule({ when: { all: [] } }), `${RULE}/when/all`, "must not be empty"],
  ["an empty predicate", rule({ when: { risk: [] } }), `${RULE}/when/risk`, "must not be empty"],
  ["an unknown effect", rule({ effect: "permit" }), `${RULE}/effect`, "one of allow, confirm, deny"],
  ["a rule with no tools at all", rule({ tools: [] }), `${RULE}/tools`, "must not be empty"],
  ["an allow rule that says nothing", payments({ rules: [{ id: "r", effect: "allow" }] }), RULE, 'tools: "*"'],
  ["two rules of one id", rule({ id: "cap" }), `${RULE}/id`, 'called "cap"'],
  ["two tools of one name", payments({ tools: [tool("payments.balance")] }), "/tools/3/name", "Another tool"],
  ["a name with a space", payments({ tools: [tool("a b")] }), "/tools/3/name", "letters, digits"],
  [
    "a tool with no capability",
    payments({ transfer: { capabilities: [] } }),
    "/tools/0/capabilities",
    "must not be empty",
  ],
  ["a tool with no schema", payments({ transfer: { inputSchema: undefined } }), "/tools/0/inputSchema", "inputSchema"],
  ["a tool that chooses its own version", payments({ transfer: { version: 7 } }), "/tools/0/version", "Unknown field"],
  [
    "a ceiling with a part left out",
    payments({ policy: { ceiling: { tools: "*", capabilities: "*" } } }),
    "/policy/ceiling/resources",
    "is required",
  ],
  [
    "a number for a duration",
    payments({ policy: { authorization_ttl: 60 } }),
    "/policy/authorization_ttl",
    "must be a",
  ],
  ["no document", null, "", "must be an object"],
])("%s is refused, with its place and cause", (_, configuration, path, words) => {
  expect(checkConfiguration(configuration).errors).toMatchObject([{ path, message: expect.stringContaining(words) }]);
});

test("a draft is in a fixed order, with its defaults filled in", () => {
  const { tools, policy } = checkConfiguration(payments()).draft;
  expect(tools.map(({ name, risk, lifecycle }) => [name, risk, lifecycle])).toEqual([
    ["payments.balance", "low", "active"],
    ["payments.close_account", "high", "active"],
    ["payments.transfer", "medium", "active"],
  ]);
  expect(policy.rules.map(({ id }) => id)).toEqual(["cap", "large", "payments"]);
});

test("a definition's digest follows all that it says, but not its lifecycle or a default spelt out", () => {
  const digest = (transfer) => checkConfiguration(payments({ transfer })).draft.tools[2].digest;
  expect(digest({ risk: "medium", lifecycle: "deprecated" })).toBe(digest({}));
  const changes = [
    {},
    { description: "" },
    { risk: "low" },

    { open: true },
    { secret: [] },
  ];
  expect(new Set(changes.map(digest)).size).toBe(changes.length);
});
