import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { touchesAny, uncovered } from "../../../src/core/resources/match.ts";
import { exactPatterns, patternFault, widens } from "../../../src/core/resources/patterns.ts";
import { compare, fits, MANY, overlaps, WILD } from "../../../src/lang/glob.ts";
import { writeJson } from "../../../src/lang/json/write.ts";
import { mutated, one, PATIENCE, perhapsMutated, repeated, runs } from "../../fuzzing.ts";
import { canonical, POSIX, resourcesOf, WINDOWS } from "../resources/calls.ts";

describe("globs", PATIENCE, () => {
  const globs = repeated(one("a", "b", "ab", WILD), 4);
  const naive = (glob) => new RegExp(`^${glob.replaceAll(WILD, ".*")}$`);
  /** A glob, and a text that it stands for. */
  const instances = fc
    .array(one(["a", "a"], ["b", "b"], [WILD, ""], [WILD, "a"], [WILD, "ba"]), { maxLength: 4 })
    .map((pairs) => [0, 1].map((side) => pairs.map((pair) => pair[side]).join("")));

  test("fit a text as a regular expression does, and another glob only if they fit all that it stands for", () => {
    const agrees = (glob, [other, text]) => {
      const matches = naive(glob).test(text);
      expect(fits(glob, text)).toBe(matches);
      expect(matches ? overlaps(glob, other) : !fits(glob, other)).toBe(true);
    };
    fc.assert(fc.property(globs, instances, agrees), runs(500));
  });

  test("in a sequence give no verdict that some sequence which they stand for would contradict", () => {
    const patterns = fc.array(one("a", "b", "ab", WILD, `a${WILD}`, MANY), { maxLength: 4 });
    const items = one(["a", "a"], ["b", "b"], [WILD, "ab"], [`${WILD}b`, "b"], [MANY], [MANY, "a"], [MANY, "b", "a"]);
    const agrees = (pattern, value) => {
      const words = pattern.map((glob) => (glob === MANY ? "(\\w+ )*" : `${glob.replace(WILD, "\\w*")} `));
      const instance = value.flatMap(([, ...texts]) => texts);
      const matches = new RegExp(`^${words.join("")}$`).test(instance.map((text) => `${text} `).join(""));
      expect(compare(pattern, instance)).toBe(matches);
      expect([matches, "opaque"]).toContain(
        compare(
          pattern,
          value.map(([glob]) => glob),
        ),
      );
    };
    fc.assert(fc.property(patterns, fc.array(items, { maxLength: 4 }), agrees), runs(500));
  });
});

const PIECES = [
  ..."/\\.*:@?#%;~[]\"' \t\0Aß\u0130\u212a。😀",
  "..",
  "**",
  "[*]",
  "%2e",
  "%2F",
  "%zz",
  "//",
  ":0",
  "xn--",
];

/** For each kind: where it is read, patterns, and values that they cover. */
const KINDS = [
  ["path", POSIX, ["src/**", "/w/*/a.ts", "**/*.ts"], ["src/a.ts", "/w/src/../src/a.ts"]],
  ["path", WINDOWS, ["src\\**", "C:/Work/*/a.ts", "\\\\host\\share\\**"], ["SRC\\a.ts", "\\\\host\\share\\a"]],
  [
    "url",
    POSIX,
    ["https://api.example.com/v1/**", "https://*.example.com", "*://[::1]:*/a/*"],
    ["https://api.example.com:443/v1/a%20b?q=1#top", "http://[::1]:8080/a/b"],
  ],
  ["email", POSIX, ["*@example.com", "ada+*@*.com"], ["ada+news@Example.com", "a.b@example.com"]],
  ["command", POSIX, ["git push ** --force", "git * origin", "git 'a b'"], ["git push origin --force", 'git "a b" c']],
  ["repository", POSIX, ["acme/*", "*/[*]"], ["acme/site", "acme/*"]],
];

describe.each(KINDS)("a damaged %s (%#)", PATIENCE, (kind, ground, soundPatterns, soundValues) => {
  const { workspace } = ground;
  const patterns = perhapsMutated(one(...soundPatterns), PIECES);
  const values = mutated(one(...soundValues), PIECES);
  const own = (value) => resourcesOf(kind, value, ground).filter((resource) => resource.kind === kind);
  const covers = (scope, value) => uncovered(scope, own(value), workspace) === undefined;

  test("can be stored, is covered by its exact patterns, and its canonical form is its own", () => {
    const holds = (value) => {
      const resources = JSON.parse(writeJson(own(value)));
      const exact = exactPatterns(resources);
      fc.pre(exact !== undefined && resources.length === 1);
      expect(covers(exact, value)).toBe(true);
      expect(canonical(kind, resources[0].value, ground)).toBe(resources[0].value);
    };
    fc.assert(fc.property(values, holds), runs(150));
  });

  test("is permitted only by a sound pattern, which would also forbid it, and by every pattern above that", () => {
    const holds = (pattern, other, samples) => {
      const [scope, parent] = [{ [kind]: [pattern] }, { [kind]: [other] }];
      const narrows = widens(scope, parent, workspace) === undefined;
      for (const value of [...soundValues, ...samples].filter((each) => own(each).length > 0 && covers(scope, each))) {
        expect(patternFault(kind, pattern), value).toBeUndefined();
        expect(touchesAny(scope, own(value), workspace), value).toBe(true);
        expect(!narrows || covers(parent, value), value).toBe(true);
      }
    };
    fc.assert(fc.property(patterns, patterns, fc.array(values, { maxLength: 4 }), holds), runs(100));
  });
});
