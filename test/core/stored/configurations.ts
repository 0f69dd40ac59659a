/** What goes into a corpus: the examples, every part of the language, and configurations that stand at the limits. */
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { parse } from "yaml";
import { LIMITS } from "../../../schemas/limits.ts";

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const nested = (depth, wrap, inner) => (depth === 0 ? inner : wrap(nested(depth - 1, wrap, inner)));
const tool = (name, v = {}, more = {}) => ({
  name,
  inputSchema: { type: "object", properties: { v } },
  capabilities: ["data.read"],
  effect: "read",
  ...more,
});
const callsTo = (name, values, more = {}) => values.map((v) => ({ tool: name, arguments: { v }, ...more }));
const asks = (id, when, more = {}) => ({ id, effect: "confirm", when, ...more });
const ALLOW = { id: "allow", effect: "allow", tools: "*" };
const publishing = (tools, rules, calls, policy = {}) => ({
  configuration: { tools, policy: { rules: [ALLOW, ...rules], ...policy } },
  calls,
});

/** A value that most schemas of its type accept. */
function sample({ type, properties = {}, enum: choices }: { type: string; properties?: object; enum?: unknown[] }) {
  const members = Object.entries(properties).map(([name, schema]) => [name, sample(schema)]);
  const byType = { object: Object.fromEntries(members), number: 500, integer: 500, boolean: true, array: [] };
  return choices?.[0] ?? byType[type] ?? "a";
}

/** An example's configuration, with a call to each tool and the calls of its rules' examples and its tests. */
function example(folder) {
  const read = (name) =>
    existsSync(`${folder}/${name}`) ? parse(readFileSync(`${folder}/${name}`, "utf8"), { merge: true }) : {};
  const [configuration, tests] = [read("countersign.yaml"), read("countersign.test.yaml")];
  const steps = [
    ...configuration.tools.map(({ name, inputSchema }) => ({ tool: name, arguments: sample(inputSchema) })),
    ...configuration.policy.rules.flatMap(({ examples = [] }) => examples),
    ...(tests.tests ?? []).flatMap((test) => test.steps).filter((step) => step.arguments),
  ];
  const calls = steps.map(({ tool, arguments: args, facts, cwd, workspace }) => ({
    tool,
    arguments: args,
    facts,
    cwd,
    scenario: { workspace, ...tests.scenario },
  }));
  return { configuration, calls };
}

/** Each schema, with values on both sides of it. */
const SCHEMAS = [
  [{ type: ["string", "null"] }, "a", null, 1],
  [{ type: "integer", minimum: 1, maximum: 9, multipleOf: 3 }, 3, 0, 12, 4, 1.5],
  [{ type: "number", exclusiveMinimum: 0, exclusiveMaximum: 1 }, 0.5, 0, 1],
  [{ enum: ["a", 1, { b: [] }] }, { b: [] }, "b"],
  [{ const: true, type: "boolean" }, true, false],
  [{ minLength: 2, maxLength: 3 }, "😀😀", "a", "abcd"],
  [{ pattern: "^(?:[a-c]|\\d){2,3}(?<n>\\p{Lu}|\\u{1F600})?[^\\s\\w]*?.\\b$" }, "a1Éx", "a1😀-x", "zz"],
  [{ type: "array", items: { type: "string" }, minItems: 1, maxItems: 2 }, ["a"], [], [1], ["a", "b", "c"]],
  [{ prefixItems: [{ const: 1 }], items: false }, [1], [2], [1, 1]],
  [{ uniqueItems: true }, [1, 2], [{ a: 1 }, { a: 1 }]],
  [{ properties: { a: true, b: false }, required: ["a"] }, { a: 1 }, {}, { a: 1, b: 1 }, { a: 1, c: 1 }],
  [{ patternProperties: { "^x": { type: "number" } }, additionalProperties: false }, { x1: 1 }, { x1: "" }, { y: 1 }],
  [{ propertyNames: { maxLength: 1 }, minProperties: 1, maxProperties: 2 }, { a: 1 }, {}, { ab: 1 }],
  [{ allOf: [{ minimum: 1 }], anyOf: [{ maximum: 2 }, { const: 9 }], not: { const: 2 } }, 1, 9, 0, 2, 5],
  [{ oneOf: [{ multipleOf: 2 }, { multipleOf: 3 }] }, 2, 6, 5],
  [JSON.parse('{"if": {"minimum": 5}, "then": {"const": 7}, "else": {"const": 1}}'), 7, 1, 6, 2],
  [{ title: "t", description: "d", default: 1, examples: [1], format: "email", maxlength: 1, "x-own": 1 }, "ab"],
  [{ type: "array", items: { $ref: "#/properties/v" } }, [[[]]], [[1]]],
];

