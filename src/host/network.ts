/** The domain of HTTP requests, and its policies, which read a parsed URL. */
import { LIMITS } from "../../schemas/limits.ts";
import { CountersignError } from "../client/errors.ts";
import { readUrl } from "../core/resources/kinds/url.ts";
import { compileScope } from "../core/resources/match.ts";
import { type Action, type Granted, spend } from "./action.ts";
import { defineDomain } from "./domain.ts";
import { ExecutionFailed, LimitExceeded, Linked } from "./errors.ts";
import { abstain, allow, expectPatterns, type Policy } from "./policy.ts";

/** One HTTP request. Its resource is the URL in its canonical form. */
export interface NetworkFetch extends Action<"network.fetch"> {
  /** In upper case. */
  readonly method: string;
  /** By their names in lower case. */
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string | Uint8Array | undefined;
}

/** Sends one request. It must not follow a redirect. */
export interface NetworkBackend {
  fetch(grant: Granted<NetworkFetch>, signal: AbortSignal): Promise<Response>;
}

export interface FetchOptions {
  method?: string | undefined;
  headers?: Readonly<Record<string, string>> | undefined;
  body?: string | Uint8Array | undefined;
  /** With `false`, a redirect throws `Linked`. */
  followRedirects?: boolean | undefined;
}

/** A tool's way to HTTP. */
export interface Network {
  /** Follows redirects, each as an action of its own. The body has been read, and `url` is the last one asked. */
  fetch(url: string | URL, options?: FetchOptions): Promise<Response>;
}

const REDIRECTS = [301, 302, 303, 307, 308];
const ABOUT_BODY = ["content-type", "content-encoding", "content-language"];
const WITHOUT_BODY = [204, 205, 304];

/** The platform's `fetch`, or another with its shape. It sends no cookies. */
export function webFetch(
  send: (url: string, init: RequestInit) => Promise<Response> = (url, init) => fetch(url, init),
): NetworkBackend {
  return {
    async fetch(grant, signal) {
      const { resource, method, headers, body } = spend(grant, "network.fetch");
      const init = { method, headers, body, signal, redirect: "manual", credentials: "omit" };
      return send(resource.value, init as RequestInit);
    },
  };
}

export const network = defineDomain("network", (backend: NetworkBackend, { perform, signal: ended }): Network => {
  async function exchange(first: NetworkFetch, follows: boolean, signal: AbortSignal): Promise<Response> {
    for (let request = first, redirects = 0; ; redirects++) {
      const url = request.resource.value;
      const answer = await perform(request, (grant) =>
        backend
          .fetch(grant, signal)
          .then((response) => read(response, url))
          .catch((error) => explain(error, signal)),
      );
      if (answer instanceof Response) return answer;
      if (redirects === LIMITS.redirects) throw new LimitExceeded("The number of redirects", "redirects");
      request = redirected(request, answer);
      if (!follows) throw new Linked(request.resource.value);
    }
  }

  return {
    async fetch(url, { method = "GET", headers, body, followRedirects = true } = {}) {
      const value = canonicalUrl(String(url));
      if (!value) {
        throw new CountersignError("invalid_arguments", "The URL must be a plain http or https one, with no user.");
      }
      const request: NetworkFetch = {
        name: "network.fetch",
        capabilities: ["network.fetch"],
        resource: { kind: "url", value },
        method: method.toUpperCase(),
        headers: Object.fromEntries(new Headers(headers)),
        body,
      };
      const late = new AbortController();
      const expire = () => late.abort(new LimitExceeded("The fetch", "fetch_seconds"));
      const timer = setTimeout(expire, LIMITS.fetch_seconds * 1000);
      const signal = AbortSignal.any([ended, late.signal]);
      return exchange(request, followRedirects, signal).finally(() => clearTimeout(timer));
    },
  };
});

