// What a call is billed for in all the objects together, from its decision until its ledger has forgotten it.
import { setTimeout as sleep } from "node:timers/promises";
import { alternate, atMost, number, printAims, printNotes, printTable, show, spread } from "../figures.mjs";
import { CONNECTIONS, complete, paced } from "../load.mjs";
import { configurationOf, TOOLS, withRecord } from "../policy.mjs";
import { AUDIT_DELAY_SECONDS, asDeployed, newTenant, serviceWorker, startWorkers } from "../servers.mjs";
import { bundle } from "../source.mjs";
import { countersignTarget, nextCall, openSessions, SUBJECTS, subjectIds } from "../targets.mjs";

/** Counts vary far less than times do. */
const MOST_ROUNDS = 3;
const CALLS_FOR_EACH_SECOND = 500;
const CLEAN_UP_MS = 120_000;
/** About what a model takes for a turn. */
const PAUSE_SECONDS = 3;
const KINDS = ["rows_written", "rows_read", "requests", "alarms"];

function withBudget({ tools, policy }) {
  const counter = { id: "spent", tools: TOOLS, per: "subject", amount: "args.amount", window: "24h" };
  const rule = { id: "budget", effect: "deny", tools: TOOLS, when: { counter: { id: "spent", above: 1e12 } } };
  return { tools, policy: { counters: [counter], rules: [...policy.rules, rule] } };
}

const CASES = [
  { name: "No outcome reported", configuration: configurationOf(), outcomes: false },
  { name: "No outcome reported, recorded", configuration: withRecord(configurationOf()), outcomes: false },
  { name: "With its outcome", configuration: configurationOf(), outcomes: true },
  { name: "With its outcome and a counter", configuration: withBudget(configurationOf()), outcomes: true },
  { name: "Paced, with its outcome", configuration: configurationOf(), outcomes: true, turns: 10 },
  { name: "Alone in its session, with its outcome", configuration: configurationOf(), outcomes: true, turns: 1 },
];

const ask = async ({ url }, what) => (await fetch(`${url}/meter/${what}`, { method: "POST" })).json();

/** Runs every alarm, however far ahead, until no object has one. */
async function finishChores(server) {
  for (const deadline = Date.now() + CLEAN_UP_MS; await ask(server, "skip"); await sleep(50)) {
    if (Date.now() > deadline) throw new Error("The objects never ran out of alarms.");
  }
}

/** In each turn every session runs one call through the client, as a model would. Answers with the number of calls. */
async function takeTurns(sessions, turns) {
  const run = (session, { tool, arguments: args, call_id }) => session.run(tool, args, { callId: call_id }, () => {});
  for await (const _ of paced(1 / PAUSE_SECONDS, turns * PAUSE_SECONDS)) {
    await Promise.all(sessions.map((session) => run(session, nextCall())));
  }
  return turns * SUBJECTS;
}

/** Answers with a function that gives a count for each call, in one class of object or in all. */
async function count(server, { configuration, outcomes, turns }, wanted) {
  const tenant = await newTenant(server, configuration);
  const ids = subjectIds("counted");
  // A subject's tables are made once in its life, so an earlier session does that.
  for (const session of await openSessions(tenant, ids)) await session.close();
  await finishChores(server);

  const before = await ask(server, "counts");
  const sessions = await openSessions(tenant, ids);
  const calls = await (turns
    ? takeTurns(sessions, turns)
    : complete(countersignTarget(tenant, sessions, { outcomes }), wanted));
  await Promise.all(sessions.map((session) => session.close()));
  await finishChores(server);
  const after = await ask(server, "counts");

  return (kind, classes = Object.keys(after)) =>
    classes.reduce((sum, name) => sum + after[name][kind] - before[name][kind], 0) / calls;
}

export async function measure({ rounds, seconds }, lab) {
  const server = await startWorkers(lab, [
    asDeployed(serviceWorker("countersign", await bundle("workers/metered.mjs"))),
  ]);
  const calls = CALLS_FOR_EACH_SECOND * seconds;
  const samples = await alternate(Math.min(rounds, MOST_ROUNDS), CASES, (each) => count(server, each, calls));
  if (server.complaints.length > 0) throw new Error("An object failed, so its counts cannot be trusted.");

  const cases = CASES.map(({ name }, n) => {
    const perCall = (...which) => spread(samples[n].map((counted) => counted(...which)));
    return {
      name,
      ...Object.fromEntries(KINDS.map((kind) => [kind, perCall(kind)])),
      ledger_rows_written: perCall("rows_written", ["Ledger"]),
      log_rows_written: perCall("rows_written", ["AuditLog"]),
    };
  });
  const withAim = cases.filter((_, n) => CASES[n].turns !== 1);
  const [plain, recorded] = samples.map((rounds) => rounds.map((counted) => counted("rows_written", ["Ledger"])));
  return {
    calls,
    cases,
    aims: [
      ...withAim.map(({ name, rows_written }) => atMost(`Rows written. ${name}`, rows_written, 8)),
      atMost("Rows that a record adds", spread(recorded.map((rows, n) => rows - plain[n])), 2),
    ],
  };
}

export function print({ calls, cases, aims }) {
  const table = (heading, keys) =>
    printTable(
      heading,
      cases.map((each) => [each.name, ...keys.map((key) => show(each[key], 2))]),
    );
  table(
    ["For each call", "Rows written", "In ledgers", "In the log"],
    ["rows_written", "ledger_rows_written", "log_rows_written"],
  );
  table(["For each call", "Rows read", "Requests to objects", "Alarms"], ["rows_read", "requests", "alarms"]);
  printAims(aims);
  printNotes(
    `${number(calls)} calls on ${CONNECTIONS} connections, in ${SUBJECTS} sessions that are opened, closed and swept within the count.`,
    "Rows are as SQLite's cursors report them, with indexes and deletes, and one more for each alarm that is set.",
    `The audit delay is ${AUDIT_DELAY_SECONDS} s, as deployed. At the end the clock is put forward until no alarm is left.`,
    `A paced session makes ten calls, ${PAUSE_SECONDS} s apart, through the client. A call that is alone bears all of its session's cost.`,
  );
}