function keywords() {
  const drafted = (name, inputSchema) => tool(name, {}, { inputSchema });
  const tools = [
    ...SCHEMAS.map(([schema], index) => tool(`schema${index}`, schema)),
    drafted("draft07", {
      $schema: "http://json-schema.org/draft-07/schema#",
      properties: { v: { items: [{ $ref: "#/definitions/a" }] } },
      definitions: { a: { const: 1 } },
    }),
    drafted("draft2020", {
      $schema: "https://json-schema.org/draft/2020-12/schema",
      $id: "https://example.com/s",
      properties: { v: { items: { $ref: "https://example.com/s#/$defs/a%20b", minimum: 1 } } },
      $defs: { "a b": { maximum: 1 } },
    }),
    tool("open", { properties: { a: {} } }, { open: true }),
    tool("skipping", { pattern: "^(?=a)b" }, { skip_unsupported_patterns: true }),
    tool("facts", {}, { factsSchema: { required: ["ok"] }, title: "Facts", description: "d", secret: ["/v"] }),
    ...["deprecated", "retired"].map((lifecycle) => tool(lifecycle, {}, { lifecycle })),
  ];
  const calls = [
    ...SCHEMAS.flatMap(([, ...values], index) => callsTo(`schema${index}`, values)),
    ...tools.slice(SCHEMAS.length).flatMap(({ name }) => callsTo(name, [[1], [2], { b: 1 }, "z"])),
    ...[{ ok: 1 }, {}].flatMap((facts) => callsTo("facts", [1], { facts })),
  ];
  return publishing(tools, [], calls);
}

const CLOCK = "FullYear Month Date DayOfMonth DayOfWeek DayOfYear Hours Minutes Seconds Milliseconds".split(" ");

/** Each is true of the first call in `expressions`. */
const EXPRESSIONS = [
  "!(args.v.n < 2) && args.v.n <= 2 && args.v.n >= 2 && !(args.v.n > 2) && (args.v.n != 2 || args.v.n == 2.0)",
  "-args.v.n + 7 * 2 - 9 / 2 + 7 % 4 == 10.5 && 9007199254740993 - 1 == 9007199254740992 && 0x10 == 16u",
  "round(2.6) == 3 && round(0.126, 2) == 0.13 && 1e2 == 100",
  "args.v.n in [1, 2] && 'n' in args.v && {'a': null}['a'] == null && (args.v.n == 2 ? true : false)",
  "size(args.v.l) == 3 && args.v.s.size() == 5 && size({'a': 1}) == 1 && args.v.l + [4] == [1, 2, 3, 4]",
  "sum(args.v.l) == args.v.l.sum() && min(args.v.l) == args.v.l.min() && max(1, 3) == args.v.l.max()",
  "lists.range(3).map(x, x + 1) == args.v.l && args.v.l.map(x, x > 2, x * 2) == [6]",
  "args.v.l.all(x, x > 0) && args.v.l.exists(x, x == 2) && args.v.l.exists_one(x, x > 2)",
  "args.v.l.filter(x, x > 1) == [2, 3] && cel.bind(y, args.v.n, y * y == 4)",
  "matches(args.v.s, r'^A\\w') && args.v.s.matches('(?i)C$') && args.v.s + \"!\" == '''Ab, c!'''",
  "args.v.s.contains(',') && args.v.s.startsWith('A') && args.v.s.endsWith('c') && args.v.s.indexOf('b') == 1",
  "args.v.s.lowerAscii() == 'ab, c' && args.v.s.upperAscii() == 'AB, C' && ' a '.trim() == 'a'",
  "args.v.s.split(', ').join('-') == 'Ab-c' && ['a', 'b'].join() == 'ab'",
  "args.v.s.substring(4) == 'c' && args.v.s.substring(0, 1) == 'A'",
  "has(args.v.n) && args.v.?n.hasValue() && args.v.?x.or(args.v[?'n']).value() == 2 && args.v.?x.orValue(1) == 1",
  "[type(dyn(1)), type(''), type(true), type([]), type({}), type(null)] == [number, string, bool, list, map, null_type]",
  "string(2) + string(true) + string(duration('90s')) == '2true90s' && int('7') == int(7.9) && double('1.5') == double(1.5)",
  "now - timestamp('2026-03-04T00:00:00Z') > duration('5h') && timestamp(int(now)) + duration('1s') > now",
  "duration('1h') + now - duration('1h') == now && -duration('1m') + duration('3m') - duration('1m') == duration('60s')",
  `[${CLOCK.map((part) => `now.get${part}()`)}] == [2026, 2, 4, 3, 3, 62, 5, 6, 7, 89]`,
  "now.getHours('Asia/Tokyo') == 14 && now.getHours('-02:00') == 3 && duration('90m').getMinutes() == 90",
  "tool == 't' && subject.id == 'ada' && 'ops' in subject.groups && subject.attributes.level == constants.level",
  "facts.ok",
];

