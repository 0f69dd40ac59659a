import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { blocksOf, REPOSITORY } from "../repository.ts";
import { connect, newTenant, refusal } from "./mcp-harness.ts";
import { CLI, temporaryFolder } from "./server.ts";

const block = (language) => blocksOf("docs/mcp.md", language)[0];

/** Runs the installed packages. The server is also given the folder above, so that only the proxy keeps it out of that. */
const NPX = `#!/bin/sh
if [ "$1" = countersign ]; then shift; exec "${process.execPath}" "${CLI}" "$@"; fi
exec "${process.execPath}" "${REPOSITORY}node_modules/$2/dist/index.js" .. "$3"
`;

test("the page's three commands guard the real filesystem server", async () => {
  const tenant = await newTenant();
  const outside = temporaryFolder();
  const cwd = join(outside, "work");
  mkdirSync(cwd);
  writeFileSync(join(outside, "npx"), NPX, { mode: 0o755 });
  writeFileSync(join(cwd, "notes.txt"), "hello");
  symlinkSync(outside, join(cwd, "up"));
  symlinkSync(join(outside, "new.txt"), join(cwd, "dangling"));
  symlinkSync(outside, join(cwd, "caf\u00e9"));
  const PATH = outside + delimiter + process.env.PATH;

  const [draft, apply, guard, ...rest] = block("sh").trim().split("\n");
  const { command, args } = JSON.parse(block("json")).mcpServers.files;
  expect([guard, ...rest]).toEqual([[command, ...args].join(" ")]);
  await promisify(execFile)("/bin/sh", ["-ec", `${draft}\n${apply}`], { cwd, env: { PATH, ...tenant.adminEnv } });

  const env = { PATH, HOME: outside, XDG_STATE_HOME: join(outside, ".local/state"), ...tenant.env };
  const { call, names, stderr } = await connect({ command, args, cwd, env }, { revision: "current" });
  expect(await names()).toContain("write_file");
  expect(stderr()).not.toContain("Hiding");
  expect(await call("read_text_file", { path: "notes.txt" })).toEqual({ isError: false, text: "hello" });

  const data = join(outside, ".local/state/countersign");
  mkdirSync(data, { recursive: true });
  writeFileSync(join(data, "credentials.json"), "{}");
  symlinkSync(data, join(cwd, "data"));
  for (const path of [`${data}/credentials.json`, "data/credentials.json", "/proc/1/environ"]) {
    expect(await call("read_text_file", { path }), path).toEqual(refusal("Countersign's own keys"));
  }
  for (const path of ["~x/../work/data/credentials.json", "xx://../work/data/credentials.json", `file://${data}`]) {
    expect(await call("read_text_file", { path }), path).toEqual(refusal("one file for certain"));
  }

  symlinkSync("notes.txt", join(cwd, "link"));
  expect(await call("read_text_file", { path: "link" })).toEqual({ isError: false, text: "hello" });
  for (const source of ["link", "dangling", "up/work/link", "data/", "cafe\u0301"]) {
    expect(await call("move_file", { source, destination: "moved" }), source).toEqual(refusal("names a symbolic link"));
  }

  for (const path of ["../new.txt", "~/new.txt", "up/new.txt", "cafe\u0301/new.txt", `${cwd}2/new.txt`]) {
    expect(await call("write_file", { path, content: "x" }), path).toEqual(refusal("fs.keep-to-workspace"));
  }
  expect(existsSync(join(outside, "new.txt"))).toBe(false);

  const file = join(cwd, "new.txt");
  const write = (verdict) => {
    const onprogress = ({ message }) => {
      expect(existsSync(file)).toBe(false);
      tenant.answer(message, verdict, "Once is enough.");
    };
    return call("write_file", { path: "new.txt", content: "x" }, { onprogress });
  };
  expect(await write("approve")).toMatchObject({ isError: false });
  expect(readFileSync(file, "utf8")).toBe("x");
  rmSync(file);
  expect(await write("reject")).toEqual(refusal("Once is enough."));
  expect(existsSync(file)).toBe(false);
});
