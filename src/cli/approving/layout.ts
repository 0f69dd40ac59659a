/** Challenges and grants, as people read them. */
import type { Challenge, ListedGrant, Remember } from "../../client/index.ts";
import { type MarkedArgument, markedArguments, markedResources, splitAt } from "../../core/approval/asking.ts";
import { describeClauses } from "../../core/approval/reach.ts";
import { withoutIncidental } from "../../core/registry/pointers.ts";
import { visible } from "../../core/visible.ts";
import { writeJson } from "../../lang/json/write.ts";
import { table } from "../terminal.ts";

/** The ids of one subject share their start and end at random, so people type the end. */
export const SHORT_LENGTH = 8;

export function shortId(id: string): string {
  return id.slice(-SHORT_LENGTH);
}

/** A value is a text, or a text in pieces of which every second one is underlined. */
type Field = readonly [label: string, values: readonly (string | readonly string[] | undefined)[]];

const LABEL_WIDTH = 14;
/** Starts each further line of one value, so that no part of a value can pass for a line of its own. */
const CONTINUED = "  | ";
const PREVIEW_LENGTH = 40;

/**
 * The whole of a challenge, with nothing cut. Long values are broken here to fit `columns`, because a terminal would
 * break them at the margin, where their author could line up a forged field.
 */
export function describeChallenge(challenge: Challenge, now: number, columns = Number.POSITIVE_INFINITY): string[] {
  const { status, arguments: args, requirements, expires_at } = challenge;
  const { significant, incidental, nested } = markedArguments(challenge);
  const unchecked = [
    ...incidental.map(describeArgument),
    ...nested.map((pointer) => `what is at ${word(pointer)} above`),
  ];
  const fields: Field[] = [
    ["Status", [status === "pending" ? `pending, ${timeLeft(expires_at, now)} left (until ${expires_at})` : status]],
    ["For", [`${word(challenge.subject)}, of the tenant ${challenge.tenant}`]],
    ["Session", [challenge.session_id]],
    ["Delegation", [challenge.delegation_id]],
    ["Within", [challenge.parent]],
    ["Tool", [`${challenge.tool} (${challenge.risk} risk; ${challenge.capabilities.join(", ")})`]],
    ["Arguments", args ? orNone(significant.map(describeArgument)) : ["(erased when it ended)"]],
    [
      "Not checked",
      unchecked.length > 0 ? ["(no rule reads this, and it is no proof of what will run)", ...unchecked] : [],
    ],
    ["Directory", [challenge.cwd && word(challenge.cwd)]],
    ["Resources", markedResources(challenge).map(describeResource)],
    ...requirements.flatMap((requirement): Field[] => [
      ["Why", [requirement.rule ? `${requirement.message} (rule ${requirement.rule})` : requirement.message]],
      ["  Shown", entries(requirement.show ?? {})],
      ["  Approvals", [describeNeed(requirement)]],
    ]),
    ["Answers", challenge.responses.map(describeResponse)],
    ["Can remember", challenge.offers.map((offer) => `${offer.scope}: ${describeReach(offer)}`)],
    ["Digest", [challenge.digest]],
  ];
  const width = Math.max(columns - LABEL_WIDTH, 16);
  const lines = fields.flatMap(([label, values]) =>
    values
      .flatMap((value) => (value === undefined ? [] : wrap([value].flat().map(visible), width)))
      .map((line, index) => (index === 0 ? label : "").padEnd(LABEL_WIDTH) + line),
  );
  return [challenge.id, ...lines];
}

/**
 * Breaks at `width` and after each `\n` escape, and never within an escape. Beyond ASCII, assumes two cells. Every second
 * part gets carets on a line of their own, which no value can forge.
 */
function wrap(parts: readonly string[], width: number): string[] {
  const lines: string[] = [];
  let [line, carets, cells, ended] = ["", "", 0, false];
  const finish = () => lines.push(line, ...(carets.includes("^") ? [carets.trimEnd()] : []));
  for (const [at, part] of parts.entries()) {
    for (const [piece] of part.matchAll(/\\u[0-9a-f]{4}|\\[ -~]|./gsu)) {
      const size = piece > "~" ? 2 : piece.length;
      if (ended || cells + size > width) {
        finish();
        [line, carets, cells] = [CONTINUED, " ".repeat(CONTINUED.length), CONTINUED.length];
      }
      carets += (at % 2 === 1 ? "^" : " ").repeat(piece > "~" ? likelyCells(piece) : size);
      [line, cells, ended] = [line + piece, cells + size, piece === "\\n"];
    }
  }
  finish();
  return lines;
}

const WIDE = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{Emoji_Presentation}\u3000-\u303f\uff01-\uff60]/u;

function likelyCells(character: string): number {
  return /\p{M}/u.test(character) ? 0 : WIDE.test(character) ? 2 : 1;
}

/** Quotes any text but a plain word, so that its ends can be seen. A colon is not plain here: it ends a name. */
function word(text: string): string {
  return /^[\w@./-]+$/.test(text) ? text : writeJson(text);
}

function entries(values: object): string[] {
  return Object.entries(values).map(([name, value]) => `${word(name)}: ${writeJson(value)}`);
}

function describeArgument({ name, value, spans }: MarkedArgument): string[] {
  if (typeof value !== "string" || spans.length === 0) return [`${word(name)}: ${writeJson(value)}`];
  const [first, ...rest] = splitAt(value, spans).map((piece) => writeJson(piece).slice(1, -1));
  return [`${word(name)}: "${first}`, ...rest.slice(0, -1), `${rest.at(-1)}"`];
}

function orNone(values: Field[1]): Field[1] {
  return values.length > 0 ? values : ["(none)"];
}

function describeResource({ kind, value, access, asks }: ReturnType<typeof markedResources>[number]): string {
  const shown = value === undefined ? "(unreadable, so it could be any)" : word(value);
  return `${kind} ${shown}${access ? ` (${access})` : ""}${asks ? "  <- needs approval" : ""}`;
}

function describeNeed({ have, need, from, signed }: Challenge["requirements"][number]): string {
  const who = typeof from === "object" ? from.groups.join(" or ") : from && "the subject";
  return [`${have} of ${need}`, who && `from ${who}`, signed && "signed"].filter(Boolean).join(", ");
}

function describeResponse({ approver, verdict, signature, message }: Challenge["responses"][number]): string {
  const did = `${verdict === "approve" ? "approved" : "rejected"}${signature ? " and signed" : ""}`;
  return `${word(approver)} ${did}${message ? `: ${writeJson(message)}` : ""}`;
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
