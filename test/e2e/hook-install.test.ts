import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { HOOK_FILE } from "../../src/cli/package-files.ts";
import { runCli, temporaryFolder } from "./server.ts";

function projectWith(settings: string) {
  const [root, home] = [temporaryFolder(), temporaryFolder()];
  const file = join(root, ".claude/settings.local.json");
  mkdirSync(join(root, ".claude"));
  writeFileSync(file, settings);
  const install = (...flags) =>
    runCli(["hook", "claude-code", "--install", ...flags], { cwd: root, env: { CLAUDE_CONFIG_DIR: home } });
  return { root, home, install, text: () => readFileSync(file, "utf8") };
}

it("merges into the settings as they were saved, replaces only its own entry, and says what it did", async () => {
  const lint = { type: "command", command: "lint" };
  const old = { type: "command", command: "node '/old place/dist/cli/hook.cjs' claude-code || exit 2" };
  const own = { permissions: { allow: ["Bash(ls:*)"] }, hooks: { PreToolUse: [{ hooks: [lint, old] }], Stop: [] } };
  const { root, install, text } = projectWith(`\ufeff${JSON.stringify(own, null, "\t").replaceAll("\n", "\r\n")}`);

  expect((await install("--wait", "300")).stdout).toMatch(/^Wrote countersign.yaml.*\nReplaced the hook in .claude/);
  expect(text()).toMatch(/^\{\r\n\t"permissions"/);
  expect(JSON.parse(text())).toMatchObject({
    permissions: own.permissions,
    hooks: { PreToolUse: [{ hooks: [lint] }, { hooks: [{ timeout: 315 }] }], Stop: [] },
  });

  const once = text();
  writeFileSync(join(root, "countersign.yaml"), "# Mine");
  expect((await install("--wait", "300")).stdout).toMatch(/^Kept countersign.yaml.*\n.* has the hook already/);
  expect([text(), readFileSync(join(root, "countersign.yaml"), "utf8")]).toEqual([once, "# Mine"]);
});

it.each([
  ['{"a": 1, // why\n}', "no comment"],
  ['{"a": 1, "a": 2}', "repeats a key"],
  ["[]", "must hold an object"],
  ['{"hooks": {"PostToolUse": {}}}', "hooks.PostToolUse"],
])("changes nothing if the settings are %j", async (settings, cause) => {
  const { root, install, text } = projectWith(settings);
  expect(await install()).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
  expect([text(), existsSync(join(root, "countersign.yaml"))]).toEqual([settings, false]);
});

it("warns of settings that would silence the hook or run it twice", async () => {
  const { home, install } = projectWith("");
  const { hooks } = JSON.parse((await runCli(["hook", "claude-code", "--settings"])).stdout);
  writeFileSync(join(home, "settings.json"), JSON.stringify({ disableAllHooks: true, hooks }));
  expect(JSON.parse((await install("--json")).stdout)).toMatchObject({
    settings: { change: "added" },
    warnings: [expect.stringContaining("has the hook too"), expect.stringContaining("disableAllHooks")],
  });
});

it("names no shell on Windows", async () => {
  const windows = join(temporaryFolder(), "windows.cjs");
  writeFileSync(windows, 'Object.defineProperty(process, "platform", { value: "win32" });');
  const env = { NODE_OPTIONS: `--require "${windows}"` };
  const { stdout } = await runCli(["hook", "claude-code", "--settings", "--subject", "Ada L"], { env });
  expect(JSON.parse(stdout).hooks.PreToolUse[0].hooks).toEqual([
    {
      type: "command",
      command: "node",
      args: [HOOK_FILE, "claude-code", "--subject=Ada L"],
      timeout: 60,
      onFailure: "block",
    },
  ]);
});
