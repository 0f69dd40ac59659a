/**
 * Small worlds for random policies. Each feature has parts of a tool, leaves that ask about them, and every value that a
 * call may give them. A `schema` or `resources` with several entries may change from one policy to the next.
 */
const argument = (name, values) => values.map((value) => ({ arguments: value === undefined ? {} : { [name]: value } }));
const expressions = (...sources) => sources.map((expr) => ({ expr }));
const tests = (kind, lists, more = [{}]) =>
  lists.flatMap((patterns) =>
    ["all", "any"].flatMap((how) => more.map((rest) => ({ resource: { kind, [how]: patterns, ...rest } }))),
  );
const crossed = (left, right) =>
  left.flatMap((a) => right.map((b) => ({ ...a, ...b, arguments: { ...a.arguments, ...b.arguments } })));
const text = { type: "string" };

const WORKSPACES = [
  { root: "/w" },
  { root: "/w", case_sensitive: false },
  { root: "/w", roots: ["/w/src"] },
  { root: "C:\\w", style: "windows" },
  undefined,
].map((workspace) => ({ workspace }));

export const FEATURES = {
  fractions: {
    schema: {
      amount: [
        { type: "number" },
        { type: "number", exclusiveMinimum: 0, maximum: 100.5 },
        { type: ["number", "string", "null"] },
        { type: "number", multipleOf: 0.1 },
      ],
    },
    leaves: expressions(
      "args.amount > 0.3",
      "args.amount >= 0.3",
      "args.amount + 0.2 <= 0.3",
      "args.amount * 3 > 0.3",
      "args.amount == 100",
      "has(args.amount) && args.amount < 100",
      "args.?amount.orValue(0) > 100",
      "round(args.amount, 2) <= 0.3",
      "int(args.amount) == 100",
      "1 / args.amount > 3",
      "math.abs(args.amount) < 1",
    ),
    calls: argument("amount", [undefined, null, "1", -0.5, 0, 0.1, 0.3, 0.30000000000000004, 0.305, 100, 100.5, 1e308]),
  },
  integers: {
    schema: {
      id: [
        { type: "integer" },
        { type: "integer", maximum: 2n ** 53n + 1n },
        { type: "integer", minimum: 0, maximum: 2n ** 63n - 1n },
      ],
    },
    leaves: expressions(
      "args.id > 9007199254740992",
      "args.id >= 9007199254740993",
      "args.id == 9007199254740993",
      "args.id + 1 > args.id",
      "args.id * 2 > 0",
      "-args.id < 0",
      "args.id % 2 == 1",
      "args.id - 1 < 0",
    ),
    calls: argument("id", [
      undefined,
      -(2n ** 63n),
      0,
      1,
      2n ** 53n,
      2n ** 53n + 1n,
      2n ** 63n - 1n,
      2n ** 63n,
      2n ** 64n - 1n,
      1e30,
    ]),
  },
  strings: {
    schema: {
      code: [
        text,
        { enum: ["usd", "eur", "é😀"] },
        { type: "string", maxLength: 2 },
        { type: "string", pattern: "^[a-z]{3}$" },
        { anyOf: [text, { type: "null" }] },
      ],
    },
    leaves: expressions(
      'args.code == "usd"',
      'args.code in ["usd", "eur"]',
      'args.code.startsWith("u")',
      'args.code.endsWith("😀")',
      "size(args.code) > 2",
      'args.code.matches("^(usd|e.*)$")',
      'args.code.lowerAscii() == "usd"',
      "constants.limits[args.code] > 1",
      "args.code in constants.limits",
    ),
    calls: argument("code", [undefined, null, "", "usd", "USD", "eur", "é😀", "u\u{10ffff}"]),
  },
  lists: {
    schema: {
      items: [
        { type: "array", items: { type: "number" } },
        { type: "array", items: { type: "integer" }, maxItems: 2 },
        { type: "array", minItems: 1, uniqueItems: true },
      ],
    },
    leaves: expressions(
      "args.items.all(x, x < 5)",
      "args.items.exists(x, x > 1)",
      "1 in args.items",
      "size(args.items) > 1",
      "args.items[0] == 1",
      "sum(args.items) > 5",
      "args.items == []",
    ),
    calls: argument("items", [undefined, [], [1], [1, 1], [2, 7], [1, "a"], [0.5, 1, 9]]),
  },
  names: {
    schema: { account: [{ type: ["string", "integer", "null"] }, text] },
    resources: [{}, { optional: true }, { default: "own/1" }, { case: "insensitive" }].map((more) => ({
      kind: "account",
      from: "/account",
      ...more,
    })),
    leaves: [
      ...tests("account", [["own/*"], ["own/1", "7"], ["*"]], [{}, { except: ["*/2"] }]),
      ...expressions('args.account == "own/1"'),
    ],
    scopes: [{ account: ["own/*"] }],
    calls: argument("account", [undefined, null, "", 7, "own/1", "own/2", "OWN/1", "other"]),
  },
  paths: {
    schema: { files: [{ type: "array", items: text }] },
    resources: [{ access: "read" }, { access: "write" }, { optional: true }].map((more) => ({
      kind: "path",
      from: "/files/*",
      ...more,
    })),
    leaves: [
      ...tests(
        "path",
        [["**"], ["src/**"], ["**/.env"], ["/etc/**", "test/*"]],
        [{}, { except: ["**/a"] }, { access: "write" }],
      ),
      { mode: ["workspace-write"] },
    ],
    scopes: [{ path: ["src/**"] }, { path: ["**", "/etc/**"] }],
    calls: crossed(
      argument("files", [
        undefined,
        ["~/a"],
        ["src/a"],
        ["src/.ENV"],
        ["src/test/b"],
        ["/etc/a"],
        ["src/../.env", "test/a"],
        ["src/b", "/etc/.env"],
      ]),
      WORKSPACES,
    ),
  },
  commands: {
    schema: { line: [text] },
    resources: [{ analyze: true }, {}].map((more) => ({ kind: "command", from: "/line", ...more })),
    leaves: [
      ...tests("command", [["git"], ["git status", "cat"]], [{}, { access: "unknown" }]),
      ...tests("path", [["**/.env"], ["**"]], [{}, { access: "read" }]),
      ...tests("operand", [["**/.env"]]),
      { resource: { kind: "command", any: ["**"], except_similar: ["git commit"] } },
    ],
    calls: crossed(
      argument("line", [
        "git status",
        "sudo git push",
        "git commit -m a",
        "git commit --amend",
        "cat .env",
        "cat .e*",
        "x .env",
        "$X",
        "cat a > /b; git status",
      ]),
      WORKSPACES.slice(0, 1),
    ),
  },
  addresses: {
    schema: { to: [text], url: [text] },
    resources: [
      [
        { kind: "email", from: "/to" },
        { kind: "url", from: "/url", optional: true },
      ],
    ],
    leaves: [
      ...tests("email", [["*@a.example"], ["ada@a.example", "*@b.example"]]),
      ...tests("url", [["https://*.example"], ["https://a.example/v1/**"], ["**"]]),
    ],
    calls: crossed(
      argument("to", ["ada@a.example", "Ada+x@A.example", "bo@b.example", "nobody"]),
      argument("url", [undefined, "https://a.example/v1/x", "https://a.example//v1/x", "http://b.example", "x"]),
    ),
  },
  counters: {
    schema: { cost: [{ type: "number" }], order: [text] },
    counters: [{}, { key: "args.order" }, { counts: "successes" }, { window: "1h" }, { amount: "args.cost * 2" }].map(
      (more) => ({ id: "spent", tools: ["act"], per: "subject", amount: "args.cost", ...more }),
    ),
    leaves: [
      { counter: { id: "spent", above: 1 } },
      { counter: { id: "spent", below: 0.3 } },
      { counter: { id: "spent", above: 0 } },
      ...expressions("args.cost > 1", "args.cost > 0"),
    ],
    calls: crossed(
      crossed(argument("cost", [-1, 0, 1e-9, 0.2, 1, 1.0000001, 2]), argument("order", [undefined, "a"])),
      [0, 0.1, 1].map((spent) => ({ counters: { spent } })),
    ),
  },
  claims: {
    leaves: [
      { group: ["staff"] },
      { group: ["staff", "ops"] },
      { assurance: ["high"] },
      { influence: ["untrusted"] },
      ...expressions('"ops" in subject.groups', "subject.attributes.level > 1", "facts.ok", "now.getHours() < 9"),
    ],
    calls: crossed(
      [
        { subject: { id: "a" } },
        { subject: { id: "a", groups: ["staff"], attributes: { level: 2 } } },
        { subject: { id: "a", groups: ["ops"], attributes: { level: 1 } } },
      ],
      [
        {},
        { assurance: "high", facts: { ok: true } },
        { influence: ["untrusted"], facts: { ok: false }, time: "2026-01-01T03:00:00Z" },
      ],
    ),
  },
};

const MODES = ["prompt", "read-only", "workspace-write", "danger-full-access"].map((mode) => ({ mode }));

/** Every call that these features have. */
export function callsOf(features) {
  return features
    .reduce((calls, feature) => crossed(calls, feature.calls), MODES)
    .map((call) => ({ tool: "act", ...call }));
}
