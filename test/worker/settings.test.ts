import { describe, expect, test } from "vitest";
import { LIMITS } from "../../schemas/limits.ts";
import { balance, payments, transfer } from "../fixtures.ts";
import {
  advance,
  evict,
  isolate,
  MINUTE,
  newTenant,
  ok,
  refusalOf,
  restoreAfterEach,
  SECOND,
  setClock,
  verdict,
} from "./harness.ts";
import { eventually, hooked } from "./webhooks.ts";

restoreAfterEach();

const DEFAULTS = { lease: "10s", alerts: { denials_per_minute: 60, budget_percent: 80 } };
const PAGE = "https://app.test/approve/{id}?token=private";

const change = ({ send, keys }, body) => send("PATCH", "/v1/settings", keys.admin, body);
const read = ({ keys }, send = isolate()) => ok(send("GET", "/v1/settings", keys.admin));
const msUntil = ({ effective_at }) => Date.parse(effective_at) - Date.now();

describe("a setting", () => {
  test.each([
    { lease: "30s" },
    { approval_url: PAGE },
    { audit_retention: "400d" },
    { alerts: { denials_per_minute: 5, budget_percent: 100 } },
  ])("%j changes alone, is stored, and returns to its default with null", async (changed) => {
    const [tenant, elsewhere] = [await newTenant(), isolate()];
    expect(await read(tenant, elsewhere)).toEqual(DEFAULTS);
    expect(await ok(change(tenant, changed))).toEqual({ ...DEFAULTS, ...changed, effective_at: expect.any(String) });
    await evict(tenant.object);
    expect(await read(tenant, elsewhere)).toEqual({ ...DEFAULTS, ...changed });
    await ok(change(tenant, { [Object.keys(changed)[0]]: null }));
    expect(await read(tenant, elsewhere)).toEqual(DEFAULTS);
  });

  test("that is not named stays, and so does a threshold", async () => {
    const tenant = await newTenant(payments(), { lease: "20s", approval_url: PAGE });
    await ok(change(tenant, { audit_retention: "1d", alerts: { budget_percent: 50 } }));
    await ok(change(tenant, { alerts: { denials_per_minute: 7 } }));
    const alerts = { denials_per_minute: 7, budget_percent: 50 };
    expect(await read(tenant)).toEqual({ lease: "20s", approval_url: PAGE, audit_retention: "1d", alerts });
  });

  test("with a bad value is refused by its path, and nothing beside it changes", async () => {
    const tenant = await newTenant();
    const faults = [
      ["/lease", { lease: "0s" }],
      ["/lease", { lease: 10 }],
      ["/lease", { lease: "301s" }],
      ["/approval_url", { approval_url: "https://app.test/approve" }],
      ["/approval_url", { approval_url: "javascript:alert({id})" }],
      ["/audit_retention", { audit_retention: "1y" }],
      ["/alerts/budget_percent", { alerts: { budget_percent: 101 } }],
      ["/alerts/denials_per_minute", { alerts: { denials_per_minute: 0 } }],
      ["/alerts", { alerts: { other: 1 } }],
      ["", { audit_shards: 2 }],
      ["", { jurisdiction: "eu" }],
    ];
    for (const [path, fault] of faults) {
      const { body } = await change(tenant, { lease: "20s", audit_retention: "1d", ...fault });
      expect(body).toMatchObject({ code: "invalid_request", path });
    }
    expect(await read(tenant)).toEqual(DEFAULTS);
  });

  test("of retention may reach retention_seconds, and not pass it", async () => {
    const [tenant, days] = [await newTenant(), LIMITS.retention_seconds / 86_400];
    await ok(change(tenant, { audit_retention: `${days}d` }));
    expect((await change(tenant, { audit_retention: `${days + 1}d` })).body).toMatchObject({
      status: 400,
      limit: { name: "retention_seconds", value: LIMITS.retention_seconds },
    });
  });
});

