import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { type Page, paginate } from "../client/administration.ts";
import { Countersign, CountersignError, type CountersignOptions, Refused, type SignInLink } from "../client/index.ts";
import { Failure, failedWith, WrongUse } from "./command.ts";
import { type Credentials, DataFolder } from "./local/data-folder.ts";
import { printError } from "./terminal.ts";

type KeyName = "root" | "records" | keyof Credentials["keys"];

/** The option of every command that talks to a service. */
export const SERVICE_OPTIONS = { data: { type: "string" } } as const;

/** The end of such a command's help. */
export function serviceHelp(key: KeyName): string {
  return `The service is COUNTERSIGN_URL, with its ${key} key in COUNTERSIGN_KEY. Without those, it is
the local one that \`countersign serve\` runs; name its folder with --data DIR if it has its own.`;
}

interface Target {
  readonly url: string;
  readonly key: string;
  /** Where these came from, to say so when they do not work. */
  readonly source: string;
  readonly ifDown: string;
  readonly ifUnknownKey?: string;
}

/** A person at a terminal would rather hear at once that the service is down. */
const AT_A_TERMINAL = { retries: 0, timeout: 60_000 };

/** Finds the service, does `work` with it, and words whatever goes wrong for a person. */
export async function withService<Result>(
  keyName: KeyName,
  data: string | undefined,
  work: (countersign: Countersign, url: string, key: string) => Promise<Result>,
  connection?: Pick<CountersignOptions, "fetch" | "retries" | "timeout">,
): Promise<Result> {
  const target = fromEnvironment() ?? fromFolder(keyName, new DataFolder(data));
  const { url, key } = target;
  try {
    return await work(new Countersign({ url, key, ...AT_A_TERMINAL, ...connection }), url, key);
  } catch (error) {
    throw error instanceof CountersignError ? explain(error, keyName, target) : error;
  }
}

/** The items of every page of a list. */
export async function listAll<Item>(list: (cursor?: string) => Promise<Page<Item>>): Promise<Item[]> {
  const items: Item[] = [];
  for await (const item of paginate(list)) items.push(item);
  return items;
}

/** Whether a request failed in a way that may pass, so that a command that watches should wait. */
export function isOutage(error: unknown): boolean {
  return failedWith(error, "unreachable", "timeout", "unavailable", "unexpected_response", "rate_limited");
}

const POLL_INTERVAL_MS = 1000;

/**
 * Reads from the service until `handle` says to stop. An outage is sat out, and the person is told once when it starts
 * and once when it ends.
 */
export async function poll<Result>(
  reassurance: string,
  read: () => Promise<Result>,
  handle: (result: Result) => Promise<"wait" | "read_on" | "stop">,
): Promise<void> {
  for (let isDown = false; ; ) {
    try {
      const result = await read();
      if (isDown) printError("The service is back.");
      isDown = false;
      const next = await handle(result);
      if (next === "stop") return;
      if (next === "read_on") continue;
    } catch (error) {
      if (!isOutage(error)) throw error;
      if (!isDown) printError(`The service does not answer. Waiting for it; ${reassurance}.`);
      isDown = true;
    }
    await sleep(POLL_INTERVAL_MS);
  }
}

export function isRemote(): boolean {
  return fromEnvironment() !== undefined;
}

/** Both or neither: a key from one place must never be sent to an address from another. */
function fromEnvironment(): Target | undefined {
  const url = process.env.COUNTERSIGN_URL?.trim();
  const key = process.env.COUNTERSIGN_KEY?.trim();
  if (!url && !key) return undefined;
  if (!url || !key) {
    throw new WrongUse(`${url ? "COUNTERSIGN_KEY" : "COUNTERSIGN_URL"} is not set. Set both variables, or neither.`);
  }
  if (!/^https?:\/\/[^/]/i.test(url) || !URL.parse(url)) {
    throw new WrongUse("COUNTERSIGN_URL must be an address such as https://countersign.example.com.");
  }
  if (!/^[ -~]+$/.test(key)) throw new WrongUse("COUNTERSIGN_KEY holds a character that no key has.");
  return { url, key, source: "COUNTERSIGN_KEY", ifDown: "Check COUNTERSIGN_URL, and that the service is running." };
}

function fromFolder(keyName: KeyName, folder: DataFolder): Target {
  const start = `\`countersign serve${folder.option}\``;
  const hint = exampleHint(folder);
  const credentials = folder.readCredentials();
  if (!credentials) {
    throw new Failure(
      "no_service",
      `There is no ${folder.credentialsFile}. Run ${start} first, or set COUNTERSIGN_URL and COUNTERSIGN_KEY.${hint}`,
    );
  }
  // `withRecords` takes the admin key to get the operator's.
  const key = keyName === "root" ? credentials.root_key : credentials.keys[keyName === "records" ? "admin" : keyName];
  const ifDown = `Start it with ${start}.${hint}`;
  return { url: credentials.url, key, source: folder.credentialsFile, ifDown, ifUnknownKey: hint };
}

/** Whoever has run `npm start` may mean that server, whose keys are not in the default folder. */
function exampleHint(folder: DataFolder): string {
  const example = DataFolder.forExample();
  const mayMeanIt = folder.option === "" && existsSync(example.credentialsFile);
  return mayMeanIt ? ` For the example's server, add${example.option}` : "";
}

function explain(error: CountersignError, keyName: KeyName, { url, source, ifDown, ifUnknownKey }: Target): Failure {
  const { code, message } = error;
  if (code === "unreachable") return new Failure(code, `The service is not running at ${url}. ${ifDown}`);
  if (code === "unexpected_response") {
    return new Failure(code, `What answers at ${url} (HTTP ${error.status}) is not Countersign. ${ifDown}`);
  }
  if (code === "unauthenticated" || code === "forbidden") {
    const advice = `This command needs the ${keyName} key.${(code === "unauthenticated" && ifUnknownKey) || ""}`;
    return new Failure(code, `${url} refused the key in ${source}. ${message} ${advice}`);
  }
  const errors = error instanceof Refused ? error.problem.errors : undefined;
  const lines = errors?.map((each) => `${each.path}: ${each.message}`);
  return new Failure(code, message, { lines, details: { errors } });
}

/** A link to the local console. */
export async function signInLink(admin: Countersign, url: string, folder: DataFolder): Promise<SignInLink> {
  return new Countersign({ url, key: await operatorKey(admin, folder) }).createSignInLink();
}

/** As `withService`, for a command that reads records. */
export function withRecords<Result>(
  data: string | undefined,
  work: (reader: Countersign) => Promise<Result>,
): Promise<Result> {
  return withService("records", data, async (client, url) => {
    if (isRemote()) return work(client);
    return work(new Countersign({ url, key: await operatorKey(client, new DataFolder(data)), ...AT_A_TERMINAL }));
  });
}

const OPERATOR_ROLES = ["admin", "approver", "auditor", "records"] as const;

/**
 * No key in `credentials.json` has all of the console's roles, or reads records. So the local operator has a key of
 * their own, which is made again if it has been revoked or lacks a role.
 */
async function operatorKey(admin: Countersign, folder: DataFolder): Promise<string> {
  const kept = folder.readConsoleKey();
  const live = kept && (await listAll((cursor) => admin.listKeys(cursor))).find(({ id }) => kept.includes(`.${id}-`));
  if (kept && live && OPERATOR_ROLES.every((role) => live.roles.includes(role))) return kept;

  const { key } = await admin.createKey({ name: "console", principal: "operator", roles: [...OPERATOR_ROLES] });
  folder.writeConsoleKey(key);
  return key;
}
