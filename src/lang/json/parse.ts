import { JSON_LIMITS, type Json } from "../../../schemas/json.ts";
import { fits64Bits, STORED_DEPTH } from "./write.ts";

export type JsonResult = { ok: true; value: Json } | { ok: false; error: JsonError };

/** Why a text was refused. The message never quotes the text; `offset` counts UTF-16 code units from its start. */
export interface JsonError {
  code: "syntax" | "duplicate_key" | "lone_surrogate" | "number_out_of_range" | "too_deep" | "too_many_values";
  message: string;
  offset: number;
}

/** The limit that a refused text passed, where that is why it was refused. */
export const LIMIT_PASSED: Partial<Record<JsonError["code"], keyof typeof JSON_LIMITS>> = {
  too_deep: "json_depth",
  too_many_values: "json_values",
};

/**
 * Parses RFC 8259 JSON, and refuses whatever two parsers might read differently: duplicate keys, lone surrogates,
 * numbers that overflow, and deep nesting. An integer literal beyond ±(2^53−1) becomes a `bigint`.
 *
 * @example
 * parseJson('{"id":9007199254740993}'); // { ok: true, value: { id: 9007199254740993n } }
 * parseJson('{"to":"a","to":"b"}'); // { ok: false, error: { code: "duplicate_key", offset: 10, ... } }
 */
export function parseJson(text: string): JsonResult {
  try {
    return { ok: true, value: new Parser(text, false).document() };
  } catch (error) {
    if (!(error instanceof JsonSyntaxError)) throw error;
    return { ok: false, error: { code: error.code, message: error.message, offset: error.offset } };
  }
}

/**
 * Reads back what `writeJson` or `canonicalJson` wrote. It goes as deep as they do, and takes an integer literal beyond
 * 64 bits for a double, since that is how they write 1e20.
 *
 * @throws SyntaxError if the text is damaged.
 */
export function parseStored(text: string): Json {
  return new Parser(text, true).document();
}

/** The whole part of each number that may be beyond 2^53, and some digits in strings. */
const LONG_DIGITS = /(?<![\d.])\d{16,}/g;

/**
 * As `parseStored`, for a text whose digest shows that it is as it was written. With nothing to check, the native
 * parser serves unless it would round an integer. It is many times faster in an isolate that has yet to warm up.
 */
export function parseIntact(text: string): Json {
  const isExact = (text.match(LONG_DIGITS) ?? []).map(Number).every(Number.isSafeInteger);
  return isExact ? JSON.parse(text) : parseStored(text);
}

class JsonSyntaxError extends SyntaxError implements JsonError {
  readonly code: JsonError["code"];
  readonly offset: number;

  constructor(code: JsonError["code"], message: string, offset: number) {
    super(message);
    this.code = code;
    this.offset = offset;
  }
}

const TAB = 0x09;
const LINE_FEED = 0x0a;
const RETURN = 0x0d;
const SPACE = 0x20;
const QUOTE = 0x22;
const PLUS = 0x2b;
const COMMA = 0x2c;
const MINUS = 0x2d;
const DOT = 0x2e;
const ZERO = 0x30;
const NINE = 0x39;
const COLON = 0x3a;
const UPPER_E = 0x45;
const OPEN_BRACKET = 0x5b;
const BACKSLASH = 0x5c;
const CLOSE_BRACKET = 0x5d;
const LOWER_E = 0x65;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;
const FIRST_SURROGATE = 0xd800;

const LONGEST_SHARED = 64 * 1024;

class Parser {
  private readonly text: string;
  private readonly stored: boolean;
  /** The items of every array that is still open. An array that grew by itself would keep room for 16 more. */
  private readonly items: Json[] = [];
  private at = 0;
  private values = 0;

  constructor(text: string, stored: boolean) {
    this.text = text;
    this.stored = stored;
  }

  document(): Json {
    const value = this.value(0);
    this.skipSpace();
    if (this.at < this.text.length) throw this.expected("the end of the text");
    return value;
  }

  private value(depth: number): Json {
    // Megabytes of tiny values would take many times their size in memory.
    if (++this.values > JSON_LIMITS.json_values && !this.stored) {
      throw new JsonSyntaxError("too_many_values", `There are more than ${JSON_LIMITS.json_values} values.`, this.at);
    }
    const code = this.skipSpace();
    if (code === QUOTE) return this.string();
    if (code === MINUS || isDigit(code)) return this.number();
    if (code === OPEN_BRACE || code === OPEN_BRACKET) {
      const most = this.stored ? STORED_DEPTH : JSON_LIMITS.json_depth;
      if (depth === most) throw new JsonSyntaxError("too_deep", `Nesting is deeper than ${most} levels.`, this.at);
      this.at++;
      return code === OPEN_BRACE ? this.object(depth + 1) : this.array(depth + 1);
    }
    if (this.takeWord("true")) return true;
    if (this.takeWord("false")) return false;
    if (this.takeWord("null")) return null;
    throw this.expected("a value");
  }

