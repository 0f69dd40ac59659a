import { createLocalJWKSet, jwtVerify } from "jose";
import { describe, expect, test } from "vitest";
import { balance, payments, tool, transfer } from "../fixtures.ts";
import { advance, count, env, evict, isolate, MINUTE, newTenant, ok, refusalOf, restoreAfterEach } from "./harness.ts";

restoreAfterEach();

describe("a tenant", () => {
  test("is created once, and listed", async () => {
    const { id, send } = await newTenant(null);
    expect(await refusalOf(send("POST", "/v1/tenants", env.ROOT_KEY, { id }))).toBe("409 tenant_exists");
    expect((await ok(send("GET", "/v1/tenants", env.ROOT_KEY))).items.map((tenant) => tenant.id)).toContain(id);
  });

  test("is refused a jurisdiction that the runtime lacks", async () => {
    const { body } = await isolate()("POST", "/v1/tenants", env.ROOT_KEY, { id: "in-the-eu", jurisdiction: "eu" });
    expect(body).toMatchObject({ status: 400, path: "/jurisdiction" });
  });

  test("that was only asked about is not created", async () => {
    expect(await refusalOf(isolate()("GET", "/v1/tenants/nobody/jwks.json"))).toBe("404 not_found");
    expect(await count(() => env.TENANT.getByName("nobody"), "sqlite_master")).toBe(0);
  });

  test("keeps its keys, release and freeze through an eviction", async () => {
    const tenant = await newTenant();
    const session = await tenant.open();
    await tenant.freeze(true);
    await evict(tenant.object);
    expect(await ok(isolate()("POST", "/v1/authorize", session.token, balance()))).toMatchObject({
      release: 1,
      reasons: [{ code: "frozen" }],
    });
    await tenant.freeze(false);
    expect((await session.authorize(balance())).outcome).toBe("allow");
  });
});

describe("a key", () => {
  test.each([[["host", "admin"]], [["host", "approver"]], [["executor", "relay"]], [["owner"]], [[]]])(
    "cannot have the roles %j",
    async (roles) => {
      const { send, keys } = await newTenant(null);
      expect(await refusalOf(send("POST", "/v1/keys", keys.admin, { name: "k", principal: "p", roles }))).toBe(
        "400 invalid_request",
      );
    },
  );

  test("is listed without its credential until it is revoked", async () => {
    const { send, keys, newKey } = await newTenant(null);
    const { key, ...listed } = await newKey({ roles: ["auditor"] });
    expect((await ok(send("GET", "/v1/keys", keys.admin))).items).toContainEqual(listed);
    await ok(send("DELETE", `/v1/keys/${listed.id}`, keys.admin));
    expect((await ok(send("GET", "/v1/keys", keys.admin))).items).not.toContainEqual(listed);
    expect(await refusalOf(send("GET", "/v1/audit/events", key))).toBe("401 unauthenticated");
  });

  test("cannot be revoked if it is the last admin", async () => {
    const { send, keys } = await newTenant(null);
    const [{ id }] = (await ok(send("GET", "/v1/keys", keys.admin))).items;
    expect(await refusalOf(send("DELETE", `/v1/keys/${id}`, keys.admin))).toBe("409 last_admin_key");
  });
});

