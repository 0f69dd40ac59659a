import { runDurableObjectAlarm, runInDurableObject } from "cloudflare:test";
import { expect, test } from "vitest";
import { LIMITS } from "../../schemas/limits.ts";
import { digestText } from "../../src/core/digest.ts";
import { balance, EVERYTHING, payments, tool, transfer } from "../fixtures.ts";
import {
  advance,
  contentsOf,
  count,
  HOUR,
  MINUTE,
  newTenant,
  ok,
  query,
  refusalOf,
  restoreAfterEach,
  tablesOf,
} from "./harness.ts";

restoreAfterEach();

const recording = (record = {}, more = {}) =>
  payments({ ...more, policy: { record: { tools: "*", keep: "1h", ...record } } });

async function recorded(configuration = recording()) {
  const tenant = await newTenant(configuration);
  const { key } = await tenant.newKey({ roles: ["records"] });
  const read = (path) => tenant.send("GET", `/v1/audit/${path}`, key);
  const pages = async (path, cursor = "") => {
    const page = await ok(read(path + cursor));
    return page.cursor ? [page, ...(await pages(path, `&cursor=${page.cursor}`))] : [page];
  };
  const records = async (filters = "") => {
    await tenant.events();
    return (await pages(`records?${filters}`)).flatMap(({ items }) => items);
  };
  return { tenant, session: await tenant.open(), read, pages, records };
}

test("a record is a line for replay, and its event has the digest of its text", async () => {
  const { tenant, read, records } = await recorded();
  const subject = { id: "ada", groups: ["finance"] };
  const session = await tenant.open({ subject, mode: "allow" });
  await ok(session.influence({ labels: ["private"] }));
  const facts = { id: 9007199254740993n };
  const { decision_id } = await session.authorize(transfer(5, { facts, call_id: "c1" }));

  const [line] = await records();
  const [event] = await tenant.events("type=call.allow");
  expect(line).toEqual({
    ...transfer(5, { facts, call_id: "c1" }),
    ...{ subject, intent: EVERYTHING, mode: "allow", influence: ["private", "unknown"] },
    ...{ decision: "allow", reasons: ["allowed_by_rule"], rules: ["payments"], release: 1, decision_id },
    ...{ session: session.id, session_id: session.id, time: expect.any(String), event: `0.0-${event.index}` },
  });
  expect(await ok(read(`records/${line.event}`))).toEqual(line);
  expect(await refusalOf(read(`records/0.0-${event.index - 1}`))).toBe("404 not_found");
  const [{ text }] = (await ok(read("record-texts"))).items;
  expect(digestText(text)).toBe(event.record);
  expect(text).not.toContain(session.token);
});

test("a call is listed once, with its answer, even after its session is forgotten", async () => {
  const { tenant, session, records } = await recorded();
  for (const [amount, verdict] of [[200, "approve"], [300, "reject"], [400]]) {
    const call = transfer(amount, { call_id: `c${amount}`, consume: true });
    const { challenge } = await session.authorize(call);
    await session.authorize(call);
    advance(MINUTE);
    if (verdict) await ok(tenant.answer(challenge, verdict));
    await session.authorize(call);
  }
  await session.close();
  advance(10 * MINUTE);
  await runDurableObjectAlarm(session.ledger());
  expect(await count(session.ledger, "challenges")).toBe(0);

  const waited = ({ time, answered_at }) =>
    answered_at && Math.round((Date.parse(answered_at) - Date.parse(time)) / MINUTE);
  expect((await records()).map((line) => [line.arguments.amount, line.decision, line.answer, waited(line)])).toEqual([
    [200, "confirm", "approved", 1],
    [300, "confirm", "rejected", 1],
    [400, "confirm", undefined, undefined],
  ]);
  expect(await records("repeats=true")).toHaveLength(9);
  expect(await records("outcome=allow")).toMatchObject([{ decision: "allow", answer: "approved", repeat: true }]);
});

