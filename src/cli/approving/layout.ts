/** Challenges and grants, as people read them. */
import type { Challenge, ListedGrant, Remember } from "../../client/index.ts";
import { markedResources } from "../../core/approval/asking.ts";
import { answerText } from "../../core/approval/changes.ts";
import { describeClauses } from "../../core/approval/reach.ts";
import { layOut, layOutArguments } from "../../core/approval/shown.ts";
import { withoutIncidental } from "../../core/registry/pointers.ts";
import { visible } from "../../core/visible.ts";
import { writeJson } from "../../lang/json/write.ts";
import { table } from "../terminal.ts";
import { type Line, linesOf, messageLines, word, wrap } from "./values.ts";

/** The ids of one subject share their start and end at random, so people type the end. */
export const SHORT_LENGTH = 8;

export function shortId(id: string): string {
  return id.slice(-SHORT_LENGTH);
}

type Field = readonly [label: string, values: readonly (string | Line | undefined)[]];

const LABEL_WIDTH = 14;
const PREVIEW_LENGTH = 40;

/**
 * The whole of a challenge, with nothing cut. Long values are broken here to fit `columns`, because a terminal would
 * break them at the margin, where their author could line up a forged field.
 */
export function describeChallenge(challenge: Challenge, now: number, columns = Number.POSITIVE_INFINITY): string[] {
  const { status, arguments: args, requirements, expires_at } = challenge;
  const { significant, incidental, nested } = layOutArguments(challenge);
  const unchecked = [...linesOf(incidental), ...nested.map((pointer) => `what is at ${word(pointer)} above`)];
  const fields: Field[] = [
    ["Status", [status === "pending" ? `pending, ${timeLeft(expires_at, now)} left (until ${expires_at})` : status]],
    ["For", [`${word(challenge.subject)}, of the tenant ${challenge.tenant}`]],
    ["Session", [challenge.session_id]],
    ["Delegation", [challenge.delegation_id]],
    ["Within", [challenge.parent]],
    ["Tool", [`${challenge.tool} (${challenge.risk} risk; ${challenge.capabilities.join(", ")})`]],
    ["Arguments", significant ? linesOf(significant) : [args ? "(none)" : "(erased when it ended)"]],
    [
      "Not checked",
      unchecked.length > 0 ? ["(no rule reads this, and it is no proof of what will run)", ...unchecked] : [],
    ],
    ["Directory", [challenge.cwd && word(challenge.cwd)]],
    ["Resources", markedResources(challenge).map(describeResource)],
    ...requirements.flatMap((requirement): Field[] => [
      [
        "Why",
        messageLines(requirement.rule ? `${requirement.message} (rule ${requirement.rule})` : requirement.message),
      ],
      ["  Shown", linesOf(requirement.show && layOut(requirement.show))],
      ["  Editable", [requirement.editable?.map(word).join(", ")]],
      ["  Approvals", [describeNeed(requirement)]],
    ]),
    ["Answers", challenge.responses.flatMap(describeResponse)],
    ["Can remember", challenge.offers.map((offer) => `${offer.scope}: ${describeReach(offer)}`)],
    ["Digest", [challenge.digest]],
  ];
  const width = Math.max(columns - LABEL_WIDTH, 16);
  const lines = fields.flatMap(([label, values]) =>
    values
      .flatMap((value) => (value === undefined ? [] : wrap([value].flat(), width)))
      .map((line, index) => (index === 0 ? label : "").padEnd(LABEL_WIDTH) + line),
  );
  return [challenge.id, ...lines];
}

function describeResource({ kind, value, access, asks }: ReturnType<typeof markedResources>[number]): string {
  const shown = value === undefined ? "(unreadable, so it could be any)" : word(value);
  return `${kind} ${shown}${access ? ` (${access})` : ""}${asks ? "  <- needs approval" : ""}`;
}

function describeNeed({ have, need, from, signed }: Challenge["requirements"][number]): string {
  const who = typeof from === "object" ? from.groups.join(" or ") : from && "the subject";
  return [`${have} of ${need}`, who && `from ${who}`, signed && "signed"].filter(Boolean).join(", ");
}

function describeResponse(response: Challenge["responses"][number]): Line[] {
  const { approver, signature, message } = response;
  const did = `${answerText(response)}${signature ? " and signed" : ""}`;
  const said = `${word(approver)} ${did}`;
  return messageLines(
    message?.includes("\n") ? `${said}:\n${message}` : message ? `${said}: ${writeJson(message)}` : said,
  );
}

/** Which of a tool's calls an offer or a grant covers. */
export function describeReach(terms: Partial<Remember>): string {
  const { request_digest, resources = "*", note } = terms;
  const calls = resources === "*" ? "any call of the tool" : `calls on ${describeClauses(terms, word)}`;
  const reach = request_digest === undefined ? calls : "one exact request";
  return note === undefined ? reach : `${reach}. NOTE: ${note}`;
}

/** Each requirement's progress, such as "1 of 2". */
export function progressOf({ requirements }: Challenge): string {
  return requirements.map(({ have, need }) => `${have} of ${need}`).join(", ");
}

/** A time to come, in the largest unit of which there are two. */
function timeLeft(until: string, now: number): string {
  const seconds = Math.max(0, (Date.parse(until) - now) / 1000);
  const units = Object.entries({ d: 86_400, h: 3600, m: 60 });
  const [unit, size] = units.find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return `${Math.round(seconds / size)}${unit}`;
}

export function challengeTable(challenges: readonly Challenge[], now: number): string[] {
  const rows = challenges.map((challenge) => [
    shortId(challenge.id),
    word(challenge.subject),
    challenge.tool,
    progressOf(challenge),
    timeLeft(challenge.expires_at, now),
    challenge.arguments
      ? preview(writeJson(withoutIncidental(challenge.arguments, challenge.incidental ?? [])))
      : "(long)",
  ]);
  return table([["ID", "FOR", "TOOL", "APPROVALS", "LEFT", "ARGUMENTS"], ...rows]);
}

function preview(text: string): string {
  const characters = [...visible(text)];
  return characters.length > PREVIEW_LENGTH ? `${characters.slice(0, PREVIEW_LENGTH - 1).join("")}…` : text;
}

export function grantTable(grants: readonly ListedGrant[], now: number): string[] {
  const rows = grants.map(({ subject, session_id, expires_at, ...grant }) => [
    shortId(grant.id),
    grant.effect,
    grant.tool,
    [subject && word(subject), session_id && `session …${shortId(session_id)}`].filter(Boolean).join(", ") ||
      "(everyone)",
    grant.status,
    `${grant.uses ?? "any"}`,
    expires_at === undefined ? "never" : grant.status === "expired" ? expires_at : `in ${timeLeft(expires_at, now)}`,
    describeReach(grant),
  ]);
  return table([["ID", "EFFECT", "TOOL", "FOR", "STATUS", "USES LEFT", "EXPIRES", "COVERS"], ...rows]);
}
