import { Sealer, type SlackSecrets, secretsOf, WebhookKeys } from "../../src/platform/derived-keys.ts";
import type { Env } from "../../src/platform/env.ts";
import type { Attempt } from "../../src/platform/outbound.ts";
import { explainAttempt, isDestination, post } from "../../src/platform/outbound.ts";
import { reportFailure } from "../../src/platform/report.ts";
import { bodyOf, dueFor, messageId, nextDueFor, type Queued, recordAttempt } from "./deliveries.ts";
import { activeEndpoints, type Endpoint } from "./endpoints.ts";

/** The platform lets this many requests wait for an answer, and makes any others queue behind them. */
const CONNECTIONS = 6;
/** Endpoints whose last attempt timed out have only this many between them, unless there are enough for one each. */
const STALLED_CONNECTIONS = 3;
/** While anything is under way the alarm is this near, so that it is soon taken up again after a crash. */
const WATCH_MS = 2000;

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
  dispatch(now: number): number[] {
    const { sql } = this.#storage;
    const stalledAt = ({ id }: Endpoint) => this.#stalled.get(id) ?? 0;
    const endpoints = activeEndpoints(sql).sort((a, b) => stalledAt(a) - stalledAt(b));
    const share = Math.max(1, Math.floor(CONNECTIONS / endpoints.length));
    const isCrowded = endpoints.length > CONNECTIONS;
    for (const id of this.#stalled.keys()) if (!endpoints.some((each) => each.id === id)) this.#stalled.delete(id);

    return endpoints.flatMap((endpoint) => {
      const due = now < endpoint.pausedUntil ? [] : dueFor(sql, endpoint.id, now, 2 * share);
      for (const delivery of due) if (this.#hasRoom(delivery, share, isCrowded)) void this.#attempt(endpoint, delivery);

      const next = nextDueFor(sql, endpoint.id);
      if (next === undefined) return [];
      const at = Math.max(next, endpoint.pausedUntil);
      return at > now ? at : now + WATCH_MS;
    });
  }

  #hasRoom({ webhook, topic }: Queued, share: number, isCrowded: boolean): boolean {
    const all = [...this.#underWay];
    const own = all.filter((other) => other.webhook === webhook);
    // One at a time about a topic, so that a challenge's close cannot overtake its opening.
    if (own.length >= share || own.some((other) => other.topic === topic)) return false;
    if (own.length === 0 && !isCrowded) return true;
    const stalled = all.filter((other) => this.#stalled.has(other.webhook));
    return !this.#stalled.has(webhook) || stalled.length < STALLED_CONNECTIONS;
  }

  async #attempt(endpoint: Endpoint, delivery: Queued): Promise<void> {
    const report = (error: unknown) => reportFailure("delivery.failed", error, { webhook: endpoint.id });
    this.#underWay.add(delivery);
    const attempt = await this.#send(endpoint, delivery)
      .then((made) => explainAttempt(made, endpoint.url, this.#env))
      .catch((error): Attempt => {
        report(error);
        return { error: "unreachable" };
      });
    this.#underWay.delete(delivery);

    if (attempt.error === "timeout") this.#stalled.set(endpoint.id, Date.now());
    else this.#stalled.delete(endpoint.id);
    try {
      this.#storage.transactionSync(() => recordAttempt(this.#storage.sql, delivery, attempt, Date.now()));
      this.#onRecorded();
    } catch (error) {
      report(error);
    }
  }

  async #send(endpoint: Endpoint, delivery: Queued): Promise<Attempt> {
    const secrets = secretsOf(this.#env);
    const [keys, sealer] = [new WebhookKeys(secrets, endpoint.tenant), new Sealer(secrets, endpoint.tenant)];
    const body = bodyOf(this.#storage.sql, delivery);
    const { url } = endpoint.kind === "slack" ? await sealer.unseal<SlackSecrets>(endpoint.sealed) : endpoint;
    // What was stored under other rules is held to today's.
    if (!isDestination(url, this.#env)) return { error: "unreachable" };
    if (endpoint.kind === "slack") return post(url, body, {}, true);

    const [id, seconds] = [messageId(delivery), String(Math.floor(Date.now() / 1000))];
    return post(url, body, {
      "webhook-id": id,
      "webhook-timestamp": seconds,
      "webhook-signature": keys.sign(endpoint.id, id, seconds, new TextEncoder().encode(body)),
    });
  }
}
