/** The settings entry that runs the hook, and putting it into a project. */
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { parseJson } from "../../lang/json/parse.ts";
import { Failure } from "../command.ts";
import { writeTemplate } from "../commands/init.ts";
import { readText } from "../configuration/document.ts";
import { CLAUDE_CODE_FILE, HOOK_FILE } from "../package-files.ts";
import { printResult, shellWord } from "../terminal.ts";
import { deadlineSeconds, readHookOptions, spellOptions } from "./options.ts";
import { memberAt, readJsonFile, settingsFiles, textsIn } from "./settings.ts";

/** For each event, the hook's group. Its paths are absolute, since a hook runs wherever the agent has gone. */
export function settingsFor(args: string[]): { hooks: Record<string, JsonObject[]> } {
  const words = [HOOK_FILE, "claude-code", ...spellOptions(args)];
  // The shell answers for a process that could not start or was killed. But on Windows it may be PowerShell, where
  // `|| exit 2` ends with 1 and the tool runs.
  const command = (ifFailed: number): JsonObject =>
    process.platform === "win32"
      ? { command: "node", args: words }
      : { command: `node ${words.map(shellWord).join(" ")} || exit ${ifFailed}` };
  // Claude Code's clock runs out after the hook's.
  const group = (matcher: string, ifFailed: number, wait: number, more?: JsonObject) => [
    { matcher, hooks: [{ type: "command", ...command(ifFailed), timeout: deadlineSeconds(wait) + 5, ...more }] },
  ];
  return {
    hooks: {
      PreToolUse: group("*", 2, readHookOptions(args).wait, { onFailure: "block" }),
      PostToolUse: group("*", 0, 0),
      PostToolUseFailure: group("*", 0, 0),
      SessionStart: group("fork", 0, 0),
      DirectoryAdded: group("*", 0, 0),
    },
  };
}

/** Writes the policy unless there is one, and merges the hook into the settings. Nothing is written if they are damaged. */
export function install(args: string[]): void {
  const { workspace: project = process.cwd(), data } = readHookOptions(args);
  const [user, shared, local] = settingsFiles(project);
  const policy = join(project, "countersign.yaml");
  const shown = (file: string) => (file.startsWith(project) ? relative(".", file) : file);

  const text = existsSync(local) ? readText(local, SETTINGS) : "";
  const before = parseSettings(text, shown(local));
  const after = withHooks(before, settingsFor(args).hooks, shown(local));
  const isUnchanged = JSON.stringify(after) === JSON.stringify(before);
  const hasPolicy = existsSync(policy);
  if (!hasPolicy) writeTemplate(policy, CLAUDE_CODE_FILE);
  if (!isUnchanged) {
    mkdirSync(dirname(local), { recursive: true });
    writeFileSync(local, formatLike(text, after));
  }

  const change = isUnchanged ? "unchanged" : hasOwnHook(before) ? "updated" : "added";
  const files = [local, shared, user].map((file) => ({ name: shown(file), settings: readJsonFile(file) }));
  const disabling = files.find(({ settings }) => memberAt(settings, "disableAllHooks") !== undefined);
  const warnings = files
    .slice(1)
    .filter(({ settings }) => hasOwnHook(settings))
    .map(({ name }) => `${name} has the hook too. Remove one of the two, or each call may be denied as a replay.`);
  if (memberAt(disabling?.settings, "disableAllHooks") === true) {
    warnings.push(`${disabling?.name} sets disableAllHooks, so the hook will not run.`);
  }

  const folder = data === undefined ? "" : ` --data ${shellWord(data)}`;
  const result = {
    policy: { file: policy, change: hasPolicy ? "unchanged" : "added" },
    settings: { file: local, change },
    warnings,
  };
  printResult({ json: args.includes("--json") }, result, [
    hasPolicy
      ? `Kept ${shown(policy)}. A tool that it does not register is left to Claude Code's own prompt.`
      : `Wrote ${shown(policy)}, a policy for Claude Code's tools.`,
    {
      added: `Added the hook to ${shown(local)}.`,
      updated: `Replaced the hook in ${shown(local)}.`,
      unchanged: `${shown(local)} has the hook already.`,
    }[change],
    ...warnings.map((warning) => `Warning: ${warning}`),
    "",
    "Every tool call is blocked unless the service runs. Start it, and answer questions in its console:",
    "",
    `  npx countersign serve --config ${shellWord(shown(policy))}${folder}`,
  ]);
}

const SETTINGS = { code: "invalid_settings", ifAbsent: "", ifFolder: "It should be Claude Code's settings." };

function damaged(file: string, fault: string): Failure {
  return new Failure(SETTINGS.code, `Nothing was changed. ${file} ${fault}`);
}

function parseSettings(text: string, file: string): JsonObject {
  if (text.trim() === "") return {};
  // Strictly first, since writing the file again would drop one of two equal keys.
  const parsed = parseJson(text);
  if (!parsed.ok) throw damaged(file, `is not plain JSON, with no comment or trailing comma. ${parsed.error.message}`);
  if (!isJsonObject(parsed.value)) throw damaged(file, "must hold an object.");
  return JSON.parse(text);
}

/** The settings with these groups in place of the hook's earlier ones. Everything else stays, in its order. */
function withHooks(settings: JsonObject, own: Record<string, JsonObject[]>, file: string): JsonObject {
  const hooks = settings.hooks ?? {};
  if (!isJsonObject(hooks)) throw damaged(file, 'must have an object as its "hooks".');
  const merged = Object.entries(own).map(([event, added]) => {
    const groups = hooks[event] ?? [];
    if (!Array.isArray(groups)) throw damaged(file, `must have a list as its "hooks.${event}".`);
    const isInPlace = groups.some((group) => JSON.stringify([group]) === JSON.stringify(added));
    const isAlone = groups.flatMap(handlersOf).filter(isOwnHandler).length === 1;
    return [event, isInPlace && isAlone ? groups : [...groups.flatMap(withoutOwnHandlers), ...added]];
  });
  return { ...settings, hooks: { ...hooks, ...Object.fromEntries(merged) } };
}

function withoutOwnHandlers(group: Json): Json[] {
  if (!isJsonObject(group) || !handlersOf(group).some(isOwnHandler)) return [group];
  const others = handlersOf(group).filter((handler) => !isOwnHandler(handler));
  return others.length > 0 ? [{ ...group, hooks: others }] : [];
}

function handlersOf(group: Json): readonly Json[] {
  const handlers = memberAt(group, "hooks");
  return Array.isArray(handlers) ? handlers : [];
}

function hasOwnHook(settings: Json | undefined): boolean {
  const groups = memberAt(settings, "hooks", "PreToolUse");
  return Array.isArray(groups) && groups.flatMap(handlersOf).some(isOwnHandler);
}

/** In either form, and wherever the package lay at the time. */
function isOwnHandler(handler: Json): boolean {
  const line = [memberAt(handler, "command"), ...textsIn(memberAt(handler, "args"))].join(" ");
  return /(\bcli[/\\]hook\.cjs['"]?|\bcountersign(@\S+)? hook) claude-code\b/.test(line);
}

/** Keeps the file's indentation and line ends, so that a diff shows only the hook. */
function formatLike(original: string, settings: JsonObject): string {
  const text = `${JSON.stringify(settings, null, /^[ \t]+(?=")/m.exec(original)?.[0] ?? 2)}\n`;
  return original.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text;
}
