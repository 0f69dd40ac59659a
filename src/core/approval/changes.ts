/** The difference between two sets of arguments, and how it is put into words. */
import type { RecordedResponse } from "../../../schemas/challenges.ts";
import type { Change } from "../../../schemas/edits.ts";
import { fromPointer, isJsonObject, type Json, type JsonObject, toPointer } from "../../../schemas/json.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import { addMember } from "../../lang/json/parse.ts";
import { canonicalJson, writeJson } from "../../lang/json/write.ts";

/** The smallest changes that turn `before` into `after`, in the order of their keys. A list that changes length is replaced. */
export function changesBetween(before: JsonObject, after: JsonObject): Change[] {
  const changes: Change[] = [];
  function compare(old: Json | undefined, value: Json | undefined, steps: readonly string[]): void {
    if (old === value) return;
    const areLists = Array.isArray(old) && Array.isArray(value) && old.length === value.length;
    if (areLists || (isJsonObject(old) && isJsonObject(value))) {
      const keys = [...new Set([...Object.keys(old as object), ...Object.keys(value as object)])];
      for (const key of areLists ? keys : keys.sort())
        compare(memberOf(old, key), memberOf(value, key), [...steps, key]);
    } else if (value === undefined) changes.push({ path: toPointer(steps) });
    else if (old === undefined || canonicalJson(old) !== canonicalJson(value))
      changes.push({ path: toPointer(steps), value });
  }
  compare(before, after, []);
  return changes;
}

/** A copy of the arguments with the changes made. A change whose parent is missing is passed over. */
export function withChanges(args: JsonObject, changes: readonly Change[]): JsonObject {
  function change(within: Json, [step = "", ...rest]: readonly string[], value: Json | undefined): Json {
    const old = memberOf(within, step);
    const member = rest.length === 0 ? value : old === undefined ? undefined : change(old, rest, value);
    if (Array.isArray(within)) return within.map((item, at) => (String(at) === step ? (member ?? null) : item));
    if (!isJsonObject(within)) return within;
    const copy = {};
    for (const key of new Set([...Object.keys(within), step])) {
      const kept = key === step ? member : within[key];
      if (kept !== undefined) addMember(copy, key, kept);
    }
    return copy;
  }
  return changes.reduce((rest, { path, value }) => change(rest, fromPointer(path), value) as JsonObject, args);
}

export function memberOf(value: Json | undefined, key: string): Json | undefined {
  const has = typeof value === "object" && value !== null && Object.prototype.propertyIsEnumerable.call(value, key);
  return has ? (value as JsonObject)[key] : undefined;
}

/** Whether `path` is what `pointer` names, or lies within it. In `pointer`, `*` is every key or index. */
export function liesWithin(path: string, pointer: string): boolean {
  const steps = fromPointer(path);
  return fromPointer(pointer).every((step, at) => at < steps.length && (step === "*" || step === steps[at]));
}

/** What a person did, as every screen says it. */
export function answerText({ verdict, edit }: Pick<RecordedResponse, "verdict" | "edit">) {
  if (verdict === "reject") return edit ? "edited" : "rejected";
  return edit ? "approved, by editing an earlier form of the call" : "approved";
}

/** The least room that the changes get in a message, however much the person has to say. */
const SHORTEST_INSTRUCTION = 200;

/** What a model is told, so that one whose client knows nothing of edits can still make the edited call. */
export function editMessage(changes: readonly Change[], own: string | undefined): string {
  const steps = changes.map(({ path, value }) =>
    value === undefined ? `remove ${path}` : `set ${path} to ${writeJson(value)}`,
  );
  const said = own ? ` They said: ${own}` : "";
  const instruction = `A person edited this call. Propose it again with only these changes: ${steps.join(", ")}.`;
  const room = Math.max(LIMITS.message_length - said.length, SHORTEST_INSTRUCTION);
  return cut(cut(instruction, room) + said, LIMITS.message_length);
}

function cut(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1).toWellFormed()}…`;
}
