import { rmSync } from "node:fs";
import { NewKey } from "../../../schemas/tenants.ts";
import { SigningKey } from "../approving/signing-key.ts";
import { readArgs, textOptions, WrongUse, withActions } from "../command.ts";
import { readOptions } from "../options.ts";
import { listAll, SERVICE_OPTIONS, serviceHelp, withService } from "../service.ts";
import { print, printError, printJson, printResult, table } from "../terminal.ts";

export const help = `Usage: countersign keys [list]
       countersign keys new NAME --role ROLE [--principal ID] [--group GROUP] [--ceiling JSON] [--subject ID]
       countersign keys new NAME (--signing [--out FILE] | --public-key KEY) [--group GROUP]
       countersign keys pair FILE
       countersign keys revoke ID
       countersign keys reissue ID

Lists, makes and revokes the tenant's API keys. A new key is shown once. After the master secret is rotated,
\`reissue\` gives a key its new credential, and its id, roles and sessions stay.

An approver who signs also has a key pair. \`new --signing\` makes one and registers its public key. Or the approver
runs \`pair\`, which needs no server, and gives the admin what it prints. The secret stays in its file.

  --role ROLE       admin, host, executor, approver, relay, auditor or records. Repeat it, or join several with commas
  --principal ID    The person that an approver key answers as
  --subject ID      The only subject for whom a host or executor key may act
  --ttl DURATION    How long the key lasts, such as 90d (default: until it is revoked)
  --group GROUP     One of an approver's groups, or of those that a relay may vouch for. Repeat it for more
  --ceiling JSON    The most that a host key may do: {"tools": [...], "capabilities": "*", "resources": "*"}
  --signing         Make a key pair. The role is then approver and the principal NAME, unless they are given
  --out FILE        Where --signing writes the secret (default: NAME.pem). It never overwrites
  --public-key KEY  Register this public key, with the same defaults as --signing
  --json            Print JSON

${serviceHelp("admin")}`;

const OPTIONS = {
  ...SERVICE_OPTIONS,
  ...textOptions("principal", "subject", "ttl", "ceiling", "out", "public-key"),
  role: { type: "string", multiple: true },
  group: { type: "string", multiple: true },
  signing: { type: "boolean" },
} as const;

export const run = withActions(OPTIONS, 2, { list, new: create, pair, revoke, reissue });

async function list(args: string[]): Promise<void> {
  const { values } = readArgs(args, SERVICE_OPTIONS, 1);
  const items = await withService("admin", values.data, (admin) => listAll((cursor) => admin.listKeys(cursor)));
  const rows = items.map((key) => [
    key.id,
    key.name,
    key.roles.join(","),
    key.principal ?? "",
    key.created_at,
    key.subject ?? "",
    key.expires_at ?? "",
  ]);
  printResult(
    values,
    { items },
    table([["ID", "NAME", "ROLES", "PRINCIPAL", "CREATED", "SUBJECT", "EXPIRES"], ...rows]),
  );
}

async function create(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, OPTIONS, 2);
  if (values.signing && values["public-key"] !== undefined)
    throw new WrongUse("Give --signing or --public-key, not both.");
  if (!values.signing && values.out !== undefined) throw new WrongUse("--out goes with --signing.");
  const [, name] = positionals;
  const signingKey = values.signing ? SigningKey.generate() : undefined;
  const publicKey = signingKey?.publicKey ?? values["public-key"];
  const roles = values.role?.flatMap((roles) => roles.split(",").map((role) => role.trim()));
  const request = readOptions(NewKey, {
    name: ["NAME", name],
    roles: ["--role", roles ?? (publicKey && ["approver"])],
    principal: ["--principal", values.principal ?? (publicKey && name)],
    public_key: [signingKey ? "--signing" : "--public-key", publicKey],
    subject: ["--subject", values.subject],
    ttl: ["--ttl", values.ttl],
    groups: ["--group", values.group],
    ceiling: ["--ceiling", values.ceiling, "json"],
  });

  // The secret is saved first, so that no key is registered whose secret is lost.
  const file = signingKey?.save(values.out ?? `${request.name.replace(/[^\w@-]/g, "_")}.pem`);
  const register = withService("admin", values.data, (admin) => admin.createKey(request));
  const created = await register.catch((error: unknown) => {
    if (file) rmSync(file);
    throw error;
  });

  for (const warning of created.warnings ?? []) printError(`Warning: --principal does nothing here. ${warning}`);
  if (values.json) return printJson({ ...created, signing_key_file: file });
  if (file) printError(savedIn(file));
  // The credential is alone on standard output, so that a script can capture it.
  printError(`Made ${created.id} (${created.roles.join(", ")}). Keep this key now: it is not shown again.`);
  print(created.key);
}

async function pair(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, {}, 2);
  if (!positionals[1]) throw new WrongUse("Name the file to write the secret to.");
  const signingKey = SigningKey.generate();
  const file = signingKey.save(positionals[1]);

  if (values.json) return printJson({ public_key: signingKey.publicKey, signing_key_file: file });
  printError(savedIn(file), "Give this public key to an admin, for `countersign keys new NAME --public-key KEY`.");
  print(signingKey.publicKey);
}

function savedIn(file: string): string {
  return `The signing key is in ${file}. Keep it where no agent can read it.`;
}

function readTarget(args: string[]) {
  const { values, positionals } = readArgs(args, SERVICE_OPTIONS, 2);
  const [, id = ""] = positionals;
  // Checked here, so that a credential given by mistake does not end up in a URL.
  if (!id.startsWith("key_")) throw new WrongUse("Name the key by its id, which `countersign keys list` shows.");
  return { values, id };
}

async function revoke(args: string[]): Promise<void> {
  const { values, id } = readTarget(args);
  const revoked = await withService("admin", values.data, (admin) => admin.revokeKey(id));
  printResult(values, revoked, [`Revoked ${revoked.id}. It is refused everywhere from ${revoked.effective_at}.`]);
}

async function reissue(args: string[]): Promise<void> {
  const { values, id } = readTarget(args);
  const issued = await withService("admin", values.data, (admin) => admin.reissueKey(id));

  if (values.json) return printJson(issued);
  printError(`This is ${id} (${issued.name}) under the current master secret.`);
  print(issued.key);
}
