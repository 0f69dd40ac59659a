import { spawnSync } from "node:child_process";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { expect, it, onTestFinished } from "vitest";
import { parse } from "yaml";
import { readConfiguration } from "../../src/cli/configuration/file.ts";
import { runTestFiles } from "../../src/cli/configuration/test-files.ts";
import { CLAUDE_CODE_FILE, HOOK_FILE } from "../../src/cli/package-files.ts";
import { blocksOf } from "../repository.ts";
import { newProject } from "./hook.ts";
import { killGroup, outputUntil, runCli, spawnCli } from "./server.ts";

const PAGE = "docs/claude-code.md";

it("guards a project by the commands and the settings on the page", async () => {
  const { root, env, admin, event, verdict } = await newProject(null);
  const [install, serve, watch] = blocksOf(PAGE, "sh").map((line) =>
    line.replace("npx countersign", "").trim().split(" "),
  );
  expect(await runCli(install, { cwd: root })).toMatchObject({ code: 0 });
  // The shared server stands in for a new one.
  expect(serve).toEqual(["serve", "--config", "countersign.yaml"]);
  await admin.publish(parse(readFileSync(join(root, "countersign.yaml"), "utf8"), { merge: true }));

  const settings = JSON.parse(readFileSync(join(root, ".claude/settings.local.json"), "utf8"));
  expect(JSON.parse((await runCli(["hook", "claude-code", "--settings"])).stdout)).toEqual(settings);
  const shown = blocksOf(PAGE, "json")[0].replace("/app/node_modules/countersign/dist/cli/hook.cjs", HOOK_FILE);
  expect(settings.hooks.PreToolUse[0].hooks).toEqual([JSON.parse(shown)]);

  const fire = (input, variables = {}) =>
    spawnSync(settings.hooks[input.hook_event_name][0].hooks[0].command, {
      shell: true,
      input: JSON.stringify(input),
      env: { PATH: process.env.PATH, ...env, ...variables },
      encoding: "utf8",
    });
  const read = event("Read", { file_path: "a.ts" });
  const after = { ...read, hook_event_name: "PostToolUse" };

  // Node's `fetch` takes about as long to load as Node does.
  const probe = join(root, "probe.cjs");
  writeFileSync(probe, 'process.on("exit", () => console.error(process.moduleLoadList.join()));');
  const { stdout, stderr: loaded } = fire(read, { NODE_OPTIONS: `--require "${probe}"` });
  expect(stdout).toBe("{}\n");
  expect(loaded).toContain("_http_client");
  expect(loaded).not.toContain("undici");

  expect(loaded).not.toContain("webcrypto");
  expect(fire(event("Bash", { command: "cat .env" })).stdout).toContain('"permissionDecision":"deny"');
  expect(fire(after)).toMatchObject({ status: 0, stdout: "{}\n" });
  expect([read, after].map((input) => fire(input, { PATH: root }).status)).toEqual([2, 0]);

  const { key } = await admin.createKey({ name: "me", roles: ["approver"], principal: "me" });
  const watching = spawnCli(watch, { env: { ...env, COUNTERSIGN_KEY: key } });
  onTestFinished(() => killGroup(watching));
  await Promise.all([outputUntil(watching, "npm test"), verdict(event("Bash", { command: "npm test" }))]);
});

it("puts its options in the settings, with a timeout that outlasts the wait", async () => {
  const { stdout } = await runCli(["hook", "claude-code", "--settings", "--wait", "300", "--subject", "Ada L"]);
  expect(JSON.parse(stdout).hooks.PreToolUse[0].hooks[0]).toMatchObject({
    command: expect.stringContaining("--wait=300 '--subject=Ada L' || exit 2"),
    timeout: 315,
  });
});

it("has a policy that passes its own tests, with no warning", () => {
  const file = readConfiguration(CLAUDE_CODE_FILE);
  expect(file.warnings).toEqual([]);
  expect(runTestFiles(CLAUDE_CODE_FILE, file)).toHaveLength(1);
});

it("starts without any library, schema or shell parser", async () => {
  const { metafile } = await build({
    entryPoints: ["src/cli/main.ts"],
    bundle: true,
    platform: "node",
    format: "esm",
    packages: "external",
    write: false,
    metafile: true,
  });
  const loaded = new Set(["src/cli/main.ts", "src/cli/commands/hook.ts"]);
  for (const file of loaded) {
    for (const { path, kind, external } of metafile.inputs[file]?.imports ?? []) {
      // An import of types alone is listed as an external file.
      if (kind === "import-statement" && !(external && path.startsWith("."))) loaded.add(path);
    }
  }
  expect(
    [...loaded].filter(
      (file) => !/^(src\/|node:|schemas\/(json|limits|removed-tools|media-types|edit-used)\.ts)/.test(file),
    ),
  ).toEqual([]);
  // What Node compiles for every tool call.
  expect(statSync(HOOK_FILE).size).toBeLessThan(120_000);
});
