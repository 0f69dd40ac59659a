/** A run of its own, in which hosts decide reads by themselves while their authority is taken away, under faults. */
import { EVERYTHING, library } from "../fixtures.ts";
import { startFaults } from "./faults.ts";
import { ORIGIN, World } from "./platform/world.ts";
import { setUp } from "./scenario.ts";

const SETTLE_MS = 200_000;
const AGENTS = ["ada", "ada", "bob"];

const LABELLED = library();
LABELLED.tools[0].output = ["untrusted"];

const denyLook = (more) => ({ effect: "deny", lifetime: "permanent", tool: "look", ...more });

/** What each change sends, and the reads that it stops. The last stops none, and gives `look` a label. */
const CHANGES = {
  "a release": () => [
    "POST /v1/releases",
    library({ rules: [{ id: "no", effect: "deny", tools: ["look"] }] }),
    ({ tool }) => tool === "look",
  ],
  "a freeze": () => ["PUT /v1/freeze", { frozen: true }, () => true],
  "a close": ([{ id }]) => [`DELETE /v1/sessions/${id}`, undefined, ({ session }) => session === id],
  "a subject's deny grant": () => [
    "POST /v1/grants",
    denyLook({ subject: "ada" }),
    ({ tool, subject }) => tool === "look" && subject === "ada",
  ],
  "a tenant's deny grant": () => ["POST /v1/grants", denyLook(), ({ tool }) => tool === "look"],
  "a new label": () => ["POST /v1/releases", LABELLED, () => false],
};

export const LOCAL_CHANGES = Object.keys(CHANGES);

export async function simulateLocalReads(product, seed: number) {
  const world = new World(product, seed);
  const { clock, random } = world;
  const run = { change: random.pick(LOCAL_CHANGES), leaseMs: random.pick([1000, 10_000]), calls: [] };
  const insist = async (attempt) => {
    for (;;) {
      const answer = await attempt().catch(() => undefined);
      if (answer) return answer;
      await clock.sleep(500);
    }
  };

  const story = async () => {
    const { tools, policy } = library();
    const terms = { leaseMs: run.leaseMs, shards: 1, tools, policies: [policy], outsider: "oli" };
    const keys = await setUp(world, terms);
    const [{ key }] = keys.hosts;
    const local = product.localReads();
    const client = new product.Countersign({
      url: ORIGIN,
      key,
      local,
      fetch: world.fetchFor(() => ({ step: "authorize" })),
    });
    const sessions = [];
    for (const id of AGENTS) sessions.push(await client.openSession({ subject: { id }, intent: EVERYTHING }));

    const stopFaults = startFaults(world);
    let endsAt = Infinity;
    const change = async () => {
      await clock.sleep(random.span(200, 8000));
      const [route, body, stops] = CHANGES[run.change](sessions);
      await insist(() => world.request({ step: "change" }, route.includes("sessions") ? key : keys.admin, route, body));
      Object.assign(run, { stops, changedAt: clock.now });
      endsAt = clock.now + 2 * run.leaseMs + 2000;
    };
    const work = async (session, index) => {
      for (let n = 0; clock.now < endsAt; n++) {
        const tool = random.weighted({ look: 12, mail: index === 0 ? 0 : 1, pay: 2 });
        const call = { session: session.id, subject: AGENTS[index], id: `c${n}`, tool };
        const execute = (_, { local }) => void run.calls.push({ ...call, local, ranAt: clock.now });
        await session.run(tool, {}, { callId: call.id }, execute).catch(() => {});
        await clock.sleep(random.span(20, run.leaseMs));
      }
    };
    await Promise.all([change(), ...sessions.map(work)]);
    await stopFaults();

    // Nothing is flushed: the client must send what is left by itself.
    await clock.sleep(SETTLE_MS);
    for (const object of world.objects.values()) object.evict();
    await Promise.all(Array.from(world.objects.values(), (object) => object.call("wake", [])));
    await clock.sleep(SETTLE_MS);
    run.log = [];
    for (let query = "limit=1000"; query; ) {
      const { items, cursor } = await world.request({ step: "readLog" }, keys.auditor, `GET /v1/audit/events?${query}`);
      run.log.push(...items);
      query = cursor && `limit=1000&cursor=${encodeURIComponent(cursor)}`;
    }
  };
  try {
    await clock.run(story());
  } finally {
    world.close();
  }
  const jumped = world.history.of("fault").some(({ fault }) => fault === "clock jumped");
  const crashes = world.history.of("throw").map(({ text }) => `no crash: ${text}`);
  return { ...run, violations: [...crashes, ...check(run, jumped)] };
}

function check({ change, leaseMs, calls, stops, changedAt, log }, jumped: boolean): string[] {
  const violations = [];
  const breaks = (what, { id, tool }, how) => violations.push(`local ${what}: ${id} (${tool}) ${how}`);
  const labelsOf = (tool, release) => tool === "mail" || (tool === "look" && change === "a new label" && release > 1);

  for (const call of calls) {
    const own = log.filter(({ session }) => session === call.session);
    const decisions = own.filter(({ call_id, decision_id, outcome }) => call_id === call.id && decision_id && outcome);
    const earlier = calls.slice(0, calls.indexOf(call)).filter(({ session }) => session === call.session);
    const bringsLabel = ({ id, tool }) =>
      tool === "mail" || own.some((event) => event.local && event.call_id === id && labelsOf(tool, event.release));
    if (call.tool === "pay" && earlier.some(bringsLabel)) breaks("labels", call, "ran after an untrusted read");
    if (!call.local) continue;

    if (call.tool === "pay") breaks("lease", call, "is a write");
    if (stops(call) && call.ranAt >= changedAt + leaseMs) breaks("lease", call, `ran a lease after ${change}`);
    const isLabelled = own.some(({ labels, time }) => labels?.includes("untrusted") && Date.parse(time) <= call.ranAt);
    const needsLabel = labelsOf(call.tool, call.ranAt >= changedAt + leaseMs ? 2 : 1);
    if (needsLabel && !isLabelled) breaks("labels", call, "ran before its session had its label");

    // A closed session is forgotten after five minutes, which only a jump of the clock can pass here.
    const mayBeForgotten = jumped && change === "a close" && stops(call);
    if (decisions.length > 1 || (decisions.length === 0 && !mayBeForgotten))
      breaks("record", call, `is logged ${decisions.length} times`);
    if (decisions.some(({ local, disputed, outcome }) => !local || (outcome !== "allow" && !disputed)))
      breaks("record", call, "is not marked");
    const isExplained = stops(call) || change === "a new label";
    if (!isExplained && decisions.some(({ disputed }) => disputed)) breaks("record", call, "is disputed for nothing");
  }
  return violations;
}
