// Whether a subject's path grants make its calls dearer.
import { alternate, atMost, number, printAims, printNotes, printTable, ratio, show, spread } from "../figures.mjs";
import { connected } from "../load.mjs";
import { newTenant, startWorkers } from "../servers.mjs";
import { DRAIN_SETTLE_SECONDS, withReceipts } from "../targets.mjs";

const COUNTS = [10, 10_000];
const AT_ONCE = 10;
const CONFIGURATION = {
  tools: [
    {
      name: "read",
      inputSchema: { type: "object", properties: { path: { type: "string" } } },
      capabilities: ["fs.read"],
      effect: "read",
      resources: [{ kind: "path", from: "/path" }],
    },
  ],
  policy: { rules: ["allow", "confirm"].map((effect) => ({ id: effect, effect, tools: ["read"] })) },
};

const fileOf = (n) => `/w/src/package-${n}/index.ts`;

async function subjectWith({ admin, host }, count) {
  const subject = `with-${count}`;
  const grant = (n) => admin.grant("read", { subject, lifetime: "permanent", resources: { path: [fileOf(n)] } });
  for (let n = 0; n < count; n += AT_ONCE) await Promise.all(Array.from({ length: AT_ONCE }, (_, at) => grant(n + at)));
  const intent = { tools: "*", capabilities: "*", resources: "*" };
  const { token } = await host.openSession({ subject: { id: subject }, intent, calls_per_minute: 1_000_000 });
  return { count, token };
}

/** The mean time of a call that one of the grants lets through, in milliseconds. */
function timeCalls({ url, key }, { count, token }, seconds) {
  return connected(url, async (socket) => {
    let calls = 0;
    const began = performance.now();
    for (; performance.now() < began + 1000 * seconds; calls++) {
      const call = { tool: "read", arguments: { path: fileOf((calls * 7919) % count) }, consume: true };
      withReceipts(
        await socket.send({ path: "/v1/authorize", key, body: JSON.stringify({ session_token: token, ...call }) }),
      );
    }
    return (performance.now() - began) / calls;
  });
}

export async function measure({ rounds, seconds }, lab) {
  const tenant = await newTenant(await startWorkers(lab), CONFIGURATION);
  const subjects = [];
  for (const count of COUNTS) subjects.push(await subjectWith(tenant, count));
  for (const subject of subjects) await timeCalls(tenant, subject, DRAIN_SETTLE_SECONDS);
  const samples = await alternate(rounds, subjects, (subject) => timeCalls(tenant, subject, seconds));
  return {
    cases: COUNTS.map((count, n) => ({ count, ms: spread(samples[n]) })),
    aims: [
      atMost(`A call among ${number(COUNTS[1])} grants, of one among ${COUNTS[0]}`, ratio(samples[1], samples[0]), 1.5),
    ],
  };
}

export function print({ cases, aims }) {
  printTable(
    ["Path grants for the tool", "ms for each call"],
    cases.map(({ count, ms }) => [number(count), show(ms)]),
  );
  printAims(aims);
  printNotes("One connection. Each grant names one file, and every call needs one of them.");
}
