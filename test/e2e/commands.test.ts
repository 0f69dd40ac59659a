import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { readConfiguration } from "../../src/cli/configuration/file.ts";
import { planRelease } from "../../src/cli/configuration/plan.ts";
import { EVERYTHING } from "../fixtures.ts";
import { REPOSITORY, shipped } from "../repository.ts";
import {
  eventually,
  killGroup,
  outputUntil,
  runCli,
  Server,
  STARTER_FILE,
  spawnCli,
  temporaryFolder,
} from "./server.ts";

const STARTER = readFileSync(STARTER_FILE, "utf8");

let server: Server;
beforeAll(async () => {
  server = await Server.start();
});
afterAll(() => server.stop());

const local = (...args: string[]) => runCli([...args, "--data", server.data]);

describe("every command", () => {
  const names = readdirSync(join(REPOSITORY, "src/cli/commands")).map((file) => basename(file, ".ts"));

  it("has a file, a line in the help and a row in the manual", async () => {
    const listed = Array.from((await runCli(["help"])).stdout.matchAll(/^ {2}(\w+) /gm), ([, name]) => name);
    expect(listed.sort()).toEqual(names.toSorted());
    expect(
      names.filter((name) => !new RegExp(`^\\| .*\`(countersign )?${name}\\b`, "m").test(shipped("docs/cli.md"))),
    ).toEqual([]);
  });

  it.each(names)("%s has help", async (name) => {
    expect(await runCli([name, "--help"])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`countersign ${name}`),
    });
  });

  it.each([
    [[], "Name a command"],
    [["aply"], 'Did you mean "apply"?'],
    [["init", "--force"], "Unknown option '--force'"],
    [["apply"], "Name the file"],
    [["apply", "absent.yaml"], "There is no file absent.yaml"],
    [["serve", "--port", "http"], "--port must be a number"],
    [["keys", "new", "ci", "--role", "approver"], "--principal is required for an approver key"],
    [["tenants", "new", "Acme"], "ID must be 1 to 63 lower-case letters"],
  ])("exits with 2 for %j", async (args, cause) => {
    expect(await runCli(args)).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(cause) });
  });

  it("gives its error as JSON with --json", async () => {
    const { code, stdout } = await runCli(["keys", "--json"]);
    expect([code, JSON.parse(stdout)]).toEqual([1, { error: { code: "no_service", message: expect.any(String) } }]);
  });

  it("points to the example's folder when the default one leads nowhere", async () => {
    const env = { XDG_STATE_HOME: temporaryFolder() };
    const keep = (name, credentials) => {
      mkdirSync(join(env.XDG_STATE_HOME, name), { recursive: true });
      writeFileSync(join(env.XDG_STATE_HOME, name, "credentials.json"), JSON.stringify(credentials));
    };
    const complaint = async (...args) => (await runCli(["keys", ...args], { env })).stderr;
    const hint = `For the example's server, add --data ${join(env.XDG_STATE_HOME, "countersign-example")}\n`;
    expect(await complaint()).not.toContain("example");

    keep("countersign-example", server.credentials);
    expect(await complaint()).toContain(hint);
    expect(await complaint("--data", temporaryFolder())).not.toContain("example");

    // Both servers take the same port by default, so the example's may be sent the other's key.
    keep("countersign", { ...server.credentials, keys: { admin: "cs1k.local.key_1-1.other" } });
    expect(await complaint()).toContain(hint);
  });

  it("never sends the local key to an address from the environment", async () => {
    const result = await runCli(["keys", "--data", server.data], { env: { COUNTERSIGN_URL: server.url } });
    expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining("COUNTERSIGN_KEY is not set") });
  });

  it("says which key it needs", async () => {
    const env = { COUNTERSIGN_URL: server.url, COUNTERSIGN_KEY: server.credentials.keys.host };
    expect(await runCli(["keys"], { env })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("needs the admin key"),
    });
  });
});

it("init writes the starter, and never overwrites", async () => {
  const cwd = temporaryFolder();
  const file = join(cwd, "countersign.yaml");
  expect(await runCli(["init"], { cwd })).toMatchObject({ code: 0 });
  expect(readFileSync(file, "utf8")).toContain(STARTER);

  writeFileSync(file, "mine");
  expect(await runCli(["init"], { cwd })).toMatchObject({ code: 1, stderr: expect.stringContaining("already exists") });
  expect(readFileSync(file, "utf8")).toBe("mine");
});

