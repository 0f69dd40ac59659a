/** Claude Code's own files, as far as the hook reads them. */

import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { isJsonObject, type Json } from "../../../schemas/json.ts";
import { orNothing } from "../../lang/or-nothing.ts";

/** The user's settings, the project's, and the user's own for the project. */
export function settingsFiles(project: string): [user: string, shared: string, local: string] {
  const own = process.env.CLAUDE_CONFIG_DIR || join(homedir(), ".claude");
  const folder = join(project, ".claude");
  return [join(own, "settings.json"), join(folder, "settings.json"), join(folder, "settings.local.json")];
}

/** A JSON file's value. One that is missing or damaged has none, and so widens nothing. */
export function readJsonFile(file: string): Json | undefined {
  return orNothing(() => JSON.parse(new TextDecoder().decode(readFileSync(file))));
}

export function memberAt(value: Json | undefined, ...keys: string[]): Json | undefined {
  return keys.reduce((part, key) => (isJsonObject(part) && Object.hasOwn(part, key) ? part[key] : undefined), value);
}

/** The strings in a value that should be a list of them. */
export function textsIn(value: Json | undefined): string[] {
  return Array.isArray(value) ? value.filter((item) => typeof item === "string") : [];
}
