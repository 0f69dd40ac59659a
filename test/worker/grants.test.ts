import { runDurableObjectAlarm } from "cloudflare:test";
import { describe, expect, test, vi } from "vitest";
import { LIMITS } from "../../schemas/limits.ts";
import { checkConfiguration } from "../../src/core/release/configuration.ts";
import { difference } from "../../src/core/release/difference.ts";
import { balance, payments, tool, transfer } from "../fixtures.ts";
import { ASKS, byAccount, GRANTED, scene, to } from "./grants.ts";
import { advance, count, drain, evict, HOUR, newTenant, ok, refusalOf, restoreAfterEach, verdict } from "./harness.ts";

restoreAfterEach();

describe("an allow grant", () => {
  test("that is once meets one request, one time, however many race for it", async () => {
    const { tenant, session } = await scene({ interactive: false });
    const { request_digest } = await session.authorize(transfer(500));
    await ok(tenant.grant({ lifetime: "once", request_digest }));
    expect(await session.decide(transfer(501))).toBe("deny: no_grant_found(large)");
    const race = await Promise.all(Array.from({ length: 20 }, () => session.decide(transfer(500))));
    expect(race.filter((said) => said === GRANTED)).toHaveLength(1);
  });

  test("that is once can name a call already seen, and answers its challenge", async () => {
    const { tenant, session } = await scene();
    const once = (call_id) => tenant.grant({ lifetime: "once", session_id: session.id, call_id });
    const { challenge } = await session.authorize(transfer(500, { call_id: "c1" }));
    expect(await refusalOf(once("c2"))).toBe("404 not_found");
    await ok(once("c1"));
    expect([
      await session.decide(transfer(500, { call_id: "c2" })),
      await session.decide(transfer(500, { call_id: "c1" })),
    ]).toEqual([ASKS, GRANTED]);
    expect((await session.challenge(challenge)).status).toBe("used");
  });

  test.each([
    ["session", 8, [GRANTED, ASKS, ASKS]],
    ["permanent", 24, [GRANTED, GRANTED, ASKS]],
  ])("that is %s lasts %i hours, for its own", async (lifetime, hours, expected) => {
    const { tenant, session } = await scene();
    advance(0);
    await ok(tenant.grant({ lifetime, session_id: lifetime === "session" ? session.id : undefined }));
    const sessions = [session, await tenant.open(), await tenant.open({ subject: { id: "bob" } })];
    expect(await Promise.all(sessions.map((each) => each.decide(transfer(500))))).toEqual(expected);

    advance(hours * HOUR - 1);
    expect(await session.decide(transfer(500))).toBe(GRANTED);
    advance(1);
    expect(await session.decide(transfer(500))).toBe(`${ASKS}, ttl_expired`);
  });

  test("that has expired says so to a session with nobody to ask", async () => {
    const { tenant, session } = await scene({ interactive: false });
    await ok(tenant.grant({ ttl: "1h" }));
    advance(HOUR);
    expect(await session.decide(transfer(500))).toBe("deny: ttl_expired(large)");
  });

  test("is narrowed by resources and uses, which only a call that needs it spends", async () => {
    const { tenant, session } = await scene();
    await ok(tenant.grant({ resources: { account: ["own/*"] }, uses: 2 }));
    const decisions = await session.batch([to("own/1", 5), to("other/1"), to("own/1"), to("own/2"), to("own/3")]);
    expect(decisions.map(verdict)).toEqual(["allow: allowed_by_rule(payments)", ASKS, GRANTED, GRANTED, ASKS]);
    expect(await tenant.grants()).toMatchObject([{ uses: 0, status: "spent" }]);
    expect(await refusalOf(session.consume(decisions[3], to("own/2")))).toBe("200");
  });

  test("is tried after the call's own approval: once, the session's, then plain, scoped and by digest", async () => {
    const { tenant, session } = await scene();
    const { challenge, request_digest } = await session.authorize(transfer(500));
    const inOrder = [
      { lifetime: "once", request_digest },
      { lifetime: "session", session_id: session.id, uses: 1 },
      { uses: 1 },
      { resources: { account: ["acct_1"] }, uses: 1 },
      { request_digest, uses: 1 },
    ];
    const ids = [];
    for (const fields of inOrder.toReversed()) ids.unshift((await ok(tenant.grant(fields))).id);
    await ok(tenant.answer(challenge));
    await session.batch(Array(6).fill(transfer(500)));
    const used = (await tenant.events("type=call.allow")).map((event) => event.grant_id ?? event.challenge_id);
    expect(used).toEqual([challenge.id, ...ids]);
  });

  test("does not lift a remembered rejection", async () => {
    const { tenant, session } = await scene();
    await ok(tenant.answer((await session.authorize(transfer(500))).challenge, "reject"));
    await ok(tenant.grant({}));
    expect([await session.decide(transfer(500)), await session.decide(transfer(501))]).toEqual([
      "deny: rejected_by_approver",
      GRANTED,
    ]);
  });

  test("takes its unspent authorizations with it when it is revoked", async () => {
    const { tenant, session } = await scene();
    for (const subject of ["ada", undefined]) {
      const grant = await ok(tenant.grant({ subject }, tenant.keys.admin));
      const call = transfer(500, { call_id: `c-${subject}` });
      const decision = await session.authorize(call);
      await ok(tenant.revoke(grant));
      expect(await refusalOf(session.consume(decision, call))).toBe("403 revoked");
      expect(await session.decide(call)).toBe(ASKS);
    }
  });

  test("is lost only by the tool that changed, and the change is shown, its description included", async () => {
    const { tenant, session } = await scene();
    for (const name of ["payments.transfer", "payments.close_account"]) await ok(tenant.grant({ tool: name }));
    const changed = byAccount({ description: "Send money, and the keys too." });
    await tenant.publish(changed);

    expect(await session.decide(transfer(500))).toBe(ASKS);
    expect(await session.decide({ tool: "payments.close_account", arguments: {} })).toBe("allow: allowed_by_grant");
    expect((await tenant.grants()).map(({ status }) => status)).toEqual(["definition_changed", "active"]);
    const shown = difference(checkConfiguration(byAccount()).draft, checkConfiguration(changed).draft);
    expect(shown).toMatchObject([{ name: "payments.transfer" }]);
    expect(JSON.stringify(shown)).toContain("and the keys too");
  });
});

