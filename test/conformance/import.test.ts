import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { readConfiguration } from "../../src/cli/configuration/file.ts";
import { runCli, Server, temporaryFolder } from "../e2e/server.ts";
import { dataPath } from "./data.ts";

const listsIn = (folder: string) => readdirSync(dataPath(folder)).map((name) => `${folder}/${name}`);
const LISTS = [...listsIn("mcp-tools"), ...listsIn("remote-tools"), "tau-retail/tools.json"];

let server: Server;
beforeAll(async () => {
  server = await Server.start();
});
afterAll(() => server.stop());

test.each(LISTS)("every tool of %s is drafted and published unmodified, and stays so", async (name) => {
  const saved = JSON.parse(readFileSync(dataPath(name), "utf8"));
  const listed: { name: string; description: string; inputSchema: object }[] = saved.tools ?? saved;
  const file = join(temporaryFolder(), "countersign.yaml");
  const { stdout: draft } = await runCli(["import", dataPath(name)]);
  writeFileSync(file, draft);

  const admin = server.as("admin");
  const { warnings, registry_version } = await admin.publish(readConfiguration(file).configuration);
  const { tools } = await admin.getRegistry(registry_version);
  const upstream = (all: { name: string; description?: string; inputSchema: object }[]) =>
    new Map(all.map(({ name, description, inputSchema }) => [name, { description, inputSchema }]));
  expect(upstream(tools)).toEqual(upstream(listed));
  // Each list replaces the one before it.
  expect(warnings.filter(({ code }) => code !== "tools_removed")).toEqual([]);

  const again = await runCli(["import", dataPath(name), "--into", file, "--json"]);
  expect(JSON.parse(again.stdout)).toEqual({ written: false, changes: [], gone: [], covered: [], skipped: [] });
  expect(readFileSync(file, "utf8")).toBe(draft);
});
