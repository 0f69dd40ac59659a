/** Values as lines of a terminal, in which no part of a value can pass for a line of its own. */
import { splitAt } from "../../core/approval/asking.ts";
import { type Member, plainLines, type Shown, type ShownText } from "../../core/approval/shown.ts";
import { strictlyVisible, visible } from "../../core/visible.ts";
import { writeJson } from "../../lang/json/write.ts";

/** A text in pieces, of which every second one is underlined. */
export type Line = readonly string[];

/** Starts what is left of a line that is too long. */
const CONTINUED = "  | ";
const SIGNS = { kept: "  ", removed: "- ", added: "+ " };
/** Deeper members are indented no further, so that they keep some room. */
const MOST_INDENT = 24;

/** Quotes any text but a plain word, so that its ends can be seen. A colon is not plain here: it ends a name. */
export function word(text: string): string {
  return /^[\w@./-]+$/.test(text) ? text : writeJson(text);
}

/** An object's members, a line or more for each. What holds no longer text, edit or amount is one line of JSON. */
export function linesOf(shown: Shown | undefined, indent = ""): Line[] {
  if (shown?.type === "json") return [[writeJson(shown.value)]];
  return shown?.type === "members" ? shown.members.flatMap((member) => memberLines(member, indent)) : [];
}

function memberLines({ name, shown }: Member, indent: string): Line[] {
  const label = indent + (typeof name === "number" ? `${name}.` : `${[name].flat().map(word).join(" -> ")}:`);
  const within = `${indent}  `.slice(0, MOST_INDENT);
  const heading = (hasCrlf: boolean) => [hasCrlf ? `${label} (lines end with CRLF)` : label];

  if (shown.type === "amount") return [[`${label} ${writeJson(shown.value)} (${shown.amount})`]];
  if (shown.type === "edit") {
    const lines = shown.changes.flatMap(({ type, lines }) =>
      lines.map((line) => [within + SIGNS[type] + tabbed(line)]),
    );
    return [heading(shown.hasCrlf), ...lines];
  }
  if (isOneLine(shown)) {
    if (shown.type !== "text") return [[`${label} ${writeJson(shown.value)}`]];
    const pieces = splitAt(shown.value, shown.spans).map((piece) => writeJson(piece).slice(1, -1));
    return [pieces.map((piece, at) => (at === 0 ? `${label} "` : "") + piece + (at === pieces.length - 1 ? '"' : ""))];
  }
  if (shown.type !== "text") return [[label], ...linesOf(shown, within)];
  const { text, hasCrlf } = plainLines(shown);
  return [heading(hasCrlf), ...textLines({ ...shown, value: text }, `${within}> `)];
}

function isOneLine(shown: Shown): boolean {
  if (shown.type === "text") return !shown.value.includes("\n");
  return shown.type === "json" || (shown.type === "members" && shown.members.every((each) => isOneLine(each.shown)));
}

function textLines({ value, spans }: ShownText, prefix: string): Line[] {
  const lines = [[prefix, ""]];
  for (const [at, piece] of splitAt(value, spans).entries()) {
    for (const [row, part] of piece.split("\n").entries()) {
      if (row > 0) lines.push([prefix, ""]);
      lines.at(-1)?.push(...(at % 2 === 1 ? ["", tabbed(part)] : [tabbed(part), ""]));
    }
  }
  return lines;
}

/** How wide a tab is depends on the terminal, and on where it stands. */
function tabbed(line: string): string {
  return line.replaceAll("\t", "⇥ ");
}

/** A message of several lines, such as a rule's or an approver's. */
export function messageLines(message: string): Line[] {
  return message.split(/\r?\n/).map((line, at) => [at === 0 ? line : `  > ${line}`]);
}

/** Breaks a line at `width`, with what cannot be seen spelled out. Beyond ASCII, it assumes two cells for a character. */
export function wrap(line: Line, width: number): string[] {
  const rows = breakUp(line.map(visible), width);
  // Printing spells out a character that a break has parted from its word, which would make its row too long.
  return rows.every((row) => row === visible(row)) ? rows : breakUp(line.map(strictlyVisible), width);
}

/** Never breaks within an escape. Every second part gets carets on a row of their own, which no value can forge. */
function breakUp(parts: Line, width: number): string[] {
  const rows: string[] = [];
  let [row, carets, cells] = ["", "", 0];
  const finish = () => rows.push(row, ...(carets.includes("^") ? [carets.trimEnd()] : []));
  for (const [at, part] of parts.entries()) {
    for (const [piece] of part.matchAll(/\\u[0-9a-f]{4}|\\[ -~]|./gsu)) {
      const size = piece > "~" ? 2 : piece.length;
      if (cells + size > width) {
        finish();
        [row, carets, cells] = [CONTINUED, " ".repeat(CONTINUED.length), CONTINUED.length];
      }
      carets += (at % 2 === 1 ? "^" : " ").repeat(piece > "~" ? likelyCells(piece) : size);
      [row, cells] = [row + piece, cells + size];
    }
  }
  finish();
  return rows;
}

const WIDE = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{Emoji_Presentation}\u3000-\u303f\uff01-\uff60]/u;

function likelyCells(character: string): number {
  return /[\p{M}\p{Cf}]/u.test(character) ? 0 : WIDE.test(character) ? 2 : 1;
}
