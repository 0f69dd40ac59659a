import { runDurableObjectAlarm } from "cloudflare:test";
import { ed25519 } from "@noble/curves/ed25519.js";
import { base64url } from "jose";
import { describe, expect, test } from "vitest";
import { LIMITS } from "../../schemas/limits.ts";
import { editDigest, statementBytes } from "../../src/core/approval/statement.ts";
import { payments, tool } from "../fixtures.ts";
import { confirming, editing, FINANCE, MANAGER } from "./editing.ts";
import { advance, count, HOUR, MINUTE, ok, query, refusalOf, restoreAfterEach } from "./harness.ts";
import { bookmark, quietly } from "./logs.ts";
import { hooked, signed } from "./webhooks.ts";

restoreAfterEach();

const APPROVED = "allow: approved(large), approved(manager)";
const ASKED = "confirm: confirmation_required(large), confirmation_required(manager), quorum_not_met(manager)";

describe("an edit", () => {
  test("rejects the call in words that any client can show, and the edited call runs once under the same id", async () => {
    const { tenant, session, call, ask, mary, decide } = await editing();
    const challenge = await ask(900);
    expect((await session.challenge(challenge)).requirements).toMatchObject([{}, { editable: ["/amount"] }]);
    const edit = { approver: "mary", changes: [{ path: "/amount", value: 400 }] };
    const message =
      "A person edited this call. Propose it again with only these changes: set /amount to 400. They said: Half.";
    expect(await ok(mary.edit(challenge, { amount: 400 }, { message: "Half." }))).toMatchObject({
      status: "rejected",
      edit,
      responses: [{ verdict: "reject", message }],
    });
    expect(await session.authorize(call(900))).toMatchObject({
      outcome: "deny",
      reasons: [{ code: "rejected_by_approver", message }],
      edit: { challenge_id: challenge.id, ...edit },
    });

    expect(await refusalOf(session.post(call(401)))).toBe("409 call_id_conflict");
    expect(await decide(400)).toBe(APPROVED);
    expect([await decide(900), await decide(400)]).toEqual(Array(2).fill("deny: already_consumed"));
    expect(await session.challenge(challenge)).not.toHaveProperty("edit");
    expect((await session.authorize(call(900, "b"))).reasons[0].message).toMatch(/has been used/);

    const events = (await tenant.events()).filter(({ type }) => type.startsWith("challenge."));
    expect(events).toMatchObject([
      { type: "challenge.opened" },
      { type: "challenge.rejected", approver: "mary", edited: ["/amount"] },
      { type: "challenge.opened" },
      { type: "challenge.approved", approver: "mary", carried_from: challenge.id, edit: events[1].edit },
      { type: "challenge.used" },
    ]);
  });

  test("never gives the original arguments a receipt that was lost", async () => {
    const { session, call, lowered } = await editing();
    await lowered(900, 400);
    const headers = { "Idempotency-Key": "once" };
    const { receipt } = await session.authorize(call(400), headers);
    expect((await session.authorize(call(400), headers)).receipt.id).toBe(receipt.id);
    expect(await session.authorize(call(900), headers)).toMatchObject({ reasons: [{ code: "already_consumed" }] });
  });

  test("with unchanged arguments is a plain yes, and may be sent again", async () => {
    const { ask, mary, decide } = await editing();
    const challenge = await ask(900);
    expect(await ok(mary.edit(challenge, {}))).toMatchObject({ status: "approved" });
    expect(await decide(900)).toBe(APPROVED);
    expect(await refusalOf(mary.answer(challenge, { arguments: { to: "acct_1", amount: 900 } }))).toBe("200");
  });

  test("may be sent again, but no other answer passes for a repeat of it", async () => {
    const { mary, lowered } = await editing();
    const challenge = await lowered(900, 400);
    const again = (amount) => refusalOf(mary.answer(challenge, { arguments: { to: "acct_1", amount } }));
    expect(await again(400)).toBe("200");
    expect([await again(300), await again(900), await refusalOf(mary.answer(challenge, {}, "reject"))]).toEqual(
      Array(3).fill("409 challenge_closed"),
    );
  });

  test("is refused outside what is editable for that person, or the schema, and the challenge stays pending", async () => {
    const { ask, mary, person, progress } = await editing();
    const challenge = await ask(2000, "a", { memo: "hush" });
    const refused = async (pending) => {
      const { status, body } = await pending;
      return `${status} ${body.code} ${body.path}`;
    };
    expect([
      await refused(mary.edit(challenge, { to: "acct_2" })),
      await refused(mary.edit(challenge, { amount: 5, memo: "other" })),
      await refused(mary.edit(challenge, { amount: 5, extra: 1 })),
      await refused((await person("grace", [])).edit(challenge, { amount: 5 })),
      await refused(mary.edit(challenge, { amount: -5 })),
      await refused(mary.edit(challenge, { amount: undefined })),
      await refused(mary.edit(challenge, { amount: 5 }, { remember: { lifetime: "session" } })),
      await refused(mary.edit(challenge, { amount: 5 }, { verdict: "reject" })),
      await refused(mary.edit(challenge, { amount: 5 }, { digest: "other" })),
      await refused((await person("alan", ["finance"])).edit(challenge, { to: "x".repeat(LIMITS.edit_bytes) })),
    ]).toEqual([
      "422 not_editable /arguments/to",
      "422 not_editable /arguments/memo",
      "422 not_editable /arguments/extra",
      "422 not_editable /arguments/amount",
      "422 invalid_edit /arguments/amount",
      "422 invalid_edit /arguments",
      "400 invalid_request /remember",
      "400 invalid_request /arguments",
      "422 digest_mismatch /digest",
      "413 too_large /arguments",
    ]);
    expect(await progress(challenge)).toBe("pending finance 0/2, large 0/1, manager 0/1");
  });

  test("keeps the secrets, the directory and the delegation of the original", async () => {
    const properties = { to: { type: "string" }, memo: { type: "integer" }, amount: { type: "number" } };
    const { session, call, ask, mary, decide } = await editing([MANAGER], {
      transfer: { inputSchema: { type: "object", properties } },
    });
    const challenge = await ask(900, "a", { memo: 1234 });
    expect(await refusalOf(mary.edit(challenge, { amount: "much" }))).toBe("422 invalid_edit");
    await ok(mary.edit(challenge, { amount: 400 }));

    const edited = call(400, "a", { memo: 1234 });
    for (const other of [call(400, "a", { memo: 4321 }), call(400), { ...edited, cwd: "/tmp" }])
      expect(await refusalOf(session.post(other))).toBe("409 call_id_conflict");
    expect(await decide(400, "b", { memo: 4321 })).toBe(ASKED);
    const delegated = await session.delegate();
    expect(await delegated.authorize(call(900, "c", { memo: 1234 }))).not.toHaveProperty("edit");
    expect(await delegated.decide(edited)).toBe(ASKED);
    expect(await session.decide(edited)).toBe(APPROVED);
  });

  test("carries any JSON exactly, and can remove an argument or add one", async () => {
    const tools = [tool("note", { n: { type: "integer" }, tags: { type: "array" }, old: {} })];
    const approval = { editable: ["/n", "/tags/*", "/old"] };
    const { session, mary } = await editing(
      [
        { id: "note", effect: "confirm", tools: ["note"], approval },
        { id: "notes", effect: "allow", tools: ["note"] },
      ],
      { tools },
    );
    const note = (args) => ({ tool: "note", arguments: args, call_id: "a" });
    const original = { tags: ["a", "b"], old: true };
    const { challenge } = await session.authorize(note(original));
    expect(await refusalOf(mary.edit(challenge, { tags: ["a"] }))).toBe("422 not_editable");
    const edited = { tags: ["a", null], n: 9007199254740993n };
    await ok(mary.answer(challenge, { arguments: edited }));
    expect((await session.batch([note(original)]))[0].edit.changes).toEqual([
      { path: "/n", value: 9007199254740993n },
      { path: "/old" },
      { path: "/tags/1", value: null },
    ]);
    expect(await session.decide(note(edited))).toBe("allow: approved(note)");
  });
});