  private object(depth: number): Json {
    const object: Record<string, Json> = {};
    if (this.takeToken(CLOSE_BRACE)) return object;
    do {
      if (this.skipSpace() !== QUOTE) throw this.expected("a key in double quotes");
      const start = this.at;
      const key = this.string();
      if (Object.hasOwn(object, key)) throw new JsonSyntaxError("duplicate_key", "An object repeats a key.", start);
      if (!this.takeToken(COLON)) throw this.expected("a colon");
      addMember(object, key, this.value(depth));
    } while (this.takeToken(COMMA));
    if (!this.takeToken(CLOSE_BRACE)) throw this.expected("a comma or a closing brace");
    return object;
  }

  private array(depth: number): Json {
    if (this.takeToken(CLOSE_BRACKET)) return [];
    const start = this.items.length;
    do this.items.push(this.value(depth));
    while (this.takeToken(COMMA));
    if (!this.takeToken(CLOSE_BRACKET)) throw this.expected("a comma or a closing bracket");
    return this.items.splice(start);
  }

  private string(): string {
    const { text, at: start } = this;
    let plain = true;
    let end = start + 1;
    for (let code = text.charCodeAt(end); code !== QUOTE; code = text.charCodeAt(++end)) {
      if (code >= SPACE && code < FIRST_SURROGATE && code !== BACKSLASH) continue;
      if (end >= text.length) throw new JsonSyntaxError("syntax", "A string is not closed.", start);
      if (code < SPACE) throw new JsonSyntaxError("syntax", "A string holds an unescaped control character.", end);
      if (code === BACKSLASH) end++;
      plain = false;
    }
    this.at = end + 1;
    // In V8 a slice keeps its whole text alive, so an id or a token in a long text is decoded, which copies it.
    const maySlice = plain && text.length <= Math.max(LONGEST_SHARED, 2 * (end - start));
    return maySlice ? text.slice(start + 1, end) : decodeString(text.slice(start, end + 1), start);
  }

  private number(): number | bigint {
    const start = this.at;
    this.take(MINUS);
    if (!this.take(ZERO)) this.digits();
    const integerEnd = this.at;
    if (this.take(DOT)) this.digits();
    if (this.take(LOWER_E) || this.take(UPPER_E)) {
      if (!this.take(PLUS)) this.take(MINUS);
      this.digits();
    }

    const literal = this.text.slice(start, this.at);
    const double = Number(literal);
    if (!Number.isFinite(double)) throw new JsonSyntaxError("number_out_of_range", "A number is too large.", start);
    if (this.at > integerEnd || Number.isSafeInteger(double)) return double;
    // A finite integer has at most 309 digits, so this conversion is cheap.
    const integer = BigInt(literal);
    if (fits64Bits(integer)) return integer;
    if (this.stored) return double;
    throw new JsonSyntaxError("number_out_of_range", "An integer does not fit in 64 bits.", start);
  }

  private digits(): void {
    const start = this.at;
    while (isDigit(this.peek())) this.at++;
    if (this.at === start) throw this.expected("a digit");
  }

  /** The next code unit, or -1 at the end. Reading past the end would slow every later read in V8. */
  private peek(): number {
    return this.at < this.text.length ? this.text.charCodeAt(this.at) : -1;
  }

  /** Moves to the next token, and returns its first code unit. */
  private skipSpace(): number {
    for (; ; this.at++) {
      const code = this.peek();
      if (code !== SPACE && code !== LINE_FEED && code !== RETURN && code !== TAB) return code;
    }
  }

  private take(code: number): boolean {
    const found = this.peek() === code;
    if (found) this.at++;
    return found;
  }

  private takeToken(code: number): boolean {
    this.skipSpace();
    return this.take(code);
  }

  private takeWord(word: string): boolean {
    const found = this.text.startsWith(word, this.at);
    if (found) this.at += word.length;
    return found;
  }

  private expected(what: string): JsonSyntaxError {
    return new JsonSyntaxError("syntax", `Expected ${what}.`, this.at);
  }
}

function isDigit(code: number): boolean {
  return code >= ZERO && code <= NINE;
}

function decodeString(literal: string, offset: number): string {
  let decoded: string;
  try {
    decoded = JSON.parse(literal);
  } catch {
    throw new JsonSyntaxError("syntax", "A string holds an invalid escape.", offset);
  }
  // The literal is checked too, or a raw half of a pair could be completed by an escaped one.
  if (literal.isWellFormed() && decoded.isWellFormed()) return decoded;
  throw new JsonSyntaxError("lone_surrogate", "A string holds a lone surrogate.", offset);
}

const HIGH_INDEX = 2 ** 30;

/** Adds a member whose key an outsider chose. */
export function addMember(object: Record<string, Json>, key: string, value: Json): void {
  if (key === "__proto__") {
    // Assignment would set the prototype.
    Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
    return;
  }
  // V8 keeps integer keys in an array, so `{"999":0}` takes 6 kB. Once an object has had a very high one, it uses a table.
  if (isDigit(key.charCodeAt(0)) && !(HIGH_INDEX in object)) {
    object[HIGH_INDEX] = null;
    delete object[HIGH_INDEX];
  }
  object[key] = value;
}
