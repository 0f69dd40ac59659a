import { LIMITS } from "../../../schemas/limits.ts";
import { type Action, type Granted, spend } from "../action.ts";
import { defineDomain } from "../domain.ts";
import { ActionDenied, ExecutionFailed, LimitExceeded, Linked } from "../errors.ts";
import { canonicalPath, type LinkReader, Locator, type ResolvedPath } from "./paths.ts";

/** Its resource is the file's canonical path, with links resolved. */
interface FileAction<Name extends string> extends Action<Name> {
  /** The canonical path before its links were resolved. */
  readonly askedPath: string;
  /** What the backend opens. It differs from the resource only where the root is itself reached through a link. */
  readonly realPath: string;
}

export type FileRead = FileAction<"fs.read">;

export interface FileWrite extends FileAction<"fs.write"> {
  readonly bytes: Uint8Array;
}

/** A file system. It refuses a path in which it meets a link, since that is not the path which was granted. */
export interface FileBackend {
  readonly readLink: LinkReader;
  read(grant: Granted<FileRead>): Promise<Uint8Array>;
  /** Replaces the file whole or not at all, and makes the directories above it. */
  write(grant: Granted<FileWrite>): Promise<void>;
}

export interface FileOptions {
  /** With `false`, a granted path that leads elsewhere through a link throws `Linked`, and is not opened. */
  followLinks?: boolean | undefined;
}

/** A tool's way to files. A relative path starts at the root. */
export interface Files {
  /** The file as UTF-8, without a byte order mark. */
  readText(path: string, options?: FileOptions): Promise<string>;
  readBytes(path: string, options?: FileOptions): Promise<Uint8Array>;
  writeText(path: string, text: string, options?: FileOptions): Promise<void>;
  writeBytes(path: string, bytes: Uint8Array, options?: FileOptions): Promise<void>;
}

const FAULTS = {
  not_found: "No file has this path.",
  not_a_file: "This path is a directory, or something else that is not a plain file.",
  not_a_directory: "Part of this path is a file, and not a directory.",
  not_text: "The file is not UTF-8 text.",
  no_permission: "The system does not permit it.",
  changed: "The path changed while it was in use.",
  io: "The file system failed.",
};

/** The reasons for which every backend's files fail, in words that name no path. */
export function fileFault(reason: keyof typeof FAULTS, cause?: unknown): ExecutionFailed {
  return new ExecutionFailed(reason, FAULTS[reason], { cause });
}

export function expectFileSize(bytes: number): void {
  if (bytes > LIMITS.file_bytes) throw new LimitExceeded("The file", "file_bytes");
}

function fileAction<Name extends string>(name: Name, { path, realPath }: ResolvedPath, askedPath: string) {
  return { name, capabilities: [name], resource: { kind: "path", value: path }, askedPath, realPath };
}

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: false });

export const files = defineDomain("fs", (backend: FileBackend, { workspace, perform }): Files => {
  const locator = new Locator(workspace, (step) => backend.readLink(step));

  /** Performs the action that `make` builds on a path. Whatever could tell where the path leads waits for the grant. */
  async function act<A extends FileRead | FileWrite, Result>(
    text: string,
    { followLinks = true }: FileOptions = {},
    make: (resolved: ResolvedPath, askedPath: string) => A,
    execute: (grant: Granted<A>) => Promise<Result>,
  ): Promise<Result> {
    const asked = canonicalPath(text, workspace);
    const resolved = await locator.locate(asked);
    try {
      return await perform(make(resolved, asked), (grant) => {
        if (!resolved.hasEnd) throw new LimitExceeded("The number of links in this path", "file_links");
        if (!followLinks && resolved.path !== asked) throw new Linked(resolved.path);
        return execute(grant);
      });
    } catch (error) {
      if (resolved.isInWorkspace || !(error instanceof ActionDenied)) throw error;
      // Which policy spoke could tell what lies out there.
      throw new ActionDenied(error.action, { ...error, reason: "The path leads outside the workspace." });
    }
  }

  function readBytes(path: string, options?: FileOptions): Promise<Uint8Array> {
    const make = (resolved: ResolvedPath, askedPath: string): FileRead => ({
      ...fileAction("fs.read", resolved, askedPath),
      classification: resolved.isInWorkspace ? "workspace" : "sensitive",
    });
    return act(path, options, make, (grant) => backend.read(grant));
  }

  async function writeBytes(path: string, bytes: Uint8Array, options?: FileOptions): Promise<void> {
    if (!(bytes instanceof Uint8Array)) throw new TypeError("The bytes must be a Uint8Array.");
    expectFileSize(bytes.length);
    const make = (resolved: ResolvedPath, asked: string) => ({ ...fileAction("fs.write", resolved, asked), bytes });
    return act(path, options, make, (grant) => backend.write(grant));
  }

  return {
    readBytes,
    writeBytes,
    writeText: (path, text, options) => writeBytes(path, encoder.encode(text), options),
    async readText(path, options) {
      const bytes = await readBytes(path, options);
      try {
        return decoder.decode(bytes);
      } catch {
        throw fileFault("not_text");
      }
    },
  };
});

/** A file's content, or a symbolic link. */
export type MemoryEntry = string | Uint8Array | { readonly link: string };

export interface MemoryFs extends FileBackend {
  /** The files and links by their absolute POSIX paths, for the application to fill and read. Directories are implied. */
  readonly entries: Map<string, MemoryEntry>;
}

/**
 * A file system in memory, for browsers, Workers and tests.
 *
 * @example
 * const fs = memoryFs({ "/work/notes.txt": "hello", "/work/latest": { link: "notes.txt" } });
 */
export function memoryFs(initial: Readonly<Record<string, MemoryEntry>> = {}): MemoryFs {
  const entries = new Map(Object.entries(initial));

  function linkAt(path: string): string | undefined {
    const entry = entries.get(path);
    return typeof entry === "object" && "link" in entry ? entry.link : undefined;
  }

  /** The file at a path, if there is one and the way to it is clear. */
  function fileAt(path: string): string | Uint8Array | undefined {
    for (let end = path.indexOf("/", 1); end > 0; end = path.indexOf("/", end + 1)) {
      const above = path.slice(0, end);
      if (entries.has(above)) throw fileFault(linkAt(above) === undefined ? "not_a_directory" : "changed");
    }
    const entry = entries.get(path);
    if (typeof entry === "string" || entry instanceof Uint8Array) return entry;
    if (entry) throw fileFault("changed");
    for (const other of entries.keys()) if (path === "/" || other.startsWith(`${path}/`)) throw fileFault("not_a_file");
    return undefined;
  }

  return {
    entries,
    readLink: linkAt,
    async read(grant) {
      const file = fileAt(spend(grant, "fs.read").realPath);
      if (file === undefined) throw fileFault("not_found");
      const bytes = typeof file === "string" ? encoder.encode(file) : new Uint8Array(file);
      expectFileSize(bytes.length);
      return bytes;
    },
    async write(grant) {
      const { realPath, bytes } = spend(grant, "fs.write");
      fileAt(realPath);
      entries.set(realPath, bytes);
    },
  };
}
