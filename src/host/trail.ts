/** How a call is observed: the host's log, the trail that goes to the service, and spans. */

import {
  type Attributes,
  context,
  isSpanContextValid,
  type Span,
  SpanStatusCode,
  type Tracer,
  trace,
} from "@opentelemetry/api";
import type { ActionRecord } from "../../schemas/actions.ts";
import type { Receipt } from "../../schemas/calls.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { isSlug } from "../../schemas/primitives.ts";
import { CountersignError } from "../client/errors.ts";
import { resourceKind } from "../core/resources/kinds.ts";
import { logResources } from "../core/resources/resource.ts";
import { visible } from "../core/visible.ts";
import type { Action } from "./action.ts";
import { LimitExceeded } from "./errors.ts";
import { derive, type Narrowed, type PolicyListener, type PolicyReport, phaseOf } from "./policy.ts";

/** Every event of a host's own log, with its level. */
const HOST_EVENTS = {
  "tool.invoke": "info",
  "tool.capabilities_override": "info",
  "tool.nested_scope": "info",
  "policy.evaluate": "debug",
  "policy.failed": "error",
  "grant.allow": "info",
  "grant.deny": "info",
  "action.result": "info",
  "tool.outcome": "info",
  "outcome.lost": "error",
} as const;

export type HostEvent = keyof typeof HOST_EVENTS;
type LogFields = Readonly<Record<string, string | readonly string[] | undefined>>;

export type LogRecord = LogFields & {
  readonly time: string;
  readonly level: (typeof HOST_EVENTS)[HostEvent];
  readonly event: HostEvent;
};

/** Where a host's records go, beside the service's chain. */
export interface HostLog {
  /** With `debug`, it also gets each policy's answer. `info`, if absent. */
  readonly level?: "info" | "debug" | undefined;
  write(record: LogRecord): unknown;
}

export interface LogOptions {
  /** `text` for people, or `json` for one object a line. `text`, if absent. */
  format?: "text" | "json" | undefined;
  level?: HostLog["level"];
  /** Takes each line. `console.error`, if absent. */
  print?: ((line: string) => unknown) | undefined;
}

/**
 * A log of lines. Whatever a model wrote stays on its own line, with unseen characters spelt out.
 *
 * @example
 * new ToolHost({ ...options, log: lineLog({ format: "json", level: "debug" }) });
 */
export function lineLog({ format = "text", level, print = console.error }: LogOptions = {}): HostLog {
  return { level, write: (record) => print(visible(format === "json" ? JSON.stringify(record) : asText(record))) };
}

function asText({ time, level, event, ...fields }: LogRecord): string {
  const pairs = Object.entries(fields).flatMap(([name, value]) => {
    if (value === undefined) return [];
    const text = String(value);
    return `${name}=${/^[\w./:,@-]+$/.test(text) ? text : JSON.stringify(text)}`;
  });
  return [time, level.toUpperCase().padEnd(5), event, ...pairs].join(" ");
}

/** An action for which the record has room. */
interface Entry {
  readonly id: string;
  readonly action: Action;
  readonly resource: { kind: string; value?: string | undefined };
}

type Allowed = Extract<ActionRecord, { type: "grant.allow" }>;

/** What one call did: written to the host's log as it happens, and kept to go to the service with the outcome. */
export class Trail {
  readonly records: ActionRecord[] = [];
  readonly #log: HostLog | undefined;
  readonly #about: LogFields;
  #count = 0;
  #characters = 0;

  constructor(log: HostLog | undefined, tool: string, receipt: Receipt) {
    this.#log = log;
    this.#about = { tool, receipt_id: receipt.id };
  }

