/** What the gateway does with one request from a caller that it knows: a message, a stream, or the end of a session. */

import { releaseNumberOf } from "../../../durable-objects/contract.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import { PROBLEMS } from "../../../schemas/problems.ts";
import { sleep } from "../../client/abort.ts";
import { opensUrls } from "../../mcp/asking.ts";
import type { ListCache } from "../../mcp/catalog.ts";
import { Guard, type GuardParts } from "../../mcp/guard.ts";
import { LIST_CHANGED } from "../../mcp/list-changes.ts";
import {
  Cancellation,
  ERRORS,
  fieldsOf,
  isCurrent,
  META,
  type Message,
  protocolError,
  type Request,
  written,
} from "../../mcp/protocol.ts";
import { mismatchIn, SESSION_HEADER } from "../../mcp-http/headers.ts";
import type { ResponseHead } from "../../mcp-http/remote.ts";
import { reportFailure } from "../../platform/report.ts";
import type { Caller } from "../credentials/caller.ts";
import { Refused } from "../http/problem.ts";
import type { Service } from "../service.ts";
import type { Access } from "./access.ts";
import { LocalAuthority } from "./authority.ts";
import { type Connection, mintConnection } from "./connection.ts";
import type { Reply } from "./reply.ts";
import { Upstream, type UpstreamParts } from "./upstream.ts";
import { leaveNote, noteRequest, Waiting } from "./waiting.ts";

/** How long a call waits for a person's answer. It is under the minute that most clients allow a request. */
const WAIT_MS = 45_000;

/** How often an open stream looks at the cached head. */
const RELEASE_CHECK_MS = 1000;
/** A stream checks its session less often, since that wakes a ledger. */
const CHECKS_PER_ADMISSION = 60;

const OUT_OF_TIME = new Error(`The request has lasted the gateway's limit of ${LIMITS.gateway_seconds} s.`);

export interface Given extends UpstreamParts {
  readonly service: Service;
  readonly access: Access;
  readonly caller: Caller;
  readonly connection: Connection | undefined;
}

export class Exchange {
  readonly #given: Given;
  readonly #reply: Reply;
  readonly #authority: LocalAuthority;
  readonly #upstream: Upstream;
  /** Ends all that is under way for the request. */
  readonly #over = new AbortController();

  constructor(given: Given) {
    this.#given = given;
    this.#reply = given.reply;
    this.#authority = new LocalAuthority(given.service, given.access);
    this.#upstream = new Upstream(given);
  }

  /** Like `notice`, `stream` and `end`, this ends the reply whatever happens. */
  request(request: Request): Promise<void> {
    // In the current revision, closing a request is how a client cancels it.
    const reason = isCurrent(request) ? new Cancellation({}) : undefined;
    return this.#run(request.id, () => this.#answer(request), reason);
  }

