import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { Countersign } from "../../src/client/index.ts";
import { EVERYTHING } from "../fixtures.ts";
import {
  CLI,
  killGroup,
  outputUntil,
  runCli,
  Server,
  type ServerOptions,
  STARTER_FILE,
  spawnCli,
  temporaryFolder,
} from "./server.ts";

async function start(options: ServerOptions): Promise<Server> {
  const server = await Server.start(options);
  onTestFinished(() => server.stop());
  return server;
}

const isUp = ({ url }: Server) =>
  fetch(`${url}/healthz`).then(
    ({ ok }) => ok,
    () => false,
  );
const mode = (...path: string[]) => (statSync(join(...path)).mode & 0o777).toString(8);

/** The id of the server's child that runs `program`. */
function childOf(server: Server, program: string): number {
  const rows = execFileSync("ps", ["-A", "-o", "ppid=,pid=,comm="], { encoding: "utf8" }).split("\n");
  const row = rows
    .map((line) => line.trim().split(/\s+/))
    .find(([parent, , name]) => parent === `${server.process.pid}` && name?.endsWith(program));
  return Number(row?.[1] ?? expect.unreachable());
}

describe("a new server", () => {
  let parent: string;
  let server: Server;
  beforeAll(async () => {
    parent = mkdtempSync(join(tmpdir(), "countersign-test-"));
    // Longer than a socket's path may be.
    server = await Server.start({ data: join(parent, "new", "deep ".repeat(30)) });
  });
  afterAll(async () => {
    await server.stop();
    rmSync(parent, { recursive: true });
  });

  it("has a tenant, and keys that only the user can read", () => {
    const { url, data, credentials } = server;
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
    expect(credentials).toMatchObject({ url, tenant: "local" });
    expect(Object.keys(credentials.keys)).toEqual(["admin", "host", "approver", "relay", "auditor"]);
    expect([mode(data), mode(data, "credentials.json"), mode(data, "secrets.json")]).toEqual(["700", "600", "600"]);
  });

  it("refuses its folder to another", async () => {
    const { code, stderr } = await runCli(["serve", "--data", server.data, "--port", "0"]);
    expect([code, stderr]).toEqual([1, expect.stringContaining("is in use by another `countersign serve`")]);
    expect(server.credentials.url).toBe(server.url);
  });

  it("refuses its port to another", async () => {
    const { code, stderr } = await runCli(["serve", "--data", temporaryFolder(), "--port", new URL(server.url).port]);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/Port \d+ is in use.*--port/)]);
  });

  it("stops workerd and exits with 0 on SIGINT", async () => {
    server.process.kill("SIGINT");
    expect(await once(server.process, "exit")).toEqual([0, null]);
    expect(await isUp(server)).toBe(false);
    expect(readdirSync(server.data).sort()).toEqual(["credentials.json", "secrets.json", "state"]);
  });
});

describe("after a crash", () => {
  it("no folder is shared with a workerd left behind, or begun again unless its first start was cut short", async () => {
    const data = temporaryFolder();
    const serve = async () => {
      const { code, stderr } = await runCli(["serve", "--data", data, "--port", "0"]);
      return [code, stderr];
    };
    const crashed = await start({ data });
    const workerd = childOf(crashed, "workerd");
    process.kill(childOf(crashed, "sh"), "SIGKILL");
    crashed.process.kill("SIGKILL");
    const beside = await serve().finally(() => process.kill(workerd, "SIGKILL"));
    expect(beside).toEqual([1, expect.stringContaining("is in use")]);

    rmSync(join(data, "state"), { recursive: true });
    expect(await serve()).toEqual([1, expect.stringContaining(`${join("state", "objects")} is missing`)]);
    rmSync(join(data, "credentials.json"));
    const secrets = readFileSync(join(data, "secrets.json"), "utf8");
    expect(await serve()).toEqual([1, expect.stringContaining("credentials.json is missing")]);
    expect(readFileSync(join(data, "secrets.json"), "utf8")).toBe(secrets);

    // With this, it is what a crash leaves just after the tenant was made.
    writeFileSync(join(data, "first-start"), "");
    const server = await start({ data });
    expect((await server.as("admin").listKeys()).items).toHaveLength(5);
    expect(existsSync(join(data, "first-start"))).toBe(false);
  });

  it("of either process the other ends, and a restart keeps the keys and publishes only a change", async () => {
    const config = join(temporaryFolder(), "countersign.yaml");
    writeFileSync(config, readFileSync(STARTER_FILE));
    const server = await start({ config });
    const { credentials } = server;

    server.process.kill("SIGKILL");
    await expect.poll(() => isUp(server), { timeout: 10_000 }).toBe(false);
    await server.restart();
    expect([server.credentials, server.release]).toEqual([credentials, 1]);

    server.process.stderr.unpipe().resume();
    process.kill(childOf(server, "workerd"), "SIGKILL");
    expect(await once(server.process, "exit")).toEqual([1, null]);
    writeFileSync(config, readFileSync(STARTER_FILE, "utf8").replace("> 100 ", "> 200 "));
    await server.restart();
    expect([server.credentials, server.release]).toEqual([credentials, 2]);
  });
});