describe("the editor's yes", () => {
  const OVER = "deny: rejected_by_approver";

  test("is spent once, by the call's own id or a new one, whichever comes first", async () => {
    for (const [first, second, then] of [
      ["a", "b", ASKED],
      ["b", "a", OVER],
    ]) {
      const { lowered, decide } = await editing();
      await lowered(900, 400);
      expect([await decide(400, first), await decide(400, second)]).toEqual([APPROVED, then]);
    }
  });

  test("is spent by an edited call that needed nobody, and ends if the original runs after all", async () => {
    const risky = { ...MANAGER, when: { expr: "has(facts.risky)" } };
    for (const amount of [40, 50]) {
      const { session, call, mary } = await editing([risky]);
      const { challenge } = await session.authorize({ ...call(50), facts: { risky: true } });
      await ok(mary.edit(challenge, { amount: 40 }));
      expect(await session.decide({ ...call(amount), consume: false })).toMatch(/^allow/);
      expect(await session.decide({ ...call(40, "b"), facts: { risky: true } })).toMatch(/^confirm/);
    }
  });

  test("counts once toward a quorum, and the earlier yeses are dropped", async () => {
    const { ask, mary, person, progress, decide } = await editing();
    const [alan, barbara] = [await person("alan", ["finance"]), await person("barbara", ["finance"])];
    const first = await ask(5000);
    for (const each of [mary, alan]) await ok(each.answer(first));
    await ok(barbara.edit(first, { amount: 2000 }));

    const second = await ask(2000);
    await ok(barbara.answer(second));
    expect(await progress(second)).toBe("pending finance 1/2, large 1/1, manager 0/1");
    for (const each of [mary, alan]) await ok(each.answer(second));
    expect(await decide(2000)).toMatch(/^allow/);
  });

  test("joins a challenge that was already open for the edited call", async () => {
    const { ask, lowered, progress, decide } = await editing();
    const open = await ask(400, "b");
    await lowered(900, 400);
    expect([await decide(400), await progress(open)]).toEqual([APPROVED, "used large 1/1, manager 1/1"]);
  });

  test("meets no requirement that shows other values than the editor saw", async () => {
    const showing = (id, source) => confirming(id, 200, { show: { it: source } });
    const { ask, lowered, progress } = await editing([
      MANAGER,
      showing("same", "args.to"),
      showing("other", "args.amount"),
    ]);
    await lowered(900, 400);
    expect(await progress(await ask(400))).toBe("pending large 1/1, manager 1/1, other 0/1, same 1/1");
  });

  test("lapses with the challenge, and with the tool's definition", async () => {
    const late = await editing();
    await late.lowered(900, 400);
    const changed = await editing();
    await changed.lowered(900, 400);
    await changed.tenant.publish(payments({ rules: [MANAGER], transfer: { description: "Other." } }));
    expect(await changed.decide(400)).toBe(ASKED);
    advance(16 * MINUTE);
    expect([await late.decide(400), await late.decide(400, "b")]).toEqual([OVER, ASKED]);
  });

  test("is withdrawn by cancelling the challenge, and by a restore", async () => {
    quietly();
    const { tenant, session, lowered, decide } = await editing();
    const { id } = await lowered(900, 400);
    expect(await ok(tenant.send("DELETE", `/v1/challenges/${id}`, tenant.keys.approver))).not.toHaveProperty("edit");
    expect([await decide(400), await decide(400, "d")]).toEqual([OVER, ASKED]);

    await lowered(800, 300, "b");
    await tenant.events();
    const restore = await bookmark(session.ledger);
    expect(await decide(300, "b")).toBe(APPROVED);
    await tenant.events();
    await restore();
    await decide(1, "c");
    await tenant.events();
    expect([await decide(300, "b"), await decide(300, "e")]).toEqual([OVER, ASKED]);
  });

  test("meets a signed requirement only with a signature over the edit", async () => {
    const rule = confirming("signed", 200, { signed: true, editable: ["/amount"] });
    const { tenant, session, ask, person, decide } = await editing([rule]);
    const secret = ed25519.utils.randomSecretKey();
    const alan = await person("alan", [], { public_key: base64url.encode(ed25519.getPublicKey(secret)) });
    const challenge = await session.challenge(await ask(900));
    const send = (signedAmount) => {
      const edit = signedAmount && editDigest(challenge.nonce, { to: "acct_1", amount: signedAmount });
      const statement = {
        tenant: tenant.id,
        challenge: challenge.id,
        digest: challenge.digest,
        verdict: "approve",
        edit,
      };
      const signature = base64url.encode(ed25519.sign(statementBytes(statement), secret));
      return refusalOf(alan.edit(challenge, { amount: 400 }, { signature }));
    };
    expect(await refusalOf(alan.edit(challenge, { amount: 400 }))).toBe("422 signature_required");
    expect([await send(undefined), await send(300)]).toEqual(Array(2).fill("422 invalid_signature"));
    expect([await send(400), await decide(400)]).toEqual(["200", "allow: approved(large), approved(signed)"]);
  });

  test("unsigned, does not meet a signed requirement that only the edited call has", async () => {
    const { ask, person, progress } = await editing([MANAGER, confirming("signed", 1000, { signed: true })]);
    const public_key = base64url.encode(ed25519.getPublicKey(ed25519.utils.randomSecretKey()));
    await ok((await person("alan", ["managers"], { public_key })).edit(await ask(900), { amount: 2000 }));
    expect(await progress(await ask(2000))).toBe("pending large 1/1, manager 1/1, signed 0/1");
  });
});