describe("apply", () => {
  let tenants = 0;

  /** A tenant of the test's own, with the starter as release 1 unless it is to be empty. */
  async function tenant({ empty = false } = {}) {
    const { admin_key: key } = await server.as("root").createTenant({ id: `apply-${++tenants}` });
    const [admin, cwd] = [server.as("admin", { key }), temporaryFolder()];
    const apply = (text: string, ...args: string[]) => {
      writeFileSync(join(cwd, "c.yaml"), text);
      return runCli(["apply", "c.yaml", ...args], { cwd, env: { COUNTERSIGN_URL: server.url, COUNTERSIGN_KEY: key } });
    };
    if (!empty) await admin.publish(readConfiguration(STARTER_FILE).configuration);
    return { admin, apply };
  }

  it("publishes a configuration, and nothing for another layout of the same", async () => {
    const { apply } = await tenant({ empty: true });
    expect((await apply(STARTER)).stdout).toMatch(/^\+ tool payments\.balance$.*^Published release 1\.$/ms);
    const { tools, ...rest } = readConfiguration(STARTER_FILE).configuration;
    const { stdout } = await apply(JSON.stringify({ ...rest, tools: tools.toReversed() }));
    expect(stdout).toBe("Nothing changed: release 1 already matches c.yaml.\n");
  });

  it("shows each change by tool and rule, with hidden characters made visible, and --dry-run stops there", async () => {
    const { admin, apply } = await tenant();
    const changed = STARTER.replace("Send money to an account.", '"Send\\e[2K\\u202e money."')
      .replace("> 100 ", "> 200 ")
      .replace(/ {4}- id: transfer-cap.*/s, "  authorization_ttl: 30s\n");
    expect((await apply(changed, "--dry-run")).stdout.split("\n")).toEqual([
      "~ tool payments.transfer",
      '    - description: "Send money to an account."',
      '    + description: "Send\\u001b[2K\\u202e money."',
      "~ rule large-transfer",
      '    - when/expr: "args.amount > 100"',
      '    + when/expr: "args.amount > 200"',
      "- rule transfer-cap",
      "+ setting authorization_ttl",
      '    "30s"',
      "Dry run: nothing was published.",
      "",
    ]);
    expect((await admin.listReleases()).items).toHaveLength(1);
    expect(JSON.parse((await apply(changed, "--json")).stdout)).toMatchObject({ published: true, release: 2 });
  });

  it("warns that a changed tool is denied in open sessions, and says the way through", async () => {
    const { apply } = await tenant();
    const reworded = await apply(STARTER.replace("Send money to an account.", "Send money."), "--dry-run");
    expect(reworded.stderr).toMatch(/definition of payments\.transfer changes.*Renewing with the same intent keeps/);
    expect((await apply(STARTER.replace("> 100 ", "> 50 "), "--dry-run")).stderr).toBe("");
  });

  it("keeps a 64-bit integer exact, and compares with the release that was rolled back to", async () => {
    const { admin, apply } = await tenant();
    const withConstant = `${STARTER}  constants: { owner: 9007199254740993 }\n`;
    await apply(withConstant);
    expect((await admin.getPolicy()).constants).toEqual({ owner: 9007199254740993n });
    expect((await apply(withConstant)).stdout).toContain("Nothing changed: release 2");
    await admin.activateRelease(1);
    expect((await apply(STARTER)).stdout).toContain("Nothing changed: release 1");
  });

  it("shows the one name that leaves a long list, and says when it undoes a rollback", async () => {
    const { admin, apply } = await tenant();
    const vendors = Array.from({ length: 120 }, (_, n) => `vendor_${n}`);
    const listing = (names) => `${STARTER}  constants: { vendors: [${names}], text: "${names.join(" ")}" }\n`;
    await apply(listing(vendors));
    const { stdout, stderr } = await apply(listing(vendors.toSpliced(97, 1)));
    expect(stdout.split("\n").filter((line) => !/^ {4}[-+] text/.test(line))).toEqual([
      "~ setting constants",
      '    - vendors/97: "vendor_97"',
      "    ~ text: …_94 vendor_95 vendor_96 [-vendor_97 -]vendor_98 vendor_99 vend…",
      "Published release 3.",
      "",
    ]);
    expect(stderr).toBe("");
    await admin.activateRelease(1);
    expect((await apply(listing(vendors), "--dry-run")).stderr).toContain("rolled back from release 3 to release 1");
  });

  it("does not publish over a release that it has not shown", async () => {
    const { admin } = await tenant();
    const empty = { tools: [], policy: { rules: [] } };
    await admin.publish(empty);
    const plan = await planRelease(admin, readConfiguration(STARTER_FILE));
    await admin.publish({ ...empty, capabilities: ["theirs"] });
    await expect(plan.publish?.()).rejects.toMatchObject({ code: "release_changed" });
  });

  it("names the line of a fault, with no server", async () => {
    const cwd = temporaryFolder();
    writeFileSync(join(cwd, "c.yaml"), STARTER.replace("tools: [payments.transfer]", "tools: [payments.tranfser]"));
    const { code, stdout, stderr } = await runCli(["apply", "c.yaml", "--json"], { cwd });
    expect([code, stderr]).toEqual([1, expect.stringMatching(/c\.yaml:41:15: error: .*"payments\.transfer"/)]);
    expect(JSON.parse(stdout).error.errors).toMatchObject([{ file: "c.yaml", line: 41, column: 15 }]);
  });
});

