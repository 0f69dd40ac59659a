import * as v from "valibot";
import { answerOf, healthOf, NewWebhook, WebhookID } from "../../../schemas/webhooks.ts";
import { readArgs, WrongUse, withActions } from "../command.ts";
import { readOptions } from "../options.ts";
import { SERVICE_OPTIONS, serviceHelp, withService } from "../service.ts";
import { print, printError, printJson, printResult, table } from "../terminal.ts";

export const help = `Usage: countersign webhooks [list]
       countersign webhooks new URL [--group GROUP] [--event TYPE]
       countersign webhooks new URL --slack --approvers JSON
       countersign webhooks delete ID
       countersign webhooks deliveries ID
       countersign webhooks reissue ID

Lists, makes and deletes the endpoints that are sent challenges or checkpoints, and shows what became of the latest
messages to one. After the master secret is rotated, \`reissue\` gives one its new secret and address for answers.

  --group GROUP     A group that its callbacks may vouch for. Repeat it for more
  --event TYPE      What it is sent: challenge.opened, challenge.closed or audit.checkpoint. Repeat it for more.
                    The first two, if absent
  --slack           URL is a Slack app's incoming webhook. Put the app's signing secret in SLACK_SIGNING_SECRET
  --approvers JSON  Whom each Slack user answers as: {"U012AB3CD": {"id": "ada", "groups": ["finance"]}}
  --json            Print JSON

${serviceHelp("admin")}`;

const OPTIONS = {
  ...SERVICE_OPTIONS,
  group: { type: "string", multiple: true },
  event: { type: "string", multiple: true },
  slack: { type: "boolean" },
  approvers: { type: "string" },
} as const;

export const run = withActions(OPTIONS, 2, { list, new: create, delete: remove, deliveries, reissue });

async function list(args: string[]): Promise<void> {
  const { values } = readArgs(args, SERVICE_OPTIONS, 1);
  const { items } = await withService("admin", values.data, (admin) => admin.listWebhooks());
  const rows = items.map((webhook) => [webhook.id, webhook.kind, healthOf(webhook), webhook.url]);
  printResult(values, { items }, table([["ID", "KIND", "STATUS", "URL"], ...rows]));
}

async function create(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, OPTIONS, 2);
  if (values.slack ? (values.group ?? values.event) : values.approvers)
    throw new WrongUse("--approvers goes with --slack, and --group and --event do not.");
  const request = readOptions(NewWebhook, {
    kind: ["--slack", values.slack ? "slack" : "standard"],
    url: ["URL", positionals[1]],
    groups: ["--group", values.group],
    events: ["--event", values.event],
    // Not an option, since other users of a machine can read a command's arguments.
    signing_secret: ["SLACK_SIGNING_SECRET", values.slack && process.env.SLACK_SIGNING_SECRET],
    approvers: ["--approvers", values.approvers, "json"],
  });
  const created = await withService("admin", values.data, (admin) => admin.createWebhook(request));

  if (values.json) return printJson(created);
  printError(`Made ${created.id}. Answers go to ${created.callback_url}`);
  if (created.secret === undefined) return;
  printError("Keep this secret now: it is not shown again.");
  print(created.secret);
}

async function remove(args: string[]): Promise<void> {
  const { id, data, json } = readTarget(args);
  const deleted = await withService("admin", data, (admin) => admin.deleteWebhook(id));
  printResult({ json }, deleted, [`Deleted ${id}. Its callbacks are refused everywhere from ${deleted.effective_at}.`]);
}

async function deliveries(args: string[]): Promise<void> {
  const { id, data, json } = readTarget(args);
  const page = await withService("admin", data, (admin) => admin.listDeliveries(id));

  if (json) return printJson(page);
  const rows = page.items.map(({ created_at, type, challenge_id, log, status, attempts, last_attempt: last }) => {
    const answer = last ? answerOf(last) : "";
    return [created_at, type, status, `${attempts}`, answer, challenge_id ?? `log ${log}`];
  });
  print(...table([["CREATED", "TYPE", "STATUS", "ATTEMPTS", "LAST ANSWER", "ABOUT"], ...rows]));
}

async function reissue(args: string[]): Promise<void> {
  const { id, data, json } = readTarget(args);
  const issued = await withService("admin", data, (admin) => admin.reissueWebhook(id));

  if (json) return printJson(issued);
  printError(`Answers now go to ${issued.callback_url}`);
  if (issued.secret !== undefined) print(issued.secret);
}

function readTarget(args: string[]) {
  const { values, positionals } = readArgs(args, SERVICE_OPTIONS, 2);
  return { ...values, ...readOptions(v.object({ id: WebhookID }), { id: ["ID", positionals[1] ?? ""] }) };
}
