import { describe, expect, it } from "vitest";
import { Authorizations } from "../../../src/audit/authorizations.ts";
import { BOUNDS } from "../../../src/audit/bounds.ts";
import { ADA, approved, BOB, consumed, faultsOf, GRACE, issued, keyPair, Log, opened, TENANT, verify } from "./logs.ts";

const CALL = { type: "call.deny" };
const ADA_RESTORED = ADA.replace(/1$/, "2");

describe("authorizations", () => {
  const open = () => new Log().add(ADA, issued("x"));

  it.each([
    ["consumed at the end of the longest life", open().wait(600).add(ADA, consumed("x")), "ok"],
    ["consumed later", open().wait(601).add(ADA, consumed("x")), "not_issued at 2"],
    ["consumed twice", open().add(ADA, consumed("x"), consumed("x")), "consumed_twice at 3"],
    ["issued again once spent", open().add(ADA, consumed("x"), issued("x"), consumed("x")), "consumed_twice at 4"],
    ["never issued", open().add(ADA, consumed("y")), "not_issued at 2"],
    ["issued by another ledger", open().add(BOB, consumed("x")), "not_issued at 2"],
    ["for another tool", open().add(ADA, { ...consumed("x"), tool: "t" }), "not_issued at 2"],
    ["for another session", open().add(ADA, { ...consumed("x"), session: "s" }), "not_issued at 2"],
    ["for another request", open().add(ADA, { ...consumed("x"), commitment: opened().digest }), "not_issued at 2"],
    ["across a step of the clock", open().wait(660).add(ADA, issued("y")).wait(-660).add(ADA, consumed("x")), "ok"],
    ["across a step of a year", open().wait(4e7).add(ADA, issued("y")).wait(-4e7).add(ADA, consumed("x")), "ok"],
    ["consumed once it has lapsed", open().wait(660).add(ADA, issued("y"), consumed("x")), "not_issued at 3"],
    ["with no id", open().add(ADA, consumed(undefined)), "not_issued at 2"],
    [
      "whose consumption reaches the log late",
      open().wait(9000).add(BOB, CALL).wait(-8999).add(ADA, consumed("x")),
      "ok",
    ],
  ])("%s", async (_, log, expected) => {
    expect(await faultsOf(log)).toBe(expected);
  });

  it("are still spent once they are no longer remembered", () => {
    const authorizations = new Authorizations();
    const time = "2026-01-01T00:00:00.000Z";
    const check = (body) => authorizations.check({ chain: ADA, time, ...body })?.code;
    for (let n = 0; n <= 2 * BOUNDS.consumptions; n++) for (const step of [issued, consumed]) check(step(`${n}`));
    expect([check(consumed("0")), check(consumed(`${BOUNDS.consumptions}`))]).toEqual(["not_issued", "consumed_twice"]);
  });

  it("are collected as faults up to a bound", async () => {
    const log = new Log().add(ADA, ...Array.from({ length: BOUNDS.faults + 5 }, (_, n) => consumed(`${n}`)));
    expect(await verify(log)).toMatchObject({ ok: false, faults: { length: BOUNDS.faults }, logs: [] });
  });

  it("may be among what a restored log lost, but only for one lifetime and in that ledger", async () => {
    const log = open().lose(ADA, issued("y")).add(ADA, consumed("y"));
    expect(await verify(log)).toMatchObject({ ok: true, unchecked: { consumptions: 1 } });
    log.add(BOB, consumed("b")).wait(601).add(ADA, consumed("z"));
    expect(await faultsOf(log)).toBe("not_issued at 4, not_issued at 5");
  });

  it("may come from a predecessor that is not at hand, but only for one lifetime and in a ledger that it had", async () => {
    const second = open().seal().add(ADA, consumed("x"));
    expect(await verify(second, { log: "0.1" })).toMatchObject({ ok: true, unchecked: { consumptions: 1 } });
    second.add(BOB, consumed("y")).add(ADA, consumed("x")).wait(601).add(ADA, consumed("z"));
    expect(await faultsOf(second, { log: "0.1" })).toBe("not_issued at 2, consumed_twice at 3, not_issued at 4");
  });
});

