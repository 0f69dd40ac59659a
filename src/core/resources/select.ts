/** Finds the texts that a declaration names among a call's arguments. */
import { fromPointer, isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { isTemplate, type ResourceDeclaration } from "../../../schemas/resources.ts";
import { resourceKind } from "./kinds.ts";

const ABSENT = Symbol("absent");

/** What a pointer leads to. `null` is also what lies below a value that cannot hold the next key. */
type Found = Json | typeof ABSENT;

/** The distinct texts, in the order of the arguments, with undefined for whatever cannot be read as one. */
export function selectTexts(declaration: ResourceDeclaration, args: JsonObject): Set<string | undefined> {
  const { kind, from, optional } = declaration;
  const { freeForm = false } = resourceKind(kind);
  const texts = new Set<string | undefined>();
  const selected: Found[] = isTemplate(from) ? [fill(from, args, freeForm)] : follow(args, fromPointer(from));
  for (const found of selected) {
    if (found !== ABSENT) texts.add(freeForm || typeof found === "string" ? textOf(found) : undefined);
    else if (declaration.default !== undefined || !optional) texts.add(declaration.default);
  }
  return texts;
}

function textOf(found: Found): string | undefined {
  if (typeof found === "string") return found;
  return typeof found === "bigint" || Number.isSafeInteger(found) ? String(found) : undefined;
}

function follow(value: Found, [key, ...rest]: readonly string[]): Found[] {
  if (key === undefined || value === ABSENT) return [value];
  if (typeof value !== "object" || value === null) return [null];
  if (key === "*") {
    // Keys are sorted because their order is no part of a request.
    const items = isJsonObject(value)
      ? Object.keys(value)
          .sort()
          .map((name) => value[name] ?? null)
      : value;
    // To many tools an empty list means "the default" or "everything", just as an absent one does.
    return items.length === 0 ? [ABSENT] : items.flatMap((item) => follow(item, rest));
  }
  if (!isJsonObject(value) && !/^(0|[1-9]\d*)$/.test(key)) return [null];
  return Object.hasOwn(value, key) ? follow(Reflect.get(value, key), rest) : [ABSENT];
}

function fill(template: string, args: JsonObject, freeForm: boolean): Found {
  const [start = "", ...pieces] = template.split(/[{}]/);
  const pointers = pieces.filter((_, at) => at % 2 === 0);
  const values = pointers.map((pointer) => follow(args, fromPointer(pointer))[0] ?? null);
  if (values.every((value) => value === ABSENT)) return ABSENT;

  let filled = start;
  for (const [at, value] of values.entries()) {
    const text = textOf(value);
    const after = pieces[2 * at + 1] ?? "";
    if (!text || (freeForm && leavesItsPlace(text, after))) return null;
    filled += text + after;
  }
  return filled;
}

/** An owner of `acme/x`, or a repository of `../other/x`, would pass for something under `acme/`. */
function leavesItsPlace(text: string, after: string): boolean {
  return (after !== "" && text.includes(after)) || text.split("/").includes("..");
}
