import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { LIMITS } from "../../../schemas/limits.ts";
import type { ToolDefinition } from "../../client/index.ts";
import { Failure } from "../command.ts";
import { stateFolder } from "../local/data-folder.ts";

/** The session that a conversation has, and what it was opened with. */
interface OpenedSession {
  readonly id: string;
  readonly subject: string;
  readonly mode: string | undefined;
  readonly root: string;
}

/** What the hook needs of a tool's definition. */
export type CachedTool = Partial<Pick<ToolDefinition, "version" | "resources">>;

/**
 * What one run of the hook leaves for the next, in a private folder for each conversation. It holds no credential.
 *
 * ```
 * countersign-hook/v1/DIGEST/session       the conversation's session
 * countersign-hook/v1/DIGEST/DIGEST        the receipt of a call whose outcome is still to come
 * countersign-hook/v1/DIGEST/tool-DIGEST   a tool's version, and the resources that it declares
 * ```
 */
export class ConversationState {
  readonly #root = join(stateFolder("countersign-hook"), "v1");
  readonly #folder: string;

  /** The key stands for its tenant, to which the ids belong. */
  constructor(url: string, key: string, conversation: string) {
    this.#folder = join(this.#root, digest(url, key, conversation));
  }

  readSession(): OpenedSession | undefined {
    return this.#read<OpenedSession>("session");
  }

  /** Also discards the folders that have lain unused for longer than a session can last. */
  writeSession(session: OpenedSession): void {
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    this.#write("session", session);

    const oldest = Date.now() - LIMITS.session_seconds * 1000;
    for (const name of readdirSync(this.#root)) {
      const folder = join(this.#root, name);
      const stats = statSync(folder, { throwIfNoEntry: false });
      if (stats && stats.mtimeMs < oldest) rmSync(folder, { recursive: true, force: true });
    }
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

  /** Parallel calls each have a process, so each has its own draft, and a reader never sees part of one. */
  #write(name: string, value: object): void {
    const file = join(this.#folder, name);
    const draft = `${file}.${process.pid}`;
    writeFileSync(draft, JSON.stringify(value), { mode: 0o600 });
    renameSync(draft, file);
  }

  #read<Value>(name: string): Value | undefined {
    const file = join(this.#folder, name);
    if (!existsSync(file)) return undefined;
    try {
      return JSON.parse(readFileSync(file, "utf8"));
    } catch {
      throw new Failure("damaged_data", `${file} cannot be read. Start a new Claude Code session.`);
    }
  }
}

function digest(...parts: string[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex");
}
