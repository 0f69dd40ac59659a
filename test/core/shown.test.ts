import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { layOut, layOutArguments } from "../../src/core/approval/shown.ts";
import { checkConfiguration } from "../../src/core/release/configuration.ts";
import { visible } from "../../src/core/visible.ts";

const membersOf = (args, display = []) =>
  layOutArguments({ arguments: args, display, resources: [] }).significant.members;

describe("what could mislead", () => {
  test.each([
    "会議は\u3000明日です。\u3000\u3000以上",
    "می\u200cخواهم کتاب\u200cها",
    "क्\u200dष",
    "👨\u200d👩\u200d👧 ❤\ufe0f 👩🏽\u200d💻 🏳\ufe0f\u200d🌈 1\ufe0f\u20e3",
    "1\u202f000\u00a0€, «\u00a0oui\u00a0»",
    "葛\u{e0100}城",
  ])("is not %s", (text) => expect(visible(text)).toBe(text));

  test.each([
    "pay\u200dpal",
    "a\u3000b",
    "echo 日本\u3000#; rm x",
    "echo a\u00a0#; rm x",
    "می\u200c\u200cخواهم",
    "❤\ufe0f\ufe0f",
    "😀\u{e0101}",
    "😀\u200da",
    "1\ufe0f0",
    "אב\u202e",
  ])("is spelled out in %j", (text) => expect(visible(text)).toContain("\\u"));
});

describe("an edit", () => {
  const text = fc.array(fc.constantFrom("a", "b", "\n", "\r\n", "\r")).map((parts) => parts.join(""));

  test("holds both of its texts exactly", () => {
    const holdsBoth = (oldText, newText) => {
      fc.pre(oldText !== newText);
      const { changes, hasCrlf } = layOut({ oldText, newText }).members[0].shown;
      const without = (left) =>
        changes.flatMap(({ type, lines }) => (type === left ? [] : lines)).join(hasCrlf ? "\r\n" : "\n");
      expect([without("added"), without("removed")]).toEqual([oldText, newText]);
    };
    fc.assert(fc.property(text, text, holdsBoth), { seed: 1, numRuns: 2000 });
  });

  test("replaces every line once a call's diffs have cost enough", () => {
    const lines = (word) => `same\n${Array.from({ length: 400 }, (_, n) => word + n).join("\n")}`;
    const { members } = layOut(Array(3).fill({ old_string: lines("a"), new_string: lines("b") }));
    expect(members.map(({ shown }) => shown.members[0].shown.changes[0].type)).toEqual(["kept", "removed", "removed"]);
  });

  test("is what the definition calls one, and never two equal texts, such as masked secrets", () => {
    const display = [{ kind: "diff", before: "/all/*/find", after: "/all/*/put" }];
    const [all, ...others] = membersOf({ all: [{ put: "b", find: "a" }], old: "[secret]", new: "[secret]" }, display);
    expect(all.shown.members[0].shown.members).toMatchObject([{ name: ["find", "put"], shown: { type: "edit" } }]);
    expect(others.map(({ name }) => name)).toEqual(["old", "new"]);
  });
});

test.each([
  [125000, { decimals: 2, currency: "/items/*/unit" }, "1,250.00 EUR"],
  [-5, { decimals: 2, currency: "USD" }, "-0.05 USD"],
  [9007199254740993n, {}, "9,007,199,254,740,993"],
  ["1234.5", { currency: "/items/*/note" }, "1,234.5"],
  [1e300, {}, undefined],
  ["0100", {}, undefined],
])("the amount %s with %j is %s", (sum, hint, amount) => {
  const args = { items: [{ sum, unit: "eur", note: "cents only" }] };
  const [items] = membersOf(args, [{ kind: "amount", from: "/items/*/sum", ...hint }]);
  expect(items.shown.members[0].shown.members[0].shown.amount).toBe(amount);
});

test("a hint must name arguments that the tool has, and a diff two fields of one object", () => {
  const properties = { a: { type: "string" }, b: { type: "object", properties: { c: { type: "string" } } } };
  const display = [
    { kind: "code", from: "/aa" },
    { kind: "diff", before: "/a", after: "/b/c" },
  ];
  const tool = { name: "t", inputSchema: { type: "object", properties }, capabilities: ["data.read"], effect: "read" };
  const { errors } = checkConfiguration({ tools: [{ ...tool, display }], policy: { rules: [] } });
  expect(errors.map(({ path }) => path)).toEqual(["/tools/0/display/0/from", "/tools/0/display/1/after"]);
});
