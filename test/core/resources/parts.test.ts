/** The parts by which grants are indexed must never hide one that matches. */
import fc from "fast-check";
import { expect, it } from "vitest";
import { resourceKind } from "../../../src/core/resources/kinds.ts";
import { compileScope, touchesAny } from "../../../src/core/resources/match.ts";
import { isWellFormed } from "../../../src/core/resources/patterns.ts";
import { hasWildcard, isReadable } from "../../../src/core/resources/resource.ts";
import { derive, NOWHERE, POSIX, WINDOWS } from "./calls.ts";

const joined = (separator: string, maxLength: number, ...items: string[]) =>
  fc.array(fc.constantFrom(...items), { minLength: 1, maxLength }).map((chosen) => chosen.join(separator));
const after = (starts: string[], rest: fc.Arbitrary<string>) =>
  fc.tuple(fc.constantFrom(...starts), rest).map((parts) => parts.join(""));

const CASELESS = { workspace: { root: "/w", case_sensitive: false }, cwd: undefined };
const STARTS = ["", "", "**/", "/w/", "c:\\work\\", "C:/Work/", "C:", "\\\\host\\share\\", "\\\\?\\UNC\\HOST\\share\\"];
// The Kelvin sign, and one letter in its two normal forms.
const NAMES = ["k", "K", "\u212a", "\u00e9", "e\u0301", "k.", "k:s", "k\\K", "."];
const HOSTS = ["https://a.test/", "https://A.test:443/", "http://b.a.test/"];
const SEGMENTS = ["a", "%61", "a%2Fb", "b", "a;x", "", "%2561"];

it.each([
  ["path", after(STARTS, joined("/", 2, ...NAMES, "*", "**", "k*")), after(STARTS, joined("/", 2, ...NAMES))],
  [
    "url",
    after([...HOSTS, "https://*.test/", "*://*:*/"], joined("/", 2, ...SEGMENTS, "*", "**", "a;*", "*%2Fb")),
    after(HOSTS, joined("/", 3, ...SEGMENTS)),
  ],
  [
    "command",
    joined(" ", 3, "rm", "/bin/rm", "RM", "sudo", "-f", "'-f'", "x", "*", "**", "r*", "$"),
    after(["", "", "sudo ", "A=1 ", "env "], joined(" ", 3, "rm", "/bin/rm", "/bin/RM", '"-f"', "x", "*.x", "$y")),
  ],
  [
    "email",
    after(["a@", "A@", "a+x@", "a+*@", "*+x@", "*@", "a*@"], joined(".", 2, "b", "B", "*")),
    after(["a@", "A@", "a+x@", "a+x+y@", "+x@", "ab@"], joined(".", 2, "b", "B")),
  ],
  ["account", joined("", 2, ...NAMES, "*", "[*]"), joined("", 2, ...NAMES, "*")],
])("a %s has every part of a pattern that may match it", (kind, patterns, values) => {
  const { partsOf, partsOfPattern } = resourceKind(kind);
  const grounds = fc.constantFrom(POSIX, CASELESS, WINDOWS, NOWHERE);
  let matches = 0;
  fc.assert(
    fc.property(
      patterns,
      fc.array(values, { minLength: 20 }),
      grounds,
      fc.boolean(),
      (pattern, value, ground, folds) => {
        if (!isWellFormed(kind, pattern)) return;
        const [scope, parts] = [{ [kind]: [pattern] }, partsOfPattern(pattern)];
        const declaration = { kind, from: "/value", ...(folds && kind === "account" && { case: "insensitive" }) };
        const resources = value.flatMap((each) => derive([declaration], { value: each }, ground));
        for (const resource of resources.filter((each) => each.kind === kind).filter(isReadable)) {
          const mayForbid = !hasWildcard(resource) && touchesAny(scope, [resource], ground.workspace);
          if (!mayForbid && !compileScope(scope, ground.workspace)(resource)) continue;
          if (parts.length > 0) matches++;
          expect(partsOf(resource)).toEqual(expect.arrayContaining(parts));
        }
      },
    ),
    { seed: 3, numRuns: 1500 },
  );
  expect(matches).toBeGreaterThan(100);
});
