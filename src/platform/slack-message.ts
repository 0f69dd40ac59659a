/** A challenge in Slack's Block Kit. All that a model or a user wrote is `plain_text`, in which Slack reads no markup. */

import type { Challenge } from "../../schemas/challenges.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { visible } from "../core/visible.ts";
import { writeJson } from "../lang/json/write.ts";

/** Slack's own limit, for the text of a section and for the URL of a button. */
const FIELD_LENGTH = 3000;

const TOO_LONG = "This call is too long to show here.";
const SIGNED = "This call needs a signed answer, which Slack cannot give.";

/** The message that asks. It has buttons to answer only if it shows the whole call, and a click could count. */
export function slackQuestion(challenge: Challenge, url: string) {
  const { id, digest, tool, subject, risk, expires_at, requirements } = challenge;
  const summary = [`Tool: ${tool}`, `For: ${writeJson(subject)}`, `Risk: ${risk}`, `Expires: ${expires_at}`];
  const details = detailsOf(challenge).map(literal).join("\n");
  const isWhole = challenge.arguments !== undefined && details.length <= LIMITS.slack_length;
  const obstacle = isWhole ? requirements.some(({ signed }) => signed) && SIGNED : TOO_LONG;

  const value = `${id}.${digest}`;
  const answers = [
    button("approve", "Approve", { value, style: "primary" }),
    button("reject", "Reject", { value, style: "danger" }),
  ];
  const buttons = [
    ...(obstacle ? [] : answers),
    ...(url.length <= FIELD_LENGTH ? [button("open", "Open", { url })] : []),
  ];
  return message("An agent's call needs approval.", [
    { type: "header", text: plain("Approval needed") },
    ...sections(summary.map(literal).join("\n")),
    ...(isWhole ? sections(details) : []),
    ...(obstacle ? sections(`${obstacle} Open it, or run: countersign approvals show ${id}`) : []),
    ...(buttons.length > 0 ? [{ type: "actions", elements: buttons }] : []),
  ]);
}

/** What came of a click. The question stays as it is, as the record of what was shown. */
export function slackReply(text: string, audience: "in_channel" | "ephemeral") {
  return {
    ...message("A reply about an approval.", sections(literal(text))),
    response_type: audience,
    replace_original: false,
  };
}

/** Values are written as JSON, so that none can pass for another line, or for a spelled-out character. */
function detailsOf({ arguments: args = {}, cwd, resources, capabilities, requirements }: Challenge): string[] {
  const fields = (values: object) =>
    Object.entries(values).map(([name, value]) => `• ${writeJson(name)}: ${writeJson(value)}`);
  return [
    "Arguments:",
    ...fields(args),
    ...(cwd === undefined ? [] : [`Directory: ${writeJson(cwd)}`]),
    ...resources.map(
      ({ kind, value, access = "touch" }) =>
        `Would ${access} ${kind}: ${value === undefined ? "unknown" : writeJson(value)}`,
    ),
    `Capabilities: ${capabilities.join(", ")}`,
    ...requirements.flatMap(({ message, need, from, show = {} }) => [
      `Needs ${need}${from ? ` from ${from === "subject" ? "the subject" : from.groups.join(" or ")}` : ""}: ${message}`,
      ...fields(show),
    ]),
  ];
}

/** Slack would show `&lt;` as another character, so its ampersand is spelt out too. */
function literal(text: string): string {
  return visible(text).replace(/&(?=amp;|lt;|gt;)/g, "\\u0026");
}

/** Spreads a text over sections, and never parts a surrogate pair. Without `expand`, Slack folds a long one away. */
function sections(text: string): object[] {
  if (text === "") return [];
  const end = (text.codePointAt(FIELD_LENGTH - 1) ?? 0) > 0xffff ? FIELD_LENGTH - 1 : FIELD_LENGTH;
  return [{ type: "section", text: plain(text.slice(0, end)), expand: true }, ...sections(text.slice(end))];
}

function button(action: string, label: string, more: object) {
  return { type: "button", action_id: action, text: plain(label), ...more };
}

function plain(text: string) {
  return { type: "plain_text", text, emoji: false };
}

/** Slack reads markup in the `notification`, so it is always a constant. */
function message(notification: string, blocks: object[]) {
  return { text: notification, blocks, unfurl_links: false, unfurl_media: false };
}
