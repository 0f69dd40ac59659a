import { describe, expect, it } from "vitest";
import { Authorizations } from "../../../src/audit/authorizations.ts";
import { BOUNDS } from "../../../src/audit/bounds.ts";
import { ADA, approved, BOB, consumed, faultsOf, GRACE, issued, keyPair, Log, story, TENANT, verify } from "./logs.ts";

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
    const authorizations = new Authorizations(false);
    const time = "2026-01-01T00:00:00.000Z";
    const check = (body) => authorizations.check({ chain: ADA, time, ...body })?.code;
    for (let n = 0; n <= 2 * BOUNDS.consumptions; n++) for (const step of [issued, consumed]) check(step(`${n}`));
    expect([check(consumed("0")), check(consumed(`${BOUNDS.consumptions}`))]).toEqual(["not_issued", "consumed_twice"]);
  });

  it("are collected as faults up to a bound", async () => {
    const log = new Log().add(ADA, ...Array.from({ length: BOUNDS.faults + 5 }, (_, n) => consumed(`${n}`)));
    expect(await verify(log)).toMatchObject({ ok: false, faults: { length: BOUNDS.faults }, logs: [] });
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
    log.fork(link).add(ADA, CALL).add(ADA_RESTORED, { type: "chain.started", target: ADA });
    expect(await verify(log)).toMatchObject({
      ok: true,
      forks: { count: 1, items: [{ chain: ADA, index: 3, line: 5 }] },
    });
  });

  it.each([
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

  it("names who signed, and whether the key is theirs", async () => {
    const log = story().add(ADA, approved(), approved(keyPair(8)), { ...approved(), approver: "eve" });
    expect((await verify(log)).signers).toEqual([
      { approver: "grace", public_key: GRACE.public_key, signatures: 2, registered: true },
      { approver: "grace", public_key: keyPair(8).public_key, signatures: 1, registered: false },
      { approver: "eve", public_key: GRACE.public_key, signatures: 1, registered: false },
    ]);
  });

  it.each([
    [TENANT, true],
    [BOB, false],
  ])("takes a later registration in the chain %s for one: %s", async (chain, registered) => {
    const log = new Log().add(ADA, approved()).add(chain, registration);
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
    expect(await faultsOf(new Log().add(ADA, event))).toBe("bad_approval at 1");
  });
});
