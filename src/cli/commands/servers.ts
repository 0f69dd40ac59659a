import { existsSync } from "node:fs";
import * as v from "valibot";
import { DEFAULTS } from "../../../schemas/limits.ts";
import { NewServer, type ServerDrift, ServerName } from "../../../schemas/servers.ts";
import type { Countersign } from "../../client/index.ts";
import { hasDrifted, needsImport, statusCounts, toolsByUrgency } from "../../core/registry/drift.ts";
import { Failure, type OptionValues, readArgs, reasonOf, textOptions, WrongUse, withActions } from "../command.ts";
import { HEADER_HELP, HEADER_OPTION, isUrl, readEndpoint } from "../endpoint.ts";
import { readOptions } from "../options.ts";
import { SERVICE_OPTIONS, serviceHelp, withService } from "../service.ts";
import { print, printJson, printResult, shellWord, table, word } from "../terminal.ts";

export const help = `Usage: countersign servers [list]
       countersign servers (new | add) NAME URL [options]
       countersign servers drift [NAME]
       countersign servers delete NAME

Lists, adds and deletes the remote MCP servers behind the gateway. It offers a tool only as it was published.
To change a server, delete it and add it again: its tools stay published.

\`drift\` compares one server's tools, or every server's, with the active release. It exits with 1 if a published tool
has changed or is missing, or if a server cannot be listed. A new tool is no failure. Only a server with a prefix can be
found to miss a tool.

  --prefix P         What \`import --prefix\` puts before each tool's name, such as "github."
  ${HEADER_HELP}
  --label LABEL      untrusted or private: what reading a resource or a prompt adds to the session; may be repeated
  --audience AUD     What an access token may be meant for, beside the gateway's URL
  --timeout TIME     How long the server may be silent during a call, such as 90s (default: ${DEFAULTS.server_timeout})
  --json             Print JSON

  countersign servers new desk https://desk.example.com/mcp --prefix desk. --header Authorization=DESK_AUTH

${serviceHelp("admin")}`;

const OPTIONS = {
  ...SERVICE_OPTIONS,
  ...HEADER_OPTION,
  ...textOptions("prefix", "audience", "timeout"),
  label: { type: "string", multiple: true },
} as const;

const CONFIGURATION_FILE = "countersign.yaml";

const NO_PROVIDER =
  "Until you add an identity provider, a client cannot sign in there, and must send a session's token.";

export const run = withActions(OPTIONS, 3, { list, new: create, add: create, drift, delete: remove });

async function list(args: string[]): Promise<void> {
  const { values } = readArgs(args, SERVICE_OPTIONS, 1);
  const { items } = await withService("admin", values.data, (admin) => admin.listServers());
  const rows = items.map(({ name, origin, prefix = "", labels = [], gateway_url }) => [
    name,
    origin,
    prefix,
    labels.join(","),
    gateway_url,
  ]);
  printResult(values, { items }, table([["NAME", "ORIGIN", "PREFIX", "LABELS", "GATEWAY URL"], ...rows]));
}

async function create(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, OPTIONS, 3);
  const [, name, url] = positionals;
  if (!isUrl(url))
    throw new WrongUse("Give a name and then the server's URL, such as desk https://desk.example.com/mcp.");
  const endpoint = readEndpoint(url, values.header);
  const request = readOptions(NewServer, {
    name: ["NAME", name],
    url: ["URL", endpoint.url],
    headers: ["--header", endpoint.headers],
    prefix: ["--prefix", values.prefix],
    labels: ["--label", values.label],
    audience: ["--audience", values.audience],
    timeout: ["--timeout", values.timeout],
  });

  await withService("admin", values.data, async (admin) => {
    const server = await admin.createServer(request);
    // The server is added by now, so a failure here must not read as if it were not.
    const found = await admin.getServerDrift(server.name).catch((error) => ({ tools: [], error: reasonOf(error) }));
    if (values.json) return printJson({ ...server, drift: found });
    print(`Added ${server.name}. Give MCP clients this URL: ${server.gateway_url}`);
    if ((await admin.listIdentityProviders()).items.length === 0) print(NO_PROVIDER);
    print(summaryOf(server.name, found), ...(await nextSteps(admin, server.name, found, values)));
  });
}

/** The URL is left out of the commands, since its path and query may be secret. */
async function nextSteps(admin: Countersign, name: string, found: ServerDrift, given: OptionValues<typeof OPTIONS>) {
  const command = (...words: string[]) => `  countersign ${words.map(shellWord).join(" ")}`;
  const data = given.data === undefined ? [] : ["--data", given.data];
  if (found.error !== undefined) {
    return [
      "",
      "If its URL or a header is wrong, delete it and add it again:",
      command("servers", "delete", name, ...data),
    ];
  }
  if (!needsImport(found)) return [];

  const prefix = given.prefix ? ["--prefix", given.prefix] : [];
  const headers = (given.header ?? []).flatMap((header) => ["--header", header]);
  const draft = command("import", "URL", ...prefix, ...headers);
  // A fresh draft would overwrite the file, or take the place of all that is published.
  const hasConfiguration = existsSync(CONFIGURATION_FILE) || (await admin.listReleases()).items.length > 0;
  return [
    "",
    "Only published tools are offered. Draft them into your configuration, review it, and publish it. URL is the server's:",
    `${draft} ${hasConfiguration ? "--into" : ">"} ${CONFIGURATION_FILE}`,
    command("apply", CONFIGURATION_FILE, ...data),
  ];
}

async function drift(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, SERVICE_OPTIONS, 2);
  const named = positionals[1] === undefined ? undefined : [readName(positionals[1])];
  const items = await withService("admin", values.data, async (admin) => {
    const servers = named ?? (await admin.listServers()).items;
    return Promise.all(servers.map(async ({ name }) => ({ name, ...(await admin.getServerDrift(name)) })));
  });

  if (!values.json) print(...(items.length > 0 ? items.flatMap(driftLines) : ["There are no servers."]));
  const faults = items.flatMap(({ name, tools, error }) => {
    if (error !== undefined) return `${name} could not be listed.`;
    return tools.some(hasDrifted) ? `${name} has drifted from its published tools.` : [];
  });
  if (faults.length > 0) throw new Failure("drift", faults.join(" "), { details: { items } });
  if (values.json) printJson({ items });
}

function summaryOf(name: string, found: ServerDrift): string {
  if (found.error !== undefined) return `The tools of ${name}: unknown. ${found.error}`;
  const counts = statusCounts(found).map(({ words }) => words);
  return `The tools of ${name}: ${counts.join(", ") || "none"}.`;
}

function driftLines(found: ServerDrift & { name: string }): string[] {
  const hidden = toolsByUrgency(found).filter(({ status }) => status !== "published");
  const rows = hidden.map(({ name, status, reason = "" }) => [`  ${status}`, word(name), reason]);
  return [summaryOf(found.name, found), ...table(rows)];
}

async function remove(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, SERVICE_OPTIONS, 2);
  const { name } = readName(positionals[1]);
  const deleted = await withService("admin", values.data, (admin) => admin.deleteServer(name));
  printResult(values, deleted, [
    `Deleted ${name}. Its gateway is closed everywhere from ${deleted.effective_at}. Its tools stay published.`,
  ]);
}

function readName(name: string | undefined) {
  return readOptions(v.object({ name: ServerName }), { name: ["NAME", name ?? ""] });
}