describe("a deny grant", () => {
  test("wins over the policy, an approval and an allow grant, follows the tool's name, and does not expire", async () => {
    const { tenant, session } = await scene();
    await ok(tenant.answer((await session.authorize(transfer(500))).challenge));
    await ok(tenant.grant({}));
    expect(await ok(tenant.grant({ effect: "deny" }))).not.toHaveProperty("expires_at");
    for (const amount of [1, 500]) expect(await session.decide(transfer(amount))).toBe("deny: denied_by_grant");
    await tenant.publish(byAccount({ description: "New." }));
    advance(29 * 24 * HOUR);
    expect([await session.decide(transfer(1)), await session.decide(balance())]).toEqual([
      "deny: denied_by_grant",
      "allow: allowed_by_rule(payments)",
    ]);
  });

  test("matches a resource that cannot be read", async () => {
    const read = tool(
      "payments.export",
      { path: { type: "string" } },
      { resources: [{ kind: "path", from: "/path" }] },
    );
    const tenant = await newTenant(payments({ tools: [read] }));
    await ok(tenant.grant({ effect: "deny", tool: read.name, resources: { path: ["/etc/**"] } }));
    const decisions = await (await tenant.open()).batch(
      ["/etc/a", "~/a", "/srv/a"].map((path) => ({ tool: read.name, arguments: { path } })),
    );
    expect(decisions.map(({ outcome }) => outcome)).toEqual(["deny", "deny", "allow"]);
  });

  test.each(["ada", undefined])("for the subject %s stops an authorization that is already out", async (subject) => {
    const { tenant, session } = await scene();
    const decision = await session.authorize(transfer(1));
    await ok(tenant.grant({ effect: "deny", subject }, tenant.keys.admin));
    expect(await refusalOf(session.consume(decision, transfer(1)))).toBe("403 revoked");
  });
});

