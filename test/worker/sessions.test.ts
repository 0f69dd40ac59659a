import { describe, expect, test } from "vitest";
import { balance, EVERYTHING, payments, tool, transfer } from "../fixtures.ts";
import { advance, HOUR, MINUTE, newTenant, ok, refusalOf, restoreAfterEach, verdict } from "./harness.ts";

restoreAfterEach();

const ALLOWED = "allow: allowed_by_rule(payments)";

test("a session's claims reach the policy exactly", async () => {
  const when = { all: [{ group: ["finance"] }, { expr: "subject.attributes.constructor == 9007199254740993" }] };
  const tenant = await newTenant(payments({ rules: [{ id: "seen", effect: "deny", when }] }));
  const subject = { id: "ada/é", groups: ["finance"], attributes: { constructor: 9007199254740993n } };
  const session = await tenant.open({ subject });
  expect(await session.decide(balance())).toBe("deny: denied_by_rule(seen)");
  expect(await session.read()).toMatchObject({ status: "open", subject, token: session.token });
});

describe("a session ends", () => {
  test("when it is closed, at once and for good", async () => {
    const tenant = await newTenant();
    const session = await tenant.open();
    expect(await session.close()).toMatchObject({ status: "closed" });
    expect(await session.close()).not.toHaveProperty("token");
    expect(await session.decide(balance())).toBe("deny: session_ended");
    expect(
      await refusalOf(
        tenant.send("POST", `/v1/sessions/${session.id}/intent`, tenant.keys.host, { intent: EVERYTHING }),
      ),
    ).toBe("403 session_ended");
  });

  test("after eight hours, and a day later its token is no credential", async () => {
    const session = await (await newTenant()).open();
    advance(8 * HOUR);
    expect(await session.decide(balance())).toBe("deny: session_ended");
    expect((await session.read()).status).toBe("expired");
    advance(26 * HOUR);
    expect(await refusalOf(session.propose(balance()))).toBe("401 unauthenticated");
  });

  test("with the key that opened it, which frees its external id", async () => {
    const tenant = await newTenant();
    const { id, key } = await tenant.newKey({ roles: ["host"] });
    const session = await tenant.open({ external_id: "chat" }, key);
    await ok(tenant.send("DELETE", `/v1/keys/${id}`, tenant.keys.admin));
    expect(verdict(await ok(session.propose(balance())))).toBe("deny: session_ended");
    expect((await session.read()).status).toBe("closed");
    expect(await (await tenant.open({ external_id: "chat" })).decide(balance())).toBe(ALLOWED);
  });
});

test("a token that has ended is still answered, but can neither fill the log nor use up its session's rate", async () => {
  const tenant = await newTenant();
  const session = await tenant.open({ calls_per_minute: 3 });
  const { token } = await session.renew();
  for (const _ of [1, 2, 3])
    expect(new Set((await session.batch(Array(64).fill(balance()))).map(verdict))).toEqual(
      new Set(["deny: session_ended"]),
    );
  expect(await tenant.events("type=call.deny")).toHaveLength(64);
  session.token = token;
  expect(await session.decide(balance())).toBe(ALLOWED);
});

test("deprecating a tool ends no pin and no authorization, and retiring it ends both", async () => {
  const tenant = await newTenant();
  const session = await tenant.open({ intent: { ...EVERYTHING, tools: ["payments.transfer"] } });
  const decisions = await session.batch([transfer(1), transfer(1)]);
  await tenant.publish(payments({ transfer: { lifecycle: "deprecated" } }));
  expect(await session.decide(transfer(1))).toBe(`${ALLOWED}, tool_deprecated`);
  expect(await refusalOf(session.consume(decisions[0], transfer(1)))).toBe("200");
  await tenant.publish(payments({ transfer: { lifecycle: "retired" } }));
  expect(await session.decide(transfer(1))).toBe("deny: tool_retired");
  expect(await refusalOf(session.consume(decisions[1], transfer(1)))).toBe("409 definition_changed");
});

test("an external id opens the same session again, and is a conflict with other claims", async () => {
  const tenant = await newTenant();
  const sessions = await Promise.all([1, 2, 3].map(() => tenant.open({ external_id: "chat" })));
  expect(new Set(sessions.map(({ id }) => id)).size).toBe(1);
  const other = { subject: { id: "ada" }, intent: EVERYTHING, external_id: "chat", mode: "allow" };
  expect(await refusalOf(tenant.send("POST", "/v1/sessions", tenant.keys.host, other))).toBe("409 session_conflict");
  await sessions[0].close();
  expect((await tenant.open({ external_id: "chat" })).id).not.toBe(sessions[0].id);
});

