import { describe, expect, it } from "vitest";
import { canonical, judge, NOWHERE, POSIX, WINDOWS } from "./calls.ts";

const all = (pattern: string, path: string, ground = POSIX) => judge({ kind: "path", all: [pattern] }, path, ground);
const any = (pattern: string, path: string, ground = POSIX) => judge({ kind: "path", any: [pattern] }, path, ground);

describe("a POSIX path", () => {
  it("is resolved against the call's directory, or else the workspace root", () => {
    expect(canonical("path", "./a//b/")).toBe("/w/a/b");
    expect(canonical("path", "../a", { ...POSIX, cwd: "/w/src/deep" })).toBe("/w/src/a");
    expect(canonical("path", "../../../..")).toBe("/");
  });

  it("cannot slip past a rule with ..", () => {
    expect(any("/w/.env", "/w/src/../.env")).toBe(true);
    expect(all("/w/**", "/w/../etc/passwd")).toBe(false);
  });

  it.each(["", "~", "~/.ssh/id_rsa", "~root", "a\0b", "file:///etc/passwd", "s3://bucket/key"])(
    "is opaque as %j",
    (path) => {
      expect(canonical("path", path)).toBeUndefined();
    },
  );

  it("is opaque if it is relative and there is no directory", () => {
    expect(canonical("path", "a", NOWHERE)).toBeUndefined();
    expect(canonical("path", "/a", NOWHERE)).toBe("/a");
  });

  it("keeps its case and its backslashes, unless the workspace ignores case", () => {
    expect(any("**/.env", ".ENV")).toBe(false);
    expect(any("/w/src/a", "src\\a")).toBe(false);
    expect(any("**/.env", ".ENV", { workspace: { root: "/w", case_sensitive: false }, cwd: undefined })).toBe(true);
  });
});

describe("a path pattern", () => {
  it("covers a directory itself, and its dotfiles", () => {
    for (const path of ["/data", "/data/", "/data/.git/config"]) expect(all("/data/**", path)).toBe(true);
  });

  it("does not take a sibling with a longer name to be inside", () => {
    expect(all("/work/**", "/work2/a")).toBe(false);
    expect(all("**", "/w2")).toBe(false);
  });

  it("keeps * within one segment, and takes ? and brackets as they are", () => {
    expect(all("src/*.ts", "src/a.ts")).toBe(true);
    expect(all("src/*.ts", "src/a/b.ts")).toBe(false);
    expect(all("app/[id]/?.ts", "app/[id]/?.ts")).toBe(true);
    expect(all("app/[id]/?.ts", "app/i/a.ts")).toBe(false);
  });

  it("that starts with **/ forbids everywhere, but permits only in the workspace", () => {
    expect(any("**/.env", "/home/ada/.env")).toBe(true);
    expect(any("**/.env", "/home/ada/.env", NOWHERE)).toBe(true);
    expect(all("**/*.ts", "/w/src/a.ts")).toBe(true);
    expect(all("**/*.ts", "/etc/a.ts")).toBe(false);
  });

  it("that is relative, with no workspace, is opaque wherever some root would make it match", () => {
    expect(any("secrets/**", "/a/secrets/key", NOWHERE)).toBe("opaque");
    expect(all("src/**", "/a/src/b", NOWHERE)).toBe("opaque");
    expect(any("secrets/**", "/a/src/b", NOWHERE)).toBe(false);
  });

  it("can say: outside the workspace", () => {
    const outside = { kind: "path", any: ["/**"], except: ["**"] };
    expect([judge(outside, "/etc/hosts"), judge(outside, "a")]).toEqual([true, false]);
    expect([judge(outside, "D:\\a", WINDOWS), judge(outside, "a", WINDOWS)]).toEqual([true, false]);
  });

  it("does not take the name of the root as a pattern", () => {
    expect(all("**", "/other/a", { workspace: { root: "/*" }, cwd: undefined })).toBe(false);
  });
});

describe("a Windows path", () => {
  it("is normalised like its rule, in letter case and separators", () => {
    expect(all("c:/work/SRC/**", "C:\\WORK\\src\\a.ts", WINDOWS)).toBe(true);
    expect(all("src\\**", "c:/work/Src/a.ts", WINDOWS)).toBe(true);
    expect(any("**/.env", "src\\..\\.ENV", WINDOWS)).toBe(true);
    expect(all("\\\\Server\\Share\\**", "//server/share/a", WINDOWS)).toBe(true);
    expect(all("C:\\Work\\**", "D:\\Work\\a", WINDOWS)).toBe(false);
  });

  it.each([
    ["c:/a/../b", "C:\\b"],
    ["\\a", "C:\\a"],
    ["..\\..\\..", "C:\\"],
    [".env. .", "C:\\Work\\.env"],
    [".env::$DATA", "C:\\Work\\.env"],
    ["\\\\?\\c:\\a", "C:\\a"],
    ["\\\\?\\UNC\\server\\share\\a", "\\\\server\\share\\a"],
    ["\\\\server\\share\\..\\..\\a", "\\\\server\\share\\a"],
  ])("%s is %s", (path, expected) => {
    expect(canonical("path", path, WINDOWS)).toBe(expected);
  });

  it.each([
    "C:a",
    "C:",
    "NUL",
    "src\\com1.txt",
    "\\\\.\\PhysicalDrive0",
    "\\\\.\\C:\\a",
    "\\\\?\\Volume{1}\\a",
    "\\??\\C:\\a",
    "\\\\localhost\\c$\\Work\\a",
    "\\\\server",
    "ENV~1",
    "src.\\a",
    ".. \\a",
    "...",
    ".en?",
  ])("is opaque as %s", (path) => {
    expect(canonical("path", path, WINDOWS)).toBeUndefined();
  });

  it("may have a short name where the host's own directory does", () => {
    const ground = { workspace: { root: "C:\\Users\\RUNNER~1", style: "windows" as const }, cwd: undefined };
    expect(all("**", "a.txt", ground)).toBe(true);
  });

  it("is forbidden, but not permitted, through a letter that only some systems fold", () => {
    expect(all("C:\\Work\\**", "C:\\Wor\u212a\\a", WINDOWS)).toBe(false);
    expect(any("C:\\Work\\**", "C:\\Wor\u212a\\a", WINDOWS)).toBe(true);
  });
});
