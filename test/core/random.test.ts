import { expect, test } from "vitest";
import { randomSource } from "../../src/platform/random.ts";

test("a source gives as many digits as are asked for, and none twice, across its draws", () => {
  const random = randomSource();
  const lengths = Array.from({ length: 600 }, (_, n) => (n === 300 ? 2000 : [12, 20, 24][n % 3]));
  const ids = lengths.map(random);
  expect(ids.map((id) => id.length)).toEqual(lengths);
  expect(ids.join("")).toMatch(/^[0-9a-f]+$/);
  expect(new Set(ids.map((id) => id.slice(0, 12))).size).toBe(ids.length);
});
