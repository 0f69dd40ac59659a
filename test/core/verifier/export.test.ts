import { describe, expect, it } from "vitest";
import { BOUNDS } from "../../../src/audit/bounds.ts";
import { verifyExport } from "../../../src/audit/index.ts";
import { reportLines } from "../../../src/cli/audit-verify.ts";
import { ADA, BOB, faultsOf, fileOf, KEY, keyPair, Log, story, verify } from "./logs.ts";

const CALL = { type: "call.deny" };

describe("an untouched export", () => {
  it("verifies, and says what it holds", async () => {
    expect(await verify(story())).toMatchObject({
      ok: true,
      faults: [],
      events: 9,
      consumptions: 2,
      logs: [{ tenant: "acme", log: "0.0", size: 9, sealed: false }],
      forks: { count: 0 },
    });
  });

  it("is read from a stream, with its progress", async () => {
    const seen = [];
    const stream = new Blob([fileOf(story())]).stream();
    expect((await verifyExport(stream, { keys: [KEY.vkey], onProgress: (each) => seen.push(each) })).ok).toBe(true);
    expect(seen).toEqual([{ events: 9, log: "0.0", done: 9, size: 9 }]);
  });

  it.each([0, 2])("verifies with the key as JSON, indented by %i", async (indent) => {
    const keys = JSON.stringify({ key: KEY.vkey, generation: 1, earlier: [] }, null, indent);
    expect(await faultsOf(story(), { keys })).toBe("ok");
  });

  it("can hold an event with all the resources that a call may have", async () => {
    const resources = Array.from({ length: 256 }, () => ({ kind: "path", value: "é".repeat(1200) }));
    expect(await faultsOf(new Log().add(ADA, { ...CALL, resources }))).toBe("ok");
  });
});

describe("tampering without the key", () => {
  const lines = story().exported();

  it("names the line, log and index of an edited entry", async () => {
    const { faults } = await verify(lines.with(5, lines[5].replace("a1", "a2")));
    expect(faults).toMatchObject([{ code: "wrong_hash", log: "0.0", index: 4, line: 6 }]);
  });

  it.each([
    ["a removed entry", lines.toSpliced(4, 1), "wrong_index at 3"],
    ["reordered entries", lines.with(4, lines[5]).with(5, lines[4]), "wrong_index at 3"],
    ["an added entry", lines.toSpliced(4, 0, lines[3]), "wrong_index at 3"],
    ["an entry added at the end", [...lines, story().add(ADA, CALL).exported().at(-1)], "extra_entry at 9"],
    ["a cut tail", lines.slice(0, -2), "truncated at 7"],
    ["a cut within a line", lines.with(9, lines[9].slice(0, -9)), "wrong_hash at 8"],
    ["a header in place of the rest", [...lines.slice(0, 4), ...lines], "truncated at 3"],
    ["no header", lines.slice(1), "invalid_header"],
    ["nothing", [], "missing_log"],
    ["a second copy", [...lines, ...lines], "unexpected_log"],
    ["a checkpoint of another size", lines.with(0, lines[0].replace("\\n9\\n", "\\n8\\n")), "bad_signature"],
    ["a header of another tenant", lines.with(0, lines[0].replace('"acme"', '"other"')), "wrong_origin"],
    ["a header with a key twice", lines.with(0, lines[0].replace("{", '{"log":"0.1",')), "invalid_header"],
    ["another version", lines.with(0, lines[0].replace('"v":1', '"v":2')), "invalid_header"],
    ["an index spelled otherwise", lines.with(2, lines[2].replace(":1,", ":1.0,")), "invalid_entry at 1"],
    ["an endless line", lines.with(2, "x".repeat(BOUNDS.line_bytes + 1)), "invalid_line at 1"],
  ])("catches %s", async (_, changed, expected) => {
    expect(await faultsOf(changed)).toBe(expected);
  });

  it.each([
    ["an edit", (log) => log.lines.with(2, log.lines[2].replace("opened", "used")), "broken_chain at 3"],
    [
      "an edit of a chain's last",
      (log) => log.lines.with(8, log.lines[8].replace("succeeded", "failed")),
      "wrong_root",
    ],
    ["a removal", (log) => log.lines.toSpliced(3, 1), "broken_chain at 3"],
    ["the removal of a chain's first", (log) => log.lines.toSpliced(2, 1), "broken_chain at 2"],
    ["a swap between chains", (log) => log.lines.with(5, log.lines[6]).with(6, log.lines[5]), "wrong_root"],
  ])("catches %s whose hashes and indexes were mended", async (_, change, expected) => {
    const log = story();
    log.lines = change(log);
    expect(await faultsOf(log.exported().with(0, lines[0]))).toBe(expected);
  });

  it("trusts no key that the export brings", async () => {
    expect(await faultsOf(Object.assign(story(), { signers: [keyPair(2)] }))).toBe("unknown_signer");
  });

  it("names the ids of the keys that did sign", async () => {
    const signers = [keyPair(2), keyPair(3)];
    const { faults } = await verify(Object.assign(story(), { signers }));
    expect(faults[0].message).toContain(
      `${signers.map(({ vkey }) => vkey.split("+")[1]).join(", ")}. If the key was rotated`,
    );
  });

  it("does not let one tenant's key vouch for another's log", async () => {
    expect(await faultsOf(Object.assign(story(), { tenant: "other" }))).toBe("unknown_signer");
  });
});

