import { spend } from "../action.ts";
import { expectFileSize, type FileBackend, fileFault } from "./facade.ts";

/** A file's content, or a symbolic link. */
export type MemoryEntry = string | Uint8Array | { readonly link: string };

export interface MemoryFs extends FileBackend {
  /** The files and links by their absolute POSIX paths, for the application to fill and read. Directories are implied. */
  readonly entries: Map<string, MemoryEntry>;
}

const utf8 = new TextEncoder();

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
      const bytes = typeof file === "string" ? utf8.encode(file) : new Uint8Array(file);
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
