/** Turns a file of any format that `replay` reads into the fields of recorded calls, in order. */
import { isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { counted } from "../../core/counted.ts";
import {
  type Found,
  type FoundCall,
  inHookPayload,
  inMessage,
  inTranscript,
  isMessage,
  messagesOf,
  textAt,
} from "./conversations.ts";
import { inTraces } from "./traces.ts";
import { FaultyLine, type FileLine, readValues } from "./values.ts";

export interface Fields {
  readonly place: FileLine;
  readonly fields: JsonObject;
  /** Whether it was written in `replay`'s own format. */
  readonly isOwn: boolean;
}

/** A call is held back until its result comes, or until this many later calls have. */
const MOST_HELD = 1000;

const OTHER_FORMATS =
  "Nor is this a Claude Code transcript or hook payload, OpenAI's or Anthropic's messages, or an OpenTelemetry trace.";

/**
 * @param seen The ids of calls that this file or an earlier one has given.
 * @throws Failure at the first value that is in no known format.
 */
export async function* readFields(
  file: string,
  bytes: AsyncIterable<Buffer>,
  seen: Set<string>,
  note: (message: string) => void,
): AsyncGenerator<Fields> {
  const held: { place: FileLine; id: string | undefined; fields: FoundCall["fields"]; isLoose: boolean }[] = [];
  const finder = new Finder(file);
  let [values, bare] = [0, 0];
  function* release(most: number): Generator<Fields> {
    while (held[0] && (held[0].fields.outcome || held[0].id === undefined || held.length > most)) {
      const { place, fields, isLoose } = held[0];
      held.shift();
      // Arguments that are not strict JSON are denied, as the service would deny them.
      const args = isLoose && isJsonObject(fields.arguments) ? JSON.stringify(fields.arguments) : fields.arguments;
      yield { place, fields: present({ ...fields, arguments: args }), isOwn: false };
    }
  }

  for await (const { place, value, fault } of readValues(file, bytes)) {
    const isList = Array.isArray(value);
    if (isList && values > 0 && value.some(isOwnCall))
      throw new FaultyLine(place, "This is a JSON array. Put each call on a line of its own, as `jq -c '.[]'` does.");
    values++;
    for (const [index, item] of (isList ? value : [value]).entries()) {
      const found = isOwnCall(item) ? undefined : finder.find(item, place, isList ? index : undefined);
      if (!found) {
        if (fault) throw fault;
        if (!isJsonObject(item)) throw new FaultyLine(place, "A call must be an object, with tool and arguments.");
        if (!isOwnCall(item)) throw new FaultyLine(place, `/tool is required. ${OTHER_FORMATS}`);
        yield* release(0);
        yield { place, fields: present(item), isOwn: true };
      }
      for (const each of found ?? []) {
        if (each.type === "result") {
          const call = held.findLast(({ id }) => id === each.id);
          if (call) call.fields = { ...call.fields, outcome: each.outcome, answer: each.answer };
        } else if ((each.fields.arguments ?? null) === null) bare++;
        else if (!each.isUnique || each.id === undefined || seen.size < seen.add(each.id).size)
          held.push({ place, id: each.id, fields: each.fields, isLoose: fault !== undefined });
      }
      yield* release(MOST_HELD);
    }
  }
  yield* release(0);
  if (bare > 0) {
    const remedy = "For a trace, have its instrumentation capture message content.";
    note(`${file}: note: Left out: ${counted(bare, "call")} saved without arguments. ${remedy}`);
  }
}

function isOwnCall(value: Json): boolean {
  return isJsonObject(value) && Object.hasOwn(value, "tool");
}

/** Loggers write null for what they do not have. */
function present(fields: FoundCall["fields"]): JsonObject {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => (value ?? null) !== null)) as JsonObject;
}

/** Recognises the format of each value in one file by its shape. */
class Finder {
  readonly #file: string;
  #isTranscript = false;
  #hasProposals = false;

  constructor(file: string) {
    this.#file = file;
  }

  /** @param index Its place in the list that the line holds, if that holds one. */
  find(value: Json, { line }: FileLine, index: number | undefined): Found[] | undefined {
    if (!isJsonObject(value)) return undefined;
    const transcript = inTranscript(value);
    this.#isTranscript ||= transcript !== undefined;
    this.#hasProposals ||= value.hook_event_name === "PreToolUse";
    const found = inHookPayload(value, this.#hasProposals) ?? transcript ?? inTraces(value);
    if (found) return found;

    // A list of messages is one conversation. So is a file with a message on each line.
    const messages = messagesOf(value);
    const within = messages && index !== undefined ? `:${line}[${index}]` : `:${line}`;
    const session = this.#file + (messages || index !== undefined ? within : "");
    if (messages || isMessage(value)) return (messages ?? [value]).flatMap((each) => inMessage(each, { session }));
    // Each version of Claude Code adds types of line.
    return this.#isTranscript && textAt(value, "type") ? [] : undefined;
  }
}
