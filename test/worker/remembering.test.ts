import { describe, expect, test } from "vitest";
import { payments, tool, transfer } from "../fixtures.ts";
import { ASKS, byAccount, GRANTED, scene, to } from "./grants.ts";
import { count, newTenant, ok, restoreAfterEach, verdict } from "./harness.ts";

restoreAfterEach();

describe("remembering an answer", () => {
  const bash = tool(
    "payments.bash",
    { line: { type: "string" } },
    { effect: "destructive", resources: [{ kind: "command", from: "/line" }] },
  );
  const run = (line) => ({ tool: bash.name, arguments: { line } });

  test.each([
    [0, "allow confirm confirm"],
    [1, "allow allow confirm"],
    [2, "allow allow allow"],
  ])("is offered narrowest first: this request, these resources, this tool (%i)", async (choice, expected) => {
    const tenant = await newTenant(payments({ tools: [bash] }));
    const session = await tenant.open();
    const { challenge, request_digest } = await session.authorize(run("git diff"));
    const { offers } = await session.challenge(challenge);
    expect(offers).toEqual([
      { scope: "request", request_digest },
      { scope: "resources", resources: { command: ["git diff"] } },
      { scope: "tool" },
    ]);

    const { scope, ...narrowing } = offers[choice];
    await ok(tenant.answer(challenge, "approve", { remember: { lifetime: "session", ...narrowing } }));
    await session.authorize(run("git diff"));
    expect(
      (await session.batch(["git diff", "git diff --stat", "git push"].map(run)))
        .map(({ outcome }) => outcome)
        .join(" "),
    ).toBe(expected);
  });

  test("with a pattern, a number of uses and a time spares nine prompts in ten, and makes one grant", async () => {
    const { tenant, session } = await scene();
    const { challenge } = await session.authorize(to("own/0"));
    const remember = { lifetime: "permanent", resources: { account: ["own/*"] }, uses: 9, ttl: "1h" };
    const { grant_id } = await ok(tenant.answer(challenge, "approve", { remember }));
    await ok(tenant.answer(challenge, "approve", { remember }));
    const decisions = await session.batch(Array.from({ length: 11 }, (_, n) => to(`own/${n}`)));
    expect(decisions.map(verdict)).toEqual(["allow: approved(large)", ...Array(9).fill(GRANTED), ASKS]);
    expect(await tenant.grants()).toMatchObject([
      { id: grant_id, challenge_id: challenge.id, created_by: { id: "grace" } },
    ]);
  });

  test("for once lets the call run once, not twice", async () => {
    const { tenant, session } = await scene();
    await ok(
      tenant.answer((await session.authorize(transfer(500))).challenge, "approve", { remember: { lifetime: "once" } }),
    );
    expect((await session.batch([transfer(500), transfer(500)])).map(verdict)).toEqual([
      "allow: approved(large)",
      ASKS,
    ]);
  });

  test("that is a no to one request outlasts a change of the tool, and a new call id", async () => {
    const { tenant, session } = await scene();
    await ok(
      tenant.answer((await session.authorize(transfer(500))).challenge, "reject", { remember: { lifetime: "once" } }),
    );
    await session.authorize(transfer(600, { call_id: "c1" }));
    await ok(tenant.grant({ effect: "deny", lifetime: "once", session_id: session.id, call_id: "c1" }));
    await ok(tenant.grant({ effect: "deny", request_digest: (await session.evaluate(transfer(700))).request_digest }));
    await tenant.publish(byAccount({ description: "New." }));
    const decisions = await session.batch([transfer(500), transfer(600, { call_id: "c2" }), transfer(501)]);
    expect(decisions.map(verdict)).toEqual(["deny: denied_by_grant", "deny: denied_by_grant", ASKS]);
    expect((await tenant.grants()).map(({ status }) => status)).toEqual(["active", "active", "definition_changed"]);
  });

  test("leaves no whole command in a challenge that has ended", async () => {
    const tenant = await newTenant(payments({ tools: [bash] }));
    const session = await tenant.open();
    const { challenge } = await session.authorize(run("curl -u MARKER"));
    expect((await session.challenge(challenge)).resources[0].value).toContain("MARKER");
    expect((await ok(tenant.answer(challenge, "reject"))).resources).toEqual([{ kind: "command", value: "curl" }]);
    expect(await count(session.ledger, "challenges WHERE record LIKE '%MARKER%'")).toBe(0);
  });

  test("that is a no makes a deny grant", async () => {
    const { tenant, session } = await scene();
    await ok(
      tenant.answer((await session.authorize(transfer(500))).challenge, "reject", {
        remember: { lifetime: "session" },
      }),
    );
    expect(await session.decide(transfer(1))).toBe("deny: denied_by_grant");
  });

  test("in a way that cannot be kept refuses the answer too", async () => {
    const { tenant, session } = await scene();
    const { challenge } = await session.authorize(transfer(500));
    const { body } = await tenant.answer(challenge, "approve", { remember: { lifetime: "permanent", ttl: "91d" } });
    expect(body).toMatchObject({ status: 400, path: "/remember/ttl", limit: { name: "grant_seconds" } });
    expect((await session.challenge(challenge)).status).toBe("pending");
  });
});
