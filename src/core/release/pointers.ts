import type { ToolDeclaration } from "../../../schemas/configuration.ts";
import { fromPointer, isJsonObject, type Json } from "../../../schemas/json.ts";
import { didYouMean } from "../../lang/nearest.ts";
import type { Place } from "./findings.ts";

/** Keywords through which a schema may admit keys that its own `properties` do not list. */
const WIDENING = ["$ref", "allOf", "anyOf", "oneOf", "then", "else", "patternProperties", "additionalProperties"];

/** Reports a pointer to an argument that none of the tools can have. A misspelt `secret` would mask nothing. */
export function checkPointer(pointer: string, place: Place, tools: readonly ToolDeclaration[]): void {
  const steps = fromPointer(pointer);
  const misses = tools.map((tool) => (tool.open ? undefined : findMiss(tool.inputSchema, steps)));
  const [first] = misses;
  if (!first || misses.includes(undefined)) return;
  const known = misses.flatMap((miss) => miss?.known ?? []);
  place.error("unknown_field", `The arguments have no field "${first.step}".${didYouMean(first.step, known)}`);
}

/** The first step that a plainly closed object rules out. Where the schema is less plain, it is given the benefit. */
function findMiss(schema: Json | undefined, [step, ...rest]: string[]): { step: string; known: string[] } | undefined {
  if (step === undefined || !isJsonObject(schema) || WIDENING.some((keyword) => schema[keyword])) return undefined;
  const { properties, items } = schema;
  if (!isJsonObject(properties)) return /^(\*|\d+)$/.test(step) ? findMiss(items, rest) : undefined;
  if (step === "*") return undefined;
  return Object.hasOwn(properties, step) ? findMiss(properties[step], rest) : { step, known: Object.keys(properties) };
}
