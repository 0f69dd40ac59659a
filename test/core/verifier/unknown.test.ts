/** Logs that a later version wrote. */
import { describe, expect, it } from "vitest";
import { BOUNDS } from "../../../src/audit/bounds.ts";
import { verifyInclusion, verifyReceipt } from "../../../src/audit/index.ts";
import { reportLines } from "../../../src/cli/audit-verify.ts";
import {
  ADA,
  approved,
  BOB,
  consumed,
  faultsOf,
  GRACE,
  issued,
  KEY,
  keyPair,
  Log,
  opened,
  story,
  TENANT,
  verify,
} from "./logs.ts";

const keys = KEY.vkey;
const later = (event) => ({ ...event, later: true });
const of = (...events) => new Log().add(ADA, ...events);

describe.each([
  ["a type", { type: "log.erased", resources: "all", count: 3 }, "log.erased"],
  ["a field", { type: "call.allow", weather: { rain: [1] } }, "call.allow/weather"],
  ["a field that objects inherit", { type: "call.allow", constructor: 1 }, "call.allow/constructor"],
  ["a field called __proto__", JSON.parse('{"type":"call.allow","__proto__":{}}'), "call.allow/__proto__"],
  ["another type's field", { type: "session.closed", tool: "t" }, "session.closed/tool"],
  ["a value", { type: "call.outcome", outcome: "aborted" }, "call.outcome/outcome"],
  ["a value in a list", { type: "session.influenced", labels: ["private", "new"] }, "session.influenced/labels"],
  ["an inner field", { type: "call.deny", resources: [{ kind: "path", size: 1 }] }, "call.deny/resources"],
])("an event with %s that is unknown", (_, body, name) => {
  const log = of(issued("x"), body, consumed("x"));

  it("is reported as not checked", async () => {
    const report = await verify(log);
    expect(report).toMatchObject({ ok: true, events: 4, consumptions: 1 });
    expect(report.unchecked.unknown).toEqual({ events: 1, signatures: 0, names: [name] });
    expect(reportLines("log.jsonl", report)).toContain(
      `Not checked: what this version does not know in 1 event, beyond hash and chain: ${name}.`,
    );
  });

  it("is held to its hash and its chain", async () => {
    const lines = log.exported();
    expect(await faultsOf(lines.with(3, lines[3].replace('"time":"2', '"time":"1')))).toBe("wrong_hash at 2");
    expect(await faultsOf(Object.assign(of(), { lines: log.lines.toSpliced(1, 1) }))).toBe("broken_chain at 1");
  });

  it("is proved whole", async () => {
    const proof = later(log.inclusion(2));
    expect(await verifyInclusion(proof, { keys })).toMatchObject({ ok: true, event: proof.event, unknown: [name] });
    const added = { ...proof, event: later(proof.event) };
    expect(await verifyInclusion(added, { keys })).toMatchObject({ fault: { code: "wrong_hash" } });
  });
});

it("says nothing of the kind where all is known, and passes over a header's new field", async () => {
  const lines = story().exported();
  const report = await verify(lines.with(0, JSON.stringify(later(JSON.parse(lines[0])))));
  expect(report.ok).toBe(true);
  expect(report.unchecked).not.toHaveProperty("unknown");
  expect(await verifyInclusion(story().inclusion(5), { keys })).not.toHaveProperty("unknown");
});

it("counts all such events, and names only so many", async () => {
  const log = of(...Array.from({ length: BOUNDS.listed + 1 }, (_, n) => ({ type: `new.${n}` })));
  expect((await verify(log)).unchecked.unknown).toMatchObject({ events: 101, names: { length: 100 } });
});

it("holds a receipt to an event with an unknown field", async () => {
  const proof = of(later(consumed("x"))).inclusion(1);
  const { chain, seq, hash, time } = proof.event;
  const receipt = { id: "rcp_x", authorization_id: "x", consumed_at: time, audit: { chain, seq, hash } };
  expect(await verifyReceipt(receipt, proof, { keys })).toMatchObject({
    ok: true,
    unknown: ["authorization.consumed/later"],
  });
  expect((await verifyReceipt({ ...receipt, id: "rcp_y" }, proof, { keys })).fault.code).toBe("wrong_event");
});

