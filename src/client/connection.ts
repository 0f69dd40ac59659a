import { isJsonObject, type JsonObject } from "../../schemas/json.ts";
import { parseStored } from "../core/json/parse.ts";
import { writeJson } from "../core/json/write.ts";
import { isProblem } from "./answers.ts";
import { CountersignError, Refused } from "./errors.ts";

/** Where the service is, and how patient to be with it. */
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

interface Exchange extends RequestOptions {
  query?: Record<string, string | number | undefined> | undefined;
  headers?: Record<string, string> | undefined;
  body?: object;
  /** Sending it twice does no more than sending it once. A GET always is. */
  repeatable?: boolean;
  /** For how long the service is asked to hold its answer. */
  holdMs?: number;
  /** Recognises the route's answer. Without it, any JSON object is taken for one. */
  expect?: (answer: JsonObject) => boolean;
  /** A success of this media type is not JSON, and its response is given unread. */
  raw?: string;
}

/** The service repeats a lost receipt for 30 s. A retry starts early enough to arrive within that. */
const RETRY_WINDOW_MS = 25_000;

/** One credential's requests to one service. Every failure leaves as a `CountersignError`, or as an abort's reason. */
export class Connection {
  readonly #base: string;
  readonly #credential: string;
  readonly #options: ConnectionOptions;

  constructor(options: ConnectionOptions, credential: string) {
    this.#base = `${options.url}`.replace(/\/+$/, "");
    if (!/^https?:\/\/[^/]/i.test(this.#base)) throw new TypeError("The url must start with http:// or https://.");
    // Left to fetch, a bad header would be reported as a network error, with the credential in its message.
    this.#credential = credential?.trim() ?? "";
    if (!/^[ -~]+$/.test(this.#credential)) throw new TypeError("The key or token is missing or malformed.");
    this.#options = options;
  }

  async send<Answer>(method: string, path: string, exchange: Exchange = {}): Promise<Answer> {
    const { query = {}, body, repeatable = method === "GET", signal, traceparent } = exchange;
    const url = new URL(this.#base + path);
    for (const [name, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(name, `${value}`);
    const request: RequestInit = {
      method,
      headers: {
        authorization: `Bearer ${this.#credential}`,
        ...(body && { "content-type": "application/json" }),
        ...(traceparent && { traceparent }),
        ...exchange.headers,
      },
      body: body && writeJson(body),
      redirect: "manual",
    };

    const retries = repeatable ? (this.#options.retries ?? 5) : 0;
    const lastStart = Date.now() + RETRY_WINDOW_MS;
    for (let attempt = 0; ; attempt++) {
      try {
        const [response, text] = await this.#fetch(url, request, exchange);
        return (text === undefined ? response : readAnswer(response, text, exchange)) as Answer;
      } catch (error) {
        const pauseMs = 100 * 2 ** attempt;
        if (!isLost(error) || attempt >= retries || Date.now() + pauseMs > lastStart) throw error;
        await sleep(pauseMs, signal);
      }
    }
  }

  /** Waits by `waitBy`, or not at all without it. */
  listen(path: string, until: number, signal: AbortSignal | undefined): Promise<void> | undefined {
    return this.#options.waitBy?.(this.#base + path, this.#credential, until, signal);
  }

  /** The timeout covers the body too, since a response can stall after its headers. */
  async #fetch(url: URL, request: RequestInit, { signal, raw, holdMs = 0 }: Exchange): Promise<[Response, string?]> {
    signal?.throwIfAborted();
    const { fetch: send = fetch, timeout = 10_000 } = this.#options;
    const controller = new AbortController();
    const abort = () => controller.abort();
    const timer = setTimeout(abort, timeout + holdMs);
    signal?.addEventListener("abort", abort);
    try {
      const response = await send(url.href, { ...request, signal: controller.signal });
      if (response.ok && raw === response.headers.get("content-type")) return [response];
      return [response, await response.text()];
    } catch (cause) {
      signal?.throwIfAborted();
      throw controller.signal.aborted
        ? new CountersignError("timeout", `Countersign at ${url.origin} did not answer in time.`)
        : new CountersignError("unreachable", `Countersign at ${url.origin} cannot be reached.`, { cause });
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    }
  }
}

function readAnswer({ ok, status, redirected }: Response, text: string, { expect }: Exchange): JsonObject {
  const unexpected = (cause?: unknown) =>
    new CountersignError("unexpected_response", `The answer (HTTP ${status}) is not one of Countersign's.`, {
      status,
      cause,
    });
  let answer: unknown;
  try {
    answer = parseStored(text);
  } catch (cause) {
    throw unexpected(cause);
  }
  if (!ok && isProblem(answer)) throw new Refused(answer);
  if (!ok || redirected || !isJsonObject(answer) || expect?.(answer) === false) throw unexpected();
  return answer;
}

/** Whether an error leaves it open if the service acted, and may pass by itself. */
export function isLost(error: unknown): boolean {
  if (!(error instanceof CountersignError)) return false;
  const { code, status = 0 } = error;
  const fromGateway = code === "unexpected_response" && status >= 502;
  return fromGateway || code === "unreachable" || code === "timeout" || code === "unavailable";
}

export function sleep(ms: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      signal?.aborted ? reject(signal.reason) : resolve();
    };
    const timer = setTimeout(wake, ms);
    signal?.addEventListener("abort", wake);
  });
}

/** 128 random bits. `crypto.randomUUID` is missing from pages that are not served over HTTPS. */
export function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (word) => word.toString(16).padStart(8, "0")).join("");
}

/** Names one attempt to execute. It lives only in the request and its retries, so nobody else can ask for the receipt. */
export function newAttempt(): Record<string, string> {
  return { "idempotency-key": randomId() };
}
