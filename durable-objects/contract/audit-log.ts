import type { EventOf, EventQuery, LoggedEvent } from "../../schemas/audit.ts";
import type { Log, Proof, ProofQuery } from "../../schemas/logs.ts";
import type { Refusal } from "../../schemas/problems.ts";
import type { Outcome } from "../../schemas/vocabulary.ts";
import type { CallTrail } from "../../src/core/audit/calls.ts";
import type { ChainTail } from "../../src/core/audit/chain.ts";
import type { LogPlace } from "../../src/core/audit/logs.ts";
import type { Home } from "./home.ts";

/** The event of a chain that arrived last. A chain that has forked stays marked, so that a lost answer hides nothing. */
export interface KnownChain extends ChainTail {
  readonly forked: boolean;
}

/** Which log is meant. It comes with every request, since the first one opens the log. */
export interface LogName {
  readonly home: Home;
  readonly place: LogPlace;
}

/** Events of one chain, a line each. `before` is where the chain stands in the sealed log that turned them away. */
export interface EventBatch {
  readonly chain: string;
  readonly lines: string;
  readonly before?: KnownChain | undefined;
}

/** `left` is how many of the batch's last events the log does not hold, because it is sealed. */
export interface Acknowledgement {
  readonly known: KnownChain;
  readonly left: number;
}

export interface Search extends Omit<EventQuery, "cursor" | "log"> {
  readonly limit: number;
  /** The events from this index on or, in descending order, those before it. */
  readonly from: number;
  /** How many characters of entries it may read. It then ends early. */
  readonly room: number;
}

export interface Found {
  readonly items: readonly LoggedEvent[];
  /** The `from` of the search that goes on from this one. */
  readonly next: number;
  /** Nothing else in this log, as it stands, can match. */
  readonly done: boolean;
}

/** Asks for a call's events from the index `from` on. */
export interface Following {
  readonly session: string;
  readonly tool: string;
  readonly trail: CallTrail;
  readonly from: number;
}

export interface Followed extends Found {
  readonly trail: CallTrail;
}

export interface Counted {
  /** For each step, in order. */
  readonly outcomes: Record<Outcome, number>[];
  readonly rules: ReadonlyMap<string, number>;
  /** The release in which each rule last decided. Version 1 did not keep it. */
  readonly releases?: ReadonlyMap<string, number>;
  /** By `deny` or `confirm`, and by `<would> rule <id>` or `<would> reason <code>`. Version 1 did not keep it. */
  readonly would?: ReadonlyMap<string, number>;
}

/** A proof, with the state of the log that is yet to be signed as its checkpoint. */
export type UnsignedProof = Omit<Proof, "log" | "checkpoint"> & { readonly against: Log };

/** The events to erase. `until` has the time of the last, by the clock of the subject's ledger, the tenant's and any other. */
export interface SubjectQuery {
  readonly subject: string;
  readonly address: string;
  readonly until: { readonly ledger: number; readonly tenant: number; readonly others: number };
}

/** How far one request has taken work that may need many. */
export interface Progress {
  readonly isDone: boolean;
  readonly sealed: boolean;
}

export type DropEvent = EventOf<"log.dropped">;

export interface AuditLogApi {
  append(name: LogName, batch: EventBatch): Promise<Acknowledgement | Refusal>;
  state(name: LogName): Promise<Log | Refusal>;
  /** As `state`. From then on the log tells the inbox when it grows. */
  subscribe(name: LogName): Promise<Log | Refusal>;
  search(name: LogName, search: Search): Promise<(Found & { sealed: boolean }) | Refusal>;
  follow(name: LogName, following: Following): Promise<(Followed & { sealed: boolean }) | Refusal>;
  prove(name: LogName, query: ProofQuery): Promise<UnsignedProof | Refusal>;
  countDecisions(since: number, stepMs: number, steps: number): Counted;
  export(start: number, end: number): { text: string; next: number };
  /** Drops the subject's next events, from the index `from` on. */
  erase(name: LogName, query: SubjectQuery, from: number): Promise<(Progress & { next: number }) | Refusal>;
  /** Drops the next entries that are past the retention, once the event that covers them is `noticeMs` old. */
  expire(name: LogName, retention: string, noticeMs: number): Promise<Progress | Refusal>;
  /** Records the event, here or in the first later part that is not sealed. */
  cover(name: LogName, event: DropEvent): Promise<undefined | Refusal>;
  /** For the next part to name in its first entry. Asking opens nothing. */
  finalState(): Log | undefined;
}
