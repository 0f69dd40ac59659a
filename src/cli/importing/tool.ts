import * as v from "valibot";
import { isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { AnyJsonObject } from "../../../schemas/primitives.ts";

/** A hint that is not a boolean is no hint. */
const Hint = v.fallback(v.optional(v.boolean()), undefined);

/** An entry of `tools/list`, as far as a draft needs it. Some servers write `null` for what is absent. */
export const ListedTool = v.object({
  name: v.pipe(v.string(), v.nonEmpty("must not be empty")),
  title: v.nullish(v.string()),
  description: v.nullish(v.string()),
  inputSchema: AnyJsonObject,
  annotations: v.fallback(
    v.object({ title: v.nullish(v.string()), readOnlyHint: Hint, destructiveHint: Hint, openWorldHint: Hint }),
    {},
  ),
});
export type ListedTool = v.InferOutput<typeof ListedTool>;

/** The part of a definition that is the server's to say. `import` copies it, and the proxy holds the server to it. */
export function statedBy({ title, annotations, description, inputSchema }: ListedTool) {
  return { title: title ?? annotations.title ?? undefined, description: description ?? undefined, inputSchema };
}

/** A value that a person should review, and what it rests on. */
export interface Guess<Value> {
  readonly value: Value;
  readonly because: string;
}

/** An argument that takes text, at any depth. */
export interface TextArgument {
  /** A JSON Pointer, with `*` for the items of a list. */
  readonly pointer: string;
  /** The words of its own key, joined by spaces. */
  readonly name: string;
  readonly description: string;
  readonly required: boolean;
  readonly schema: JsonObject;
}

/** `getFileInfo`, `get-file-info` and `get_file_info` have the same words. */
export function wordsOf(name: string): string[] {
  const spaced = name.replace(/([a-z\d])([A-Z])/g, "$1 $2");
  return spaced.toLowerCase().match(/[a-z\d]+/g) ?? [];
}

/** The text arguments that `properties`, `items` and unions lead to. References are not followed. */
export function textArguments(inputSchema: JsonObject): TextArgument[] {
  const found = within(inputSchema, { pointer: "", name: "", description: "", required: true });
  return [...new Map(found.map((argument) => [argument.pointer, argument])).values()];
}

function within(schema: Json | undefined, outer: Omit<TextArgument, "schema">): TextArgument[] {
  if (!isJsonObject(schema)) return [];
  const here = typeof schema.description === "string" ? { ...outer, description: schema.description } : outer;
  // Other keys would need escapes, or would mean something else, in a pointer or a template.
  const properties = Object.entries(isJsonObject(schema.properties) ? schema.properties : {}).filter(([key]) =>
    /^[\w.-]+$/.test(key),
  );
  return [
    ...(listOf(schema.type).includes("string") ? [{ ...here, schema }] : []),
    ...listOf(schema.anyOf ?? schema.oneOf).flatMap((branch) => within(branch, here)),
    ...within(schema.items, { ...here, pointer: `${here.pointer}/*` }),
    ...properties.flatMap(([key, property]) =>
      within(property, {
        pointer: `${here.pointer}/${key}`,
        name: wordsOf(key).join(" "),
        description: "",
        required: here.required && listOf(schema.required).includes(key),
      }),
    ),
  ];
}

/** A keyword's value as a list, whether it is one, a single value or absent. */
export function listOf(value: Json | undefined): readonly Json[] {
  return Array.isArray(value) ? value : value === undefined ? [] : [value];
}