describe("a consumption", () => {
  const lent = { type: "authorization.lent", authorization_id: "x" };

  it.each([
    ["of an issue with an unknown field", of(later(issued("x")), consumed("x")), "ok"],
    ["repeated with an unknown field", of(issued("x"), consumed("x"), later(consumed("x"))), "consumed_twice at 3"],
    ["with an unknown field and no issue", of(later(consumed("x"))), "not_issued at 1"],
    ["of what an unknown type named", of(lent, consumed("x")), "ok"],
    ["that an unknown type may have put off", of(issued("x"), lent).wait(601).add(ADA, consumed("x")), "ok"],
    ["repeated after an unknown type", of(issued("x"), consumed("x"), lent, consumed("x")), "consumed_twice at 4"],
    ["for another tool after one", of(issued("x"), lent, { ...consumed("x"), tool: "t" }), "not_issued at 3"],
    ["of what none named", of(lent, consumed("y")), "not_issued at 2"],
    ["of what one named in another ledger", of(lent).add(BOB, consumed("x")), "not_issued at 2"],
  ])("%s", async (_, log, expected) => {
    expect(await faultsOf(log)).toBe(expected);
  });

  it("is counted where it rests on an unknown type", async () => {
    expect((await verify(of(lent, consumed("x")))).unchecked.consumptions).toBe(1);
  });
});

describe("a signed answer", () => {
  const edited = { ...opened(), type: "challenge.edited" };
  const otherwiseSigned = approved(GRACE, { tenant: "an envelope" });

  it.each([
    ["with an unknown field", of(opened(), later(approved())), 1, 0, 0],
    ["that an unknown field may explain", of(opened(), later(otherwiseSigned)), 0, 1, 0],
    ["by an unknown kind of key", of(opened(), later({ ...approved(), public_key: "p256" })), 0, 1, 0],
    ["with an unknown verdict", of(opened(), { ...approved(), verdict: "edit" }), 0, 1, 0],
    ["of an unknown type", of(opened(), { ...approved(), type: "challenge.edited" }), 0, 1, 0],
    ["to what an unknown type opened", of(edited, approved()), 1, 0, 1],
    ["to what an unknown type changed", of(opened("A".repeat(43)), edited, approved()), 0, 0, 1],
    ["to what an unknown type opened again", of(opened(), approved(), edited, approved()), 1, 0, 1],
  ])("%s is no fault, and counts only if it is confirmed", async (_, log, counted, signatures, challenges) => {
    const report = await verify(log);
    expect(report).toMatchObject({ faults: [], unchecked: { challenges, unknown: { signatures } } });
    expect(report.signers[0]?.signatures ?? 0).toBe(counted);
  });

  it.each([
    ["copied", of(opened(), approved(), later(approved())), "bad_approval at 3"],
    ["over another digest", of(opened("A".repeat(43)), later(approved())), "bad_approval at 2"],
    [
      "that is a no, logged as a yes",
      of(opened(), later({ ...approved(GRACE, { verdict: "reject" }), verdict: "reject" })),
      "bad_approval at 2",
    ],
    [
      "forged after an unknown type",
      of(opened(), edited, { ...approved(keyPair(8)), public_key: GRACE.public_key }),
      "bad_approval at 3",
    ],
  ])("%s is still a fault", async (_, log, expected) => {
    expect(await faultsOf(log)).toBe(expected);
  });

  it("may be repeated by a key that an unknown type gave a second holder", async () => {
    const holder = (type) => ({ type, approver: "grace", public_key: GRACE.public_key });
    const log = of(opened(), { ...approved(), type: "challenge.responded" }, approved()).add(
      TENANT,
      holder("key.created"),
    );
    expect(await faultsOf(log)).toBe("bad_approval at 3");
    expect(await faultsOf(log.add(TENANT, holder("key.imported")))).toBe("ok");
  });
});
