import type { Receipt } from "../../schemas/calls.ts";
import { isJsonObject, type JsonObject } from "../../schemas/json.ts";
import type { CallOutcome } from "../../schemas/problems.ts";
import { writeJson } from "../lang/json/write.ts";
import { sleep, unlessAborted } from "./abort.ts";
import { isProblem } from "./answers.ts";
import { CountersignError, Refused } from "./errors.ts";
import { randomId, readJson } from "./json.ts";

/** Where the service is, and how long to wait for it. */
export interface ConnectionOptions {
  /** The service's address, such as `http://127.0.0.1:8787`. */
  url: string | URL;
  /** Sends each request in place of the global `fetch`: a service binding's, for one. */
  fetch?: ((url: string, init: RequestInit) => Promise<Response>) | undefined;
  /** Milliseconds that one request may take, beyond the time for which a long poll asks. 10,000, if absent. */
  timeout?: number | undefined;
  /** How many times a request that is safe to repeat is sent again when its answer is lost. 5, if absent. */
  retries?: number | undefined;
  /** How to wait for a person: `webSockets(WebSocket)`. By long poll, if absent. */
  waitBy?: Listener | undefined;
  /**
   * Keeps the program alive for an outcome's report that `run` has left under way. The promise never rejects. In a
   * Worker that gives none, `run` waits for the report.
   */
  waitUntil?: ((report: Promise<void>) => void) | undefined;
}

/**
 * Resolves when the challenge at `url` may have been answered, when it can no longer tell, at the time `until`, or on an
 * abort. It is trusted with nothing: the challenge is read afterwards.
 */
export type Listener = (url: string, credential: string, until: number, signal?: AbortSignal) => Promise<void>;

export interface RequestOptions {
  /** Abandons the request, which then throws the signal's reason. */
  signal?: AbortSignal | undefined;
  /** The W3C trace context that the service's spans continue. */
  traceparent?: string | undefined;
}

/** A format as a method takes it. Nothing in it is changed, so a value written `as const` will do. */
export type Sent<Format> = { readonly [Field in keyof Format]: Part<Format[Field]> };
type Part<Value> = Value extends readonly (infer Item)[] ? readonly Part<Item>[] : Sent<Value>;

export interface Exchange extends RequestOptions {
  headers?: Record<string, string> | undefined;
  body?: object;
  /** The body, already written. */
  text?: string | undefined;
  /** On a host's request for decisions: the session's token. Such a request carries the session's backlog. */
  token?: string | undefined;
  /** Outlives the page that sends it. */
  keepalive?: boolean;
  /** Called each time that an answer is lost. */
  onLost?: () => void;
  /** Sending it twice does no more than sending it once. A GET always is. */
  repeatable?: boolean;
  /** For how long the service is asked to hold its answer. */
  holdMs?: number;
  /** Recognises the route's answer. Without it, any JSON object is taken for one. */
  expect?: (answer: JsonObject) => boolean;
  /** Recognises an answer that is not JSON, whose response is given unread. */
  isRaw?: (response: Response) => boolean;
}

/** An outcome's report that is under way. */
export interface PendingReport {
  subject: string | undefined;
  sent: Promise<void>;
  send(): Promise<void>;
}

/** In a Worker: how often a report is looked for, and after how long it is sent again by whoever waits for it. */
const REPORT_POLL_MS = 2;
const TAKE_OVER_MS = 1000;

/** The service repeats a lost receipt for 30 s. A retry starts early enough to arrive within that. */
const RETRY_WINDOW_MS = 25_000;

/** One credential's requests to one service. Every failure leaves as a `CountersignError`, or as an abort's reason. */
export class Connection {
  readonly #base: string;
  readonly #credential: string;
  readonly #options: ConnectionOptions;
  readonly #reports: Set<PendingReport>;
  readonly #subject: string | undefined;

