/** One client's lasting connection to a remote server, for `mcp URL`, `import URL` and a server's drift. */
import type { Json, JsonObject } from "../../schemas/json.ts";
import { sleep } from "../client/abort.ts";
import { randomId } from "../client/json.ts";
import { MCP_LIMITS, within } from "../mcp/limits.ts";
import {
  CURRENT_REVISION,
  cancellationOf,
  cutOff,
  isCurrent,
  LEGACY_REVISION,
  META,
  type Message,
  metaOf,
  type Request,
  type Server,
  written,
} from "../mcp/protocol.ts";
import { listTools } from "../mcp/tools.ts";
import { headersOf, REVISION_HEADER, SESSION_HEADER } from "./headers.ts";
import { type Endpoint, post, type ResponseHead, request, type Sending } from "./remote.ts";

const INITIALIZED = written({ method: "notifications/initialized" });
/** The wait doubles for as long as the server gives no stream. */
const RECONNECT_MS = { least: 3000, most: 300_000 };

export type Settings = Pick<Sending, "idleMs" | "keptBytes" | "mostBytes"> & Partial<Pick<Sending, "onMessage">>;

export class RemoteServer implements Server {
  readonly #endpoint: Endpoint;
  readonly #settings: Settings;
  readonly #closed = new AbortController();
  /** What a legacy client's handshake was, and what came of it. */
  #handshake: Request | undefined;
  #session: string | undefined;
  #revision: string | undefined;
  #renewal: Promise<unknown> | undefined;
  /** Notifications and answers are sent in order, and no request overtakes them. */
  #sent: Promise<unknown> = Promise.resolve();

  constructor(endpoint: Endpoint, settings: Settings) {
    this.#endpoint = endpoint;
    this.#settings = settings;
  }

  async request(sent: Request, given: AbortSignal, schema?: JsonObject): Promise<Message> {
    await this.#sent;
    const signal = AbortSignal.any([given, this.#closed.signal]);
    try {
      const session = this.#session;
      const first = await this.#post(sent, signal, schema);
      if (first.status !== 404 || session === undefined || !this.#handshake || isCurrent(sent)) return first.answer;
      // The server has forgotten the session, and so has not read the request. A stdio client could not begin another.
      if (this.#session === session) this.#renewal ??= this.#renew(this.#handshake);
      await this.#renewal;
      return (await this.#post(sent, signal, schema)).answer;
    } catch (error) {
      if (!given.aborted) return cutOff(sent.id);
      // In the current revision, closing the request has said it.
      if (!isCurrent(sent)) this.send(cancellationOf(sent.id, given.reason));
      throw error;
    }
  }

  /** Sends a notification, or an answer to one of the server's own requests. */
  send(message: Message): void {
    const limited = (signal: AbortSignal) => this.#post(message, signal);
    this.#sent = this.#sent.then(() => within(MCP_LIMITS.decision_ms, limited)).catch(() => {});
    if (message.method === INITIALIZED.method && this.#settings.onMessage) void this.#sent.then(() => this.#listen());
  }

  async close(): Promise<void> {
    this.#closed.abort(new Error("The connection to the server has ended."));
    if (this.#session === undefined) return;
    await within(MCP_LIMITS.report_ms, (signal) => request(this.#endpoint, "DELETE", this.#sending(signal))).catch(
      () => {},
    );
  }

  async #post(message: Message, signal: AbortSignal, schema?: JsonObject) {
    const { method = "", params } = message;
    const isHandshake = method === "initialize";
    const { [META.revision]: own } = metaOf(message);
    const base = this.#sending(signal, isHandshake || own !== undefined);
    const revision = typeof own === "string" && /^[!-~]+$/.test(own) ? { [REVISION_HEADER]: own } : undefined;
    const headers = { ...base.headers, ...revision, ...headersOf({ method, params }, schema) };
    const idleMs = method === "subscriptions/listen" ? Infinity : base.idleMs;

    let head: ResponseHead | undefined;
    const onHead = (heard: ResponseHead) => {
      head = heard;
    };
    const answer = (await post(this.#endpoint, message, { ...base, headers, idleMs, onHead })) as Message;
    if (isHandshake && answer.result) {
      const { protocolVersion } = answer.result;
      [this.#handshake, this.#session] = [message as Request, head?.session];
      this.#revision =
        typeof protocolVersion === "string" && /^[!-~]+$/.test(protocolVersion) ? protocolVersion : undefined;
    }
    return { answer, status: head?.status };
  }

  async #renew(handshake: Request): Promise<void> {
    try {
      const { answer } = await this.#post(handshake, this.#closed.signal);
      if (answer.result) await this.#post(INITIALIZED, this.#closed.signal);
    } finally {
      this.#renewal = undefined;
    }
  }

  /** Keeps a legacy server's stream open, until it turns out to offer none. */
  async #listen(): Promise<void> {
    const { signal } = this.#closed;
    let [isOffered, waitMs] = [true, RECONNECT_MS.least];
    const onHead = ({ status, isStream }: ResponseHead) => {
      isOffered = status !== 405;
      if (isStream) waitMs = RECONNECT_MS.least;
    };
    while (isOffered && !signal.aborted) {
      await request(this.#endpoint, "GET", { ...this.#sending(signal), idleMs: Infinity, onHead });
      await sleep(waitMs, signal).catch(() => {});
      waitMs = Math.min(2 * waitMs, RECONNECT_MS.most);
    }
  }

  #sending(signal: AbortSignal, standsAlone = false): Sending {
    const headers: Record<string, string> = {};
    if (this.#session !== undefined && !standsAlone) headers[SESSION_HEADER] = this.#session;
    if (this.#revision !== undefined && !standsAlone) headers[REVISION_HEADER] = this.#revision;
    return { onMessage() {}, ...this.#settings, headers, signal };
  }
}

/** Lists a remote server's tools, in whichever revision it speaks. It calls none. */
export async function listRemoteTools(endpoint: Endpoint, settings: Settings, signal: AbortSignal): Promise<Json[]> {
  const server = new RemoteServer(endpoint, settings);
  const clientInfo = { name: "countersign", version: "1" };
  try {
    const params = { protocolVersion: LEGACY_REVISION, capabilities: {}, clientInfo };
    const handshake = await server.request(written({ id: randomId(), method: "initialize", params }), signal);
    if (handshake.result) server.send(INITIALIZED);
    const _meta = { [META.revision]: CURRENT_REVISION, [META.capabilities]: {}, [META.client]: clientInfo };
    return await listTools(server, handshake.result ? {} : { _meta }, signal);
  } finally {
    await server.close();
  }
}
