import { posix, win32 } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { touchesAny, uncovered } from "../../../src/core/resources/match.ts";
import { exactPatterns, patternFault, widens } from "../../../src/core/resources/patterns.ts";
import { canonical, judge, NOWHERE, POSIX, resourcesOf, WINDOWS } from "./calls.ts";

const RUNS = { seed: 1, numRuns: 500 };

const joined = (separator: string, maxLength: number, ...items: string[]) =>
  fc.array(fc.constantFrom(...items), { minLength: 1, maxLength }).map((chosen) => chosen.join(separator));
const after = (starts: string[], rest: fc.Arbitrary<string>) =>
  fc.tuple(fc.constantFrom(...starts), rest).map((parts) => parts.join(""));

it("a canonical path is what node:path resolves", () => {
  fc.assert(
    fc.property(joined("", 12, "/", "/", ".", "..", "a", "B", " ", "\\", "*"), (path) => {
      expect(canonical("path", path)).toBe(posix.resolve("/w", path));
    }),
    RUNS,
  );
  fc.assert(
    fc.property(after(["", "\\", "D:/", "\\\\host\\share\\"], joined("\\", 6, ".", "..", "a", "B/c")), (path) => {
      expect(canonical("path", path, WINDOWS)).toBe(win32.resolve("C:\\Work", path));
    }),
    RUNS,
  );
});

describe("path patterns", () => {
  const patterns = joined("/", 4, "a", "b", ".a", "*", "**", "a*", "*b", "*a*");
  const files = joined("/", 4, "a", "b", "ab", ".a");
  const naive = (pattern: string, file: string) => {
    const segments = pattern
      .split("/")
      .map((name) => (name === "**" ? "(/[^/]+)*" : `/${name.replace(".", "\\.").replaceAll("*", "[^/]*")}`));
    return new RegExp(`^${segments.join("")}$`).test(`/${file}`);
  };

  it("agree with a naive matcher", () => {
    fc.assert(
      fc.property(patterns, files, (pattern, file) => {
        expect(judge({ kind: "path", all: [pattern] }, file)).toBe(naive(pattern, file));
      }),
      RUNS,
    );
  });

  it("are never sure of a shell's glob unless every file that it may name agrees", () => {
    const names = fc.constantFrom(["a", "a"], ["*", "ab"], ["?b", "ab"], ["a*", "a"], [".a*", ".a"], ["**", "b/a"]);
    fc.assert(
      fc.property(patterns, fc.array(names, { minLength: 1, maxLength: 3 }), (pattern, pairs) => {
        const [glob, file = ""] = [0, 1].map((side) => pairs.map((pair) => pair[side]).join("/"));
        expect(["opaque", naive(pattern, file)]).toContain(
          judge({ kind: "operand", any: [`/w/${pattern}`] }, `cat ${glob}`),
        );
      }),
      RUNS,
    );
  });
});

it.each([
  ["path", after(["", "/w/", "/"], joined("/", 3, "a", "w", "*", "**", "a*")), joined("/", 3, "a", "ab", "w", "..")],
  ["command", joined(" ", 3, "a", "b", "*", "**", "a*"), joined(" ", 4, "a", "b", "ab", "$x", '"$x"')],
  [
    "url",
    after(["https://a.test/", "https://*.test/", "*://*:*/"], joined("/", 2, "a", "*", "**", "", "a;*")),
    after(["https://a.test/", "http://b.test/"], joined("/", 2, "a", "b", "", "a%2Fa", "a;b")),
  ],
  ["name", joined("", 3, "a", "b", "*", "[*]"), joined("", 3, "a", "b", "*")],
])("a %s pattern that does not widen covers nothing more", (kind, patterns, values) => {
  let narrowings = 0;
  fc.assert(
    fc.property(patterns, patterns, fc.array(values, { minLength: 10 }), (child, parent, samples) => {
      if (widens({ [kind]: [child] }, { [kind]: [parent] }, POSIX.workspace)) return;
      narrowings++;
      for (const value of samples) {
        if (judge({ kind, all: [child] }, value) === true) expect(judge({ kind, all: [parent] }, value)).toBe(true);
      }
    }),
    RUNS,
  );
  expect(narrowings).toBeGreaterThan(20);
});

describe("on generated input", () => {
  const noise = joined("", 10, ..."aB./\\*[]{},:~%@ '\"$()`;&|<>#=?\n\0İ😀", "..", "%2f", "$(", "<<", "sh -c ", "cd ");
  const texts = after(
    ["", "", "/", "C:\\", "https://a.test/", "ls "],
    fc.oneof(
      noise,
      noise.map((text) => `${text}@a.test`),
    ),
  );
  const kinds = fc.constantFrom("path", "url", "email", "command", "name");
  const grounds = fc.constantFrom(POSIX, WINDOWS, NOWHERE);
  const MANY_RUNS = { seed: 2, numRuns: 3000 };

  it("exact patterns cover the resources that they came from, as stored", () => {
    fc.assert(
      fc.property(kinds, texts, grounds, (kind, text, ground) => {
        const resources = JSON.parse(JSON.stringify(resourcesOf(kind, text, ground)));
        expect(uncovered(exactPatterns(resources) ?? "*", resources, ground.workspace)).toBeUndefined();
      }),
      MANY_RUNS,
    );
  });

  it("nothing throws, and what a pattern permits it would also forbid", () => {
    fc.assert(
      fc.property(kinds, fc.oneof(texts, fc.constant("**")), texts, grounds, (kind, pattern, text, ground) => {
        const scope = { [kind]: [pattern] };
        const resources = resourcesOf(kind, text, ground);
        const permits = uncovered(scope, resources, ground.workspace) === undefined;
        expect(!permits || touchesAny(scope, resources, ground.workspace)).toBe(true);
        expect(!permits || patternFault(kind, pattern) === undefined).toBe(true);
      }),
      MANY_RUNS,
    );
  });
});
