/** A backlog that also holds a session's local reads. No call is decided before they are recorded, since one may bring a label. */
import type { BacklogAnswer } from "../../schemas/backlog.ts";
import type { Decision } from "../../schemas/calls.ts";
import { LIMITS } from "../../schemas/limits.ts";
import {
  Backlog,
  type BacklogParts,
  type Held,
  MOST_OUTCOMES,
  member,
  type ReadsBacklog,
  type Send,
} from "../client/backlog.ts";
import { isLost } from "../client/connection.ts";
import { CountersignError, Refused } from "../client/errors.ts";
import type { WireCall } from "../client/session.ts";
import { reasonOf } from "../lang/reason.ts";
import type { Leases } from "./leases.ts";

/** With time for the request, a read is reported within a second. */
const READ_WAIT_MS = 500;
/** After the client's own retries have failed. */
const RESEND_MS = 10_000;

export class LocalBacklog extends Backlog implements ReadsBacklog {
  readonly #leases: Leases;
  readonly #reads = new Set<Held>();
  /** The token under which the reads were made. */
  #token = "";

  constructor(parts: BacklogParts, leases: Leases) {
    super(parts);
    this.#leases = leases;
  }

  decide(token: string, call: WireCall, isDryRun: boolean): Decision | undefined {
    if (!this.#isFor(token) || this.#reads.size >= LIMITS.local_reads) return undefined;
    const read = this.#leases.decide(token, call, isDryRun);
    if (read && !isDryRun) {
      this.#token = token;
      this.add(this.#reads, read.text, this.#reads.size < LIMITS.local_reads / 2 ? READ_WAIT_MS : 0);
    }
    return read?.decision;
  }

  stop(token: string): Promise<void> | undefined {
    this.#leases.stop(token);
    return this.flushReads();
  }

  flushReads(): Promise<void> | undefined {
    return this.#reads.size > 0 ? this.flush() : undefined;
  }

  protected override held(): Held[] {
    return [...this.#reads, ...super.held()];
  }

  protected override canSendWith(token: string): boolean {
    return this.#isFor(token) && super.canSendWith(token);
  }

  /** Each request has all the reads, also those that another has, and asks for a new lease. */
  protected override async exchange(token: string, outcomes: readonly Held[], send: Send): Promise<BacklogAnswer> {
    const reads = [...this.#reads];
    if (reads.length === 0 && !this.#leases.wantsLease(token)) return super.exchange(token, outcomes, send);
    const { holds, onAnswer } = this.#leases.ask(token);
    const local = `"local":{${holds ? `"holds":"${holds}",` : ""}${member("reads", reads)}}`;
    try {
      const request = () => super.exchange(token, outcomes, (members) => send([...members, local]));
      const answer = await this.carrying(this.#reads, reads, request);
      onAnswer(answer.local, token);
      return answer;
    } catch (error) {
      if (error instanceof Refused && !isLost(error)) onAnswer(undefined, token);
      throw error;
    }
  }

  /** @throws if reads are left that may still be recorded. */
  protected override async sendAlone(outcomes: Held[]): Promise<void> {
    const [token, reads] = [this.#token, [...this.#reads]];
    const post: Send = (members) => this.parts.post("/v1/local-reads", `{"session_token":"${token}",${members}}`);
    try {
      if (reads.length > 0) await this.exchange(token, outcomes.slice(0, MOST_OUTCOMES), post);
    } catch (error) {
      if (isTemporary(error)) {
        for (const held of this.held()) held.dueAt = Date.now() + RESEND_MS;
        throw error;
      }
      const lost = reads.filter((read) => this.#reads.delete(read)).length;
      if (lost > 0)
        console.error(`Countersign did not record ${lost} of the reads that ran locally. ${reasonOf(error)}`);
    }
    await super.sendAlone(outcomes.filter((held) => this.outcomes.has(held)));
  }

  #isFor(token: string): boolean {
    return this.#reads.size === 0 || this.#token === token;
  }
}

/** Whether the same report may be taken later. The answer may be a gateway's. */
function isTemporary(error: unknown): boolean {
  const { status = 0 } = error instanceof CountersignError ? error : {};
  return isLost(error) || status === 408 || status === 429 || status >= 500;
}
