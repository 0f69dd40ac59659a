import { runDurableObjectAlarm } from "cloudflare:test";
import * as v from "valibot";
import { describe, expect, test, vi } from "vitest";
import { AuditLog } from "../../durable-objects/audit-log/audit-log.ts";
import { Inbox } from "../../durable-objects/inbox/inbox.ts";
import { Alert } from "../../schemas/alerts.ts";
import { balance, payments, transfer } from "../fixtures.ts";
import { advance, evict, HOUR, MINUTE, newTenant, ok, query, restoreAfterEach, SECOND } from "./harness.ts";
import { bookmark, quietly } from "./logs.ts";
import { inboxOf, later, subscribe } from "./subscribers.ts";
import { eventually } from "./webhooks.ts";

restoreAfterEach();

const ALERTS = { events: ["alert"] };
const alertsOf = ({ accepted }) => accepted.map(({ data }) => v.parse(Alert, data));
const raisedFor = ({ id }, spy) => spy.mock.calls.flatMap(([[{ alert }]]) => (alert.tenant === id ? alert : []));
const configure = (tenant, alerts) => ok(tenant.send("PATCH", "/v1/settings", tenant.keys.admin, { alerts }));

/** Waits until the inbox has read all that has happened, and answers how many alerts it has queued. */
async function queued(tenant, receiver) {
  await tenant.events();
  const { items } = await ok(tenant.audit("logs"));
  const cursors = async () => {
    const [{ record }] = await query(inboxOf(tenant), "SELECT record FROM endpoints WHERE id = ?", receiver.webhook.id);
    return JSON.parse(record).progress?.watch.cursors.map(({ index }) => index);
  };
  await eventually(cursors).toEqual(items.map(({ size }) => size));
  return (await receiver.deliveries()).length;
}

test("a spike of denials over all shards is told once, and again only after a calm", async () => {
  const tenant = await newTenant(payments(), { audit_shards: 4 });
  const sessions = [];
  for (let n = 0; n < 6; n++) sessions.push(await tenant.open({ subject: { id: `person ${n}` } }));
  const deny = async (count) => {
    for (const session of sessions.slice(0, count)) await session.authorize(transfer(50_000));
  };
  advance(0);
  await deny(6);
  advance(SECOND);
  const receiver = await subscribe(tenant, ALERTS);
  await configure(tenant, { denials_per_minute: 6 });
  await deny(5);
  advance(MINUTE);
  await deny(5);
  expect(await queued(tenant, receiver)).toBe(0);

  advance(59 * SECOND);
  await deny(1);
  expect(await queued(tenant, receiver)).toBe(1);
  await evict(inboxOf(tenant));
  for (let n = 0; n < 2; n++) {
    advance(4 * MINUTE);
    await deny(6);
    expect(await queued(tenant, receiver)).toBe(1);
  }
  advance(6 * MINUTE);
  await deny(6);
  expect(await queued(tenant, receiver)).toBe(2);
  await eventually(() => alertsOf(receiver)).toMatchObject(Array(2).fill({ kind: "denials", denials: 6 }));
});

describe("a budget", () => {
  const tools = ["payments.transfer"];
  const rule = (effect, counter, more = {}) => ({
    id: "budget",
    effect,
    tools,
    when: { counter: { id: "spend", ...counter } },
    ...more,
  });
  const budget = (per, rules = [rule("deny", { above: 100 })]) =>
    payments({ rules, policy: { counters: [{ id: "spend", tools, amount: "args.amount", per, window: "2h" }] } });
  const spend = (session, amount) => session.decide(transfer(amount, { consume: true }));

  test.for(["session", "subject", "tenant"])(
    "of a %s is told once in its window when it nears its bound",
    async (per) => {
      const tenant = await newTenant(budget(per));
      const receiver = await subscribe(tenant, ALERTS);
      const raise = vi.spyOn(Inbox.prototype, "raise");
      const session = await tenant.open();
      advance(0);
      await spend(session, 79);
      expect(await spend(session, 50)).toMatch(/^deny/);
      await spend(session, 1);
      const whose = { session: { subject: "ada", session: session.id }, subject: { subject: "ada" } }[per];
      const alert = { kind: "budget", tenant: tenant.id, counter: "spend", per, rule: "budget", total: 80, bound: 100 };
      await eventually(() => alertsOf(receiver)).toEqual([
        { ...alert, ...whose, message: expect.not.stringContaining("ada") },
      ]);

      await spend(session, 1);
      await evict(session.ledger);
      await spend(session, 1);
      await eventually(() => raisedFor(tenant, raise)).toHaveLength(2);
      expect(await receiver.deliveries()).toMatchObject([{ type: "alert", alert: "budget" }]);

      advance(3 * HOUR);
      await spend(session, 90);
      await eventually(() => alertsOf(receiver).map(({ total }) => total)).toEqual([80, 90]);
    },
  );

  test("is bounded by what a higher total makes stricter, and not by a shadow rule", async () => {
    const rules = [
      rule("deny", { below: 5 }, { id: "floor" }),
      rule("allow", { above: 6 }, { id: "reward" }),
      rule("deny", { above: 7 }, { id: "trial", shadow: true }),
      rule("allow", { below: 100 }, { id: "within" }),
      { id: "asks", effect: "confirm", tools, when: { not: { counter: { id: "spend", below: 90 } } } },
    ];
    const tenant = await newTenant(budget("subject", rules));
    const receiver = await subscribe(tenant, ALERTS);
    await configure(tenant, { budget_percent: 50 });
    await spend(await tenant.open(), 50);
    await eventually(() =>
      alertsOf(receiver)
        .map((each) => each.rule)
        .sort(),
    ).toEqual(["asks", "within"]);
    expect(await receiver.deliveries()).toHaveLength(2);
  });

  test("asks nothing of the inbox unless a webhook wants alerts, and no call fails with the inbox", async () => {
    const reported = quietly();
    const tenant = await newTenant(budget("subject"));
    const plain = await subscribe(tenant, {});
    const raise = vi.spyOn(Inbox.prototype, "raise").mockImplementation(() => {
      throw new Error("The inbox is down.");
    });
    const session = await tenant.open();
    await spend(session, 90);
    await subscribe(tenant, ALERTS);
    expect(await spend(session, 1)).toMatch(/^allow/);
    await eventually(() => raisedFor(tenant, raise)).toHaveLength(1);
    await eventually(reported).toContain("object.failed");
    expect(raisedFor(tenant, raise).map(({ total }) => total)).toEqual([91]);
    expect(plain.requests).toEqual([]);
  });
});

