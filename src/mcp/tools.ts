/** A server's tools: listing them, and checking each against its published definition. */
import * as v from "valibot";
import type { ToolDefinition } from "../../schemas/configuration.ts";
import type { Json, JsonObject } from "../../schemas/json.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { AnyJsonObject } from "../../schemas/primitives.ts";
import { randomId } from "../client/json.ts";
import { digestJson } from "../core/digest.ts";
import { writeJson } from "../lang/json/write.ts";
import { orNothing } from "../lang/or-nothing.ts";
import { MCP_LIMITS } from "./limits.ts";
import { fieldsOf, listOf, type Server, written } from "./protocol.ts";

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

/** The part of a definition that is the server's to say. `import` copies it, and the server is held to it. */
export function statedBy({ title, annotations, description, inputSchema }: ListedTool) {
  return { title: title ?? annotations.title ?? undefined, description: description ?? undefined, inputSchema };
}

const STATED = ["title", "description", "inputSchema"] as const;

/** A digest of each stated field, or nothing for a definition that is malformed. */
export type Statement = readonly string[] | undefined;

/** What a server says of each tool, by the tool's own name. A name that is listed twice must match both times. */
export type Listing = Map<string, Statement[]>;

/** Integers are compared as doubles, which is how `import` gets them from a stdio server. */
function statementOf(stated: Pick<ToolDefinition, (typeof STATED)[number]>): Statement {
  // What cannot be written cannot have been published.
  return orNothing(() => STATED.map((field) => digestJson(JSON.parse(writeJson(stated[field] ?? null)))));
}

export function listingOf(entries: readonly Json[]): Listing {
  const listing: Listing = new Map();
  for (const entry of entries) {
    const [{ name }, listed] = [fieldsOf(entry), v.safeParse(ListedTool, entry)];
    const statement = listed.success ? statementOf(statedBy(listed.output)) : undefined;
    if (typeof name === "string") listing.set(name, [...(listing.get(name) ?? []), statement]);
  }
  return listing;
}

const published = new WeakMap<ToolDefinition, Statement>();

/** How a server's tool differs from its definition, in words that follow its name. Nothing, if it may be called. */
export function driftOf(statements: readonly Statement[] = [], registered: ToolDefinition | undefined) {
  if (!registered) return { status: "unregistered", reason: "it is not registered" } as const;
  if (registered.lifecycle === "retired") return { status: "retired", reason: "it is retired" } as const;
  if (statements.length === 0) return { status: "missing", reason: "the server does not list it" } as const;
  if (!published.has(registered)) published.set(registered, statementOf(registered));
  for (const statement of statements) {
    if (!statement) return { status: "changed", reason: "its definition is malformed" } as const;
    const field = STATED.find((_, at) => statement[at] !== published.get(registered)?.[at]);
    if (field) return { status: "changed", reason: `its ${field} differs from the registered one` } as const;
  }
  return undefined;
}

/** An empty cursor is a cursor. But some servers write it for none, and then answer it with the same again. */
export function hasNextPage(next: unknown, last: unknown): next is string {
  return typeof next === "string" && (next !== "" || last !== "");
}

/** Every entry of every page. `params` go with each request. */
export async function listTools(server: Server, params: JsonObject, signal: AbortSignal): Promise<Json[]> {
  let entries: Json[] = [];
  let cursor: JsonObject = {};
  const { list_pages, list_bytes } = MCP_LIMITS;
  for (let [page, bytes] = [0, 0]; page < list_pages && bytes <= list_bytes && entries.length <= LIMITS.tools; page++) {
    const request = written({ id: randomId(), method: "tools/list", params: { ...params, ...cursor } });
    const answer = await server.request(request, signal);
    if (!answer.result || !answer.bytes)
      throw new Error(`The server did not list its tools. ${answer.error?.message ?? "Its list is too long."}`);
    const { tools, nextCursor } = answer.result;
    bytes += answer.bytes.length;
    entries = entries.concat(listOf(tools));
    if (!hasNextPage(nextCursor, cursor.cursor)) return entries;
    cursor = { cursor: nextCursor };
  }
  throw new Error(`The server's list goes on past ${list_pages} pages, ${LIMITS.tools} tools or ${list_bytes} bytes.`);
}
