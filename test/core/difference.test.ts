import { expect, test } from "vitest";
import { changedWords, itemized } from "../../src/core/release/difference.ts";

const names = Array.from({ length: 30 }, (_, n) => `name-${n}`);
const items = (before, after) => itemized({ path: "/list", before, after });

test("a long list's change is told by item, and a short one's whole", () => {
  expect(items(names, [...names.toSpliced(7, 1), "new"])).toEqual([
    { path: "/list/7", before: "name-7" },
    { path: "/list/29", after: "new" },
  ]);
  expect(items([...names, "name-0"], names)).toEqual([{ path: "/list/30", before: "name-0" }]);
  expect(items(["a", "b"], ["a"])).toEqual([{ path: "/list", before: ["a", "b"], after: ["a"] }]);
});

test("a list within a list's item is reached", () => {
  const [before, after] = [names, names.slice(1)].map((group) => [{ expr: "true" }, { not: { group } }]);
  expect(items(before, after)).toEqual([{ path: "/list/1/not/group/0", before: "name-0" }]);
});

test("a new order hides no removal, and is not hidden itself", () => {
  const after = names.slice(1).reverse();
  expect(items(names, after)).toEqual([
    { path: "/list/0", before: "name-0" },
    { path: "/list", before: names, after },
  ]);
});

test("a text that was rewritten is read whole", () => {
  const [before, after] = ["a ", "b "].map((word) => word.repeat(500));
  expect(changedWords({ path: "", before, after })).toBeUndefined();
});
