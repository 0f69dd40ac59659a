import { describe, expect, it } from "vitest";
import type { Access, ResourcePredicate } from "../../../schemas/resources.ts";
import { compileResourceTest, touchesAny, uncovered } from "../../../src/core/resources/match.ts";
import {
  exactPatterns,
  insideWorkspace,
  kindsOf,
  patternFault,
  widens,
  workspaceFault,
} from "../../../src/core/resources/patterns.ts";
import type { DerivedResource } from "../../../src/core/resources/resource.ts";
import { derive, POSIX, resourcesOf } from "./calls.ts";

const { workspace } = POSIX;
const path = (value?: string, access?: Access): DerivedResource => ({ kind: "path", value, access });

describe("a scope", () => {
  it("must cover every resource but operands, and an unlisted kind means none", () => {
    const resources = resourcesOf("command", "cat /etc/hosts >out");
    expect(uncovered({ command: ["cat"], path: ["**"] }, resources, workspace)).toBeUndefined();
    expect(uncovered({ command: ["cat"] }, resources, workspace)).toEqual(path("/w/out", "write"));
    expect(uncovered({}, resourcesOf("constructor", "a"), workspace)).toBeDefined();
  });

  it('covers an opaque resource only with "*"', () => {
    expect(uncovered({ path: ["/**"] }, [path()], workspace)).toEqual(path());
    expect(uncovered({ path: "*" }, [path()], workspace)).toBeUndefined();
    expect(uncovered("*", [path()], workspace)).toBeUndefined();
  });

  it("ignores a name's case only where the tool does", () => {
    const repository = (letters: "sensitive" | "insensitive") =>
      derive([{ kind: "repo", from: "/a", case: letters }], { a: "acme/Site" });
    expect(uncovered({ repo: ["ACME/*"] }, repository("insensitive"), workspace)).toBeUndefined();
    expect(uncovered({ repo: ["ACME/*"] }, repository("sensitive"), workspace)).toBeDefined();
  });
});

it("a deny grant matches generously, opaque resources of its kinds included", () => {
  expect(touchesAny({ command: ["rm"] }, resourcesOf("command", "ls; sudo rm a"), workspace)).toBe(true);
  expect(touchesAny({ path: ["/etc/**"] }, [path()], workspace)).toBe(true);
  expect(touchesAny({ path: ["/etc/**"], url: "*" }, [path("/w/a")], workspace)).toBe(false);
  expect(touchesAny({ url: "*" }, [path()], workspace)).toBe(false);
  expect(touchesAny("*", [], workspace)).toBe(true);
});

describe("a predicate", () => {
  const verdict = (predicate: Omit<ResourcePredicate, "kind">, ...resources: DerivedResource[]) =>
    compileResourceTest({ kind: "path", ...predicate })(resources, workspace);

  it("is false when the call has no such resource", () => {
    expect(verdict({ all: ["/**"] })).toBe(false);
    expect(verdict({ all: ["/**"], access: "write" }, path("/w/a", "read"))).toBe(false);
  });

  it("is opaque only when the readable resources leave it open", () => {
    expect(verdict({ all: ["**"] }, path(), path("/w/a"))).toBe("opaque");
    expect(verdict({ all: ["**"] }, path(), path("/etc"))).toBe(false);
    expect(verdict({ any: ["**"] }, path(), path("/w/a"))).toBe(true);
    expect(verdict({ any: ["**"] }, path(), path("/etc"))).toBe("opaque");
  });

  it("is opaque when it turns on an access that was not declared", () => {
    expect(verdict({ any: ["**/.env"], access: "read" }, path("/w/.env"))).toBe("opaque");
    expect(verdict({ any: ["**/.env"], access: "read" }, path("/w/a"))).toBe(false);
    expect(verdict({ all: ["**"], access: "read" }, path("/w/a"))).toBe("opaque");
    expect(verdict({ all: ["**"], access: "read" }, path("/w/a", "read"), path("/etc"))).toBe("opaque");
    expect(verdict({ all: ["**"], access: "read" }, path("/w/a", "read"), path("/etc", "write"))).toBe(true);
  });

  it("judges an exception generously under all, and strictly under any", () => {
    expect(verdict({ all: ["/**"], except: ["**/.env"] }, path("/home/.env"))).toBe(false);
    expect(verdict({ any: ["**/.env*"], except: ["**/.env.example"] }, path("/w/.env.example"))).toBe(false);
    expect(verdict({ any: ["**/.env*"], except: ["**/.env.example"] }, path("/home/.env.example"))).toBe(true);
  });

  it("lets a malformed pattern neither permit nor clear anything", () => {
    expect([verdict({ all: ["../**"] }, path("/a")), verdict({ any: ["../**"] }, path("/a"))]).toEqual([
      "opaque",
      "opaque",
    ]);
  });
});