  /** A log that fails must not turn an effect that has happened into an error. */
  note(event: HostEvent, fields: LogFields): void {
    if (!this.#log) return;
    const record = { time: new Date().toISOString(), level: HOST_EVENTS[event], event, ...this.#about, ...fields };
    try {
      const written = this.#log.write(record);
      if (written instanceof Promise) written.catch(() => {});
    } catch {}
  }

  override(capabilities: readonly string[]): void {
    this.#reserve(capabilities, 0);
    this.records.push({ type: "tool.capabilities_override", capabilities: [...capabilities], outcome: "allow" });
    this.note("tool.capabilities_override", { capabilities });
  }

  nestedScope(tool: string, narrowed: Narrowed): void {
    const { capabilities, outcome } = narrowed;
    this.#reserve(capabilities, tool.length);
    this.records.push({ type: "tool.nested_scope", tool, capabilities: [...capabilities], outcome });
    this.note("tool.nested_scope", { nested_tool: tool, ...narrowed });
  }

  /** Reserves room for an action. One that the service would refuse to record is never decided, and so never runs. */
  open(action: Action): Entry {
    const { name, capabilities } = action;
    const { kind, value } = action.resource;
    if (!isSlug(name) || !isSlug(kind) || typeof value !== "string" || capabilities.length === 0) {
      throw new TypeError("An action needs a name, at least one capability, and a resource with a kind and a value.");
    }
    const { ownLength = "resource_length" } = resourceKind(kind);
    if (value.length > LIMITS[ownLength]) throw new LimitExceeded(`The ${kind}`, ownLength);
    if (!value.isWellFormed())
      throw new CountersignError("invalid_arguments", `The ${kind} holds half of a character.`);
    // Secrets travel in queries and in commands' arguments.
    const [logged] = resourceKind(kind).redact ? logResources(derive(action.resource)) : [{ value }];
    const resource = { kind, value: logged?.value || undefined };
    this.#reserve(capabilities, name.length + kind.length + JSON.stringify(resource.value ?? "").length);
    return { id: String(this.#count), action, resource };
  }

  /** Hears the policies' answers about an action, if there is a log to tell. */
  listenerFor(entry: Entry): PolicyListener | undefined {
    const log = this.#log;
    if (!log) return undefined;
    return (policy, { decision, reason, predicate }, error) => {
      if (error === undefined && log.level !== "debug") return;
      const fields = { ...fieldsOf(entry), phase: phaseOf(policy), policy_name: policy.name };
      if (error === undefined) this.note("policy.evaluate", { ...fields, decision, reason, predicate });
      else this.note("policy.failed", { ...fields, error: codeOf(error) });
    };
  }

  denied(entry: Entry, report: PolicyReport): void {
    this.records.push({ type: "grant.deny", ...recordOf(entry, report) });
    this.#decided("grant.deny", entry, report);
  }

  /** Records a grant before its effect, as failed until the answer is told otherwise. */
  allowed(entry: Entry, report: PolicyReport): (outcome: Allowed["outcome"], error?: unknown) => void {
    const record: Allowed = { type: "grant.allow", ...recordOf(entry, report), outcome: "failed" };
    this.records.push(record);
    this.#decided("grant.allow", entry, report);
    return (outcome, error) => {
      record.outcome = outcome;
      if (!this.#log) return;
      const code = outcome === "failed" ? codeOf(error) : undefined;
      this.note("action.result", { ...fieldsOf(entry), outcome, error: code });
    };
  }

  #decided(event: HostEvent, entry: Entry, { phase, policy, reason }: PolicyReport): void {
    if (this.#log) this.note(event, { ...fieldsOf(entry), phase, policy_name: policy, reason });
  }

  #reserve(capabilities: readonly string[], characters: number): void {
    if (capabilities.length > LIMITS.list_items || !capabilities.every(isSlug)) {
      throw new TypeError("Capabilities must be a list of names, such as fs.read.");
    }
    const total = this.#characters + characters + String(capabilities).length;
    if (this.#count === LIMITS.actions) throw new LimitExceeded("The number of this call's actions", "actions");
    if (total > LIMITS.action_characters) throw new LimitExceeded("What this call touches", "action_characters");
    this.#count++;
    this.#characters = total;
  }
}

function recordOf({ action, resource }: Entry, { phase, policy }: PolicyReport) {
  return { action: action.name, capabilities: [...action.capabilities], resource, phase, policy };
}

function fieldsOf({ id, action, resource }: Entry): LogFields {
  return { grant_id: id, action: action.name, resource_kind: resource.kind, resource: resource.value };
}

/** Runs `work` in a span below `parent`, or else below the application's active one. With no provider registered, OpenTelemetry makes none. */
export async function inSpan<T>(
  tracer: Tracer,
  { name, attributes, parent }: { name: string; attributes: Attributes; parent: Span | undefined },
  work: (span: Span) => Promise<T>,
): Promise<T> {
  // The parent is named, since browsers and Workers may have no context that survives an await.
  const outer = parent ? trace.setSpan(context.active(), parent) : context.active();
  const span = tracer.startSpan(name, { attributes }, outer);
  try {
    return await context.with(trace.setSpan(outer, span), work, undefined, span);
  } catch (error) {
    span.setAttribute("error.type", codeOf(error)).setStatus({ code: SpanStatusCode.ERROR });
    throw error;
  } finally {
    span.end();
  }
}

/** The header by which the service's spans become this one's children. */
export function traceparentOf(span: Span): string | undefined {
  const ids = span.spanContext();
  return isSpanContextValid(ids) ? `00-${ids.traceId}-${ids.spanId}-0${ids.traceFlags & 1}` : undefined;
}

/** All that a log or a span is told of an error. Its message can quote anything. */
export function codeOf(error: unknown): string {
  if (error instanceof CountersignError) return error.code;
  return error instanceof Error ? error.name : "unknown";
}
