// How long an agent waits for authorization in a whole session, through the real client, beside the peers over HTTP.
import { setTimeout as sleep } from "node:timers/promises";
import { Countersign, Denied } from "../../dist/client.js";
import { localReads } from "../../dist/local/index.js";
import { alternate, number, printAims, printNotes, printTable, ratio, show, spread, under } from "../figures.mjs";
import { timed } from "../load.mjs";
import { EVERYTHING } from "../policy.mjs";
import { startRetailPeers } from "../retail/peers.mjs";
import { readRetail } from "../retail/sessions.mjs";
import { newTenant, startWorkers } from "../servers.mjs";

export const needsOption = "retail";

/** With a delay the servers are mostly idle, so several sessions run at once to save time. */
const NETWORKS = [
  { label: "On loopback", delayMs: 0, atOnce: 1, aim: 1 },
  { label: "With 30 ms", delayMs: 30, atOnce: 8, aim: 0.4 },
];
const SESSIONS_PER_SECOND = 16;
const NOT_FOUND = new Error("There is no such record.");

/** Everybody's HTTP client: Node's `fetch`, which keeps its connections open, with half of the delay each way. */
function fetchOver({ delayMs }) {
  if (delayMs === 0) return fetch;
  return async (url, init) => {
    await sleep(delayMs / 2);
    const response = await fetch(url, init);
    await sleep(delayMs / 2);
    return response;
  };
}

// A contender's `connect(fetch)` gives an `open(name)`, which gives a session. That has a `call`, which answers with the
// outcome and the milliseconds that were a person's, and may have an `end`.

function peerContender({ name, url, request, outcomeOf }) {
  const connect = (fetch) => (id) => ({
    async call(call) {
      const { path, body } = request({ subject: { id, groups: ["customer"] } }, call);
      const response = await fetch(url + path, {
        method: "POST",
        headers: { "Content-Type": "application/json" },
        body,
      });
      return { outcome: outcomeOf(await response.text()), personMs: 0 };
    },
  });
  return { name, connect, asks: true };
}

/** A read that may not be local goes to the service and brings a new lease, as one does after its lease has lapsed. */
function ourContender(name, { url, key, relayKey }, { local, cold, lapses, asks = true } = {}) {
  let strangers = 0;
  const connect = (fetch) => {
    const newHost = () => new Countersign({ url, key, fetch, local: local && localReads() });
    const [warm, relay] = [newHost(), new Countersign({ url, key: relayKey, fetch })];
    return async (id) => {
      const subject = { id: `${name} ${cold ? strangers++ : id}` };
      const session = await (cold ? newHost() : warm).openSession({ subject, intent: EVERYTHING });
      const customer = { relay, approver: subject };
      return {
        call: (call) => run(session, customer, call, lapses && call.followsPause ? false : undefined),
        end: () => session.flush(),
      };
    };
  };
  return { name, connect, asks };
}

/** A person's time runs until they send their yes. From then on, the agent waits for Countersign again. */
async function run(session, { relay, approver }, { tool, arguments: args, facts, outcome: ended }, local) {
  const result = { outcome: "allow", personMs: 0 };
  const failed = new AbortController();
  const approve = async (id) => {
    const start = performance.now();
    const { digest } = await relay.getChallenge(id);
    Object.assign(result, { outcome: "confirm", personMs: performance.now() - start });
    await relay.respond(id, { verdict: "approve", digest, approver });
  };
  const onChallenge = ({ id }) => void approve(id).catch((error) => failed.abort(error));
  const execute = () => (ended === "failed" ? Promise.reject(NOT_FOUND) : undefined);
  try {
    await session.run(tool, args, { facts, local, onChallenge, signal: failed.signal }, execute);
  } catch (error) {
    if (error instanceof Denied) result.outcome = "deny";
    else if (error !== NOT_FOUND) throw error;
  }
  return result;
}

/** The milliseconds that one session waits. A turn's calls are made together, and the tools take no time. */
async function converse({ name, asks }, open, turns) {
  let session;
  let waited = await timed(async () => {
    session = await open(turns[0][0].session);
  });
  for (const calls of turns) {
    const start = performance.now();
    const wait = async (call) => {
      const { outcome, personMs } = await session.call(call);
      expectOutcome(name, call, outcome, asks);
      return performance.now() - start - personMs;
    };
    waited += Math.max(...(await Promise.all(calls.map(wait))));
  }
  await session.end?.();
  return waited;
}

function expectOutcome(name, { tool, session, expected }, outcome, asks = true) {
  if (outcome === (expected === "confirm" && !asks ? "allow" : expected)) return;
  throw new Error(`${name} says ${outcome}, not ${expected}, to ${tool} in ${session}.`);
}

