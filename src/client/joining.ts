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

interface Waiting extends RequestOptions {
  /** The call as JSON, written when it was made. */
  text: string;
  consume: boolean | undefined;
  resolve(decision: Decision): void;
  reject(error: unknown): void;
}

/** Calls that can share a request, since they have the same token and trace context. */
interface Group {
  /** The body's members that are not a call's own, each with its comma. */
  head: string;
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

/** In UTF-16 code units. At three bytes each at most, these and a token fit in the service's 4 MiB. */
const BATCH_LENGTH = 1_000_000;

/** Denials in a batch that are errors on the single route. They leave the call as it was. */
const OWN_PROBLEMS: readonly ReasonCode[] = ["invalid_request", "forbidden", "call_id_conflict"];

export class Joiner {
  readonly #connection: Connection;
  readonly #open = new Map<string, Group>();

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** @param token The session's, if it travels in the body. */
  decide(
    token: string | undefined,
    call: object,
    { consume, signal, traceparent }: RequestOptions & { consume?: boolean | undefined },
  ): Promise<Decision> {
    const text = writeJson(call);
    const head = token ? `"session_token":${writeJson(token)},` : "";
    const key = head + traceparent;
    const group = this.#open.get(key) ?? { head, traceparent, calls: [] };
    return unlessAborted(signal, (resolve, reject) => {
      if (group.calls.push({ text, consume, signal, resolve, reject }) === 1) void this.#gather(key, group);
    });
  }

  async #gather(key: string, group: Group): Promise<void> {
    this.#open.set(key, group);
    for (let turn = 0; turn < OPEN_TURNS; turn++) await undefined;
    this.#open.delete(key);
    await this.#connection.flush();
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
    const joined = calls.length > 1;
    const texts = calls.map(({ text }) => text).join();

    // The request is abandoned only with its last caller.
    const controller = new AbortController();
    const leave = () => calls.every(({ signal }) => signal?.aborted) && controller.abort();
    for (const { signal } of calls) signal?.addEventListener("abort", leave);

    let lost = false;
    let again: Waiting[] = [];
    try {
      const answer = await this.#connection.request("POST", joined ? "/v1/authorize/batch" : "/v1/authorize", {
        // A receipt is bound to the key and to its call's place, so a retry keeps even the calls that were abandoned.
        text: `{${group.head}${joined ? `"calls":[${texts}]}` : texts.slice(1)}`,
        headers: newAttempt(calls),
        repeatable: true,
        expect: (answer) => (joined ? areDecisions(answer.decisions, calls) : isDecision(answer, calls[0]?.consume)),
        onLost: () => (lost = true),
        signal: controller.signal,
        traceparent: group.traceparent,
      });
      const decisions = joined ? (answer as Decisions).decisions : [answer];
      for (const [index, call] of calls.entries()) {
        const decision = decisions[index] as Decision;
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
    await this.#inOrder(
      group,
      again.map((call) => [call]),
    );
  }
}

/** Cuts calls into batches within the service's limits. One that is too long for any is left by itself. */
function split(calls: Waiting[]): Waiting[][] {
  const batches: Waiting[][] = [];
  let length = 0;
  for (const call of calls) {
    const last = batches.at(-1);
    length += call.text.length;
    if (last && last.length < BATCH_CALLS && length <= BATCH_LENGTH) last.push(call);
    else {
      batches.push([call]);
      length = call.text.length;
    }
  }
  return batches;
}

/** Whether the service, or a gateway before it, turned a request away: perhaps for its size, or for one call in it. */
function wasTurnedAway(error: unknown): boolean {
  const status = (error instanceof CountersignError && error.status) || 0;
  return error instanceof Refused || (status >= 400 && status < 500);
}
