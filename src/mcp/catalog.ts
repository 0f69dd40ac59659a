import type { ToolDefinition } from "../../schemas/configuration.ts";
import type { Json } from "../../schemas/json.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { standInFor } from "../core/registry/unregistered.ts";
import { parseStored } from "../lang/json/parse.ts";
import { orNothing } from "../lang/or-nothing.ts";
import { edited, partsOf } from "./editing.ts";
import { MCP_LIMITS, within } from "./limits.ts";
import { fieldsOf, isCurrent, META, type Message, metaOf, type Request, type Server } from "./protocol.ts";
import { driftOf, type Listing, listingOf, listTools } from "./tools.ts";

const ENVELOPE: readonly string[] = [META.revision, META.capabilities, META.client];

/** The active release, as far as it says which tools are offered. */
export interface Registry {
  definition(name: string): ToolDefinition | undefined;
  /** Whether the policy observes a tool that is not registered. */
  takesOthers(): Promise<boolean>;
  /** This is the last registry that was read, since the service is down and the proxy fails open. */
  readonly isStale?: boolean;
}

/** What a server last listed. It may outlive a catalog, and losing it costs only one more list. */
export interface ListCache {
  listing: Listing;
  listedAt: number;
}

export interface CatalogParts {
  readonly server: Server;
  readonly prefix: string;
  readonly cache: ListCache;
  /** With `isFresh`, no copy that is kept will do unless the release is still the same. */
  registry(isFresh: boolean): Promise<Registry>;
  /** Comes before anything but a decided call goes to the server, and throws if it may not. With `readsText`, it labels the session. */
  admit(readsText: boolean): Promise<void>;
  /** Whether the caller's session reaches a tool. All do, if absent. */
  reaches?(name: string): boolean;
  /** Lets work go on that no answer waits for. */
  inBackground(work: Promise<unknown>): void;
  /** Tells the operator why a tool is not offered. */
  hidden?(name: string, reason: string): void;
}

/** A tool's definition, or why the tool is hidden. */
export type Match = { ok: true; tool: ToolDefinition; isStale?: boolean | undefined } | { ok: false; reason: string };

/**
 * Checks a server's tools against their published definitions. A model learns of a tool only from a list, and each of those is
 * screened. So a call may go by what the server last listed, and a warm one waits for neither side.
 */
export class Catalog {
  readonly #parts: CatalogParts;

  constructor(parts: CatalogParts) {
    this.#parts = parts;
  }

  /** The server says that its list has changed. */
  forget(): void {
    this.#parts.cache.listing = new Map();
  }

  /** A page of `tools/list`, less the tools that may not be called. */
  async screen(request: Request, page: Message): Promise<Message> {
    const { cache, prefix, reaches } = this.#parts;
    const registry = await this.#parts.registry(true);
    let texts: string[] = [];
    const emptied = edited(page, ["result", "tools"], (tools = "") => {
      texts = tools.startsWith("[") ? partsOf(tools) : [];
      return "[]";
    });
    // An entry with a repeated key could show the model another description than the one that is compared.
    const entries = texts.map((text) => orNothing(() => parseStored(text)) ?? null);
    const listing = listingOf(entries);
    const isWhole = request.params?.cursor === undefined && typeof page.result?.nextCursor !== "string";
    if (isWhole || cache.listing.size > LIMITS.tools) cache.listing = new Map();
    if (request.params?.cursor === undefined) cache.listedAt = Date.now();
    for (const [name, statements] of listing) cache.listing.set(name, statements);

    const offered: string[] = [];
    for (const [index, entry] of entries.entries()) {
      const { name } = fieldsOf(entry);
      const { ok } = this.#reported(name, await this.#match(name, listing, registry));
      if (ok && reaches?.(prefix + name) !== false) offered.push(texts[index] as string);
    }
    const screened = edited(emptied, ["result", "tools"], `[${offered.join()}]`);
    // A release changes the page too, and sessions differ, so the server's hints on caching do not apply.
    if (screened.result?.ttlMs === undefined) return screened;
    return edited(edited(screened, ["result", "ttlMs"], "0"), ["result", "cacheScope"], '"private"');
  }

  /** Finds the tool that a call names. It refuses only on a fresh list and registry, never on cached ones. */
  async find(call: Request, signal: AbortSignal, skipsCache = false): Promise<Match> {
    const { cache } = this.#parts;
    const name = call.params?.name;
    if (!skipsCache && cache.listing.has(name as string)) {
      const remembered = await this.#match(name, cache.listing, await this.#parts.registry(false));
      if (remembered.ok && Date.now() > cache.listedAt + MCP_LIMITS.list_ms) {
        cache.listedAt = Date.now();
        this.#parts.inBackground(within(MCP_LIMITS.decision_ms, (limit) => this.#list(call, limit)).catch(() => {}));
      }
      if (remembered.ok) return remembered;
    }
    await this.#parts.admit(false);
    const [registry, listing] = await Promise.all([this.#parts.registry(true), this.#list(call, signal)]);
    return this.#reported(name, await this.#match(name, listing, registry));
  }

  async #match(name: Json | undefined, listing: Listing, registry: Registry): Promise<Match> {
    if (typeof name !== "string") return { ok: false, reason: "it has no name" };
    const [full, { isStale }] = [this.#parts.prefix + name, registry];
    const tool = registry.definition(full);
    if (!tool && listing.has(name) && (await registry.takesOthers()))
      return { ok: true, tool: standInFor(full), isStale };
    const drift = driftOf(listing.get(name), tool);
    return drift || !tool ? { ok: false, reason: drift?.reason ?? "" } : { ok: true, tool, isStale };
  }

  #reported(name: Json | undefined, match: Match): Match {
    const full = typeof name === "string" ? this.#parts.prefix + name : "a tool";
    if (!match.ok) this.#parts.hidden?.(full.slice(0, LIMITS.name_length).toWellFormed(), match.reason);
    return match;
  }

  /** Asks as the call's client would, since a server may list other tools to other clients. */
  async #list(call: Request, signal: AbortSignal): Promise<Listing> {
    const envelope = Object.entries(metaOf(call)).filter(([key]) => ENVELOPE.includes(key));
    const params = isCurrent(call) ? { _meta: Object.fromEntries(envelope) } : undefined;
    const listing = listingOf(await listTools(this.#parts.server, params ?? {}, signal));
    Object.assign(this.#parts.cache, { listing, listedAt: Date.now() });
    return listing;
  }
}