async function inParallel(items, atOnce, work) {
  const waiting = items.values();
  const worker = async () => {
    for (const item of waiting) await work(item);
  };
  await Promise.all(Array.from({ length: atOnce }, worker));
}

/** Throws unless Countersign and the peers give each probe its expected outcome, and every rule has fired. */
async function checkAgreement({ host }, { policy }, peers, probes) {
  const session = await host.openSession({ subject: { id: "probe" }, intent: EVERYTHING });
  const others = peers.map(({ name, connect }) => ({ name, session: connect(fetch)("probe") }));
  const fired = new Set();
  await inParallel(probes, 4, async (call) => {
    const { outcome, reasons } = await session.evaluate(call.tool, call.arguments, { facts: call.facts });
    expectOutcome("Countersign", call, outcome);
    for (const { rule } of reasons) fired.add(rule);
    for (const { name, session } of others) expectOutcome(name, call, (await session.call(call)).outcome);
  });
  const idle = policy.rules.find(({ id, shadow }) => !shadow && !fired.has(id));
  if (idle) throw new Error(`No call made the rule ${idle.id} fire.`);
}

export async function measure({ rounds, seconds, retail }, lab) {
  const { configurations, sessions: all, probes } = await readRetail(retail);
  const sessions = all.slice(0, SESSIONS_PER_SECOND * seconds);
  const server = await startWorkers(lab);
  const tenantWith = async (configuration) => {
    const tenant = await newTenant(server, configuration);
    return { ...tenant, relayKey: await tenant.keyFor({ roles: ["relay"] }) };
  };
  const [counted, stateless, unasked] = await Promise.all(Object.values(configurations).map(tenantWith));
  const started = await startRetailPeers(lab, configurations.stateless);
  const peers = started.filter(({ skipped }) => !skipped).map(peerContender);
  await checkAgreement(stateless, configurations.stateless, peers, probes);

  const headline = ourContender("Local reads", stateless, { local: true });
  const contenders = [
    ...peers,
    ourContender("The service decides, and keeps the history", counted),
    ourContender("The service decides", stateless),
    headline,
    ourContender("Local reads, a new client and subject", stateless, { local: true, cold: true }),
    ourContender("Local reads, a lease that lapses at each pause", stateless, { local: true, lapses: true }),
    ourContender("Local reads, and nobody is asked", unasked, { local: true, asks: false }),
  ];
  const cases = NETWORKS.flatMap((network) =>
    contenders.map((contender) => ({ network, contender, open: contender.connect(fetchOver(network)) })),
  );
  const meanWait = async ({ network, contender, open }, atOnce = network.atOnce) => {
    const waits = [];
    await inParallel(sessions, atOnce, async (turns) => waits.push(await converse(contender, open, turns)));
    return waits.reduce((sum, ms) => sum + ms) / waits.length;
  };

  // Makes the subjects' ledgers, and warms the code.
  for (const each of cases.slice(0, contenders.length)) await meanWait(each, 4);
  const samples = await alternate(rounds, cases, (each) => meanWait(each));

  const hasOpa = contenders[0].name.startsWith("OPA");
  const networks = NETWORKS.map(({ label, aim }, n) => {
    const own = samples.slice(n * contenders.length);
    const rows = contenders.map(({ name }, at) => ({ name, ms: spread(own[at]), of_first: ratio(own[at], own[0]) }));
    const name = `${label}, a session's wait with local reads, of remote OPA's`;
    return { label, rows, aims: hasOpa ? [under(name, rows[contenders.indexOf(headline)].of_first, aim)] : [] };
  });
  const calls = sessions.flat(2);
  const each = (count) => number(count / sessions.length, 1);
  const asking = calls.filter(({ expected }) => expected === "confirm");
  return {
    networks: networks.map(({ label, rows }) => ({ label, rows })),
    aims: networks.flatMap(({ aims }) => aims),
    notes: [
      `${sessions.length} sessions, of ${each(calls.length)} calls in ${each(sessions.flat().length)} turns on average, of which ${each(asking.length)} need a yes.`,
      `All first agreed on ${number(probes.length)} calls, which make each rule fire, and every timed call is checked too.`,
      "Countersign's wait includes opening the session, and for a call that needs a yes, recording that and deciding again.",
      "The peers answer `confirm` and hear no more. They get no outcomes, keep no state, and are always asked over HTTP.",
      "A person's own time is left out, and so is the report that follows a session's last call.",
      ...started.flatMap(({ name, skipped }) => (skipped ? `${name} was skipped: ${skipped}.` : [])),
    ],
  };
}

export function print({ networks, aims, notes }) {
  for (const { label, rows } of networks) {
    printTable(
      [label, "A session waits, ms", `Of ${rows[0].name}'s`],
      rows.map(({ name, ms, of_first }) => [name, show(ms, 1), show(of_first, 2)]),
    );
  }
  printAims(aims);
  printNotes(...notes);
}
