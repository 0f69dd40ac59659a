import { execFileSync } from "node:child_process";
import {
  chmodSync,
  existsSync,
  linkSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { nodeFs } from "../../src/host/node/index.ts";
import { describeFileContract } from "../host/file-contract.ts";
import { failureOf, newHost } from "../host/harness.ts";
import { temporaryFolder } from "./server.ts";

function mount(tree) {
  const base = temporaryFolder();
  const relink = (path, link) => {
    rmSync(base + path, { recursive: true, force: true });
    symlinkSync(link.startsWith("/") ? base + link : link, base + path);
  };
  for (const [path, entry] of Object.entries(tree)) {
    mkdirSync(dirname(base + path), { recursive: true });
    if (entry.link && typeof entry !== "string") relink(path, entry.link);
    else writeFileSync(base + path, entry);
  }
  return {
    base,
    fs: nodeFs(),
    relink,
    peek: (path) => (existsSync(base + path) ? readFileSync(base + path, "utf8") : undefined),
  };
}

describeFileContract("files on disk", mount);

test("a write keeps the file's mode, leaves nothing beside it, and does not reach its other hard links", async () => {
  const { base, fs, peek } = mount({ "/work/run.sh": "old" });
  chmodSync(`${base}/work/run.sh`, 0o750);
  linkSync(`${base}/work/run.sh`, `${base}/elsewhere`);
  const { host } = await newHost({ root: `${base}/work`, backends: { fs } });
  await host.invoke("write_file", { path: "run.sh", content: "new" });
  expect([peek("/work/run.sh"), peek("/elsewhere"), readdirSync(`${base}/work`)]).toEqual(["new", "old", ["run.sh"]]);
  expect(statSync(`${base}/work/run.sh`).mode & 0o777).toBe(0o750);
});

test("a pipe is refused, and not waited for", async () => {
  const root = temporaryFolder();
  execFileSync("mkfifo", [`${root}/pipe`]);
  const { host } = await newHost({ root, backends: { fs: nodeFs() } });
  expect(await failureOf(host.invoke("read_file", { path: "pipe" }))).toMatchObject({ reason: "not_a_file" });
  expect(await failureOf(host.invoke("write_file", { path: "pipe", content: "" }))).toMatchObject({
    reason: "not_a_file",
  });
});
