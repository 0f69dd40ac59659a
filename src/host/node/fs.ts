import { randomUUID } from "node:crypto";
import { constants, type Stats } from "node:fs";
import { access, lstat, mkdir, open, readlink, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { CountersignError } from "../../client/errors.ts";
import { spend } from "../action.ts";
import { expectFileSize, type FileBackend, fileFault } from "../files/facade.ts";

const REASONS = {
  ENOENT: "not_found",
  EISDIR: "not_a_file",
  ENOTDIR: "not_a_directory",
  EACCES: "no_permission",
  EPERM: "no_permission",
  EROFS: "no_permission",
  ELOOP: "changed",
} as const;

/** The real file system. */
export function nodeFs(): FileBackend {
  return {
    readLink: (path) => readlink(path).catch(() => undefined),
    read: async (grant) => read(spend(grant, "fs.read").realPath).catch(explain),
    async write(grant) {
      const { realPath, bytes } = spend(grant, "fs.write");
      await write(realPath, bytes).catch(explain);
    },
  };
}

async function read(path: string): Promise<Uint8Array> {
  // Opening a pipe would otherwise wait for a writer.
  const file = await open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    const [opened, named] = await Promise.all([file.stat(), inspect(path)]);
    if (opened.ino !== named?.ino || opened.dev !== named.dev) throw fileFault("changed");
    expectFileSize(opened.size);
    const { buffer, byteOffset, length } = await file.readFile();
    expectFileSize(length);
    return new Uint8Array(buffer.slice(byteOffset, byteOffset + length));
  } finally {
    await file.close();
  }
}

/** Writes beside the file and renames, so a failure leaves the old content, and no other name of it is written through. */
async function write(path: string, bytes: Uint8Array): Promise<void> {
  const existing = await inspect(path);
  if (existing) await access(path, constants.W_OK);
  else await mkdir(dirname(path), { recursive: true });

  const draft = join(dirname(path), `.${randomUUID()}.tmp`);
  const file = await open(draft, "wx", existing && 0o600);
  try {
    await inspect(path);
    await file.writeFile(bytes);
    if (existing) await file.chmod(existing.mode & 0o777);
    await file.close();
    await rename(draft, path);
  } catch (error) {
    await file.close();
    await rm(draft, { force: true });
    throw error;
  }
}

/** The plain file at a path, if anything is there. Its links were resolved before the grant, so one that is there now is new. */
async function inspect(path: string): Promise<Stats | undefined> {
  const steps = [path];
  for (let above = dirname(path); above !== steps.at(-1); above = dirname(above)) steps.push(above);
  const absent = (error: NodeJS.ErrnoException) => (error.code === "ENOENT" ? undefined : Promise.reject(error));
  const found = await Promise.all(steps.map((step) => lstat(step).catch(absent)));
  if (found.some((stats) => stats?.isSymbolicLink())) throw fileFault("changed");
  if (found[0]?.isFile() === false) throw fileFault("not_a_file");
  return found[0];
}

function explain(error: NodeJS.ErrnoException): never {
  if (error instanceof CountersignError) throw error;
  throw fileFault(REASONS[error.code as keyof typeof REASONS] ?? "io", error);
}
