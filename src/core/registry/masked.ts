/** Validating arguments whose secrets are masked, which is all that an approver has of them. */
import { fromPointer, isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { loadSchema } from "../../lang/schema/compile.ts";
import { compileInputSchema, type ToolLookupResult } from "./snapshot.ts";

/**
 * The fault that an edit brings into masked arguments. A mask need not fit its secret's schema, so a fault that the
 * arguments had before is not the edit's. That may hide another, which is found when the edited call is proposed.
 */
export function faultOfEdit(tool: ToolLookupResult, before: JsonObject, after: JsonObject) {
  const { secret = [], inputSchema } = tool.definition;
  const lenient = secret.map(fromPointer).reduce<Json>(acceptingAt, inputSchema) as JsonObject;
  const compiled =
    secret.length > 0 ? compileInputSchema({ ...tool.definition, inputSchema: lenient }, loadSchema) : undefined;
  const validate = compiled?.ok ? compiled.validate : tool.validateArguments;
  const [old, fault] = [validate(before), validate(after)];
  return fault && (fault.path !== old?.path || fault.keyword !== old.keyword) ? fault : undefined;
}

/** The schema with anything accepted at `steps`, as far as `properties` and `items` lead there. */
function acceptingAt(schema: Json, [step, ...rest]: readonly string[]): Json {
  if (step === undefined) return true;
  if (!isJsonObject(schema)) return schema;
  const { properties, items } = schema;
  if (isJsonObject(properties)) {
    const within = ([key, member]: [string, Json]) => [
      key,
      step === "*" || step === key ? acceptingAt(member, rest) : member,
    ];
    return { ...schema, properties: Object.fromEntries(Object.entries(properties).map(within)) };
  }
  return isJsonObject(items) && step === "*" ? { ...schema, items: acceptingAt(items, rest) } : schema;
}