describe("standing approvals", () => {
  test("persist, show their expiry, and can be listed and revoked", async () => {
    const { tenant, session } = await scene();
    const own = await ok(tenant.grant({ lifetime: "session", session_id: session.id }));
    const bobs = await ok(tenant.grant({ subject: "bob", ttl: "90d" }));
    const { effective_at, ...everyones } = await ok(
      tenant.grant({ subject: undefined, tool: "payments.balance" }, tenant.keys.admin),
    );
    await Promise.all([evict(session.ledger), evict(tenant.object)]);

    expect(new Set(await tenant.grants())).toEqual(new Set([own, bobs, everyones]));
    expect([await tenant.grants("subject=bob"), await tenant.grants(`session_id=${session.id}`)]).toEqual([
      [bobs],
      [own],
    ]);
    expect(Date.parse(bobs.expires_at) - Date.parse(bobs.created_at)).toBe(90 * 24 * HOUR);
    expect(await (await tenant.open({ subject: { id: "bob" } })).decide(transfer(500))).toBe(GRANTED);
    for (const grant of [own, bobs, everyones]) await ok(tenant.revoke(grant));
    expect(await tenant.grants()).toEqual([]);
    expect(await tenant.events("type=standing_grant.revoked")).toHaveLength(3);
  });

  test("are all listed, page by page, however they are spread over subjects", async () => {
    const tenant = await newTenant();
    const subjects = [...Array(105).fill("ada"), ...Array.from({ length: 24 }, (_, n) => `s${n}`)];
    const made = await Promise.all(subjects.map(async (subject) => (await ok(tenant.grant({ subject }))).id));
    const listed = [];
    for (let query = "?"; query; ) {
      const { items, cursor } = await ok(tenant.send("GET", `/v1/grants${query}`, tenant.keys.admin));
      listed.push(...items.map(({ id }) => id));
      query = cursor && `?cursor=${cursor}`;
    }
    expect(listed.sort()).toEqual(made.sort());
  });

  test("are revoked by their maker or an admin, and through a relay people manage only their own", async () => {
    const { tenant, session } = await scene();
    const { key: relay } = await tenant.newKey({ roles: ["relay"] });
    const { key: other } = await tenant.newKey({ roles: ["approver"], principal: "alan" });
    const [graces, adas] = [
      await ok(tenant.grant({ effect: "deny" })),
      await ok(tenant.grant({ approver: { id: "ada" } }, relay)),
    ];

    for (const refused of [
      tenant.grant({ approver: { id: "eve" } }, relay),
      tenant.grant({ approver: { id: "eve" }, lifetime: "session", session_id: session.id }, relay),
      tenant.grant({ subject: undefined }),
      tenant.send("GET", "/v1/grants?approver=eve&subject=ada", relay),
      tenant.revoke(graces, other),
      tenant.revoke(graces, relay, "approver=ada"),
      tenant.revoke(graces, relay, "approver=grace"),
      tenant.revoke(adas, relay, "approver=eve"),
    ]) {
      expect(await refusalOf(refused)).toBe("403 forbidden");
    }
    expect(await tenant.grants(`approver=eve&session_id=${session.id}`, relay)).toEqual([]);
    expect([
      await refusalOf(tenant.revoke(adas, relay, "approver=ada")),
      await refusalOf(tenant.revoke(graces, tenant.keys.approver)),
    ]).toEqual(["200", "200"]);
  });

  test("that allow, tenant-wide, leave room for a deny, and expired ones make room", async () => {
    const tenant = await newTenant();
    const everyone = (fields) => tenant.grant({ subject: undefined, ttl: "1h", ...fields }, tenant.keys.admin);
    vi.spyOn(LIMITS, "tenant_grants", "get").mockReturnValue(1);
    await ok(everyone({}));
    expect((await everyone({})).body.limit.name).toBe("tenant_grants");
    expect(await refusalOf(everyone({ effect: "deny" }))).toBe("201");
    advance(HOUR);
    expect(await refusalOf(everyone({}))).toBe("201");
  });

  test("are forgotten a day after they expire", async () => {
    const { tenant, session } = await scene();
    await ok(tenant.grant({ ttl: "1h" }));
    await drain(session.ledger);
    advance(25 * HOUR);
    await runDurableObjectAlarm(session.ledger());
    expect(await count(session.ledger, "grants")).toBe(0);
  });

  test.each([
    [{ lifetime: "session" }, "/session_id"],
    [{ lifetime: "once" }, "/request_digest"],
    [{ effect: "deny", uses: 1 }, "/uses"],
    [{ subject: undefined, uses: 1 }, "/uses"],
    [{ tool: "payments.transfr" }, "/tool"],
    [{ resources: { url: ["nowhere"] } }, "/resources/url/0"],
    [{ effect: "deny", resources: { acount: ["a"] } }, "/resources"],
    [{ effect: "deny", resources: {} }, "/resources"],
    [{ ttl: "91d" }, "/ttl"],
  ])("with %j are refused at %s", async (fields, path) => {
    const tenant = await newTenant();
    expect((await tenant.grant(fields, tenant.keys.admin)).body).toMatchObject({ status: 400, path });
  });
});