test("only the named tools are recorded, and a pattern takes in one that is not registered", async () => {
  const { session, records } = await recorded(recording({ tools: ["payments.t*"] }));
  await session.batch([balance(), transfer(1), { tool: "payments.typo", arguments_json: "{not json" }, { tool: 1 }]);
  expect(await records()).toMatchObject([
    transfer(1),
    { tool: "payments.typo", arguments_json: "{not json", decision: "deny" },
  ]);
});

test("with no `record`, no table is added and no event has a digest", async () => {
  const { tenant, session, records } = await recorded(payments());
  await ok(tenant.answer((await session.authorize(transfer(500))).challenge));
  expect(await records()).toEqual([]);
  expect((await tenant.events()).filter(({ record }) => record)).toEqual([]);
  for (const object of [tenant.object, session.ledger]) {
    expect(await query(object, "SELECT version FROM schema_version")).toEqual([{ version: 1 }]);
    expect((await tablesOf(object)).filter((name) => name.includes("record"))).toEqual([]);
  }
});

test("a revoked key that publishes a `record` adds no table", async () => {
  const tenant = await newTenant();
  const { id } = await tenant.newKey({ roles: ["admin"] });
  await ok(tenant.send("DELETE", `/v1/keys/${id}`, tenant.keys.admin));
  // As from a Worker whose head still has the key.
  expect((await tenant.object().publish(id, recording(), undefined)).refused).toBe("unauthenticated");
  expect(await query(tenant.object, "SELECT version FROM schema_version")).toEqual([{ version: 1 }]);
});

test.each([undefined, "*"])("a secret is in no record, however the call is written (observe: %s)", async (observe) => {
  const { tenant, session, records } = await recorded(payments({ policy: { ...recording().policy, observe } }));
  const sent = { to: "a", amount: 500, memo: "SECRET-MARKER" };
  const proposals = [
    { arguments: sent },
    { arguments: sent },
    { arguments_json: JSON.stringify({ ...sent, amount: 5 }) },
    { arguments_json: JSON.stringify(sent).slice(0, -1) },
    { arguments: { to: "a", amount: 5, meno: sent.memo } },
    { arguments: [sent] },
  ];
  const decisions = await session.batch(proposals.map((each) => ({ tool: "payments.transfer", ...each })));
  await tenant.freeze(true);
  await session.authorize({ tool: "payments.transfer", arguments: sent });

  const lines = await records("repeats=true");
  expect(lines.map(({ withheld }) => withheld)).toEqual(Array(7).fill("secret"));
  expect(lines[0].arguments).toEqual({ ...sent, memo: "[secret]" });
  const stored = JSON.stringify(await query(session.ledger, "SELECT * FROM records"));
  expect(stored).not.toContain("SECRET-MARKER");
  expect(stored).not.toContain(decisions[0].request_digest);
});

test("the digests of a call with a secret are in no other call's record", async () => {
  const { tenant, session } = await recorded();
  const secret = (amount, more) => ({
    tool: "payments.transfer",
    arguments: { to: "a", amount, memo: "1234" },
    ...more,
  });
  const running = await session.authorize(secret(5, { call_id: "c1", consume: true }));
  const asked = await session.authorize(secret(500));
  await ok(tenant.grant({ effect: "deny", request_digest: asked.request_digest }, tenant.keys.admin));

  const others = await session.batch([
    transfer(1, { parent: running.receipt.id }),
    transfer(1, { call_id: "c1" }),
    transfer(2),
  ]);
  expect(others.map(({ reasons }) => reasons[0].code)).toEqual([
    "allowed_by_rule",
    "call_id_conflict",
    "allowed_by_rule",
  ]);
  const stored = (await query(session.ledger, "SELECT text FROM records")).map(({ text }) => text).join();
  for (const { request_digest } of [running, asked]) expect(stored).not.toContain(request_digest);
  expect(stored).not.toMatch(/"fingerprint":"[^"]/);
});

