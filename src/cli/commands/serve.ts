import { removalText } from "../../../schemas/removed-tools.ts";
import { EVERYTHING } from "../../../schemas/scope.ts";
import { takesAnswers } from "../../../schemas/webhooks.ts";
import { Refused } from "../../client/index.ts";
import { Failure, readArgs, stopSignal, textOptions, WrongUse } from "../command.ts";
import { type ConfigurationFile, readAndWarn, titleOf } from "../configuration/file.ts";
import { planRelease, rollbackWarning } from "../configuration/plan.ts";
import { runTestFiles } from "../configuration/test-files.ts";
import { isUrl } from "../endpoint.ts";
import { DataFolder, stateFolder } from "../local/data-folder.ts";
import { cleartextWarning, HOSTING_OPTIONS, readHosting } from "../local/hosting.ts";
import { ENOUGH_OBJECTS, fewFilesAdvice, roomForObjects } from "../local/open-files.ts";
import { type LocalServer, startLocalServer, type Variables } from "../local/server.ts";
import { STARTER_FILE } from "../package-files.ts";
import { signInLink } from "../service.ts";
import { print, printError, printJson, shellWord, table } from "../terminal.ts";

export const help = `Usage: countersign serve [--port 8787] [--data DIR] [--config FILE [--env NAME] | --example] [--json]
                         [--host ADDRESS] [--public-url URL] [--allow-private CIDR]...

Runs the service on this machine: the Worker that is deployed, on workerd. The first
start makes a tenant, and writes its keys to credentials.json in the data folder.

  --port PORT    The port to listen on; 0 picks a free one
  --data DIR     Where state and keys are kept (default ${stateFolder("countersign")})
  --config FILE  Run this configuration's tests and publish it, unless it is the active one
  --env NAME     Which of its environments, if it has any
  --example      Serve the starter configuration, from a data folder of its own
  --json         Print one line once ready: {url, public_url?, tenant, data, credentials, release?, undid_rollback?, pid}

To serve other machines, behind a TLS proxy:

  --public-url URL      Where they reach it. Every link is made from this, and no sign-in link is printed
  --host ADDRESS        The IP address to listen on (default 127.0.0.1). Any but loopback needs --public-url
  --allow-private CIDR  Let webhooks, providers and servers have these private addresses. May be repeated

Log lines go to standard error, and COUNTERSIGN_LOG=info adds one for each request and decision.
With OTEL_EXPORTER_OTLP_ENDPOINT set, spans go to that OTLP/HTTP collector.`;

const OPTIONS = {
  ...textOptions("data", "config", "env"),
  ...HOSTING_OPTIONS,
  port: { type: "string", default: "8787" },
  example: { type: "boolean" },
} as const;

export async function run(args: string[]): Promise<void> {
  const { values } = readArgs(args, OPTIONS);
  const { port = "", example, json } = values;
  if (!/^\d+$/.test(port) || Number(port) > 65_535) throw new WrongUse("--port must be a number from 0 to 65535.");
  if (example && values.config !== undefined) throw new WrongUse("Give --config or --example, not both.");
  if (values.env !== undefined && values.config === undefined) throw new WrongUse("--env goes with --config.");
  const settings = telemetrySettings(process.env);
  const hosting = readHosting(values);
  const warning = hosting.site && cleartextWarning(hosting.site);
  if (warning) printError(warning);

  // Read first, so that a faulty file is reported before anything is started or made.
  const path = example ? STARTER_FILE : values.config;
  const file = path === undefined ? undefined : readAndWarn(path, values.env);
  if (file && values.config !== undefined) runTestFiles(values.config, file);

  const folder = example && values.data === undefined ? DataFolder.forExample() : new DataFolder(values.data);
  const server = await startLocalServer(folder, Number(port), settings, file !== undefined, hosting);
  const asked = stopSignal();
  try {
    const { release, endsRollback } = file ? await publish(server, folder, file) : {};
    if (path && endsRollback) {
      printError(rollbackWarning(endsRollback, path));
      const advice = `roll back again at ${consoleOf(server)}/releases/${endsRollback.to}`;
      printError(`To keep it, ${advice}. Then mend the file, or start without it.`);
    }
    if (hosting.site) await warnOfEarlierWebhooks(server);
    if (json) {
      const { url, public_url, tenant } = server.credentials;
      const files = { data: folder.path, credentials: folder.credentialsFile };
      printJson({ url, public_url, tenant, ...files, release, undid_rollback: endsRollback, pid: process.pid });
    } else {
      await greet(server, folder, file && `${titleOf(file)} (release ${release})`, example);
    }
    if ((await Promise.race([asked, server.ended])) === "crashed") {
      throw new Failure("runtime_failed", "workerd ended unexpectedly. Its state is on disk: start the server again.");
    }
  } finally {
    await server.stop();
  }
}

/** Makes the file the active release, and returns that release's number, with any rollback that this undid. */
async function publish(server: LocalServer, folder: DataFolder, file: ConfigurationFile) {
  try {
    const { active, removed, publish, endsRollback } = await planRelease(server.as("admin"), file);
    if (removed.length > 0) printError(`warning: ${removalText(removed)}`);
    return { release: (await publish?.())?.release ?? active, endsRollback };
  } catch (error) {
    if (!(error instanceof Refused) || error.code !== "unauthenticated") throw error;
    throw new Failure(error.code, refusedKey(folder, error));
  }
}

