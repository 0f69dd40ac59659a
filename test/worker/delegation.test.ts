import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { balance, EVERYTHING, payments, tool, transfer } from "../fixtures.ts";
import { advance, MINUTE, newTenant, ok, refusalOf, restoreAfterEach, verdict } from "./harness.ts";

restoreAfterEach();

const ALLOWED = "allow: allowed_by_rule(payments)";
const READING = { ...EVERYTHING, capabilities: ["data.read"] };

describe("a delegation", () => {
  const delegating = (tenant, { token }, scope) => tenant.send("POST", "/v1/delegations", token, { scope });
  const revoke = (tenant, credential, { id }) => refusalOf(tenant.send("DELETE", `/v1/delegations/${id}`, credential));

  test("loses its challenges when the intent is renewed, while the session keeps its own", async () => {
    const tenant = await newTenant();
    const session = await tenant.open();
    const grandchild = await (await session.delegate()).delegate();
    const asked = [await session.authorize(transfer(500)), await grandchild.authorize(transfer(600))];
    await session.renew();
    const read = ({ challenge }) => ok(tenant.send("GET", `/v1/challenges/${challenge.id}`, tenant.keys.host));
    expect(await Promise.all(asked.map(read))).toMatchObject([{ status: "pending" }, { status: "cancelled" }]);
  });

  test("leaves a grandchild the intersection of the whole chain, and its parent's read-only limit", async () => {
    const tenant = await newTenant();
    const child = await (await tenant.open()).delegate(READING);
    const grandchild = await child.delegate({ ...READING, tools: ["payments.*"] });
    expect([await grandchild.decide(balance()), await grandchild.decide(transfer(1))]).toEqual([
      ALLOWED,
      "deny: outside_scope",
    ]);

    const inReadOnly = await (await (await tenant.open({ mode: "read-only" })).delegate()).delegate();
    expect(await inReadOnly.decide(transfer(1))).toBe("deny: read_only_runtime");
  });

  test.each([
    ["tools", { tools: "*" }],
    ["tools", { tools: ["pay*"] }],
    ["capabilities", { capabilities: ["data.*"] }],
    ["resources", { resources: "*" }],
    ["resources", { resources: { path: ["/w/**"] } }],
    ["resources", { resources: { url: ["https://example.com/**"] } }],
  ])("cannot widen its %s to %j", async (part, wider) => {
    const tenant = await newTenant();
    const scope = { tools: ["payments.*"], capabilities: ["data.read"], resources: { path: ["/w/src/**"] } };
    const session = await tenant.open({ intent: scope });
    for (const parent of [session, await session.delegate(scope)]) {
      const { body } = await delegating(tenant, parent, { ...scope, ...wider });
      expect(body).toMatchObject({ status: 403, code: "capability_escalation", path: `/scope/${part}` });
    }
  });

  test("is revoked with its whole subtree, its challenges and its authorizations, and nothing else", async () => {
    const tenant = await newTenant();
    const session = await tenant.open();
    const [child, sibling] = [await session.delegate(), await session.delegate()];
    const grandchild = await child.delegate();
    const decision = await grandchild.authorize(balance());
    const [asked, spared] = [await grandchild.authorize(transfer(500)), await sibling.authorize(transfer(500))];

    expect(await revoke(tenant, tenant.keys.host, child)).toBe("200");
    expect(await Promise.all([child, grandchild, sibling, session].map((agent) => agent.decide(balance())))).toEqual([
      "deny: session_ended",
      "deny: session_ended",
      ALLOWED,
      ALLOWED,
    ]);
    expect(await refusalOf(session.consume(decision, balance()))).toBe("403 revoked");
    expect(await refusalOf(delegating(tenant, grandchild, EVERYTHING))).toBe("403 session_ended");
    expect([
      (await session.challenge(asked.challenge)).status,
      (await session.challenge(spared.challenge)).status,
    ]).toEqual(["cancelled", "pending"]);
    expect((await tenant.events("type=delegation.revoked")).map(({ delegation }) => delegation).sort()).toEqual(
      [child.id, grandchild.id].sort(),
    );
  });

  test("is revoked from above or by itself, never from beside or below", async () => {
    const tenant = await newTenant();
    const session = await tenant.open();
    const [child, sibling] = [await session.delegate(), await session.delegate()];
    const grandchild = await child.delegate();
    for (const { token } of [sibling, grandchild, await tenant.open()])
      expect(await revoke(tenant, token, child)).toBe("404 not_found");
    expect([await revoke(tenant, child.token, grandchild), await revoke(tenant, sibling.token, sibling)]).toEqual([
      "200",
      "200",
    ]);
  });

  test("ends with its time, its parent's time, its intent and its session", async () => {
    const tenant = await newTenant();
    const session = await tenant.open();
    const brief = await session.delegate(EVERYTHING, { ttl: "1m" });
    const [below, lasting] = [await brief.delegate(EVERYTHING, { ttl: "1h" }), await session.delegate()];
    advance(MINUTE);
    expect([await brief.decide(balance()), await below.decide(balance()), await lasting.decide(balance())]).toEqual([
      "deny: session_ended",
      "deny: session_ended",
      ALLOWED,
    ]);
    await session.renew();
    expect(await lasting.decide(balance())).toBe("deny: session_ended");
  });

  test("has its own calls and approvals, but shares the session's rejections and influence", async () => {
    const tenant = await newTenant(payments({ tools: [tool("payments.inbox", {}, { output: ["untrusted"] })] }));
    const session = await tenant.open({ influence_complete: true, executes: "*" });
    const [child, sibling] = [await session.delegate(), await session.delegate()];
    for (const agent of [session, child])
      expect(await agent.authorize(balance({ call_id: "c", consume: true }))).toHaveProperty("receipt");

    const { challenge } = await child.authorize(transfer(500));
    await ok(tenant.answer(challenge));
    expect((await sibling.authorize(transfer(500))).outcome).toBe("confirm");
    expect(await refusalOf(tenant.send("GET", `/v1/challenges/${challenge.id}`, sibling.token))).toBe("404 not_found");
    const presentation = child.presentation(await child.authorize(transfer(500)), transfer(500));
    expect(await refusalOf(tenant.send("POST", "/v1/consume", sibling.token, presentation))).toBe("403 forbidden");

    await ok(tenant.answer((await child.authorize(transfer(600))).challenge, "reject"));
    expect(await (await session.delegate()).decide(transfer(600))).toBe("deny: rejected_by_approver");
    await child.authorize({ tool: "payments.inbox", arguments: {}, consume: true });
    expect((await session.read()).influence).toEqual(["untrusted"]);
  });
});

