/**
 * What one request did, noted as plain data while it runs. Log lines and spans are made of it afterwards, so neither
 * can delay or fail a call. Nothing that a caller wrote may be noted: only ids, codes and names from the registry.
 */

import type { DecisionReason } from "../../../schemas/calls.ts";
import type { AuthorizationID, DecisionID, ReceiptID } from "../../../schemas/ids.ts";
import type { Refusal } from "../../../schemas/problems.ts";
import type { Outcome } from "../../../schemas/vocabulary.ts";
import { randomHex } from "../../platform/random.ts";

export type StageName = "authenticate" | "parse" | "verify" | "release" | "assess" | "digest" | "ledger" | "sign";

export interface Stage {
  readonly name: StageName;
  readonly startedAt: number;
  readonly endedAt: number;
  /** The request ended here, with a problem. */
  readonly interrupted: boolean;
}

/** All that may be said about a request or a call, under the names that log lines and spans use. */
export type Notes = {
  readonly tenant?: string;
  /** The registry's name for it. Any other is only the model's text. */
  readonly tool?: string | undefined;
  readonly outcome?: Outcome;
  readonly reasons?: readonly DecisionReason["code"][];
  readonly rules?: readonly string[];
  readonly release?: number;
  readonly decision_id?: DecisionID;
  readonly authorization_id?: AuthorizationID | undefined;
  readonly receipt_id?: ReceiptID | undefined;
  readonly problem?: Refusal["refused"];
};

/** The caller's span, from its `traceparent`. Its `tracestate` is the caller's own text, and is not copied into spans. */
export interface Parent {
  readonly traceId: string;
  readonly spanId: string;
  readonly sampled: boolean;
}

/** A request that has been answered. */
export interface FinishedTrace {
  readonly id: string;
  readonly parent: Parent | undefined;
  readonly method: string;
  /** The template, such as `/v1/sessions/{id}`. Absent if no route has the path. */
  readonly route: string | undefined;
  readonly status: number;
  readonly startedAt: number;
  readonly endedAt: number;
  readonly notes: Notes;
  readonly stages: readonly Stage[];
  readonly decisions: readonly Notes[];
}

const METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

/** A request under way. Its stages follow one another, and never nest. */
export class Trace {
  readonly id: string;
  readonly #request: Pick<FinishedTrace, "parent" | "method" | "route" | "startedAt">;
  readonly #notes: Notes = {};
  readonly #stages: Stage[] = [];
  readonly #decisions: Notes[] = [];
  #current: Pick<Stage, "name" | "startedAt"> | undefined;

  constructor(method: string, route: string | undefined, parent: Parent | undefined) {
    this.id = parent?.traceId ?? randomHex(32);
    this.#request = { parent, method: METHODS.includes(method) ? method : "_OTHER", route, startedAt: Date.now() };
  }

  /** Ends the stage that is under way, and begins the next. */
  enter(name: StageName): void {
    this.leave();
    this.#current = { name, startedAt: Date.now() };
  }

  leave(interrupted = false): void {
    if (this.#current) this.#stages.push({ ...this.#current, endedAt: Date.now(), interrupted });
    this.#current = undefined;
  }

  note(notes: Notes): void {
    Object.assign(this.#notes, notes);
  }

  decided(call: Notes): void {
    this.#decisions.push(call);
  }

  /** A copy, since work that outlives the response may go on taking notes. */
  finish(status: number): FinishedTrace {
    this.leave(this.#notes.problem !== undefined);
    return {
      ...this.#request,
      id: this.id,
      status,
      endedAt: Date.now(),
      notes: { ...this.#notes },
      stages: [...this.#stages],
      decisions: [...this.#decisions],
    };
  }
}

/** A policy can fire thousands of rules on one call. */
const RULES_NOTED = 16;

/** Reasons without their messages and paths. */
export function noteReasons(reasons: readonly DecisionReason[]): Notes {
  const codes = new Set(reasons.map(({ code }) => code));
  const rules = new Set(reasons.flatMap(({ rule }) => rule ?? []));
  return { reasons: [...codes], rules: [...rules].slice(0, RULES_NOTED) };
}

const TRACEPARENT = /^(?!ff)([\da-f]{2})-(?!0{32})([\da-f]{32})-(?!0{16})([\da-f]{16})-([\da-f]{2})(-.*)?$/;

/** Reads W3C Trace Context here, since log lines carry its id even where OpenTelemetry is not loaded. */
export function readTraceparent(header: string | null): Parent | undefined {
  const [, version, traceId, spanId, flags = "", more] = TRACEPARENT.exec(header ?? "") ?? [];
  // Only a later version may add fields.
  if (!traceId || !spanId || (version === "00" && more)) return undefined;
  return { traceId, spanId, sampled: (Number.parseInt(flags, 16) & 1) === 1 };
}
