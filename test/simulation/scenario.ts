/** The tenant that a run plays in. Its `terms` are plain data, from which the checker makes its own model. */
import { ROOT_KEY } from "./platform/world.ts";
import { ACCOUNTS, drawPolicies, duration, TOOLS } from "./policies.ts";

/** In the arguments of every call. It must never be seen in the log or in an error. */
const MARKER = "s3cr3t-marker";

export function drawTerms(random) {
  const ttls = { authorizationMs: random.pick([3000, 60_000]), challengeMs: random.pick([10_000, 120_000]) };
  return {
    marker: MARKER,
    subjects: ["ada", "bob"].slice(0, random.between(1, 2)),
    /** Ada is in finance, but does not count toward a quorum for her own calls. */
    finance: ["ada", "fay", "gus"],
    outsider: "oli",
    tools: TOOLS,
    accounts: ACCOUNTS,
    /** A strict one and a lenient one. */
    policies: drawPolicies(random, ttls),
    ...ttls,
    leaseMs: random.pick([1000, 10_000]),
    grantUses: random.between(1, 2),
    shards: random.between(1, 3),
    /** A log seals itself after every batch, after a few, or never. */
    logBytes: random.pick([1, 60_000, 2 ** 30, 2 ** 30]),
    restores: random.chance(0.1),
    /** The runtime's retries of an alarm take 126 s. */
    fullDiskMs: random.chance(0.2) ? random.pick([3000, 170_000, 280_000]) : 0,
    reordersRules: random.chance(0.25),
  };
}

/** Makes the tenant and its keys, and publishes the policies as releases 1 and 2. */
export async function setUp(world, terms) {
  const post = async (bearer, path, body) => {
    const answer = await world.request({ step: "setUp" }, bearer, `POST /v1/${path}`, body);
    if (!answer) throw new Error(`The tenant could not be set up: ${world.history.entries.at(-1).text}`);
    return answer;
  };
  const tenant = { id: "acme", lease: duration(terms.leaseMs), audit_shards: terms.shards };
  const { admin_key: admin } = await post(ROOT_KEY, "tenants", tenant);
  for (const policy of terms.policies) await post(admin, "releases", { tools: terms.tools, policy });

  const key = (roles, more = {}) => post(admin, "keys", { name: roles[0], roles, ...more });
  return {
    admin,
    hosts: [await key(["host", "executor"]), await key(["host", "executor"])],
    approver: (await key(["approver"], { principal: terms.outsider })).key,
    relay: (await key(["relay"], { groups: ["finance"] })).key,
    auditor: (await key(["auditor"])).key,
  };
}