  /** Connections that share `reports` wait for each other's, if they are about the same `subject`. */
  constructor(options: ConnectionOptions, credential: string, reports = new Set<PendingReport>(), subject?: string) {
    this.#base = `${options.url}`.replace(/\/+$/, "");
    if (!/^https?:\/\/[^/]/i.test(this.#base)) throw new TypeError("The url must start with http:// or https://.");
    // Left to fetch, a bad header would be reported as a network error, with the credential in its message.
    this.#credential = credential?.trim() ?? "";
    if (!/^[ -~]+$/.test(this.#credential)) throw new TypeError("The key or token is missing or malformed.");
    this.#options = options;
    this.#reports = reports;
    this.#subject = subject;
  }

  /**
   * Sends a request after the reports that are under way, so that the service answers it knowing of them. A DELETE ends
   * some authority, so it leaves at once, and only its caller waits for them.
   */
  async send<Answer>(method: string, path: string, exchange: Exchange = {}): Promise<Answer> {
    const text = exchange.body && writeJson(exchange.body);
    const flushed = unlessAborted(exchange.signal, (resolve) => this.flush(exchange).then(resolve));
    if (method !== "DELETE") await flushed;
    return (await Promise.all([this.request<Answer>(method, path, { ...exchange, text }), flushed]))[0];
  }

  /**
   * Starts a report, and returns only what must be waited for: the report itself, where it would not outlive its
   * caller. If it fails, the service keeps the outcome as unknown.
   */
  report({ id }: Receipt, status: CallOutcome, traceparent?: string): Promise<void> | undefined {
    const exchange = { text: writeJson({ receipt: id, status }), repeatable: true, keepalive: true, traceparent };
    const forget = () => void this.#reports.delete(report);
    const send = (): Promise<void> => this.request("POST", "/v1/outcomes", exchange).then(forget, forget);
    const report: PendingReport = { subject: this.#subject, send, sent: send() };
    this.#reports.add(report);

    const { waitUntil } = this.#options;
    if (!waitUntil) return isWorker() ? report.sent : undefined;
    try {
      waitUntil(report.sent);
      return undefined;
    } catch {
      // The tool has run, and its result must not give way to this error.
      return report.sent;
    }
  }

  /** Waits until each report that is now under way has been answered or given up, perhaps `_before` a request. */
  async flush(_before?: Pick<Exchange, "token">): Promise<void> {
    await Promise.all(
      [...this.#reports]
        .filter(({ subject }) => subject === this.#subject)
        .map((report) => (isWorker() ? this.#watch(report) : report.sent)),
    );
  }

  /** Sends a request at once, and again for as long as that is safe and its answer is lost. */
  async request<Answer>(method: string, path: string, exchange: Omit<Exchange, "body">): Promise<Answer> {
    const { text: body, repeatable = method === "GET", keepalive, signal, traceparent } = exchange;
    const url = new URL(this.#base + path);
    const request: RequestInit & Pick<Exchange, "keepalive"> = {
      method,
      headers: {
        authorization: `Bearer ${this.#credential}`,
        ...(body && { "content-type": "application/json" }),
        ...(traceparent && { traceparent }),
        ...exchange.headers,
      },
      body,
      keepalive,
      redirect: "manual",
    };

    const retries = repeatable ? (this.#options.retries ?? 5) : 0;
    const lastStart = Date.now() + RETRY_WINDOW_MS;
    for (let attempt = 0; ; attempt++) {
      try {
        return (await this.#fetch(url, request, exchange)) as Answer;
      } catch (error) {
        if (!isLost(error)) throw error;
        // Clients that failed together must not all come back together.
        const pauseMs = Math.max(100 * 2 ** attempt, 1000 * (error.retryAfter || 0)) * (1 + Math.random() / 2);
        exchange.onLost?.();
        if (attempt >= retries || Date.now() + pauseMs > lastStart) throw error;
        await sleep(pauseMs, signal);
      }
    }
  }

  /** Waits by `waitBy`, or not at all without it. */
  listen(path: string, until: number, signal: AbortSignal | undefined): Promise<void> | undefined {
    return this.#options.waitBy?.(this.#base + path, this.#credential, until, signal);
  }

  /**
   * Waits for a report that may be another incoming request's. Its promise may then never settle, or resume the waiter
   * within that request, so the waiter uses only timers and I/O of its own.
   */
  async #watch(report: PendingReport): Promise<void> {
    for (let waitedMs = 0; this.#reports.has(report); waitedMs += REPORT_POLL_MS) {
      await (waitedMs < TAKE_OVER_MS ? sleep(REPORT_POLL_MS) : report.send());
    }
  }

  /** The timeout covers the body too, since a response can stall after its headers. */
  async #fetch(url: URL, request: RequestInit, { signal, isRaw, expect, holdMs = 0 }: Exchange): Promise<object> {
    signal?.throwIfAborted();
    const { fetch: send = fetch, timeout = 10_000 } = this.#options;
    const controller = new AbortController();
    const abort = () => controller.abort();
    const timer = setTimeout(abort, timeout + holdMs);
    signal?.addEventListener("abort", abort);
    let response: Response;
    let text: string;
    try {
      response = await send(url.href, { ...request, signal: controller.signal });
      if (isRaw?.(response)) return response;
      text = await response.text();
    } catch (cause) {
      signal?.throwIfAborted();
      throw controller.signal.aborted
        ? new CountersignError("timeout", `Countersign at ${url.origin} did not answer in time.`)
        : new CountersignError("unreachable", `Countersign at ${url.origin} cannot be reached.`, { cause });
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    }
    return readAnswer(response, text, expect);
  }
}

/** In a Worker, I/O belongs to one incoming request, and is cancelled once that is answered. */
export function isWorker(): boolean {
  return "WebSocketPair" in globalThis;
}

function readAnswer(
  { ok, status, redirected, headers }: Response,
  text: string,
  expect: Exchange["expect"],
): JsonObject {
  let answer: unknown;
  let cause: unknown;
  try {
    answer = readJson(text);
  } catch (error) {
    cause = error;
  }
  if (!ok && isProblem(answer)) throw new Refused(answer);
  if (ok && !redirected && isJsonObject(answer) && expect?.(answer) !== false) return answer;
  throw new CountersignError("unexpected_response", `The answer (HTTP ${status}) is not Countersign's.`, {
    status,
    retryAfter: Number(headers.get("retry-after")) || undefined,
    cause,
  });
}

/** Whether an error may be temporary, and leaves it unknown whether the service acted. */
export function isLost(error: unknown): error is CountersignError {
  if (!(error instanceof CountersignError)) return false;
  const { code, status = 0 } = error;
  const fromGateway = code === "unexpected_response" && status >= 502;
  return fromGateway || code === "unreachable" || code === "timeout" || code === "unavailable";
}

/**
 * Names one attempt to execute, if any of the calls consumes. The key is kept only in memory, so nobody
 * else can ask for the receipt.
 */
export function newAttempt(calls: readonly { consume?: boolean | undefined }[], key = randomId()) {
  return calls.some(({ consume }) => consume) ? { "idempotency-key": key } : undefined;
}
