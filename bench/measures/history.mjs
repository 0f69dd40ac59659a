// Whether a subject's past makes its calls dearer.
import { randomBytes } from "node:crypto";
import { alternate, atMost, number, printAims, printNotes, printTable, ratio, show, spread } from "../figures.mjs";
import { CONNECTIONS, connected, throughput } from "../load.mjs";
import { configurationOf, TOOLS } from "../policy.mjs";
import { newTenant, startWorkers } from "../servers.mjs";
import { countersignTarget, DRAIN_SETTLE_SECONDS, openSessions } from "../targets.mjs";

const PAST_CALLS = 100_000;
const GRANTS = 1000;

/** On one connection: batches on many would outrun one ledger's drain, and it would refuse them. */
function addCalls(tenant, sessions) {
  const { url, exchange } = countersignTarget(tenant, sessions, { batch: 50 });
  return connected(url, async (socket) => {
    for (let made = 0; made < PAST_CALLS; ) made += await exchange(socket);
  });
}

/** Half allow and half deny, evenly over the tools that are called, and each for one request that never comes. */
async function addGrants({ admin }, subject) {
  for (let n = 0; n < GRANTS; n++) {
    const terms = { subject, lifetime: "permanent", request_digest: randomBytes(32).toString("base64url") };
    await admin[n < GRANTS / 2 ? "grant" : "deny"](TOOLS[n % TOOLS.length], terms);
  }
}

export async function measure({ rounds, seconds }, lab) {
  const tenant = await newTenant(await startWorkers(lab), configurationOf());
  // The session stays open, so the ledger forgets none of its calls.
  const old = await openSessions(tenant, ["old"]);
  console.error(`  making ${number(PAST_CALLS)} calls and ${number(GRANTS)} grants`);
  await addCalls(tenant, old);
  await addGrants(tenant, "old");
  // The past finishes draining, while a third subject warms up the path of single calls.
  const warming = countersignTarget(tenant, await openSessions(tenant, ["warming"]));
  await throughput(warming, { warmUp: 0, seconds: DRAIN_SETTLE_SECONDS });

  const cases = [
    { name: "A new subject", sessions: (round) => openSessions(tenant, [`new-${round}`]) },
    { name: `One with ${number(PAST_CALLS)} calls and ${number(GRANTS)} grants`, sessions: () => old },
  ];
  // One subject's backlog starts a drain about once a second, so a short warm-up will do.
  const samples = await alternate(rounds, cases, async ({ sessions }, round) => {
    const target = countersignTarget(tenant, await sessions(round));
    return 1e6 / (await throughput(target, { warmUp: 1, seconds: seconds / 2 }));
  });
  return {
    cases: cases.map(({ name }, n) => ({ name, us: spread(samples[n]) })),
    aims: [atMost("The cost with a past, of that without", ratio(samples[1], samples[0]), 1.2)],
  };
}

export function print({ cases, aims }) {
  printTable(
    [`One subject, ${CONNECTIONS} connections`, "µs for each receipt"],
    cases.map(({ name, us }) => [name, show(us)]),
  );
  printAims(aims);
  printNotes(
    "Half the grants allow and half deny. They are about the tools that are called, but about other requests.",
  );
}