test("events that cannot reach the log are told once for all the ledgers of a shard", async () => {
  quietly();
  const tenant = await newTenant();
  const receiver = await subscribe(tenant, ALERTS);
  await tenant.events();
  const raise = vi.spyOn(Inbox.prototype, "raise");
  vi.spyOn(AuditLog.prototype, "append").mockResolvedValue({ refused: "unavailable", detail: "Down." });
  advance(0);
  const since = new Date().toISOString();
  const sessions = [await tenant.open(), await tenant.open({ subject: { id: "sam" } })];
  const drains = () => Promise.all(sessions.map(({ ledger }) => runDurableObjectAlarm(ledger())));
  await drains();
  advance(MINUTE);
  await drains();
  await eventually(() => raisedFor(tenant, raise)).toHaveLength(2);
  await eventually(() => alertsOf(receiver)).toMatchObject([{ kind: "backlog", shard: 0, since }]);
  expect(await receiver.deliveries()).toHaveLength(1);
});

test("a feed that stays behind is told once, until it has caught up", async () => {
  const tenant = await newTenant();
  const receiver = await subscribe(tenant, ALERTS);
  advance(0);
  const feed = await subscribe(tenant, { events: ["audit.events"] }, () => 500);
  const after = (ms) => later(tenant, ms).then(async () => (await receiver.deliveries()).length);
  await tenant.events();
  expect([await after(14 * MINUTE), await after(MINUTE), await after(2 * HOUR)]).toEqual([0, 1, 1]);
  await eventually(() => alertsOf(receiver)).toMatchObject([{ kind: "backlog", webhook: feed.webhook.id }]);

  feed.answer = () => 204;
  await eventually(() => later(tenant, SECOND).then(async () => (await feed.listed()).feed.behind)).toBe(0);
  feed.answer = () => 500;
  await tenant.freeze(true);
  await tenant.events();
  await eventually(async () => (await feed.listed()).feed.behind_since).toBeDefined();
  expect(await after(15 * MINUTE)).toBe(2);
});

test("a fork is told, to Slack as plain text, and is stored with its subject in one place", async () => {
  quietly();
  const tenant = await newTenant();
  const [receiver, slack] = [
    await subscribe(tenant, ALERTS),
    await subscribe(tenant, { kind: "slack", ...ALERTS }, () => 500),
  ];
  const session = await tenant.open({ subject: { id: "<!channel>" } });
  await tenant.events();
  const restore = await bookmark(session.ledger);
  await session.authorize(balance());
  await tenant.events();
  await restore();
  await session.authorize(transfer(500));
  const { index, target } = (await tenant.events()).find(({ type }) => type === "chain.forked");

  const alert = { kind: "fork", log: "0.0", index, chain: target, subject: "<!channel>" };
  await eventually(() => alertsOf(receiver)).toMatchObject([alert]);
  await eventually(() => slack.requests.length).toBeGreaterThan(0);
  expect(JSON.parse(slack.requests[0].body).blocks[1].text).toMatchObject({
    type: "plain_text",
    text: expect.stringMatching(/^A chain forked.*For: "<!channel>"$/s),
  });
  const rows = await query(inboxOf(tenant), "SELECT * FROM deliveries WHERE webhook = ?", slack.webhook.id);
  expect(rows.map(({ body }) => JSON.parse(body).data)).toMatchObject([alert]);
  expect(JSON.stringify(rows).split("<!channel>")).toHaveLength(2);
  expect(await slack.listed()).toMatchObject({ kind: "slack", events: ["alert"] });
});
