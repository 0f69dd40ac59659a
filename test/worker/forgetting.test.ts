import { runDurableObjectAlarm, runInDurableObject } from "cloudflare:test";
import { ed25519 } from "@noble/curves/ed25519.js";
import { base64url } from "jose";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { AuditLog } from "../../durable-objects/audit-log/audit-log.ts";
import { Ledger } from "../../durable-objects/ledger/ledger.ts";
import { attachRecords } from "../../src/audit/attachments.ts";
import { verifyConsistency, verifyExport, verifyReceipt } from "../../src/audit/index.ts";
import { statementBytes } from "../../src/core/approval/statement.ts";
import { ROUTES } from "../../src/worker/app.ts";
import { balance, EVERYTHING, payments, transfer } from "../fixtures.ts";
import {
  advance,
  contentsOf,
  count,
  drain,
  env,
  evict,
  HOUR,
  isolate,
  MINUTE,
  newTenant,
  ok,
  query,
  refusalOf,
  restoreAfterEach,
  SECOND,
  tablesOf,
  verdict,
} from "./harness.ts";
import { expectCount, lower } from "./limits/boundary.ts";
import { bookmark, quietly, sealing, types } from "./logs.ts";
import { trusted } from "./people.ts";
import { eventually, hooked, reply } from "./webhooks.ts";

restoreAfterEach();
beforeEach(() => {
  quietly();
  // Every alarm is then far ahead by the real clock, and rings only when a test has it ring.
  advance(HOUR);
});

const DAY = 24 * HOUR;
const SUBJECT = "ada@example.com/é";
const MARKER = "acct_marker";
const OPENING = { subject: { id: "ada" }, intent: EVERYTHING };
const marked = (amount, more = {}) => ({ ...transfer(amount, more), arguments: { to: MARKER, amount } });

const admin = (tenant, method, path, body?) => tenant.send(method, `/v1/${path}`, tenant.keys.admin, body);
const startErasure = (tenant, id) => admin(tenant, "DELETE", `subjects/${encodeURIComponent(id)}`);
const erasures = async (tenant) => (await ok(admin(tenant, "GET", "erasures"))).items;
const exported = async (tenant, search = "") => (await tenant.audit(`export${search}`)).text;
const firstLog = ({ id }) => ({ home: { tenant: id, shards: 1 }, place: { shard: 0, part: 0 } });
const sizeOf = (object) => runInDurableObject(object(), (_, { storage }) => storage.sql.databaseSize);

/** Runs the alarms, each time a few seconds later, until no erasure is left. */
function finished(tenant, ...sessions) {
  const step = async () => {
    advance(3 * SECOND);
    for (const object of [...sessions.map(({ ledger }) => ledger), tenant.object])
      await runDurableObjectAlarm(object());
    return erasures(tenant);
  };
  return eventually(step).toEqual([]);
}

/** Runs a ledger's alarm until it has given up its storage. */
const gone = ({ ledger }) => eventually(() => runDurableObjectAlarm(ledger()).then(() => tablesOf(ledger))).toEqual([]);

async function erase(tenant, id, ...sessions) {
  const erasure = await ok(startErasure(tenant, id));
  await finished(tenant, ...sessions);
  await tenant.events();
  return erasure;
}

async function verify(tenant, text, options = {}) {
  const { key } = await ok(tenant.audit("key"));
  return verifyExport([new TextEncoder().encode(text)], { keys: key, ...options });
}

async function verified(tenant, options = {}) {
  const report = await verify(tenant, await exported(tenant), options);
  expect(report.faults).toEqual([]);
  expect(report.forks.count).toBe(0);
  return report;
}

const receiptCheck = async (tenant, receipt) =>
  verifyReceipt(receipt, await ok(tenant.audit(`proof?${new URLSearchParams(receipt.audit)}`)), {
    keys: (await ok(tenant.audit("key"))).key,
  });

/** Puts an object back to before `lost`, and then has `next` take another way. */
async function fork(tenant, object, lost, next) {
  await tenant.events();
  const restore = await bookmark(object);
  await lost();
  await tenant.events();
  await restore();
  await next();
  expect(await tenant.events("type=chain.forked")).toHaveLength(1);
}

