import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { FUNCTIONS } from "../../../src/lang/cel/functions.ts";
import { outcome } from "./evaluate.ts";

const page = readFileSync(new URL("../../../docs/expressions.md", import.meta.url), "utf8");
const blocks = (language: string) =>
  [...page.matchAll(new RegExp(`\`\`\`${language}\n([^\`]+)`, "g"))].map(([, text]) => text);
const { args, ...others } = parse(blocks("yaml")[0] ?? "");
const examples = blocks("cel").flatMap((text = "") => [...text.matchAll(/(\S.*?)\s+\/\/ ([^\n]+)/gs)]);

describe("docs/expressions.md", () => {
  it.each(examples.map(([, source = "", shown = ""]) => [source, shown]))("%s gives %s", (source, shown) => {
    const expected = shown.startsWith("error: ") ? { error: shown.slice(7) } : JSON.parse(shown);
    expect(outcome(source, args, { ...others, now: Date.parse(others.now) })).toEqual(expected);
  });

  it("names every function", () => {
    const names = [...FUNCTIONS.keys()].filter((name) => /[a-z]/.test(name)).map((name) => name.replace(/^\./, ""));
    expect(names.filter((name) => !new RegExp(`[\`.]${name}\\b`).test(page))).toEqual([]);
  });
});
