/** Reads a server's messages in bounded memory, whatever their length. */
import * as v from "valibot";
import { isJsonObject, type Json } from "../../schemas/json.ts";
import { parseIntact } from "../lang/json/parse.ts";
import { orNothing } from "../lang/or-nothing.ts";
import { fieldsOf, Id, META, type Message, MessageFields } from "./protocol.ts";

/** Reads text that nothing is authorized by, such as a result that was cut in the middle of a surrogate pair. */
function parseLeniently(text: string): Json | undefined {
  return orNothing(() => parseIntact(text)) ?? orNothing(() => JSON.parse(text));
}

/** Some servers write `null` for a member that is absent. */
function toMessage(value: unknown, bytes: Uint8Array | undefined): Message | undefined {
  const members = Object.entries(isJsonObject(value) ? value : {}).filter(([, member]) => member !== null);
  const { success, output } = v.safeParse(MessageFields, Object.fromEntries(members));
  return success ? { ...output, bytes } : undefined;
}

export function readMessage(bytes: Uint8Array): Message | undefined {
  return toMessage(parseLeniently(new TextDecoder().decode(bytes)), bytes);
}

/** The id of what was meant for an answer, and is no message. */
export function idOfMalformed(bytes: Uint8Array | undefined): Id | undefined {
  const { jsonrpc, id, method } = fieldsOf(parseLeniently(new TextDecoder().decode(bytes)));
  return jsonrpc !== undefined && method === undefined && v.is(Id, id) ? id : undefined;
}

/** Takes the bytes of a long message in turn. It may be slow, and the reader then waits. */
export type Overflow = (bytes: Uint8Array) => Promise<void>;

/** One message, as it arrives. Past `most` bytes only its outline is kept, and the bytes go to `overflow` or nowhere. */
export class MessageReader {
  readonly #most: number;
  readonly #overflow: Overflow | undefined;
  readonly #chunks: Uint8Array[] = [];
  #length = 0;
  #outline: Outline | undefined;

  constructor(most: number, overflow?: Overflow) {
    this.#most = most;
    this.#overflow = overflow;
  }

  get length(): number {
    return this.#length;
  }

  async push(chunk: Uint8Array): Promise<void> {
    this.#chunks.push(chunk);
    this.#length += chunk.length;
    if (this.#length <= this.#most) return;
    this.#outline ??= new Outline();
    for (const each of this.#chunks.splice(0)) {
      this.#outline.push(each);
      await this.#overflow?.(each);
    }
  }

  /** All that arrived, unless it was too long to keep. */
  get bytes(): Uint8Array | undefined {
    if (this.#outline) return undefined;
    if (this.#chunks.length === 1) return this.#chunks[0];
    const whole = new Uint8Array(this.#length);
    let at = 0;
    for (const chunk of this.#chunks.splice(0, Infinity, whole)) {
      whole.set(chunk, at);
      at += chunk.length;
    }
    return whole;
  }

  /** Nothing, if what arrived is not one message. */
  end(): Message | undefined {
    const { bytes } = this;
    return bytes ? readMessage(bytes) : toMessage(this.#outline?.end(), undefined);
  }
}

/** The members by which a message is routed, and a call's outcome is told. */
const OUTLINED = new Set<unknown>([
  ..."id method params result error code isError resultType requestState task taskId status _meta".split(" "),
  META.revision,
]);
const OUTLINE_DEPTH = 3;
const TOKEN_BYTES = 64 * 1024;

const [QUOTE, BACKSLASH, COLON, COMMA, OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY] = new TextEncoder().encode(
  '"\\:,{}[]',
);

/** Follows a JSON object's brackets and strings, and keeps those members. It checks no more of the grammar than that. */
class Outline {
  readonly #root: Record<string, unknown> = {};
  #hasBegun = false;
  readonly #open: Record<string, unknown>[] = [];
  /** How deep it is within a value that is not kept. */
  #skipped = 0;
  #inString = false;
  #isEscaped = false;
  #isBroken = false;
  /** The key whose value is being read, if that is to be kept. */
  #key: string | undefined;
  #token: number[] = [];

  push(chunk: Uint8Array): void {
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at] as number;
      if (this.#inString || byte === QUOTE) {
        if (byte === QUOTE && !this.#isEscaped) this.#inString = !this.#inString;
        this.#isEscaped = byte === BACKSLASH && !this.#isEscaped;
        this.#keep(byte);
      } else if (this.#skipped > 0) {
        if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) this.#skipped++;
        else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) this.#skipped--;
      } else this.#readStructure(byte);
    }
  }

  end(): object | undefined {
    const isWhole = !this.#isBroken && !this.#inString && this.#open.length === 0 && this.#token.every(isSpace);
    return isWhole ? this.#root : undefined;
  }

  #readStructure(byte: number): void {
    const [object, key] = [this.#open.at(-1), this.#key];
    if (!object) {
      this.#isBroken ||= !isSpace(byte) && (byte !== OPEN_OBJECT || this.#hasBegun);
      if (byte === OPEN_OBJECT) this.#open.push(this.#root);
      this.#hasBegun ||= byte === OPEN_OBJECT;
    } else if (byte === COLON) {
      const read = this.#takeToken();
      this.#key = OUTLINED.has(read) ? (read as string) : undefined;
    } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
      this.#key = undefined;
      const inner = {};
      if (byte === OPEN_ARRAY || key === undefined || this.#open.length === OUTLINE_DEPTH) this.#skipped = 1;
      else this.#open.push(inner);
      if (key !== undefined) object[key] = byte === OPEN_ARRAY ? [] : inner;
    } else if (byte === COMMA || byte === CLOSE_OBJECT) {
      const value = this.#takeToken();
      if (key !== undefined) object[key] = value;
      this.#key = undefined;
      if (byte === CLOSE_OBJECT) this.#open.pop();
    } else this.#keep(byte);
  }

  #keep(byte: number): void {
    if (this.#skipped === 0 && this.#token.length < TOKEN_BYTES) this.#token.push(byte);
  }

  #takeToken(): Json | undefined {
    return parseLeniently(new TextDecoder().decode(Uint8Array.from(this.#token.splice(0))));
  }
}

function isSpace(byte: number): boolean {
  return byte <= 0x20;
}

const [LINE_FEED, RETURN, SPACE] = [0x0a, 0x0d, 0x20];

/** Both transports end a message at a line break. In JSON one can only be white space, so a space does as well. */
export function onOneLine(bytes: Uint8Array): Uint8Array {
  const isBreak = (byte: number) => byte === LINE_FEED || byte === RETURN;
  return bytes.includes(LINE_FEED) || bytes.includes(RETURN)
    ? bytes.map((byte) => (isBreak(byte) ? SPACE : byte))
    : bytes;
}