describe("a call that is edited several times", () => {
  test("is found from its first arguments for as long as it waits", async () => {
    const { session, call, ask, person, lowered, decide } = await editing();
    const alan = await person("alan", ["finance"]);
    const next = async (amount) => (await session.authorize(call(amount))).edit?.changes[0].value;
    await lowered(5000, 4000);
    advance(10 * MINUTE);
    const second = await ask(4000);
    advance(10 * MINUTE);
    expect(await refusalOf(alan.edit(second, { amount: 5000 }))).toBe("422 invalid_edit");
    await ok(alan.edit(second, { amount: 150 }));
    await runDurableObjectAlarm(session.ledger());

    expect([await next(5000), await next(4000)]).toEqual([4000, 150]);
    expect(await session.decide({ ...call(150), consume: false })).toBe("allow: approved(large)");
    expect([await next(5000), await next(4000), await decide(150)]).toEqual([4000, 150, "allow: approved(large)"]);
    for (const amount of [5000, 4000, 150]) expect(await decide(amount)).toBe("deny: already_consumed");
  });

  test("stops at the limit", async () => {
    const { ask, mary, lowered } = await editing();
    for (let edits = 0; edits < LIMITS.edits; edits++) await lowered(5000 - edits, 4999 - edits);
    const { body } = await mary.edit(await ask(5000 - LIMITS.edits), { amount: 10 });
    expect(body).toMatchObject({ code: "invalid_edit", limit: { name: "edits" } });
  });
});

