import type { ActionRecord } from "../../schemas/actions.ts";
import type { Receipt } from "../../schemas/calls.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { isSlug } from "../../schemas/primitives.ts";
import { CountersignError } from "../client/errors.ts";
import { resourceKind } from "../core/resources/kinds.ts";
import { logResources } from "../core/resources/resource.ts";
import type { Action } from "./action.ts";
import { derive, type Narrowed } from "./envelope.ts";
import { LimitExceeded } from "./errors.ts";
import { type HostEvent, type HostLog, type LogFields, writeLog } from "./log.ts";
import { type PolicyListener, type PolicyReport, phaseOf } from "./pipeline.ts";
import { codeOf } from "./spans.ts";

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

  note(event: HostEvent, fields: LogFields): void {
    if (this.#log) writeLog(this.#log, event, { ...this.#about, ...fields });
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
    if (value.length > LIMITS.resource_length) throw new LimitExceeded(`The ${kind}`, "resource_length");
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
    return (
      log &&
      ((policy, { decision, reason, predicate }, error) => {
        if (error === undefined && log.level !== "debug") return;
        const fields = { ...fieldsOf(entry), phase: phaseOf(policy), policy_name: policy.name };
        if (error === undefined) this.note("policy.evaluate", { ...fields, decision, reason, predicate });
        else this.note("policy.failed", { ...fields, error: codeOf(error) });
      })
    );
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
      this.note("action.result", {
        ...fieldsOf(entry),
        outcome,
        error: outcome === "failed" ? codeOf(error) : undefined,
      });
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
