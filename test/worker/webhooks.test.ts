import { runDurableObjectAlarm } from "cloudflare:test";
import { Webhook } from "standardwebhooks";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { LIMITS } from "../../schemas/limits.ts";
import { payments, transfer } from "../fixtures.ts";
import { advance, env, HOUR, isolate, MINUTE, newTenant, ok, query, refusalOf, restoreAfterEach } from "./harness.ts";

restoreAfterEach();

/** What answers the Worker's requests, by URL. No request leaves the runtime. */
const endpoints = new Map();
beforeEach(() => {
  vi.spyOn(globalThis, "fetch").mockImplementation(async (url, init) => endpoints.get(url)(init));
});

const FINANCE = {
  id: "finance",
  effect: "confirm",
  tools: ["payments.transfer"],
  when: { expr: "args.amount > 1000" },
  approval: { count: 2, from: { groups: ["finance"] } },
};

const reply = (status, headers?) => () => new Response(null, { status, headers });
const eventually = (read) => expect.poll(read, { timeout: 10_000, interval: 10 });

/** A tenant with one webhook, whose endpoint gives `replies` in turn and then 204. */
async function hooked({ replies = [], settings = {}, ...fields } = {}) {
  const tenant = await newTenant(payments({ rules: [FINANCE] }), settings);
  const admin = (method, path = "", body?) => tenant.send(method, `/v1/webhooks${path}`, tenant.keys.admin, body);
  const [url, received] = [`http://127.0.0.1/${tenant.id}`, []];
  endpoints.set(url, ({ body, headers }) => {
    received.push({ body, headers, ...JSON.parse(body) });
    return (replies.shift() ?? reply(204))();
  });
  const webhook = await ok(admin("POST", "", { kind: "standard", url, ...fields }));
  const session = await tenant.open();
  const inbox = () => env.INBOX.getByName(tenant.id);
  const log = async (search = "") => (await ok(admin("GET", `/${webhook.id}/deliveries${search}`))).items;

  return {
    ...{ tenant, admin, url, received, webhook, session, inbox, log },
    ask: async (amount = 500) => session.challenge((await session.authorize(transfer(amount))).challenge),
    /** Waits until the log, oldest first, reads like `["pending 1"]`: each status and its attempts. */
    logged: (...lines) =>
      eventually(async () => (await log()).map((each) => `${each.status} ${each.attempts}`).reverse()).toEqual(lines),
    later: (ms) => {
      advance(ms);
      return runDurableObjectAlarm(inbox());
    },
    call: (body, headers, send = tenant.send) =>
      send("POST", new URL(webhook.callback_url).pathname, undefined, body, headers),
  };
}

function signed(secret, { id, digest }, more = {}, time = new Date()) {
  const data = { challenge_id: id, digest, verdict: "approve", approver: { id: "ada" }, ...more };
  const body = JSON.stringify({ type: "challenge.response", timestamp: time.toISOString(), data }, null, 1);
  const signature = `v1,b2xk ${new Webhook(secret).sign("msg_1", time, body)}`;
  return [
    body,
    { "webhook-id": "msg_1", "webhook-timestamp": `${Math.floor(time / 1000)}`, "webhook-signature": signature },
  ];
}

describe("managing", () => {
  test("a webhook is listed and audited without its secret", async () => {
    const { tenant, admin, webhook } = await hooked({ groups: ["finance"] });
    const { secret, ...listed } = webhook;
    expect((await ok(admin("GET"))).items).toEqual([listed]);
    expect(JSON.stringify(await query(tenant.object, "SELECT * FROM webhooks"))).not.toContain(secret.slice(6));

    await ok(admin("DELETE", `/${webhook.id}`));
    const events = (await tenant.events()).filter(({ target }) => target === webhook.id);
    expect(events.map(({ type }) => type)).toEqual(["webhook.created", "webhook.deleted"]);
  });

  test("loopback is refused where the binding is absent", async () => {
    const { keys } = await newTenant();
    const send = isolate({ ...env, LOOPBACK_WEBHOOKS: undefined });
    const { body } = await send("POST", "/v1/webhooks", keys.admin, { kind: "standard", url: "http://127.0.0.1/a" });
    expect(body).toMatchObject({ code: "invalid_request", path: "/url" });
  });

  test("their number is bounded", async () => {
    const { admin, url } = await hooked();
    for (let made = 1; made < LIMITS.webhooks; made++) await ok(admin("POST", "", { kind: "standard", url }));
    expect((await admin("POST", "", { kind: "standard", url })).body.limit.name).toBe("webhooks");
  });

  test("a deleted webhook is neither sent to nor answered from", async () => {
    const { admin, webhook, received, ask, logged, later, call } = await hooked({ replies: [reply(500)] });
    const challenge = await ask();
    await logged("pending 1");
    await ok(admin("DELETE", `/${webhook.id}`));
    await later(MINUTE);
    expect(await refusalOf(call(...signed(webhook.secret, challenge)))).toBe("401 unauthenticated");
    expect(received).toHaveLength(1);
  });

  test("an inbox that missed a change is told by the tenant's alarm", async () => {
    const { tenant, inbox, ask, logged } = await hooked();
    await query(inbox, "DELETE FROM endpoints; UPDATE roster SET revision = 0");
    await runDurableObjectAlarm(tenant.object());
    await ask();
    await logged("delivered 1");
  });
});

