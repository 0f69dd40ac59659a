import { expect, it } from "vitest";
import { openCheckpoint, verifyConsistency, verifyInclusion, verifyReceipt } from "../../../src/audit/index.ts";
import { ADA, KEY, keyPair, Log, story } from "./logs.ts";

const log = story();
const keys = KEY.vkey;
const proof = log.inclusion(5);
const { chain, seq, hash, time } = proof.event;
const receipt = { id: "rcp_a1", authorization_id: "a1", consumed_at: time, audit: { chain, seq, hash } };
const rewritten = new Log().add(ADA, ...Array(8).fill({ type: "call.deny" }));

const codeOf = async (result) => (await result).fault?.code ?? "ok";

it("opens a checkpoint that one of the keys signed", async () => {
  expect(await openCheckpoint(log.note(), { keys: [keyPair(2).vkey, keys] })).toEqual({
    ok: true,
    checkpoint: { tenant: "acme", log: "0.0", size: 9, root: log.note().split("\n")[2] },
  });
  expect(await codeOf(openCheckpoint(log.note(), { keys: keyPair(2).vkey }))).toBe("unknown_signer");
  expect(await codeOf(openCheckpoint(log.note(), { keys: [] }))).toBe("invalid_key");
  expect(await codeOf(openCheckpoint(log.note() + log.note(), { keys }))).toBe("invalid_checkpoint");
});

it("proves each event, and each earlier size", async () => {
  for (const index of log.lines.keys()) {
    expect(await verifyInclusion(log.inclusion(index), { keys })).toMatchObject({ ok: true, event: { index } });
    const grown = await verifyConsistency(log.note(index + 1), log.consistency(index + 1), { keys });
    expect(grown).toMatchObject({ ok: true, since: { size: index + 1 }, checkpoint: { size: 9 } });
  }
});

it.each([
  ["a changed event", { event: { ...proof.event, tool: "other" } }, "wrong_hash"],
  ["an event with no canonical form", { event: { ...proof.event, tool: "\ud800" } }, "wrong_hash"],
  ["another index", { event: { ...proof.event, index: 4 } }, "not_included"],
  ["an event of another log", { event: { ...proof.event, log: "0.1" } }, "wrong_origin"],
  ["too few hashes", { hashes: proof.hashes.slice(1) }, "not_included"],
  ["another history's checkpoint", { checkpoint: rewritten.note() }, "not_included"],
  ["another log's checkpoint", { checkpoint: new Log("0.1").note() }, "wrong_origin"],
  ["no event", { event: undefined }, "invalid_proof"],
  ["a hash that is none", { hashes: ["!"] }, "invalid_proof"],
])("refuses a proof with %s", async (_, change, code) => {
  expect(await codeOf(verifyInclusion({ ...proof, ...change }, { keys }))).toBe(code);
});

it("checks a receipt against the proof's checkpoint, or one's own", async () => {
  expect(await verifyReceipt(receipt, proof, { keys })).toMatchObject({ ok: true, checkpoint: { size: 9 } });
  expect(await codeOf(verifyReceipt(receipt, log.inclusion(5, 7), { keys, checkpoint: log.note(7) }))).toBe("ok");
  expect(await codeOf(verifyReceipt(receipt, proof, { keys, checkpoint: rewritten.note() }))).toBe("not_included");
});

it.each([
  { id: "rcp_b1" },
  { authorization_id: "b1" },
  { consumed_at: "2026-01-02T00:00:00.000Z" },
  { audit: { chain, seq, hash: log.inclusion(7).event.hash } },
  { audit: { chain, seq: seq + 1, hash } },
])("refuses a receipt with %j", async (change) => {
  expect(await codeOf(verifyReceipt({ ...receipt, ...change }, proof, { keys }))).toBe("wrong_event");
});

it.each([
  ["a rewrite", log.note(5), rewritten.consistency(5), "inconsistent"],
  ["a rewrite of the same size", log.note(), rewritten.consistency(9), "inconsistent"],
  ["a proof from another size", log.note(5), log.consistency(4), "invalid_proof"],
  ["another log", new Log("0.1").note(), log.consistency(1), "wrong_origin"],
])("finds no growth in %s", async (_, since, given, code) => {
  expect(await codeOf(verifyConsistency(since, given, { keys }))).toBe(code);
});