it.each([
  ["a key twice", (line) => line.replace("{", '{"type":"call.allow",')],
  ["a second index", (line) => line.replace('"prev"', '"index":0,"prev"')],
  ["a second hash", (line) => line.replace('"prev"', '"hash":"x","prev"')],
  ["a log of its own", (line) => line.replace('"prev"', '"log":"0.1","prev"')],
  ["a known field in another format", (line) => line.replace('"time"', '"subject":1,"time"')],
  ["a number in an enumeration", (line) => line.replace('"prev"', '"outcome":1,"prev"')],
  ["no type", (line) => line.replace('"type":"call.deny",', "")],
  ["an escape", (line) => line.replace("call", "\\u0063all")],
  ["a lone surrogate", (line) => line.replace('"time"', '"subject":"\\ud800","time"')],
  ["another version", (line) => line.replace('"v":1', '"v":2')],
  ["no JSON", (line) => line.slice(0, -1)],
])("refuses an event with %s, even if it is signed", async (_, respell) => {
  const log = new Log().add(ADA, CALL);
  log.lines[1] = respell(log.lines[1]);
  expect(await faultsOf(log)).toBe("invalid_entry at 1");
});

describe("since", () => {
  const note = story().note(6);

  it.each([
    ["a note", note],
    ["several notes", story().note(2) + note],
    ["a list", [note, story().note(1)]],
    ["a webhook's message", JSON.stringify({ type: "audit.checkpoint", data: { checkpoint: note } }, null, 2)],
    ["an earlier export", fileOf(Object.assign(story(), { lines: story().lines.slice(0, 6) }))],
  ])("shows from %s that the log only grew", async (_, since) => {
    expect(await verify(story(), { since })).toMatchObject({ ok: true, logs: [{ size: 9, since: 6 }] });
  });

  it.each([
    ["a rewrite", new Log().add(ADA, ...Array(8).fill(CALL))],
    ["a cut tail", Object.assign(story(), { lines: story().lines.slice(0, 5) })],
  ])("catches %s that was signed again, as nothing else can", async (_, log) => {
    expect([await faultsOf(log), await faultsOf(log, { since: note })]).toEqual(["ok", "inconsistent"]);
  });

  it.each([
    ["a log that the export lacks", new Log("0.1").note(), "inconsistent"],
    ["another tenant", Object.assign(story(), { tenant: "other" }).note(), "wrong_origin"],
    ["a stranger's key", Object.assign(story(), { signers: [keyPair(2)] }).note(), "unknown_signer"],
    ["a changed size", note.replace("\n6\n", "\n5\n"), "bad_signature"],
    ["nothing", "\n", "invalid_checkpoint"],
    ["a second note that is cut", note + note.slice(0, 30), "invalid_checkpoint"],
  ])("fails for a checkpoint of %s", async (_, since, expected) => {
    expect(await faultsOf(story(), { since })).toBe(expected);
  });

  const message = (indent = 0) => JSON.stringify({ data: { checkpoint: note } }, null, indent);

  it.each([
    ["with no line break", message() + message(), 1],
    ["with one line break missing", `${message()}\n\n${message()}${message()}`, 3],
    ["pretty-printed", `${message(2)}\n${message(2)}`, 1],
    ["pretty-printed after a note", note + message(2), 6],
  ])("asks for one message a line, of messages %s", async (_, since, line) => {
    const { faults } = await verify(story(), { since });
    expect(faults[0].message).toMatch(new RegExp(`^Line ${line} .* one message a line`));
  });

  it.each([
    [6, "It has only grown since it had 6."],
    [9, "It is unchanged since the earlier checkpoint."],
  ])("words a checkpoint of size %i", async (size, words) => {
    expect(reportLines("log", await verify(story(), { since: story().note(size) }))[0]).toContain(words);
  });

  it("holds across a rotation, with the old key or the new", async () => {
    const rotated = Object.assign(story(), { signers: [keyPair(2), KEY] });
    for (const { vkey } of rotated.signers) expect(await faultsOf(rotated, { keys: vkey, since: note })).toBe("ok");
  });

  it("takes no listed key for a co-signer unless it signed", async () => {
    const lines = Object.assign(story(), { signers: [keyPair(2)] }).exported();
    const listing = lines.with(0, lines[0].replace('"keys":[', `"keys":["${KEY.vkey}",`));
    expect(await faultsOf(listing, { keys: keyPair(2).vkey, since: note })).toBe("unknown_signer");
  });
});

