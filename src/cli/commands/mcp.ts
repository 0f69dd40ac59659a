import { realpathSync, statSync } from "node:fs";
import * as v from "valibot";
import type { Workspace } from "../../../schemas/resources.ts";
import { SessionRequest } from "../../../schemas/sessions.ts";
import { OutputLabel } from "../../../schemas/vocabulary.ts";
import type { Countersign } from "../../client/index.ts";
import { localReads } from "../../local/index.ts";
import type { GateParts } from "../../mcp/gate.ts";
import { MCP_LIMITS } from "../../mcp/limits.ts";
import type { Message } from "../../mcp/protocol.ts";
import { localWorkspace } from "../call-paths.ts";
import { exitAfter, Failure, readArgs, stopSignal, textOptions, WrongUse } from "../command.ts";
import { HEADER_HELP, HEADER_OPTION, isUrl, readEndpoint } from "../endpoint.ts";
import { takeLabels } from "../hooking/state.ts";
import { expectPrefix, splitAtDashes } from "../importing/server.ts";
import { readOptions } from "../options.ts";
import { NotesInMemory, RemoteAuthority } from "../proxying/authority.ts";
import { LastingSession } from "../proxying/lasting-session.ts";
import { PROXY_LIMITS } from "../proxying/limits.ts";
import { Peer } from "../proxying/peer.ts";
import { withRealPaths } from "../proxying/real-paths.ts";
import { RegistryCopy } from "../proxying/registry.ts";
import { Relay } from "../proxying/relay.ts";
import { connectTo, startProgram } from "../proxying/upstream.ts";
import { SERVICE_OPTIONS, serviceHelp, withService } from "../service.ts";
import { printError, word } from "../terminal.ts";

export const help = `Usage: countersign mcp [options] -- SERVER...
       countersign mcp URL [options]

Stands in for an MCP server: a stdio one that it starts, or a remote one. A tool is listed only as it was published, and
runs only if authorized.

  --prefix P       What \`import --prefix\` put before each tool's name
  --subject ID     Whom the agent acts for (default: the login's or the key's own, or your user name)
  --mode MODE      read-only, workspace-write, prompt (default), allow or danger-full-access
  --workspace DIR  Where relative paths and patterns start (default: the current directory)
  --add-dir DIR    A further root, under which relative patterns match too; may be repeated
  --wait SECONDS   How long a call waits for a person; keep it under the client's timeout (default 45, at most 3600)
  --ttl DURATION   How long a session lasts before it is replaced (default 8h)
  --label LABEL    untrusted or private: what reading a resource or a prompt adds to the session; may be repeated
  ${HEADER_HELP}
  --fail-open      While the policy has observe: "*", let calls run, with a warning, if the service is down

  countersign mcp --prefix fs. -- npx -y @modelcontextprotocol/server-filesystem .

${serviceHelp("host")}`;

const OPTIONS = {
  ...SERVICE_OPTIONS,
  ...HEADER_OPTION,
  label: { type: "string", multiple: true },
  ...textOptions("subject", "mode", "ttl"),
  prefix: { type: "string", default: "" },
  workspace: { type: "string" },
  "add-dir": { type: "string", multiple: true },
  wait: { type: "string", default: "45" },
  "fail-open": { type: "boolean", default: false },
} as const;

/** A receipt whose answer is lost can be asked for again within one decision's time, or its approval would be wasted. */
const CONNECTION = { retries: 2, timeout: MCP_LIMITS.decision_ms / 2 };
/** A service that hangs must be given up on within one decision's time, or it could not be told from a server that does. */
const FAILING_OPEN = { retries: 1, timeout: MCP_LIMITS.decision_ms * 0.4 };

