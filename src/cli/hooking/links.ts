/** Finds out what a call would really touch, which the service cannot: it never sees the disk. */

import { type Dirent, readdirSync, readlinkSync } from "node:fs";
import { fromPointer, type Json, type JsonObject } from "../../../schemas/json.ts";
import { LIMITS, pastLimit } from "../../../schemas/limits.ts";
import type { Access, ResourceDeclaration, Workspace } from "../../../schemas/resources.ts";
import { joinPath, resolvePath, segmentsOf, styleOf } from "../../core/resources/kinds/path.ts";
import type { DerivedResource } from "../../core/resources/resource.ts";
import { Locator } from "../../host/files/paths.ts";
import { fits, isLiteral, MANY, WILD } from "../../lang/glob.ts";
import { orNothing } from "../../lang/or-nothing.ts";
import { replaceAt } from "../call-paths.ts";
import { Failure } from "../command.ts";
import { shellWord } from "../terminal.ts";

export interface Call {
  readonly args: JsonObject;
  readonly cwd: string;
}

/** A name that stands in for `..`, which the shell's reader would cancel against the name before it, link or not. */
const UP = "\u{E000}";

/** How many directory entries one call's wildcards may be tried against. */
const MOST_ENTRIES = 200_000;

/** The same call with its links followed. Whatever the service takes for opaque is left as it is. */
export async function followLinks(call: Call, declarations: readonly ResourceDeclaration[], workspace: Workspace) {
  const files = declarations.filter(({ kind }) => kind === "path" || kind === "command");
  if (files.length === 0) return call;

  const disk = new Disk(workspace);
  const cwd = await disk.follow(call.cwd, call.cwd);
  let args: Json = call.args;
  for (const { kind, from, default: fallback, analyze = false } of files) {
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
  #entriesRead = 0;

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
  async followLine(line: string, cwd: string, analyze: boolean): Promise<string> {
    if (line.length > LIMITS.command_length) return line;
    const { shellResources } = await import("../../core/resources/kinds/command.ts");
    const read = (text: string) => [...shellResources(text, cwd, this.#style, { analyze })];
    const isFile = ({ kind }: DerivedResource) => kind === "path" || kind === "operand";

    const resources = read(line);
    const written = resources.filter(isFile);
    if (written.length > LIMITS.operands + LIMITS.resources) {
      throw new Failure("invalid_arguments", `What the command touches ${pastLimit("operands")}.`);
    }
    const untidied = line.includes("..") ? read(line.replaceAll(/(?<![\w.])\.\.(?![\w.])/g, UP)).filter(isFile) : [];
    const words = new Set<string>();
    for (const { value, access } of [...written, ...untidied, ...this.#openedInside(resources)]) {
      if (value === undefined) continue;
      // A whole tree that is written is one that `find` deletes, and `find` follows no link.
      for await (const target of this.#targets(value.replaceAll(UP, ".."), access !== "write")) {
        if (written.some((file) => file.value === target && file.access === access)) continue;
        const operator = access === "write" ? "> " : access === "read" && !analyze ? "< " : "";
        words.add(operator + target.replace(/[^\0]+/g, shellWord).replaceAll(WILD, "*"));
      }
    }
    // The table of programs knows that the words of an `echo` are no files.
    const program = analyze ? "cat" : "echo";
    return words.size === 0
      ? line
      : `${program} ${[...words].join(" ")} # Not run: where the links below lead.\n${line}`;
  }

  /** Given a directory, `diff` opens the files in it, and `cp` writes there under each source's name. */
  *#openedInside(resources: readonly DerivedResource[]): Generator<DerivedResource> {
    const runs = (program: string) => resources.some(({ words, access }) => access && words?.[0] === program);
    const paths = (wanted: Access) =>
      resources.flatMap(({ kind, value, access }) => (kind === "path" && access === wanted && value) || []);
    const inside = (access: Access, names: string[]) =>
      paths(access)
        .filter((path) => readEntries(path).length > 0)
        .flatMap((path) => names.map((name) => joinPath([...segmentsOf(path, this.#style), name], this.#style)))
        .map((value) => ({ kind: "path", access, value }));
    if (runs("diff")) yield* inside("read", [WILD]);
    if (runs("cp")) {
      const sources = paths("read").flatMap((path) => segmentsOf(path, this.#style).slice(-1));
      yield* inside("write", sources);
    }
  }

  /** Where a path leads if a link is on its way, and the same for each file that its wildcards can stand for. */
  async *#targets(path: string, walksTrees: boolean): AsyncGenerator<string> {
    const target = await this.#locate(path);
    if (target !== path) yield target;
    const segments = segmentsOf(target, this.#style);
    const at = segments.findIndex((name) => !isLiteral(name));
    const [glob, ...rest] = at < 0 ? [] : segments.slice(at);
    // A tree from the very top stands for a file whose directory is not known.
    if (glob === undefined || (glob === MANY && (at <= 1 || !walksTrees))) return;

    const directory = segments.slice(0, at);
    const below = (...names: string[]) => this.#targets(joinPath([...directory, ...names], this.#style), walksTrees);
    if (glob === MANY && rest.length > 0) yield* below(...rest);
    for (const entry of this.#entries(joinPath(directory, this.#style))) {
      if (!fits(glob, entry.name)) continue;
      if (entry.isSymbolicLink()) yield* below(entry.name, ...rest);
      else if (entry.isDirectory() && glob === MANY) yield* below(entry.name, MANY, ...rest);
      else if (entry.isDirectory() && rest.length > 0) yield* below(entry.name, ...rest);
    }
  }

  #entries(directory: string): Dirent[] {
    const entries = readEntries(directory);
    this.#entriesRead += entries.length;
    if (this.#entriesRead <= MOST_ENTRIES) return entries;
    const cause = `The command's wildcards reach past ${MOST_ENTRIES} files, too many to check for symbolic links.`;
    throw new Failure("invalid_arguments", `${cause} Name a narrower folder.`);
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
  return orNothing(() => readlinkSync(path));
}

function readEntries(directory: string): Dirent[] {
  return orNothing(() => readdirSync(directory, { withFileTypes: true })) ?? [];
}

function fill(template: string, args: JsonObject): string {
  const step = (value: unknown, key: string): unknown => Reflect.get(Object(value), key);
  return template.replaceAll(/\{(.*?)\}/g, (_, pointer: string) => String(fromPointer(pointer).reduce(step, args)));
}

export function unclear(): Failure {
  const cause = "A path goes through a symbolic link in a way that cannot be checked.";
  return new Failure("symbolic_link", `${cause} Repeat the call with the file's real path.`);
}
