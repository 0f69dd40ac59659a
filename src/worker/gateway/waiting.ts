/**
 * A call that waits for a person. A legacy client cancels it, or answers its elicitation, in another request, which may
 * reach another isolate. So that request leaves a note in the ledger, and the call looks for it while it waits.
 */
import type { Challenge } from "../../../schemas/challenges.ts";
import type { Json } from "../../../schemas/json.ts";
import { unlessAborted } from "../../client/abort.ts";
import { digestJson } from "../../core/digest.ts";
import { ID_PREFIX } from "../../mcp/asking.ts";
import { MCP_LIMITS } from "../../mcp/limits.ts";
import { Cancellation, isCurrent, type Message, type Request, written } from "../../mcp/protocol.ts";
import type { LocalAuthority } from "./authority.ts";
import type { Connection } from "./connection.ts";
import type { Reply } from "./reply.ts";

const LOOK_MS = 1000;
const NOTE_MS = 60_000;
/** A call that is decided sooner than this is not worth a look for its cancellation. */
const PROMPT_MS = 250;

function keyOf(kind: "cancelled" | "answered" | "asked", connection: Connection | undefined, id: Json | undefined) {
  return `${kind}/${digestJson([connection?.nonce ?? "", id ?? null])}`;
}

/** A server that keeps no sessions cannot tell whom it asked, so only the client who was asked may answer. */
export async function noteRequest(authority: LocalAuthority, connection: Connection | undefined, message: Message) {
  if (message.id === undefined || connection?.upstream !== undefined) return;
  await authority.put(keyOf("asked", connection, message.id), { until: Date.now() + MCP_LIMITS.rounds_ms }, true);
}

/**
 * Leaves a note if the message is a cancellation, or answers an elicitation of the gateway. Says whether the server is
 * to get the message as well.
 */
export async function leaveNote(authority: LocalAuthority, connection: Connection | undefined, message: Message) {
  const { id, method, params = {}, result } = message;
  const [at, until, hasSession] = [Date.now(), Date.now() + NOTE_MS, connection?.upstream !== undefined];
  if (method === "notifications/cancelled") {
    const said = new Cancellation(params).isTimeout ? "timed out" : "";
    await authority.put(keyOf("cancelled", connection, params.requestId), { said, at, until });
    // With no session, the server could take the id for another person's.
    return hasSession;
  }
  if (method !== undefined) return /^notifications\/(?!cancelled\s*$)/iu.test(method);
  if (typeof id !== "string" || !id.startsWith(ID_PREFIX))
    return hasSession || (await authority.get(keyOf("asked", connection, id), true)) !== undefined;
  const said = result && (result.action === "accept" ? "accept" : "decline");
  if (said) await authority.put(keyOf("answered", connection, id), { said, at, until });
  return false;
}

export class Waiting {
  readonly #authority: LocalAuthority;
  readonly #connection: Connection | undefined;
  readonly #call: Request;
  readonly #reply: Reply;
  readonly #cancel: AbortController;
  readonly #begunAt = Date.now();
  #asked: { id: Request["id"]; resolve(answer: Message): void } | undefined;

  constructor(
    parts: { authority: LocalAuthority; connection: Connection | undefined; reply: Reply },
    call: Request,
    cancel: AbortController,
  ) {
    this.#authority = parts.authority;
    this.#connection = parts.connection;
    this.#reply = parts.reply;
    this.#call = call;
    this.#cancel = cancel;
  }

  /** Sends the client a request of the gateway's own. Its answer is found while a challenge is waited for. */
  ask(request: Request, signal: AbortSignal): Promise<Message> {
    void this.#reply.send(request);
    return unlessAborted(signal, (resolve) => {
      this.#asked = { id: request.id, resolve };
    });
  }

  /** Throws if a call that has been held up, as by the server's list, was cancelled meanwhile. */
  async expectWanted(): Promise<void> {
    if (!isCurrent(this.#call) && Date.now() > this.#begunAt + PROMPT_MS) await this.#readNotes();
    this.#cancel.signal.throwIfAborted();
  }

  /** It ends with a look at the client, so that an approval is not spent on a call that has been given up. */
  async wait(id: string, ms: number, signal: AbortSignal): Promise<Challenge> {
    const deadline = Date.now() + ms;
    await this.#reply.ping();
    for (;;) {
      const challenge = await this.#authority.readChallenge(id, Math.max(0, Math.min(LOOK_MS, deadline - Date.now())));
      await Promise.all([this.#reply.ping(), isCurrent(this.#call) || this.#readNotes()]);
      signal.throwIfAborted();
      if (challenge.status !== "pending" || Date.now() >= deadline) return challenge;
    }
  }

  async #readNotes(): Promise<void> {
    const asked = this.#asked;
    const keys = [keyOf("cancelled", this.#connection, this.#call.id), keyOf("answered", this.#connection, asked?.id)];
    const [cancelled, answered] = await this.#authority.getAll(keys, true);
    // A client with no session may have used the id before.
    if (cancelled && (this.#connection || (cancelled.at ?? 0) >= this.#begunAt))
      this.#cancel.abort(new Cancellation({ reason: cancelled.said ?? "" }));
    if (asked && answered) asked.resolve(written({ id: asked.id, result: { action: answered.said ?? "" } }));
  }
}
