// The rate of one tenant-wide counter, and what it costs the calls that it does not count.
import { setTimeout as sleep } from "node:timers/promises";
import { alternate, atLeast, number, printAims, printNotes, printTable, ratio, show, spread } from "../figures.mjs";
import { CONNECTIONS, complete, timed } from "../load.mjs";
import { configurationOf, TOOLS } from "../policy.mjs";
import { newTenant, startWorkers } from "../servers.mjs";
import { countersignTarget, DRAIN_SETTLE_SECONDS, openSessions, SUBJECTS, subjectIds } from "../targets.mjs";

const CALLS_FOR_EACH_SECOND = 300;
const OTHER = { name: "other", inputSchema: { type: "object" }, capabilities: ["data.write"], effect: "write" };

function withBudget(per, counted) {
  const { tools, policy, ...rest } = configurationOf();
  const counters = [{ id: "spent", tools: counted, per, amount: counted === TOOLS ? "args.amount" : 1, window: "24h" }];
  const cap = { id: "budget", effect: "deny", tools: counted, when: { counter: { id: "spent", above: 1e15 } } };
  return { ...rest, tools: [...tools, OTHER], policy: { ...policy, counters, rules: [...policy.rules, cap] } };
}

const CASES = [
  { name: "No counter", configuration: configurationOf() },
  { name: "A tenant's counter of another tool", configuration: withBudget("tenant", [OTHER.name]) },
  { name: "Each subject's counter", configuration: withBudget("subject", TOOLS) },
  { name: "One tenant's counter", configuration: withBudget("tenant", TOOLS) },
];

async function callsPerSecond(target, wanted) {
  let calls;
  const ms = await timed(async () => {
    calls = await complete(target, wanted);
  });
  await sleep(DRAIN_SETTLE_SECONDS * 1000);
  return (calls * 1000) / ms;
}

export async function measure({ rounds, seconds }, lab) {
  const calls = CALLS_FOR_EACH_SECOND * seconds;
  const targets = [];
  for (const { configuration } of CASES) {
    const tenant = await newTenant(await startWorkers(lab), configuration);
    targets.push(countersignTarget(tenant, await openSessions(tenant, subjectIds("timed"))));
    await callsPerSecond(targets.at(-1), calls);
  }
  const rates = await alternate(rounds, targets, (target) => callsPerSecond(target, calls));
  return {
    calls,
    cases: CASES.map(({ name }, n) => ({ name, calls_per_second: spread(rates[n]) })),
    aims: [
      atLeast(
        "The rate of calls that a tenant's counter does not count, of those with none",
        ratio(rates[1], rates[0]),
        0.95,
      ),
    ],
  };
}

export function print({ calls, cases, aims }) {
  printTable(
    ["Policy", "Calls a second"],
    cases.map(({ name, calls_per_second }) => [name, show(calls_per_second, 0)]),
  );
  printAims(aims);
  printNotes(
    `A round is ${number(calls)} calls that are authorized and consumed, on ${CONNECTIONS} connections over ${SUBJECTS} subjects.`,
    "Here the counter's object shares one thread with the Worker and every ledger.",
  );
}
