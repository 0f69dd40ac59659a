import * as v from "valibot";
import {
  answerOf,
  type FeedStatus,
  healthOf,
  NewWebhook,
  takesAnswers,
  topicOf,
  WebhookID,
} from "../../../schemas/webhooks.ts";
import { counted } from "../../core/counted.ts";
import { readArgs, WrongUse, withActions } from "../command.ts";
import { HEADER_HELP, HEADER_OPTION, readHeaders } from "../endpoint.ts";
import { readOptions } from "../options.ts";
import { SERVICE_OPTIONS, serviceHelp, withService } from "../service.ts";
import { print, printError, printJson, printResult, table } from "../terminal.ts";

export const help = `Usage: countersign webhooks [list]
       countersign webhooks new URL [--group GROUP] [--event TYPE] [--start now]
       countersign webhooks new URL --slack [--approvers JSON] [--event TYPE]
       countersign webhooks new URL --otlp [--header NAME=VAR] [--start now]
       countersign webhooks delete ID
       countersign webhooks deliveries ID
       countersign webhooks reissue ID

Lists, makes and deletes the endpoints that are sent challenges, checkpoints, alerts or the audit log, and shows what
became of the latest messages to one. After the master secret is rotated, \`reissue\` gives one its new secret and
address for answers.

  --group GROUP     A group that its callbacks may vouch for. Repeat it for more
  --event TYPE      What it is sent: challenge.opened, challenge.closed, audit.checkpoint, audit.events (the
                    audit log) or alert. Repeat it for more. The first two, if absent
  --start now       Send the audit log from now on, and not from its beginning
  --slack           URL is a Slack app's incoming webhook. For challenges, give --approvers and put the app's
                    signing secret in SLACK_SIGNING_SECRET
  --approvers JSON  Whom each Slack user answers as: {"U012AB3CD": {"id": "ada", "groups": ["finance"]}}
  --otlp            URL is an OTLP/HTTP endpoint, which is sent the audit log, at /v1/logs if it has no path
  ${HEADER_HELP}
  --json            Print JSON

${serviceHelp("admin")}`;

const OPTIONS = {
  ...SERVICE_OPTIONS,
  group: { type: "string", multiple: true },
  event: { type: "string", multiple: true },
  slack: { type: "boolean" },
  approvers: { type: "string" },
  otlp: { type: "boolean" },
  start: { type: "string" },
  ...HEADER_OPTION,
} as const;

/** The options of `new` that each kind takes. */
const TAKEN = {
  standard: ["group", "event", "start"],
  slack: ["slack", "approvers", "event"],
  otlp: ["otlp", "header", "start"],
} as const;

export const run = withActions(OPTIONS, 2, { list, new: create, delete: remove, deliveries, reissue });

async function list(args: string[]): Promise<void> {
  const { values } = readArgs(args, SERVICE_OPTIONS, 1);
  const { items } = await withService("admin", values.data, (admin) => admin.listWebhooks());
  const rows = items.map((each) => [
    each.id,
    each.kind,
    healthOf(each),
    each.url,
    ...(each.feed ? [lagOf(each.feed)] : []),
  ]);
  const titles = ["ID", "KIND", "STATUS", "URL", ...(items.some(({ feed }) => feed) ? ["FEED"] : [])];
  printResult(values, { items }, table([titles, ...rows]));
}

function lagOf({ behind, behind_since, last_attempt: last, next_attempt_at }: FeedStatus): string {
  if (behind === 0) return "up to date";
  const lag = behind === undefined ? "a log does not answer" : `${counted(behind, "event")} behind`;
  const failure = last && next_attempt_at ? `, last answer ${answerOf(last)}` : "";
  return `${lag}${behind_since ? ` since ${behind_since}` : ""}${failure}`;
}

async function create(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, OPTIONS, 2);
  const kind = values.slack ? "slack" : values.otlp ? "otlp" : "standard";
  const taken: readonly string[] = TAKEN[kind];
  const stray = Object.values(TAKEN)
    .flat()
    .find((name) => name in values && !taken.includes(name));
  if (stray)
    throw new WrongUse(
      `--${stray} ${kind === "standard" ? `goes with --${stray === "header" ? "otlp" : "slack"}` : `does not go with --${kind}`}.`,
    );
  const request = readOptions(NewWebhook, {
    kind: ["--slack", kind],
    url: ["URL", positionals[1]],
    groups: ["--group", values.group],
    events: ["--event", values.event],
    start: ["--start", values.start],
    headers: ["--header", values.header && readHeaders(values.header)],
    // Not an option, since other users of a machine can read a command's arguments.
    signing_secret: ["SLACK_SIGNING_SECRET", values.slack && process.env.SLACK_SIGNING_SECRET],
    approvers: ["--approvers", values.approvers, "json"],
  });
  const created = await withService("admin", values.data, (admin) => admin.createWebhook(request));

  if (values.json) return printJson(created);
  printError(`Made ${created.id}.${takesAnswers(created) ? ` Answers go to ${created.callback_url}` : ""}`);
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
  const rows = page.items.map((delivery) => {
    const { created_at, type, status, attempts, last_attempt: last } = delivery;
    const answer = last ? answerOf(last) : "";
    return [created_at, type, status, `${attempts}`, answer, topicOf(delivery)];
  });
  print(...table([["CREATED", "TYPE", "STATUS", "ATTEMPTS", "LAST ANSWER", "ABOUT"], ...rows]));
}

async function reissue(args: string[]): Promise<void> {
  const { id, data, json } = readTarget(args);
  const issued = await withService("admin", data, (admin) => admin.reissueWebhook(id));

  if (json) return printJson(issued);
  if (issued.callback_url) printError(`Answers now go to ${issued.callback_url}`);
  if (issued.secret !== undefined) print(issued.secret);
  else if (!issued.callback_url) printError(`${id} has no secret and no callback, so it goes on as it is.`);
}

function readTarget(args: string[]) {
  const { values, positionals } = readArgs(args, SERVICE_OPTIONS, 2);
  return { ...values, ...readOptions(v.object({ id: WebhookID }), { id: ["ID", positionals[1] ?? ""] }) };
}
