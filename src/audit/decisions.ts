/** Decides each recorded call again, from its record and its release, and compares that with what the log says. */
import type { StoredEvent } from "../../schemas/audit.ts";
import { addressOf } from "../../schemas/ids.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { milliseconds } from "../../schemas/primitives.ts";
import { ownerOf } from "../core/audit/logs.ts";
import { HostCapabilityBoundary } from "../core/boundary.ts";
import type { digestText } from "../core/digest.ts";
import { keepOf } from "../core/records/capture.ts";
import { deriveDecision } from "../core/records/derive.ts";
import type { DecisionRecord } from "../core/records/record.ts";
import type { ActiveRelease } from "../core/release/release.ts";
import { type DecisionEvent, isDecisionEvent } from "../core/settle.ts";
import { parseIntact } from "../lang/json/parse.ts";
import { canonicalJson } from "../lang/json/write.ts";
import type { Entry } from "./entries.ts";
import type { Fault, Position } from "./faults.ts";
import { RECORD_START } from "./lines.ts";
import { Releases, understands } from "./releases.ts";

/**
 * Why a decision was not derived again.
 *
 * - `not_recorded`: the policy did not record the call.
 * - `expired`: the record's `keep` has passed, by the verifier's clock.
 * - `absent`: the record has not expired, and the export lacks it. Ask why.
 * - `secret`, `size`: the record withholds some of its inputs.
 * - `release`: the export lacks the release or its publication, as one log alone may.
 * - `approval`: it rests on a challenge that opened in an earlier part or before a restore, or was dropped.
 * - `unknown`: only a later version understands its event, record or release.
 */
export type UncheckedCause =
  "not_recorded" | "expired" | "absent" | "secret" | "size" | "release" | "approval" | "unknown";

/** Of the decisions that are not at fault. */
export interface DecisionsReport {
  /** Those that were derived again, and are as the log says. */
  readonly checked: number;
  readonly unchecked: number;
  readonly causes: Partial<Record<UncheckedCause, number>>;
}

type LoggedDecision = StoredEvent & DecisionEvent;
type Finding = Fault | UncheckedCause | "checked";

/** A ledger takes an order only within its head's lease, and the two clocks may differ. */
const LONGEST_DELAY_MS = LIMITS.lease_seconds * 1000 + 60_000;

/** What the record says of the call, and what the release makes of it. */
const ABOUT_CALL = ["delegation", "parent", "tool", "tool_version", "resources"] as const;
const DECIDED = ["type", "shadow", "capabilities", "challenge_id", "authorization_id"] as const;

export class Decisions {
  readonly #boundary = new HostCapabilityBoundary();
  readonly #releases = new Releases(this.#boundary);
  readonly #digest: typeof digestText;
  readonly #counts = new Map<UncheckedCause | "checked", number>();
  /** The record that came since the last entry. */
  #record: string | undefined;
  /** Each open challenge, and whether it is approved. */
  readonly #open = new Map<string | undefined, boolean>();
  /** By chain, the challenge that was used since its last decision. The next decision is the one that used it. */
  readonly #used = new Map<string, { id: string | undefined; wasApproved: boolean | undefined }>();

  /** The chains that have had a gap since their last decision. */
  readonly #gapped = new Set<string>();

  constructor(digest: typeof digestText) {
    this.#digest = digest;
  }

  /** Takes a release's line or a record's. */
  attach(text: string, position: Position): Fault | undefined {
    if (!text.startsWith(RECORD_START)) return this.#releases.add(text, position);
    this.#record = text.slice(RECORD_START.length, -1);
    return undefined;
  }

