import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { PersonRole } from "../../schemas/people.ts";
import { type Page, paginate } from "../client/administration.ts";
import { Countersign, CountersignError, type CountersignOptions, Refused, type SignInLink } from "../client/index.ts";
import { beforeStopping } from "./before-stopping.ts";
import { Failure, failedWith, WrongUse } from "./command.ts";
import { type Credentials, DataFolder } from "./local/data-folder.ts";
import { type Company, type Login, readLogin } from "./local/login-file.ts";
import { printError } from "./terminal.ts";

type KeyName = "root" | "records" | keyof Credentials["keys"];

/** The option of every command that talks to a service. */
export const SERVICE_OPTIONS = { data: { type: "string" } } as const;

/** The end of such a command's help. */
export function serviceHelp(key: KeyName): string {
  const login = key === "root" ? "" : "the one of\n`countersign login`, or else ";
  return `The service is COUNTERSIGN_URL, with its ${key} key in COUNTERSIGN_KEY. Without those, it is ${login}the local one that \`countersign serve\` runs; name that one's folder with --data DIR.`;
}

interface Target {
  readonly url: string;
  readonly key: string;
  /** Where these came from, to say so when they do not work. */
  readonly source: string;
  readonly ifDown: string;
  readonly ifUnknownKey?: string;
  /** Present if the credential is a person's sign-in. */
  readonly ifSignedOut?: string;
}

/** A person at a terminal would rather hear at once that the service is down. */
const AT_A_TERMINAL = { retries: 0, timeout: 60_000 };

/** Finds the service, does `work` with it, and words whatever goes wrong for a person. */
export async function withService<Result>(
  keyName: KeyName,
  data: string | undefined,
  work: (countersign: Countersign, url: string, key: string) => Promise<Result>,
  connection?: Pick<CountersignOptions, "fetch" | "retries" | "timeout" | "local">,
): Promise<Result> {
  const target = await findTarget(keyName, data);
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
 * Reads from the service until `handle` says to stop. It waits through an outage, and tells the person once when that
 * starts and once when it ends.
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

/** Whether the service is another than the local one, whose folder holds its keys. */
export function isRemote(data: string | undefined): boolean {
  return fromEnvironment() !== undefined || companyAt(data) !== undefined;
}

/** The address without a slash at its end. `source` is what the user calls it. */
export function expectAddress(url: string, source: string): string {
  if (/^https?:\/\/[^/]/i.test(url) && URL.parse(url)) return url.replace(/\/+$/, "");
  throw new WrongUse(`${source} must be an address such as https://countersign.example.com.`);
}

const CHECK_ADDRESS = "Check the address, and that the service is running.";

/** A key from one place must never be sent to an address from another. */
function fromEnvironment(): Target | undefined {
  const url = process.env.COUNTERSIGN_URL?.trim();
  const key = process.env.COUNTERSIGN_KEY?.trim();
  if (!key) return undefined;
  if (!url) throw new WrongUse("COUNTERSIGN_URL is not set. Set both variables, or neither.");
  expectAddress(url, "COUNTERSIGN_URL");
  if (!/^[ -~]+$/.test(key)) throw new WrongUse("COUNTERSIGN_KEY holds a character that no key has.");
  return { url, key, source: "COUNTERSIGN_KEY", ifDown: "Check COUNTERSIGN_URL, and that the service is running." };
}

const NO_KEY = "COUNTERSIGN_KEY is not set. Set both variables, or neither, or run `countersign login`.";

/** Where a person with no key signs in: where the environment says, or else where they have logged in. */
export function companyAt(data: string | undefined): Company | Login | undefined {
  if (fromEnvironment()) return undefined;
  const named = process.env.COUNTERSIGN_URL?.trim();
  if (!named) return data === undefined ? readLogin() : undefined;

  const [url, login] = [expectAddress(named, "COUNTERSIGN_URL"), readLogin()];
  const tenant = process.env.COUNTERSIGN_TENANT?.trim() || (login?.url === url && login.tenant);
  if (!tenant) throw new WrongUse(NO_KEY);
  return login?.url === url && login.tenant === tenant ? login : { url, tenant };
}

async function findTarget(keyName: KeyName, data: string | undefined): Promise<Target> {
  const company = companyAt(data);
  if (company && keyName !== "root" && keyName !== "relay") return fromSignIn(keyName, company);
  if (company && process.env.COUNTERSIGN_URL?.trim())
    throw new WrongUse(`This command needs the ${keyName} key in COUNTERSIGN_KEY.`);
  return fromEnvironment() ?? fromFolder(keyName, new DataFolder(data));
}

/** The credentials that this process has had a person sign in for. They are never written down. */
const held = new Map<PersonRole, Promise<string>>();

async function fromSignIn(role: PersonRole, company: Company | Login): Promise<Target> {
  const target = { url: company.url, source: "your sign-in", ifDown: CHECK_ADDRESS };
  if (role === "host") {
    if (!("credential" in company))
      throw new Failure("unauthenticated", "Nobody is signed in. Run `countersign login`.");
    return { ...target, key: company.credential, ifSignedOut: "Run `countersign login`." };
  }
  const credential = held.get(role) ?? signInForCommand(role, company);
  held.set(role, credential);
  return { ...target, key: await credential, ifSignedOut: "Run the command again." };
}

/** How long the end of a command waits for its sign-out. */
const SIGN_OUT_MS = 2000;

async function signInForCommand(role: PersonRole, company: Company): Promise<string> {
  const { signInByBrowser } = await import("./browser-sign-in.ts");
  const { credential, subject } = await signingIn(company, signInByBrowser(company, role));
  // If this fails, the credential is still gone with the process.
  beforeStopping(() => endLogin({ url: company.url, credential }, SIGN_OUT_MS));
  printError(`Signed in as ${subject}, until this command ends.`);
  return credential;
}

/** Words what goes wrong while a person signs in. */
export function signingIn<Result>({ url }: Company, pending: Promise<Result>): Promise<Result> {
  return pending.catch((error: unknown) => {
    const target = { url, source: "your sign-in", ifDown: CHECK_ADDRESS, ifSignedOut: "Try again." };
    throw error instanceof CountersignError ? explain(error, "host", target) : error;
  });
}

/** Ends a sign-in on its server, unless it has ended. */
export async function endLogin(
  { url, credential: key }: Pick<Login, "url" | "credential">,
  timeout = AT_A_TERMINAL.timeout,
): Promise<void> {
  await new Countersign({ url, key, retries: 0, timeout }).signOut().catch((error: unknown) => {
    if (!failedWith(error, "unauthenticated")) throw error;
  });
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

function explain(error: CountersignError, keyName: KeyName, target: Omit<Target, "key">): Failure {
  const { url, source, ifDown, ifUnknownKey, ifSignedOut } = target;
  const { code, message } = error;
  if (code === "unreachable") return new Failure(code, `The service is not running at ${url}. ${ifDown}`);
  if (code === "unexpected_response") {
    return new Failure(code, `What answers at ${url} (HTTP ${error.status}) is not Countersign. ${ifDown}`);
  }
  if (ifSignedOut && code === "unauthenticated") return new Failure(code, `${message} ${ifSignedOut}`);
  if (!ifSignedOut && (code === "unauthenticated" || code === "forbidden")) {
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
    if (isRemote(data)) return work(client);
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
