/** Checkpoints that were kept from earlier, in any of the forms in which the service hands them out. */
import * as v from "valibot";
import { parseJson } from "../core/json/parse.ts";
import { isEntry } from "./entries.ts";
import { Halt } from "./faults.ts";
import { filledLines } from "./lines.ts";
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
  const lines = filledLines(text).filter((line) => !isEntry(line));
  const unwrapped = linesWithin(lines.join("\n")) ?? lines.flatMap((line) => linesWithin(line) ?? line);
  if (unwrapped.length === 0) throw new Halt("invalid_checkpoint", "What should hold an earlier checkpoint is empty.");

  // A note ends with its last signature.
  const isSignature = (at: number) => unwrapped[at]?.startsWith("—");
  const starts = [...unwrapped.keys()].filter((at) => at === 0 || (isSignature(at - 1) && !isSignature(at)));
  return starts.map((start, nth) => readNote(unwrapped.slice(start, starts[nth + 1]).join("\n")));
}

function linesWithin(json: string): string[] | undefined {
  const parsed = parseJson(json);
  const holders = parsed.ok ? v.safeParse(Holders, parsed.value) : undefined;
  return holders?.success ? holders.output.flatMap(({ checkpoint }) => filledLines(checkpoint)) : undefined;
}
