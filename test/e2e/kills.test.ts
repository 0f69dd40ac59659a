import { readdirSync } from "node:fs";
import { watch } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { EVERYTHING, payments, transfer } from "../fixtures.ts";
import { checkChains } from "../simulation/checker/log.ts";
import { Server } from "./server.ts";

/** The project `faults` sets twenty. */
const KILLS = Number(process.env.KILLS ?? 3);
const SUBJECTS = 8;

const payment = transfer(1);

const ignore = (code) => (error) => {
  if (error.code !== code) throw error;
};

/** Agents that call without a pause, each with two executors that race for every authorization. */
class Load {
  readonly decisions = [];
  readonly receipts = [];
  readonly #host;
  readonly #sessions = new Map();
  /** The authorizations that have not been presented since the server last started. */
  #recent = [];

  constructor(host) {
    this.#host = host;
  }

  async open() {
    for (let number = 0; number < SUBJECTS; number++) {
      const id = `subject-${number}`;
      this.#sessions.set(id, await this.#host.openSession({ subject: { id }, intent: EVERYTHING }));
    }
  }

  /** Ends when the server does. */
  async run() {
    const agent = async ([subject, session]) => {
      for (;;) {
        const decision = await session.authorize(payment.tool, payment.arguments);
        const held = { subject, token: decision.authorization.token };
        this.decisions.push(decision);
        this.#recent.push(held);
        const executors = await Promise.allSettled([this.#consume(held), this.#consume(held)]);
        for (const { reason } of executors) if (reason) throw reason;
      }
    };
    await Promise.all([...this.#sessions].map((each) => agent(each).catch(ignore("unreachable"))));
  }

  /** Presents again what was handed out before the last kill, spent or not. */
  async presentAgain() {
    const agents = Array.from({ length: SUBJECTS }, async () => {
      while (this.#recent.length > 0) await this.#consume(this.#recent.pop());
    });
    await Promise.all(agents);
  }

  async #consume(held) {
    const receipt = await this.#host.consume({ ...held, ...payment }).catch(ignore("already_consumed"));
    if (receipt) this.receipts.push(receipt);
  }
}

/** Follows the log from where it last stopped. Each page is kept as it comes, so a read that fails loses none. */
function follow(auditor) {
  const log = [];
  let cursor;
  async function readNew() {
    const page = await auditor.listEvents({ limit: 1000, cursor });
    cursor = page.cursor ?? page.resume;
    log.push(...page.items);
    if (page.cursor) await readNew();
  }
  return { log, readNew };
}

/**
 * Returns just after the log starts to write to its disk. A ledger then waits to hear that its batch is stored,
 * and an answer over HTTP would come too late for that moment.
 */
async function untilDrain({ data }) {
  const folder = readdirSync(data, { recursive: true }).find((path) => path.endsWith("AuditLog"));
  for await (const { eventType, filename } of watch(join(data, folder))) {
    if (eventType === "change" && /^[0-9a-f]+\.sqlite-wal$/.test(filename)) break;
  }
  // Sometimes before the commit, and sometimes after it.
  await sleep(Math.random() * 30);
}

const repeatsIn = (ids) => ids.toSorted().filter((id, index, sorted) => id === sorted[index - 1]);

test(`through ${KILLS} kills under load, no acknowledged event is lost or doubled, and nothing is consumed twice`, {
  timeout: 60_000 + KILLS * 20_000,
}, async ({ annotate }) => {
  const server = await Server.start();
  onTestFinished(() => server.stop());
  await server.as("admin").publish(payments({ policy: { authorization_ttl: "10m" } }));
  const { log, readNew } = follow(server.as("auditor"));
  const load = new Load(server.as("host", { retries: 0 }));
  await load.open();

  for (let kill = 0; kill < KILLS; kill++) {
    const strike = async () => {
      await (kill % 2 === 1 ? untilDrain(server) : sleep(200 + Math.random() * 400));
      await server.kill();
    };
    await Promise.all([load.run(), strike()]);
    await server.restart();
    await load.presentAgain();
  }
  const { decisions, receipts } = load;
  expect(receipts.length).toBeGreaterThan(KILLS);
  expect(repeatsIn(receipts.map(({ authorization_id }) => authorization_id))).toEqual([]);

  const idsOf = (type, field) => log.filter((event) => event.type === type).map((event) => event[field]);
  const missing = async () => {
    await readNew();
    const logged = new Set([
      ...idsOf("call.allow", "decision_id"),
      ...idsOf("authorization.consumed", "authorization_id"),
      ...idsOf("authorization.consumed", "hash"),
    ]);
    // Every authorization was presented until it was spent, even where the receipt was lost with the server.
    const acknowledged = [
      ...decisions.flatMap(({ decision_id, authorization }) => [decision_id, authorization.id]),
      ...receipts.map(({ audit }) => audit.hash),
    ];
    return acknowledged.filter((id) => !logged.has(id)).slice(0, 10);
  };
  await expect.poll(missing, { timeout: 45_000 + KILLS * 1000, interval: 250 }).toEqual([]);

  expect([...checkChains({ log })]).toEqual([]);
  expect(idsOf("chain.forked", "target")).toEqual([]);
  expect(repeatsIn(idsOf("call.allow", "decision_id"))).toEqual([]);
  expect(repeatsIn(idsOf("authorization.consumed", "authorization_id"))).toEqual([]);
  await annotate(`${decisions.length} authorizations, ${receipts.length} receipts, ${log.length} events`);
});

const RACERS = process.env.KILLS ? 200 : 20;

test(`${RACERS * 10} racing calls by ${RACERS} subjects fill a tenant's budget exactly, through kills`, {
  timeout: 60_000 + KILLS * 20_000,
}, async ({ annotate }) => {
  const server = await Server.start();
  onTestFinished(() => server.stop());
  const [tools, cap] = [[payment.tool], RACERS * 7];
  const counters = [{ id: "all", tools, per: "tenant", amount: "args.amount" }];
  const rules = [{ id: "budget", effect: "deny", tools, when: { counter: { id: "all", above: cap } } }];
  await server.as("admin").publish(payments({ rules, policy: { counters } }));
  const host = server.as("host", { retries: 0 });
  const sessions = [];
  for (let number = 0; number < RACERS; number++)
    sessions.push(await host.openSession({ subject: { id: `subject-${number}` }, intent: EVERYTHING }));

  // A call is repeated under its id until it has an answer. `already_consumed` means that its receipt was lost.
  const waiting = Array.from({ length: RACERS * 10 }, (_, n) => ({ session: sessions[n % RACERS], callId: `c${n}` }));
  const codes = [];
  const race = async (killAfter) => {
    let killed;
    const racer = async () => {
      while (waiting.length > 0 && !killed) {
        const call = waiting.shift();
        const options = { callId: call.callId, consume: true };
        await call.session.authorize(payment.tool, payment.arguments, options).then(
          ({ reasons }) => codes.push(reasons[0].code),
          ({ code }) => {
            expect(["unreachable", "unavailable"]).toContain(code);
            waiting.unshift(call);
          },
        );
        if (codes.length >= killAfter) killed ??= server.kill();
      }
    };
    await Promise.all(Array.from({ length: RACERS }, racer));
    await killed;
  };
  // The last kill comes as the budget fills.
  const kills = Math.min(KILLS, 7);
  for (let kill = 1; kill <= kills; kill++) {
    await race((cap * kill) / kills - RACERS / 4);
    await server.restart();
  }
  await race(Infinity);

  const countOf = (...wanted) => codes.filter((code) => wanted.includes(code)).length;
  expect([countOf("allowed_by_rule", "already_consumed"), countOf("denied_by_rule")]).toEqual([cap, RACERS * 3]);
  expect((await server.as("admin").listCounters()).items).toMatchObject([{ total: cap }]);
  await annotate(`${kills} kills, ${countOf("already_consumed")} receipts lost`);
});
