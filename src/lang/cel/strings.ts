import { RE2JS } from "re2js";
import { LIMITS, STORED_LIMITS } from "../../../schemas/limits.ts";
import { isFoundIn } from "../compiled.ts";
import { invalid, type Meter, overLimit, type Recipe } from "./meter.ts";
import type { Numeric } from "./numbers.ts";

const SURROGATE = /[\ud800-\udfff]/;
const BEYOND_ASCII = /[\u0080-\uffff]/;
/** Unicode's White_Space. JavaScript's own `trim` keeps U+0085, and takes U+FEFF. */
const SPACE = "[\\t-\\r \\x85\\xa0\\u1680\\u2000-\\u200a\\u2028\\u2029\\u202f\\u205f\\u3000]";
/** The lookbehind keeps it linear: only the start of a run is tried. */
const OUTER_SPACE = new RegExp(`^${SPACE}+|(?<!${SPACE})${SPACE}+$`, "g");
const REPETITION = /\{(?:\d+,)?(\d+),?\}/g;

/** RE2 refuses repetitions that multiply to more than this. */
const MOST_REPEATS = 1000;

/** V8 finds a part of up to this length in linear time. A longer one may be compared afresh at every position. */
const LONGEST_QUICK_PART = 250;

const PATTERN: Recipe<RE2JS> = {
  name: "pattern:",
  build(pattern) {
    if (pattern.length > STORED_LIMITS.pattern_length) overLimit("invalid_value", "pattern_length", "has a pattern");
    // Compiling writes each repetition out, and cannot be stopped once it has begun.
    const repeats = [...pattern.matchAll(REPETITION)].reduce((all, [, count]) => all * (Number(count) || 1), 1);
    if (pattern.length * Math.min(repeats, MOST_REPEATS) > LIMITS.cel_steps) overLimit("too_costly", "cel_steps");
    try {
      return RE2JS.compile(pattern);
    } catch {
      return invalid("needs a valid RE2 pattern, which has no lookaround or backreferences");
    }
  },
  steps: (compiled) => 10 * compiled.programSize(),
};

/** Whether an RE2 pattern matches anywhere in the text. It is paid for at its worst: each instruction at each place. */
export function matches(text: string, pattern: string, meter: Meter): boolean {
  const compiled = meter.prepare(PATTERN, pattern);
  meter.spend(10);
  meter.scan(text.length * compiled.programSize());
  return isFoundIn(compiled, text);
}

/** Where `part` first occurs, in UTF-16 units, or -1. */
export function find(text: string, part: string, meter: Meter): number {
  paySearch(text, part, meter);
  return text.indexOf(part);
}

/** The first position of `part` that is not before `start`, or -1. */
export function indexOf(text: string, part: string, start: Numeric | undefined, meter: Meter): number {
  const from = start === undefined ? 0 : substring(text, 0, start, meter).length;
  paySearch(text, part, meter);
  return positionOf(text.indexOf(part, from), text, meter);
}

/** The last position of `part` that is not after `end`, or -1. */
export function lastIndexOf(text: string, part: string, end: Numeric | undefined, meter: Meter): number {
  const from = end === undefined ? text.length : substring(text, 0, end, meter).length;
  // Searching backwards, V8 may compare even a short part afresh at every position.
  meter.scan(from * part.length);
  return positionOf(text.lastIndexOf(part, from), text, meter);
}

function positionOf(unit: number, text: string, meter: Meter): number {
  return unit < 0 ? unit : codePoints(text.slice(0, unit), meter).length;
}

/** Replaces the first `count` occurrences, or all if it is negative. The empty part occurs around each code point. */
export function replace(text: string, part: string, replacement: string, count: Numeric, meter: Meter): string {
  if (!Number.isInteger(Number(count))) invalid("needs a whole number of replacements");
  const pieces = part === "" ? ["", ...split(text, part, meter), ""] : split(text, part, meter);
  const kept = count < 0 ? [] : pieces.splice(Number(count) + 1);
  return join([join(pieces, replacement, meter), ...kept], part, meter);
}

export function trim(text: string, meter: Meter): string {
  meter.scan(text.length);
  return text.replace(OUTER_SPACE, "");
}

/** Orders by code point. JavaScript's `<` orders by UTF-16 unit, which puts an emoji before U+FFFD. */
export function compare(a: string, b: string): number {
  const shared = Math.min(a.length, b.length);
  let at = 0;
  while (at < shared && a.charCodeAt(at) === b.charCodeAt(at)) at++;
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
}

export function substring(text: string, start: Numeric, end: Numeric | undefined, meter: Meter): string {
  const points = codePoints(text, meter);
  const [from, to] = [Number(start), Number(end ?? points.length)];
  if (!Number.isInteger(from) || !Number.isInteger(to) || from < 0 || from > to || to > points.length) {
    invalid("reaches outside the string");
  }
  const part = points.slice(from, to);
  return typeof part === "string" ? part : part.join("");
}

export function split(text: string, separator: string, meter: Meter): string[] {
  if (separator === "") {
    meter.spend(text.length);
    return [...text];
  }
  paySearch(text, separator, meter);
  const parts = text.split(separator, LIMITS.cel_steps + 1);
  meter.spend(parts.length);
  return parts;
}

export function join(parts: readonly string[], separator: string, meter: Meter): string {
  meter.scan(parts.reduce((length, part) => length + part.length + separator.length, 0));
  return parts.join(separator);
}

/** Changes the case of A to Z alone, so that no other letter, such as the Kelvin sign, turns into one of them. */
export function changeCase(text: string, method: "toLowerCase" | "toUpperCase", meter: Meter): string {
  meter.scan(text.length);
  if (!BEYOND_ASCII.test(text)) return text[method]();
  return text.replace(/[ -~]+/g, (run) => {
    meter.spend(2);
    return run[method]();
  });
}

/** The text in a form whose indexes count code points, as CEL's do. */
export function codePoints(text: string, meter: Meter): string | string[] {
  meter.scan(text.length);
  if (!SURROGATE.test(text)) return text;
  meter.scan(8 * text.length);
  return [...text];
}

function paySearch(text: string, part: string, meter: Meter): void {
  const places = Math.max(0, text.length - part.length);
  meter.scan(text.length + (part.length > LONGEST_QUICK_PART ? places * part.length : 0));
}
