import { randomBytes } from "node:crypto";
import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { isJsonObject } from "../../../schemas/json.ts";
import { parseJson } from "../../lang/json/parse.ts";
import { Failure, failedWith, WrongUse } from "../command.ts";
import { shellWord } from "../terminal.ts";

/** The Worker's secrets, under the names of their bindings. */
type Secrets = Record<"ROOT_KEY" | "MASTER_SECRET", string> & { PREVIOUS_MASTER_SECRET?: string };

/** What `credentials.json` holds. `keys.host` has the executor role too. */
export interface Credentials {
  url: string;
  /** Where other machines and browsers reach it, if `serve` was told. */
  public_url?: string | undefined;
  root_key: string;
  tenant: string;
  keys: Record<"admin" | "host" | "approver" | "relay" | "auditor", string>;
}

/** A folder in the user's own state folder: never in a workspace, where an agent could read the approver's key. */
export function stateFolder(name: string): string {
  const { XDG_STATE_HOME, LOCALAPPDATA } = process.env;
  if (XDG_STATE_HOME) return resolve(XDG_STATE_HOME, name);
  if (process.platform === "win32" && LOCALAPPDATA) return join(LOCALAPPDATA, name);
  return join(homedir(), process.platform === "darwin" ? "Library/Application Support" : ".local/state", name);
}

/** The files beside `state/` that make up a data folder. */
export const KEY_FILES = ["secrets.json", "console.json", "credentials.json"];

/**
 * Where a local server keeps everything.
 *
 * ```
 * secrets.json       the root key and the master secret
 * credentials.json   the address and the keys, for people and other commands
 * console.json       the key as which the console's links sign in, and records are read
 * state/             Durable Objects and KV
 * first-start        present until the first start has finished
 * restoring/         present until a restore has finished
 * *.lock*            sockets of the running server
 * ```
 */
export class DataFolder {
  readonly path: string;
  readonly credentialsFile: string;
  readonly statePath: string;
  readonly restoringPath: string;
  readonly #secretsFile: string;
  readonly #firstStartFile: string;

  constructor(path = stateFolder("countersign")) {
    if (path === "") throw new WrongUse("--data needs a folder.");
    this.path = resolve(path);
    this.credentialsFile = join(this.path, "credentials.json");
    this.statePath = join(this.path, "state");
    this.restoringPath = join(this.path, "restoring");
    this.#secretsFile = join(this.path, "secrets.json");
    this.#firstStartFile = join(this.path, "first-start");
  }

  /** That of `serve --example`, which keeps the example's releases and keys apart from the user's own. */
  static forExample(): DataFolder {
    return new DataFolder(stateFolder("countersign-example"));
  }

  /** What to add to a command for it to use this folder. */
  get option(): string {
    return this.path === stateFolder("countersign") ? "" : ` --data ${shellWord(this.path)}`;
  }

  /** Makes the folder private, unless it already holds things and so may be shared. What is put in it is private. */
  create(): void {
    try {
      mkdirSync(this.path, { recursive: true, mode: 0o700 });
    } catch (error) {
      if (!failedWith(error, "EEXIST", "ENOTDIR")) throw error;
      throw new WrongUse(`${this.path} is not a folder. Name one with --data.`);
    }
    if (readdirSync(this.path).length === 0) chmodSync(this.path, 0o700);
  }

  /**
   * Reads what an earlier start left, or begins the first start. Call it only while holding the folder's lock.
   *
   * A tenant's admin key is shown once, so a first start that crashed cannot be continued. It has given out no key
   * either, so it is begun again. Only its marker permits that: a folder that merely lacks a file is never emptied.
   */
  open(): { secrets: Secrets; credentials?: Credentials } {
    this.#expectNoRestore();
    const unused = ![this.#secretsFile, this.credentialsFile, this.statePath].some((path) => existsSync(path));
    if (unused) writePrivate(this.#firstStartFile, {});

    const credentials = this.readCredentials();
    if (!credentials && existsSync(this.#firstStartFile)) {
      const secrets = { ROOT_KEY: randomSecret(), MASTER_SECRET: randomSecret() };
      rmSync(this.statePath, { recursive: true, force: true });
      mkdirSync(this.statePath, { mode: 0o700 });
      this.writeSecrets(secrets);
      return { secrets };
    }

    return { secrets: this.expectWhole(), credentials };
  }

  /**
   * Returns the secrets of a folder whose first start has finished.
   *
   * @throws Failure for any other.
   */
  expectWhole(): Secrets {
    this.#expectNoRestore();
    const credentials = this.readCredentials();
    const secrets = readRecord<Secrets>(this.#secretsFile, ["ROOT_KEY", "MASTER_SECRET"]);
    // Without its objects the service would start, and refuse every key.
    const objects = join(this.statePath, "objects");
    if (credentials && secrets && existsSync(objects)) return secrets;
    if (!credentials && !secrets && !existsSync(objects)) {
      throw new Failure("no_data", `${this.path} is not a data folder of \`countersign serve\`.`);
    }
    const missing = !credentials ? this.credentialsFile : secrets ? objects : this.#secretsFile;
    throw new Failure("damaged_data", `${missing} is missing. Restore it, or start afresh in another --data folder.`);
  }

  writeSecrets(secrets: Secrets): void {
    writePrivate(this.#secretsFile, secrets);
  }

  #expectNoRestore(): void {
    if (!existsSync(this.restoringPath)) return;
    throw new Failure("damaged_data", `A restore into ${this.path} did not finish. Empty it, and restore again.`);
  }

  readCredentials(): Credentials | undefined {
    return readRecord<Credentials>(this.credentialsFile, ["url", "root_key", "tenant", "keys"]);
  }

  readConsoleKey(): string | undefined {
    return readRecord<{ key: string }>(join(this.path, "console.json"), ["key"])?.key;
  }

  writeConsoleKey(key: string): void {
    writePrivate(join(this.path, "console.json"), { key });
  }

  /** Commits the first start. A crash just after the write leaves a marker, which the next start ignores and removes. */
  writeCredentials(credentials: Credentials): void {
    writePrivate(this.credentialsFile, credentials);
    rmSync(this.#firstStartFile, { force: true });
  }
}

export function randomSecret(): string {
  return randomBytes(32).toString("base64url");
}

/** A crash leaves the old file or the new one, never a part. */
export function writePrivate(file: string, value: object): void {
  const draft = `${file}.new`;
  writeFileSync(draft, `${JSON.stringify(value, null, 2)}\n`, { mode: 0o600, flush: true });
  renameSync(draft, file);
}

export function readRecord<Fields>(
  file: string,
  fields: (keyof Fields & string)[],
  remedy = "Restore it, or start afresh in another --data folder.",
): Fields | undefined {
  if (!existsSync(file)) return undefined;
  const parsed = parseJson(new TextDecoder().decode(readFileSync(file)));
  const record = parsed.ok && parsed.value;
  if (isJsonObject(record) && fields.every((field) => record[field])) return record as Fields;
  throw new Failure("damaged_data", `${file} is damaged. ${remedy}`);
}
