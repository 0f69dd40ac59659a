/** What guesses about a tool are made from: its text arguments, and the words of a name. */
import { isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { listOf } from "../../mcp/protocol.ts";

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
  const found = argumentsIn(inputSchema, { pointer: "", name: "", description: "", required: true });
  return [...new Map(found.map((argument) => [argument.pointer, argument])).values()];
}

function argumentsIn(schema: Json | undefined, outer: Omit<TextArgument, "schema">): TextArgument[] {
  if (!isJsonObject(schema)) return [];
  const here = typeof schema.description === "string" ? { ...outer, description: schema.description } : outer;
  // Other keys would need escapes, or would mean something else, in a pointer or a template.
  const properties = Object.entries(isJsonObject(schema.properties) ? schema.properties : {}).filter(([key]) =>
    /^[\w.-]+$/.test(key),
  );
  return [
    ...(listOf(schema.type).includes("string") ? [{ ...here, schema }] : []),
    ...listOf(schema.anyOf ?? schema.oneOf).flatMap((branch) => argumentsIn(branch, here)),
    ...argumentsIn(schema.items, { ...here, pointer: `${here.pointer}/*` }),
    ...properties.flatMap(([key, property]) =>
      argumentsIn(property, {
        pointer: `${here.pointer}/${key}`,
        name: wordsOf(key).join(" "),
        description: "",
        required: here.required && listOf(schema.required).includes(key),
      }),
    ),
  ];
}