function expressions() {
  const scenario = { subject: { id: "ada", groups: ["ops"], attributes: { level: 3 } } };
  const calls = [
    ...callsTo("t", [{ n: 2, l: [1, 2, 3], s: "Ab, c" }], { scenario, facts: { ok: true } }),
    ...callsTo("t", [{ n: 5, l: [0], s: "other" }, {}]),
  ];
  const rules = EXPRESSIONS.map((expr, index) => asks(`e${index}`, { expr }));
  return publishing([tool("t")], rules, calls, { constants: { level: 3 } });
}

/** For each kind, its forms of pattern and then values. */
const KINDS = {
  path: [
    ["**", "src/**", "**/.env", "/etc/*", "*.ts", "src/**/a[*]", "C:/Work/**", "\\\\host\\share\\**"],
    ["src/x/a*", "a.ts", "A.TS", "/home/.env", ".env", "/etc/hosts", "../up", "~/x", "\\\\host\\share\\a", 7],
  ],
  url: [
    ["*", "https://example.com", "https://*.example.com/v1/**", "*://[::1]:*/a/*", "http://example.com:8080/a"],
    [
      "https://example.com/?k=1",
      "https://a.example.com/v1/b",
      "http://[::1]:9/a/b",
      "http://example.com:8080/a",
      "ftp://a.org/",
      "x",
    ],
  ],
  email: [
    ["*", "*@example.com", "ada@*.com", "ada+*@example.com"],
    ["ada@Example.com", "Ada+news@example.com", "ada+a@example.com", "bob@example.org", "a, b"],
  ],
  command: [
    ["**", "git", "git * origin", "git push ** --force", "echo 'a *'", 'echo "a b"'],
    [
      "git push origin --force",
      "sudo /bin/git x",
      "echo 'a *' > src/o",
      'echo "a b"; cat .env',
      "cat src/.env",
      'echo "a b"',
      "$X y",
      "ls (",
    ],
  ],
  operand: [["**/.env", "src/**"], []],
  account: [
    ["*", "acme/*", "7", "*/[*]"],
    ["acme/site", "ACME/*", "other", 7, null],
  ],
};

function resources() {
  const declaring = (name, ...declarations) => tool(name, {}, { resources: declarations });
  const declarable = Object.keys(KINDS).filter((kind) => kind !== "operand");
  const tools = [
    ...declarable.map((kind) => declaring(kind, { kind, from: "/v" })),
    declaring(
      "forms",
      { kind: "path", from: "/v/files/*", access: "write", optional: true },
      { kind: "path", from: "/v/folder", access: "read", default: "." },
      { kind: "account", from: "{/v/owner}/{/v/name}", case: "insensitive" },
    ),
  ];
  const rules = Object.entries(KINDS).flatMap(([kind, [patterns]]) => [
    ...patterns.flatMap((pattern, index) =>
      ["any", "all"].map((form) => asks(`${kind}-${form}-${index}`, { resource: { kind, [form]: [pattern] } })),
    ),
    asks(`${kind}-except`, { resource: { kind, any: [patterns[0]], except: patterns.slice(1) } }),
  ]);
  rules.push(asks("written", { resource: { kind: "path", any: ["**"], access: "write" } }));
  const workspaces = [{ root: "/w" }, { root: "C:\\Work", style: "windows" }, undefined];
  const calls = workspaces.flatMap((workspace) => [
    ...declarable.flatMap((kind) => callsTo(kind, KINDS[kind][1], { scenario: { workspace } })),
    ...callsTo("forms", [{ files: ["a", "b"], owner: "Acme", name: "x" }, {}], { scenario: { workspace } }),
  ]);
  return publishing(tools, rules, calls);
}

