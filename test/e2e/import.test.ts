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
