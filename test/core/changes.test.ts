import fc from "fast-check";
import { expect, test } from "vitest";
import { LIMITS } from "../../schemas/limits.ts";
import { changesBetween, editMessage, liesWithin, withChanges } from "../../src/core/approval/changes.ts";
import { fieldsOf, readField } from "../../src/core/approval/fields.ts";
import { parseStored } from "../../src/lang/json/parse.ts";
import { canonicalJson } from "../../src/lang/json/write.ts";
import { one, runs } from "../fuzzing.ts";

/** From few keys and values, so that two of them have much in common. */
const { object } = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 3 }, one("1", "2", "null", '"1"', "9007199254740993"), tie("object"), tie("list")),
  list: fc.array(tie("value"), { maxLength: 2 }).map((items) => `[${items}]`),
  object: fc
    .uniqueArray(fc.tuple(one("a", "0", "", "a/b", "~", "*", "__proto__", "length"), tie("value")), {
      selector: ([key]) => key,
      maxLength: 4,
    })
    .map((members) => `{${members.map(([key, value]) => `"${key}":${value}`)}}`),
}));

test("the changes between two sets of arguments turn the one into the other, and none lies within another", () => {
  const property = fc.property(object.map(parseStored), object.map(parseStored), (before, after) => {
    const [changes, text] = [changesBetween(before, after), canonicalJson(before)];
    expect(canonicalJson(withChanges(before, changes))).toBe(canonicalJson(after));
    expect(canonicalJson(before)).toBe(text);
    expect(changes.length === 0).toBe(text === canonicalJson(after));
    for (const { path } of changes) expect(changes.filter((other) => other.path.startsWith(`${path}/`))).toEqual([]);
  });
  fc.assert(property, runs(2000));
});

test.each([
  ["/a", "/a", true],
  ["/a/b", "/a", true],
  ["/a/0/b", "/a/*/b", true],
  ["/a", "/a/*", false],
  ["/ab", "/a", false],
  ["/*", "/a", false],
  ["/a~1b", "/a", false],
])("%s lies within %s: %s", (path, pointer, expected) => {
  expect(liesWithin(path, pointer)).toBe(expected);
});

test("a message keeps within its limit, and gives up long values before the person's words", () => {
  const changes = [{ path: "/old" }, { path: "/body", value: "😀".repeat(2000) }];
  for (const own of ["Shorter.", "Shorter!!", "x".repeat(LIMITS.message_length)]) {
    const message = editMessage(changes, own);
    expect([message.length <= LIMITS.message_length, message.isWellFormed()]).toEqual([true, true]);
    expect(message).toContain("remove /old, set /body to");
    expect(message).toContain(`They said: ${own.slice(0, 700)}`);
  }
});

test("each editable place is one field, and a text that a field would hide or change is shown as JSON", () => {
  const args = { items: [{ n: 1 }, {}], body: "a\n\tb", name: "a\u202eb\r", flat: 1 };
  const pointers = ["/items/*/n", "/items/0/n", "/items/5", "/body", "/name", "/new", "/flat/x", "/body/x"];
  expect(fieldsOf(args, pointers).map(({ path, text, isJson }) => [path, text, isJson])).toEqual([
    ["/items/0/n", "1", true],
    ["/items/1/n", "", true],
    ["/body", "a\n\tb", false],
    ["/name", '"a\\u202eb\\r"', true],
    ["/new", "", true],
  ]);
});

test.each([
  [900, "900", undefined],
  [900, " 12.5 ", { path: "/a", value: 12.5 }],
  [900, "", { path: "/a" }],
  [900, "1,000", expect.objectContaining({ refused: "invalid_edit", path: "/arguments/a" })],
  ["x", "400", { path: "/a", value: "400" }],
  ["x", "", { path: "/a", value: "" }],
  [undefined, "", undefined],
  [undefined, "4", { path: "/a", value: 4 }],
  [undefined, "four", { path: "/a", value: "four" }],
])("in place of %j, typing %j gives %j", (value, typed, expected) => {
  expect(readField(fieldsOf({ a: value }, ["/a"])[0], typed)).toEqual(expected);
});
