/** Finds out what a call would really touch, which the service cannot: it never sees the disk. */
import { readlinkSync } from "node:fs";
import { fromPointer, type Json, type JsonObject } from "../../../schemas/json.ts";
import { LIMITS, pastLimit } from "../../../schemas/limits.ts";
import type { ResourceDeclaration, Workspace } from "../../../schemas/resources.ts";
import { resolvePath, styleOf } from "../../core/resources/kinds/path.ts";
import { Locator } from "../../host/files/paths.ts";
import { replaceAt } from "../call-paths.ts";
import { Failure } from "../command.ts";
import { shellWord } from "../terminal.ts";

export interface Call {
  readonly args: JsonObject;
  readonly cwd: string;
}

/** A name that stands in for `..`, which the shell's reader would cancel against the name before it, link or not. */
const UP = "\u{E000}";

/** The same call with its links followed. Whatever the service takes for opaque is left as it is. */
export async function followLinks(call: Call, declarations: readonly ResourceDeclaration[], workspace: Workspace) {
  const files = declarations.filter(({ kind }) => kind === "path" || kind === "command");
  if (files.length === 0) return call;

  const disk = new Disk(workspace);
  const cwd = await disk.follow(call.cwd, call.cwd);
  let args: Json = call.args;
  for (const { kind, from, default: fallback, analyze } of files) {
    const follow = (text: string) => (kind === "path" ? disk.follow(text, cwd) : disk.followLine(text, cwd, analyze));
    const isTemplate = from.includes("{/");
    if (!isTemplate) args = await replaceAt(args, fromPointer(from), follow);
    // Neither of these is one argument, in whose place a target could stand.
    for (const text of [fallback, isTemplate ? fill(from, call.args) : undefined]) {
      if (text !== undefined && (await follow(text)) !== text) throw unclear();
    }
  }
  return { args: args as JsonObject, cwd };
}

class Disk {
  readonly #style: ReturnType<typeof styleOf>;
  readonly #locator: Locator;

  constructor(workspace: Workspace) {
    this.#style = styleOf(workspace);
    this.#locator = new Locator(workspace, readLink);
  }

  /** Where a path leads, or the text itself if no link is on its way. */
  async follow(text: string, cwd: string): Promise<string> {
    const written = text.length <= LIMITS.resource_length ? resolvePath(text, cwd, this.#style) : undefined;
    if (written === undefined) return text;
    const target = await this.#locate(written);
    // After a link, `..` leads to one place for the system and to another for a tool that tidies the path first.
    if (this.#style === "posix" && text.includes("..")) {
      if ((await this.#locate(text.startsWith("/") ? text : `${cwd}/${text}`)) !== target) throw unclear();
    }
    return target === written ? text : target;
  }

  /**
   * A shell line, below one that names the targets of its links as the line names the links: as operands, or in
   * redirections. Its own words cannot be replaced, since quotes, braces and `cd` lie between a word and its file.
   */
  async followLine(line: string, cwd: string, analyze = false): Promise<string> {
    if (line.length > LIMITS.command_length) return line;
    const { shellResources } = await import("../../core/resources/kinds/command.ts");
    const filesOf = (text: string) =>
      [...shellResources(text, cwd, this.#style, { analyze })].filter(
        ({ kind }) => kind === "path" || kind === "operand",
      );

    const written = filesOf(line);
    if (written.length > LIMITS.operands + LIMITS.resources) {
      throw new Failure("invalid_arguments", `What the command touches ${pastLimit("operands")}.`);
    }
    const untidied = line.includes("..") ? filesOf(line.replaceAll(/(?<![\w.])\.\.(?![\w.])/g, UP)) : [];
    const words = new Set<string>();
    for (const { value, access } of [...written, ...untidied]) {
      if (value === undefined) continue;
      const target = await this.#locate(value.replaceAll(UP, ".."));
      if (written.some((file) => file.value === target && file.access === access)) continue;
      // To the table of programs, an operand of `echo` is only text.
      words.add({ read: "< ", write: "> ", operand: analyze ? "< " : "" }[access ?? "operand"] + shellWord(target));
    }
    return words.size === 0 ? line : `echo ${[...words].join(" ")} # Not run: where the links below lead.\n${line}`;
  }

  async #locate(path: string): Promise<string> {
    const resolved = await this.#locator.locate(path);
    if (!resolved.hasEnd) throw unclear();
    return resolved.path;
  }
}

function readLink(path: string): string | undefined {
  // These lead to this process's own descriptors and memory, and say nothing of the tool's.
  if (/^\/(dev\/(fd|std\w+)|proc\/(thread-)?self)$/.test(path)) return undefined;
  try {
    return readlinkSync(path);
  } catch {
    return undefined;
  }
}

function fill(template: string, args: JsonObject): string {
  const step = (value: unknown, key: string): unknown => Reflect.get(Object(value), key);
  return template.replaceAll(/\{(.*?)\}/g, (_, pointer: string) => String(fromPointer(pointer).reduce(step, args)));
}

export function unclear(): Failure {
  const cause = "A path goes through a symbolic link in a way that cannot be checked.";
  return new Failure("symbolic_link", `${cause} Repeat the call with the file's real path.`);
}
