import { RE2JS, RE2JSSyntaxException } from "re2js";
import { type Limit, limit, pastLimit, STORED_LIMITS } from "../../../schemas/limits.ts";
import { compiled, isFoundIn } from "../compiled.ts";
import { character, EVERYTHING, NOT_LINE_TERMINATOR, propertySet, range, shorthandSet } from "./pattern-sets.ts";

/** An ECMA-262 regular expression, in Unicode mode, that runs in linear time. */
export interface Pattern {
  readonly source: string;
  /** The same pattern, as RE2 spells it. */
  readonly re2: string;
  /** Its elements, with counted repeats written out. */
  readonly size: number;
  /** Whether it matches anywhere in `text`. */
  test(text: string): boolean;
  /** The most work that a text of this length can take, in characters read by one element. */
  cost(length: number): number;
}

/** Starting a match costs as much as this many characters. */
const START_COST = 16;

/**
 * @param maxSize The most elements that there is room for. It is checked first, as compiling a large pattern is slow.
 * @throws UnsupportedPattern
 */
export function compilePattern(source: string, maxSize: number): Pattern {
  if (source.length > STORED_LIMITS.pattern_length) {
    throw new UnsupportedPattern(pastLimit("pattern_length"), limit("pattern_length"));
  }
  const { text, size, shortest, longest, anchored } = translate(source);
  if (size > maxSize) {
    const reason = `repeats too much: with it the schema ${pastLimit("schema_nodes")}`;
    throw new UnsupportedPattern(reason, limit("schema_nodes"));
  }
  const key = `schema:${text}`;
  const engine = () => compiled(key, () => compileEngine(text));
  // What the engine lacks is refused now, and not at a call.
  engine();
  // In an anchored pattern an element can only be reached at as many offsets as the length of a match can vary.
  const offsets = anchored ? longest - shortest + 1 : Number.POSITIVE_INFINITY;
  return {
    source,
    re2: text,
    size,
    test: (subject) => isFoundIn(engine(), subject),
    cost: (length) => START_COST + length + size * Math.min(length + 1, offsets),
  };
}

function compileEngine(text: string): RE2JS {
  try {
    return RE2JS.compile(text);
  } catch (error) {
    if (!(error instanceof RE2JSSyntaxException)) throw error;
    throw new UnsupportedPattern("uses a repeat count or a Unicode property that the linear-time engine lacks");
  }
}

/** A pattern that is malformed, or that cannot be run in linear time with the meaning that ECMA-262 gives it. */
export class UnsupportedPattern extends Error {
  readonly limit: Limit | undefined;

  constructor(reason: string, limit?: Limit) {
    super(`The pattern ${reason}.`);
    this.limit = limit;
  }
}

/** A pattern, or a part of one, in RE2's syntax. */
interface Translation {
  readonly text: string;
  /** Its elements, with counted repeats written out. */
  readonly size: number;
  /** The bounds on the length of a match. */
  readonly shortest: number;
  readonly longest: number;
  /** Whether it surely starts with `^`. */
  readonly anchored: boolean;
}

/**
 * Rewrites an ECMA-262 pattern for RE2. The two spell many things alike and mean them differently, so every construct
 * is parsed and written afresh, and what is not recognized is refused.
 *
 * @throws UnsupportedPattern
 */
export function translate(source: string): Translation {
  return new Translator(source).pattern();
}

const MAX_GROUP_DEPTH = 64;
/** RE2's own bound on a counted repeat. */
const MAX_REPEAT = 1000;

const EMPTY: Translation = { text: "", size: 0, shortest: 0, longest: 0, anchored: false };
const ASSERTIONS: Readonly<Record<string, string>> = { "^": "\\A", $: "\\z", "\\b": "\\b", "\\B": "\\B" };
const CONTROLS: Readonly<Record<string, number>> = { 0: 0, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13 };

/** A code point, or a set as the inside of an RE2 class. */
type Characters = number | string;

