/** Generators of policies, sessions and calls, over three tools that share their arguments. */
import fc from "fast-check";
import { EVERYTHING } from "./fixtures.ts";

/** Each expression, with what it means. `undefined` is an error. */
export const EXPRESSIONS = {
  "args.amount > 0.2": (call) => call.arguments.amount > 0.2,
  "args.order == 'a'": (call) => call.arguments.order === "a",
  "facts.flag": (call) => call.facts?.flag,
  "args.amount < 0.3 && !facts.flag": ({ arguments: args, facts }) =>
    args.amount < 0.3 && (facts?.flag === undefined ? undefined : !facts.flag),
};

const TOOLS = [
  ["bank_read", "read", ["data.read"], ["private"]],
  ["bank_pay", "write", ["data.read", "data.write"], []],
  ["web_wipe", "destructive", ["network.fetch"], ["untrusted"]],
].map(([name, effect, capabilities, output]) => ({
  name,
  effect,
  capabilities,
  output,
  inputSchema: {
    type: "object",
    required: ["amount", "order"],
    properties: { amount: { type: "number" }, order: { type: "string" }, account: { type: "string" } },
  },
  resources: [{ kind: "account", from: "/account" }],
}));

const one = fc.constantFrom;
const some = (...values) => fc.subarray(values, { minLength: 1 });
const mostly = (usual, other) =>
  fc.oneof({ arbitrary: fc.constant(usual), weight: 4 }, { arbitrary: other, weight: 1 });
const maybe = (fields, ...required) => fc.record(fields, { requiredKeys: required, noNullPrototype: true });
const exactly = (fields) => fc.record(fields, { noNullPrototype: true });

const toolPatterns = fc.oneof(one("*"), some("bank_*", "bank_pay", "web_wipe"));
const accountPatterns = some("own/*", "own/1", "other/*");
const bound = one(0, 0.3, 1, 2);

export const scope = exactly({
  tools: mostly("*", toolPatterns),
  capabilities: mostly("*", some("data.*", "data.read", "network.fetch")),
  resources: mostly("*", exactly({ account: accountPatterns })),
});

const { condition } = fc.letrec((tie) => ({
  condition: fc.oneof({ maxDepth: 3, withCrossShrink: true }, tie("leaf"), tie("leaf"), tie("branch")),
  branch: fc.oneof(
    exactly({ all: fc.array(tie("condition"), { minLength: 1, maxLength: 3 }) }),
    exactly({ any: fc.array(tie("condition"), { minLength: 1, maxLength: 3 }) }),
    exactly({ not: tie("condition") }),
  ),
  leaf: fc.oneof(
    exactly({ effect: some("read", "write", "destructive") }),
    exactly({ capability: some("data.write", "network.fetch") }),
    exactly({ group: some("finance", "staff") }),
    exactly({ expr: one(...Object.keys(EXPRESSIONS)) }),
    exactly({ influence: some("private", "untrusted", "unknown") }),
    fc
      .tuple(one("all", "any"), accountPatterns)
      .map(([how, patterns]) => ({ resource: { kind: "account", [how]: patterns } })),
    fc.tuple(one("c0", "c1"), one("above", "below"), bound).map(([id, how, n]) => ({ counter: { id, [how]: n } })),
  ),
}));

const counter = fc
  .tuple(
    maybe(
      {
        tools: toolPatterns,
        per: one("session", "subject"),
        amount: one("args.amount"),
        key: one("args.order"),
        window: one("1h"),
      },
      "tools",
      "per",
    ),
    one({}, { counts: "successes" }, { release_on_failure: true }),
  )
  .map(([fields, kind]) => ({ ...fields, ...kind }));

const rule = fc
  .tuple(
    exactly({ tools: toolPatterns, when: condition, shadow: mostly(false, one(true)) }),
    one(
      { effect: "allow" },
      { effect: "confirm" },
      { effect: "confirm" },
      { effect: "deny" },
      { effect: "deny", on_opaque: "deny" },
    ),
  )
  .map(([fields, effect]) => ({ ...fields, ...effect }));

const MODES = ["read-only", "prompt", "allow", "danger-full-access"];

export const configuration = fc
  .tuple(
    mostly([{ effect: "allow", tools: "*" }], one([])),
    fc.array(rule, { minLength: 1, maxLength: 4 }),
    counter,
    counter,
    mostly(undefined, scope),
  )
  .map(([base, rules, c0, c1, ceiling]) => ({
    tools: TOOLS,
    policy: {
      counters: [
        { id: "c0", ...c0 },
        { id: "c1", ...c1 },
      ],
      rules: [...base, ...rules].map((fields, n) => ({ id: `r${n}`, ...fields })),
      modes: MODES,
      ceiling,
    },
  }));

export const sessionClaims = exactly({
  subject: exactly({ id: one("ada"), groups: fc.subarray(["finance", "staff"]) }),
  intent: mostly(EVERYTHING, scope),
  mode: one(...MODES, "prompt", "allow"),
  influence_complete: fc.boolean(),
});

export const call = exactly({
  tool: one(...TOOLS.map(({ name }) => name)),
  arguments: exactly({
    amount: one(0, 0.1, 0.2, 0.7),
    order: one("a", "b"),
    account: one("own/1", "own/2", "other/1", undefined),
  }),
  facts: one({ flag: true }, { flag: false }, { flag: false }, {}, undefined),
}).map((made) => JSON.parse(JSON.stringify(made)));

/** Calls by two sessions of one subject, each after a pause, with how it is consumed and how it ends if it runs. */
export const history = fc.array(
  exactly({
    by: one(0, 1),
    call,
    outcome: one("succeeded", "succeeded", "failed", "unknown"),
    way: one("at once", "at once", "after a retry", "never"),
    minutes: one(0, 0, 0, 25),
  }),
  {
    minLength: 8,
    maxLength: 12,
  },
);
