/**
 * Sends the calls that a session makes in one tick as one batch. Each caller still gets what it would have got alone:
 * wherever a batch's answer is not the single route's, the call is sent again by itself.
 */
import type { Decision, Decisions, ReasonCode } from "../../schemas/calls.ts";
import { writeJson } from "../lang/json/write.ts";
import { unlessAborted } from "./abort.ts";
import { areDecisions, isDecision } from "./answers.ts";
import { type Connection, isLost, newAttempt, type RequestOptions } from "./connection.ts";
import { CountersignError, Refused } from "./errors.ts";
import { randomId } from "./json.ts";

interface Waiting extends RequestOptions {
  /** The call as JSON, written when it was made. */
  text: string;
  consume: boolean | undefined;
  /** Tells the call from the session's others. */
  name: string;
  /** The idempotency key of an earlier request for this call, whose answer was `confirm`. */
  key: string | undefined;
  resolve(decision: Decision): void;
  reject(error: unknown): void;
}

/** Calls that can share a request, since they have the same token and trace context. */
interface Group {
  /** The session's, if it travels in the body. */
  token: string | undefined;
  traceparent: string | undefined;
  calls: Waiting[];
  /** A request of the group has failed for want of an answer. */
  unanswered?: boolean;
}

/**
 * For how many turns of the microtask queue a group is open, so that calls a few `await`s apart still meet. A timer
 * would delay a lone call, and in a Worker would let in calls of another incoming request, whose I/O is its own.
 */
const OPEN_TURNS = 32;

/** The service's limit `batch_calls`. */
const BATCH_CALLS = 64;

/** In UTF-16 code units. At three bytes each at most, these and a token fit in the 4 MiB that any service takes. */
const BATCH_LENGTH = 1_000_000;

/** For how many waiting calls the idempotency key is kept. Past this, the oldest is forgotten. */
const KEPT_KEYS = 1024;

/** Denials in a batch that are errors on the single route. They leave the call as it was. */
const OWN_PROBLEMS: readonly ReasonCode[] = ["invalid_request", "forbidden", "call_id_conflict"];

export class Joiner {
  readonly #connection: Connection;
  readonly #open = new Map<string, Group>();
  /**
   * The idempotency keys of the calls that wait for a person. A copy of such a request can arrive after the approval and
   * consume the call, and then only the same key gets the receipt. Two callers that shared a key would both run the tool.
   * So a second run of a call id, begun before the first had its answer, replaces the key.
   */
  readonly #keys = new Map<string, string>();

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** @param token The session's, if it travels in the body. */
  decide(
    token: string | undefined,
    call: { call_id?: unknown; parent?: unknown },
    { consume, signal, traceparent }: RequestOptions & { consume?: boolean | undefined },
  ): Promise<Decision> {
    const text = writeJson(call);
    const groupId = `${token} ${traceparent}`;
    const group = this.#open.get(groupId) ?? { token, traceparent, calls: [] };
    const name = `${call.parent} ${call.call_id}`;
    return unlessAborted(signal, (resolve, reject) => {
      const key = consume ? this.#keys.get(name) : undefined;
      if (key) this.#keys.delete(name);
      if (group.calls.push({ text, consume, name, key, signal, resolve, reject }) === 1) {
        void this.#gather(groupId, group);
      }
    });
  }

  async #gather(groupId: string, group: Group): Promise<void> {
    this.#open.set(groupId, group);
    for (let turn = 0; turn < OPEN_TURNS; turn++) await undefined;
    this.#open.delete(groupId);
    await this.#connection.flush(group);
    await this.#inOrder(group, split(group.calls));
  }

  /** One request at a time keeps the calls' order. In an outage the rest go at once, or their waits would add up. */
  async #inOrder(group: Group, batches: Waiting[][]): Promise<void> {
    for (const batch of batches) {
      const calls = batch.filter(({ signal }) => !signal?.aborted);
      const sent = calls.length > 0 && this.#send(group, calls);
      if (!group.unanswered) await sent;
    }
  }

  /** Settles every one of the calls, and never throws. */
  async #send(group: Group, calls: Waiting[]): Promise<void> {
    const { token } = group;
    const head = token ? `"session_token":${writeJson(token)},` : "";
    const joined = calls.length > 1;
    const texts = calls.map(({ text }) => text).join();
    const key = calls[0]?.key ?? randomId();

    // The request is abandoned only with its last caller.
    const controller = new AbortController();
    const leave = () => calls.every(({ signal }) => signal?.aborted) && controller.abort();
    for (const { signal } of calls) signal?.addEventListener("abort", leave);

    let lost = false;
    let again: Waiting[] = [];
    try {
      const answer = await this.#connection.request("POST", joined ? "/v1/authorize/batch" : "/v1/authorize", {
        ...group,
        // Calls that share an id are told apart by their order, so a retry keeps even the calls that were abandoned.
        text: `{${head}${joined ? `"calls":[${texts}]}` : texts.slice(1)}`,
        headers: newAttempt(calls, key),
        repeatable: true,
        expect: (answer) => (joined ? areDecisions(answer.decisions, calls) : isDecision(answer, calls[0]?.consume)),
        onLost: () => (lost = true),
        signal: controller.signal,
      });
      const decisions = joined ? (answer as Decisions).decisions : [answer];
      for (const [index, call] of calls.entries()) {
        const decision = decisions[index] as Decision;
        if (call.consume && decision.outcome === "confirm") this.#keys.set(call.name, key);
        if (joined && decision.reasons.some(({ code }) => OWN_PROBLEMS.includes(code))) again.push(call);
        else call.resolve(decision);
      }
    } catch (error) {
      group.unanswered ||= isLost(error);
      // After a lost answer the calls may be spent, and under a new key each would pass for a replay.
      if (joined && !lost && wasTurnedAway(error)) again = calls;
      else for (const { reject } of calls) reject(error);
    }
    for (const { signal } of calls) signal?.removeEventListener("abort", leave);
    for (const name of this.#keys.keys()) if (this.#keys.size > KEPT_KEYS) this.#keys.delete(name);
    await this.#inOrder(
      group,
      again.map((call) => [call]),
    );
  }
}

/** Cuts calls into batches within the service's limits. One that is too long for any, or has its own key, goes alone. */
function split(calls: Waiting[]): Waiting[][] {
  const batches: Waiting[][] = [];
  let length = 0;
  for (const call of calls) {
    const last = batches.at(-1);
    length += call.text.length;
    if (last && !last[0]?.key && !call.key && last.length < BATCH_CALLS && length <= BATCH_LENGTH) last.push(call);
    else {
      batches.push([call]);
      length = call.text.length;
    }
  }
  return batches;
}

/** Whether the service, or a gateway before it, turned a request away: perhaps for its size, or for one call in it. */
function wasTurnedAway(error: unknown): boolean {
  if (!(error instanceof CountersignError)) return false;
  const { status = 0 } = error;
  return error instanceof Refused || (status >= 400 && status < 500);
}
