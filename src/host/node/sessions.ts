import { randomUUID } from "node:crypto";
import { link, mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import * as v from "valibot";
import { Classification } from "../../../schemas/actions.ts";
import { OutputLabel } from "../../../schemas/vocabulary.ts";
import { CountersignError } from "../../client/errors.ts";
import { digestJson } from "../../core/digest.ts";
import { spend } from "../action.ts";
import { ExecutionFailed } from "../errors.ts";
import type { SessionStore, StoredSession } from "../sessions.ts";

const SessionFile = v.pipe(
  v.string(),
  v.parseJson(),
  v.strictObject({
    v: v.literal(1),
    session: v.strictObject({
      version: v.number(),
      classification: Classification,
      labels: v.array(OutputLabel),
      state: v.string(),
    }),
    digest: v.string(),
  }),
);

/**
 * Keeps each session as `<directory>/<key>/<version>.json`, for its owner alone to read. Processes may share the
 * directory. It belongs outside the workspace, where no tool can read or write it. Its file system needs hard links.
 */
export function diskSessions(directory: string): SessionStore {
  const root = resolve(directory);
  return {
    load: async (grant) => load(root, spend(grant, "session.load").key).catch(explain),
    async save(grant) {
      const { key, session } = spend(grant, "session.save");
      return save(join(root, key), session).catch(explain);
    },
  };
}

async function load(root: string, key: string): Promise<StoredSession | undefined> {
  const folder = join(root, key);
  const version = await latestIn(folder);
  if (version === 0) return undefined;
  const text = await readFile(join(folder, `${version}.json`), "utf8").catch(unless("ENOENT"));
  if (text === undefined && (await latestIn(folder)) !== version) return load(root, key);

  const { success, output } = v.safeParse(SessionFile, text);
  if (success && output.session.version === version && output.digest === digestJson(output.session)) {
    return output.session;
  }
  const fault = `The session's file ${key}/${version}.json is damaged, or of another format.`;
  throw new ExecutionFailed("damaged", `${fault} Remove its folder, or use another name.`);
}

/**
 * Of those who save one version, only one can link its name, so there is no lock for a crash to leave. A name is free
 * again once its version is replaced. But a late saver's draft is there before it looks, and goes before the name does.
 */
async function save(folder: string, session: StoredSession): Promise<boolean> {
  const { version } = session;
  const draft = join(folder, `${version}.${randomUUID()}.tmp`);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  try {
    const text = JSON.stringify({ v: 1, session, digest: digestJson(session) });
    await writeFile(draft, text, { flag: "wx", mode: 0o600, flush: true });
    if ((await latestIn(folder)) !== version - 1) return false;
    const linked = await link(draft, join(folder, `${version}.json`)).then(() => true, unless("EEXIST", "ENOENT"));
    if (!linked) return false;
  } finally {
    await rm(draft, { force: true });
  }
  // It is saved. What a crash or a failure leaves from here on, the next save removes.
  await removeBefore(folder, version).catch(() => {});
  return true;
}

async function removeBefore(folder: string, version: number): Promise<void> {
  const older = (await readdir(folder)).filter((name) => Number.parseInt(name, 10) < version);
  for (const ending of [".tmp", ".json"]) {
    for (const name of older) if (name.endsWith(ending)) await rm(join(folder, name), { force: true });
  }
}

async function latestIn(folder: string): Promise<number> {
  const names = (await readdir(folder).catch(unless("ENOENT"))) ?? [];
  return Math.max(0, ...names.map((name) => Number(/^(\d+)\.json$/.exec(name)?.[1] ?? 0)));
}

function unless(...codes: string[]) {
  return (error: NodeJS.ErrnoException) => (codes.includes(error.code ?? "") ? undefined : Promise.reject(error));
}

function explain(cause: unknown): never {
  throw cause instanceof CountersignError ? cause : new ExecutionFailed("io", "The session's store failed.", { cause });
}
