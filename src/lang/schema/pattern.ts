import { RE2JS, RE2JSSyntaxException } from "re2js";
import { limit, pastLimit, STORED_LIMITS } from "../../../schemas/limits.ts";
import { translate, UnsupportedPattern } from "./pattern-syntax.ts";

/** An ECMA-262 regular expression, in Unicode mode, that runs in linear time. */
export interface Pattern {
  readonly source: string;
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
    throw new UnsupportedPattern(
      `repeats too much: with it the schema ${pastLimit("schema_nodes")}`,
      limit("schema_nodes"),
    );
  }
  const engine = compileEngine(text);
  // In an anchored pattern an element can only be reached at as many offsets as the length of a match can vary.
  const offsets = anchored ? longest - shortest + 1 : Number.POSITIVE_INFINITY;
  return {
    source,
    size,
    test: (subject) => engine.test(subject),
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