function predicates() {
  const paying = { capabilities: ["bank.pay"], effect: "destructive", risk: "critical" };
  const tools = [
    tool("pay", { type: "number" }, paying),
    tool("read", {}, { output: ["untrusted", { label: "private", when: { expr: "args.v == 2" } }] }),
    tool("write", {}, { capabilities: ["fs.write"], effect: "write", resources: [{ kind: "path", from: "/v" }] }),
    tool("outside"),
  ];
  const counters = [
    { id: "spent", tools: ["pay"], per: "subject", amount: "args.v", window: "24h", release_on_failure: true },
    { id: "same", tools: "*", per: "session", amount: 2, key: "string(args.v)", counts: "successes" },
  ];
  const conditions = [
    ...[{ capability: ["bank.pay"] }, { effect: ["write"] }, { risk: ["low"] }, { group: ["ops"] }],
    ...[{ assurance: ["high"] }, { auth_method: ["otp"] }, { mode: ["prompt"] }, { influence: ["private"] }],
    ...[{ counter: { id: "same", above: 3 } }, { counter: { id: "same", key: "'2'", below: 1 } }],
    { provenance: { argument: "/v", trust: ["user", "host"] } },
    { all: [{ any: [{ influence: ["untrusted", "unknown"] }, { group: ["x"] }] }, { not: { effect: ["read"] } }] },
  ];
  const approval = { count: 2, from: { groups: ["ops"] }, signed: true, each_time: true, ttl: "1h" };
  const secrets = { resource: { kind: "path", any: ["**/.env"] } };
  const rules = [
    ...conditions.map((when, index) => asks(`p${index}`, when, { shadow: index % 2 === 0 })),
    asks("large", { expr: "args.v > 5" }, { tools: ["pa*"], approval: { ...approval, show: { Sum: "args.v" } } }),
    asks("own", { risk: ["medium"] }, { approval: { from: "subject" }, max_intent_age: "5m", message: "Yours?" }),
    { id: "budget", effect: "deny", tools: ["pay"], when: { counter: { id: "spent", above: 10 } } },
    { id: "secrets", effect: "deny", when: secrets, on_opaque: "deny" },
  ];
  const subject = { id: "ada", groups: ["ops"] };
  const calls = [{}, { subject, assurance: "high", auth_methods: ["otp"], mode: "prompt" }, { mode: "read-only" }]
    .map((scenario) => ({ scenario }))
    .flatMap((session) => [
      ...callsTo("pay", [1, 1, 6, 6], { ...session, provenance: [{ argument: "/v", source: "user", verified: true }] }),
      ...callsTo("read", [1, 2, 2], session),
      ...callsTo("write", ["/w/a", "/w/.env", "~/a", "/etc/a"], session),
      ...callsTo("outside", [1], session),
    ]);
  const { configuration } = publishing(tools, rules, calls, {
    counters,
    ceiling: { tools: ["pay", "read", "w*"], capabilities: "*", resources: { path: ["/w/**"], url: "*" } },
    modes: ["allow", "prompt", "workspace-write"],
    authorization_ttl: "10m",
  });
  return { configuration: { ...configuration, capabilities: ["bank.pay"] }, calls };
}

const LONGEST = "a".repeat(LIMITS.pattern_length);