test("each change is an event with its key, which does not show a URL", async () => {
  const tenant = await newTenant();
  const { id, key } = await tenant.newKey({ roles: ["admin"] });
  const admin = { ...tenant, keys: { admin: key } };
  await ok(change(admin, { lease: "1m", approval_url: PAGE, audit_retention: "30d", alerts: { budget_percent: 9 } }));
  await ok(change(admin, { lease: null, approval_url: null, audit_retention: null, alerts: null }));
  expect(await tenant.events("type=tenant.configured")).toMatchObject([
    { key: id, settings: ["lease=1m", "approval_url=…", "audit_retention=30d", "budget_percent=9"] },
    { key: id, settings: ["lease=default", "approval_url=default", "audit_retention=default", "alerts=default"] },
  ]);
});

test("a change that names nothing is answered, and its event lists nothing", async () => {
  const tenant = await newTenant();
  for (const body of [{}, { alerts: {} }]) expect(await ok(change(tenant, body))).toMatchObject(DEFAULTS);
  expect((await tenant.events("type=tenant.configured")).flatMap(({ settings }) => settings)).toEqual([]);
});

describe("a lease that is shortened", () => {
  /** Another isolate holds a head for a minute, and its subject's ledger has seen no later one. */
  async function shortened() {
    advance(0);
    const tenant = await newTenant(payments(), { lease: "1m" });
    const host = await tenant.newKey({ roles: ["host"] });
    const [{ token }, elsewhere] = [await tenant.open({}, host.key), isolate()];
    const decide = async () => verdict(await ok(elsewhere("POST", "/v1/authorize", token, balance())));
    await decide();
    const changed = await ok(change(tenant, { lease: "2s" }));
    advance(SECOND);
    return { tenant, host, decide, changed };
  }

  test("takes effect when the longer one has run out, however often it is changed meanwhile", async () => {
    const { tenant, changed } = await shortened();
    expect([msUntil(changed), changed.warnings]).toEqual([59 * SECOND, [expect.stringContaining("Under 5s")]]);
    expect(msUntil(await ok(change(tenant, { lease: "1s" })))).toBe(59 * SECOND);
    advance(MINUTE);
    expect(msUntil(await tenant.freeze(true))).toBe(SECOND);
  });

  test.each([
    ["freeze", ({ tenant }) => tenant.freeze(true), "deny: frozen"],
    [
      "revocation",
      ({ tenant, host }) => ok(tenant.send("DELETE", `/v1/keys/${host.id}`, tenant.keys.admin)),
      "deny: session_ended",
    ],
  ])("does not hurry the effective time of a %s just after", async (_, stop, denial) => {
    const made = await shortened();
    await evict(made.tenant.object);
    const stopped = await stop(made);
    expect(msUntil(stopped)).toBe(59 * SECOND);
    advance(5 * SECOND);
    expect(await made.decide()).toBe("allow: allowed_by_rule(payments)");
    setClock(Date.parse(stopped.effective_at));
    expect(await made.decide()).toBe(denial);
  });
});

test("a lease that is lengthened counts for the next change at once", async () => {
  const tenant = await newTenant();
  advance(0);
  await ok(change(tenant, { lease: "1m" }));
  expect(msUntil(await tenant.freeze(true))).toBe(MINUTE);
});

test("a changed approval_url is in new challenges' links and in webhooks' bodies, and null brings the console back", async () => {
  const { tenant, session, received } = await hooked();
  const templates = [
    [PAGE, PAGE],
    [null, "https://countersign.test/console/challenges/{id}"],
  ];
  for (const [index, [approval_url, template]] of templates.entries()) {
    await ok(change(tenant, { approval_url }));
    const { id, url } = (await session.authorize(transfer(500 + index))).challenge;
    expect(url).toBe(template.replace("{id}", id));
    await eventually(() => received[index]?.data).toMatchObject({ id, url });
  }
});

test("a revoked admin changes no setting, whatever head its Worker has", async () => {
  const tenant = await newTenant();
  const { id, key } = await tenant.newKey({ roles: ["admin"] });
  const behind = { send: isolate(), keys: { admin: key } };
  await read(behind, behind.send);
  await ok(tenant.send("DELETE", `/v1/keys/${id}`, tenant.keys.admin));
  expect(await refusalOf(change(behind, { audit_retention: "1s" }))).toBe("401 unauthenticated");
  expect(await read(tenant)).toEqual(DEFAULTS);
});
