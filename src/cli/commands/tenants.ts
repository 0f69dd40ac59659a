import { NewTenant } from "../../../schemas/tenants.ts";
import { readArgs, textOptions, withActions } from "../command.ts";
import { readOptions } from "../options.ts";
import { listAll, SERVICE_OPTIONS, serviceHelp, withService } from "../service.ts";
import { print, printError, printJson, printResult, table } from "../terminal.ts";

export const help = `Usage: countersign tenants [list]
       countersign tenants new ID [--lease DURATION] [--jurisdiction NAME] [--audit-shards N] [--approval-url URL]
       countersign tenants admin-key ID

Lists and makes tenants, or makes an admin key for one that has lost its own. An admin key is shown once.

  --lease DURATION     How long a tenant-wide change may take to take effect everywhere (default 10s)
  --jurisdiction NAME  Where Cloudflare keeps the tenant's data: eu or fedramp
  --audit-shards N     How many logs take its events side by side (default 1). It cannot be changed
  --approval-url URL   Your own page for a challenge, with {id} for the challenge's id
  --json               Print JSON

${serviceHelp("root")}`;

const OPTIONS = {
  ...SERVICE_OPTIONS,
  ...textOptions("lease", "jurisdiction", "audit-shards", "approval-url"),
} as const;

export const run = withActions(OPTIONS, 2, { list, new: create, "admin-key": createAdminKey });

async function list(args: string[]): Promise<void> {
  const { values } = readArgs(args, SERVICE_OPTIONS, 1);
  const items = await withService("root", values.data, (root) => listAll((cursor) => root.listTenants(cursor)));
  printResult(values, { items }, table([["ID", "CREATED"], ...items.map(({ id, created_at }) => [id, created_at])]));
}

async function create(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, OPTIONS, 2);
  const request = readOptions(NewTenant, {
    id: ["ID", positionals[1]],
    lease: ["--lease", values.lease],
    jurisdiction: ["--jurisdiction", values.jurisdiction],
    audit_shards: ["--audit-shards", values["audit-shards"], "json"],
    approval_url: ["--approval-url", values["approval-url"]],
  });
  const created = await withService("root", values.data, (root) => root.createTenant(request));

  if (values.json) return printJson(created);
  for (const warning of created.warnings ?? []) printError(`Warning: ${warning}`);
  // The credential is alone on standard output, so that a script can capture it.
  printError(`Made the tenant ${created.id}. Keep its admin key now: it is not shown again.`);
  print(created.admin_key);
}

async function createAdminKey(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, SERVICE_OPTIONS, 2);
  const { id } = readOptions(NewTenant, { id: ["ID", positionals[1]] });
  const created = await withService("root", values.data, (root) => root.createAdminKey(id));

  if (values.json) return printJson(created);
  printError(
    `Made ${created.id}. Keep it now: it is not shown again. Then revoke the lost one with \`countersign keys\`.`,
  );
  print(created.key);
}