/** The service's form of an HTTP URL, less the fragment, which is never sent. */
function canonicalUrl(text: string): string | undefined {
  const url = readUrl(text);
  return url && /^https?:/.test(url) ? url.replace(/#.*/s, "") : undefined;
}

interface Redirect {
  readonly status: number;
  readonly location: string;
}

async function read(response: Response, url: string): Promise<Response | Redirect> {
  const { status, statusText, headers, body } = response;
  if (status === 0)
    throw new ExecutionFailed("bad_redirect", "The server redirects, and a browser does not say where to.");
  if (status > 599) throw new ExecutionFailed("bad_status", `The server answered with the status ${status}.`);
  const location = REDIRECTS.includes(status) ? headers.get("location") : null;
  if (location !== null) {
    await body?.cancel();
    return { status, location };
  }

  const chunks: Uint8Array[] = [];
  const reader = body?.getReader();
  let bytes = 0;
  while (reader) {
    const { value } = await reader.read();
    if (!value) break;
    bytes += value.length;
    chunks.push(value);
    if (bytes <= LIMITS.response_bytes) continue;
    await reader.cancel();
    throw new LimitExceeded("The response", "response_bytes");
  }
  const content = WITHOUT_BODY.includes(status) ? null : new Blob(chunks);
  return Object.defineProperty(new Response(content, { status, statusText, headers }), "url", { value: url });
}

/** The next request, by the Fetch standard's rules. Another origin gets no header that could be a secret. */
function redirected(request: NetworkFetch, { status, location }: Redirect): NetworkFetch {
  const from = new URL(request.resource.value);
  const value = canonicalUrl(resolve(location, from));
  if (!value)
    throw new ExecutionFailed("bad_redirect", "The server redirects to what is not a plain http or https URL.");
  const becomesGet = status === 303 ? request.method !== "HEAD" : status < 303 && request.method === "POST";
  const isSameOrigin = new URL(value).origin === from.origin;
  const kept = Object.entries(request.headers).filter(([name]) =>
    ABOUT_BODY.includes(name) ? !becomesGet : isSameOrigin,
  );
  const sent = becomesGet ? { method: "GET", body: undefined } : {};
  return { ...request, ...sent, resource: { kind: "url", value }, headers: Object.fromEntries(kept) };
}

function resolve(location: string, base: URL): string {
  try {
    return new URL(location, base).href;
  } catch {
    return "";
  }
}

function explain(cause: unknown, signal: AbortSignal): never {
  signal.throwIfAborted();
  throw cause instanceof CountersignError
    ? cause
    : new ExecutionFailed("unreachable", "The request failed.", { cause });
}

/** Whether a request ended without its whole answer, so that the server may have acted on it. */
export function isUnanswered(error: unknown): boolean {
  if (error instanceof LimitExceeded) return ["fetch_seconds", "response_bytes"].includes(error.limit.name);
  return error instanceof ExecutionFailed && error.reason === "unreachable";
}

export interface UrlPolicyOptions {
  /** GET and HEAD, if absent. */
  methods?: readonly string[] | undefined;
}

/** Allows one URL, with exactly its query. */
export function exactUrl(url: string, options?: UrlPolicyOptions): Policy<NetworkFetch> {
  const canonical = canonicalUrl(url);
  if (!canonical) throw new TypeError(`${JSON.stringify(url)} is not a plain http or https URL.`);
  // The predicate goes to a log, and a query may be a secret.
  const about = `url is ${canonical.replace(/\?.*/s, "?…")}`;
  return allowing("exact-url", about, options, ({ value }) => value === canonical);
}

/** Allows https, on its own port, to a domain and to every name below it. `example.com.evil.test` is not within `example.com`. */
export function domainUrls(domain: string, options?: UrlPolicyOptions): Policy<NetworkFetch> {
  if (!/^[^\s/:*@]+$/.test(domain))
    throw new TypeError(`${JSON.stringify(domain)} is not a domain, such as example.com.`);
  return { ...urlsMatching([`https://${domain}`, `https://*.${domain}`], options), name: "domain-urls" };
}

/** Allows the URLs that match any of a scope's patterns, such as `http://127.0.0.1:8080/v1/**`. */
export function urlsMatching(patterns: readonly string[], options?: UrlPolicyOptions): Policy<NetworkFetch> {
  expectPatterns("url", patterns);
  const covers = compileScope({ url: [...patterns] }, undefined);
  return allowing("urls-matching", `url matches ${patterns.join(" or ")}`, options, covers);
}

function allowing(
  name: string,
  about: string,
  { methods = ["GET", "HEAD"] }: UrlPolicyOptions = {},
  covers: (resource: NetworkFetch["resource"]) => boolean,
): Policy<NetworkFetch> {
  const allowed = methods.map((method) => method.toUpperCase());
  const predicate = `${about}, and method is ${allowed.join(" or ")}`;
  const [yes, no] = [allow("The policy covers this request.", predicate), abstain("It is another request.", predicate)];
  return {
    name,
    actions: ["network.fetch"],
    evaluate: ({ method, resource }) => (allowed.includes(method) && covers(resource) ? yes : no),
  };
}