describe("a restored ledger", () => {
  /** It spent `x`, and was then put back to the moment before. */
  function restored() {
    const log = new Log().add(ADA, issued("x"));
    const link = log.tails.get(ADA);
    return { log: log.add(ADA, consumed("x")), link };
  }

  it("is reported, and is no fault", async () => {
    const { log, link } = restored();
    log.fork(link).add(ADA, CALL).restart(ADA_RESTORED, log.tails.get(ADA));
    expect(await verify(log)).toMatchObject({
      ok: true,
      forks: { count: 1, items: [{ chain: ADA, index: 3, line: 5 }] },
    });
  });

  it.each([
    ["only its new chain's start", ({ log, link }) => log.restart(ADA_RESTORED, link), [3]],
    ["only a second chain", ({ log }) => log.add(ADA_RESTORED, CALL, CALL), [3]],
    ["a second chain, and a return to the first", ({ log }) => log.add(ADA_RESTORED, CALL).add(ADA, CALL), [3, 4]],
    [
      "a fork, and a start from before it",
      ({ log, link }) => log.fork(link).add(ADA, CALL).restart(ADA_RESTORED, link),
      [3, 5],
    ],
  ])("is reported once for each restore, from %s", async (_, go, indexes) => {
    const { ok, forks } = await verify(go(restored()));
    expect([ok, forks.items.map(({ index }) => index)]).toEqual([true, indexes]);
  });

  it.each([
    ["that spends what it never issued", ({ log, link }) => log.fork(link).add(ADA, consumed("y")), "not_issued at 4"],
    [
      "with no record of the fork",
      ({ log, link }) => log.tails.set(ADA, link) && log.add(ADA, CALL),
      "broken_chain at 3",
    ],
    ["with a false record", ({ log, link }) => log.fork(link, link).add(ADA, CALL), "broken_chain at 3"],
    [
      "with one record for two breaks",
      ({ log, link }) => log.fork(link).add(ADA, CALL).tails.set(ADA, link) && log.add(ADA, CALL),
      "broken_chain at 5",
    ],
    ["with its own record", ({ log }) => log.add(ADA, { type: "chain.forked", target: ADA }), "misplaced_entry at 3"],
    ["that spends again", ({ log, link }) => log.fork(link).wait(1).add(ADA, consumed("x")), "consumed_twice at 4"],
    ["that spends again in its new chain", ({ log }) => log.add(ADA_RESTORED, consumed("x")), "consumed_twice at 3"],
  ])("%s", async (_, go, expected) => {
    expect(await faultsOf(go(restored()))).toBe(expected);
  });
});

