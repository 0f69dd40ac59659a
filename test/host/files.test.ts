import { expect, test } from "vitest";
import { below, Locator, workspaceAt } from "../../src/host/files/paths.ts";
import { memoryFs } from "../../src/host/index.ts";
import { describeFileContract } from "./file-contract.ts";

describeFileContract("files in memory", (tree) => {
  const fs = memoryFs(tree);
  const textOf = (entry) => (entry instanceof Uint8Array ? new TextDecoder().decode(entry) : entry);
  return {
    base: "",
    fs,
    peek: (path) => textOf(fs.entries.get(path)),
    relink: (path, link) => void fs.entries.set(path, { link }),
  };
});

test("Windows paths are one path whatever their case and separators, and links can change the drive", async () => {
  const workspace = workspaceAt("c:/Work");
  const links = { "C:\\Work\\in": "sub\\a", "C:\\Work\\out": "\\\\?\\D:\\other", "C:\\Work\\top": "\\Windows" };
  const place = async (path) => (await new Locator(workspace, (step) => links[step]).locate(path)).path;
  expect(await Promise.all(["C:\\WORK\\in", "C:\\Work\\out\\x", "C:\\Work\\top"].map(place))).toEqual([
    "C:\\Work\\sub\\a",
    "D:\\other\\x",
    "C:\\Windows",
  ]);
  expect([below("C:\\Work", "C:\\work\\a", workspace), below("C:\\Work", "C:\\Work2", workspace)]).toEqual([
    "a",
    undefined,
  ]);
});

test("a link may lead from one root to another, and a root may itself be reached through a link", async () => {
  const links = { "/tmp": "/private/tmp", "/w/scratch": "/tmp/s", "/private/tmp/s/out": "/etc" };
  const locator = new Locator(workspaceAt("/w", ["/tmp/s"]), (step) => links[step]);
  const inside = { path: "/tmp/s/a", realPath: "/private/tmp/s/a", isInWorkspace: true };
  expect(await locator.locate("/w/scratch/a")).toMatchObject(inside);
  expect(await locator.locate("/tmp/s/a")).toMatchObject(inside);
  expect(await locator.locate("/tmp/s/out/a")).toMatchObject({ path: "/etc/a", isInWorkspace: false });
  expect(() => workspaceAt("/w", ["s"])).toThrow("Each of the roots must be an absolute path.");
});

test.each(["", "work", "~/work"])("the root %j is refused", (root) => {
  expect(() => workspaceAt(root)).toThrow("must be an absolute path");
});