describe("delivery", () => {
  test("the opening and the close go out, and their bodies are then erased", async () => {
    const settings = { approval_url: "https://app.example/{id}" };
    const { tenant, webhook, received, inbox, admin, ask, log, logged } = await hooked({ settings });
    const challenge = await ask();
    await logged("delivered 1");
    await tenant.answer(challenge, "reject");
    await logged("delivered 1", "delivered 1");

    expect(received.map(({ body, headers }) => new Webhook(webhook.secret).verify(body, headers))).toMatchObject([
      { type: "challenge.opened", data: { ...challenge, url: `https://app.example/${challenge.id}` } },
      { type: "challenge.closed", data: { id: challenge.id, status: "rejected" } },
    ]);
    expect(await query(inbox, "SELECT DISTINCT body, queued FROM deliveries, endpoints")).toEqual([
      { body: null, queued: 0 },
    ]);
    const { items, cursor } = await ok(admin("GET", `/${webhook.id}/deliveries?limit=1`));
    const paged = [...items, ...(await log(`?cursor=${cursor}`))];
    expect(paged.map(({ id }) => id).reverse()).toEqual(received.map(({ headers }) => headers["webhook-id"]));
  });

  test("an opening that has not gone out is not sent after its close", async () => {
    advance(HOUR);
    const { tenant, received, ask, logged, later } = await hooked({ replies: [reply(500)] });
    const challenge = await ask();
    await logged("pending 1");
    await tenant.answer(challenge);
    await logged("superseded 1", "delivered 1");
    await later(MINUTE);
    expect(received.map(({ type }) => type)).toEqual(["challenge.opened", "challenge.closed"]);
  });

  test("a close waits for its opening's attempt", async () => {
    let hanging = true;
    const slow = async () => {
      while (hanging) await scheduler.wait(5);
      return reply(204)();
    };
    const { tenant, received, ask, logged } = await hooked({ replies: [slow] });
    const challenge = await ask();
    await logged("pending 0");
    await tenant.answer(challenge);
    await logged("superseded 0", "pending 0");
    expect(received).toHaveLength(1);
    hanging = false;
    await logged("delivered 1", "delivered 1");
  });

  test("Retry-After holds back all of an endpoint's messages", async () => {
    advance(HOUR);
    const { received, ask, logged, later } = await hooked({ replies: [reply(429, { "Retry-After": "120" })] });
    await ask(500);
    await logged("pending 1");
    await ask(600);
    await logged("pending 1", "pending 0");
    await later(MINUTE);
    expect(received).toHaveLength(1);
    await later(MINUTE);
    await logged("delivered 2", "delivered 1");
  });

  test("410 disables the webhook", async () => {
    const { admin, inbox, ask, logged } = await hooked({ replies: [reply(410)] });
    await ask(500);
    await logged("failed 1");
    await ask(600);
    await eventually(() => query(inbox, "SELECT id FROM challenges")).toHaveLength(2);
    await logged("failed 1");
    expect((await ok(admin("GET"))).items[0].status).toBe("disabled");
  });

  test("a message is given up when its challenge expires, and leaves the log a week later", async () => {
    advance(HOUR);
    const { ask, logged, later } = await hooked({ replies: [reply(500)] });
    await ask();
    await logged("pending 1");
    await later(16 * MINUTE);
    await logged("failed 1");
    await later(7 * 24 * HOUR);
    await logged();
  });

  test("a full queue drops a message, and a full log its oldest", async () => {
    const { inbox, ask, logged } = await hooked();
    await ask(500);
    await logged("delivered 1");
    await query(
      inbox,
      "UPDATE endpoints SET queued = ?, last_number = ?",
      LIMITS.webhook_queue_bytes,
      LIMITS.webhook_deliveries,
    );
    await ask(600);
    await logged("dropped 0");
  });
});