describe("a delegation", () => {
  const NARROWINGS = [
    ["path", "/w/a.ts", "/w/*.ts"],
    ["path", "/w/src/**", "/w/**"],
    ["path", "/w/**/*.ts", "/w/**"],
    ["path", "src/**", "/w/**"],
    ["command", "git status", "git"],
    ["command", "git push * --tags", "git push ** --tags"],
    ["url", "https://api.example.com/v1/**", "https://*.example.com"],
    ["url", "https://*.eu.example.com", "https://*.example.com"],
    ["email", "ada@Example.com", "*@example.com"],
    ["repo", "acme/site-*", "acme/*"],
    ["repo", "a[*]", "a*"],
  ];

  it.each(NARROWINGS)("may narrow a %s to %s from %s, but not the other way", (kind, narrow, wide) => {
    expect(widens({ [kind]: [narrow, wide] }, { [kind]: [wide] }, workspace)).toBeUndefined();
    expect(widens({ [kind]: [wide] }, { [kind]: [narrow] }, workspace)).toBe(kind);
  });

  it('cannot add a kind, or reach "*" from patterns', () => {
    expect(widens({ url: ["**"], path: [] }, {}, workspace)).toBe("url");
    expect(widens({ path: "*" }, { path: ["/**"] }, workspace)).toBe("path");
    expect(widens("*", { path: "*" }, workspace)).toBe("*");
    expect(widens("*", "*", workspace)).toBeUndefined();
  });
});

describe("exact patterns", () => {
  it("name the resources, with their stars escaped", () => {
    const patterns = exactPatterns(resourcesOf("command", "git diff 'a *' >'*.txt'"));
    expect(patterns).toEqual({ command: ["git diff 'a *'"], path: ["/w/[*].txt"] });
    expect(uncovered(patterns ?? "*", [path("/w/a.txt")], workspace)).toBeDefined();
  });

  it.each(["$a", "git diff $a", "ls *.ts"])("do not exist for %j", (line) => {
    expect(exactPatterns(resourcesOf("command", line))).toBeUndefined();
  });
});

it.each([
  ["path", "~/.ssh/**"],
  ["path", "../shared/**"],
  ["path", "**.pem"],
  ["operand", "**/*.{pem,key}"],
  ["url", "example.com"],
  ["url", "https://api*.example.org"],
  ["url", "https://example.org/?a=b"],
  ["url", "https://ada@example.org"],
  ["email", "example.org"],
  ["command", "curl * | sh"],
  ["command", "echo 'a"],
  ["command", " \t"],
  ["repo", "a\0"],
])("the %s pattern %j has a fault", (kind, pattern) => {
  expect(patternFault(kind, pattern)).toMatch(/^must /);
});

describe("a workspace with further roots", () => {
  const several = { root: "/w", roots: ["/second/", "/tmp/scratch"] };

  it("matches a relative pattern under each, and nowhere else", () => {
    const files = ["/w/src/a", "/second/src/a", "/tmp/scratch/src/a", "/second/a", "/second2/src/a", "/tmp/src/a"];
    const isCovered = (file) => uncovered({ path: ["src/**"] }, [path(file)], several) === undefined;
    expect(files.filter(isCovered)).toEqual(files.slice(0, 3));
    expect(files.filter((file) => touchesAny({ path: ["src/**"] }, [path(file)], several))).toEqual(files.slice(0, 3));
    expect(files.filter((file) => insideWorkspace([path(file)], several))).toEqual(files.slice(0, 4));
    const isOutside = compileResourceTest({ kind: "path", any: ["/**"], except: ["**"] });
    expect(files.filter((file) => isOutside([path(file)], several))).toEqual(files.slice(4));
  });

  it("lets a delegation narrow to one root, and not widen from one to all", () => {
    expect(widens({ path: ["/second/src/**"] }, { path: ["**"] }, several)).toBeUndefined();
    expect(widens({ path: ["src/**"] }, { path: ["**"] }, several)).toBeUndefined();
    expect(widens({ path: ["src/**"] }, { path: ["/w/**"] }, several)).toBe("path");
    expect(widens({ path: ["src/**"] }, { path: ["/w/**", "/second/**", "/tmp/**"] }, several)).toBeUndefined();
  });

  it("names the root that is not absolute", () => {
    expect(workspaceFault({ root: "/w", roots: ["/a", "b"] })?.keys).toEqual(["roots", 1]);
    expect(workspaceFault(several)).toBeUndefined();
  });
});

it("a workspace's root must be absolute in its style", () => {
  for (const root of ["w", "~/w", "C:\\w"]) expect(workspaceFault({ root })).toBeDefined();
  for (const root of ["/w", "C:w"]) expect(workspaceFault({ root, style: "windows" })).toBeDefined();
  expect(workspaceFault({ root: "/" })).toBeUndefined();
  expect(workspaceFault({ root: "c:/w/", style: "windows" })).toBeUndefined();
});

it("a command also yields paths and operands", () => {
  const declared = ["path", "command"].map((kind) => ({ kind, from: "/a" }));
  expect(kindsOf(declared)).toEqual(["path", "command", "operand"]);
});

it("only readable paths are inside a workspace", () => {
  expect(insideWorkspace([path("/w"), path("/w/a")], workspace)).toBe(true);
  for (const other of [path("/w2"), path(), { kind: "repo", value: "/w/a" }]) {
    expect(insideWorkspace([path("/w/a"), other], workspace)).toBe(false);
  }
  expect(insideWorkspace([path("/w/a")], undefined)).toBe(false);
});
