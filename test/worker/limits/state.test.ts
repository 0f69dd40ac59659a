import { describe, expect, test } from "vitest";
import { DEFAULTS, LIMITS } from "../../../schemas/limits.ts";
import { balance, EVERYTHING, payments, tool, transfer } from "../../fixtures.ts";
import {
  advance,
  drain,
  env,
  evict,
  HOUR,
  MINUTE,
  newTenant,
  ok,
  query,
  refusalOf,
  restoreAfterEach,
  SECOND,
  setClock,
} from "../harness.ts";
import { hooked, signed, signedBySlack } from "../webhooks.ts";
import { expectCount, expectLimit, filling, lower, padded, times } from "./boundary.ts";

restoreAfterEach();

/** A new tenant and a session, with ways to ask for more of everything. */
async function scene() {
  const tenant = await newTenant();
  const session = await tenant.open();
  const post = (path, key) => (body) => tenant.send("POST", path, key, body);
  return {
    ...{ tenant, session, post },
    open: post("/v1/sessions", tenant.keys.host),
    delegate: post("/v1/delegations", session.token),
    admin: (path, body?) => post(path, tenant.keys.admin)(body),
  };
}

const claims = (more?) => ({ subject: { id: "ada" }, intent: EVERYTHING, ...more });
const attributed = (pad) => claims({ subject: { id: "ada", attributes: { pad } } });
const scoped = (pad) => ({ ...EVERYTHING, resources: { account: [pad, ...times(4, () => "a".repeat(4000))] } });
const KEY = { name: "k", roles: ["auditor"] };
const GRANT = { effect: "allow", lifetime: "permanent", tool: "payments.transfer" };
const WEBHOOK = { kind: "standard", url: "http://127.0.0.1/hook" };

test.each([
  ["session_claims_bytes", "413 too_large", ({ open }, n) => open(attributed(filling(attributed, n)))],
  ["groups", "413 too_large", ({ open }, n) => open(claims({ subject: { id: "ada", groups: times(n, String) } }))],
  ["delegation_body_bytes", "413 too_large", ({ delegate }, n) => delegate(padded({ scope: EVERYTHING }, n))],
  ["list_items", "413 too_large", ({ open }, n) => open(claims({ auth_methods: times(n, String) }))],
  ["session_seconds", "400 invalid_request", ({ open }, n) => open(claims({ ttl: `${n}s` }))],
  ["calls_per_minute", "400 invalid_request", ({ open }, n) => open(claims({ calls_per_minute: n }))],
  [
    "delegation_bytes",
    "413 too_large",
    ({ delegate }, n) => delegate({ scope: scoped(filling((pad) => [scoped(pad)], n)) }),
  ],
  ["grant_seconds", "400 invalid_request", ({ tenant }, n) => tenant.grant({ ttl: `${n}s` })],
  ["grant_bytes", "413 too_large", ({ admin }, n) => admin("/v1/grants", padded(GRANT, n))],
  ["key_bytes", "413 too_large", ({ admin }, n) => admin("/v1/keys", padded(KEY, n))],
  ["webhook_bytes", "413 too_large", ({ admin }, n) => admin("/v1/webhooks", padded(WEBHOOK, n))],
  [
    "lease_seconds",
    "400 invalid_request",
    ({ post, tenant }, n) => post("/v1/tenants", env.ROOT_KEY)({ id: `${tenant.id}-${n}`, lease: `${n}s` }),
  ],
])("what is stored is held to %s: %s", async (name, refusal, ask) => {
  const made = await scene();
  await expectLimit(name, refusal, (n) => ask(made, n));
});

// The second column is how many a new scene has.
test.each([
  ["keys", 4, ({ admin }) => admin("/v1/keys", KEY)],
  ["signing_keys", 1, ({ admin }) => admin("/v1/signing-keys/rotate")],
  ["tool_versions", 3, ({ admin }, n) => admin("/v1/releases", payments({ tools: [tool(`t${n}`)] }))],
  ["tenant_grants", 0, ({ admin }) => admin("/v1/grants", GRANT)],
  ["grants", 0, ({ tenant }) => tenant.grant({})],
  ["open_sessions", 1, ({ open }) => open(claims())],
  ["delegations", 0, ({ delegate }) => delegate({ scope: EVERYTHING })],
  ["influences", 0, ({ session }) => session.influence({ labels: [] })],
])("the number of %s is held to its limit, here a lower one", async (name, made, add) => {
  const within = await scene();
  lower(name, made + 2);
  await expectCount(name, "429 too_many", (n) => add(within, n), made);
});

test("long keys are held to tenant_keys_bytes together, here a lower one, and revoking one makes room", async () => {
  const { tenant, admin } = await scene();
  const long = { ...KEY, groups: times(100, (n) => `${n}`.padEnd(200, "g")) };
  lower("tenant_keys_bytes", 32_768);
  const { id } = await ok(admin("/v1/keys", long));
  expect(await admin("/v1/keys", long)).toMatchObject({ status: 429, body: { limit: { name: "tenant_keys_bytes" } } });
  await ok(tenant.send("DELETE", `/v1/keys/${id}`, tenant.keys.admin));
  await ok(admin("/v1/keys", long));
});

