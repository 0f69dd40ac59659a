/** A run's tools and policies, drawn at random. They are plain configuration, which the checker reads for itself. */

export const ACCOUNTS = ["rent", "food", "casino"];
export const AMOUNTS = [0.1, 40, 50, 51, 100, 100, 101, 300, 301];
/** Five of these pass any sum that a 64-bit row could be capped at, and each is within the limit on one amount. */
export const HUGE_AMOUNT = 9e14;

const tool = (name, effect, more = {}) => ({
  name,
  effect,
  capabilities: [effect === "read" ? "data.read" : "data.write"],
  inputSchema: {
    type: "object",
    required: ["amount", "order"],
    properties: {
      amount: { type: "number" },
      order: { type: "string" },
      to: { type: "string" },
      memo: { type: "string" },
    },
  },
  resources: [{ kind: "account", from: "/to" }],
  ...more,
});

export const TOOLS = [
  tool("pay.transfer", "write"),
  tool("pay.hold", "write"),
  tool("read", "read", { output: ["untrusted"] }),
  tool("erase", "destructive"),
];

export const MODES = ["prompt", "allow", "read-only", "danger-full-access"];

const TOOL_SETS = [["pay.*"], ["pay.*"], ["pay.transfer"], ["pay.transfer", "read"], "*"];
const FINANCE = { groups: ["finance"] };
const APPROVALS = [{}, {}, { each_time: true }, { from: "subject" }, { from: FINANCE }, { count: 2, from: FINANCE }];

export const duration = (ms) => ms && `${ms / 1000}s`;

/**
 * Two policies over the same counters, so that totals outlast a release. Most have a cap, a confirmation and a quorum, or
 * few runs would reach them. Any rule can stand beside those.
 */
export function drawPolicies(random, { authorizationMs, challengeMs }) {
  const counters = random.times(1, 3, (index) => drawCounter(random, index));
  const ttl = duration(challengeMs);
  const confirm = (fields, approval) => ({ effect: "confirm", ...fields, approval: { ...approval, ttl } });
  const above = (amount) => ({ tools: ["pay.transfer"], when: { expr: `args.amount > ${amount}` } });
  const cap = (counter) => ({
    effect: "deny",
    tools: random.pick([["pay.transfer"], ["pay.transfer"], counter.tools]),
    when: { counter: { id: counter.id, above: drawBound(random, counter) } },
  });
  const anyRule = () => {
    const fields = { tools: random.pick(TOOL_SETS), when: drawCondition(random, counters, 2) };
    const effect = random.weighted({ allow: 2, confirm: 3, deny: 2, shadow: 1 });
    if (effect === "confirm") return confirm(fields, random.pick(APPROVALS));
    if (effect === "allow") return { effect, ...fields };
    // Few calls are this large, so that a rule which is nearly always true does not deny all of a run.
    const when = random.chance(0.7) ? { all: [above(100).when, fields.when] } : fields.when;
    const on_opaque = random.pick([undefined, "deny"]);
    return { effect: "deny", ...fields, when, on_opaque, shadow: effect === "shadow" || undefined };
  };

  const shared = [
    { effect: "allow", tools: random.pick([["pay.*", "read"], ["pay.*", "read"], ["pay.*"], "*"]) },
    ...random.most([
      ...counters.map(cap),
      confirm(above(random.pick([50, 100])), {}),
      confirm(above(300), { count: 2, from: FINANCE }),
      { effect: "deny", tools: ["pay.*"], when: { resource: { kind: "account", any: ["casino"] } } },
    ]),
    ...random.times(0, 2, anyRule),
  ];
  return [[...shared, { effect: "deny", ...above(50) }, ...random.times(0, 1, anyRule)], shared].map((rules) => ({
    // A third of the runs have a tool that is observed under one policy, and enforced under the other.
    observe: counters.length === 3 && rules !== shared ? ["pay.transfer"] : undefined,
    modes: MODES,
    authorization_ttl: duration(authorizationMs),
    counters,
    rules: named(random.shuffled(rules)),
  }));
}

/** Finance may change a call's amount and account, and others its amount, unless the rule wants a yes each time. */
export function makeEditable(policies): void {
  for (const { approval } of policies.flatMap(({ rules }) => rules)) {
    if (approval && !approval.each_time) approval.editable = approval.from?.groups ? ["/amount", "/to"] : ["/amount"];
  }
}

/** The same policy with its rules, and their ids, the other way round. */
export function reversed(policy) {
  return { ...policy, rules: named(policy.rules.toReversed()) };
}

function named(rules) {
  return rules.map((rule, index) => ({ ...rule, id: `rule-${String.fromCharCode(97 + index)}` }));
}

function drawCounter(random, index: number) {
  const kind = random.weighted({ attempts: 4, released: 4, successes: 1 });
  return {
    id: `counter-${index}`,
    tools: random.pick(TOOL_SETS),
    per: random.pick(["subject", kind === "successes" ? "subject" : "tenant", "session"]),
    amount: random.chance(0.8) ? "args.amount" : undefined,
    key: random.chance(0.25) ? "args.order" : undefined,
    window: duration(random.pick([undefined, undefined, 5000, 60_000])),
    counts: kind === "successes" ? kind : undefined,
    release_on_failure: kind === "released" || undefined,
  };
}

function drawBound(random, { amount }): number {
  return random.pick(amount ? [200, 200, 500, 500, 3000, 1e15] : [2, 5, 20]);
}

function drawCondition(random, counters, depth: number) {
  const operand = () => drawCondition(random, counters, depth - 1);
  const counter = random.pick(counters);
  const leaves = [
    () => ({ expr: `args.amount > ${random.pick(AMOUNTS)}` }),
    () => ({ expr: random.pick(["args.order == 'a'", "args.order == 'a'", "facts.flag"]) }),
    () => ({ effect: [random.pick(["read", "write", "destructive"])] }),
    () => ({ group: ["finance"] }),
    () => ({ mode: [random.pick(MODES)] }),
    () => ({ influence: [random.pick(["untrusted", "unknown"])] }),
    () => ({ resource: { kind: "account", [random.pick(["any", "all"])]: [random.pick(ACCOUNTS)] } }),
    () => ({ counter: { id: counter.id, [random.pick(["above", "below"])]: drawBound(random, counter) } }),
  ];
  const branches = [
    () => ({ all: random.times(2, 3, operand) }),
    () => ({ any: random.times(1, 2, operand) }),
    () => ({ not: operand() }),
  ];
  return random.pick(depth > 0 && random.chance(0.5) ? branches : leaves)();
}
