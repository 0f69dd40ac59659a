/** The readers that the proxy and the gateway put before a server's bytes. */
import fc from "fast-check";
import { expect, test } from "vitest";
import { edited, membersOf, partsOf } from "../../src/mcp/editing.ts";
import { MessageReader, readMessage } from "../../src/mcp/reading.ts";
import { eventsOf } from "../../src/mcp-http/events.ts";
import { runs } from "../fuzzing.ts";

const RUNS = runs(300);
const utf8 = new TextEncoder();

const awkward = fc.string({ unit: fc.constantFrom(...'"\\{}[],: é😀a\n') });
const key = fc.oneof(awkward, fc.constantFrom("id", "isError", "result", "method", "content"));
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    fc.oneof(awkward, fc.integer(), fc.boolean(), fc.constant(null)),
    fc.array(tie("value"), { maxLength: 3 }),
    fc.dictionary(key, tie("value"), { maxKeys: 3 }),
  ),
}));
const answer = fc.record({
  result: fc.dictionary(key, value),
  other: value,
  jsonrpc: fc.constant("2.0"),
  id: fc.oneof(awkward, fc.integer()),
});
const indent = fc.constantFrom(0, 1, "\t");
const cuts = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1 });

function* chunksOf(text, sizes) {
  const bytes = utf8.encode(text);
  for (let [at, turn] = [0, 0]; at < bytes.length; at += sizes[turn++ % sizes.length])
    yield bytes.subarray(at, at + sizes[turn % sizes.length]);
}

async function readLong(text, sizes) {
  const passed = [];
  const reader = new MessageReader(0, async (bytes) => void passed.push(bytes));
  for (const chunk of chunksOf(text, sizes)) await reader.push(chunk);
  return { outline: reader.end(), passed: Buffer.concat(passed).toString() };
}

test("a message that is too long to keep is passed on whole, and its id and outcome are still known", async () => {
  const property = fc.asyncProperty(answer, indent, cuts, async (message, space, sizes) => {
    const text = JSON.stringify(message, null, space);
    const { outline, passed } = await readLong(text, sizes);
    const told = ({ id, method, result }) => [id, method, result.isError === true];
    expect([told(outline), passed]).toEqual([told(message), text]);
    for (const broken of [text.slice(0, -1), text + text, `[${text}]`])
      expect((await readLong(broken, sizes)).outline).toBeUndefined();
  });
  await fc.assert(property, RUNS);
});

test("a text's parts are its items or members", () => {
  const property = fc.property(fc.array(value), fc.dictionary(key, value), indent, (items, members, space) => {
    expect(partsOf(JSON.stringify(items, null, space)).map((part) => JSON.parse(part))).toEqual(items);
    const read = Array.from(membersOf(JSON.stringify(members, null, space)), ([name, text]) => [
      name,
      JSON.parse(text),
    ]);
    expect(read).toEqual(Object.entries(members));
  });
  fc.assert(property, RUNS);
});

test("an edit leaves every other value as it was written", () => {
  const kept = '"n":123456789012345678901234567890,"x":[1.10, 1e400]';
  const message = readMessage(utf8.encode(`{"jsonrpc":"2.0","id":1,"result":{${kept},"ttlMs":5}}`));
  expect(new TextDecoder().decode(edited(message, ["result", "ttlMs"], "0").bytes)).toContain(`{${kept},"ttlMs":0}`);
});

test("a stream gives each event's data, however its lines end and its bytes are cut", async () => {
  const noise = fc.constantFrom(": ping", "event: message", "id: 7", "retry: 5", "datum: x", " data: x");
  const data = fc.record({ field: fc.constantFrom("data:", "data: "), text: fc.stringMatching(/^[a:é][a: é]*$/) });
  const events = fc.array(fc.array(fc.oneof(noise, data)));
  const property = fc.asyncProperty(events, fc.constantFrom("\n", "\r\n", "\r"), cuts, async (sent, end, sizes) => {
    const lines = sent.flatMap((event) => [...event.map((line) => (line.field ? line.field + line.text : line)), ""]);
    const found = [[]];
    for await (const part of eventsOf(chunksOf(lines.map((line) => line + end).join(""), sizes))) {
      if (part.kind === "data") found.at(-1).push(part.bytes);
      if (part.kind === "end") found.push([]);
    }
    const expected = sent.map((event) => event.flatMap(({ text }) => text ?? []).join("\n"));
    expect(found.map((parts) => Buffer.concat(parts).toString()).filter(Boolean)).toEqual(expected.filter(Boolean));
  });
  await fc.assert(property, RUNS);
});
