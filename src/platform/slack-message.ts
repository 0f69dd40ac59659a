/** Challenges and alerts in Slack's Block Kit. All that a model or a user wrote is `plain_text`, in which Slack reads no markup. */

import type { Alert } from "../../schemas/alerts.ts";
import type { Challenge, Offer } from "../../schemas/challenges.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { type MarkedArgument, markedArguments, markedResources, splitAt } from "../core/approval/asking.ts";
import { describeClauses, findOffer } from "../core/approval/reach.ts";
import { digestJson } from "../core/digest.ts";
import { visible } from "../core/visible.ts";
import { writeJson } from "../lang/json/write.ts";

/** Slack's own limit, for the text of a section and for the URL of a button. */
const FIELD_LENGTH = 3000;

const TOO_LONG = "This call is too long to show here.";
const SIGNED = "This call needs a signed answer, which Slack cannot give.";
const INCIDENTAL = "Not checked, and no proof of what will run:";

/** The message that asks. It has buttons to answer only if it shows the whole call, and a click could count. */
export function slackQuestion(challenge: Challenge, url: string) {
  const { id, digest, tool, subject, risk, expires_at, requirements } = challenge;
  const summary = [`Tool: ${tool}`, `For: ${writeJson(subject)}`, `Risk: ${risk}`, `Expires: ${expires_at}`];
  const details = detailsOf(challenge).map(literal).join("\n");
  const isWhole = challenge.arguments !== undefined && details.length <= LIMITS.slack_length;
  const obstacle = isWhole ? requirements.some(({ signed }) => signed) && SIGNED : TOO_LONG;

  const value = `${id}.${digest}`;
  const offer = obstacle ? undefined : findOffer(challenge.offers, "similar");
  const reach = offer ? reachOf(offer).map(literal).join("\n") : "";
  const showsOffer = offer !== undefined && reach.length <= LIMITS.slack_length;
  const answers = [
    button("approve", "Approve", { value, style: "primary" }),
    ...(showsOffer
      ? [button("approve_similar", "Approve and allow similar", { value: `${value}.${digestJson(offer)}` })]
      : []),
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
    ...(showsOffer ? sections(reach) : []),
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

export function slackAlert(alert: Alert) {
  const subject = "subject" in alert && alert.subject !== undefined ? [`For: ${writeJson(alert.subject)}`] : [];
  return message("Countersign has an alert.", [
    { type: "header", text: plain(`Alert: ${alert.kind}`) },
    ...sections([alert.message, `Tenant: ${alert.tenant}`, ...subject].map(literal).join("\n")),
  ]);
}

/** Values are written as JSON, so that none can pass for another line, or for a spelled-out character. */
function detailsOf(challenge: Challenge): string[] {
  const { cwd, capabilities, requirements } = challenge;
  const { significant, incidental, nested } = markedArguments(challenge);
  const fields = (values: object) => Object.entries(values).map(([name, value]) => fieldOf({ name, value, spans: [] }));
  return [
    significant.some(({ spans }) => spans.length > 0)
      ? "Arguments, with ⟦ ⟧ around what needs approval:"
      : "Arguments:",
    ...significant.map(fieldOf),
    ...(incidental.length + nested.length > 0 ? [INCIDENTAL] : []),
    ...incidental.map(fieldOf),
    ...nested.map((pointer) => `• what is at ${writeJson(pointer)} above`),
    ...(cwd === undefined ? [] : [`Directory: ${writeJson(cwd)}`]),
    ...markedResources(challenge).map(
      ({ kind, value, access = "touch", asks }) =>
        `Would ${access} ${kind}: ${value === undefined ? "unknown" : writeJson(value)}${asks ? " ← needs approval" : ""}`,
    ),
    `Capabilities: ${capabilities.join(", ")}`,
    ...requirements.flatMap(({ message, need, from, show = {} }) => [
      `Needs ${need}${from ? ` from ${from === "subject" ? "the subject" : from.groups.join(" or ")}` : ""}: ${message}`,
      ...fields(show),
    ]),
  ];
}

/** The brackets that mark a part are spelled out where a model wrote them. */
function fieldOf({ name, value, spans }: MarkedArgument): string {
  const json = (each: unknown) => writeJson(each).replaceAll("⟦", "\\u27e6").replaceAll("⟧", "\\u27e7");
  if (typeof value !== "string") return `• ${json(name)}: ${json(value)}`;
  const pieces = splitAt(value, spans).map((piece) => json(piece).slice(1, -1));
  return `• ${json(name)}: "${pieces.map((piece, at) => (at % 2 === 1 ? `⟦${piece}⟧` : piece)).join("")}"`;
}

function reachOf(offer: Offer): string[] {
  const reach = `Allowing similar also approves, for this session, calls on ${describeClauses(offer, writeJson)}.`;
  return offer.note === undefined ? [reach] : [reach, `Note: ${offer.note}`];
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