test("a call that a deny grant stopped is listed as rejected", async () => {
  const { tenant, session, records } = await recorded();
  await ok(tenant.grant({ effect: "deny" }, tenant.keys.admin));
  await session.authorize(transfer(500));
  expect(await records()).toMatchObject([{ reasons: ["denied_by_grant"], answer: "rejected" }]);
});

test("an argument is in no event, and in no answer or row once `keep` has passed", async () => {
  const { tenant, session, read, records } = await recorded();
  const call = { tool: "payments.transfer", arguments: { to: "MARKER", amount: 500 }, consume: true };
  await ok(tenant.answer((await session.authorize(call)).challenge));
  await session.report((await session.authorize(call)).receipt);
  await tenant.publish(recording({ keep: "3h" }));
  await session.authorize(transfer(1));

  const [{ event }] = await records();
  const paths = ["records?repeats=true", `records/${event}`, "record-texts"];
  const shown = () => Promise.all(paths.map(async (path) => (await read(path)).text.includes("MARKER")));
  expect(await contentsOf(tenant.log())).not.toContain("MARKER");
  advance(HOUR - MINUTE);
  expect(await shown()).toEqual([true, true, true]);
  advance(MINUTE);
  expect(await shown()).toEqual([false, false, false]);

  await runDurableObjectAlarm(session.ledger());
  expect(await contentsOf(session.ledger)).not.toContain("MARKER");
  expect(await records()).toMatchObject([transfer(1)]);
  const alarm = await runInDurableObject(session.ledger(), (_, { storage }) => storage.getAlarm());
  expect(alarm - Date.now()).toBeLessThan(2 * HOUR + 6 * MINUTE);
});

test("a call past the limit is decided as usual, and recorded without its arguments", async () => {
  const { session, records } = await recorded(recording({}, { tools: [tool("payments.note", { text: {} })] }));
  const note = (bytes) => ({ tool: "payments.note", arguments: { text: "€".repeat(bytes / 3) } });
  for (const bytes of [LIMITS.record_bytes - 2000, LIMITS.record_bytes])
    expect(await session.decide(note(bytes))).toBe("allow: allowed_by_rule(payments)");
  await session.authorize({ tool: "x".repeat(LIMITS.record_bytes), arguments: {} });

  expect((await records()).map((line) => [line.tool.length, "arguments" in line, line.withheld])).toEqual([
    [13, true, undefined],
    [13, false, "size"],
    [LIMITS.name_length, false, "size"],
  ]);
});

test("pages end early for large records and for many subjects, and skip none", async () => {
  const { tenant, session, pages } = await recorded(recording({}, { tools: [tool("payments.note", { text: {} })] }));
  const note = { tool: "payments.note", arguments: { text: "x".repeat(400_000) } };
  const decided = await session.batch(Array(13).fill(note));
  for (let n = 0; n < 34; n++)
    decided.push(await (await tenant.open({ subject: { id: `s${n}` } })).authorize(balance()));
  await tenant.events();

  for (const order of ["asc", "desc"]) {
    const found = await pages(`records?order=${order}`);
    expect(found.length).toBeGreaterThan(1);
    const ids = (list) => list.map(({ decision_id }) => decision_id).sort();
    expect(ids(found.flatMap(({ items }) => items))).toEqual(ids(decided));
  }
});

test("a release is kept for as long as a record needs it", async () => {
  const { tenant } = await recorded();
  for (let n = 0; n < 101; n++) await tenant.publish(payments());
  const kept = () => Promise.all([1, 2].map((number) => refusalOf(tenant.audit(`releases/${number}`))));
  expect(await kept()).toEqual(["200", "404 not_found"]);
  expect((await ok(tenant.audit("releases/1"))).policy).toMatchObject({ v: 2, record: { keep: "1h" } });

  advance(HOUR + 6 * MINUTE);
  await tenant.publish(payments());
  expect(await kept()).toEqual(["404 not_found", "404 not_found"]);
  expect(await count(tenant.object, "recorded_releases")).toBe(0);
});
