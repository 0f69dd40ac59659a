import { realpathSync, statSync } from "node:fs";
import { SessionRequest } from "../../../schemas/sessions.ts";
import type { Countersign } from "../../client/index.ts";
import { localWorkspace } from "../call-paths.ts";
import { exitAfter, Failure, readArgs, stopSignal, textOptions, WrongUse } from "../command.ts";
import { expectPrefix, splitAtDashes } from "../importing/server.ts";
import { readOptions } from "../options.ts";
import { Catalog } from "../proxying/catalog.ts";
import { Gate } from "../proxying/gate.ts";
import { LastingSession } from "../proxying/lasting-session.ts";
import { PROXY_LIMITS } from "../proxying/limits.ts";
import { Peer } from "../proxying/peer.ts";
import { Relay } from "../proxying/relay.ts";
import { startServer } from "../proxying/server-process.ts";
import { SERVICE_OPTIONS, serviceHelp, withService } from "../service.ts";

export const help = `Usage: countersign mcp [options] -- SERVER...

Starts a stdio MCP server and stands in for it. A tool is listed only as it was published, and runs only if authorized.

  --prefix P       What \`import --prefix\` put before each tool's name
  --subject ID     Whom the agent acts for (default: the login's or the key's own, or your user name)
  --mode MODE      read-only, workspace-write, prompt (default), allow or danger-full-access
  --workspace DIR  Where relative paths and patterns start (default: the current directory)
  --add-dir DIR    A further root, under which relative patterns match too; may be repeated
  --wait SECONDS   How long a call waits for a person; keep it under the client's timeout (default 45)
  --ttl DURATION   How long a session lasts before it is replaced (default 8h)
  --fail-open      While the policy has observe: "*", let calls run, with a warning, if the service is down

  countersign mcp --prefix fs. -- npx -y @modelcontextprotocol/server-filesystem .

${serviceHelp("host")}`;

const OPTIONS = {
  ...SERVICE_OPTIONS,
  ...textOptions("subject", "mode", "ttl"),
  prefix: { type: "string", default: "" },
  workspace: { type: "string", default: "." },
  "add-dir": { type: "string", multiple: true },
  wait: { type: "string", default: "45" },
  "fail-open": { type: "boolean", default: false },
} as const;

/** A receipt whose answer is lost can be asked for again within one decision's time, or its approval would be wasted. */
const CONNECTION = { retries: 2, timeout: PROXY_LIMITS.decision_ms / 2 };
/** A service that hangs must be given up on within one decision's time, or it could not be told from a server that does. */
const FAILING_OPEN = { retries: 1, timeout: PROXY_LIMITS.decision_ms * 0.4 };

export async function run(args: string[]): Promise<void> {
  const { own, server: commandLine } = splitAtDashes(args);
  const [command, ...commandArgs] = commandLine;
  if (command === undefined) throw new WrongUse("Put the server's command after --.");
  const { values } = readArgs(own, OPTIONS);
  expectPrefix(values.prefix);
  const waitMs = Math.ceil(Number(values.wait) * 1000);
  if (!(waitMs >= 0 && waitMs <= PROXY_LIMITS.wait_ms)) {
    throw new WrongUse(`--wait takes a number of seconds, up to ${PROXY_LIMITS.wait_ms / 1000}.`);
  }
  const roots = values["add-dir"]?.map((directory) => realDirectory("--add-dir", directory));
  const workspace = localWorkspace(realDirectory("--workspace", values.workspace), roots);
  const claims = readOptions(SessionRequest, {
    subject: ["--subject", values.subject === undefined ? undefined : { id: values.subject }],
    intent: ["--prefix", { tools: [`${values.prefix}*`], capabilities: "*", resources: "*" }],
    mode: ["--mode", values.mode],
    workspace: [roots ? "--add-dir" : "--workspace", workspace],
    ttl: ["--ttl", values.ttl],
  });

  const guard = async (countersign: Countersign) => {
    const stopped = stopSignal();
    const child = await startServer(command, commandArgs);
    const client = new Peer(process.stdout);
    const server = new Peer(child.stdin);
    const session = new LastingSession(countersign, claims, values["fail-open"]);
    const catalog = new Catalog({ countersign, session, server, prefix: values.prefix });
    const gate = new Gate({ countersign, session, catalog, client, server, workspace, data: values.data, waitMs });
    const relay = new Relay({ client, server, catalog, gate });
    try {
      const serverLeft = relay.fromServer(child.stdout);
      const clientLeft = Promise.race([relay.fromClient(process.stdin), stopped]);
      const crash = await Promise.race([clientLeft, child.exited, serverLeft.then(() => child.end())]);
      if (crash) throw new Failure("server_failed", `${command} ${crash}.`);
    } finally {
      gate.close();
      await child.end();
      await relay.close();
      await session.close();
      // The client may still hold the input open, and a request that was given up on may still be under way.
      exitAfter(0);
    }
  };
  await withService("host", values.data, guard, values["fail-open"] ? FAILING_OPEN : CONNECTION);
}

function realDirectory(option: string, directory: string): string {
  if (!statSync(directory, { throwIfNoEntry: false })?.isDirectory()) {
    throw new WrongUse(`${option} must name a directory.`);
  }
  return realpathSync(directory);
}
