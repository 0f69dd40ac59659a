/** The requests that the service itself sends. It judges a URL by its text. Only the runtime can judge the address. */
import { LIMITS } from "../../schemas/limits.ts";
import type { Delivery } from "../../schemas/webhooks.ts";
import { Cidr, Ip } from "../lang/cel/network.ts";
import { isLoopback } from "../lang/loopback.ts";
import type { Env } from "./env.ts";

type Setting = Pick<Env, "LOOPBACK_WEBHOOKS" | "PRIVATE_RANGES">;

/** Two labels or more, the last starting with a letter. The URL parser has made every spelling of an IP address fail this. */
const DOMAIN_NAME = /^([a-z0-9_-]+\.)+[a-z][a-z0-9-]*$/;

const NAME = /^[a-z0-9_.-]+$/;
const LOCALHOST = Ip.parse("127.0.0.1");

/** Endings that are reserved, or that private networks use by custom. */
const INTERNAL_NAME =
  /\.(localhost|local|localdomain|internal|intranet|private|corp|home|lan|svc|cluster|consul|arpa|onion|alt|test|invalid)$/;

/**
 * Whether a webhook, an identity provider or an MCP server may have this URL: https to a public name, or under plain
 * `serve` http to loopback. With private ranges allowed, also https to any name, and http or https to an address in them.
 */
export function isDestination(text: string, setting: Setting): boolean {
  const ranges = setting.PRIVATE_RANGES?.map(Cidr.parse) ?? [];
  return admits(text, setting, ({ protocol, hostname }) => {
    const ip = addressOf(hostname);
    if (ip) return ranges.some((range) => range.containsIp(ip));
    if (protocol === "http:") return hostname === "localhost" && ranges.some((range) => range.containsIp(LOCALHOST));
    return ranges.length > 0 ? NAME.test(hostname) : DOMAIN_NAME.test(hostname) && !INTERNAL_NAME.test(hostname);
  });
}

function addressOf(hostname: string): Ip | undefined {
  return Ip.read(unbracketed(hostname));
}

function unbracketed(hostname: string): string {
  return hostname.replace(/^\[|\]$/g, "");
}

/** Whether a click's `response_url` is Slack's own. */
export function isSlackDestination(text: string, setting: Setting): boolean {
  return admits(text, setting, ({ origin }) => origin === "https://hooks.slack.com");
}

function admits(text: string, { LOOPBACK_WEBHOOKS }: Setting, isKnown: (url: URL) => boolean): boolean {
  const url = URL.parse(text);
  if (!url || url.username || url.password) return false;
  if (url.protocol === "http:" && LOOPBACK_WEBHOOKS === true && isLoopback(url.hostname)) return true;
  return /^https?:$/.test(url.protocol) && isKnown(url);
}

/** The rest of a sentence that starts with the name of something that `isBarred`. */
export const PRIVATE_ADDRESS = "has a private address, which the operator has not allowed with --allow-private";

/**
 * Whether the runtime would refuse to connect to this URL, as things stand. This explains a refusal and enforces
 * nothing, so in doubt it says no. A name that its text rules out is not looked up, or an admin could learn which exist.
 */
export async function isBarred(text: string, env: Env): Promise<boolean> {
  const hostname = URL.parse(text)?.hostname ?? "";
  if (!env.IS_PRIVATE || !(addressOf(hostname) || isLoopback(hostname) || isDestination(text, env))) return false;
  const signal = AbortSignal.timeout(LIMITS.delivery_seconds * 1000);
  return env.IS_PRIVATE.fetch("http://serve/", { method: "POST", body: unbracketed(hostname), signal })
    .then(async (answer) => (await answer.json()) === true)
    .catch(() => false);
}

/** Sends to the collector that the operator named, which unlike a tenant's URLs may have any address. */
export function fetchCollector({ COLLECTOR }: Env, request: Request, init: RequestInit): Promise<Response> {
  return COLLECTOR ? COLLECTOR.fetch(request, init) : fetch(request, init);
}

/** What came of one attempt. */
export type Attempt = Omit<NonNullable<Delivery["last_attempt"]>, "time"> & { retryAfterMs?: number | undefined };

/** Gives the reason for an attempt that reached nobody because of its address. */
export async function explainAttempt(attempt: Attempt, url: string, env: Env): Promise<Attempt> {
  const isExplained = attempt.error === "unreachable" && (await isBarred(url, env));
  return isExplained ? { ...attempt, reason: "private_address" } : attempt;
}

/**
 * Posts JSON once, to a URL that has been judged a destination. It follows no redirect, and never throws. Only with
 * `wantsReason` is a body read: a failure's, if it is one word, as Slack's are.
 */
export async function post(url: string, body: string, headers = {}, wantsReason = false): Promise<Attempt> {
  const abandon = new AbortController();
  // A timer that outlived the request would keep the object awake, and billed.
  const timer = setTimeout(() => abandon.abort(), LIMITS.delivery_seconds * 1000);
  try {
    const response = await fetch(url, {
      method: "POST",
      headers: { "Content-Type": "application/json", "User-Agent": "Countersign", ...headers },
      body,
      redirect: "manual",
      signal: abandon.signal,
    });
    const reader = response.body?.getReader();
    const start = wantsReason && !response.ok ? await reader?.read().catch(() => undefined) : undefined;
    reader?.cancel().catch(() => {});
    const reason = /^[a-z_]{1,64}$/.exec(new TextDecoder().decode(start?.value))?.[0];
    return { status: response.status, reason, retryAfterMs: retryAfterMs(response.headers.get("Retry-After") ?? "") };
  } catch {
    return { error: abandon.signal.aborted ? "timeout" : "unreachable" };
  } finally {
    clearTimeout(timer);
  }
}

/** Asks a URL that has been judged a destination, and reads all of its answer. It follows no redirect, and never throws. */
export async function fetchWhole(
  url: string,
  init: RequestInit,
  most: { bytes: number; seconds: number },
): Promise<Response | "timeout" | "unreachable" | "redirected" | "too_large"> {
  const abandon = new AbortController();
  const timer = setTimeout(() => abandon.abort(), most.seconds * 1000);
  try {
    const { status, headers, body } = await fetch(url, { ...init, redirect: "manual", signal: abandon.signal });
    if (status >= 300 && status < 400) return "redirected";
    const chunks: Uint8Array[] = [];
    let length = 0;
    for await (const chunk of body ?? []) {
      length += chunk.length;
      if (length > most.bytes) return "too_large";
      chunks.push(chunk);
    }
    return new Response(length > 0 ? new Blob(chunks) : null, { status, headers });
  } catch {
    return abandon.signal.aborted ? "timeout" : "unreachable";
  } finally {
    clearTimeout(timer);
    // Drops whatever has not been read.
    abandon.abort();
  }
}

/** The header holds seconds or a date. */
function retryAfterMs(header: string): number | undefined {
  const wait = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return wait > 0 ? Math.min(wait, LIMITS.retry_after_seconds * 1000) : undefined;
}