it("serve --config says so when its file undoes a rollback", async () => {
  const data = temporaryFolder();
  const first = await Server.start({ data });
  const admin = first.as("admin");
  await admin.publish({ tools: [], policy: { rules: [] } });
  await admin.publish(readConfiguration(STARTER_FILE).configuration);
  await admin.activateRelease(1);
  await first.stop();

  const child = spawnCli(["serve", "--json", "--port", "0", "--data", data, "--config", STARTER_FILE]);
  onTestFinished(() => killGroup(child));
  const warned = text(child.stderr);
  expect(JSON.parse(await outputUntil(child, "\n"))).toMatchObject({ release: 3, undid_rollback: { from: 2, to: 1 } });
  child.kill("SIGTERM");
  expect(await warned).toMatch(/rolled back from release 2 to release 1.*\/console\/releases\/1/s);
});

it("webhooks calls one whose attempts fail failing", async () => {
  const { admin_key: key } = await server.as("root").createTenant({ id: "failing" });
  const url = `${server.url}/nowhere`;
  await server.as("admin", { key }).createWebhook({ kind: "standard", url, events: ["audit.checkpoint"] });
  const env = { COUNTERSIGN_URL: server.url, COUNTERSIGN_KEY: key };
  await eventually(async () => expect((await runCli(["webhooks"], { env })).stdout).toMatch(/standard +failing /));
});

it("keys makes a key that works until it is revoked, and lists it without its credential", async () => {
  const key = (await local("keys", "new", "agent\x1b[31m\nforged", "--role", "host,executor")).stdout.trim();
  const open = () => server.as("host", { key }).openSession({ subject: { id: "ada" }, intent: EVERYTHING });
  await open();

  const { stdout } = await local("keys");
  const [, id = ""] = /^(key_\w+) +agent\\u001b\[31m\\u000aforged +host,executor/m.exec(stdout) ?? [];
  expect(stdout).not.toContain(key);
  expect(JSON.parse((await local("keys", "revoke", id, "--json")).stdout)).toMatchObject({ id });
  await expect(open()).rejects.toMatchObject({ code: "unauthenticated" });
});

it("tenants makes a tenant once, and lists it", async () => {
  const { admin_key: key } = JSON.parse((await local("tenants", "new", "acme", "--json")).stdout);
  expect((await server.as("admin", { key }).listKeys()).items).toMatchObject([{ roles: ["admin"] }]);
  const another = (await local("tenants", "admin-key", "acme")).stdout.trim();
  expect((await server.as("admin", { key: another }).listKeys()).items).toHaveLength(2);
  expect(await local("tenants", "new", "acme")).toMatchObject({ code: 1, stdout: "" });
  expect((await local("tenants", "list")).stdout).toMatch(/^acme +\d{4}-/m);
});

it("demo tells the whole story, and leaves nothing behind", async () => {
  const folder = temporaryFolder();
  const { code, stdout, stderr } = await runCli(["demo"], { cwd: folder, env: { TMPDIR: folder } });
  expect([code, stderr]).toEqual([0, ""]);
  expect([...stdout.matchAll(/→ (\w+)/g)].map(([, answer]) => answer).join(" ")).toBe(
    "allow consumed deny confirm approved allow binding_mismatch consumed already_consumed linked",
  );
  expect(stdout).toMatch(/call\.deny +huge +transfer-cap/);
  expect(readdirSync(folder)).toEqual([]);
});

it("says how to start a server that is not running", async () => {
  await server.kill();
  expect(await local("keys")).toMatchObject({
    code: 1,
    stderr: `countersign: The service is not running at ${server.url}. Start it with \`countersign serve --data ${server.data}\`.\n`,
  });
});
