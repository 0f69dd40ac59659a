import {
  CLIENT_CAPABILITIES_META_KEY,
  CLIENT_INFO_META_KEY,
  PROTOCOL_VERSION_META_KEY,
} from "@modelcontextprotocol/server";
import * as v from "valibot";
import type { Json, JsonObject } from "../../../schemas/json.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import type { Countersign, ToolDefinition } from "../../client/index.ts";
import { randomId } from "../../client/json.ts";
import { standInFor } from "../../core/registry/unregistered.ts";
import { canonicalJson, writeJson } from "../../lang/json/write.ts";
import { failedWith } from "../command.ts";
import { ListedTool, listOf, MAX_PAGES, statedBy } from "../importing/server.ts";
import { printError, word } from "../terminal.ts";
import type { LastingSession } from "./lasting-session.ts";
import { fieldsOf, isCurrent, type Peer, type Request } from "./peer.ts";

const ENVELOPE = [PROTOCOL_VERSION_META_KEY, CLIENT_CAPABILITIES_META_KEY, CLIENT_INFO_META_KEY];

type Parts = Readonly<{ countersign: Countersign; session: LastingSession; server: Peer; prefix: string }>;

interface Registry {
  readonly tools: ReadonlyMap<string, ToolDefinition>;
  /** The policy observes the tools that are not among them. */
  readonly takesOthers: boolean;
  /** It is the last that was read, since the service is down and the proxy fails open. */
  readonly isStale?: true;
}

/** A tool's definition, or why the tool is hidden. */
type Match = { ok: true; tool: ToolDefinition } | { ok: false; reason: string };

/**
 * Holds a server's tools to their published definitions. Both sides are read anew each time: a server need not
 * announce a change, and in the current revision it announces one only to a client that has subscribed.
 */
export class Catalog {
  readonly #parts: Parts;
  #last: Registry | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** A page of `tools/list`, less the tools that may not be called. */
  async screen(page: JsonObject): Promise<JsonObject> {
    const entries = listOf(page.tools);
    const registry = await this.#registry(entries.map((entry) => fieldsOf(entry).name));
    const tools = entries.filter((entry) => this.#match(fieldsOf(entry).name, entries, registry).ok);
    // A release changes the page too, so the server's word on how long it keeps does not hold.
    return { ...page, tools, ...("ttlMs" in page && { ttlMs: 0 }) };
  }

  /** Finds the tool that a call names. */
  async find(call: Request, signal: AbortSignal): Promise<Match & Pick<Registry, "isStale">> {
    const name = call.params?.name;
    const [registry, entries] = await Promise.all([this.#registry([name]), this.#list(call, signal)]);
    return { ...this.#match(name, entries, registry), ...(registry.isStale && { isStale: true }) };
  }

  #match(name: Json | undefined, entries: readonly Json[], registry: Registry): Match {
    const listed = entries.filter((entry) => fieldsOf(entry).name === name);
    const full = typeof name === "string" ? this.#parts.prefix + name : undefined;
    const registered = full === undefined ? undefined : registry.tools.get(full);
    if (full !== undefined && !registered && registry.takesOthers && listed.length > 0)
      return { ok: true, tool: standInFor(full) };
    const found = compare(listed, registered);
    if (!found.ok) printError(`Hiding ${this.#label(name)}: ${found.reason}.`);
    return found;
  }

  #label(name: Json | undefined): string {
    if (typeof name !== "string") return "a tool with no name";
    return word((this.#parts.prefix + name).slice(0, LIMITS.name_length).toWellFormed());
  }

  /** The registry, as far as it bears on these names. */
  async #registry(names: readonly (Json | undefined)[]): Promise<Registry> {
    const { countersign, session, prefix } = this.#parts;
    try {
      const tools = new Map((await countersign.getRegistry()).tools.map((tool) => [tool.name, tool]));
      // No tool can have this name, and only a ceiling that covers the whole prefix covers it.
      const probe = { tool: `${prefix}*`, arguments: {} };
      const hasOthers = names.some((name) => typeof name === "string" && !tools.has(prefix + name));
      this.#last = { tools, takesOthers: hasOthers && (await countersign.evaluate(probe)).outcome === "allow" };
      return this.#last;
    } catch (error) {
      if (failedWith(error, "not_found")) return { tools: new Map(), takesOthers: false };
      if (this.#last && session.failsOpen(error)) return { ...this.#last, takesOthers: true, isStale: true };
      throw error;
    }
  }

  /** Asks as the call's client would, since a server may list other tools to other clients. */
  async #list(call: Request, signal: AbortSignal): Promise<Json[]> {
    const envelope = Object.entries(fieldsOf(call.params?._meta)).filter(([key]) => ENVELOPE.includes(key));
    let params: JsonObject = isCurrent(call) ? { _meta: Object.fromEntries(envelope) } : {};
    let entries: Json[] = [];
    for (let page = 0; page < MAX_PAGES && entries.length <= LIMITS.tools; page++) {
      const answer = await this.#parts.server.request({ id: randomId(), method: "tools/list", params }, signal);
      if ("error" in answer) throw new Error("The server did not list its tools.");
      const { tools, nextCursor } = answer.result;
      entries = entries.concat(listOf(tools));
      if (!nextCursor) return entries;
      params = { ...params, cursor: nextCursor };
    }
    throw new Error(`The server's list goes on past ${MAX_PAGES} pages or ${LIMITS.tools} tools.`);
  }
}

function compare(entries: readonly Json[], registered: ToolDefinition | undefined): Match {
  if (!registered) return { ok: false, reason: "it is not registered" };
  if (registered.lifecycle === "retired") return { ok: false, reason: "it is retired" };
  if (entries.length === 0) return { ok: false, reason: "the server does not list it" };
  for (const entry of entries) {
    const listed = v.safeParse(ListedTool, entry);
    if (!listed.success) return { ok: false, reason: "its definition is malformed" };
    const stated = statedBy(listed.output);
    const changed = (["title", "description", "inputSchema"] as const).find(
      (field) => !isSame(stated[field], registered[field]),
    );
    if (changed) return { ok: false, reason: `its ${changed} differs from the registered one` };
  }
  return { ok: true, tool: registered };
}

/** Integers are compared as doubles, which is how `import` gets them from a live server. */
function isSame(stated: Json | undefined, registered: Json | undefined): boolean {
  const rounded = (value: Json = null) => canonicalJson(JSON.parse(writeJson(value)));
  try {
    return rounded(stated) === rounded(registered);
  } catch {
    // What cannot be written cannot have been published.
    return false;
  }
}
