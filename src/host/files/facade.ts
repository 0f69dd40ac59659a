import { LIMITS } from "../../../schemas/limits.ts";
import type { Action, Granted } from "../action.ts";
import { defineDomain } from "../domain.ts";
import { ExecutionFailed, LimitExceeded } from "../errors.ts";
import { canonicalPath, type LinkReader, Locator } from "./paths.ts";

/** Its resource is the file's canonical path, with links resolved. */
interface FileAction<Name extends string> extends Action<Name> {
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

/** A path leads through a link to another, which the policies have allowed. */
export class Linked extends ExecutionFailed {
  override name = "Linked";
  readonly target: string;

  constructor(target: string) {
    super("linked", "This path leads through a link.");
    this.target = target;
  }
}

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: false });

export const files = defineDomain("fs", (backend: FileBackend, { workspace, perform }): Files => {
  const locator = new Locator(workspace, (step) => backend.readLink(step));

  /** The fields of an action on a path, and a check that waits for the grant, so that it reveals nothing without one. */
  async function about(text: string, { followLinks = true }: FileOptions = {}) {
    const asked = canonicalPath(text, workspace);
    const { path, realPath, isInWorkspace } = await locator.locate(asked);
    const expectOpenable = () => {
      if (realPath === undefined) throw new LimitExceeded("The number of links in this path", "file_links");
      if (!followLinks && path !== asked) throw new Linked(path);
    };
    return { resource: { kind: "path", value: path }, realPath: realPath ?? path, isInWorkspace, expectOpenable };
  }

  async function readBytes(path: string, options?: FileOptions): Promise<Uint8Array> {
    const { resource, realPath, isInWorkspace, expectOpenable } = await about(path, options);
    const classification = isInWorkspace ? "workspace" : "sensitive";
    const action: FileRead = { name: "fs.read", capabilities: ["fs.read"], resource, realPath, classification };
    return perform(action, (grant) => {
      expectOpenable();
      return backend.read(grant);
    });
  }

  async function writeBytes(path: string, bytes: Uint8Array, options?: FileOptions): Promise<void> {
    if (!(bytes instanceof Uint8Array)) throw new TypeError("The bytes must be a Uint8Array.");
    expectFileSize(bytes.length);
    const { resource, realPath, expectOpenable } = await about(path, options);
    const action: FileWrite = { name: "fs.write", capabilities: ["fs.write"], resource, realPath, bytes };
    return perform(action, (grant) => {
      expectOpenable();
      return backend.write(grant);
    });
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