class Translator {
  private rest: string;

  constructor(source: string) {
    this.rest = source;
  }

  pattern(): Translation {
    const whole = this.alternatives(0);
    if (this.rest !== "") throw malformed("a parenthesis is not opened");
    return whole;
  }

  private alternatives(depth: number): Translation {
    let whole = this.sequence(depth);
    while (this.take(/^\|/)) whole = either(whole, this.sequence(depth));
    return whole;
  }

  private sequence(depth: number): Translation {
    let whole = EMPTY;
    while (/^[^|)]/.test(this.rest)) whole = followedBy(whole, this.assertion() ?? this.repeats(this.atom(depth)));
    return whole;
  }

  private assertion(): Translation | undefined {
    const text = ASSERTIONS[this.take(/^([$^]|\\[bB])/)?.[0] ?? ""];
    return text === undefined ? undefined : { ...EMPTY, text, size: 1, anchored: text === "\\A" };
  }

  /** A lazy quantifier is read as a greedy one: that changes where a match ends, not whether there is one. */
  private repeats(atom: Translation): Translation {
    const quantifier = this.take(/^(?:([*+?])|\{(\d+)(,?)(\d*)\})\??/);
    if (!quantifier) return atom;
    const [, symbol, from, comma, to] = quantifier;
    if (symbol) return repeated(atom, symbol === "+" ? 1 : 0, symbol === "?" ? 1 : Number.POSITIVE_INFINITY);
    const least = Number(from);
    const most = Number(to || from);
    if (most < least) throw malformed("a repeat's bounds are out of order");
    if (most > MAX_REPEAT) throw new UnsupportedPattern(`has a repeat count above ${MAX_REPEAT}`);
    return repeated(atom, least, comma && !to ? Number.POSITIVE_INFINITY : most);
  }

  private atom(depth: number): Translation {
    if (this.take(/^\(/)) return this.group(depth + 1);
    if (this.take(/^\[/)) return oneOf(this.characterClass());
    if (this.take(/^\./)) return oneOf(`[${NOT_LINE_TERMINATOR}]`);
    if (this.take(/^[*+?]/)) throw malformed("a quantifier has nothing to repeat");
    if (this.take(/^[{\]]/)) throw malformed("a bracket needs a backslash");
    const characters = this.characters();
    return oneOf(typeof characters === "number" ? character(characters) : `[${characters}]`);
  }

  private group(depth: number): Translation {
    if (depth > MAX_GROUP_DEPTH) throw new UnsupportedPattern(`nests more than ${MAX_GROUP_DEPTH} groups`);
    if (this.take(/^\?<?[=!]/)) throw new UnsupportedPattern("has a lookaround, which cannot be run in linear time");
    if (!this.take(/^\?(:|<[\p{ID_Start}$_][\p{ID_Continue}$]*>)/u) && this.take(/^\?/)) {
      throw new UnsupportedPattern("has flags or an unknown kind of group");
    }
    const body = this.alternatives(depth);
    if (!this.take(/^\)/)) throw malformed("a parenthesis is not closed");
    return { ...body, text: `(?:${body.text})`, size: Math.max(body.size, 1) };
  }

  private characterClass(): string {
    const negated = this.take(/^\^/) !== undefined;
    let members = "";
    while (!this.take(/^\]/)) {
      const first = this.characters();
      members += this.take(/^-(?!\])/) ? span(first, this.characters()) : asSet(first);
    }
    // RE2 has no empty class.
    if (members === "") return negated ? `[${EVERYTHING}]` : `[^${EVERYTHING}]`;
    return negated ? `[^${members}]` : `[${members}]`;
  }

  private characters(): Characters {
    const characters = this.take(/^\\/) ? this.escape() : this.take(/^./su)?.[0].codePointAt(0);
    if (characters === undefined) throw malformed("a class is not closed");
    if (typeof characters === "number" && characters >= 0xd800 && characters <= 0xdfff) {
      throw new UnsupportedPattern("names half of a surrogate pair, but is matched against whole code points");
    }
    return characters;
  }

  private escape(): Characters {
    const shorthand = this.take(/^[dDsSwW]/);
    if (shorthand) return shorthandSet(shorthand[0]);

    const [, letter, name] = this.take(/^([pP])\{([\w=]+)\}/) ?? [];
    if (name) {
      const set = propertySet(name, letter === "P");
      if (set === undefined) throw malformed("a Unicode property is unknown");
      return set;
    }

    // Outside a class, `\b` has already been read as an assertion.
    const control = CONTROLS[this.take(/^([btnvfr]|0(?!\d))/)?.[0] ?? ""];
    if (control !== undefined) return control;
    const caret = this.take(/^c[A-Za-z]/);
    if (caret) return caret[0].charCodeAt(1) % 32;

    const [, high, low] = this.take(/^u([dD][89abAB][\da-fA-F]{2})\\u([dD][c-fC-F][\da-fA-F]{2})/) ?? [];
    if (high && low) return 0x10000 + (fromHex(high) - 0xd800) * 0x400 + (fromHex(low) - 0xdc00);
    const hex = this.take(/^(?:x([\da-fA-F]{2})|u([\da-fA-F]{4})|u\{0*((?:10|[\da-fA-F])?[\da-fA-F]{1,4})\})/);
    if (hex) return fromHex(hex.slice(1).join(""));

    if (this.take(/^[1-9k]/)) throw new UnsupportedPattern("has a backreference, which cannot be run in linear time");
    // Unicode mode lets only syntax characters be escaped. Schemas escape other punctuation too, and mean the same.
    const punctuation = this.take(/^[ -/:-@[-`{-~]/);
    if (punctuation) return punctuation[0].charCodeAt(0);
    throw malformed("an escape is unknown");
  }

  private take(token: RegExp): RegExpExecArray | undefined {
    const match = token.exec(this.rest) ?? undefined;
    if (match) this.rest = this.rest.slice(match[0].length);
    return match;
  }
}

function oneOf(text: string): Translation {
  return { text, size: 1, shortest: 1, longest: 1, anchored: false };
}

function followedBy(a: Translation, b: Translation): Translation {
  return {
    text: a.text + b.text,
    size: a.size + b.size,
    shortest: a.shortest + b.shortest,
    longest: a.longest + b.longest,
    anchored: a === EMPTY ? b.anchored : a.anchored,
  };
}

function either(a: Translation, b: Translation): Translation {
  return {
    text: `${a.text}|${b.text}`,
    size: a.size + b.size + 1,
    shortest: Math.min(a.shortest, b.shortest),
    longest: Math.max(a.longest, b.longest),
    anchored: a.anchored && b.anchored,
  };
}

function repeated(atom: Translation, least: number, most: number): Translation {
  const bounded = Number.isFinite(most);
  return {
    text: `${atom.text}{${least},${bounded ? most : ""}}`,
    size: atom.size * Math.max(bounded ? most : least, 1),
    shortest: atom.shortest * least,
    longest: atom.longest === 0 || most === 0 ? 0 : atom.longest * most,
    anchored: atom.anchored && least > 0,
  };
}

/** `first-last` in a class. Beside a set, as in `[\w-.]`, the dash is itself. */
function span(first: Characters, last: Characters): string {
  if (typeof first === "string" || typeof last === "string") return `${asSet(first)}\\-${asSet(last)}`;
  if (last < first) throw malformed("a range is out of order");
  return range(first, last);
}

function asSet(characters: Characters): string {
  return typeof characters === "number" ? character(characters) : characters;
}

function fromHex(digits: string): number {
  return Number.parseInt(digits, 16);
}

function malformed(detail: string): UnsupportedPattern {
  return new UnsupportedPattern(`is not a valid regular expression: ${detail}`);
}