describe("a release", () => {
  const stricter = payments({ rules: [{ id: "stop", effect: "deny" }] });

  test("numbers the registry, the policy and each tool only when they change", async () => {
    const { publish, send, keys } = await newTenant();
    expect(await publish(stricter)).toMatchObject({ release: 2, registry_version: 1, policy_version: 2 });
    const described = { ...payments({ transfer: { description: "New." } }), policy: stricter.policy };
    expect(await publish(described)).toMatchObject({ release: 3, registry_version: 2, policy_version: 2 });

    const versions = async (of) =>
      (await ok(send("GET", `/v1/registry/${of}`, keys.auditor))).tools.map(({ version }) => version);
    expect([await versions(1), await versions("current")]).toEqual([
      [1, 1, 1],
      [1, 1, 2],
    ]);
    expect(await refusalOf(send("GET", "/v1/policies/3", keys.auditor))).toBe("404 not_found");
  });

  test("in another order is the same release", async () => {
    const { tools, policy, ...rest } = payments();
    const reversed = { ...rest, tools: tools.toReversed(), policy: { rules: policy.rules.toReversed() } };
    expect(await (await newTenant()).publish(reversed)).toMatchObject({ registry_version: 1, policy_version: 1 });
  });

  test("is rolled back by activating an earlier one", async () => {
    const tenant = await newTenant();
    const session = await tenant.open();
    await tenant.publish(stricter);
    expect(await session.authorize(balance())).toMatchObject({ outcome: "deny", release: 2 });
    await ok(tenant.send("POST", "/v1/releases/1/activate", tenant.keys.admin));
    expect(await session.authorize(balance())).toMatchObject({ outcome: "allow", release: 1 });
    const { items } = await ok(tenant.send("GET", "/v1/releases", tenant.keys.admin));
    expect(items).toMatchObject([
      { release: 2, active: false, replaced: 1 },
      { release: 1, active: true, activations: [{ replaced: 2 }] },
    ]);
    expect(await refusalOf(tenant.send("POST", "/v1/releases/9/activate", tenant.keys.admin))).toBe("404 not_found");
  });

  test("is published whole or not at all, with every error listed", async () => {
    const { send, keys } = await newTenant();
    const faulty = payments({
      tools: [tool("a", { list: { contains: 1 } }), tool("b", {}, { capabilities: ["fs.raed"] })],
      rules: [{ id: "typo", effect: "deny", tools: ["payments.transfr"] }],
    });
    const { status, body } = await send("POST", "/v1/releases", keys.admin, faulty);
    expect([status, body.errors.map(({ path }) => path)]).toEqual([
      422,
      ["/tools/3/inputSchema/properties/list/contains", "/tools/4/capabilities/0", "/policy/rules/3/tools/0"],
    ]);
    expect((await ok(send("GET", "/v1/releases", keys.admin))).items).toHaveLength(1);
  });

  test("honours If-Match, so of two racing editors one is refused", async () => {
    const { send, keys } = await newTenant();
    const etag = (await send("GET", "/v1/policies/current", keys.admin)).headers.get("ETag");
    const race = [1, 2].map(() => refusalOf(send("POST", "/v1/releases", keys.admin, stricter, { "If-Match": etag })));
    expect((await Promise.all(race)).sort()).toEqual(["201", "412 release_changed"]);
  });

  test("of megabytes is stored in rows that Cloudflare accepts", async () => {
    const tenant = await newTenant(payments({ transfer: { description: "é".repeat(3_000_000) } }));
    const { token } = await tenant.open();
    expect((await ok(isolate()("POST", "/v1/authorize", token, transfer(1)))).outcome).toBe("allow");
    expect(await count(tenant.object, "blobs WHERE length(bytes) > 2000000")).toBe(0);
  });
});

test("after a rotation both keys verify, until the old one's tokens have run out", async () => {
  const tenant = await newTenant();
  const session = await tenant.open();
  const jwks = () => ok(tenant.send("GET", `/v1/tenants/${tenant.id}/jwks.json`));
  const behind = isolate();
  await ok(behind("POST", "/v1/authorize", session.token, balance()));

  const before = await session.authorize(balance());
  await ok(tenant.send("POST", "/v1/signing-keys/rotate", tenant.keys.admin));
  const after = await session.authorize(balance());
  for (const [kid, decision] of [
    ["2", after],
    ["1", before],
  ]) {
    expect((await jwtVerify(decision.authorization.token, createLocalJWKSet(await jwks()))).protectedHeader.kid).toBe(
      kid,
    );
    expect(
      await refusalOf(behind("POST", "/v1/consume", tenant.keys.host, session.presentation(decision, balance()))),
    ).toBe("200");
  }

  advance(11 * MINUTE);
  expect((await jwks()).keys.map(({ kid }) => kid)).toEqual(["2"]);
  expect(await refusalOf(session.consume(before, balance()))).toBe("422 invalid_token");
});

test("the root key replaces a lost admin key, and the log shows it", async () => {
  const { id, send, keys, events } = await newTenant();
  const [lost] = (await ok(send("GET", "/v1/keys", keys.admin))).items;
  const made = await ok(isolate()("POST", `/v1/tenants/${id}/admin-keys`, env.ROOT_KEY));
  await ok(send("DELETE", `/v1/keys/${lost.id}`, made.key));
  expect(await refusalOf(send("GET", "/v1/keys", keys.admin))).toBe("401 unauthenticated");
  const { target, roles, key } = (await events("type=key.created")).at(-1);
  expect([target, roles, key]).toEqual([made.id, ["admin"], undefined]);
  expect(await refusalOf(send("POST", "/v1/tenants/nobody/admin-keys", env.ROOT_KEY))).toBe("404 not_found");
});
