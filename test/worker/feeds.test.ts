import { runDurableObjectAlarm } from "cloudflare:test";
import { Webhook } from "standardwebhooks";
import { describe, expect, test, vi } from "vitest";
import { AuditLog } from "../../durable-objects/audit-log/audit-log.ts";
import { Inbox } from "../../durable-objects/inbox/inbox.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { balance, payments, tool, transfer } from "../fixtures.ts";
import { advance, count, evict, HOUR, MINUTE, newTenant, ok, query, refusalOf, restoreAfterEach } from "./harness.ts";
import { bookmark, quietly, sealing } from "./logs.ts";
import { inboxOf, later, subscribe } from "./subscribers.ts";
import { eventually, signed } from "./webhooks.ts";

restoreAfterEach();

const FEED = { events: ["audit.events"] };
const eventsOf = ({ accepted }) => accepted.flatMap(({ data }) => data.events ?? []);
const byLog = (events) => Object.groupBy(events, ({ log }) => log);
const post = (tenant, body) =>
  tenant.send("POST", "/v1/webhooks", tenant.keys.admin, { url: "http://127.0.0.1/a", ...body });

/** Waits until the receiver has exactly the tenant's events, each log's in order. */
async function expectAll(tenant, receiver, read = eventsOf) {
  const all = await tenant.events();
  await eventually(() => byLog(read(receiver))).toEqual(byLog(all));
  await eventually(async () => (await receiver.listed()).feed.behind).toBe(0);
  return all;
}

/** Waits until a failed attempt has been recorded, with the time of the next. */
const expectWaiting = (receiver) =>
  eventually(async () => Date.parse((await receiver.listed()).feed.next_attempt_at) > Date.now()).toBe(true);