const forkLedger = (tenant, { ledger, authorize }) =>
  fork(
    tenant,
    ledger,
    () => authorize(balance()),
    () => authorize(transfer(5)),
  );

const withoutBody = (line) => line.replace(/^(\{"index":\d+,"hash":"[^"]+",).*/, '$1"dropped":true}');

describe("an erasure", () => {
  test("leaves the subject in no object, and what others hold still verifies", async () => {
    const counters = [
      { id: "spend", tools: ["payments.transfer"], amount: "args.amount", per: "tenant", key: "args.to" },
    ];
    const tenant = await newTenant(payments({ policy: { counters, record: { tools: "*", keep: "30d" } } }));
    const [ada, bob] = [await tenant.open({ subject: { id: SUBJECT } }), await tenant.open({ subject: { id: "bob" } })];
    const own = (await ada.authorize(marked(5, { consume: true }))).receipt;
    const others = (await bob.authorize(balance({ consume: true }))).receipt;
    await ada.authorize(marked(500));
    await ok(tenant.grant({ subject: SUBJECT, effect: "deny", tool: "payments.balance" }, tenant.keys.admin));
    await tenant.newKey({ name: SUBJECT, roles: ["approver"], principal: SUBJECT });
    await tenant.newKey({ roles: ["host"], subject: SUBJECT });
    const before = await tenant.events();
    const since = (await tenant.audit("checkpoint")).text;
    const objects = [
      ada.ledger,
      tenant.object,
      tenant.log(),
      () => env.INBOX.getByName(tenant.id),
      () => env.COUNTER.getByName(`${tenant.id}/spend`),
    ];
    const stored = () => Promise.all(objects.map(contentsOf));
    for (const contents of await stored()) expect(contents).toMatch(/ada@|acct_marker/);

    const { id } = await erase(tenant, SUBJECT, ada);
    for (const contents of [...(await stored()), await exported(tenant)])
      expect(contents).not.toMatch(/ada@|acct_marker/);
    expect(await tablesOf(ada.ledger)).toEqual([]);
    const { key } = await tenant.newKey({ roles: ["admin", "approver", "auditor", "records"], principal: "grace" });
    for (const { path } of ROUTES.filter(({ method, path }) => method === "GET" && /^\/v1\/[^{]+$/.test(path)))
      expect((await tenant.send("GET", path, key)).text).not.toMatch(/ada@|acct_marker/);

    const after = await tenant.events();
    const unnamed = before.filter((event) => !JSON.stringify(event).includes("ada@"));
    expect(after.slice(0, unnamed.length)).toEqual(unnamed);
    expect(types(after.filter(({ target }) => target === id))).toEqual(["erasure.started", "erasure.finished"]);
    const report = await verified(tenant, { since });
    expect(report.dropped).toEqual({ retention: 0, erasure: report.events - after.length });
    expect(await receiptCheck(tenant, others)).toMatchObject({ ok: true });
    expect(await receiptCheck(tenant, own)).toMatchObject({ ok: false, fault: { code: "dropped" } });
    const { key: keys } = await ok(tenant.audit("key"));
    const proof = await ok(tenant.audit(`proof?from=${before.length}`));
    expect(await verifyConsistency(since, proof, { keys })).toMatchObject({ ok: true });
  });

  test("ends the subject's authority at once, and the subject can come back as a stranger", async () => {
    const tenant = await newTenant();
    const session = await tenant.open();
    const allowed = await session.authorize(balance());
    const expectEnded = async () => {
      expect(await session.decide(balance())).toBe("deny: session_ended");
      expect(await refusalOf(session.consume(allowed, balance()))).toBe("403 revoked");
      const rehearsal = tenant.send("POST", "/v1/evaluate", tenant.keys.host, {
        ...balance(),
        session_token: session.token,
      });
      expect(verdict(await ok(rehearsal))).toBe("deny: session_ended");
    };
    expect((await startErasure(tenant, "ada")).status).toBe(202);
    await expectEnded();

    await gone(session);
    await expectEnded();
    advance(1);
    const next = await tenant.open();
    await next.authorize(balance({ consume: true }));
    await expectEnded();
    await finished(tenant, next);

    expect(await next.decide(balance())).toBe("allow: allowed_by_rule(payments)");
    expect(await tenant.events("type=session.opened")).toMatchObject([{ session: next.id }]);
    expect((await verified(tenant)).consumptions).toBe(1);
  });

  test("gives nothing back to a tenant-wide budget, even when the subject returns", async () => {
    const tools = ["payments.transfer"];
    const rules = [{ id: "budget", effect: "deny", tools, when: { counter: { id: "spend", above: 100 } } }];
    const counters = [{ id: "spend", tools, amount: "args.amount", per: "tenant", window: "24h" }];
    const tenant = await newTenant(payments({ rules, policy: { counters } }));
    const session = await tenant.open();
    await session.authorize(transfer(60, { consume: true }));
    await session.authorize(transfer(30));
    await erase(tenant, "ada", session);

    const next = await tenant.open();
    const pay = async (amount) => (await next.authorize(transfer(amount, { consume: true }))).outcome;
    expect([await pay(20), await pay(20), await pay(1)]).toEqual(["allow", "allow", "deny"]);
  });

  test("leaves a counter the key that another subject has used too", async () => {
    const counters = [{ id: "spend", tools: ["payments.transfer"], per: "tenant", key: "args.to" }];
    const tenant = await newTenant(payments({ policy: { counters } }));
    const ada = await tenant.open();
    // Its share must sort after the erased one.
    let other = ada;
    while (other === ada || !other.id.startsWith("ses_f"))
      other = await tenant.open({ subject: { id: crypto.randomUUID() } });
    for (const each of [ada, other]) await each.authorize(transfer(5, { consume: true }));
    await erase(tenant, "ada", ada);
    expect((await admin(tenant, "GET", "counters")).text).toContain("acct_1");
  });

  test("takes the session that the subject's revoked key opens while its lease lasts", async () => {
    const tenant = await newTenant();
    const [{ key }, behind] = [await tenant.newKey({ roles: ["host"], subject: "ada" }), isolate()];
    const session = await tenant.open();
    await ok(behind("POST", "/v1/sessions", key, OPENING));
    await ok(startErasure(tenant, "ada"));
    await gone(session);
    advance(SECOND);
    await ok(behind("POST", "/v1/sessions", key, OPENING));
    await finished(tenant, session);
    await tenant.events();
    expect(await exported(tenant)).not.toContain('"ada"');
  });

  test("stays finished when the ledger's first answer comes late", async () => {
    const tenant = await newTenant();
    let isHeld = true;
    const held = vi.spyOn(Ledger.prototype, "erase").mockImplementationOnce(async () => {
      while (isHeld) await new Promise((resolve) => setTimeout(resolve, 10));
      return Date.now();
    });
    const starting = startErasure(tenant, "ada");
    await eventually(() => held.mock.calls).toHaveLength(1);
    await finished(tenant);
    isHeld = false;
    await ok(starting);
    expect(await erasures(tenant)).toEqual([]);
  });

  test("fails no list of grants or of records while it goes on", async () => {
    const tenant = await newTenant(payments({ policy: { record: { tools: "*", keep: "30d" } } }));
    const { key } = await tenant.newKey({ roles: ["admin", "records"] });
    for (const id of ["ada", "bob"]) {
      await (await tenant.open({ subject: { id } })).authorize(balance());
      await ok(tenant.grant({ subject: id, effect: "deny" }, tenant.keys.admin));
    }
    await tenant.events();
    await ok(startErasure(tenant, "ada"));
    for (const path of ["/v1/grants", "/v1/audit/records"])
      expect((await ok(tenant.send("GET", path, key))).items).toHaveLength(1);
  });

  test("of a ledger that was restored leaves nothing by which the subject's return looks like a fork", async () => {
    const tenant = await newTenant();
    const session = await tenant.open();
    await forkLedger(tenant, session);
    await erase(tenant, "ada", session);
    advance(1);
    await tenant.open();
    await tenant.events();
    await verified(tenant);
  });

  test("keeps the record of a fork in the tenant's chain, even if that began with the subject's key", async () => {
    const tenant = await newTenant();
    await fork(
      tenant,
      tenant.object,
      () => tenant.newKey({ roles: ["auditor"] }),
      () => tenant.newKey({ roles: ["host"], subject: "ada" }),
    );
    await erase(tenant, "ada");
    const text = await exported(tenant);
    expect(text).not.toContain('"ada"');
    expect(await verify(tenant, text)).toMatchObject({ faults: [] });
    expect(await tenant.events("type=chain.forked")).toHaveLength(1);
  });

  test("takes an approver out of others' events, whose calls and decisions still verify", async () => {
    const tenant = await newTenant(payments({ policy: { record: { tools: "*", keep: "30d" } } }));
    const { secretKey, publicKey } = ed25519.keygen();
    const { key } = await tenant.newKey({
      roles: ["approver"],
      principal: "alan",
      public_key: base64url.encode(publicKey),
    });
    const session = await tenant.open();
    const { id, digest } = await session.challenge((await session.authorize(transfer(500))).challenge);
    const statement = statementBytes({ tenant: tenant.id, challenge: id, digest, verdict: "approve" });
    await ok(
      tenant.answer({ id }, "approve", { signature: base64url.encode(ed25519.sign(statement, secretKey)) }, key),
    );
    const { receipt } = await session.authorize(transfer(500, { consume: true }));
    expect(types(await tenant.events("approver=alan")).sort()).toEqual(["challenge.approved", "key.created"]);

    const [{ key: used }] = await tenant.events("type=challenge.approved");
    expect(types(await tenant.events(`key=${used}`))).toEqual(["challenge.approved"]);

    await erase(tenant, "alan", session);
    expect(await exported(tenant)).not.toContain('"alan"');
    expect(await refusalOf(tenant.send("GET", "/v1/challenges", key))).toBe("401 unauthenticated");
    expect(await receiptCheck(tenant, receipt)).toMatchObject({ ok: true });

    const reader = (await tenant.newKey({ roles: ["records", "auditor"] })).key;
    const read = (path) => tenant.send("GET", `/v1/audit/${path}`, reader);
    const source = {
      records: () => ok(read("record-texts")),
      release: async (number) => (await read(`releases/${number}`)).text.trim(),
    };
    const lines = await Array.fromAsync(attachRecords((await exported(tenant)).trim().split("\n"), source));
    expect(await verify(tenant, lines.join("\n"), { decisions: true })).toMatchObject({
      faults: [],
      decisions: { checked: 1, causes: { approval: 1 } },
    });
  });

  test("ends a person's sign-ins, and forgets whose they were", async () => {
    const tenant = await newTenant();
    const login = await (await trusted(tenant)).login();
    await erase(tenant, login.subject);
    expect((await ok(admin(tenant, "GET", "sign-ins"))).items).toEqual([]);
    expect((await contentsOf(tenant.object)) + (await exported(tenant))).not.toMatch(
      new RegExp(`"${login.subject}\\b`),
    );
    await verified(tenant);
  });

  test("gives up the messages about the subject that wait for a webhook", async () => {
    const { tenant, session, inbox, ask, logged } = await hooked({ replies: Array(100).fill(reply(500)) });
    await ask(500, marked(500));
    await logged("pending 1");
    await erase(tenant, "ada", session);
    expect(await contentsOf(inbox)).not.toMatch(/"ada\b(?!-)|acct_marker/);
  });

  test("reaches sealed logs and every shard, a few entries at a time", async () => {
    const tenant = await newTenant(payments(), { audit_shards: 2 });
    const [ada, bob] = [await tenant.open(), await tenant.open({ subject: { id: "bob" } })];
    for (let round = 0; round < 2; round++) {
      for (let turn = 0; turn < 3; turn++) {
        await ok(
          tenant.grant({ subject: "bob" }, (await tenant.newKey({ roles: ["approver"], principal: "ada" })).key),
        );
        await Promise.all([ada.authorize(balance()), bob.authorize(balance())]);
      }
      await sealing(() => tenant.events());
    }
    lower("dropped_ranges", 2);
    await erase(tenant, "ada", ada);
    expect(await exported(tenant)).not.toContain('"ada"');
    expect(Math.max(...(await tenant.events("type=log.dropped")).map(({ ranges }) => ranges.length))).toBe(2);
    await verified(tenant);

    const alone = await verify(tenant, await exported(tenant, "?log=0.0"), { log: "0.0" });
    expect(alone.faults[0].code).toBe("dropped_unrecorded");
  });

  test("waits for a log that is down, and keeps the ledger's events until then", async () => {
    const tenant = await newTenant();
    const down = vi.spyOn(AuditLog.prototype, "append").mockRejectedValue(new Error("down"));
    const session = await tenant.open();
    const { receipt } = await session.authorize(balance({ consume: true }));
    await ok(startErasure(tenant, "ada"));
    for (const object of [tenant.object, session.ledger, tenant.object, session.ledger]) {
      advance(MINUTE);
      await runDurableObjectAlarm(object());
      await evict(object);
    }
    expect(await refusalOf(tenant.send("POST", "/v1/sessions", tenant.keys.host, OPENING))).toBe("503 unavailable");
    expect(await erasures(tenant)).toHaveLength(1);

    down.mockRestore();
    await finished(tenant, session);
    expect(await receiptCheck(tenant, receipt)).toMatchObject({ fault: { code: "dropped" } });
  });

  test("after an outage, waits for others' ledgers to send the answers that they still hold", async () => {
    const tenant = await newTenant();
    const { key } = await tenant.newKey({ roles: ["approver"], principal: "alan" });
    const session = await tenant.open();
    await ok(tenant.answer((await session.authorize(transfer(500))).challenge, "approve", {}, key));
    const down = vi.spyOn(AuditLog.prototype, "append").mockResolvedValue({ refused: "unavailable", detail: "Down." });
    await ok(startErasure(tenant, "alan"));
    const ringAfter = async (ms) => {
      advance(ms);
      await runDurableObjectAlarm(tenant.object());
    };
    await ringAfter(MINUTE);
    down.mockRestore();
    for (let ring = 0; ring < 6; ring++) await ringAfter(10 * SECOND);
    await finished(tenant, session);
    await tenant.events();
    expect(await exported(tenant)).not.toContain('"alan"');
  });

  test("does not take the last admin key, and is held to its limit", async () => {
    const tenant = await newTenant();
    const [first] = (await ok(admin(tenant, "GET", "keys"))).items;
    const { key } = await tenant.newKey({ roles: ["admin", "approver"], principal: "ada" });
    tenant.keys.admin = key;
    await ok(admin(tenant, "DELETE", `keys/${first.id}`));
    expect(await refusalOf(startErasure(tenant, "ada"))).toBe("409 last_admin_key");
    expect(await erasures(tenant)).toEqual([]);

    lower("erasures", 3);
    await expectCount("erasures", "429 too_many", (n) => startErasure(tenant, `someone-${n}`));
  });

  test("covers only what it names: the verifier faults any other entry that has lost its body", async () => {
    const tenant = await newTenant();
    const [ada, bob] = [await tenant.open(), await tenant.open({ subject: { id: "bob" } })];
    await Promise.all([ada, bob].map((each) => each.authorize(balance({ consume: true }))));
    await erase(tenant, "ada", ada);

    const lines = (await exported(tenant)).trim().split("\n");
    for (const [at, line] of lines.entries()) {
      const stub = withoutBody(line);
      if (stub === line) continue;
      const { faults } = await verify(tenant, lines.with(at, stub).join("\n"));
      expect(faults.map(({ code }) => code)).toContain(at === 1 ? "misplaced_entry" : "dropped_unrecorded");
    }
  });
});

test.for([
  ["erasure", "0.0"],
  ["retention", "0.0"],
  ["erasure", "0.1"],
])("an event of %s does not cover entries of log %s that come after it", async ([reason, target]) => {
  const tenant = await newTenant();
  await tenant.events();
  await tenant
    .log()()
    .cover(firstLog(tenant), { type: "log.dropped", target, reasons: [reason], ranges: [[0, 1000]] });
  const session = await tenant.open();
  if (target === "0.1") await sealing(() => tenant.events());
  await session.close();
  await tenant.events();
  const lines = (await exported(tenant)).trim().split("\n");
  const { faults } = await verify(tenant, lines.with(-1, withoutBody(lines.at(-1))).join("\n"));
  expect(faults).toMatchObject([{ code: "dropped_unrecorded", log: target }]);
});

describe("a retention", () => {
  const retain = (tenant, audit_retention) => ok(admin(tenant, "PATCH", "settings", { audit_retention }));

  /** One round covers what is past the retention, and the next drops it. */
  async function rounds(tenant, times = 2) {
    for (let round = 0; round < times; round++) {
      await drain(tenant.object);
      advance(HOUR);
      await runDurableObjectAlarm(tenant.object());
    }
  }

  test("drops older events, keeps the tenant's changes, and every checkpoint still holds", async () => {
    const tenant = await newTenant();
    const session = await tenant.open({ ttl: "30d" });
    const { receipt } = await session.authorize(balance({ consume: true }));
    const before = await tenant.events();
    const since = (await tenant.audit("checkpoint")).text;
    advance(10 * DAY);
    await retain(tenant, "7d");
    const recent = (await session.authorize(balance({ consume: true }))).receipt;
    await tenant.events();
    await rounds(tenant);

    const after = await tenant.events();
    expect(after.filter(({ index }) => index < before.length)).toEqual(before.filter(({ subject }) => !subject));
    expect(await verified(tenant, { since })).toMatchObject({ consumptions: 1, dropped: { retention: 4, erasure: 0 } });
    expect(await receiptCheck(tenant, recent)).toMatchObject({ ok: true });
    expect(await receiptCheck(tenant, receipt)).toMatchObject({ fault: { code: "dropped" } });
    expect(await count(tenant.log(), "counts")).toBe(1);
  });

  test("keeps the making of a key that has a subject, and drops a sign-in", async () => {
    const tenant = await newTenant();
    await tenant.newKey({ roles: ["host"], subject: "ada" });
    await (await trusted(tenant)).login();
    await retain(tenant, "1d");
    expect(types(await tenant.events("subject=ada"))).toEqual(["key.created", "sign_in.started"]);
    advance(DAY);
    await rounds(tenant);
    expect(types(await tenant.events("subject=ada"))).toEqual(["key.created"]);
  });

  test("that has dropped what followed a fork leaves the ledger's later events sound", async () => {
    const tenant = await newTenant();
    const session = await tenant.open();
    await forkLedger(tenant, session);
    const allowed = await session.authorize(balance());
    await tenant.events();
    advance(20 * SECOND);
    await ok(session.consume(allowed, balance()));
    await tenant.events();
    for (let round = 0; round < 2; round++) await tenant.log()().expire(firstLog(tenant), "10s", 0);
    const report = await verify(tenant, await exported(tenant));
    expect(report).toMatchObject({ faults: [], forks: { count: 1 }, unchecked: { consumptions: 1 } });
  });

  test("drops nothing that an export begun before the last round would lack a cover for", async () => {
    const tenant = await newTenant();
    await tenant.open();
    await tenant.events();
    await retain(tenant, "1d");
    await drain(tenant.object);
    advance(2 * DAY);
    await runDurableObjectAlarm(tenant.object());
    expect(await tenant.events("type=log.dropped")).toHaveLength(1);
    expect((await verified(tenant)).dropped).toBeUndefined();

    // It is taken back in time.
    await retain(tenant, "30d");
    await rounds(tenant);
    expect(await tenant.events("subject=ada")).toHaveLength(1);
  });

  test("gives the space back but for 32 bytes an event, and then lets an idle log rest", async () => {
    const tenant = await newTenant();
    await retain(tenant, "1d");
    await tenant.events();
    const [empty, session] = [await sizeOf(tenant.log()), await tenant.open()];
    for (let batch = 0; batch < 40; batch++) {
      await session.batch(Array(25).fill(balance({ consume: true })));
      await drain(session.ledger);
    }
    expect((await sizeOf(tenant.log())) - empty).toBeGreaterThan(3000 * 400);
    advance(DAY);
    await rounds(tenant);
    expect((await sizeOf(tenant.log())) - empty).toBeLessThan(3000 * 45);
    const terms = await query(
      tenant.log(),
      `SELECT term FROM (SELECT term FROM postings UNION SELECT term FROM block_postings UNION SELECT term FROM block_terms)
       WHERE term NOT GLOB 'type=*' AND term != 'stray'`,
    );
    expect(terms).toEqual([]);

    const sizeAfterDays = async () => {
      advance(3 * DAY);
      await rounds(tenant, 3);
      await tenant.events();
      return (await verified(tenant)).events;
    };
    await sizeAfterDays();
    await sizeAfterDays();
    await sizeAfterDays();
    expect(await sizeAfterDays()).toBe(await sizeAfterDays());
  });

  test("does not take a batch again that it has dropped", async () => {
    const tenant = await newTenant();
    await tenant.events();
    const down = vi.spyOn(AuditLog.prototype, "append").mockRejectedValue(new Error("down"));
    const session = await tenant.open({ ttl: "30d" });
    const unacknowledged = await bookmark(session.ledger);
    down.mockRestore();
    await retain(tenant, "1d");
    await tenant.events();
    advance(DAY);
    await rounds(tenant);

    await unacknowledged();
    await session.authorize(balance());
    expect(types(await tenant.events("subject=ada"))).toEqual(["call.allow", "authorization.issued"]);
    await verified(tenant);
  });

  describe("lets a ledger give up its storage", () => {
    async function idle(session, days) {
      for (const ms of [0, 10 * MINUTE, days * DAY]) {
        advance(ms);
        await runDurableObjectAlarm(session.ledger());
        await drain(session.ledger);
      }
    }

    test("once it has nothing to keep, and its tokens and its return look as they did", async () => {
      const tenant = await newTenant();
      await retain(tenant, "400d");
      const session = await tenant.open({ ttl: "30d" });
      await session.close();
      await idle(session, 7);
      expect(await tablesOf(session.ledger)).toEqual([]);
      expect(await session.decide(balance())).toBe("deny: session_ended");

      await (await tenant.open()).authorize(balance({ consume: true }));
      expect(types(await tenant.events("subject=ada")).slice(0, 4)).toEqual([
        "session.opened",
        "session.closed",
        "ledger.emptied",
        "session.opened",
      ]);
      await verified(tenant);
    });

    test.each([
      ["with no retention", {}, undefined],
      [
        "with a total that never lapses",
        { counters: [{ id: "n", tools: ["payments.balance"], per: "subject" }] },
        "400d",
      ],
      ["with a record", { record: { tools: "*", keep: "30d" } }, "400d"],
      ["with a deny grant", {}, "400d", { effect: "deny" }],
    ])("but not %s", async (_, policy, retention, grant?) => {
      const tenant = await newTenant(payments({ policy }));
      if (retention) await retain(tenant, retention);
      const session = await tenant.open();
      await session.report((await session.authorize(balance({ consume: true }))).receipt);
      if (grant) await ok(tenant.grant(grant, tenant.keys.admin));
      await session.close();
      await idle(session, 8);
      expect(await count(session.ledger, "sessions")).toBe(0);
      expect(await tenant.events("type=ledger.emptied")).toEqual([]);
    });

    test("also one that was idle before there was a retention", async () => {
      const tenant = await newTenant();
      const session = await tenant.open();
      await session.close();
      await idle(session, 2);
      await retain(tenant, "1d");
      await rounds(tenant);
      await gone(session);
    });
  });
});
