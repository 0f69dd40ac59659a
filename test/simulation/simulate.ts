import { check } from "./checker/check.ts";
import { fillDisk, restoreOne, startFaults } from "./faults.ts";
import { checkForgetting, forget } from "./forgetting.ts";
import { simulateLocalReads } from "./local-reads.ts";
import { World } from "./platform/world.ts";
import { makeEditable, reversed } from "./policies.ts";
import { drawTerms, setUp } from "./scenario.ts";
import { Workload } from "./workload.ts";

/** Longer than the longest wait between two tries to drain, and then the time for which an alarm may be late. */
const SETTLE_MS = 160_000;
/** Time for an object that was asked something to send its backlog. */
const DRAIN_MS = 30_000;

const FORGETTING_EVERY = 4;
/** These runs have the longest audit delay, and the others none. */
const DELAYED_EVERY = 3;
const LOCAL_READS_EVERY = 4;

const ALARM_FAULTS = ["alarm given up", "alarm put off", "alarm dropped"];
const EVERYTHING = { tools: "*", capabilities: "*", resources: "*" };

/** Plays one seed, and holds what happened against the promises. */
export async function simulate(product, seed: number) {
  const world = new World(product, seed);
  const { clock, random, history } = world;
  const terms = drawTerms(random);
  if (!product.canObserve) for (const policy of terms.policies) policy.observe = undefined;
  if (product.canEdit) makeEditable(terms.policies);
  for (const counter of product.Counter ? [] : terms.policies[0].counters)
    if (counter.per === "tenant") counter.per = "subject";
  if (seed % DELAYED_EVERY === 0) world.auditDelaySeconds = product.LIMITS.audit_delay_seconds ?? 0;
  terms.auditDelayMs = world.auditDelaySeconds * 1000;
  const run = { seed, terms, history };
  product.LIMITS.log_bytes = terms.logBytes;

  const met = (...faults) => history.of("fault").some(({ fault }) => faults.includes(fault));
  let [violations, forgotten] = [[], undefined];
  const story = async () => {
    const keys = await setUp(world, terms);
    const workload = new Workload(world, terms, keys);
    const stopFaults = startFaults(world);
    const [restoredAt] = await Promise.all([
      terms.restores && restoreOne(world),
      terms.fullDiskMs && fillDisk(world, terms.fullDiskMs),
      workload.run(6),
    ]);
    if (terms.fullDiskMs && random.chance(0.5)) await workload.run(2);
    await stopFaults();

    await clock.sleep(SETTLE_MS);
    // Nothing can wake an object that has no alarm. Every other must drain by itself.
    if (met(...ALARM_FAULTS)) await readFromEach(world, terms, keys);
    await clock.sleep(DRAIN_MS);
    const settled = { at: clock.now, log: await readLog(world, keys) };

    if (terms.reordersRules) await decideInBothOrders(world, terms, keys, [...workload.calls.values()]);
    await stirChains(world, terms, keys);
    await clock.sleep(SETTLE_MS);
    // An alarm that was dropped long before its time is not overdue until now.
    if (met("alarm dropped")) await readFromEach(world, terms, keys).then(() => clock.sleep(DRAIN_MS));
    const usage = product.Counter && (await world.request({ step: "usage" }, keys.admin, "GET /v1/counters"))?.items;
    Object.assign(run, { calls: workload.calls, usage, restoredAt, settled, log: await readLog(world, keys) });
    violations = check(run);
    const forgets = product.canForget && seed % FORGETTING_EVERY === 0 && !restoredAt;
    if (forgets) forgotten = await forget(world, terms, keys);
  };
  try {
    await clock.run(story());
  } finally {
    world.close();
  }
  if (forgotten) violations.push(...(await checkForgetting(forgotten)));
  const local =
    product.localReads && seed % LOCAL_READS_EVERY === 1 ? await simulateLocalReads(product, seed) : undefined;
  return { ...run, forgotten, local, violations: [...violations, ...(local?.violations ?? [])] };
}

/** The least use of each ledger, and of the tenant for its head: a read, which records nothing. */
async function readFromEach(world, { subjects }, { admin }) {
  for (const id of subjects) await world.request({ step: "listGrants" }, admin, `GET /v1/grants?subject=${id}`);
}

/** Dry runs of some of the run's calls under a policy, and then under the same rules in reverse. */
async function decideInBothOrders(world, { tools, policies, subjects, leaseMs }, { admin, hosts: [host] }, calls) {
  await world.request({ step: "freeze" }, admin, "PUT /v1/freeze", { frozen: false });
  await world.clock.sleep(leaseMs);
  const session = await openSession(world, host, subjects[0]);
  const samples = world.random.shuffled(calls).slice(0, 5);
  for (const policy of [policies[0], reversed(policies[0])]) {
    await world.request({ step: "release" }, admin, "POST /v1/releases", { tools, policy });
    await world.clock.sleep(leaseMs);
    for (const call of samples) {
      const body = { session_token: session?.token, tool: call.tool, arguments: call.arguments, facts: call.facts };
      await world.request({ step: "evaluate", call }, host.key, "POST /v1/evaluate", body);
    }
  }
}

/** Adds an event to every chain. Any that was stuck in an outbox, with nobody waiting for it, comes out with this one. */
async function stirChains(world, { subjects }, { admin, hosts }) {
  for (const id of subjects) await openSession(world, hosts[0], id);
  await world.request({ step: "freeze" }, admin, "PUT /v1/freeze", { frozen: true });
}

function openSession(world, host, id: string) {
  return world.request({ step: "openSession" }, host.key, "POST /v1/sessions", { subject: { id }, intent: EVERYTHING });
}

async function readLog(world, { auditor }) {
  const events = [];
  for (let query = "limit=1000"; query; ) {
    const page = await world.request({ step: "readLog" }, auditor, `GET /v1/audit/events?${query}`);
    if (!page) throw new Error(`The log could not be read: ${world.history.entries.at(-1).text}`);
    events.push(...page.items);
    query = page.cursor && `limit=1000&cursor=${encodeURIComponent(page.cursor)}`;
  }
  return events;
}
