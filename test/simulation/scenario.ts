/** The tenant that a run plays in. Its `terms` are plain numbers and names, from which the checker makes its own model. */
import { ROOT_KEY } from "./platform/world.ts";

/** In the arguments of every call. It must never be seen in the log or in an error. */
const MARKER = "s3cr3t-marker";

export function drawTerms(random) {
  return {
    marker: MARKER,
    subjects: ["ada", "bob"].slice(0, random.between(1, 2)),
    /** Ada is in finance, but does not count toward a quorum for her own calls. */
    finance: ["ada", "fay", "gus"],
    outsider: "oli",
    tools: ["pay", "read", "erase"],
    accounts: ["rent", "food", "casino"],
    confirmAbove: 100,
    quorumAbove: 300,
    /** The strict policy denies what is above this, and the lenient one does not. */
    strictAbove: 50,
    budget: random.pick([200, 500, 3000]),
    windowMs: random.pick([undefined, 5000, 60_000]),
    leaseMs: random.pick([1000, 10_000]),
    authorizationMs: random.pick([3000, 60_000]),
    challengeMs: random.pick([10_000, 120_000]),
    grantUses: random.between(1, 2),
    shards: random.between(1, 3),
    /** A log seals itself after every batch, after a few, or never. */
    logBytes: random.pick([1, 60_000, 2 ** 30, 2 ** 30]),
    restores: random.chance(0.1),
  };
}

const duration = (ms) => ms && `${ms / 1000}s`;

/** No rule allows `erase`. */
export function configuration(terms, strict: boolean) {
  const tool = (name, effect, properties, more = {}) => ({
    name,
    effect,
    capabilities: [`data.${effect}`],
    inputSchema: { type: "object", properties: { memo: { type: "string" }, ...properties } },
    ...more,
  });
  const rule = (id, effect, when, more = {}) => ({ id, effect, tools: ["pay"], when, ...more });
  const above = (amount) => ({ expr: `args.amount > ${amount}` });
  const ttl = duration(terms.challengeMs);
  const payment = { to: { type: "string" }, amount: { type: "number" } };

  return {
    tools: [
      tool("pay", "write", payment, { resources: [{ kind: "account", from: "/to" }] }),
      tool("read", "read"),
      tool("erase", "write"),
    ],
    policy: {
      modes: ["prompt", "read-only", "danger-full-access"],
      authorization_ttl: duration(terms.authorizationMs),
      counters: [
        { id: "spend", tools: ["pay"], amount: "args.amount", per: "subject", window: duration(terms.windowMs) },
      ],
      rules: [
        { id: "usual", effect: "allow", tools: ["pay", "read"] },
        rule("large", "confirm", above(terms.confirmAbove), { approval: { ttl } }),
        rule("huge", "confirm", above(terms.quorumAbove), {
          approval: { count: 2, from: { groups: ["finance"] }, ttl },
        }),
        rule("casino", "deny", { resource: { kind: "account", any: ["casino"] } }),
        rule("budget", "deny", { counter: { id: "spend", above: terms.budget } }),
        ...(strict ? [rule("strict", "deny", above(terms.strictAbove))] : []),
      ],
    },
  };
}

/** Makes the tenant and its keys, and publishes the strict policy as release 1 and the lenient one as release 2. */
export async function setUp(world, terms) {
  const post = async (bearer, path, body) => {
    const answer = await world.request({ step: "setUp" }, bearer, `POST /v1/${path}`, body);
    if (!answer) throw new Error(`The tenant could not be set up: ${world.history.entries.at(-1).text}`);
    return answer;
  };
  const tenant = { id: "acme", lease: duration(terms.leaseMs), audit_shards: terms.shards };
  const { admin_key: admin } = await post(ROOT_KEY, "tenants", tenant);
  for (const strict of [true, false]) await post(admin, "releases", configuration(terms, strict));

  const key = (roles, more = {}) => post(admin, "keys", { name: roles[0], roles, ...more });
  return {
    admin,
    hosts: [await key(["host", "executor"]), await key(["host", "executor"])],
    approver: (await key(["approver"], { principal: terms.outsider })).key,
    relay: (await key(["relay"], { groups: ["finance"] })).key,
    auditor: (await key(["auditor"])).key,
  };
}