  /** A notification, or an answer to a request of the server's or the gateway's. */
  notice(message: Message): Promise<void> {
    return this.#run(null, async () => {
      await this.#authority.admit();
      const isForServer = await leaveNote(this.#authority, this.#given.connection, message);
      const failure = isForServer
        ? await this.#upstream.pass(message, this.#over.signal, { onMessage() {} })
        : undefined;
      await this.#reply.end(failure, failure && (this.#reply.head?.status ?? 200) < 400 ? 502 : undefined);
    });
  }

  /** A legacy client's stream: the server's own messages if it offers them, and word of each new release. */
  stream(): Promise<void> {
    const [reply, { connection, caller }] = [this.#reply, this.#given];
    return this.#run(null, async () => {
      await this.#authority.admit();
      let head: ResponseHead | undefined;
      const onHead = (heard: ResponseHead) => {
        head = heard;
        if (heard.status === 404 && connection?.upstream) reply.head = heard;
      };
      const onMessage = (message: Message) => {
        if (message.method === LIST_CHANGED) this.#lists(false).listing = new Map();
        return this.#relay(message);
      };
      const relaying = this.#upstream.request("GET", this.#over.signal, { onHead, onMessage });
      await Promise.race([relaying, sleep(RELEASE_CHECK_MS / 10)]);
      if (reply.head) return reply.end();

      void reply.ping();
      reply.keepAlive();
      const announce = () => Boolean(reply.send(written({ method: LIST_CHANGED })));
      const watching = this.#watch(connection?.release ?? releaseNumberOf(caller.head), announce);
      // When the server's stream ends, so does this one. The client then opens both again.
      await Promise.race([watching, relaying.then(() => (head?.isStream || reply.head ? undefined : watching))]);
      await reply.end();
    });
  }

  end(): Promise<void> {
    return this.#run(null, async () => {
      await this.#authority.admit();
      // With no session at the server there is nothing to end, and MCP has this status for that.
      if (!this.#given.connection?.upstream) return this.#reply.end(undefined, 405);
      let status = 502;
      const onHead = (head: ResponseHead) => {
        status = head.status === 200 ? 204 : head.status;
      };
      await this.#upstream.request("DELETE", this.#over.signal, { onHead });
      await this.#reply.end(undefined, status);
    });
  }

  async #run(id: Request["id"] | null, work: () => Promise<void>, onLeaving?: Error): Promise<void> {
    const [over, reply] = [this.#over, this.#reply];
    reply.left.addEventListener("abort", () => over.abort(onLeaving));
    const timer = setTimeout(() => over.abort(OUT_OF_TIME), LIMITS.gateway_seconds * 1000);
    try {
      await work();
    } catch (error) {
      reply.spoil();
      if (over.signal.aborted && over.signal.reason !== OUT_OF_TIME) return await reply.end();
      const isForeseen = error instanceof Refused || over.signal.aborted;
      if (!isForeseen) reportFailure("request.failed", error, { route: "/mcp" });
      const status = error instanceof Refused ? PROBLEMS[error.refusal.refused][0] : id === null ? 500 : 200;
      const words = isForeseen ? (error as Error).message : "The gateway failed.";
      await reply.end(protocolError(id, ERRORS.internal, words), status);
    } finally {
      clearTimeout(timer);
      over.abort();
    }
  }

  async #answer(request: Request): Promise<void> {
    const { headers, caller } = this.#given;
    const [reply, { signal }] = [this.#reply, this.#over];
    let mismatch = mismatchIn(headers, request);
    const guard = this.#guardFor(request, async ({ inputSchema }, args) => {
      mismatch = mismatchIn(headers, request, inputSchema);
      return mismatch ? { ok: false, reason: "" } : { ok: true, args };
    });
    // A handshake's stream cannot begin before the server has named its session.
    if (request.method !== "initialize") reply.keepAlive();
    const answering = mismatch ? undefined : guard.answer(request, signal);
    const ending = async () => {
      await this.#watch(releaseNumberOf(caller.head), () => guard.announceChange());
      return written({
        id: request.id,
        result: { resultType: "complete", _meta: { [META.subscription]: request.id } },
      });
    };
    const answer = await (request.method === "subscriptions/listen" ? Promise.race([answering, ending()]) : answering);
    if (!mismatch) return reply.end(answer);
    const words = `The header ${mismatch} is missing, or does not match the body.`;
    return reply.end(protocolError(request.id, ERRORS.headerMismatch, words), 400);
  }

  #guardFor(request: Request, prepare: GuardParts["prepare"]): Guard {
    const { service, access, caller, connection } = this.#given;
    const [authority, reply, upstream] = [this.#authority, this.#reply, this.#upstream];
    const waiting = new Waiting({ authority, connection, reply }, request, this.#over);
    const onHead = ({ status, session }: ResponseHead) => {
      if (request.method !== "initialize" || status !== 200) return;
      const fields = {
        opensUrls: opensUrls(fieldsOf(request.params?.capabilities)),
        release: releaseNumberOf(caller.head),
      };
      reply.headers[SESSION_HEADER] = mintConnection(service, access, { ...fields, upstream: session });
    };
    const hooks = { onHead, onMessage: (message: Message) => this.#relay(guard.fromServer(message)) };

    const guard: Guard = new Guard({
      server: {
        request: (sent, signal, schema) =>
          (sent.id === request.id
            ? upstream.pass(sent, signal, hooks, schema)
            : upstream.ask(sent, signal)) as Promise<Message>,
      },
      client: { send: (message) => void reply.send(message), request: (own, signal) => waiting.ask(own, signal) },
      authority: {
        decide: (proposal) => waiting.expectWanted().then(() => authority.decide(proposal)),
        rehearse: (proposal) => authority.rehearse(proposal),
        wait: ({ id }, ms, signal) => waiting.wait(id, ms, signal),
        cancel: (link) => authority.cancel(link),
        report: (receipt, status) => authority.report(receipt, status),
      },
      async registry() {
        const { registry, policy } = await authority.release();
        return { definition: (name) => registry.definition(name), takesOthers: async () => policy.observesAll };
      },
      reaches: (tool) => access.reaches(caller, tool),
      admit: (readsText) => authority.admit(readsText),
      opensUrls: () => Boolean(connection?.opensUrls),
      inBackground: service.waitUntil,
      prefix: access.server.prefix ?? "",
      cache: this.#lists(isCurrent(request)),
      notes: authority,
      isShared: true,
      waitMs: WAIT_MS,
      prepare,
    });
    return guard;
  }

  /** Passes on one of the server's own requests or notifications. */
  async #relay(message: Message): Promise<void> {
    await noteRequest(this.#authority, this.#given.connection, message);
    await this.#reply.send(message);
  }

  #lists(isOfCurrent: boolean): ListCache {
    const { service, access } = this.#given;
    const { lists } = service.gateway;
    const key = `${access.tenant}/${access.name}/${access.server.created_at}/${isOfCurrent}`;
    const cache = lists.get(key) ?? { listing: new Map(), listedAt: 0 };
    return lists.set(key, cache, 1 + cache.listing.size);
  }

  /** Announces each new release. It returns when the stream must end: with its token, its session, its server, or its time. */
  async #watch(known: number, announce: () => boolean): Promise<void> {
    const { access } = this.#given;
    const end = Math.min(access.endsAt, Date.now() + LIMITS.gateway_seconds * 1000 - 2 * RELEASE_CHECK_MS);
    for (let [told, turn] = [known, 1]; Date.now() < end && !this.#over.signal.aborted; turn++) {
      const admitted = turn % CHECKS_PER_ADMISSION === 0 ? this.#authority.admit() : Promise.resolve();
      const caller = await admitted.then(() => access.caller()).catch(() => undefined);
      if (!caller || caller.head.frozen) return;
      if (releaseNumberOf(caller.head) !== told && announce()) told = releaseNumberOf(caller.head);
      await sleep(RELEASE_CHECK_MS, this.#over.signal).catch(() => {});
    }
  }
}