describe("a feed", () => {
  test("has the history and all that follows, over shards and seals, in signed batches", async () => {
    quietly();
    const tenant = await newTenant(payments(), { audit_shards: 3 });
    const sessions = [];
    for (let n = 0; n < 8; n++) sessions.push(await tenant.open({ subject: { id: `person ${n}` } }));
    await sealing(() => tenant.events());
    const receiver = await subscribe(tenant, FEED);
    await expectAll(tenant, receiver);

    for (const session of sessions) await session.batch([balance(), transfer(500)]);
    await sealing(() => tenant.events());
    await sessions[0].authorize(balance());
    const all = await expectAll(tenant, receiver);
    expect(Object.keys(byLog(all)).length).toBeGreaterThan(8);
    for (const { body, headers } of receiver.requests)
      expect(new Webhook(receiver.webhook.secret).verify(body, headers)).toMatchObject({ type: "audit.events" });
    const ids = receiver.requests.map(({ headers }) => headers["webhook-id"]);
    expect(new Set(ids).size).toBe(ids.length);
  });

  test("that starts now leaves out the history", async () => {
    const tenant = await newTenant();
    const { length } = await tenant.events();
    const receiver = await subscribe(tenant, { ...FEED, start: "now" });
    const rest = (await tenant.events()).slice(length);
    expect(rest).toMatchObject([{ type: "webhook.created" }]);
    await eventually(() => eventsOf(receiver)).toEqual(rest);
  });

  test("outlasts an outage of a year and an eviction, says how far behind it is, and stores no event", async () => {
    const tenant = await newTenant();
    const session = await tenant.open({ subject: { id: "a-marked-subject" } });
    const receiver = await subscribe(tenant, FEED);
    const { length: delivered } = await expectAll(tenant, receiver);

    receiver.answer = () => 503;
    await later(tenant, 0);
    await session.batch([balance(), balance()]);
    const { length } = await tenant.events();
    await expectWaiting(receiver);
    expect(await receiver.listed()).toMatchObject({
      failing_since: expect.any(String),
      feed: { behind: length - delivered, behind_since: expect.any(String), last_attempt: { status: 503 } },
    });
    expect(await inboxOf(tenant)().undelivered("0.0")).toBe(delivered);
    expect(await inboxOf(tenant)().undelivered("0.1")).toBe(0);
    expect(JSON.stringify(await query(inboxOf(tenant), "SELECT * FROM endpoints"))).not.toContain("marked");
    expect(await count(inboxOf(tenant), "deliveries")).toBe(0);

    receiver.answer = () => 204;
    await evict(inboxOf(tenant));
    await later(tenant, 365 * 24 * HOUR);
    await expectAll(tenant, receiver);
    expect((await receiver.listed()).failing_since).toBeUndefined();
    const [refused, accepted] = receiver.requests.slice(-2).map(({ headers }) => headers["webhook-id"]);
    expect(accepted).toBe(refused);
  });

  test("holds back retention only while it is active", async () => {
    const tenant = await newTenant();
    const undelivered = () => inboxOf(tenant)().undelivered("0.0");
    expect(await undelivered()).toBeUndefined();
    const [healthy, down] = [await subscribe(tenant, FEED), await subscribe(tenant, FEED, () => 500)];
    const { length } = await expectAll(tenant, healthy);
    expect(await undelivered()).toBe(0);

    down.answer = () => 410;
    await eventually(() => later(tenant, MINUTE).then(async () => (await down.listed()).status)).toBe("disabled");
    expect(await undelivered()).toBe(length);
    await healthy.remove();
    expect(await undelivered()).toBeUndefined();
  });

  test("is waited for by a retention, and passes over what one has dropped", async () => {
    const tenant = await newTenant();
    await tenant.open();
    const down = await subscribe(tenant, FEED, () => 500);
    const all = await tenant.events();
    const name = { home: { tenant: tenant.id, shards: 1 }, place: { shard: 0, part: 0 } };
    const expire = async () => {
      for (let round = 0; round < 2; round++) await tenant.log()().expire(name, "1h", 0);
    };
    advance(2 * HOUR);
    await expire();
    expect(await tenant.events()).toEqual(all);

    down.answer = () => 204;
    await eventually(() => later(tenant, MINUTE).then(async () => (await down.listed()).feed.behind)).toBe(0);
    await expire();
    const left = await expectAll(tenant, await subscribe(tenant, FEED));
    expect(left.map(({ type }) => type)).not.toContain("session.opened");
    await eventually(() => eventsOf(down)).toEqual([...all, ...left.filter(({ index }) => index >= all.length)]);
  });

  test("finds the size that its receiver takes, and abridges an event that is too large alone", async () => {
    const paths = { paths: { type: "array", items: { type: "string" } } };
    const read = tool("payments.read", paths, { resources: [{ kind: "path", from: "/paths/*" }] });
    const tenant = await newTenant(payments({ tools: [read] }));
    const session = await tenant.open();
    await session.batch(Array(20).fill(balance()));
    const long = Array.from({ length: 30 }, (_, n) => `/${"folder/".repeat(30)}${n}`);
    await session.authorize({ tool: read.name, arguments: { paths: long } });
    await session.batch(Array(20).fill(balance()));
    await tenant.events();

    const receiver = await subscribe(tenant, FEED, ({ body }) => (body.length > 4000 ? 413 : 204));
    const all = await tenant.events();
    await eventually(() => eventsOf(receiver).map(({ hash }) => hash)).toEqual(all.map(({ hash }) => hash));
    expect(eventsOf(receiver).filter(({ abridged }) => abridged)).toMatchObject([
      { type: "call.allow", tool: read.name },
    ]);
    expect(receiver.accepted.length).toBeLessThan(all.length / 2);
  });

  test("tries smaller batches on a receiver that fails on large ones without saying why", async () => {
    const tenant = await newTenant();
    await tenant.events();
    const receiver = await subscribe(tenant, FEED, ({ body }) => (body.length > 1500 ? 400 : 204));
    const all = await tenant.events();
    await eventually(() => later(tenant, MINUTE).then(async () => eventsOf(receiver))).toEqual(all);
  });

  test("that hangs delays neither another feed nor challenges, even those to its own endpoint", async () => {
    const tenant = await newTenant();
    const session = await tenant.open();
    let isHanging = true;
    const hang = async ({ body }) => {
      while (isHanging && body.includes('"audit.events"')) await new Promise((resolve) => setTimeout(resolve, 10));
      return 204;
    };
    const slow = await subscribe(tenant, { events: ["audit.events", "challenge.opened"] }, hang);
    const healthy = await subscribe(tenant, FEED);
    await eventually(() => slow.requests).toHaveLength(1);
    await session.authorize(transfer(500));
    await expectAll(tenant, healthy);
    await eventually(() => slow.accepted).toMatchObject([{ type: "challenge.opened" }]);
    isHanging = false;
    await expectAll(tenant, slow);
  });

  test("goes on with other shards while a log is down, and is still listed", async () => {
    quietly();
    const tenant = await newTenant(payments(), { audit_shards: 2 });
    const first = byLog(await tenant.events())["0.0"];
    const spies = ["subscribe", "state"].map((method) => {
      const real = AuditLog.prototype[method];
      return vi.spyOn(AuditLog.prototype, method).mockImplementation(function (name, ...rest) {
        return name.place.shard === 1 ? { refused: "unavailable", detail: "Down." } : real.call(this, name, ...rest);
      });
    });
    const receiver = await subscribe(tenant, FEED);
    await eventually(() => eventsOf(receiver).slice(0, first.length)).toEqual(first);
    expect((await receiver.listed()).feed).toMatchObject({ behind_since: expect.any(String) });
    expect((await receiver.listed()).feed.behind).toBeUndefined();

    for (const spy of spies) spy.mockRestore();
    await later(tenant, MINUTE);
    await expectAll(tenant, receiver);
  });

  test.for([1, 12])("sends a log again that was restored and has %i new calls", async (calls) => {
    quietly();
    const tenant = await newTenant();
    const session = await tenant.open();
    const receiver = await subscribe(tenant, FEED);
    await expectAll(tenant, receiver);
    const restore = await bookmark(tenant.log());
    await session.batch(Array(4).fill(balance()));
    await expectAll(tenant, receiver);

    await restore();
    await session.batch(Array(calls).fill(balance()));
    const all = await tenant.events();
    await eventually(() => eventsOf(receiver).slice(-all.length)).toEqual(all);
  });

  test("cannot answer challenges, and there are only so many", async () => {
    const tenant = await newTenant();
    const session = await tenant.open();
    const challenge = await session.challenge((await session.authorize(transfer(500))).challenge);
    for (let made = 0; made < LIMITS.feeds; made++) {
      const { callback_url, secret } = (await subscribe(tenant, FEED)).webhook;
      const answer = tenant.send("POST", new URL(callback_url).pathname, undefined, ...signed(secret, challenge));
      expect((await answer).body.code).toBe("forbidden");
    }
    expect((await post(tenant, { kind: "otlp" })).body.limit.name).toBe("feeds");
    expect((await post(tenant, { kind: "standard", start: "now" })).body.path).toBe("/start");
  });
});

