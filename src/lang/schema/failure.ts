import { type Json, toPointer } from "../../../schemas/json.ts";
import { writeJson } from "../json/write.ts";

const MAX_MESSAGE_LENGTH = 600;
const MAX_LIST_LENGTH = 400;
const MAX_VALUE_LENGTH = 120;
const MAX_ALTERNATIVES = 12;

/** The step in a path for a key that the schema does not name. The key itself is input, so it is never shown. */
export const UNNAMED_KEY = "*";

/** Why a value does not fit a subschema. It is made from the schema and array indexes alone. */
export interface Failure {
  readonly keyword: string;
  /** A JSON Pointer from that value down to the part at fault. */
  readonly path: string;
  /** What the schema wants, such as "must be a string". Deferred, since most failures only rule out a branch. */
  readonly wants: () => string;
  /** For a union, why its branches failed. These have no alternatives of their own, which bounds the memory held. */
  readonly alternatives?: readonly Failure[];
}

export function failure(keyword: string, wants: () => string): Failure {
  return { keyword, path: "", wants };
}

/** The failure of an item or a member, as its container sees it. */
export function within(step: string | number, cause: Failure): Failure {
  return { ...cause, path: toPointer([step]) + cause.path };
}

/** The failure of a union, from those of its branches. */
export function noAlternative(keyword: string, causes: readonly Failure[]): Required<Failure> {
  const alternatives: Failure[] = [];
  for (const cause of causes) {
    const leaves = cause.alternatives?.map((leaf) => ({ ...leaf, path: cause.path + leaf.path })) ?? [cause];
    if (alternatives.push(...leaves) > MAX_ALTERNATIVES) break;
  }
  return { keyword, path: "", wants: () => describeAlternatives(alternatives), alternatives };
}

function describeAlternatives(alternatives: readonly Failure[]): string {
  const phrases = alternatives.slice(0, MAX_ALTERNATIVES).map(({ path, wants }) => `${path || "it"} ${wants()}`);
  const rest = alternatives.length > MAX_ALTERNATIVES ? "; or others" : "";
  return `fits no alternative: ${[...new Set(phrases)].join("; or ")}${rest}`;
}

/** The failure of a key that an object may not have. */
export function unknownKey(
  allowed: () => { names: Iterable<string>; patterns: Iterable<{ source: string }> },
): Failure {
  const wants = () => {
    const { names, patterns } = allowed();
    const sources = Array.from(patterns, ({ source }) => source);
    const lists = [listOf([...new Set(names)]), sources.length > 0 ? `names that match ${listOf(sources)}` : ""];
    return `is not an allowed property (allowed: ${lists.filter(Boolean).join(", and ") || "none"})`;
  };
  return within(UNNAMED_KEY, failure("additionalProperties", wants));
}

/** The failure as one sentence of bounded length. */
export function sentence({ wants }: Failure): string {
  const phrase = clip(wants(), MAX_MESSAGE_LENGTH - 1);
  return `${phrase.charAt(0).toUpperCase()}${phrase.slice(1)}.`;
}

/** Lists values from the schema, and counts those that there is no room for. */
export function listOf(values: readonly Json[]): string {
  let list = "";
  for (const [index, value] of values.entries()) {
    if (list.length > MAX_LIST_LENGTH) return `${list} and ${values.length - index} more`;
    list += (list && ", ") + clip(writeJson(value), MAX_VALUE_LENGTH);
  }
  return list;
}

function clip(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1).toWellFormed()}…`;
}