describe("callbacks", () => {
  test("one vouches only for the subject and the webhook's groups, and a repeat counts once", async () => {
    const { tenant, webhook, session, ask, call } = await hooked({ groups: ["finance"] });
    const challenge = await ask(2000);
    const as = (id, ...groups) => refusalOf(call(...signed(webhook.secret, challenge, { approver: { id, groups } })));
    expect([await as("eve"), await as("eve", "board")]).toEqual(["403 not_eligible", "403 forbidden"]);
    expect([await as("grace", "finance"), await as("grace", "finance")]).toEqual(["200", "200"]);
    expect(await session.challenge(challenge)).toMatchObject({ status: "pending", responses: [{ approver: "grace" }] });
    expect(await tenant.events("type=challenge.responded")).toMatchObject([{ key: webhook.id }]);
  });

  test("a forged, stale or reflected one touches no object", async () => {
    const { webhook, received, ask, logged, call } = await hooked();
    const [challenge, other] = [await ask(), await hooked()];
    await logged("delivered 1");
    const getByName = vi.fn();
    const send = isolate({ ...env, TENANT: { getByName }, LEDGER: { getByName } });
    const [body, headers] = signed(webhook.secret, challenge);

    for (const request of [
      [body, {}],
      [`${body} `, headers],
      [body, { ...headers, "webhook-id": "msg_2" }],
      signed(other.webhook.secret, challenge),
      signed(webhook.secret, challenge, {}, new Date(Date.now() - 6 * MINUTE)),
      signed(webhook.secret, challenge, {}, new Date(Date.now() + 6 * MINUTE)),
    ])
      expect(await refusalOf(call(...request, send))).toBe("401 unauthenticated");
    expect(await refusalOf(call(received[0].body, received[0].headers, send))).toBe("400 invalid_request");
    const asSlack = new URL(webhook.callback_url).pathname.replace("standard", "slack");
    expect(await refusalOf(send("POST", asSlack, undefined, body))).toBe("401 unauthenticated");
    expect(getByName).not.toHaveBeenCalled();
  });

  test("one works in an isolate whose head is out of date", async () => {
    const { tenant, webhook, ask, call } = await hooked();
    const elsewhere = isolate();
    await ok(elsewhere("GET", "/v1/keys", tenant.keys.admin));
    await tenant.freeze(false);
    const answered = await ok(
      call(...signed(webhook.secret, await ask(), { verdict: "reject", message: "No." }), elsewhere),
    );
    expect(answered).toMatchObject({ status: "rejected", responses: [{ message: "No." }] });
  });
});

describe("Slack", () => {
  const SECRET = "a-signing-secret";

  async function asked() {
    const hook = await hooked({
      kind: "slack",
      signing_secret: SECRET,
      approvers: { U1: { id: "ada" }, U2: { id: "eve" } },
    });
    const challenge = await hook.ask();
    await hook.logged("delivered 1");

    async function click(user, action, { secret = SECRET, age = 0, response_url = hook.url } = {}) {
      const button = hook.received[0].blocks.at(-1).elements.find(({ action_id }) => action_id === action);
      const payload = JSON.stringify({ type: "block_actions", user: { id: user }, response_url, actions: [button] });
      const [body, time] = [`${new URLSearchParams({ payload })}`, `${Math.floor((Date.now() - age) / 1000)}`];
      const utf8 = new TextEncoder();
      const key = await crypto.subtle.importKey("raw", utf8.encode(secret), { name: "HMAC", hash: "SHA-256" }, false, [
        "sign",
      ]);
      const mac = new Uint8Array(await crypto.subtle.sign("HMAC", key, utf8.encode(`v0:${time}:${body}`)));
      return refusalOf(
        hook.call(body, { "X-Slack-Request-Timestamp": time, "X-Slack-Signature": `v0=${mac.toHex()}` }),
      );
    }
    const status = async () => (await hook.session.challenge(challenge)).status;
    const replies = () => hook.received.slice(1).map((each) => `${each.response_type}: ${each.blocks[0].text.text}`);
    return { ...hook, click, status, replies };
  }

  test("a click answers, and a late one is told that it is late", async () => {
    const { click, status, replies } = await asked();
    expect([await click("U1", "approve"), await click("U1", "reject"), await status()]).toEqual([
      "200",
      "200",
      "approved",
    ]);
    expect(replies()).toEqual([
      "in_channel: ada approved payments.transfer for ada.",
      "ephemeral: The challenge is already approved.",
    ]);
  });

  test("an unmapped or ineligible user is refused in private", async () => {
    const { click, status, replies } = await asked();
    for (const user of ["U3", "constructor", "U2"]) await click(user, "approve");
    expect(await status()).toBe("pending");
    expect(replies().map((text) => /^ephemeral: .*(not among|None of)/.exec(text)[1])).toEqual([
      "not among",
      "not among",
      "None of",
    ]);
  });

  test("a wrong or stale signature, the link and a probe change nothing", async () => {
    const { click, call, status, replies } = await asked();
    expect(await click("U1", "approve", { secret: "another" })).toBe("401 unauthenticated");
    expect(await click("U1", "approve", { age: 6 * MINUTE })).toBe("401 unauthenticated");
    expect(await click("U1", "open")).toBe("200");
    expect(await call("ssl_check=1&token=x")).toMatchObject({ status: 200, text: "" });
    expect([await status(), replies()]).toEqual(["pending", []]);
  });

  test("a response_url that is not Slack's is not used", async () => {
    const { click, status } = await asked();
    await click("U1", "reject", { response_url: "https://app.example.com/" });
    expect(await status()).toBe("rejected");
    expect(fetch).not.toHaveBeenCalledWith("https://app.example.com/", expect.anything());
  });

  test("its URL and secret are neither stored in the clear nor listed", async () => {
    const { tenant, admin, inbox, url } = await asked();
    const stored = [
      await query(tenant.object, "SELECT * FROM webhooks"),
      await query(inbox, "SELECT * FROM endpoints"),
    ];
    expect(JSON.stringify([stored, await ok(admin("GET"))])).not.toMatch(new RegExp(`${SECRET}|${url}`));
  });
});
