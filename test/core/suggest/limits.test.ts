import { expect, test } from "vitest";
import { ALLOW, type Line, suggested } from "./recordings.ts";

test("in a long recording a sample is decided, and yet every rejection holds", { timeout: 300_000 }, () => {
  const visit = (session: number, site: number, answer?: "rejected"): Line => [
    session,
    "fetch",
    { url: `https://s${site}.test/` },
    answer,
  ];
  const approved = Array.from({ length: 11_000 }, (_, at) => visit(at % 9, at % 100));
  const rejected = Array.from({ length: 99 }, (_, at) => visit(0, at, "rejected"));
  const sites = { id: "sites", effect: "confirm" as const, when: { resource: { kind: "url", any: ["**"] } } };
  const { calls, decided, rules } = suggested([ALLOW, sites], [...approved, ...rejected]);
  expect(decided).toBeLessThan(calls);
  expect(rules[1]?.when?.resource?.except).toEqual(["https://s99.test"]);
});
