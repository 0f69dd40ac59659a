/** Checkpoints that were kept from earlier, in any of the forms in which the service hands them out. */
import * as v from "valibot";
import { parseJson } from "../lang/json/parse.ts";
import { BOUNDS } from "./bounds.ts";
import { isEntry } from "./entries.ts";
import { Halt } from "./faults.ts";
import { filledLines, type Line } from "./lines.ts";
import { type Note, readNote } from "./notes.ts";

const Holder = v.object({ checkpoint: v.string() });

/** An export's header or a proof; a webhook's message; what `countersign audit checkpoint --json` prints. */
const Holders = v.union([
  v.pipe(
    Holder,
    v.transform((holder) => [holder]),
  ),
  v.pipe(
    v.object({ data: Holder }),
    v.transform(({ data }) => [data]),
  ),
  v.pipe(
    v.object({ items: v.array(Holder) }),
    v.transform(({ items }) => items),
  ),
]);

/** Reads one JSON document, or any run of notes and JSON lines. A text with no checkpoint is a fault, never a pass. */
export function readKept(text: string): Note[] {
  const reader = new KeptReader();
  for (const [at, line] of text.split(/\r\n?|\n/).entries()) reader.take({ line: at + 1, text: line });
  return reader.end();
}

/** Does that a line at a time, and holds only the notes, so the text may be an earlier export of any length. */
export class KeptReader {
  readonly #notes: Note[] = [];
  /** The lines of the note at hand. */
  #note: string[] = [];
  /** A first line that only begins a JSON document, and all that came after it. */
  #document: { readonly line: number; text: string } | undefined;

  take({ line, text: spaced }: Line): void {
    const text = spaced.trim();
    if (text === "" || isEntry(text)) return;
    if (this.#document) {
      this.#document.text += `\n${text}`;
      if (this.#document.text.length > BOUNDS.line_bytes) throw notOneMessage(this.#document.line);
    } else if (!text.startsWith("{")) {
      this.#extendNote(text);
    } else if (!this.#unwrap({ line, text })) {
      if (this.#note.length > 0) throw notOneMessage(line);
      this.#document = { line, text };
    }
  }

  end(): Note[] {
    if (this.#document && !this.#unwrap(this.#document)) throw notOneMessage(this.#document.line);
    if (this.#note.length === 0)
      throw new Halt("invalid_checkpoint", "What should hold an earlier checkpoint is empty.");
    return [...this.#notes, readNote(this.#note.join("\n"))];
  }

  /** Takes the notes within a JSON document, and answers whether the text is one. */
  #unwrap({ line, text }: Line): boolean {
    const parsed = parseJson(text);
    if (!parsed.ok) return false;
    const holders = v.safeParse(Holders, parsed.value);
    if (!holders.success) throw new Halt("invalid_checkpoint", `The JSON on line ${line} holds no checkpoint.`);
    for (const each of holders.output.flatMap(({ checkpoint }) => filledLines(checkpoint))) this.#extendNote(each);
    return true;
  }

  /** A note ends with its last signature. */
  #extendNote(text: string): void {
    if (this.#note.at(-1)?.startsWith("—") && !text.startsWith("—")) {
      this.#notes.push(readNote(this.#note.join("\n")));
      this.#note = [];
    }
    this.#note.push(text);
  }
}

function notOneMessage(line: number): Halt {
  const advice = "Keep one message a line: each as it was sent, and then a line break.";
  return new Halt("invalid_checkpoint", `Line ${line} is not one whole JSON message. ${advice}`);
}
