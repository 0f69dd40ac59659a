import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { expect, onTestFinished, test } from "vitest";
import { EVERYTHING } from "../fixtures.ts";
import { blocksOf, REPOSITORY } from "../repository.ts";
import { connect, newTenant, refusal, using } from "./mcp-harness.ts";
import { CREDENTIAL, startRemote } from "./remote-server.ts";
import { CLI, temporaryFolder } from "./server.ts";

const [draft, apply, ...gatewaySteps] = blocksOf("docs/mcp.md", "sh");
const [proxied, shared] = blocksOf("docs/mcp.md", "json").map((text) => JSON.parse(text).mcpServers);

/** Runs the installed packages. The server is also given the folder above, so that only the proxy keeps it out of that. */
const NPX = `#!/bin/sh
if [ "$1" = countersign ]; then shift; exec "${process.execPath}" "${CLI}" "$@"; fi
exec "${process.execPath}" "${REPOSITORY}node_modules/$2/dist/index.js" .. "$3"
`;

test("the page's steps for the proxy guard the real filesystem server", async () => {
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

  const { command, args } = proxied.files;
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

test("the page's steps for the gateway guard a remote server", async () => {
  const [tenant, remote, cwd] = [await newTenant(), await startRemote(), temporaryFolder()];
  writeFileSync(join(cwd, "npx"), NPX, { mode: 0o755 });
  const env = {
    PATH: cwd + delimiter + process.env.PATH,
    XDG_STATE_HOME: cwd,
    DESK_AUTH: CREDENTIAL,
    ...tenant.adminEnv,
  };
  const script = gatewaySteps.join("").replaceAll("https://mcp.example.com/mcp", remote.url);
  const { stdout } = await promisify(execFile)("/bin/sh", ["-ec", script], { cwd, env });
  expect(stdout).toMatch(/The tools of desk: 9 published\.\n$/);

  const [{ gateway_url }] = (await tenant.admin.listServers()).items;
  expect(stdout).toContain(gateway_url);
  expect(gateway_url.replace(/^.*\/mcp\/[^/]+/, "https://countersign.example.com/mcp/acme")).toBe(shared.desk.url);

  const { token } = await tenant.host.openSession({ subject: { id: "ada" }, intent: EVERYTHING });
  const requestInit = { headers: { Authorization: `Bearer ${token}` } };
  const client = new Client({ name: "test", version: "1.0.0" });
  onTestFinished(() => client.close());
  await client.connect(new StreamableHTTPClientTransport(new URL(gateway_url), { requestInit }));
  const ranWhenAsked = [];
  const onprogress = ({ message }) => {
    if (!message) return;
    ranWhenAsked.push([...remote.ran]);
    tenant.answer(message, "approve");
  };
  expect(await using(client).call("pay", { to: "bo" }, { onprogress })).toMatchObject({ isError: false });
  expect([ranWhenAsked, remote.ran]).toEqual([[[]], ["pay"]]);
});
