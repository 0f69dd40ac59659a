import { expect, test } from "vitest";
import { balance, EVERYTHING, payments, transfer } from "../fixtures.ts";
import { advance, MINUTE, newTenant, ok, query, refusalOf, restoreAfterEach } from "./harness.ts";

restoreAfterEach();

const HOST = ["host", "executor"];

test("a key that has expired is as one that was revoked, at once and not at the end of a lease", async () => {
  const tenant = await newTenant(payments({ policy: { authorization_ttl: "10m" } }), { lease: "5m" });
  const { send, keys } = tenant;
  const { id, key, created_at, expires_at } = await tenant.newKey({ roles: HOST, ttl: "1m" });
  expect(Date.parse(expires_at) - Date.parse(created_at)).toBe(MINUTE);
  const isListed = async () => (await ok(send("GET", "/v1/keys", keys.admin))).items.some((each) => each.id === id);
  const session = await tenant.open({}, key);
  const decision = await session.authorize(balance());
  expect([decision.outcome, await isListed()]).toEqual(["allow", true]);

  advance(MINUTE);
  expect(await refusalOf(send("GET", "/v1/registry/current", key))).toBe("401 unauthenticated");
  expect(await refusalOf(session.consume(decision, balance()))).toBe("403 revoked");
  expect([await session.decide(balance()), await isListed()]).toEqual(["deny: session_ended", false]);
  expect(await refusalOf(send("DELETE", `/v1/keys/${id}`, keys.admin))).toBe("404 not_found");
  const told = [
    (await session.authorize(balance())).reasons[0].message,
    (await session.consume(decision, balance())).body.detail,
    (await send("POST", "/v1/consume", session.token, session.presentation(decision, balance()))).body.detail,
  ];
  expect(told).toEqual(Array(3).fill(expect.stringContaining("has expired or been revoked")));

  // The next key clears it away, and the log can still name it.
  await tenant.newKey({ roles: ["auditor"] });
  expect(await query(tenant.object, "SELECT name FROM blobs WHERE name GLOB 'key/*'")).toEqual([]);
  expect((await ok(tenant.audit(`key-holders?ids=${id}`))).items).toEqual([{ id, name: "test", revoked: true }]);
});

test("a key that expires cannot be the last admin's", async () => {
  const { send, keys, newKey } = await newTenant();
  const [first] = (await ok(send("GET", "/v1/keys", keys.admin))).items;
  const { id, key } = await newKey({ roles: ["admin"], ttl: "1h" });
  expect(await refusalOf(send("DELETE", `/v1/keys/${first.id}`, key))).toBe("409 last_admin_key");
  await ok(send("DELETE", `/v1/keys/${id}`, keys.admin));
  expect(await refusalOf(send("GET", "/v1/keys", key))).toBe("401 unauthenticated");
});

test("a host key with a subject opens sessions for that subject alone, and reaches nobody else's", async () => {
  const tenant = await newTenant();
  const { key, id } = await tenant.newKey({ roles: HOST, subject: "grace" });
  const open = (claims) => tenant.send("POST", "/v1/sessions", key, { intent: EVERYTHING, ...claims });
  expect((await ok(open({}))).subject).toEqual({ id: "grace" });
  expect(await refusalOf(open({ subject: { id: "ada" } }))).toBe("403 forbidden");
  const imagined = { ...balance(), subject: { id: "ada" } };
  expect(await refusalOf(tenant.send("POST", "/v1/evaluate", key, imagined))).toBe("403 forbidden");

  const { challenge } = await (await tenant.open()).authorize(transfer(500));
  const socket = tenant.send("GET", `/v1/challenges/${challenge.id}`, key, undefined, { Upgrade: "websocket" });
  expect(await refusalOf(socket)).toBe("403 forbidden");
  expect(await tenant.events("type=key.created&subject=grace")).toMatchObject([{ target: id }]);
});

test("only a key that runs calls, and does nothing else, can have a subject", async () => {
  const { send, keys } = await newTenant();
  for (const roles of [["admin"], ["relay"], ["host", "auditor"]]) {
    const { status, body } = await send("POST", "/v1/keys", keys.admin, { name: "k", roles, subject: "ada" });
    expect([status, body.path]).toEqual([400, "/subject"]);
  }
});

test("a principal brings a warning on a key that does not answer as it", async () => {
  const { newKey } = await newTenant();
  expect((await newKey({ roles: HOST, principal: "ada" })).warnings).toEqual([expect.stringContaining("subject")]);
  expect((await newKey({ roles: ["approver"], principal: "ada" })).warnings).toBeUndefined();
});

test("a version that knows of no bounds finds such a key neither in the head nor in the table", async () => {
  const tenant = await newTenant();
  const made = [
    await tenant.newKey({ roles: HOST, subject: "ada" }),
    await tenant.newKey({ roles: ["admin"], ttl: "1h" }),
  ];
  const rows = await query(tenant.object, "SELECT id FROM keys");
  const known = [...(await tenant.object().head()).keys.keys(), ...rows.map(({ id }) => id)];
  expect(made.filter(({ id }) => known.includes(id))).toEqual([]);
  expect(await query(tenant.object, "SELECT version FROM schema_version")).toEqual([{ version: 1 }]);
});