export async function run(args: string[]): Promise<void> {
  const { own, server: commandLine } = splitAtDashes(args);
  const [command, ...commandArgs] = commandLine;
  const { values, positionals } = readArgs(own, OPTIONS, 1);
  const [url] = positionals;
  if (command === undefined ? !isUrl(url) : url !== undefined)
    throw new WrongUse("Give the server's URL, or put its command after --.");
  if (values.header && url === undefined) throw new WrongUse("--header goes with a URL.");
  if ((values.workspace ?? values["add-dir"]) && url !== undefined)
    throw new WrongUse("A remote server's paths are not this computer's, so it has no --workspace or --add-dir.");
  const endpoint = url === undefined ? undefined : readEndpoint(url, values.header);
  const { prefix, label: labels = [] } = values;
  if (!v.is(v.array(OutputLabel), labels)) throw new WrongUse(`--label takes ${OutputLabel.options.join(" or ")}.`);
  expectPrefix(values.prefix);
  const waitMs = Math.ceil(Number(values.wait) * 1000);
  if (!(waitMs >= 0 && waitMs <= PROXY_LIMITS.wait_ms)) {
    throw new WrongUse(`--wait takes a number of seconds, up to ${PROXY_LIMITS.wait_ms / 1000}.`);
  }
  const roots = values["add-dir"]?.map((directory) => realDirectory("--add-dir", directory));
  const workspace = endpoint ? undefined : localWorkspace(realDirectory("--workspace", values.workspace ?? "."), roots);
  const claims = readOptions(SessionRequest, {
    subject: ["--subject", values.subject === undefined ? undefined : { id: values.subject }],
    intent: ["--prefix", { tools: [`${values.prefix}*`], capabilities: "*", resources: "*" }],
    mode: ["--mode", values.mode],
    workspace: [roots ? "--add-dir" : "--workspace", workspace],
    ttl: ["--ttl", values.ttl],
  });

  const guard = async (countersign: Countersign) => {
    const stopped = stopSignal();
    const onMessage = (message: Message) => relay.fromServer(message);
    const upstream = endpoint
      ? connectTo(endpoint, onMessage)
      : await startProgram(command ?? "", commandArgs, onMessage);
    const session = new LastingSession(countersign, claims, values["fail-open"]);
    const registry = new RegistryCopy(countersign, prefix, (error) => session.failsOpen(error));
    const relay = new Relay({
      client: new Peer(process.stdout),
      server: upstream.server,
      authority: new RemoteAuthority(countersign, session, endpoint ? undefined : process.cwd()),
      registry: (isFresh) => registry.get(isFresh),
      cache: { listing: new Map(), listedAt: 0 },
      notes: new NotesInMemory(),
      isShared: false,
      prefix,
      waitMs,
      admit: async (readsText) => session.learn(readsText ? labels : []),
      prepare: preparing(session, workspace, values.data),
      inBackground() {},
      hidden: (name, reason) => printError(`Hiding ${word(name)}: ${reason}.`),
      log: printError,
    });
    registry.watch(() => relay.announceChange());
    try {
      const crash = await Promise.race([relay.fromClient(process.stdin), stopped, upstream.failed]);
      if (crash) throw new Failure("server_failed", crash);
    } finally {
      relay.stop();
      await upstream.end();
      await relay.drain();
      await session.close();
      // The client may still hold the input open, and a request that was given up on may still be under way.
      exitAfter(0);
    }
  };
  const connection = values["fail-open"] ? FAILING_OPEN : CONNECTION;
  await withService("host", values.data, guard, { ...connection, local: localReads() });
}

/** A remote server has no `workspace`. Its paths are not this computer's, so none is looked up or rewritten. */
function preparing(session: LastingSession, workspace: Workspace | undefined, data: string | undefined) {
  const prepare: GateParts["prepare"] = async (tool, args) => {
    session.learn(takeLabels(tool.name, args));
    return workspace ? withRealPaths(tool, args, { workspace, cwd: process.cwd() }, data) : { ok: true, args };
  };
  return prepare;
}

function realDirectory(option: string, directory: string): string {
  if (!statSync(directory, { throwIfNoEntry: false })?.isDirectory()) {
    throw new WrongUse(`${option} must name a directory.`);
  }
  return realpathSync(directory);
}
