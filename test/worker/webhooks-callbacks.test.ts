import { createExecutionContext, waitOnExecutionContext } from "cloudflare:test";
import { describe, expect, test, vi } from "vitest";
import { createApp } from "../../src/worker/app.ts";
import { env, isolate, MINUTE, ok, query, refusalOf, restoreAfterEach } from "./harness.ts";
import { hooked, signed, signedBySlack } from "./webhooks.ts";

restoreAfterEach();

describe("callbacks", () => {
  test("one vouches only for the subject and the webhook's groups, and a repeat counts once", async () => {
    const { tenant, webhook, session, ask, call } = await hooked({ groups: ["finance"] });
    const challenge = await ask(2000);
    const as = (id, ...groups) => refusalOf(call(...signed(webhook.secret, challenge, { approver: { id, groups } })));
    expect([await as("eve"), await as("eve", "board")]).toEqual(["403 not_eligible", "403 not_eligible"]);
    expect([await as("grace", "board", "finance"), await as("grace", "finance")]).toEqual(["200", "200"]);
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

  async function asked(transfer = {}, call = undefined) {
    const hook = await hooked({
      transfer,
      kind: "slack",
      signing_secret: SECRET,
      approvers: { U1: { id: "ada" }, U2: { id: "eve" } },
    });
    const challenge = await hook.ask(500, call);
    await hook.logged("delivered 1");

    async function click(
      user,
      action,
      { secret = SECRET, age = 0, response_url = hook.url, send = hook.tenant.send } = {},
    ) {
      const button = hook.received[0].blocks.at(-1).elements.find(({ action_id }) => action_id === action);
      const payload = JSON.stringify({ type: "block_actions", user: { id: user }, response_url, actions: [button] });
      return refusalOf(
        hook.call(...signedBySlack(secret, `${new URLSearchParams({ payload })}`, Date.now() - age), send),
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

  describe("the button for similar calls", () => {
    const paying = (to) => ({ tool: "payments.transfer", arguments: { to, amount: 500 } });
    const offered = () => asked({ resources: [{ kind: "url", from: "/to" }] }, paying("https://bank.example/a"));

    test("remembers the offer for the session, once, and only for the subject", async () => {
      const { click, tenant, session, replies } = await offered();
      for (const user of ["U2", "U1", "U1"]) await click(user, "approve_similar");
      expect(replies()).toEqual([
        expect.stringContaining("ephemeral: None of"),
        "in_channel: ada approved payments.transfer for ada. Similar calls are allowed for this session.",
        expect.stringContaining("nothing new is remembered"),
      ]);
      expect(await tenant.grants()).toMatchObject([
        { lifetime: "session", resources: { url: ["https://bank.example"] }, created_by: { id: "ada", as: "relay" } },
      ]);
      const later = await session.batch(["https://bank.example/b", "https://other.example/a"].map(paying));
      expect(later.map(({ outcome }) => outcome)).toEqual(["allow", "confirm"]);
    });

    test("answers nothing if it stands for another offer", async () => {
      const { click, tenant, received, status, replies } = await offered();
      const button = received[0].blocks.at(-1).elements[1];
      button.value = button.value.replace(/[^.]+$/, "A".repeat(43));
      await click("U1", "approve_similar");
      expect([await status(), await tenant.grants(), replies()]).toEqual([
        "pending",
        [],
        [expect.stringMatching(/^ephemeral: .*offer that was shown/)],
      ]);
    });
  });

  test("a click is acknowledged while its ledger is still at work", async () => {
    const { click, session, status } = await asked();
    const [context, acknowledged] = [createExecutionContext(), Promise.withResolvers()];
    const respond = (...args) => acknowledged.promise.then(() => session.ledger().respond(...args));
    const slow = { ...env, LEDGER: { getByName: () => ({ respond }) } };
    const send = (method, path, _, body, headers) =>
      createApp().request(path, { method, body, headers }, slow, context);
    expect([await click("U1", "approve", { send }), await status()]).toEqual(["200", "pending"]);
    acknowledged.resolve();
    await waitOnExecutionContext(context);
    expect(await status()).toBe("approved");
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
