/** Changes one member of a message, and leaves every other value as it was written: no number is ever rounded. */
import type { Message } from "./protocol.ts";
import { readMessage } from "./reading.ts";

/** The text of each item of an array, or of each key and value of an object in turn. `text` must be valid JSON. */
export function partsOf(text: string): string[] {
  const parts: string[] = [];
  let [depth, start, inString] = [0, 0, false];
  for (let at = 0; at < text.length; at++) {
    const character = text[at] as string;
    if (character === "\\") at++;
    else if (character === '"') inString = !inString;
    else if (inString) continue;
    else if ("{[".includes(character) && depth++ === 0) start = at + 1;
    else if ("}]".includes(character) ? --depth === 0 : depth === 1 && ",:".includes(character)) {
      parts.push(text.slice(start, at).trim());
      start = at + 1;
    }
  }
  return parts.filter(Boolean);
}

/** An object's members as text. Of two with one key the last stands, as it does in `JSON.parse`. */
export function membersOf(text: string): Map<string, string> {
  const parts = text.trimStart().startsWith("{") ? partsOf(text) : [];
  return new Map(parts.flatMap((key, at) => (at % 2 ? [] : [[JSON.parse(key), parts[at + 1] as string] as const])));
}

export function objectText(members: Iterable<readonly [string, string]>): string {
  return `{${Array.from(members, ([key, value]) => `${JSON.stringify(key)}:${value}`).join()}}`;
}

type Change = (text: string | undefined) => string;

function changeAt(text: string | undefined, [key, ...rest]: readonly string[], change: Change): string {
  if (key === undefined) return change(text);
  const members = membersOf(text ?? "");
  return objectText(members.set(key, changeAt(members.get(key), rest, change)));
}

/** The message with another text at this path. It must have been kept whole. */
export function edited({ bytes }: Message, path: readonly string[], change: string | Change): Message {
  const text = changeAt(new TextDecoder().decode(bytes), path, typeof change === "string" ? () => change : change);
  const message = readMessage(new TextEncoder().encode(text));
  if (!message) throw new Error("A message that was too long to keep cannot be changed.");
  return message;
}