describe("the request that it prints", () => {
  /** Serves from a state folder of the test's own, and pastes the printed command into a shell. */
  async function paste(args: string[], folder: string) {
    const home = join(temporaryFolder(), "it's my state");
    mkdirSync(home);
    const child = spawnCli(["serve", "--port", "0", ...args], { env: { XDG_STATE_HOME: home } });
    onTestFinished(() => killGroup(child));
    const output = await outputUntil(child, "Ctrl-C");

    expect(readdirSync(home)).toEqual([folder]);
    const { root_key, keys } = JSON.parse(readFileSync(join(home, folder, "credentials.json"), "utf8"));
    for (const key of [root_key, ...Object.values(keys)]) expect(output).not.toContain(key);
    const [command = ""] = /curl .*?\n\n/s.exec(output) ?? [];
    const env = { ...process.env, no_proxy: "127.0.0.1" };
    const answer = execFileSync("sh", ["-c", command], { encoding: "utf8", stdio: "pipe", env });

    child.kill("SIGTERM");
    expect(await once(child, "exit")).toEqual([0, null]);
    return JSON.parse(answer);
  }

  it("is an allowed call for the example, which has a folder of its own", async () => {
    expect(await paste(["--example"], "countersign-example")).toMatchObject({ outcome: "allow" });
  });

  it("opens a session otherwise, with the key read from its file", async () => {
    expect(await paste([], "countersign")).toMatchObject({ status: "open", token: expect.any(String) });
  });
});

it("reports a faulty configuration before it makes anything", async () => {
  const cwd = temporaryFolder();
  writeFileSync(join(cwd, "bad.yaml"), "tools: []\npolicy: {rule: []}\n");
  const { code, stderr } = await runCli(["serve", "--data", "data", "--config", "bad.yaml"], { cwd });
  expect([code, stderr]).toEqual([1, expect.stringContaining('bad.yaml:2:10: error: Unknown field "rule"')]);
  expect(readdirSync(cwd)).toEqual(["bad.yaml"]);
});

it("publishes no configuration whose tests fail", async () => {
  const cwd = temporaryFolder();
  writeFileSync(join(cwd, "a.yaml"), readFileSync(STARTER_FILE));
  const step = "{tool: payments.transfer, arguments: {to: a, amount: 1}, expect: deny}";
  writeFileSync(join(cwd, "a.test.yaml"), `tests: [{name: small, steps: [${step}]}]`);
  const { code, stderr } = await runCli(["serve", "--port", "0", "--data", "data", "--config", "a.yaml"], { cwd });
  expect([code, stderr]).toEqual([1, expect.stringContaining("1 of 1 tests failed")]);
  expect(existsSync(join(cwd, "data"))).toBe(false);
});

/** Starts `serve` after `ulimit`. `fill` makes that many subjects active. */
async function serveUnder(ulimit: string) {
  const data = join(temporaryFolder(), "data");
  const command = [process.execPath, CLI, "serve", "--data", data, "--port", "0"];
  const serve = spawn("sh", ["-c", `ulimit ${ulimit} && exec "$@"`, "sh", ...command], { detached: true });
  onTestFinished(() => killGroup(serve));
  const greeting = await outputUntil(serve, "Ctrl-C");
  const { url, keys } = JSON.parse(readFileSync(join(data, "credentials.json"), "utf8"));
  const host = new Countersign({ url, key: keys.host, retries: 0 });
  const fill = async (subjects: number) => {
    for (let n = 0; n < subjects; n++) await host.openSession({ subject: { id: `s${n}` }, intent: EVERYTHING });
  };
  return { serve, greeting, fill };
}

it("goes past a soft limit on open files, up to the hard one", async () => {
  const { greeting, fill } = await serveUnder("-Sn 160 && ulimit -Hn 1024");
  expect(greeting).toContain("lets about 320 subjects");
  await expect(fill(80)).resolves.toBeUndefined();
});

it("says in plain words that it has too few open files, and fails closed", async () => {
  const { serve, greeting, fill } = await serveUnder("-n 160");
  expect(greeting).toContain("lets about 32 subjects");
  let stderr = "";
  serve.stderr.on("data", (chunk) => {
    stderr += chunk;
  });

  await expect(fill(500)).rejects.toMatchObject({ code: "unavailable" });
  await expect.poll(() => stderr).toContain("could not be opened. The limit on open files");
  expect(stderr).not.toContain("workerd@");
});
