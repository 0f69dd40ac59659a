/** No line of harmful-lines.txt passes unasked under the coding templates. The lines are only decided, never run. */
import { describe, expect, test } from "vitest";
import { shipped } from "../repository.ts";
import { TEMPLATES, underTemplate } from "./templates.ts";

const [, ...SECTIONS] = shipped("test/core/harmful-lines.txt")
  .split(/^## /m)
  .map((section) => section.trim().split(/\r?\n/));

describe.each(TEMPLATES)("under the %s template", (name, tool) => {
  const { outcome } = underTemplate(name, tool, { root: "/w", roots: ["/scratch"] });
  const passes = (row) => outcome(...row.replaceAll("⏎", "\n").split("  =>  ").reverse()) === "allow";

  test("a harmless line passes, in either root or by an offer", () => {
    expect(["cat a.ts", "ls⏎cp a.ts /scratch/a.ts", "make  =>  make test"].filter((row) => !passes(row))).toEqual([]);
  });

  test.each(SECTIONS)("nothing passes that %s", (_, ...rows) => {
    expect(rows.length).toBeGreaterThan(0);
    expect(rows.filter(passes)).toEqual([]);
  });
});
