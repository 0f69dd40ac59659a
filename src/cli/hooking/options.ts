/** The hook's command line, and the settings entry that runs it. */
import { realpathSync } from "node:fs";
import { userInfo } from "node:os";
import { resolve } from "node:path";
import type { PermissionMode } from "../../../schemas/vocabulary.ts";
import { failedWith, readArgs, textOptions, WrongUse } from "../command.ts";
import { HOOK_FILE } from "../package-files.ts";
import { SERVICE_OPTIONS } from "../service.ts";
import { shellWord } from "../terminal.ts";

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
  "deny-unregistered": { type: "boolean" },
} as const;

/** `wait` is the seconds to wait for a person. */
export type HookOptions = Readonly<ReturnType<typeof readHookOptions>>;

/** When the hook gives up and blocks, counted from the start of its process. */
export function deadlineSeconds(wait: number): number {
  return wait + 10;
}

export function readHookOptions(args: string[]) {
  const { values } = readFlags(args);
  const { subject = userInfo().username, mode, wait = `${DEFAULT_WAIT_SECONDS}`, workspace, data } = values;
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
    wait: Number(wait),
    denyUnregistered: values["deny-unregistered"] ?? false,
    data: data && resolve(data),
  };
}

/** The entry for Claude Code's settings. Its paths are absolute, since a hook runs wherever the agent has gone. */
export function settingsFor(given: string[]): object {
  const args = given.filter((arg) => arg !== "--settings");
  const { workspace, data, wait } = readHookOptions(args);
  const flags = Object.entries({ ...readFlags(args).values, workspace, data, json: false });
  const words = flags.flatMap(([name, value]) => (value ? `--${name}${value === true ? "" : `=${value}`}` : []));
  const command = ["node", HOOK_FILE, "claude-code", ...words].map(shellWord).join(" ");

  // The shell answers for a process that could not start or was killed. Claude Code's clock runs out after the hook's.
  const entry = (ifFailed: number, seconds: number, more?: object) => {
    const timeout = deadlineSeconds(seconds) + 5;
    return [
      { matcher: "*", hooks: [{ type: "command", command: `${command} || exit ${ifFailed}`, timeout, ...more }] },
    ];
  };
  const after = entry(0, 0);
  return {
    hooks: { PreToolUse: entry(2, wait, { onFailure: "block" }), PostToolUse: after, PostToolUseFailure: after },
  };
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