test("changes are erased when the challenge expires or the session ends, and nothing is left in the end", async () => {
  const { session, lowered } = await editing([MANAGER, FINANCE]);
  const kept = async () =>
    (await query(session.ledger, "SELECT 1 FROM challenges WHERE record LIKE '%\"changes\"%'")).length;
  await lowered(900, 400);
  advance(16 * MINUTE);
  await lowered(800, 300, "b");
  await runDurableObjectAlarm(session.ledger());
  expect(await kept()).toBe(1);
  await session.close();
  expect(await kept()).toBe(0);
  advance(48 * HOUR);
  await runDurableObjectAlarm(session.ledger());
  expect(await count(session.ledger, "blobs")).toBe(0);
});

test("a webhook's callback can edit, and nobody hears of an edited call that the editor's yes settles", async () => {
  const { tenant, webhook, session, received, ask, call, logged } = await hooked({ groups: ["managers"] });
  await tenant.publish(payments({ rules: [{ ...MANAGER, approval: { editable: ["/amount"] } }] }));
  const challenge = await ask(900);
  await logged("delivered 1");
  const edited = { to: "acct_1", amount: 400 };
  await ok(call(...signed(webhook.secret, challenge, { arguments: edited })));
  await logged("delivered 1", "delivered 1");
  expect(await session.decide({ tool: "payments.transfer", arguments: edited })).toBe(APPROVED);
  const later = await ask(800);
  await logged("delivered 1", "delivered 1", "delivered 1");
  expect(received).toMatchObject([
    { type: "challenge.opened" },
    { type: "challenge.closed", data: { edit: { changes: [{ path: "/amount", value: 400 }] } } },
    { type: "challenge.opened", data: { id: later.id } },
  ]);
});
