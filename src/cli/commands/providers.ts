import * as v from "valibot";
import { ProviderID } from "../../../schemas/ids.ts";
import { NewIdentityProvider } from "../../../schemas/people.ts";
import { readArgs, textOptions, WrongUse, withActions } from "../command.ts";
import { readOptions } from "../options.ts";
import { SERVICE_OPTIONS, serviceHelp, withService } from "../service.ts";
import { printError, printResult, table } from "../terminal.ts";

export const help = `Usage: countersign providers [list]
       countersign providers new ISSUER --client-id ID --role GROUP=ROLE [options]
       countersign providers delete ID

Lists, adds and deletes the OpenID providers through which people sign in. Put the client's secret, if it has one,
in OIDC_CLIENT_SECRET. Deleting a provider ends its sign-ins.

  --client-id ID        What the provider calls this service
  --role GROUP=ROLE     Give a group admin, host, approver, auditor or records. Join roles with commas, and repeat it
  --subject-claim NAME  The claim that holds a person's id (default: sub)
  --groups-claim NAME   The claim that holds their groups (default: groups)
  --audience AUD        What a subject_token must be meant for (default: the client's id)
  --scope SCOPE         Ask for this beside openid. Repeat it (default: profile, email and groups, if offered)
  --prefix PREFIX       Put before its people's ids and groups, such as partner:
  --login-ttl DURATION  How long \`countersign login\` lasts (default: 24h)
  --json                Print JSON

${serviceHelp("admin")}`;

const OPTIONS = {
  ...SERVICE_OPTIONS,
  ...textOptions("client-id", "subject-claim", "groups-claim", "audience", "prefix", "login-ttl"),
  role: { type: "string", multiple: true },
  scope: { type: "string", multiple: true },
} as const;

export const run = withActions(OPTIONS, 2, { list, new: create, delete: remove });

async function list(args: string[]): Promise<void> {
  const { values } = readArgs(args, SERVICE_OPTIONS, 1);
  const { items } = await withService("admin", values.data, (admin) => admin.listIdentityProviders());
  const rows = items.map(({ id, issuer, client_id, prefix = "", redirect_uri }) => [
    id,
    issuer,
    client_id,
    prefix,
    redirect_uri,
  ]);
  printResult(values, { items }, table([["ID", "ISSUER", "CLIENT", "PREFIX", "REDIRECT URI"], ...rows]));
}

async function create(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, OPTIONS, 2);
  const request = readOptions(NewIdentityProvider, {
    issuer: ["ISSUER", positionals[1]],
    client_id: ["--client-id", values["client-id"]],
    // Not an option, since other users of a machine can read a command's arguments.
    client_secret: ["OIDC_CLIENT_SECRET", process.env.OIDC_CLIENT_SECRET || undefined],
    roles: ["--role", values.role && rolesOf(values.role)],
    subject_claim: ["--subject-claim", values["subject-claim"]],
    groups_claim: ["--groups-claim", values["groups-claim"]],
    audience: ["--audience", values.audience],
    scopes: ["--scope", values.scope],
    prefix: ["--prefix", values.prefix],
    login_ttl: ["--login-ttl", values["login-ttl"]],
  });
  const created = await withService("admin", values.data, (admin) => admin.createIdentityProvider(request));

  for (const warning of created.warnings ?? []) printError(`Warning: ${warning}`);
  printResult(values, created, [
    `Added ${created.id}.${created.prefix ? ` Its people's ids and groups start with ${created.prefix}` : ""}`,
    `Register this redirect URI with the provider: ${created.redirect_uri}`,
  ]);
}

/** A group's name may hold an equals sign, as a distinguished name does. */
function rolesOf(options: readonly string[]): Record<string, string[]> {
  const roles = new Map<string, string[]>();
  for (const option of options) {
    const [, group, given = ""] = /^(.+)=([^=]+)$/.exec(option) ?? [];
    if (group === undefined) throw new WrongUse("--role takes GROUP=ROLE, such as developers=host,approver.");
    roles.set(group, [...(roles.get(group) ?? []), ...given.split(",").map((role) => role.trim())]);
  }
  return Object.fromEntries(roles);
}

async function remove(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, SERVICE_OPTIONS, 2);
  const { id } = readOptions(v.object({ id: ProviderID }), { id: ["ID", positionals[1] ?? ""] });
  const deleted = await withService("admin", values.data, (admin) => admin.deleteIdentityProvider(id));
  printResult(values, deleted, [`Deleted ${id}. Its sign-ins are refused everywhere from ${deleted.effective_at}.`]);
}
