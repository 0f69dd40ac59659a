/** Reads the permissions in a settings file of Claude Code. */
import { homedir } from "node:os";
import { basename, dirname, join, resolve, sep } from "node:path";
import * as v from "valibot";
import type { ToolDeclaration } from "../../../schemas/configuration.ts";
import { isJsonObject, type Json } from "../../../schemas/json.ts";
import { LIMITS, pastLimit } from "../../../schemas/limits.ts";
import type { ResourcePredicate } from "../../../schemas/resources.ts";
import { matchesName } from "../../core/authority/scope.ts";
import { readFormat } from "../../core/format.ts";
import { deriveResources } from "../../core/resources/derive.ts";
import { compileResourceTest } from "../../core/resources/match.ts";
import { Failure } from "../command.ts";
import { type Places, sampleLine } from "./permission-patterns.ts";

const Entries = v.optional(
  v.pipe(v.array(v.string()), v.maxLength(LIMITS.rule_patterns, pastLimit("rule_patterns"))),
  [],
);

const Settings = v.object({
  permissions: v.looseObject({ allow: Entries, ask: Entries, deny: Entries }),
});

export type Permissions = v.InferOutput<typeof Settings>["permissions"];

/** An entry that does not hold here exactly as it does in Claude Code. */
export interface PermissionNote {
  /** The key of `permissions` that it is under. */
  readonly list: string;
  readonly entry: string;
  /** Whether any of it was carried over. */
  readonly carried: boolean;
  readonly message: string;
}

/** `Tool` or `Tool(specifier)`. */
export interface Entry {
  readonly tool: string;
  readonly specifier: string | undefined;
}

export function isSettings(file: string, saved: Json): boolean {
  if (!isJsonObject(saved) || saved.tools !== undefined) return false;
  return saved.permissions !== undefined || /settings(\.local)?\.json$/.test(file);
}

/** @throws Failure if there are none, or if a list is malformed: to go on without it would drop its denials. */
export function readPermissions(file: string, saved: Json): Permissions {
  const read = readFormat(Settings, saved);
  if (read.ok) return read.value.permissions;
  const [{ path, message }] = read.errors;
  throw new Failure("invalid_settings", `${file}: ${path.slice(1)} ${message}`);
}

/** A file is taken for a project's settings, unless it lies in the user's own `.claude`. */
export function placesOf(file: string): Places {
  const slashed = (path: string) => path.replaceAll(sep, "/");
  const folder = dirname(resolve(file));
  const isUsers = folder === resolve(process.env.CLAUDE_CONFIG_DIR || join(homedir(), ".claude"));
  const project = basename(folder) === ".claude" && !isUsers ? dirname(folder) : process.cwd();
  return { home: slashed(homedir()), project: slashed(project), anchor: isUsers ? slashed(folder) : undefined };
}

export const MALFORMED = "It is neither Tool nor Tool(specifier), so Claude Code skips it too.";

export function readEntry(text: string): Entry | undefined {
  const [, tool, specifier] = /^([\w.*-]+)(?:\((.*)\))?$/s.exec(text.trim()) ?? [];
  if (tool === undefined) return undefined;
  return { tool, specifier: specifier?.trim() === "*" ? undefined : specifier?.trim() };
}

/** The tools that an entry for another one governs too. */
const ALSO_GOVERNED = new Map([
  ["Bash", ["Monitor"]],
  ["Read", ["NotebookRead", "Grep"]],
  ["Edit", ["MultiEdit", "Write", "NotebookEdit"]],
  ["Agent", ["Task"]],
  ["Task", ["Agent"]],
]);

/** The registered tools that an entry's name stands for. As for the hook, an MCP tool's name starts with its server's. */
export function toolsNamed(name: string, declared: readonly ToolDeclaration[], restricts: boolean): string[] {
  const matching = (patterns: readonly string[]) =>
    declared.map((tool) => tool.name).filter((each) => patterns.some((pattern) => matchesName(pattern, each)));
  const [, server, tool = "*"] = /^mcp__(.+?)(?:__(.+))?$/.exec(name) ?? [];
  if (server === undefined) return matching([name, ...(ALSO_GOVERNED.get(name) ?? [])]);
  // Every tool with a prefix may be any server's.
  if (server === "*" && tool === "*") return matching([name, "*.*", "*_*", "*-*"]);

  const isOne = !tool.includes("*");
  // `git_*` would also take in the tools of a server called `git_hub`.
  const separators = restricts || isOne ? [".", "__", "_", "-"] : [".", "__"];
  const found = matching([`mcp__${server}__${tool}`, ...separators.map((separator) => server + separator + tool)]);
  // The server may have been imported under another prefix, or none.
  return found.length === 0 && restricts && isOne ? matching([tool, `*.${tool}`]) : found;
}

export function whyUnregistered(name: string): string {
  const server = /^mcp__([^*]+?)(__|$)/.exec(name)?.[1];
  const advice = server ? ` Import its server with --prefix "${server}.", and then these settings again.` : "";
  return `No such tool is registered.${advice}`;
}

/** Whether a test of commands is true of a line that the specifier matches, as the registered Bash reads it. */
export function matchesSample(
  test: ResourcePredicate,
  specifier: string,
  declared: readonly ToolDeclaration[],
): boolean {
  const { resources = [] } = declared.find(({ name }) => name === "Bash") ?? {};
  const workspace = { root: "/workspace" };
  const derived = deriveResources(resources, { command: sampleLine(specifier) }, { workspace, cwd: undefined });
  return !("denied" in derived) && compileResourceTest(test)(derived.resources, workspace) === true;
}