describe("a session", () => {
  test("is held to delegation_depth", async () => {
    const { post, session } = await scene();
    let { token } = session;
    await expectCount("delegation_depth", "413 too_large", async () => {
      const answer = await post("/v1/delegations", token)({ scope: EVERYTHING });
      token = answer.body.token ?? token;
      return answer;
    });
    expect((await ok(post("/v1/authorize", token)(balance()))).outcome).toBe("allow");
  });

  test("is held to nesting_depth", async () => {
    const { session } = await scene();
    let { receipt } = await session.authorize(balance({ consume: true }));
    await expectCount("nesting_depth", "deny invalid_parent", async () => {
      const answer = await session.post(balance({ consume: true, parent: receipt.id }));
      ({ receipt } = answer.body);
      return answer;
    });
  });

  test("is held to open_challenges, which an answer makes room under", async () => {
    const { tenant, session } = await scene();
    const opened = await session.batch(times(LIMITS.batch_calls, (n) => transfer(101 + n)));
    await expectCount(
      "open_challenges",
      "deny too_many_challenges",
      (n) => session.post(transfer(101 + n)),
      opened.length,
    );
    await ok(tenant.answer(opened[0].challenge, "reject"));
    expect((await session.authorize(transfer(999))).outcome).toBe("confirm");
  });

  test("is held to 6,000 calls a minute unless told", async () => {
    const { session } = await scene();
    advance(0);
    const calls = times(60, () => ({ tool: "", arguments: {} }));
    for (let made = 0; made < DEFAULTS.calls_per_minute; made += calls.length) await session.batch(calls);
    const { body } = await session.post(balance());
    expect(body).toMatchObject({ status: 429, limit: { name: "calls_per_minute", value: 6000 } });
  });

  test("is held to waiters, and those who wait are still answered", async () => {
    const { tenant, session } = await scene();
    const { challenge } = await session.authorize(transfer(500));
    lower("waiters", 2);
    const polls = times(3, () => tenant.send("GET", `/v1/challenges/${challenge.id}?wait=55`, session.token));
    expect((await Promise.race(polls)).body).toMatchObject({ code: "too_many", limit: { name: "waiters" } });
    await ok(tenant.answer(challenge));
    expect((await Promise.all(polls)).map(({ body }) => body.status).sort()).toEqual([429, "approved", "approved"]);
  });
});

test.each([
  [
    "an authorization",
    MINUTE,
    async (session) => {
      const presented = session.presentation(await session.authorize(balance()), balance());
      return async ({ send, keys }) => (await send("POST", "/v1/verify", keys.host, presented)).body.code ?? "live";
    },
  ],
  [
    "a challenge",
    15 * MINUTE,
    async (session) => {
      const { challenge } = await session.authorize(transfer(500));
      return async () => (await session.challenge(challenge)).status;
    },
  ],
  ["a session", 8 * HOUR, (session) => async () => (await session.read()).status],
])("%s lasts %d ms unless told", async (_, lifetime, make) => {
  advance(0);
  const { tenant, session } = await scene();
  const status = await make(session);
  advance(lifetime - 1);
  expect(await status(tenant)).toMatch(/^(live|pending|open)$/);
  advance(1);
  expect(await status(tenant)).toBe("expired");
});

describe("a callback", () => {
  test("is held to callback_seconds", async () => {
    const { webhook, ask, call } = await hooked();
    const challenge = await ask();
    setClock(Math.ceil(Date.now() / SECOND) * SECOND);
    const dated = (age) => signed(webhook.secret, challenge, {}, new Date(Date.now() - age * SECOND));
    await expectLimit("callback_seconds", "401 unauthenticated", (n) => call(...dated(n)));
  });

  test("is held to slack_body_bytes", async () => {
    const { call } = await hooked({ kind: "slack", signing_secret: "secret", approvers: {} });
    await expectLimit("slack_body_bytes", "413 too_large", (n) => call(...signedBySlack("secret", "x".repeat(n))));
  });
});

test("a ledger past ledger_bytes refuses new calls, but never a revocation", async () => {
  const { session } = await scene();
  lower("ledger_bytes", 1);
  await evict(session.ledger);
  expect((await session.post(balance())).body).toMatchObject({ status: 503, limit: { name: "ledger_bytes" } });
  expect((await session.close()).status).toBe("closed");
});

test("a ledger whose backlog is full refuses new calls, but never a revocation", async () => {
  const tenant = await newTenant();
  const session = await tenant.open();
  const decision = await session.authorize(balance());
  await query(session.ledger, "UPDATE chain SET count = ?", -LIMITS.audit_backlog);
  await evict(session.ledger);

  expect((await session.post(balance())).body).toMatchObject({ status: 503, limit: { name: "audit_backlog" } });
  expect(await refusalOf(session.consume(decision, balance()))).toBe("503 unavailable");
  expect((await session.close()).status).toBe("closed");
  await drain(session.ledger);
  expect((await (await tenant.open()).authorize(balance())).outcome).toBe("allow");
});
