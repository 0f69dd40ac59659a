import { runDurableObjectAlarm } from "cloudflare:test";
import { Webhook } from "standardwebhooks";
import { describe, expect, test, vi } from "vitest";
import { LIMITS } from "../../schemas/limits.ts";
import { advance, env, HOUR, isolate, MINUTE, newTenant, ok, query, refusalOf, restoreAfterEach } from "./harness.ts";
import { eventually, hooked, reply, signed } from "./webhooks.ts";

restoreAfterEach();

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

  test("an endpoint that has timed out gets only some of the connections", async () => {
    advance(HOUR);
    const timeout = vi.spyOn(LIMITS, "delivery_seconds", "get").mockReturnValue(0.01);
    const hang = (signal) => new Promise((_, reject) => signal.addEventListener("abort", reject));
    const { received, ask, log, logged } = await hooked({ replies: Array(5).fill(hang) });
    await ask();
    await logged("pending 1");
    expect(await log()).toMatchObject([{ last_attempt: { error: "timeout" } }]);

    timeout.mockRestore();
    for (const amount of [601, 602, 603, 604]) await ask(amount);
    await logged("pending 1", ...Array(4).fill("pending 0"));
    expect(received).toHaveLength(1 + 3);
  });

  test("an endpoint that is back after a timeout does not wait for one that still hangs", async () => {
    advance(HOUR);
    const timeout = vi.spyOn(LIMITS, "delivery_seconds", "get").mockReturnValue(0.01);
    const hang = (signal) => new Promise((_, reject) => signal.addEventListener("abort", reject));
    const { admin, url, ask, logged, later } = await hooked({ replies: Array(20).fill(hang) });
    const other = await ok(admin("POST", "", { kind: "standard", url }));
    const attempts = async () => (await ok(admin("GET", `/${other.id}/deliveries`))).items.map((each) => each.attempts);
    for (const amount of [601, 602, 603]) await ask(amount);
    await logged(...Array(3).fill("pending 1"));
    await eventually(attempts).toEqual([1, 1, 1]);

    timeout.mockRestore();
    vi.mocked(fetch).mockClear();
    await later(2000);
    const sentTo = () => vi.mocked(fetch).mock.calls.map(([, { headers }]) => headers["webhook-id"].split("_")[1]);
    await eventually(() => new Set(sentTo()).size).toBe(2);
  });

  test("an alarm that fails sets itself again", async () => {
    const report = vi.spyOn(console, "error").mockImplementation(() => {});
    advance(HOUR);
    const { inbox, ask, logged, later } = await hooked({ replies: [reply(500)] });
    await ask();
    await logged("pending 1");
    await query(inbox, "ALTER TABLE endpoints RENAME TO mislaid");
    await later(MINUTE);
    expect(report).toHaveBeenCalledWith(expect.stringContaining("alarm.failed"));
    await query(inbox, "ALTER TABLE mislaid RENAME TO endpoints");
    await later(MINUTE);
    await logged("delivered 2");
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

  test.each([
    [404, "no_service", "failed 1", "disabled", "no_service"],
    [400, "invalid_blocks", "pending 1", "active", "invalid_blocks"],
    [404, "<html>no_service</html>", "pending 1", "active", undefined],
  ])("Slack's %i %s leaves a message %s and the webhook %s", async (status, text, line, health, reason) => {
    advance(HOUR);
    const slack = { kind: "slack", signing_secret: "secret", approvers: {} };
    const { admin, ask, logged, log } = await hooked({ ...slack, replies: [() => new Response(text, { status })] });
    await ask();
    await logged(line);
    expect([(await ok(admin("GET"))).items[0].status, (await log())[0].last_attempt.reason]).toEqual([health, reason]);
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
