/** Server-sent events, read without holding a whole line: one line may be a message of any length. */

export type EventPart =
  | { readonly kind: "data"; readonly bytes: Uint8Array }
  | { readonly kind: "field"; readonly name: string; readonly value: string }
  | { readonly kind: "end" };

const [LINE_FEED, RETURN, COLON, SPACE] = [0x0a, 0x0d, 0x3a, 0x20];
const NEW_LINE = Uint8Array.of(LINE_FEED);

/** The rest of a longer line is passed over, unless it is data. */
const FIELD_BYTES = 4096;

export async function* eventsOf(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<EventPart> {
  const decoder = new TextDecoder();
  let line: number[] = [];
  let place: "field" | "before data" | "data" = "field";
  let [hasData, wasReturn] = [false, false];

  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at] as number;
      const endsPair = wasReturn && byte === LINE_FEED;
      wasReturn = byte === RETURN;
      if (endsPair) continue;

      if (byte === LINE_FEED || byte === RETURN) {
        const [, name = "", value = ""] = /^([^:]*):? ?(.*)$/s.exec(decoder.decode(Uint8Array.from(line))) ?? [];
        if (place === "field") yield line.length === 0 ? { kind: "end" } : { kind: "field", name, value };
        hasData &&= line.length > 0;
        [line, place] = [[], "field"];
      } else if (place === "field") {
        const isData = byte === COLON && decoder.decode(Uint8Array.from(line)) === "data";
        if (isData && hasData) yield { kind: "data", bytes: NEW_LINE };
        if (isData) [place, hasData] = ["before data", true];
        else if (line.length < FIELD_BYTES) line.push(byte);
      } else {
        const start = place === "before data" && byte === SPACE ? at + 1 : at;
        at = lineEndIn(chunk, start) - 1;
        place = "data";
        if (at >= start) yield { kind: "data", bytes: chunk.subarray(start, at + 1) };
      }
    }
  }
}

function lineEndIn(chunk: Uint8Array, from: number): number {
  const feed = chunk.indexOf(LINE_FEED, from);
  const end = feed < 0 ? chunk.length : feed;
  const carriage = chunk.subarray(from, end).indexOf(RETURN);
  return carriage < 0 ? end : from + carriage;
}
