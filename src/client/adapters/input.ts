/** A tool's input as the service sees it: as the model proposed it, and as approvers then edited it. */
import type { Edit } from "../../../schemas/edits.ts";
import { canonicalJson, writeJson } from "../../lang/json/write.ts";
import { applyEdit } from "../edits.ts";
import { CountersignError } from "../errors.ts";
import { readJson } from "../json.ts";

/** What the framework would give the tool if the model had written this JSON. It throws if the framework would refuse. */
export type Parse = (text: string) => unknown;

/** One form of a call's input. */
export interface Version<Input> {
  /** A copy that only the tool will get. */
  input: Input;
  /** The same, as it is decided. */
  text: string;
  /** The edits that led to it, and the message of each. */
  edits: readonly Edit[];
  messages: readonly string[];
}

export function versionOf<Input>(input: Input): Version<Input> | CountersignError {
  const text = textOf(input);
  return text instanceof CountersignError ? text : { input: structuredClone(input), text, edits: [], messages: [] };
}

/**
 * An approver edits values that have been parsed once already. So the parser must accept them and leave them as they
 * are, or the tool would run on something that nobody saw.
 */
export async function withEdit<Input>(
  earlier: Version<Input>,
  { approver, changes }: Edit,
  message: string,
  parse: Parse,
): Promise<Version<Input> | CountersignError> {
  const edit = { approver, changes };
  const text = applyEdit(earlier.text, edit);
  try {
    const input = structuredClone(await parse(text)) as Input;
    if (canonicalJson(readJson(writeJson(withoutDates(input)))) !== canonicalJson(readJson(text))) {
      throw new TypeError("Parsing changes the edited input.");
    }
    return { input, text, edits: [...earlier.edits, edit], messages: [...earlier.messages, message] };
  } catch (cause) {
    const said = `A person edited the call, but the tool does not take the edited input, so nothing ran. ${message}`;
    return new CountersignError("invalid_arguments", said, { cause });
  }
}

/** What tells the model that its call ran on other input. */
export function editNote({ edits, messages }: Version<unknown>): string | undefined {
  if (edits.length === 0) return undefined;
  const changes = edits
    .flatMap((edit) => edit.changes)
    .map(({ path, value }) => (value === undefined ? `${path} removed` : `${path} set to ${writeJson(value)}`));
  // The rest of a message asks for the call to be proposed again, which would now run it twice.
  const remarks = messages.map((message) => /( They said: .*)/s.exec(message)?.[1] ?? "");
  return `A person edited this call, and it ran with ${changes.join(", then ")}.${remarks.join("")}`;
}

/** A result as text, to follow a note. The tool has run, so this must not throw. */
export function resultText(result: unknown): string {
  if (typeof result === "string") return result;
  try {
    return JSON.stringify(result, (_, value: unknown) => (typeof value === "bigint" ? `${value}` : value)) ?? "";
  } catch {
    return String(result);
  }
}

/** A model can write what strict JSON cannot hold, such as half of a surrogate pair, and that must not end the run. */
function textOf(input: unknown): string | CountersignError {
  try {
    return writeJson(withoutDates(input));
  } catch (cause) {
    const message = cause instanceof TypeError ? cause.message : "The arguments cannot be written as JSON.";
    return new CountersignError("invalid_arguments", message, { cause });
  }
}

/** A date is exactly its timestamp. No other class is known to be all in its JSON, so the rest are left to be refused. */
function withoutDates(value: unknown): unknown {
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value)) return value.map(withoutDates);
  if (typeof value !== "object" || value === null || Object.getPrototypeOf(value) !== Object.prototype) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, withoutDates(member)]));
}
