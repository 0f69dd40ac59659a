import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { parseJson } from "../../../src/lang/json/parse.ts";
import { canonicalJson } from "../../../src/lang/json/write.ts";

it("the manual's test vector has the canonical form and hash that it states", () => {
  const manual = readFileSync(new URL("../../../docs/arguments.md", import.meta.url), "utf8");
  const [, input = "", canonical, hash] = /^input +(.+)\ncanonical +(.+)\nsha-256 +(.+)$/m.exec(manual) ?? [];
  const parsed = parseJson(input);
  if (!parsed.ok) expect.unreachable(parsed.error.message);
  const written = canonicalJson(parsed.value);
  expect(written).toBe(canonical);
  expect(createHash("sha256").update(written).digest("hex")).toBe(hash);
});
