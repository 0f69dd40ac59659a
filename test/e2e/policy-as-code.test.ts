import { createRequire } from "node:module";
import { Ajv } from "ajv";
import { afterAll, beforeAll, expect, it } from "vitest";
import { parse } from "yaml";
import { readConfiguration } from "../../src/cli/configuration/file.ts";
import { FILES, project, WITH_ENVIRONMENTS } from "./policy-files.ts";
import { Server } from "./server.ts";

let server: Server;
beforeAll(async () => {
  server = await Server.start();
});
afterAll(() => server.stop());

let tenants = 0;
async function tenant() {
  const { admin_key: key } = await server.as("root").createTenant({ id: `code-${++tenants}` });
  return { admin: server.as("admin", { key }), env: { COUNTERSIGN_URL: server.url, COUNTERSIGN_KEY: key } };
}

const EXTRA = { name: "payments.void", inputSchema: { type: "object" }, capabilities: ["data.write"], effect: "write" };
const INVARIANTS = [{ id: "asks", when: { expr: "args.amount > 500" }, never: ["allow"] }];

it("apply publishes one environment, and --check compares it with an auditor's key", async () => {
  const { admin, env } = await tenant();
  const files = { "countersign.yaml": WITH_ENVIRONMENTS, "rules/i.yaml": JSON.stringify({ invariants: INVARIANTS }) };
  const { key } = await admin.createKey({ name: "ci", roles: ["auditor"] });
  const check = (...args) =>
    project(files, { ...env, COUNTERSIGN_KEY: key }).run("apply", "countersign.yaml", "--check", "--env", ...args);
  const { run } = project(files, env);

  expect(await run("apply", "countersign.yaml")).toMatchObject({ code: 2, stderr: expect.stringContaining("--env") });
  expect(await check("production")).toMatchObject({ code: 1, stdout: expect.stringContaining("No release") });
  expect((await run("apply", "countersign.yaml", "--env", "production")).stdout).toContain("release 1 for production");
  expect(await check("production")).toMatchObject({ code: 0, stderr: "" });
  const { code, stdout } = await check("staging", "--json");
  expect([code, JSON.parse(stdout)]).toMatchObject([
    1,
    { differs: true, release: 1, changes: [{ name: "constants" }] },
  ]);
  expect((await admin.listReleases()).items).toHaveLength(1);
});

it("the service refuses what only the command line resolves, and invariants change no release", async () => {
  const { admin } = await tenant();
  const { configuration } = readConfiguration(project().path);
  for (const [field, value] of Object.entries({ include: ["deny.yaml"], environments: { a: {} } })) {
    await expect(admin.publish({ ...configuration, [field]: value })).rejects.toMatchObject({
      message: expect.stringContaining("countersign apply"),
      problem: { errors: [{ code: `unresolved_${field}`, path: `/${field}` }] },
    });
  }
  expect(await admin.publish(configuration)).toMatchObject({ release: 1 });
  const again = await admin.publish({ ...configuration, invariants: INVARIANTS });
  expect(again).toMatchObject({ release: 2, policy_version: 1, registry_version: 1 });
});

it("publish and apply name the tools that they remove, and can refuse to", async () => {
  const { admin, env } = await tenant();
  const { path, run } = project({}, env);
  const { configuration } = readConfiguration(path);
  const more = { ...configuration, tools: [...configuration.tools, EXTRA] };
  expect(await admin.publish(more, { keepTools: true })).not.toHaveProperty("removed_tools");

  const named = expect.stringContaining("removes 1 tool of the active release: payments.void.");
  await expect(admin.publish(configuration, { keepTools: true })).rejects.toMatchObject({
    code: "tools_removed",
    message: named,
  });
  expect(await run("apply", "countersign.yaml", "--keep-tools")).toMatchObject({ code: 1, stderr: named });
  expect(await run("apply", "countersign.yaml", "--dry-run")).toMatchObject({ code: 0, stderr: named });
  expect(await admin.publish(configuration)).toMatchObject({
    release: 2,
    removed_tools: ["payments.void"],
    warnings: [{ code: "tools_removed", message: named }],
  });
});

it("replay --against shows a manager's rule that now asks the subject, and not one that was only renamed", async () => {
  const rules = FILES["rules/payments.yaml"];
  const calls = [50, 900]
    .map((amount) => JSON.stringify({ tool: "payments.transfer", arguments: { amount } }))
    .join("\n");
  const old = project().path;
  const replay = (text, ...args) =>
    project({ "calls.jsonl": calls, "rules/payments.yaml": text }).run(
      ...["replay", "calls.jsonl", "--config", "countersign.yaml", "--against", old, ...args],
    );
  const loosened = rules.replace("{ groups: [managers] }", "subject");

  const { code, stdout } = await replay(loosened);
  expect([code, stdout.split("\n")[0]]).toEqual([
    1,
    "calls.jsonl:2: payments.transfer: confirm (large-transfer: 1 of managers, each time) -> confirm (large-transfer: the subject, each time) [weaker: another audience]",
  ]);
  expect(stdout).toContain("1 outcome would change");
  expect(JSON.parse((await replay(loosened, "--json")).stdout).changes).toMatchObject([
    {
      outcome: "confirm",
      requirements: [{ from: "subject" }],
      was: { outcome: "confirm", requirements: [{ from: { groups: ["managers"] } }] },
      weaker: ["other_audience"],
    },
  ]);
  expect((await replay(rules.replace("{ from:", "{ count: 2, from:"))).stdout).toContain("[stricter]");
  expect((await replay(rules.replace("large-transfer", "big"))).code).toBe(0);
});

it("import --into updates a tool in its own file, and puts a new one beside it", async () => {
  const [transfer] = parse(FILES["tools/payments.yaml"]).tools;
  const tools = [
    { name: "transfer", description: "Sends.", inputSchema: transfer.inputSchema },
    { name: "void", inputSchema: { type: "object" } },
  ];
  const { run, read } = project({ "countersign.yaml": WITH_ENVIRONMENTS, "list.json": JSON.stringify({ tools }) });
  expect(await run("import", "list.json", "--prefix", "payments.", "--into", "countersign.yaml")).toMatchObject({
    code: 0,
  });
  expect(parse(read("tools/payments.yaml")).tools).toMatchObject([
    { description: "Sends." },
    { name: "payments.void" },
  ]);
  expect(read("rules/payments.yaml")).toBe(FILES["rules/payments.yaml"]);
  expect((await run("check")).stdout).toMatch(/2 tools.*It includes 2 files.\nIt was checked for staging, production/s);
});

it("the editors' schema accepts each file", () => {
  const schema = createRequire(import.meta.url)("countersign/configuration.schema.json");
  const validate = new Ajv({ validateFormats: false }).compile(schema);
  expect([...Object.values(FILES), WITH_ENVIRONMENTS].filter((text) => !validate(parse(text)))).toEqual([]);
  expect(validate({ include: "a.yaml" })).toBe(false);
});