describe("approvals", () => {
  const registration = { type: "key.created", approver: "grace", public_key: GRACE.public_key };
  const asked = (digest?) => new Log().add(ADA, opened(digest));
  const responded = (signer?) => ({ ...approved(signer), type: "challenge.responded" });

  const edit = "E".repeat(43);
  const edited = { ...approved(GRACE, { edit }), type: "challenge.rejected", verdict: "reject", edit };
  const { signature: _, public_key: __, challenge_id: from, ...unsigned } = approved();
  const carried = { ...unsigned, challenge_id: `${from}2`, edit, carried_from: from };

  it.each([
    ["signed, and carried to the edited call", [edited, carried], "ok"],
    ["signed for other arguments", [{ ...edited, edit: "A".repeat(43) }], "bad_approval at 2"],
    ["passed off as a plain yes", [approved(GRACE, { edit })], "bad_approval at 2"],
    ["passed off as a yes with the edit", [{ ...approved(GRACE, { edit }), edit }], "bad_approval at 2"],
    ["made up from a plain yes", [{ ...edited, signature: approved().signature }], "bad_approval at 2"],
    ["carried twice", [edited, carried, carried], "bad_approval at 4"],
    ["carried by someone else", [edited, { ...carried, approver: "eve" }], "bad_approval at 3"],
    ["carried from nowhere", [carried], "bad_approval at 2"],
  ])("judges an edit that is %s", async (_, events, expected) => {
    expect(await faultsOf(asked().add(ADA, ...events))).toBe(expected);
  });

  it("names who signed, and whether the key is theirs", async () => {
    const log = new Log().add(TENANT, registration).add(ADA, opened(), responded(), responded(keyPair(8)));
    log.add(ADA, {
      ...approved(GRACE, { verdict: "reject" }),
      type: "challenge.rejected",
      verdict: "reject",
      approver: "eve",
    });
    expect((await verify(log)).signers).toEqual([
      { approver: "grace", public_key: GRACE.public_key, signatures: 1, registered: true },
      { approver: "grace", public_key: keyPair(8).public_key, signatures: 1, registered: false },
      { approver: "eve", public_key: GRACE.public_key, signatures: 1, registered: false },
    ]);
  });

  it.each([
    ["over another digest", asked("A".repeat(43)).add(ADA, approved()), "bad_approval at 2"],
    ["to no challenge", new Log().add(ADA, approved()), "bad_approval at 1"],
    ["in another ledger", new Log().add(BOB, opened(), approved()), "bad_approval at 2"],
    ["after the end", asked().add(ADA, { ...opened(), type: "challenge.expired" }, approved()), "bad_approval at 3"],
    ["copied", asked().add(ADA, approved(), approved(), approved()), "bad_approval at 3, bad_approval at 4"],
    ["copied with its opening", asked().add(ADA, approved(), opened(), approved()), "bad_approval at 4"],
    [
      "copied towards a quorum",
      asked().add(ADA, responded(), { ...approved(), approver: "eve" }, consumed("x")),
      "bad_approval at 3, not_issued at 4",
    ],
    ["to a challenge that a restored log lost", new Log().lose(ADA, opened()).add(ADA, approved()), "ok"],
    ["copied after such a loss", new Log().lose(ADA, opened()).add(ADA, approved(), approved()), "bad_approval at 3"],
    [
      "too long after it",
      new Log()
        .lose(ADA, opened())
        .add(ADA, CALL)
        .wait(8 * 86_400)
        .add(ADA, approved()),
      "bad_approval at 3",
    ],
  ])("judges an answer %s", async (_, log, expected) => {
    expect(await faultsOf(log)).toBe(expected);
  });

  it("takes an answer once more after a restore", async () => {
    const log = asked();
    const link = log.tails.get(ADA);
    log.add(ADA, approved()).fork(link).wait(1).add(ADA, approved());
    expect(await faultsOf(log)).toBe("ok");
    expect(await faultsOf(log.add(ADA, approved()))).toBe("bad_approval at 5");
  });

  it("says that a challenge's opening is in a predecessor", async () => {
    const second = asked().seal().add(ADA, approved());
    expect(await verify(second, { log: "0.1" })).toMatchObject({ ok: true, unchecked: { challenges: 1 } });
  });

  it.each([
    [TENANT, true],
    [BOB, false],
  ])("takes a later registration in the chain %s for one: %s", async (chain, registered) => {
    const log = asked().add(ADA, approved()).add(chain, registration);
    expect((await verify(log)).signers).toMatchObject([{ registered }]);
  });

  it.each([
    ["for another challenge", approved(GRACE, { challenge: "chl_2" })],
    ["for another tenant", approved(GRACE, { tenant: "other" })],
    ["for a no", approved(GRACE, { verdict: "reject" })],
    ["for a no that is logged as an approval", { ...approved(GRACE, { verdict: "reject" }), verdict: "reject" }],
    ["by another key", { ...approved(keyPair(8)), public_key: GRACE.public_key }],
    ["with no key", { ...approved(), public_key: undefined }],
    ["that is none", { ...approved(), signature: "!" }],
  ])("refuses a signature %s", async (_, event) => {
    expect(await faultsOf(asked().add(ADA, event))).toBe("bad_approval at 2");
  });
});
