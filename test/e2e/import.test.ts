import { lstatSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { shopServer } from "./import-server.ts";
import { runCli, temporaryFolder } from "./server.ts";

test.concurrent.each(["current", "legacy"] as const)(
  "a %s server is listed, without our key, and ended",
  async (manner) => {
    const env = { COUNTERSIGN_KEY: "ours", SHOP_TOKEN: "theirs" };
    const { code, stdout, stderr } = await runCli(["import", "--prefix", "shop.", "--", ...shopServer(manner)], {
      env,
    });
    expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringContaining("Skipped shop.bare") });
    expect(stderr).toContain("refund: an integer past 2^53");
    const { tools } = parse(stdout);
    expect(tools).toMatchObject([{ name: "shop.get_order" }, { name: "shop.refund" }]);
    const { pid, ...seen } = JSON.parse(tools[0].description);
    expect(seen).toEqual({ token: "theirs" });
    expect(() => process.kill(pid, 0)).toThrow("ESRCH");
  },
);

test.concurrent.each([
  ["crashes", ["--", process.execPath, "-e", 'console.error("No \\x1b[2Jtoken")'], "| No \\u001b[2Jtoken"],
  ["never answers", ["--timeout", "0.5", "--", ...shopServer("silent")], "no answer in 0.5 s"],
  ["never ends its list", ["--", ...shopServer("endless")], "more than 200 pages"],
])("a server that %s fails with the cause", async (_, args, cause) => {
  expect(await runCli(["import", ...args])).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining(cause) });
});

test("--into shows a change, writes it through a link, and says that it broke the checks", async () => {
  const cwd = temporaryFolder();
  const list = (argument: string) => {
    const inputSchema = { properties: { [argument]: { type: "string", format: "path" } } };
    writeFileSync(join(cwd, "tools.json"), JSON.stringify([{ name: "open", inputSchema }]));
  };
  const file = join(cwd, "real.yaml");
  list("path");
  const { stdout: draft } = await runCli(["import", "tools.json"], { cwd });
  writeFileSync(file, draft, { mode: 0o640 });
  symlinkSync(file, join(cwd, "link.yaml"));

  list("target");
  const into = ["import", "tools.json", "--into", "link.yaml"];
  const dry = await runCli([...into, "--dry-run", "--json"], { cwd });
  expect(JSON.parse(dry.stdout).error).toMatchObject({ written: false, changes: [{ name: "open" }] });
  expect(readFileSync(file, "utf8")).toBe(draft);

  expect(await runCli(into, { cwd })).toEqual({
    code: 1,
    stdout: expect.stringContaining("+ inputSchema/properties/target"),
    stderr: expect.stringContaining('no field "path"'),
  });
  expect(readFileSync(file, "utf8")).toContain("target:");
  expect(statSync(file).mode & 0o777).toBe(0o640);
  expect(lstatSync(join(cwd, "link.yaml")).isSymbolicLink()).toBe(true);
  expect(readdirSync(cwd).sort()).toEqual(["link.yaml", "real.yaml", "tools.json"]);
});

test("settings are added to the template, from one file and then another, with a report", async () => {
  const cwd = temporaryFolder();
  const save = (name: string, permissions: object) =>
    writeFileSync(join(cwd, name), `\uFEFF${JSON.stringify({ permissions }, null, 2).replaceAll("\n", "\r\n")}`);
  save("settings.json", { allow: ["Bash(make:*)", "Bash(a && b)"], deny: ["Bash(git push:*)"] });
  save("settings.local.json", { deny: ["Bash(make clean)"] });

  const { stdout, stderr } = await runCli(["import", "settings.json"], { cwd });
  expect(stderr).toContain("Not carried over: allow Bash(a && b)");
  expect(stderr).toContain("Carried over 2 of 3 permissions.");
  writeFileSync(join(cwd, "countersign.yaml"), stdout);
  const into = await runCli(["import", "settings.local.json", "--into", "countersign.yaml", "--json"], { cwd });
  expect(JSON.parse(into.stdout)).toMatchObject({ written: true, changes: [{ change: "added" }], notes: [] });

  const outcomes = { make: "allow", "make clean": "deny", "git push origin": "deny", cargo: "confirm" };
  const steps = Object.entries(outcomes).map(([command, expect]) => ({ tool: "Bash", arguments: { command }, expect }));
  const tests = { scenario: { workspace: { root: "/w" } }, tests: [{ name: "settings", steps }] };
  writeFileSync(join(cwd, "countersign.test.json"), JSON.stringify(tests));
  expect(await runCli(["check", "--strict"], { cwd })).toMatchObject({ code: 0, stderr: "" });
});

test("--into warns of a rule that does not reach a new tool", async () => {
  const cwd = temporaryFolder();
  const inputSchema = { properties: { path: { type: "string", format: "path" } } };
  const resources = [{ kind: "path", from: "/path", access: "read" }];
  const tools = [{ name: "Read", effect: "read", capabilities: ["fs.read"], resources, inputSchema }];
  const rules = [
    { id: "all", effect: "allow", tools: "*" },
    { id: "secrets", effect: "deny", tools: ["Read"], when: { resource: { kind: "path", any: ["**/.env"] } } },
  ];
  writeFileSync(join(cwd, "policy.json"), JSON.stringify({ tools, policy: { rules } }));
  writeFileSync(join(cwd, "tools.json"), JSON.stringify([{ name: "read_file", inputSchema }]));
  for (const args of [["import", "tools.json", "--into"], ["check"]]) {
    const { stderr } = await runCli([...args, "policy.json"], { cwd });
    expect(stderr).toContain("The rule secrets does not reach read_file");
  }
});
