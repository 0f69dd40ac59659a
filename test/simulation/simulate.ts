import { check } from "./checker/check.ts";
import { restoreOne, startFaults } from "./faults.ts";
import { World } from "./platform/world.ts";
import { drawTerms, setUp } from "./scenario.ts";
import { Workload } from "./workload.ts";

/** Longer than the slowest message and several of the longest waits between two tries to drain. */
const SETTLE_MS = 300_000;

/** Plays one seed, and holds what happened against the promises. */
export async function simulate(product, seed: number) {
  const world = new World(product, seed);
  const { clock, random, history } = world;
  const terms = drawTerms(random);
  const run = { seed, terms, history };
  product.LIMITS.log_bytes = terms.logBytes;

  const story = async () => {
    const keys = await setUp(world, terms);
    const workload = new Workload(world, terms, keys);
    const stopFaults = startFaults(world);
    const [restoredAt] = await Promise.all([terms.restores && restoreOne(world), workload.run()]);
    stopFaults();

    await clock.sleep(SETTLE_MS);
    const settled = { at: clock.now, log: await readLog(world, keys) };
    await stirChains(world, terms, keys);
    await clock.sleep(SETTLE_MS);
    Object.assign(run, { calls: workload.calls, restoredAt, settled, log: await readLog(world, keys) });
  };
  try {
    await clock.run(story());
  } finally {
    world.close();
  }
  return { ...run, violations: check(run) };
}

/** Adds an event to every chain. Any that was stuck in an outbox, with nobody waiting for it, comes out with this one. */
async function stirChains(world, { subjects }, { admin, hosts }) {
  const intent = { tools: "*", capabilities: "*", resources: "*" };
  for (const id of subjects) {
    await world.request({ step: "openSession" }, hosts[0].key, "POST /v1/sessions", { subject: { id }, intent });
  }
  await world.request({ step: "freeze" }, admin, "PUT /v1/freeze", { frozen: true });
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
