// What it costs to list and answer challenges in a tenant that has ten open, and in one that has ten thousand.
import { setTimeout as sleep } from "node:timers/promises";
import { Countersign } from "../../dist/client.js";
import { number, printTable, show, spread } from "../figures.mjs";
import { timed } from "../load.mjs";
import { EVERYTHING } from "../policy.mjs";
import { newTenant, startWorkers } from "../servers.mjs";

const SIZES = [10, 10_000];
const SAMPLES = 200;
const PER_SESSION = 50;

const configuration = {
  tools: [{ name: "pay", inputSchema: { type: "object" }, capabilities: ["data.write"], effect: "write" }],
  policy: { rules: ["allow", "confirm"].map((effect) => ({ id: effect, effect, tools: "*" })) },
};

async function tenantWith(server, open) {
  const { url, host, keyFor } = await newTenant(server, configuration);
  const approver = new Countersign({ url, key: await keyFor({ roles: ["approver"], principal: "grace" }) });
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

/** Opens one more challenge, waits until it is listed, and answers it. */
async function sample(tenant, n) {
  const { approver, session } = tenant;
  tenant.listing.push(await timed(() => approver.listChallenges({ limit: 10 })));
  let listed;
  const announce = async () => {
    const { challenge } = await session.authorize("pay", { n });
    // The inbox numbers its challenges in order, and a cursor is such a number.
    const cursor = String(tenant.open + n);
    while (!listed) listed = (await approver.listChallenges({ cursor })).items.find(({ id }) => id === challenge.id);
  };
  tenant.announcing.push(await timed(announce));
  tenant.answering.push(await timed(() => approver.respond(listed.id, { verdict: "approve", digest: listed.digest })));
  await session.authorize("pay", { n });
}

export async function measure(_, lab) {
  const server = await startWorkers(lab);
  const tenants = [];
  for (const open of SIZES) tenants.push(await tenantWith(server, open));
  // Lets the set-up's events drain.
  await sleep(8000);
  for (let n = 0; n < SAMPLES; n++) for (const tenant of tenants) await sample(tenant, n);
  const cases = tenants.map(({ open, listing, answering, announcing }) => ({
    open,
    list_ms: spread(listing),
    answer_ms: spread(answering),
    announce_ms: spread(announcing),
  }));
  return { cases };
}

export function print({ cases }) {
  printTable(
    ["Open challenges", "List ten, ms", "Answer one, ms", "Proposed to listed, ms"],
    cases.map(({ open, list_ms, answer_ms, announce_ms }) => [
      number(open),
      ...[list_ms, answer_ms, announce_ms].map((ms) => show(ms, 1)),
    ]),
  );
}
