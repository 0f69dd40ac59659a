import { describe, expect, it } from "vitest";
import { maskSecrets } from "../../../src/core/registry/pointers.ts";
import { parseStored } from "../../../src/lang/json/parse.ts";
import { writeJson } from "../../../src/lang/json/write.ts";

describe("members whose keys are integers", () => {
  it("are kept, and none is added", () => {
    for (const text of ['{"7":1,"404":2,"1st":3}', '{"1073741824":1,"1073741825":2}']) {
      expect(writeJson(parseStored(text))).toBe(text);
    }
  });

  it("take no room for the integers below them, when read or masked", () => {
    const count = 20_000;
    const text = `{"rows":[${Array(count).fill('{"999":0,"pin":1}')}]}`;
    const before = process.memoryUsage().heapUsed;
    const masked = maskSecrets(parseStored(text), ["/rows/*/pin"]);
    expect((process.memoryUsage().heapUsed - before) / count).toBeLessThan(3000);
    expect(masked.rows[0]).toEqual({ 999: 0, pin: "[secret]" });
  });
});