describe("an intent", () => {
  test("when renewed stops the older token", async () => {
    const tenant = await newTenant();
    const session = await tenant.open();
    const { challenge } = await session.authorize(transfer(500));
    const { token } = await session.renew({ ...EVERYTHING, tools: ["payments.balance"] });
    expect(await session.decide(balance())).toBe("deny: session_ended");
    expect(await refusalOf(tenant.send("GET", `/v1/challenges/${challenge.id}`, session.token))).toBe(
      "401 unauthenticated",
    );

    session.token = token;
    expect(await session.decide(balance())).toBe(ALLOWED);
    expect(await session.decide(transfer(1))).toBe("deny: outside_scope");
  });

  test("pins a tool that it names exactly, while a pattern follows the registry", async () => {
    const tenant = await newTenant();
    const named = await tenant.open({ intent: { ...EVERYTHING, tools: ["payments.transfer", "payments.new"] } });
    const pattern = await tenant.open({ intent: { ...EVERYTHING, tools: ["payments.*"] } });
    await tenant.publish(payments({ transfer: { description: "Send it all." }, tools: [tool("payments.new")] }));

    expect(await named.decide(transfer(1))).toBe("deny: definition_changed");
    expect(await named.decide({ tool: "payments.new", arguments: {} })).toBe("deny: definition_changed");
    expect(await pattern.decide(transfer(1))).toBe(ALLOWED);
    named.token = (await named.renew(named.intent)).token;
    expect(await named.decide(transfer(1))).toBe(ALLOWED);
  });

  test("that is too old for a rule denies, and asks nobody, until it is renewed", async () => {
    const rules = [{ id: "recent", effect: "allow", tools: ["payments.transfer"], max_intent_age: "5m" }];
    const session = await (await newTenant(payments({ rules }))).open();
    advance(6 * MINUTE);
    expect(await session.decide(transfer(500))).toBe("deny: intent_too_old(recent)");
    session.token = (await session.renew()).token;
    expect(await session.decide(transfer(1))).toBe(`${ALLOWED}, allowed_by_rule(recent)`);
  });
});

describe("influence", () => {
  const tools = [
    tool(
      "payments.inbox",
      { folder: { type: "string" } },
      { output: [{ label: "untrusted", when: { expr: "args.folder != 'sent'" } }] },
    ),
  ];
  const rules = [
    { id: "steered", effect: "confirm", tools: ["payments.transfer"], when: { influence: ["untrusted", "unknown"] } },
  ];
  const read = (args, consume) => ({ tool: "payments.inbox", arguments: args, consume });

  test("is unknown until the host says that its reports are complete", async () => {
    const tenant = await newTenant(payments({ tools, rules }));
    expect(await (await tenant.open()).decide(transfer(1))).toBe("confirm: confirmation_required(steered)");
    expect(await (await tenant.open({ influence_complete: true })).decide(transfer(1))).toBe(ALLOWED);
  });

  test("comes from consumed calls, applies when in doubt, and outlasts a renewal", async () => {
    const session = await (await newTenant(payments({ tools, rules }))).open({ influence_complete: true });
    await session.authorize(read({ folder: "inbox" }, false));
    await session.authorize(read({ folder: "sent" }, true));
    expect((await session.read()).influence).toEqual([]);
    await session.authorize(read({}, true));
    expect((await session.renew()).influence).toEqual(["untrusted"]);
  });

  test("comes from the host as a graph, and its labels count even when its node is refused", async () => {
    const session = await (await newTenant()).open({ influence_complete: true });
    const { id } = await ok(session.influence({ labels: ["private"] }));
    expect(await refusalOf(session.influence({ labels: [], parents: [id] }))).toBe("201");
    expect(await refusalOf(session.influence({ labels: ["untrusted"], parents: ["inf_0"] }))).toBe(
      "400 invalid_request",
    );
    expect((await session.read()).influence).toEqual(["untrusted", "private"]);
  });
});

describe("a browser", () => {
  const origin = "https://app.example";

  test("gets a preflight that it can cache, on the routes of a session's token alone", async () => {
    const { send } = await newTenant();
    const { status, headers } = await send("OPTIONS", "/v1/authorize", undefined, undefined, { Origin: origin });
    expect([status, headers.get("Access-Control-Allow-Origin"), headers.get("Access-Control-Max-Age")]).toEqual([
      204,
      origin,
      "86400",
    ]);
    expect(headers.get("Access-Control-Allow-Headers")).toContain("Idempotency-Key");
    expect(await refusalOf(send("OPTIONS", "/v1/keys", undefined, undefined, { Origin: origin }))).toBe(
      "405 method_not_allowed",
    );
  });

  test("at a listed origin can read decisions and problems", async () => {
    const session = await (await newTenant()).open({ origins: [origin] });
    for (const call of [balance(), { tool: 1 }]) {
      expect((await session.propose(call, { Origin: origin })).headers.get("Access-Control-Allow-Origin")).toBe(origin);
    }
  });

  test.each(["https://evil.example", "http://app.example", "null"])(
    "at %s is refused before anything happens",
    async (other) => {
      const tenant = await newTenant();
      const { body, headers } = await (await tenant.open({ origins: [origin] })).propose(balance(), { Origin: other });
      expect([body.code, headers.get("Access-Control-Allow-Origin")]).toEqual(["origin_not_allowed", null]);
      expect(await tenant.events("tool=payments.balance")).toEqual([]);
    },
  );

  test("cannot read what an API key fetched", async () => {
    const session = await (await newTenant()).open({ origins: [origin] });
    expect((await session.post(balance(), { Origin: origin })).headers.get("Access-Control-Allow-Origin")).toBeNull();
  });
});
