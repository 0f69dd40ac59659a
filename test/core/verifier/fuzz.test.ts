/** Whatever the bytes, the verifier answers with a value, and never passes what says something else than was signed. */
import fc from "fast-check";
import { expect, it } from "vitest";
import { openCheckpoint, verifyExport, verifyInclusion } from "../../../src/audit/index.ts";
import { splitLines } from "../../../src/audit/lines.ts";
import { runs } from "../../fuzzing.ts";
import { ADA, fileOf, KEY, Log, story } from "./logs.ts";

const keys = KEY.vkey;
const file = fileOf(story());
const note = story().note();
const RUNS = runs(100);

const TOKENS = [
  "\n",
  "\r",
  " ",
  "\ufeff",
  "\0",
  "—",
  "+",
  "=",
  "/",
  '"',
  "\\",
  "{",
  "}",
  ",",
  "0",
  "-1",
  "1e999",
  "null",
];
const insertion = fc.oneof(
  fc.constantFrom("", ...TOKENS).map((token) => Buffer.from(token)),
  fc.uint8Array({ maxLength: 3 }),
);

/** A text with a few runs of its bytes replaced. */
function damaged(text) {
  const bytes = Buffer.from(text);
  const edit = fc.tuple(fc.noBias(fc.nat(bytes.length)), fc.constantFrom(0, 1, 1, 4, 60), insertion);
  const apply = (whole, [at, removed, added]) =>
    Buffer.concat([whole.subarray(0, at), added, whole.subarray(at + removed)]);
  return fc.array(edit, { minLength: 1, maxLength: 3 }).map((edits) => edits.reduce(apply, bytes));
}

function* inChunks(bytes, size) {
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

const linesOf = (text) => text.split(/[\r\n]/).flatMap((line) => line.trim() || []);

it("passes a damaged export only if every entry is untouched, however it is cut into chunks", async () => {
  const property = fc.asyncProperty(damaged(file), fc.integer({ min: 20, max: 700 }), async (bytes, size) => {
    const report = await verifyExport(inChunks(bytes, size), { keys });
    expect(report).toEqual(await verifyExport([bytes], { keys }));
    if (report.ok) expect(linesOf(bytes.toString()).slice(1)).toEqual(linesOf(file).slice(1));
    else expect(report.faults[0].message).toMatch(/\.$/);
  });
  await fc.assert(property, RUNS);
});

it("passes a damaged event that was then signed only if a JSON reader sees just what was hashed", async () => {
  const property = fc.asyncProperty(damaged(story().lines[2]), async (bytes) => {
    const log = new Log();
    log.lines.push(`{${bytes.toString().slice(1)}`);
    if (!(await verifyExport([Buffer.from(fileOf(log))], { keys })).ok) return;
    const { index, hash, ...event } = JSON.parse(log.exported()[2]);
    expect([index, JSON.stringify(event)]).toEqual([1, log.lines[1]]);
  });
  await fc.assert(property, RUNS);
});

it("gives a verdict on any signed run of events", async () => {
  const id = fc.constantFrom("x", "0.1", ADA, "", "__proto__");
  const types = [
    "authorization.issued",
    "authorization.consumed",
    "chain.forked",
    "log.sealed",
    "log.opened",
    "key.created",
  ];
  const tail = fc.record({ seq: fc.nat(2), hash: fc.constant(null) });
  const body = fc.record(
    { type: fc.constantFrom(...types), authorization_id: id, target: id, signature: id, tail },
    { requiredKeys: ["type"], noNullPrototype: true },
  );
  const events = fc.array(fc.tuple(fc.constantFrom(ADA, "log-0.0", "log-0.1", "", "-"), body), { maxLength: 4 });
  const property = fc.asyncProperty(events, async (run) => {
    const log = run.reduce((built, [chain, each]) => built.add(chain, each), new Log());
    const { ok, faults, events } = await verifyExport([Buffer.from(fileOf(log))], { keys });
    expect(ok ? events === run.length + 1 : faults.length > 0).toBe(true);
  });
  await fc.assert(property, RUNS);
});

it("opens a damaged note only as what was signed, and with a damaged key only if it is the same", async () => {
  const original = await openCheckpoint(note, { keys });
  const property = fc.asyncProperty(damaged(note), damaged(keys), async (text, key) => {
    const opened = await openCheckpoint(text.toString(), { keys });
    if (opened.ok) expect(opened).toEqual(original);
    const { ok } = await openCheckpoint(note, { keys: key.toString() });
    expect(ok).toBe(linesOf(key.toString()).join() === keys);
  });
  await fc.assert(property, RUNS);
});

it("refuses noise in place of an export, a checkpoint, a key or a proof", async () => {
  const text = fc.oneof(fc.string({ unit: "binary" }), fc.json());
  const property = fc.asyncProperty(fc.uint8Array(), text, fc.jsonValue(), async (bytes, noise, value) => {
    const results = await Promise.all([
      verifyExport([bytes], { keys }),
      verifyExport([Buffer.from(file)], { keys, since: noise }),
      openCheckpoint(note, { keys: noise }),
      verifyInclusion(value, { keys }),
    ]);
    expect(results.filter(({ ok }) => ok)).toEqual([]);
  });
  await fc.assert(property, RUNS);
});

it("splits lines as a regular expression does", async () => {
  const text = fc.string({ unit: fc.constantFrom("\r", "\n", "a", "é", "🙂") });
  const property = fc.asyncProperty(text, fc.integer({ min: 1, max: 5 }), async (whole, size) => {
    const lines = [];
    for await (const line of splitLines(inChunks(Buffer.from(whole), size), 1000, Error)) lines.push(line);
    expect(lines).toEqual(whole.split(/\r\n|\r|\n/).map((text, at) => ({ line: at + 1, text })));
  });
  await fc.assert(property, RUNS);
});

it.each([
  ["a byte order mark", (text) => `\ufeff${text}`],
  ["CRLF", (text) => text.replaceAll("\n", "\r\n")],
  ["CR", (text) => text.replaceAll("\n", "\r")],
  ["blank lines", (text) => `\n${text.replaceAll("\n", "\n \n")}`],
  ["no last line break", (text) => text.trimEnd()],
])("reads an export, a note and a key that were saved with %s", async (_, save) => {
  const verify = (as) => verifyExport(inChunks(Buffer.from(as(file)), 1), { keys: as(`${keys}\n`), since: as(note) });
  expect(await verify(save)).toEqual({ ...(await verify(String)), ok: true });
});

it.each(["\ufeff", ""])("names UTF-16 as one cause", async (mark) => {
  const { faults } = await verifyExport([Buffer.from(mark + file, "utf16le")], { keys });
  expect(faults).toEqual([{ code: "invalid_line", line: 1, message: expect.stringMatching(/compressed.*UTF-16/) }]);
});
