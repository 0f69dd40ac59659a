import { type MovedTenant, NewTenant, type SecretStatus } from "../../../schemas/tenants.ts";
import type { Countersign } from "../../client/index.ts";
import { Failure, readArgs, WrongUse, withActions } from "../command.ts";
import { DataFolder } from "../local/data-folder.ts";
import { moveTenants, rotateFolder, tenantIds } from "../local/rotation.ts";
import { readOptions } from "../options.ts";
import { isRemote, SERVICE_OPTIONS, serviceHelp, withService } from "../service.ts";
import { printError, printResult, table } from "../terminal.ts";

export const help = `Usage: countersign secret status [TENANT]
       countersign secret move [TENANT]
       countersign secret rotate [--data DIR] [--keep-previous]

Rotates MASTER_SECRET, and loses no data.

For a deployment, set the old secret as PREVIOUS_MASTER_SECRET and a new one as MASTER_SECRET. \`move\` then moves every
tenant to the new one, and \`status\` exits with 1 while any is left. Removing PREVIOUS_MASTER_SECRET ends the rotation,
and with it every older credential: \`keys reissue\` and \`webhooks reissue\` give new ones.

For the folder of a \`countersign serve\` that is stopped, \`rotate\` does all of it. It also replaces the root key, and the
keys in the folder's files. If it is interrupted, run it again.

  --keep-previous  Leave the old credentials working, until \`rotate\` is run again without this
  --json           Print JSON

${serviceHelp("root")}`;

const OPTIONS = { ...SERVICE_OPTIONS, "keep-previous": { type: "boolean" } } as const;

export const run = withActions(OPTIONS, 2, { status, move, rotate });

/** Does `work` with the tenant that is named, or else with all. */
async function withTenants<Item>(args: string[], work: (root: Countersign, ids: string[]) => Promise<Item[]>) {
  const { values, positionals } = readArgs(args, SERVICE_OPTIONS, 2);
  const named = positionals[1] === undefined ? undefined : readOptions(NewTenant, { id: ["TENANT", positionals[1]] });
  const items = await withService("root", values.data, async (root) =>
    work(root, named ? [named.id] : await tenantIds(root)),
  );
  return { values, items };
}

async function status(args: string[]): Promise<void> {
  const { values, items } = await withTenants(args, async (root, ids) => {
    const statuses: SecretStatus[] = [];
    for (const id of ids) statuses.push(await root.getSecretStatus(id));
    return statuses;
  });
  const lines = table([["TENANT", "SECRET"], ...items.map(({ id, under }) => [id, under])]);
  const left = items.filter(({ under }) => under !== "current");
  if (left.length > 0) throw new Failure("not_moved", whatIsLeft(left), { lines, details: { items } });
  const summary = items.some(({ rotating }) => rotating)
    ? "None is left to move. Removing PREVIOUS_MASTER_SECRET ends the rotation."
    : "No rotation is under way.";
  printResult(values, { items }, [...lines, "", summary]);
}

function whatIsLeft(left: readonly SecretStatus[]): string {
  return left.some(({ under, rotating }) => under === "unknown" || !rotating)
    ? "A tenant needs a secret that is not set. Set it as PREVIOUS_MASTER_SECRET, and run `countersign secret move`."
    : "Not every tenant is moved. Keep PREVIOUS_MASTER_SECRET, and run `countersign secret move`.";
}

async function move(args: string[]): Promise<void> {
  const { values, items } = await withTenants(args, moveTenants);
  printResult(values, { items }, movedLines(items));
}

function movedLines(tenants: readonly MovedTenant[]): string[] {
  const rows = tenants.map(({ id, moved, verifier_key }) => [id, moved ? "now" : "already", verifier_key]);
  return [
    ...table([["TENANT", "MOVED", "VERIFIER KEY"], ...rows]),
    "",
    "Give each tenant's auditors its verifier key.",
  ];
}

async function rotate(args: string[]): Promise<void> {
  const { values } = readArgs(args, OPTIONS, 1);
  if (values.data === undefined && isRemote(undefined))
    throw new WrongUse("`rotate` is for a data folder, so name one with --data. A deployment is rotated with `move`.");
  const [folder, keepsPrevious = false] = [new DataFolder(values.data), values["keep-previous"]];
  const { tenants, dead_keys } = await rotateFolder(folder, keepsPrevious);

  for (const name of dead_keys)
    printError(`Warning: The folder's ${name} key is not a live one, and was left as it is.`);
  printResult(values, { items: tenants, dead_keys, rotating: keepsPrevious }, [
    ...movedLines(tenants),
    `${folder.credentialsFile} has the new keys.`,
    "For any other key or webhook, start the server and run `countersign keys reissue` or `countersign webhooks reissue`.",
    keepsPrevious
      ? `The old credentials work until you run \`countersign secret rotate${folder.option}\`.`
      : "The old credentials no longer work.",
  ]);
}
