/** Challenges and grants, as people read them. */
import type { Challenge, ListedGrant, Remember } from "../../client/index.ts";
import { visible } from "../../core/visible.ts";
import { writeJson } from "../../lang/json/write.ts";
import { table } from "../terminal.ts";

/** The ids of one subject share their start and end at random, so people type the end. */
export const SHORT_LENGTH = 8;

export function shortId(id: string): string {
  return id.slice(-SHORT_LENGTH);
}

type Field = readonly [label: string, values: readonly (string | undefined)[]];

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
  const fields: Field[] = [
    ["Status", [status === "pending" ? `pending, ${timeLeft(expires_at, now)} left (until ${expires_at})` : status]],
    ["For", [`${word(challenge.subject)}, of the tenant ${challenge.tenant}`]],
    ["Session", [challenge.session_id]],
    ["Delegation", [challenge.delegation_id]],
    ["Within", [challenge.parent]],
    ["Tool", [`${challenge.tool} (${challenge.risk} risk; ${challenge.capabilities.join(", ")})`]],
    ["Arguments", args ? orNone(entries(args)) : ["(erased when it ended)"]],
    ["Directory", [challenge.cwd && word(challenge.cwd)]],
    ["Resources", challenge.resources.map(describeResource)],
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
      .flatMap((value) => (value === undefined ? [] : wrap(visible(value), width)))
      .map((line, index) => (index === 0 ? label : "").padEnd(LABEL_WIDTH) + line),
  );
  return [challenge.id, ...lines];
}

/** Breaks at `width` and after each `\n` escape, and never within an escape. Beyond ASCII, assumes two cells. */
function wrap(text: string, width: number): string[] {
  const lines: string[] = [];
  let [line, cells, ended] = ["", 0, false];
  for (const [piece] of text.matchAll(/\\u[0-9a-f]{4}|\\[ -~]|./gsu)) {
    const size = piece > "~" ? 2 : piece.length;
    if (ended || cells + size > width) {
      lines.push(line);
      [line, cells] = [CONTINUED, CONTINUED.length];
    }
    [line, cells, ended] = [line + piece, cells + size, piece === "\\n"];
  }
  return [...lines, line];
}

/** Quotes any text but a plain word, so that its ends can be seen. A colon is not plain here: it ends a name. */
function word(text: string): string {
  return /^[\w@./-]+$/.test(text) ? text : writeJson(text);
}

function entries(values: object): string[] {
  return Object.entries(values).map(([name, value]) => `${word(name)}: ${writeJson(value)}`);
}

function orNone(lines: string[]): string[] {
  return lines.length > 0 ? lines : ["(none)"];
}

function describeResource({ kind, value, access }: Challenge["resources"][number]): string {
  return `${kind} ${value === undefined ? "(unreadable, so it could be any)" : word(value)}${access ? ` (${access})` : ""}`;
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
export function describeReach({ request_digest, resources = "*" }: Partial<Remember>): string {
  if (request_digest !== undefined) return "one exact request";
  if (resources === "*") return "any call of the tool";
  const kinds = Object.entries(resources).map(
    ([kind, patterns]) => `${kind} ${[patterns].flat().map(word).join(", ")}`,
  );
  return `calls on ${kinds.join("; ") || "no resource"}`;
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
    challenge.arguments ? preview(writeJson(challenge.arguments)) : "(long)",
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
