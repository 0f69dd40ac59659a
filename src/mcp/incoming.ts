/** Reads what a client sends, strictly, so that the server cannot find more in a message than was judged. */
import * as v from "valibot";
import { isJsonObject } from "../../schemas/json.ts";
import { parseJson, parseStored } from "../lang/json/parse.ts";
import { orNothing } from "../lang/or-nothing.ts";
import { readUtf8 } from "../lang/utf8.ts";
import { membersOf, objectText } from "./editing.ts";
import { ERRORS, fieldsOf, Id, type Message, MessageFields, protocolError, toolError } from "./protocol.ts";
import { readMessage } from "./reading.ts";

const KNOWN = ["jsonrpc", "id", "method", "params", "result", "error"];

/** The methods that are told by their names, however a lenient server might let them be spelt. */
const JUDGED = /^\s*(tools\/(call|list)|tasks\/(get|result|list|cancel|update)|subscriptions\/listen)\s*$/iu;

/** A message that may go on, or the error that stands for one that may not. */
export type Incoming =
  | { readonly kind: "message"; readonly message: Message & { readonly bytes: Uint8Array } }
  /** `waiting` is whoever would otherwise wait for ever. */
  | {
      readonly kind: "refused";
      readonly reason: string;
      readonly waiting: "client" | "server";
      readonly error: Message;
    };

export function readIncoming(bytes: Uint8Array): Incoming {
  const text = readUtf8(bytes);
  if (text === undefined) return refuse(readMessage(bytes), ERRORS.parse, "This is not UTF-8.");
  const parsed = parseJson(text);
  // A long integer is no reason to refuse a message whose values no rule reads. Its digits are passed on as they are.
  const isLong = !parsed.ok && parsed.error.code === "number_out_of_range";
  const value = parsed.ok ? parsed.value : isLong ? orNothing(() => parseStored(text)) : undefined;
  if (!parsed.ok && (!isJsonObject(value) || value.method === "tools/call"))
    return refuse(readMessage(bytes), ERRORS.parse, `This is not strict JSON. ${parsed.error.message}`);

  const { success, output } = v.safeParse(MessageFields, value);
  if (!success) {
    const { id, method } = fieldsOf(value);
    const guess = v.is(Id, id) ? { id, method: method === undefined ? undefined : "" } : undefined;
    return refuse(guess, ERRORS.invalidRequest, "This must be one well-formed JSON-RPC message, and not a batch.");
  }
  const { id, method = "" } = output;
  if (JUDGED.test(method) && (id === undefined || !/^[a-z]+\/[a-z]+$/.test(method)))
    return refuse(output, ERRORS.invalidRequest, "This request needs an id, and its method's exact name.");

  // Any other member is dropped: to a parser that ignores case, `Method` would be a second method.
  if (Object.keys(Object(value)).every((key) => KNOWN.includes(key)))
    return { kind: "message", message: { ...output, bytes } };
  const known = objectText([...membersOf(text)].filter(([key]) => KNOWN.includes(key)));
  return { kind: "message", message: { ...output, bytes: new TextEncoder().encode(known) } };
}

/** Refuses a message, of which `guess` is as much as could be made out. */
export function refuse(
  guess: Pick<Message, "id" | "method" | "params"> | undefined,
  code: number,
  reason: string,
): Incoming {
  const { id = null, method, params } = guess ?? {};
  const isCall = id !== null && method === "tools/call";
  const error = isCall ? toolError({ id, params }, reason) : protocolError(id, code, reason);
  return { kind: "refused", reason, waiting: id !== null && method === undefined ? "server" : "client", error };
}
