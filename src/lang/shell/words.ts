/** What can be known, without running anything, of the words that a shell passes to a program. */
import type { CommandArgument, DoubleQuotedChild, WordPart } from "unbash";
import { isLiteral, MANY, WILD } from "../glob.ts";
import { quote } from "./syntax.ts";

export interface ShellWord {
  /** For people: the word in quotes if it needs them, or its source if the shell would expand it. */
  readonly shown: string;
  /** For command patterns: a wildcard stands for what is unknown, and MANY for an unknown number of words. */
  readonly glob: string;
  /** The file names that it may be, as a glob. Absent if it could be any, and empty if it is none. */
  readonly file?: string;
  /** Where it could be any file: the names that its path is known to end with, as a glob. */
  readonly tail?: string;
  /** It starts with the home or the working directory, so it is no option. */
  readonly rooted?: boolean;
}

/** Words of which nothing is known. */
export const UNKNOWN: ShellWord = { shown: "…", glob: MANY };

const MOST_ALTERNATIVES = 64;
const MOST_SHOWN = 200;

/** What the parser makes of escapes whose bytes are not UTF-8, as in `$'\xff'` and `$'\ud800'`. */
const NOT_TEXT = /[\ufffd\p{Surrogate}]/u;

const ROOTED = /^(~|"?\$(HOME|PWD|\{HOME\}|\{PWD\})"?)(\/|$)/;

export function literal(text: string): ShellWord {
  return { shown: quote(text), glob: text, file: text };
}

/** One part of a word: its alternatives, and what the shell does to it. */
interface Piece {
  readonly texts: readonly string[];
  /** It may become several words, or none. */
  readonly splits?: boolean;
  /** Its wildcards may stand for slashes and leading dots too. */
  readonly free?: boolean;
}

const ANYTHING: Piece = { texts: [WILD], splits: true, free: true };

/** The words that one written word becomes: several where braces list them. */
export function expand(word: CommandArgument): ShellWord[] {
  const shown = word.text.length > MOST_SHOWN ? `${word.text.slice(0, MOST_SHOWN).toWellFormed()}…` : word.text;
  if (word.type === "Assignment") {
    const values = word.value.type === "Word" ? expand(word.value) : [];
    const [value = UNKNOWN] = values.length === 1 ? values : [];
    const name = `${word.name}${word.append ? "+" : ""}=`;
    return [isLiteral(value.glob) ? literal(name + value.glob) : { shown, glob: name + WILD, tail: value.tail }];
  }

  const parts = word.parts ?? [{ type: "Literal", text: word.text, value: word.value, pos: word.pos, end: word.end }];
  if (parts.length === 1 && parts[0]?.type === "ProcessSubstitution") return [{ shown, glob: WILD, file: "" }];
  const pieces = parts.flatMap(readPart);
  const alternatives = pieces.reduce((count, { texts }) => count * texts.length, 1);
  if (alternatives > MOST_ALTERNATIVES || hasUnreadSyntax(parts)) return [{ shown, glob: MANY }];

  const splits = pieces.some((piece) => piece.splits);
  const free = pieces.some((piece) => piece.free);
  const texts = combinations(pieces);
  const known = pieces.slice(pieces.findLastIndex((piece) => piece.free) + 1);
  const endings = combinations(known);
  return texts.map((text, at) => {
    const ending = endings[at % endings.length] ?? "";
    const place = {
      ...(ending.includes("/") && { tail: ending.slice(ending.indexOf("/") + 1) }),
      rooted: ROOTED.test(word.text) && pieces.filter((piece) => piece.free).length <= (word.text[0] === "~" ? 0 : 1),
    };
    // Braces drop an empty alternative unless it has quotes, and which it was is no longer known.
    if (text === "" && alternatives > 1) return { shown, glob: MANY, file: "" };
    if (text.startsWith("~") && !/^(['"\\]|\$')/.test(word.text))
      return { shown, glob: splits ? MANY : WILD, ...place };
    if (isLiteral(text)) return literal(text);
    return { shown, glob: splits ? MANY : text.replace(/\0+/g, WILD), ...(free ? place : { file: text }) };
  });
}

function readPart(part: WordPart): Piece | Piece[] {
  switch (part.type) {
    case "Literal":
    case "SingleQuoted":
      return { texts: [part.value] };
    case "AnsiCQuoted":
      return NOT_TEXT.test(part.value) ? { texts: [WILD], free: true } : { texts: [part.value] };
    case "DoubleQuoted":
      return part.parts.map(readQuoted);
    case "Glob":
      // Shells differ on whether brackets can match a leading dot.
      if (part.kind === "bracket" && /[.!^:]/.test(part.text)) return ANYTHING;
      return { texts: [part.text === "**" ? MANY : WILD], splits: true };
    case "BraceExpansion":
      return readBraces(part.text.slice(1, -1));
    default:
      return part.text === "$?" ? { texts: [WILD] } : ANYTHING;
  }
}

function readQuoted(part: DoubleQuotedChild): Piece {
  const text = part.type === "Literal" ? part.value : hereDocument(part);
  if (text !== undefined) return { texts: [text] };
  const isList = part.type !== "CommandExpansion" && part.text.includes("@");
  return { texts: [WILD], splits: isList, free: part.text !== "$?" };
}

function readBraces(inside: string): Piece {
  if (/^\d+\.\.\d+$/.test(inside)) return { texts: [WILD], splits: true };
  return inside.includes(",") && /^[\w.,/@%+=:-]+$/.test(inside) ? { texts: inside.split(",") } : ANYTHING;
}

/** The text of `$(cat <<'END' … END)`, which is how agents write a commit message. */
function hereDocument(part: DoubleQuotedChild): string | undefined {
  const [statement, ...others] = (part.type === "CommandExpansion" && part.script?.commands) || [];
  const command = others.length === 0 ? statement?.command : undefined;
  if (command?.type !== "Command" || command.name?.text !== "cat" || command.prefix.length > 0) return undefined;
  const [input, ...rest] = command.suffix;
  if (rest.length > 0 || input?.type !== "HereDoc" || input.operator !== "<<" || input.descriptor) return undefined;
  if (!input.delimiter?.quoted) return undefined;
  const lines = input.body.text.split("\n");
  return lines.slice(0, lines.findLastIndex((line) => line !== "") + 1).join("\n");
}

/** Whether text that the parser took as plain has braces or wildcards in it that a shell might still expand. */
function hasUnreadSyntax(parts: readonly WordPart[]): boolean {
  const bare = parts.map((part) => (part.type === "Literal" ? part.text.replace(/\\./gs, "_") : "_")).join("");
  const between = (open: string, close: string) =>
    bare.includes(open) ? bare.slice(bare.indexOf(open), bare.lastIndexOf(close) + 1) : "";
  return /[*?]/.test(bare) || between("[", "]").length > 2 || /,|\.\./.test(between("{", "}"));
}

/** Each text that takes one alternative of every piece. */
function combinations(pieces: readonly { texts: readonly string[] }[]): string[] {
  return pieces.reduce((heads, piece) => heads.flatMap((head) => piece.texts.map((text) => head + text)), [""]);
}
