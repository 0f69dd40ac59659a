import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { JsonObject } from "../../../schemas/json.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import type { OutputLabel } from "../../../schemas/vocabulary.ts";
import type { ToolDefinition } from "../../client/index.ts";
import { canonicalJson } from "../../lang/json/write.ts";
import { Failure } from "../command.ts";
import { stateFolder } from "../local/data-folder.ts";

/** The session that a conversation has, and what it was opened with. */
interface OpenedSession {
  readonly id: string;
  readonly subject: string;
  readonly mode: string | undefined;
  readonly root: string;
}

/** The session of a conversation's last call, under whichever credential. `tenant` is a digest of where it is. */
interface LatestSession {
  readonly id: string;
  readonly tenant: string;
}

/** What the hook needs of a tool's definition. */
export type CachedTool = Partial<Pick<ToolDefinition, "name" | "version" | "resources">>;

/**
 * What one run of the hook leaves for the next, in a private folder for each conversation. It holds no credential.
 * A conversation has one folder under each credential, and one more, SHARED, for what must outlast a new login or key.
 *
 * ```
 * countersign-hook/v1/DIGEST/session       the conversation's session
 * countersign-hook/v1/DIGEST/DIGEST        the receipt of a call whose outcome is still to come
 * countersign-hook/v1/DIGEST/tool-DIGEST   a tool's version, and the resources that it declares
 * countersign-hook/v1/DIGEST/fork          present if the conversation began as a copy of another
 * countersign-hook/v1/DIGEST/dir-DIGEST    a directory that the user has added
 * countersign-hook/v1/DIGEST/observing     under --fail-open, the service's last word on whether it only observes
 * countersign-hook/v1/SHARED/latest        the session of the conversation's last call
 * countersign-hook/v1/SHARED/…             copies of `fork` and `dir-DIGEST`
 * countersign-hook/v1/labels-DIGEST        a session's labels, for the proxy that is about to decide its call
 * ```
 */
export class ConversationState {
  readonly #folder: string;
  readonly #shared: string;
  readonly #service: readonly [url: string, key: string];

  /** The key stands for its tenant, to which the ids belong. */
  constructor(url: string, key: string, conversation: string) {
    this.#folder = inNotes(digest(url, key, conversation));
    this.#shared = inNotes(digest(conversation));
    this.#service = [url, key];
  }

  /** The sign-in's id, if the credential is a sign-in. A later one may have other groups, so it gets another session. */
  get signInIds(): string[] {
    return this.#service[1].match(/(?<=\.)sin_[0-9a-f]{20}(?=-)/) ?? [];
  }

  /** Another conversation's notes, with the same service. */
  of(conversation: string): ConversationState {
    return new ConversationState(...this.#service, conversation);
  }

  readSession(): OpenedSession | undefined {
    return this.#read<OpenedSession>("session");
  }

  /** `isHere` is false if the session is another service's or tenant's. */
  readLatestSession(): { id: string; isHere: boolean } | undefined {
    const latest = readNote<LatestSession>(join(this.#shared, "latest"));
    return latest && { id: latest.id, isHere: latest.tenant === this.#tenant };
  }

  writeLatestSession(id: string): void {
    if (this.readLatestSession()?.id !== id) writeNote(join(this.#shared, "latest"), { id, tenant: this.#tenant });
  }

  get #tenant(): string {
    const [url, key] = this.#service;
    return digest(url, key.split(".")[1] ?? "");
  }

  /** An earlier version reads and writes only the credential's folder, so what is shared is kept in both. */
  get #bothFolders(): string[] {
    return [this.#folder, this.#shared];
  }

  /** Also discards the folders that have lain unused for longer than a session can last. */
  writeSession(session: OpenedSession): void {
    this.#write("session", session);

    const oldest = Date.now() - LIMITS.session_seconds * 1000;
    for (const name of readdirSync(inNotes())) {
      const folder = inNotes(name);
      const stats = statSync(folder, { throwIfNoEntry: false });
      if (stats && stats.mtimeMs < oldest) rmSync(folder, { recursive: true, force: true });
    }
  }

  /** A conversation that has no session yet goes by what any other last heard, which is noted under no conversation. */
  readObservingUntil(): string | undefined {
    return (this.readSession() ? this : this.of("")).#read<{ until?: string }>("observing")?.until;
  }

  writeObservingUntil(until: string | undefined): void {
    for (const state of [this, this.of("")]) state.#write("observing", { until });
  }

  isFork(): boolean {
    return this.#bothFolders.some((folder) => existsSync(join(folder, "fork")));
  }

  writeFork(): void {
    for (const folder of this.#bothFolders) writeNote(join(folder, "fork"), {});
  }

  readDirectories(): string[] {
    const paths = this.#bothFolders.filter(existsSync).flatMap((folder) => {
      const names = readdirSync(folder).filter((name) => /^dir-\w+$/.test(name));
      return names.flatMap((name) => readNote<{ path: string }>(join(folder, name))?.path ?? []);
    });
    return [...new Set(paths)];
  }

  writeDirectory(path: string): void {
    for (const folder of this.#bothFolders) writeNote(join(folder, `dir-${digest(path)}`), { path });
  }

  readTool(name: string): CachedTool | undefined {
    return this.#read<CachedTool>(`tool-${digest(name)}`);
  }

  writeTool(name: string, { version, resources }: CachedTool): void {
    this.#write(`tool-${digest(name)}`, { version, resources });
  }

  writeReceipt(callId: string, id: string): void {
    this.#write(digest(callId), { id });
  }

  /** The id of a call's receipt, which is then forgotten. */
  takeReceipt(callId: string): string | undefined {
    const name = digest(callId);
    const receipt = this.#read<{ id: string }>(name);
    rmSync(join(this.#folder, name), { force: true });
    return receipt?.id;
  }

  #write(name: string, value: object): void {
    writeNote(join(this.#folder, name), value);
  }

  #read<Value>(name: string): Value | undefined {
    return readNote(join(this.#folder, name));
  }
}

/** Leaves labels for the proxy that gets this call. They only restrict, so the proxy need not know who left them. */
export function leaveLabels(tool: string, args: JsonObject, labels: readonly OutputLabel[]): void {
  if (labels.length > 0) writeNote(labelsNote(tool, args), labels);
}

/** The labels that the hook has left for a call, which are then forgotten. */
export function takeLabels(tool: string, args: JsonObject): OutputLabel[] {
  if (!existsSync(inNotes())) return [];
  const file = labelsNote(tool, args);
  const labels = readNote<OutputLabel[]>(file);
  if (labels) rmSync(file, { force: true });
  return labels ?? [];
}

function labelsNote(tool: string, args: JsonObject): string {
  return inNotes(`labels-${digest(tool, canonicalJson(args))}`);
}

function inNotes(name = ""): string {
  return join(stateFolder("countersign-hook"), "v1", name);
}

/** Parallel calls each have a process, so each has its own draft, and a reader never sees part of one. */
function writeNote(file: string, value: object): void {
  const draft = `${file}.${process.pid}`;
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeFileSync(draft, JSON.stringify(value), { mode: 0o600 });
  renameSync(draft, file);
}

function readNote<Value>(file: string): Value | undefined {
  if (!existsSync(file)) return undefined;
  try {
    return JSON.parse(readFileSync(file, "utf8"));
  } catch {
    throw new Failure("damaged_data", `${file} cannot be read. Start a new Claude Code session.`);
  }
}

function digest(...parts: string[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex");
}