/** The service's own words tell a key that was revoked from a master secret that was replaced. */
function refusedKey(folder: DataFolder, { message }: Refused): string {
  return `The admin key in ${folder.credentialsFile} was refused. Put a live one there. ${message}`;
}

/** A webhook keeps the address under which it was made, so its links and its callback would lead nowhere. */
async function warnOfEarlierWebhooks({ as, credentials }: LocalServer): Promise<void> {
  const webhooks = await as("admin").listWebhooks().catch(unlessRefused);
  for (const { id, callback_url } of webhooks?.items.filter(takesAnswers) ?? []) {
    if (!callback_url.startsWith(`${credentials.public_url}/v1/`))
      printError(`Warning: the webhook ${id} gives out links to an earlier address. Delete it, and make it again.`);
  }
}

/** The admin key in the folder may have been revoked, which must not keep the server from starting. */
function unlessRefused(error: unknown): undefined {
  if (!(error instanceof Refused)) throw error;
}

async function greet(server: LocalServer, folder: DataFolder, published?: string, example?: boolean): Promise<void> {
  const admin = server.as("admin");
  const policy = await admin.getPolicy().catch((error: unknown) => {
    if (!(error instanceof Refused)) throw error;
    if (error.code === "unauthenticated") printError(`Warning: ${refusedKey(folder, error)}`);
    return error.code === "not_found" ? "none" : undefined;
  });
  const unchanged = policy === "none" ? "none yet, so every call is denied" : "as last published";
  // The output of a server for other machines goes to a log, so it holds nothing that lets anybody in.
  const { public_url: publicUrl } = server.credentials;
  const link = publicUrl ? undefined : await signInLink(admin, server.url, folder).catch(unlessRefused);
  const facts = table([
    ["  Configuration", published ?? unchanged],
    ["  To publish one", `countersign apply FILE${folder.option}`],
    ["  Keys", folder.credentialsFile],
    ["  Console", link?.url ?? consoleOf(server)],
    [
      "",
      `${link ? "That link works once. For another" : "For a link that signs in"}: countersign console${folder.option}`,
    ],
  ]);
  const modes = typeof policy === "object" ? policy.modes : undefined;
  const request = example && !publicUrl ? await exampleCall(server) : sessionRequest(server, folder, modes);
  const room = roomForObjects();
  if (room < ENOUGH_OBJECTS) facts.push("", fewFilesAdvice(room));
  const address = publicUrl ? `${server.url}, for ${publicUrl}` : server.url;
  print(`Countersign is listening on ${address}`, "", ...facts, "", ...request, "", "Stop it with Ctrl-C.");
}

function consoleOf({ credentials }: LocalServer): string {
  return `${credentials.public_url ?? credentials.url}/console`;
}

/** The example's tools do nothing, so a token for them may be printed. */
async function exampleCall(server: LocalServer): Promise<string[]> {
  const session = await server.as("host").openSession({ subject: { id: "demo" }, intent: EVERYTHING });
  const call = { tool: "payments.transfer", arguments: { to: "acct_1", amount: 40 } };
  const advice = "Propose a call as an agent would. Then try an amount of 500, and of 50000:";
  return [advice, "", ...curl(`${server.url}/v1/authorize`, session.token, call)];
}

/** Terminals are logged and shared, so the command reads the key from its file. */
function sessionRequest(server: LocalServer, folder: DataFolder, modes: readonly string[] | undefined): string[] {
  const key = `$(node -p 'require(process.argv[1]).keys.host' ${shellWord(folder.credentialsFile)})`;
  const mode = modes?.includes("prompt") ? undefined : modes?.[0];
  const advice = "Open a session for an agent. Its token can then propose calls to /v1/authorize:";
  return [advice, "", ...curl(`${server.url}/v1/sessions`, key, { subject: { id: "ada" }, intent: EVERYTHING, mode })];
}

function curl(url: string, credential: string, body: object): string[] {
  return [
    `  curl ${url} \\`,
    `    -H "Authorization: Bearer ${credential}" \\`,
    `    -H "Content-Type: application/json" \\`,
    `    -d ${shellWord(JSON.stringify(body))}`,
  ];
}

const TELEMETRY = ["COUNTERSIGN_LOG", "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_HEADERS", "OTEL_SERVICE_NAME"];

/**
 * The variables that turn on logs and traces, and nothing else of the environment.
 *
 * @throws WrongUse for a value that the Worker could make nothing of.
 */
function telemetrySettings(env: NodeJS.ProcessEnv): Variables {
  const { COUNTERSIGN_LOG: log, OTEL_EXPORTER_OTLP_ENDPOINT: endpoint } = env;
  if (log && log !== "info") throw new WrongUse("COUNTERSIGN_LOG must be info, or not set.");
  if (endpoint && !(isUrl(endpoint) && URL.parse(endpoint))) {
    throw new WrongUse("OTEL_EXPORTER_OTLP_ENDPOINT must be a URL, such as http://127.0.0.1:4318.");
  }
  return Object.fromEntries(TELEMETRY.flatMap((name) => (env[name] ? [[name, env[name]]] : [])));
}
