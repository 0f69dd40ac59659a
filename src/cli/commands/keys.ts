import { NewKey } from "../../../schemas/tenants.ts";
import { type Key, paginate } from "../../client/index.ts";
import { readArgs, WrongUse } from "../command.ts";
import { readOptions } from "../options.ts";
import { SERVICE_OPTIONS, serviceHelp, withService } from "../service.ts";
import { print, printError, printJson, table } from "../terminal.ts";

export const help = `Usage: countersign keys [list]
       countersign keys new NAME --role ROLE [--principal ID] [--group GROUP] [--ceiling JSON]
       countersign keys revoke ID

Lists, makes and revokes the tenant's API keys. A new key is shown once.

  --role ROLE     admin, host, executor, approver, relay or auditor. Repeat it, or join several with commas
  --principal ID  The person that an approver key answers as
  --group GROUP   One of an approver's groups, or of those that a relay may vouch for. Repeat it for more
  --ceiling JSON  The most that a host key may do: {"tools": [...], "capabilities": "*", "resources": "*"}
  --json          Print JSON

${serviceHelp("admin")}`;

const OPTIONS = {
  ...SERVICE_OPTIONS,
  role: { type: "string", multiple: true },
  principal: { type: "string" },
  group: { type: "string", multiple: true },
  ceiling: { type: "string" },
} as const;

export async function run(args: string[]): Promise<void> {
  const [action = "list"] = readArgs(args, OPTIONS, 2).positionals;
  if (action === "list") return list(args);
  if (action === "new") return create(args);
  if (action === "revoke") return revoke(args);
  throw new WrongUse(`There is no action "${action}". The actions are list, new and revoke.`);
}

async function list(args: string[]): Promise<void> {
  const { values } = readArgs(args, SERVICE_OPTIONS, 1);
  const items: Key[] = [];
  await withService("admin", values.data, async (admin) => {
    for await (const key of paginate((cursor) => admin.listKeys(cursor))) items.push(key);
  });

  if (values.json) return printJson({ items });
  const rows = items.map((key) => [key.id, key.name, key.roles.join(","), key.principal ?? "", key.created_at]);
  print(...table([["ID", "NAME", "ROLES", "PRINCIPAL", "CREATED"], ...rows]));
}

async function create(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, OPTIONS, 2);
  const request = readOptions(NewKey, {
    name: ["NAME", positionals[1]],
    roles: ["--role", values.role?.flatMap((roles) => roles.split(",").map((role) => role.trim()))],
    principal: ["--principal", values.principal],
    groups: ["--group", values.group],
    ceiling: ["--ceiling", values.ceiling, "json"],
  });
  const created = await withService("admin", values.data, (admin) => admin.createKey(request));

  if (values.json) return printJson(created);
  // The credential is alone on standard output, so that a script can capture it.
  printError(`Made ${created.id} (${created.roles.join(", ")}). Keep this key now: it is not shown again.`);
  print(created.key);
}

async function revoke(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, SERVICE_OPTIONS, 2);
  const [, id = ""] = positionals;
  // Checked here, so that a credential given by mistake does not end up in a URL.
  if (!id.startsWith("key_")) throw new WrongUse("Name the key by its id, which `countersign keys list` shows.");
  const revoked = await withService("admin", values.data, (admin) => admin.revokeKey(id));

  if (values.json) return printJson(revoked);
  print(`Revoked ${revoked.id}. It is refused everywhere from ${revoked.effective_at}.`);
}
