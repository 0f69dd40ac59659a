import { EVERYTHING } from "../../../schemas/scope.ts";
import { Refused } from "../../client/index.ts";
import { Failure, readArgs, stopSignal, textOptions, WrongUse } from "../command.ts";
import { type ConfigurationFile, readAndWarn } from "../configuration/file.ts";
import { planRelease, rollbackWarning } from "../configuration/plan.ts";
import { runTestFiles } from "../configuration/test-files.ts";
import { DataFolder, stateFolder } from "../local/data-folder.ts";
import { ENOUGH_OBJECTS, fewFilesAdvice, roomForObjects } from "../local/open-files.ts";
import { type LocalServer, startLocalServer, type Variables } from "../local/server.ts";
import { STARTER_FILE } from "../package-files.ts";
import { signInLink } from "../service.ts";
import { print, printError, printJson, shellWord, table } from "../terminal.ts";

export const help = `Usage: countersign serve [--port 8787] [--data DIR] [--config FILE | --example] [--json]

Runs the service on this machine: the Worker that is deployed, on workerd, on loopback only. The first
start makes a tenant, and writes its keys to credentials.json in the data folder.

  --port PORT    The port to listen on; 0 picks a free one
  --data DIR     Where state and keys are kept (default ${stateFolder("countersign")})
  --config FILE  Run this configuration's tests and publish it, unless it is the active one
  --example      Serve the starter configuration, from a data folder of its own
  --json         Print one line of JSON once ready

Log lines go to standard error, and COUNTERSIGN_LOG=info adds one for each request and decision.
With OTEL_EXPORTER_OTLP_ENDPOINT set, spans go to that OTLP/HTTP collector.`;

const OPTIONS = {
  ...textOptions("data", "config"),
  port: { type: "string", default: "8787" },
  example: { type: "boolean" },
} as const;

export async function run(args: string[]): Promise<void> {
  const { values } = readArgs(args, OPTIONS);
  const { port = "", example, json } = values;
  if (!/^\d+$/.test(port) || Number(port) > 65_535) throw new WrongUse("--port must be a number from 0 to 65535.");
  if (example && values.config !== undefined) throw new WrongUse("Give --config or --example, not both.");
  const settings = telemetrySettings(process.env);

  // Read first, so that a faulty file is reported before anything is started or made.
  const path = example ? STARTER_FILE : values.config;
  const file = path === undefined ? undefined : readAndWarn(path);
  if (file && values.config !== undefined) runTestFiles(values.config, file);

  const folder = example && values.data === undefined ? DataFolder.forExample() : new DataFolder(values.data);
  const server = await startLocalServer(folder, Number(port), settings, file !== undefined);
  const asked = stopSignal();
  try {
    const { release, endsRollback } = file ? await publish(server, folder, file) : {};
    if (path && endsRollback) {
      printError(rollbackWarning(endsRollback, path));
      const advice = `roll back again at ${server.url}/console/releases/${endsRollback.to}`;
      printError(`To keep it, ${advice}. Then mend the file, or start without it.`);
    }
    if (json) {
      const { url, tenant } = server.credentials;
      const files = { data: folder.path, credentials: folder.credentialsFile };
      printJson({ url, tenant, ...files, release, undid_rollback: endsRollback, pid: process.pid });
    } else {
      await greet(server, folder, file && `${path} (release ${release})`, example);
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
    const { active, publish, endsRollback } = await planRelease(server.as("admin"), file);
    return { release: (await publish?.())?.release ?? active, endsRollback };
  } catch (error) {
    if (!(error instanceof Refused) || error.code !== "unauthenticated") throw error;
    throw new Failure(error.code, `The admin key in ${folder.credentialsFile} was refused. Put a live one there.`);
  }
}

async function greet(server: LocalServer, folder: DataFolder, published?: string, example?: boolean): Promise<void> {
  const admin = server.as("admin");
  const policy = await admin.getPolicy().catch((error: unknown) => {
    if (!(error instanceof Refused)) throw error;
    return error.code === "not_found" ? "none" : undefined;
  });
  const unchanged = policy === "none" ? "none yet, so every call is denied" : "as last published";
  const link = await signInLink(admin, server.url, folder).catch((error: unknown) => {
    if (!(error instanceof Refused)) throw error;
  });
  const facts = table([
    ["  Configuration", published ?? unchanged],
    ["  To publish one", `countersign apply FILE${folder.option}`],
    ["  Keys", folder.credentialsFile],
    ["  Console", link?.url ?? `${server.url}/console`],
    ["", `That link works once. For another: countersign console${folder.option}`],
  ]);
  const modes = typeof policy === "object" ? policy.modes : undefined;
  const request = example ? await exampleCall(server) : sessionRequest(server, folder, modes);
  const room = roomForObjects();
  if (room < ENOUGH_OBJECTS) facts.push("", fewFilesAdvice(room));
  print(`Countersign is listening on ${server.url}`, "", ...facts, "", ...request, "", "Stop it with Ctrl-C.");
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
  if (endpoint && !(/^https?:\/\//i.test(endpoint) && URL.parse(endpoint))) {
    throw new WrongUse("OTEL_EXPORTER_OTLP_ENDPOINT must be a URL, such as http://127.0.0.1:4318.");
  }
  return Object.fromEntries(TELEMETRY.flatMap((name) => (env[name] ? [[name, env[name]]] : [])));
}
