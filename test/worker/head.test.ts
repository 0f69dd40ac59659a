import { describe, expect, test, vi } from "vitest";
import { balance, payments, transfer } from "../fixtures.ts";
import { advance, env, isolate, newTenant, ok, refusalOf, restoreAfterEach, SECOND, verdict } from "./harness.ts";

restoreAfterEach();

const ALLOWED = "allow: allowed_by_rule(payments)";

/** A second isolate that has already served the session, and whose way to one binding can be cut. */
async function elsewhere(session, binding = "TENANT") {
  const link = { cut: false };
  const cuttable = new Proxy(env[binding], {
    get:
      (target, name) =>
      (...args) =>
        link.cut ? { head: down, authorize: down } : target[name](...args),
  });
  const send = isolate({ ...env, [binding]: cuttable });
  const propose = () => send("POST", "/v1/authorize", session.token, balance());
  await ok(propose());
  return { link, send, propose, decide: async () => verdict(await ok(propose())) };
}

const down = () => Promise.reject(new Error("down"));

describe("a tenant-wide change", () => {
  test("holds at once where it was made, and elsewhere by its effective time", async () => {
    const tenant = await newTenant();
    const [here, there] = [await tenant.open(), await tenant.open({ subject: { id: "bob" } })];
    const other = await elsewhere(there);
    advance(0);
    const { effective_at } = await tenant.freeze(true);

    expect(await here.decide(balance())).toBe("deny: frozen");
    expect(await other.decide()).toBe(ALLOWED);
    expect(Date.parse(effective_at) - Date.now()).toBe(10 * SECOND);
    advance(10 * SECOND);
    expect(await other.decide()).toBe("deny: frozen");
  });

  test("holds everywhere for a subject whose ledger has seen it", async () => {
    const tenant = await newTenant();
    const session = await tenant.open();
    const other = await elsewhere(session);
    await tenant.freeze(true);
    await session.authorize(balance());
    expect(await other.decide()).toBe("deny: frozen");
  });

  test("that revokes an admin stops it at once, whatever head its Worker has", async () => {
    const tenant = await newTenant();
    const { id, key } = await tenant.newKey({ roles: ["admin"] });
    const behind = isolate();
    await ok(behind("PUT", "/v1/freeze", key, { frozen: false }));
    await ok(tenant.send("DELETE", `/v1/keys/${id}`, tenant.keys.admin));
    expect(await refusalOf(behind("POST", "/v1/keys", key, { name: "k", roles: ["admin"] }))).toBe(
      "401 unauthenticated",
    );
  });
});

test("a new key, and a session that it opens, work at once everywhere", async () => {
  const tenant = await newTenant();
  const old = await tenant.open();
  const [first, second, third] = [await elsewhere(old), await elsewhere(old), await elsewhere(old)];
  const { key } = await tenant.newKey({ roles: ["host"] });
  const { token } = await ok(first.send("POST", "/v1/sessions", key, { subject: { id: "bob" }, intent: old.intent }));
  expect(verdict(await ok(second.send("POST", "/v1/authorize", token, balance())))).toBe(ALLOWED);
  expect(
    verdict(await ok(third.send("POST", "/v1/authorize", tenant.keys.host, { session_token: token, ...balance() }))),
  ).toBe(ALLOWED);
});

test("a head is refreshed before its lease ends", async () => {
  const session = await (await newTenant()).open();
  const other = await elsewhere(session);
  advance(6 * SECOND);
  await other.decide();
  other.link.cut = true;
  advance(4.5 * SECOND);
  expect(await other.decide()).toBe(ALLOWED);
});

