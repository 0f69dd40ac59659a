/** The hook's command line. */
import { realpathSync } from "node:fs";
import { resolve } from "node:path";
import type { PermissionMode } from "../../../schemas/vocabulary.ts";
import { failedWith, readArgs, textOptions, WrongUse } from "../command.ts";
import { SERVICE_OPTIONS } from "../service.ts";
import { asInToolName } from "./mcp.ts";

/** With the margins below, the hook's timeout is one minute. */
export const DEFAULT_WAIT_SECONDS = 45;
const MOST_WAIT_SECONDS = 3600;

/** Spelt out here, because loading the schemas would slow every tool call. */
const MODES: Record<PermissionMode, true> = {
  "read-only": true,
  "workspace-write": true,
  prompt: true,
  allow: true,
  "danger-full-access": true,
};

const OPTIONS = {
  ...SERVICE_OPTIONS,
  ...textOptions("subject", "mode", "workspace", "wait"),
  "add-dir": { type: "string", multiple: true },
  "mcp-prefix": { type: "string", multiple: true },
  "deny-unregistered": { type: "boolean" },
  "fail-open": { type: "boolean" },
} as const;

/** `wait` is the seconds to wait for a person. */
export type HookOptions = Readonly<ReturnType<typeof readHookOptions>>;

/** When the hook gives up and blocks, counted from the start of its process. */
export function deadlineSeconds(wait: number): number {
  return wait + 10;
}

export function readHookOptions(args: string[]) {
  const { values } = readFlags(args);
  const { subject, mode, wait = `${DEFAULT_WAIT_SECONDS}`, workspace, data } = values;
  if (subject === "") throw new WrongUse("--subject needs an id.");
  if (mode !== undefined && !isMode(mode)) {
    throw new WrongUse(`--mode must be one of ${Object.keys(MODES).join(", ")}.`);
  }
  if (!/^\d+$/.test(wait) || Number(wait) > MOST_WAIT_SECONDS) {
    throw new WrongUse(`--wait must be a whole number of seconds, up to ${MOST_WAIT_SECONDS}.`);
  }
  return {
    subject,
    mode,
    workspace: workspace === undefined ? undefined : realFolder(workspace),
    addedDirectories: (values["add-dir"] ?? []).map((folder) => resolve(folder)),
    mcpPrefixes: new Map(values["mcp-prefix"]?.map(readMcpPrefix)),
    wait: Number(wait),
    denyUnregistered: values["deny-unregistered"] ?? false,
    failOpen: values["fail-open"] ?? false,
    data: data && resolve(data),
  };
}

/** The options again, as words that mean the same in any directory. */
export function spellOptions(args: string[]): string[] {
  const { workspace, data, addedDirectories } = readHookOptions(args);
  const absolute = { workspace, data, "add-dir": addedDirectories.map(realFolder) };
  return Object.entries({ ...readFlags(args).values, ...absolute, json: false }).flatMap(([name, given]) =>
    [given].flat().flatMap((value) => (value ? `--${name}${value === true ? "" : `=${value}`}` : [])),
  );
}

function readMcpPrefix(text: string): [server: string, prefix: string] {
  const [, server, prefix = ""] = /^(.+)=([\w.-]*)$/.exec(text) ?? [];
  if (server === undefined) throw new WrongUse("--mcp-prefix takes SERVER=PREFIX, such as files=fs.");
  return [asInToolName(server), prefix];
}

function readFlags(args: string[]) {
  const read = readArgs(args, OPTIONS, 1);
  if (read.positionals[0] !== "claude-code") throw new WrongUse("Name the agent: `countersign hook claude-code`.");
  return read;
}

function isMode(text: string): text is PermissionMode {
  return Object.hasOwn(MODES, text);
}

function realFolder(path: string): string {
  try {
    // The final slash makes a file fail too.
    return realpathSync.native(`${resolve(path)}/`);
  } catch (error) {
    throw failedWith(error, "ENOENT", "ENOTDIR") ? new WrongUse(`There is no folder ${path}.`) : error;
  }
}
