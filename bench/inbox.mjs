// What it costs to list and answer challenges in a tenant that has ten open, and in one that has ten thousand.
import { setTimeout as sleep } from "node:timers/promises";
import { Countersign } from "../dist/client.js";

const SIZES = [10, 10_000];
const SAMPLES = 200;
const PER_SESSION = 50;
const EVERYTHING = { tools: "*", capabilities: "*", resources: "*" };

const configuration = {
  tools: [{ name: "pay", inputSchema: { type: "object" }, capabilities: ["data.write"], effect: "write" }],
  policy: { rules: ["allow", "confirm"].map((effect) => ({ id: effect, effect, tools: "*" })) },
};

async function tenantWith({ url, root_key }, open) {
  const { admin_key } = await new Countersign({ url, key: root_key }).createTenant({ id: `inbox-${open}` });
  const admin = new Countersign({ url, key: admin_key });
  await admin.publish(configuration);
  const client = async (fields) =>
    new Countersign({ url, key: (await admin.createKey({ name: "bench", ...fields })).key });
  const [host, approver] = [
    await client({ roles: ["host"] }),
    await client({ roles: ["approver"], principal: "grace" }),
  ];
  const session = (id) => host.openSession({ subject: { id }, intent: EVERYTHING });

  for (let made = 0; made < open; made += PER_SESSION) {
    const calls = Array.from({ length: Math.min(PER_SESSION, open - made) }, (_, n) => ({
      tool: "pay",
      arguments: { n },
    }));
    await (await session(`subject-${made}`)).authorizeBatch(calls);
  }
  return { open, approver, session: await session("asker"), listing: [], answering: [], announcing: [] };
}

async function timed(samples, work) {
  const start = performance.now();
  await work();
  samples.push(performance.now() - start);
}

/** Opens one more challenge, waits until it is listed, and answers it. */
async function sample(tenant, n) {
  const { approver, session } = tenant;
  await timed(tenant.listing, () => approver.listChallenges({ limit: 10 }));
  let listed;
  await timed(tenant.announcing, async () => {
    const { challenge } = await session.authorize("pay", { n });
    // The inbox numbers its challenges in order, and a cursor is such a number.
    const cursor = String(tenant.open + n);
    while (!listed) listed = (await approver.listChallenges({ cursor })).items.find(({ id }) => id === challenge.id);
  });
  await timed(tenant.answering, () => approver.respond(listed.id, { verdict: "approve", digest: listed.digest }));
  await session.authorize("pay", { n });
}

export async function measureInbox(server, spread) {
  const tenants = [];
  for (const open of SIZES) tenants.push(await tenantWith(server, open));
  // Lets the set-up's events drain.
  await sleep(8000);
  for (let n = 0; n < SAMPLES; n++) for (const tenant of tenants) await sample(tenant, n);
  return tenants.map(({ open, listing, answering, announcing }) => ({
    open,
    list_ms: spread(listing),
    answer_ms: spread(answering),
    announce_ms: spread(announcing),
  }));
}