describe("failing closed", () => {
  test("a head that cannot be refreshed serves until its lease ends, and no longer", async () => {
    vi.spyOn(console, "error").mockImplementation(() => {});
    const other = await elsewhere(await (await newTenant()).open());
    other.link.cut = true;
    advance(8 * SECOND);
    expect(await other.decide()).toBe(ALLOWED);
    advance(2 * SECOND);
    expect(await refusalOf(other.propose())).toBe("503 unavailable");
    other.link.cut = false;
    expect(await other.decide()).toBe(ALLOWED);
  });

  test("with no ledger there is no decision", async () => {
    vi.spyOn(console, "error").mockImplementation(() => {});
    const other = await elsewhere(await (await newTenant()).open(), "LEDGER");
    other.link.cut = true;
    expect(await refusalOf(other.propose())).toBe("503 unavailable");
  });

  test.each([
    ["overloaded", "overloaded", "30"],
    ["durableObjectReset", "reset", "1"],
    ["retryable", "transient", "1"],
  ])("an object's error with the flag %s is logged as %s, and asks for a wait of %s s", async (flag, cause, wait) => {
    const logged = vi.spyOn(console, "error").mockImplementation(() => {});
    const { token } = await (await newTenant()).open();
    const authorize = vi.fn().mockRejectedValue(Object.assign(new Error(), { [flag]: true }));
    const send = isolate({ ...env, LEDGER: { getByName: () => ({ authorize }) } });
    const { status, headers } = await send("POST", "/v1/authorize", token, balance());
    expect([status, headers.get("Retry-After"), authorize.mock.calls.length]).toEqual([503, wait, 1]);
    expect(JSON.parse(logged.mock.lastCall[0])).toMatchObject({ event: "object.failed", part: "ledger", cause });
  });

  test("a ledger refuses a head that is past its lease", async () => {
    const session = await (await newTenant()).open();
    const late = { revision: 99, leaseEndsAt: Date.now() - 1, key: undefined };
    expect(await session.ledger().closeSession(late, session.id)).toHaveProperty("staleBefore");
    expect((await session.read()).status).toBe("open");
  });

  test.each(["ROOT_KEY", "MASTER_SECRET"])("a Worker without %s serves nothing, and says why", async (name) => {
    for (const [value, fault] of [
      [undefined, "not set"],
      ["short", "too short"],
    ]) {
      const { body } = await isolate({ ...env, [name]: value })("GET", "/healthz");
      expect(body).toMatchObject({
        status: 503,
        code: "not_configured",
        detail: expect.stringContaining(`${name} is ${fault}`),
      });
    }
  });
});

describe("a snapshot in KV", () => {
  test.each([
    ["missing", (key) => env.SNAPSHOTS.delete(key)],
    ["altered", (key, text) => env.SNAPSHOTS.put(key, text.replace("10000", "99999").replace('"number"', '"string"'))],
    ["garbage", (key) => env.SNAPSHOTS.put(key, "{")],
  ])("that is %s changes no decision, and is put back", async (_, spoil) => {
    const tenant = await newTenant();
    const { token } = await tenant.open();
    const keys = [`v1/${tenant.id}/registry/1`, `v1/${tenant.id}/policy/1`];
    const read = () => Promise.all(keys.map((key) => env.SNAPSHOTS.get(key)));
    const texts = await read();
    await Promise.all(keys.map((key, n) => spoil(key, texts[n])));
    expect((await read()).filter((text) => texts.includes(text))).toEqual([]);

    advance(60 * SECOND);
    expect(verdict(await ok(isolate()("POST", "/v1/authorize", token, transfer(50_000))))).toBe(
      "deny: denied_by_rule(cap)",
    );
    expect(await read()).toEqual(texts);
  });

  test("is written by one isolate, however many miss it", async () => {
    const put = vi.fn(async () => {});
    const bindings = { ...env, SNAPSHOTS: { get: async () => null, put } };
    const { id, open } = await newTenant(payments(), {}, isolate(bindings));
    const { token } = await open();
    await Promise.all([1, 2, 3].map(() => ok(isolate(bindings)("POST", "/v1/authorize", token, balance()))));
    const written = put.mock.calls.map(([key]) => key).filter((key) => key.startsWith("v1/"));
    expect(written.sort()).toEqual([`v1/${id}/policy/1`, `v1/${id}/registry/1`]);
  });

  test("is not needed at all", async () => {
    vi.spyOn(console, "error").mockImplementation(() => {});
    const tenant = await newTenant(payments(), {}, isolate({ ...env, SNAPSHOTS: { get: down, put: down } }));
    expect(await (await tenant.open()).decide(balance())).toBe(ALLOWED);
  });
});