describe("several logs", () => {
  const shard = (id, chain, shards = 2) => new Log(id, { shards }).add(chain, CALL);
  const parts = (follows) => {
    const first = story();
    return [first, first.seal(follows).add(ADA, CALL)];
  };

  it.each([
    ["two shards", [shard("0.0", ADA), shard("1.0", BOB)], "ok"],
    ["no last shard", [shard("0.0", ADA)], "missing_log"],
    ["no first shard", [shard("1.0", BOB)], "missing_log"],
    ["shards that disagree on their number", [shard("0.0", ADA), shard("1.0", BOB, 3)], "broken_succession at 0"],
    ["a ledger in two shards", [shard("0.0", ADA), shard("1.0", ADA)], "misplaced_entry at 1"],
    ["two parts", parts(), "ok"],
    ["no successor", parts().slice(0, 1), "missing_log"],
    ["a successor of another size", parts({ size: 3 }), "broken_succession at 0"],
    ["a successor of another root", parts({ root: `${"A".repeat(43)}=` }), "broken_succession at 0"],
    ["a part after one that is not sealed", [story(), parts()[1]], "unexpected_log"],
    ["a seal that names another", story().own({ type: "log.sealed", target: "0.2" }), "broken_succession at 9"],
    ["an event after the seal", parts()[0].add(ADA, CALL), "misplaced_entry at 9"],
    ["a second opening", story().own({ type: "log.opened", shards: 1 }), "misplaced_entry at 9"],
  ])("with %s", async (_, logs, expected) => {
    expect(await faultsOf(logs)).toBe(expected);
  });

  it("holds one alone to its own checkpoints, and wants one of those", async () => {
    const [first, second] = [shard("0.0", ADA), shard("1.0", BOB)];
    const since = first.note() + second.note(1);
    expect(await verify(second, { log: "1.0", since })).toMatchObject({ ok: true, logs: [{ since: 1 }] });
    expect(await faultsOf(second, { log: "1.0", since: first.note() })).toBe("wrong_origin");
  });

  it("says which have no earlier checkpoint, if any has one", async () => {
    const logs = ["0.0", "1.0", "2.0"].map((id) => new Log(id, { shards: 3 }));
    const lines = reportLines("log", await verify(logs, { since: logs[0].note() }));
    expect(lines).toContain("Not checked: no earlier checkpoint of 1.0, 2.0.");
    expect(reportLines("log", await verify(logs)).join()).not.toContain("Not checked");
  });

  it("follows a chain from part to part", async () => {
    const [first, second] = parts();
    second.lines.splice(1, 1);
    expect(await faultsOf([first, second.add(ADA, CALL)])).toBe("broken_chain at 1");
  });

  it("verifies one alone only if asked to, and says what that leaves out", async () => {
    const [first, second] = parts();
    expect(await faultsOf(second)).toBe("missing_log");
    expect(await verify(second, { log: "0.1" })).toMatchObject({
      ok: true,
      unchecked: { other_logs: true, chains: 1 },
    });
    expect(await verify(story(), { log: "0.0" })).toMatchObject({ ok: true, unchecked: { other_logs: false } });
    expect(await faultsOf([first, second], { log: "0.0" })).toBe("unexpected_log");
  });
});