describe("a nested call", () => {
  const ALL = ["fs.read", "fs.write", "network.fetch"];
  const configuration = payments({ tools: [tool("payments.script", {}, { capabilities: ALL })] });
  const script = (parent?, capabilities?) => ({
    tool: "payments.script",
    arguments: {},
    consume: true,
    parent,
    capabilities,
  });

  test("never has a capability that any call above it lacks", async () => {
    const session = await (await newTenant(configuration)).open();
    const chains = fc.array(fc.option(fc.subarray(ALL, { minLength: 1 }), { nil: undefined }), {
      minLength: 2,
      maxLength: 5,
    });
    await fc.assert(
      fc.asyncProperty(chains, async (chain) => {
        let above = { id: undefined, capabilities: ALL };
        for (const asked of chain) {
          const decision = await session.authorize(script(above.id, asked));
          const within = (asked ?? ALL).every((capability) => above.capabilities.includes(capability));
          expect(verdict(decision)).toBe(within ? ALLOWED : "deny: capability_escalation");
          above = decision.receipt ?? above;
        }
      }),
      { seed: 5, numRuns: 30 },
    );
  });

  test("needs a running parent of its own session and delegation", async () => {
    const tenant = await newTenant(configuration);
    const session = await tenant.open();
    const { receipt } = await session.authorize(script());
    for (const other of [
      await session.delegate(),
      await tenant.open(),
      await tenant.open({ subject: { id: "bob" } }),
    ]) {
      expect(await other.decide(script(receipt.id))).toBe("deny: invalid_parent");
    }
    expect(await refusalOf(session.propose({ ...script(receipt.id), consume: false }))).toBe("403 forbidden");
    await session.report(receipt);
    expect(await session.decide(script(receipt.id))).toBe("deny: invalid_parent");
    expect(await tenant.events("outcome=deny")).toMatchObject(Array(4).fill({ parent: receipt.id }));
  });

  test("has call ids of its own", async () => {
    const session = await (await newTenant(configuration)).open();
    const { receipt } = await session.authorize({ ...script(), call_id: "same" });
    expect(await session.authorize({ ...script(receipt.id), call_id: "same" })).toHaveProperty("receipt");
  });
});