/** Each stands at the limit that it is named after. */
const AT_LIMITS = {
  tools: () =>
    publishing(
      times(LIMITS.tools, (index) => tool(`t${index}`)),
      [],
      callsTo(`t${LIMITS.tools - 1}`, [1]),
    ),
  rules: () =>
    publishing(
      [tool("t")],
      times(LIMITS.rules - 1, (index) => asks(`r${index}`, { expr: `args.v == ${index}` })),
      callsTo("t", [LIMITS.rules - 2, -1]),
    ),
  counters: () =>
    publishing([tool("t")], [asks("r", { counter: { id: "c0", above: 1 } })], callsTo("t", [1, 1, 1]), {
      counters: times(LIMITS.counters, (index) => ({ id: `c${index}`, tools: "*", per: "subject", window: "3660d" })),
    }),
  condition_depth: () => asking(nested(LIMITS.condition_depth - 1, (not) => ({ not }), { expr: "args.v == 1" })),
  condition_nodes: () =>
    asking({ any: [255, 254].map((count) => ({ any: times(count, (n) => ({ expr: `args.v == ${n + 2}` })) })) }),
  list_items: () => asking({ not: { group: times(LIMITS.list_items, (index) => `g${index}`) } }),
  quorum: () => asking({ expr: "args.v == 1" }, { approval: { count: LIMITS.quorum, ttl: "7d" } }),
  message_length: () => asking({ expr: "args.v == 1" }, { message: "m".repeat(LIMITS.message_length) }),
  cel_length: () =>
    asking({
      all: [
        `args.v in [${times(LIMITS.cel_length / 2 - 6, () => 1)}]`.padEnd(LIMITS.cel_length),
        `${"!".repeat(248)}true`,
      ].map((expr) => ({ expr })),
    }),
  pattern_length: () =>
    publishing(
      [
        tool("t", {}, { resources: [{ kind: "account", from: "/v" }] }),
        tool("enforced", { pattern: `[${LONGEST.slice(2)}]` }, { skip_unsupported_patterns: true }),
        tool("skipped", { pattern: `[${LONGEST.slice(1)}]` }, { skip_unsupported_patterns: true }),
      ],
      [
        asks("resource", { resource: { kind: "account", any: [LONGEST] } }),
        asks("matches", { expr: `args.v.matches('[${LONGEST.slice(2)}]')` }),
      ],
      ["t", "enforced", "skipped"].flatMap((name) => callsTo(name, [LONGEST, "b"])),
      { ceiling: { tools: "*", capabilities: "*", resources: { account: [LONGEST, "b"] } } },
    ),
  schema_nodes: () =>
    publishing(
      [
        tool("t", { prefixItems: times(LIMITS.schema_nodes - 2, () => ({ const: 1 })) }),
        tool("enforced", { pattern: "a{1000}".repeat(19) }, { skip_unsupported_patterns: true }),
        tool("skipped", { pattern: "a{1000}".repeat(21) }, { skip_unsupported_patterns: true }),
      ],
      [],
      ["t", "enforced", "skipped"].flatMap((name) => callsTo(name, [[1, 1], [1, 2], "b"])),
    ),
  json_depth: () => {
    const last = LIMITS.json_depth - 2;
    const chain = times(last + 1, (n) => [`d${n}`, n === last ? { const: 1 } : { $ref: `#/$defs/d${n + 1}` }]);
    const inputSchema = { properties: { v: { $ref: "#/$defs/d0" } }, $defs: Object.fromEntries(chain) };
    const rule = asks("r", { expr: "args.v == 1" }, { approval: { show: { Deep: "constants.deep" } } });
    const constants = { deep: nested(LIMITS.json_depth - 3, (inner) => [inner], 1) };
    return publishing([tool("t", {}, { inputSchema })], [rule], callsTo("t", [1, 2]), { constants });
  },
};

function asking(when, more = {}) {
  return publishing([tool("t")], [asks("r", when, more)], callsTo("t", [1, 2]));
}

/** Run from the repository's root. */
export function configurations(): Record<string, { configuration: unknown; calls: unknown[] }> {
  const folders = readdirSync("examples").map((name) => `examples/${name}`);
  return Object.fromEntries([
    ...folders.filter((folder) => existsSync(`${folder}/countersign.yaml`)).map((folder) => [folder, example(folder)]),
    ...Object.entries({ keywords, expressions, resources, predicates }).map(([name, make]) => [name, make()]),
    ...Object.entries(AT_LIMITS).map(([name, make]) => [`limit ${name}`, make()]),
  ]);
}
