import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { parseJson } from "../../src/lang/json/parse.ts";
import { canonicalJson } from "../../src/lang/json/write.ts";
import { dataPath } from "./data.ts";

describe("the RFC 8785 test vectors", () => {
  const files = readdirSync(dataPath("jcs", "input"));

  it("are all present", () => {
    expect(files).toHaveLength(6);
  });

  it.each(files)("%s is canonicalized byte for byte", (file) => {
    const parsed = parseJson(readFileSync(dataPath("jcs", "input", file), "utf8"));
    if (!parsed.ok) expect.unreachable(parsed.error.message);
    expect(Buffer.from(canonicalJson(parsed.value))).toEqual(readFileSync(dataPath("jcs", "output", file)));
  });
});