  /** Takes the first of a chain's events after some that the export lacks. An answer may be among those. */
  noteGap({ chain }: StoredEvent): void {
    this.#gapped.add(chain);
    for (const id of this.#open.keys()) if (addressOf(id ?? "") === ownerOf(chain)) this.#open.delete(id);
  }

  check(entry: Entry, tenant: string): Fault | undefined {
    const [{ event }, record] = [entry, this.#record];
    this.#record = undefined;
    if (record !== undefined && this.#digest(record) !== event.record)
      return wrongRecord("The record in front of this entry is not the one whose digest the entry has.");
    if (!isDecisionEvent(event)) return void this.#follow(event);

    const finding = record === undefined ? this.#withoutRecord(event) : this.#withRecord(event, record, entry, tenant);
    this.#used.delete(event.chain);
    this.#gapped.delete(event.chain);
    if (typeof finding === "object") return finding;
    this.#counts.set(finding, (this.#counts.get(finding) ?? 0) + 1);
    return undefined;
  }

  /** Those that show only once every entry has been read. */
  get lastFaults(): Fault[] {
    return this.#releases.faults;
  }

  get report(): DecisionsReport {
    const { unvouched } = this.#releases;
    const { checked = 0, ...causes } = Object.fromEntries(this.#counts);
    if (unvouched > 0) causes.release = (causes.release ?? 0) + unvouched;
    const unchecked = Object.values(causes).reduce((sum, count) => sum + count, 0);
    return { checked: checked - unvouched, unchecked, causes };
  }

  #withoutRecord(event: LoggedDecision): Finding {
    const release = this.#releases.get(event.release)?.opened;
    if (event.record !== undefined) {
      const keep = release?.policy.document.record?.keep;
      if (!keep) return "release";
      return Date.parse(event.time) + milliseconds(keep) > Date.now() ? "absent" : "expired";
    }
    // An event does not name a tool that is not registered. Nor does the denial of a malformed call, which has no record.
    const isDue = release && keepOf(release, event.tool ?? "") !== undefined;
    if (!isDue || (event.tool === undefined && event.type === "call.deny")) return "not_recorded";
    return { code: "missing_record", message: `Release ${event.release} records this call, but it was not recorded.` };
  }

  #withRecord(event: LoggedDecision, text: string, { unknown }: Entry, tenant: string): Finding {
    const held = this.#releases.get(event.release);
    if (!held) return "release";
    if (!held.opened || unknown.length > 0) return "unknown";
    let finding: Finding;
    try {
      finding = this.#derive(event, parseIntact(text) as unknown as DecisionRecord, held.opened, tenant);
    } catch {
      // Its digest holds, so the service wrote it so. To count it would let any decision go unchecked.
      return wrongRecord("The record is not in its format, so no decision follows from it.");
    }
    if (finding === "checked") held.tally.derived++;
    return finding;
  }

  #derive(event: LoggedDecision, record: DecisionRecord, release: ActiveRelease, tenant: string): Finding {
    if (record.v !== 1) return "unknown";
    const { inputs, state, withheld } = record;
    const { call, session, now } = inputs;
    const isOfEvent =
      same([session.tenant, session.id, session.claims.subject.id], [tenant, event.session, event.subject ?? null]) &&
      call.call_id === event.call_id &&
      Math.abs(Date.parse(event.time) - now) <= LONGEST_DELAY_MS;
    if (!isOfEvent)
      return wrongRecord("The record is of another tenant, subject, session, call or time than its entry.");
    if (withheld === "secret" && !release.registry.definition(call.tool)?.secret?.length)
      return wrongRecord("The record withholds a secret, but its tool declares none.");
    if (withheld) return withheld === "secret" || withheld === "size" ? withheld : "unknown";
    if (!understands(release, call.tool)) return "unknown";

    const derived = state && deriveDecision(this.#boundary, release, inputs, state, event);
    if (!derived) return wrongRecord("No decision follows from the record.");
    return compare(event, derived) ?? this.#checkApproval(event);
  }

  /** The record says that a challenge was approved. The log must say so too. */
  #checkApproval({ chain, reasons, challenge_id, authorization_id }: LoggedDecision): Finding {
    // An authorization that is handed out again spends no approval.
    if (!reasons.includes("approved") || authorization_id !== undefined) return "checked";
    const used = this.#used.get(chain);
    const wasApproved = used && used.id === challenge_id ? used.wasApproved : false;
    if (wasApproved !== false) return wasApproved ? "checked" : "approval";
    if (!used && this.#gapped.has(chain)) return "approval";
    return { code: "wrong_decision", message: "The call was allowed as approved, but the log has no such approval." };
  }

  #follow(event: StoredEvent): void {
    const { type, challenge_id: id } = event;
    if (type === "release.published" || type === "release.activated") this.#releases.notePublication(event);
    else if (type === "challenge.opened" || type === "challenge.approved")
      this.#open.set(id, type !== "challenge.opened");
    // An answer may be among the events that were lost.
    else if (type === "chain.forked") this.#open.clear();
    else if (/^challenge\.(used|rejected|expired|cancelled)$/.test(type)) {
      if (type === "challenge.used") this.#used.set(event.chain, { id, wasApproved: this.#open.get(id) });
      this.#open.delete(id);
    }
  }
}

function compare(logged: LoggedDecision, derived: DecisionEvent): Fault | undefined {
  const [said, due] = [decisionText(logged), decisionText(derived)];
  const release = `release ${logged.release}`;
  if (said !== due) return { code: "wrong_decision", message: `The log says ${said}, but ${release} gives ${due}.` };

  const differs = (field: keyof DecisionEvent) => !same(logged[field] ?? null, derived[field] ?? null);
  const about = ABOUT_CALL.find(differs);
  if (about) return wrongRecord(`The record's call differs from its entry's in ${about}.`);
  const decided = DECIDED.find(differs) ?? (!same(grantsOf(logged), grantsOf(derived)) && "grants");
  return decided
    ? { code: "wrong_decision", message: `The log differs in ${decided} from what ${release} gives.` }
    : undefined;
}

/** As `deny (denied_by_rule: cap)`. */
function decisionText({ outcome, would, reasons, rules }: DecisionEvent): string {
  const why = [reasons, rules].filter(({ length }) => length > 0).map((names) => names.join(", "));
  return `${outcome}${would ? `, would ${would}` : ""} (${why.join(": ")})`;
}

function grantsOf({ grant_id, grant_ids = [] }: DecisionEvent): string[] {
  return [...new Set([grant_id ?? [], grant_ids].flat())].sort();
}

function same(a: unknown, b: unknown): boolean {
  return canonicalJson(a) === canonicalJson(b);
}

function wrongRecord(message: string): Fault {
  return { code: "wrong_record", message };
}
