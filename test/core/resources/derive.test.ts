import * as v from "valibot";
import { describe, expect, it } from "vitest";
import type { JsonObject } from "../../../schemas/json.ts";
import { LIMITS, limit } from "../../../schemas/limits.ts";
import { ResourceDeclaration } from "../../../schemas/resources.ts";
import { canonicalDirectory, deriveResources } from "../../../src/core/resources/derive.ts";
import { logResources, showResources } from "../../../src/core/resources/resource.ts";
import { derive, NOWHERE, POSIX, resourcesOf } from "./calls.ts";

const values = (declared: Omit<ResourceDeclaration, "kind">, args: JsonObject, kind = "name") =>
  derive([{ kind, ...declared }], args).map(({ value }) => value ?? "opaque");

describe("a declaration", () => {
  it("follows * through lists and objects, dropping duplicates, whatever the order of keys", () => {
    expect(values({ from: "/a/*/id" }, { a: [{ id: "x" }, { id: "y" }, { id: "x" }] })).toEqual(["x", "y"]);
    expect(values({ from: "/a/*" }, { a: { z: "1", b: "2" } })).toEqual(["2", "1"]);
    expect(values({ from: "/*" }, { a: "x", b: "./x" }, "path")).toEqual(["/w/x"]);
  });

  it.each<JsonObject>([{}, { a: [] }, { a: [{}] }])("finds %j absent: opaque, its default, or nothing", (args) => {
    const from = "/a/*/constructor";
    expect(values({ from }, args)).toEqual(["opaque"]);
    expect(values({ from, default: "." }, args, "path")).toEqual(["/w"]);
    expect(values({ from, optional: true }, args)).toEqual([]);
  });

  it("takes null for an absent argument", () => {
    expect(values({ from: "/a", optional: true }, { a: null })).toEqual([]);
    expect(values({ from: "/a/*/b", optional: true }, { a: null })).toEqual([]);
    expect(values({ from: "{/a}/{/b}", optional: true }, { a: null, b: null })).toEqual([]);
    expect(values({ from: "{/a}/{/b}", optional: true }, { a: "x", b: null })).toEqual(["opaque"]);
    expect(values({ from: "/a", default: "x" }, { a: null })).toEqual(["x"]);
    expect(values({ from: "/a" }, { a: null })).toEqual(["opaque"]);
  });

  it.each([true, 1.5, "", ["x"], { b: "x" }].map((a) => ({ a })))("finds %j opaque, even if optional", (args) => {
    expect(values({ from: "/a", optional: true }, args)).toEqual(["opaque"]);
  });

  it("finds a JSON string opaque where an object is expected", () => {
    expect(values({ from: "/a/b", optional: true }, { a: '{"b": "x"}' })).toEqual(["opaque"]);
  });

  it("takes an integer as a name, but not as a path", () => {
    expect(values({ from: "/*" }, { a: 7, b: 2n ** 63n })).toEqual(["7", "9223372036854775808"]);
    expect(values({ from: "/a" }, { a: 7 }, "path")).toEqual(["opaque"]);
  });

  it("fills a template wholly or not at all", () => {
    const declared = { from: "{/owner}/{/repo}", optional: true, case: "insensitive" as const };
    expect(values(declared, { owner: "Acme", repo: 7 })).toEqual(["acme/7"]);
    expect(values(declared, {})).toEqual([]);
    expect(values(declared, { owner: "acme" })).toEqual(["opaque"]);
    expect(values(declared, { owner: "acme/x", repo: "y" })).toEqual(["opaque"]);
    expect(values(declared, { owner: "acme", repo: "../other/y" })).toEqual(["opaque"]);
    expect(values({ from: "/srv/{/dir}/{/file}" }, { dir: "a/b", file: "../c" }, "path")).toEqual(["/srv/a/c"]);
  });

  it.each([
    { kind: "name", from: "owner" },
    { kind: "name", from: "{/owner}/{repo}" },
    { kind: "name", from: "{/owners/*}" },
    { kind: "operand", from: "/a" },
    { kind: "path", from: "/a", case: "insensitive" },
  ])("is refused as %j", (declared) => {
    expect(v.is(ResourceDeclaration, declared)).toBe(false);
  });
});

describe("the call's directory", () => {
  const bound = (kind: string, cwd?: string) => deriveResources([{ kind, from: "/a" }], {}, { ...POSIX, cwd });

  it("is its cwd, or else the root, and binds only tools with paths or commands", () => {
    expect(bound("path")).toMatchObject({ cwd: "/w" });
    expect(bound("command", "src/")).toMatchObject({ cwd: "/w/src" });
    expect(bound("url", "~")).toMatchObject({ cwd: undefined });
    expect(canonicalDirectory(NOWHERE)).toBeUndefined();
  });

  it.each(["~", "", "/a\0"])("denies the call as %j", (cwd) => {
    expect(bound("path", cwd)).toMatchObject({ denied: { code: "invalid_arguments" } });
  });
});

describe("limits", () => {
  const numbered = (count: number) => Array.from({ length: count }, (_, n) => `f${n}`);

  it.each([
    ["resources", "path", (size: number) => numbered(size)],
    ["operands", "command", (size: number) => [`ls ${numbered(size).join(" ")}`]],
    ["resource_length", "path", (size: number) => ["a".repeat(size - "/w/".length)]],
    ["url_length", "url", (size: number) => ["https://example.com/?".padEnd(size, "a")]],
    ["command_length", "command", (size: number) => ["ls", "ls #".padEnd(size - 2, "a")]],
  ] as const)("%s is met exactly, and named when passed", (name, kind, make) => {
    const result = (size: number) => deriveResources([{ kind, from: "/a/*" }], { a: make(size) }, POSIX);
    expect(result(LIMITS[name])).toHaveProperty("resources");
    expect(result(LIMITS[name] + 1)).toMatchObject({ denied: { code: "invalid_arguments", limit: limit(name) } });
  });

  it("bounds what a long directory adds to many operands", () => {
    const ground = { ...POSIX, cwd: "/".padEnd(8000, "d") };
    const result = deriveResources([{ kind: "command", from: "/a" }], { a: `ls ${numbered(2000).join(" ")}` }, ground);
    expect(result).toMatchObject({ denied: { limit: limit("operands_bytes") } });
  });
});

describe("the public forms", () => {
  const resources = [
    ...resourcesOf("command", "TOKEN=secret curl -H 'key: secret' $url >out; $other"),
    ...resourcesOf("url", "https://example.com/a?key=secret#secret"),
  ];

  it("show everything but operands", () => {
    expect(showResources(resources)).toEqual([
      { kind: "command", value: "TOKEN=secret curl -H 'key: secret' $url" },
      { kind: "command", opaque: true },
      { kind: "path", value: "/w/out", access: "write" },
      { kind: "url", value: "https://example.com/a?key=secret#secret" },
    ]);
  });

  it("log only a command's program, and no query", () => {
    expect(logResources(resources).map(({ value }) => value)).toEqual([
      "curl",
      undefined,
      "/w/out",
      "https://example.com/a",
    ]);
    expect(logResources(resourcesOf("command", "TOKEN=secret"))).toEqual([{ kind: "command", value: "" }]);
  });
});