describe("a log", () => {
  test("tells the inbox that it has grown only while it is followed, also after an eviction", async () => {
    const tenant = await newTenant();
    const session = await tenant.open();
    const isMarked = async () => JSON.parse((await query(tenant.log(), "SELECT name FROM log"))[0].name).subscribed;
    const grow = () => session.authorize(balance()).then(() => tenant.events());
    const plain = await subscribe(tenant, {});
    await grow();
    expect(await isMarked()).toBeUndefined();

    const receiver = await subscribe(tenant, FEED);
    await expectAll(tenant, receiver);
    vi.spyOn(Inbox.prototype, "passOnCheckpoints").mockResolvedValue();
    await evict(tenant.log());
    await grow();
    await expectAll(tenant, receiver);

    await receiver.remove();
    await grow();
    await eventually(isMarked).toBe(false);
    expect(plain.requests).toEqual([]);
  });

  test.for(["its checkpoint", "the hourly check"])("whose notice is lost is read after %s", async (way) => {
    const tenant = await newTenant();
    const receiver = await subscribe(tenant, FEED);
    await expectAll(tenant, receiver);
    await query(tenant.log(), "UPDATE log SET name = json_remove(name, '$.subscribed')");
    await evict(tenant.log());
    await tenant.freeze(true);
    await tenant.events();
    await (way === "its checkpoint" ? runDurableObjectAlarm(tenant.log()()) : later(tenant, HOUR));
    await expectAll(tenant, receiver);
  });
});

test("an OTLP endpoint gets each event as a log record, with headers that are neither shown nor stored", async () => {
  const tenant = await newTenant();
  const session = await tenant.open();
  const receiver = await subscribe(tenant, { kind: "otlp", headers: { Authorization: "Bearer made-up" } });
  await session.batch([transfer(50_000), transfer(500)]);
  const records = () => receiver.accepted.flatMap(({ resourceLogs }) => resourceLogs[0].scopeLogs[0].logRecords);
  const all = await expectAll(tenant, receiver, () => records().map(({ body }) => JSON.parse(body.stringValue)));

  const denial = all.find(({ type }) => type === "call.deny");
  expect(records()[denial.index]).toMatchObject({
    eventName: "countersign.call.deny",
    severityText: "WARN",
    timeUnixNano: `${Date.parse(denial.time)}000000`,
    attributes: expect.arrayContaining([
      { key: "log.record.uid", value: { stringValue: denial.hash } },
      { key: "countersign.subject", value: { stringValue: "ada" } },
      { key: "countersign.rules", value: { arrayValue: { values: [{ stringValue: "cap" }] } } },
    ]),
  });
  expect(receiver.requests[0].headers.Authorization).toBe("Bearer made-up");
  const stored = [
    await query(tenant.object, "SELECT * FROM webhooks"),
    await query(inboxOf(tenant), "SELECT * FROM endpoints"),
  ];
  const kept = JSON.stringify([stored, await receiver.listed()]);
  for (const secret of ["made-up", new URL(receiver.url).pathname]) expect(kept).not.toContain(secret);
  expect(receiver.webhook.secret).toBeUndefined();
});

describe("an export", () => {
  test("goes on from any index, against any earlier checkpoint", async () => {
    const tenant = await newTenant();
    const session = await tenant.open();
    await tenant.events();
    const linesOf = async (search) => (await ok(tenant.audit(`export?log=0.0${search}`))).trimEnd().split("\n");
    const [header, ...entries] = await linesOf("");
    await session.batch([balance(), balance()]);
    await tenant.events();

    for (let from = 0; from <= entries.length; from++)
      expect(await linesOf(`&size=${entries.length}&from=${from}`)).toEqual([header, ...entries.slice(from)]);
    expect((await linesOf("&size=3&from=2")).slice(1)).toEqual([entries[2]]);
  });

  test.for([
    ["from=1", "400 invalid_request"],
    ["log=0.0&size=0", "400 invalid_request"],
    ["log=0.0&size=999", "404 not_found"],
    ["log=0.0&size=1&from=2", "404 not_found"],
  ])("with %s is refused", async ([search, refusal]) => {
    expect(await refusalOf((await newTenant()).audit(`export?${search}`))).toBe(refusal);
  });
});
