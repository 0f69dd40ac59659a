import { isFeed } from "../../schemas/webhooks.ts";
import { writeJson } from "../../src/lang/json/write.ts";
import { Sealer, secretsOf, WebhookKeys } from "../../src/platform/derived-keys.ts";
import type { Env } from "../../src/platform/env.ts";
import type { Attempt } from "../../src/platform/outbound.ts";
import { explainAttempt, isDestination, post } from "../../src/platform/outbound.ts";
import { reportFailure } from "../../src/platform/report.ts";
import { slackAlert } from "../../src/platform/slack-message.ts";
import { bodyOf, dueFor, messageId, nextDueFor, type Queued, recordAttempt } from "./deliveries.ts";
import type { Endpoint } from "./endpoints.ts";

/** The platform lets this many requests wait for an answer, and makes any others queue behind them. */
const CONNECTIONS = 6;
/** While a request is under way the alarm is at most this far off, so that the work soon resumes after a crash. */
export const WATCH_MS = 2000;

type Room = { share: number; isCrowded: boolean; forStalled: number };

function hasQueue({ events }: Endpoint): boolean {
  return events?.some((type) => type !== "audit.events") ?? true;
}

/**
 * Sends what is due, each endpoint within its own share of the connections. Nothing waits for an attempt, and nothing
 * is written when one starts: a crash leaves its delivery due, and it is sent again under the same id.
 */
export class WebhookSender {
  readonly #storage: DurableObjectStorage;
  readonly #env: Env;
  readonly #onRecorded: () => void;
  readonly #underWay = new Set<Queued>();
  /** When each stalled endpoint timed out, so that they take turns. */
  readonly #stalled = new Map<string, number>();

  constructor(storage: DurableObjectStorage, env: Env, onRecorded: () => void) {
    this.#storage = storage;
    this.#env = env;
    this.#onRecorded = onRecorded;
  }

  /** Starts all that can start. Returns when to look again, for each endpoint that has anything pending. */
  dispatch(active: readonly Endpoint[], now: number): number[] {
    const { sql } = this.#storage;
    const stalledAt = ({ id }: Endpoint) => this.#stalled.get(id) ?? 0;
    const endpoints = active.filter(hasQueue).sort((a, b) => stalledAt(a) - stalledAt(b));
    // Each feed keeps a connection for itself.
    const connections = CONNECTIONS - active.filter(isFeed).length;
    const share = Math.max(1, Math.floor(connections / endpoints.length));
    // Endpoints whose last attempt timed out have only half between them, unless there are enough for one each.
    const room = { share, isCrowded: endpoints.length > connections, forStalled: Math.floor(connections / 2) };
    for (const id of this.#stalled.keys()) if (!endpoints.some((each) => each.id === id)) this.#stalled.delete(id);

    return endpoints.flatMap((endpoint) => {
      const due = now < endpoint.pausedUntil ? [] : dueFor(sql, endpoint.id, now, 2 * share);
      for (const delivery of due) if (this.#hasRoom(delivery, room)) void this.#attempt(endpoint, delivery);

      const next = nextDueFor(sql, endpoint.id);
      if (next === undefined) return [];
      const at = Math.max(next, endpoint.pausedUntil);
      return at > now ? at : now + WATCH_MS;
    });
  }

  #hasRoom({ webhook, topic }: Queued, { share, isCrowded, forStalled }: Room): boolean {
    const all = [...this.#underWay];
    const own = all.filter((other) => other.webhook === webhook);
    // One at a time about a topic, so that a challenge's close cannot overtake its opening.
    if (own.length >= share || own.some((other) => other.topic === topic)) return false;
    if (own.length === 0 && !isCrowded) return true;
    const stalled = all.filter((other) => this.#stalled.has(other.webhook));
    return !this.#stalled.has(webhook) || stalled.length < forStalled;
  }

  async #attempt(endpoint: Endpoint, delivery: Queued): Promise<void> {
    this.#underWay.add(delivery);
    const attempt = await attemptTo(this.#env, endpoint, messageId(delivery), () => this.#bodyFor(endpoint, delivery));
    this.#underWay.delete(delivery);

    if (attempt.error === "timeout") this.#stalled.set(endpoint.id, Date.now());
    else this.#stalled.delete(endpoint.id);
    try {
      this.#storage.transactionSync(() => recordAttempt(this.#storage.sql, delivery, attempt, Date.now()));
      this.#onRecorded();
    } catch (error) {
      reportFailure("delivery.failed", error, { webhook: endpoint.id });
    }
  }

  #bodyFor({ kind }: Endpoint, delivery: Queued): string {
    const stored = bodyOf(this.#storage.sql, delivery);
    return delivery.type === "alert" && kind !== "standard" ? writeJson(slackAlert(JSON.parse(stored).data)) : stored;
  }
}

/** Makes one attempt, and never throws. */
export async function attemptTo(
  env: Env,
  endpoint: Endpoint,
  id: string,
  body: () => string | Promise<string>,
): Promise<Attempt> {
  try {
    return await explainAttempt(await postTo(env, endpoint, id, await body()), endpoint.url, env);
  } catch (error) {
    reportFailure("delivery.failed", error, { webhook: endpoint.id });
    return { error: "unreachable" };
  }
}

/** With a standard webhook's signature, or with the secrets that were sealed for any other. */
async function postTo(env: Env, endpoint: Endpoint, id: string, body: string): Promise<Attempt> {
  const secrets = secretsOf(env);
  const { url, headers }: { url: string; headers?: object | undefined } =
    endpoint.kind === "standard" ? endpoint : await new Sealer(secrets, endpoint.tenant).unseal(endpoint.sealed);
  // What was stored under other rules is held to today's.
  if (!isDestination(url, env)) return { error: "unreachable" };
  if (endpoint.kind !== "standard") return post(url, body, headers, endpoint.kind !== "otlp");

  const keys = new WebhookKeys(secrets, endpoint.tenant);
  const seconds = String(Math.floor(Date.now() / 1000));
  return post(url, body, {
    "webhook-id": id,
    "webhook-timestamp": seconds,
    "webhook-signature": keys.sign(endpoint.id, id, seconds, new TextEncoder().encode(body)),
  });
}
