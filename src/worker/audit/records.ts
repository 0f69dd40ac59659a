/** One page of records. The log finds their events, and each subject's ledger has the records themselves. */

import type { StoredRecord } from "../../../durable-objects/contract.ts";
import type { EventPage, EventQuery, LoggedEvent } from "../../../schemas/audit.ts";
import { addressOf } from "../../../schemas/ids.ts";
import { isJsonObject } from "../../../schemas/json.ts";
import { timestamp } from "../../../schemas/primitives.ts";
import type { RecordLine, RecordPage, RecordQuery, RecordTextPage } from "../../../schemas/records.ts";
import { placeOfEvent } from "../../core/audit/calls.ts";
import { placeOf } from "../../core/audit/logs.ts";
import type { DecisionRecord } from "../../core/records/record.ts";
import type { DecisionEvent } from "../../core/settle.ts";
import { parseIntact } from "../../lang/json/parse.ts";
import { writeJson } from "../../lang/json/write.ts";
import type { Exchange } from "../http/route.ts";
import { ledgerAt } from "../objects.ts";
import { catchUp } from "./catch-up.ts";
import { findEvents, scan } from "./events.ts";
import { Logs } from "./logs.ts";

/** A page asks this many ledgers at most, and shares this many characters among them. Each may pass its share by a record. */
const PAGE_LEDGERS = 32;
const PAGE_CHARACTERS = 4 * 1024 * 1024;

type LoggedDecision = LoggedEvent & DecisionEvent;

/** A decision's event, with its record. */
interface Found extends StoredRecord {
  readonly event: LoggedDecision;
}

export async function listRecords(request: Exchange, { repeats, ...query }: RecordQuery): Promise<RecordPage> {
  const { items, ...page } = await findRecords(request, query);
  // Among allows alone, the try that an approval let through is all that there is of its call.
  const allowsAlone = query.outcome === "allow" || query.type === "call.allow";
  // A local read has run, even if the service takes it for a later try.
  const isListed = ({ repeat, local }: RecordLine, at: number) =>
    !repeat || local || repeats === "true" || (allowsAlone && items[at]?.event.authorization_id === undefined);
  return { items: items.map(lineOf).filter(isListed), ...page };
}

export async function listRecordTexts(request: Exchange, query: EventQuery): Promise<RecordTextPage> {
  const { items, ...page } = await findRecords(request, query);
  return { items: items.map(({ event: { log, index }, text }) => ({ log, index, text })), ...page };
}

/** The record of the decision at a place in a log, such as `0.0-12`. */
export async function readRecord(request: Exchange, place: string): Promise<RecordLine | undefined> {
  const [log = "", digits] = place.split("-");
  const index = Number(digits);
  const logs = new Logs(request.service, request.caller.head);
  const { events } = await scan(logs, { ...placeOf(log), index }, { log, order: "asc", limit: 1, room: 1 });
  const { found } = await fetchRecords(
    request,
    events.filter((event) => event.index === index),
  );
  return found.map(lineOf)[0];
}

async function findRecords(
  request: Exchange,
  query: EventQuery,
): Promise<Omit<EventPage, "items"> & { items: Found[] }> {
  await catchUp(request, query);
  const logs = new Logs(request.service, request.caller.head);
  const pageOf = await findEvents(logs, { ...query, category: query.category ?? "decision" });
  const { found, through } = await fetchRecords(request, pageOf().items);
  return { ...pageOf(through), items: found };
}

/** The records of the first events, as many as one request can hold. `through` is how many events that covers. */
async function fetchRecords({ service, caller }: Exchange, events: readonly LoggedEvent[]) {
  const byLedger = new Map<string, LoggedDecision[]>();
  for (const event of events.filter(isRecorded)) {
    const address = addressOf(event.decision_id);
    if (!byLedger.has(address) && byLedger.size === PAGE_LEDGERS) break;
    if (!byLedger.get(address)?.push(event)) byLedger.set(address, [event]);
  }

  const fetched = new Map<LoggedEvent, Found | undefined>();
  const ask = async ([address, own]: [string, LoggedDecision[]]) => {
    const keys = own.map(({ time, decision_id }) => ({ time: Date.parse(time), decision: decision_id }));
    const records = await ledgerAt(service, caller, address).readRecords(keys, PAGE_CHARACTERS / byLedger.size);
    for (const [at, event] of own.slice(0, records.length).entries()) {
      const record = records[at];
      fetched.set(event, record && { ...record, event });
    }
  };
  await Promise.all([...byLedger].map(ask));

  const unread = events.findIndex((event) => isRecorded(event) && !fetched.has(event));
  const through = unread < 0 ? events.length : unread;
  return { found: events.slice(0, through).flatMap((event) => fetched.get(event) ?? []), through };
}

function isRecorded(event: LoggedEvent): event is LoggedDecision {
  return event.record !== undefined;
}

function lineOf({ event, text, answer, answeredAt }: Found): RecordLine {
  const { inputs, influence, repeat, withheld } = parseIntact(text) as unknown as DecisionRecord;
  const { tool, arguments: args, arguments_json = "", facts, provenance, capabilities, cwd, roots } = inputs.call;
  const { id, generation, claims } = inputs.session;
  const { subject, intent, mode, interactive, assurance, auth_methods, workspace } = claims;
  const { outcome, would, local, disputed, reasons, rules, shadow, release, decision_id, call_id, delegation } = event;
  // A deny grant is a person's no, given in advance. Without it, `suggest` might take the call for approved.
  const isRefused = reasons.includes("rejected_by_approver") || reasons.includes("denied_by_grant");
  const given = reasons.includes("approved") ? "approved" : isRefused && "rejected";
  return {
    time: event.time,
    // To `replay`, a session has one intent.
    session: generation === 1 ? id : `${id}/${generation}`,
    tool,
    ...(isJsonObject(args)
      ? { arguments: args }
      : { arguments_json: args === undefined ? arguments_json : writeJson(args) }),
    ...{ facts, provenance, capabilities, cwd, roots },
    decision: outcome as RecordLine["decision"],
    ...{ would, local, disputed },
    answer: answer ?? (given || undefined),
    answered_at: answeredAt === undefined ? undefined : timestamp(answeredAt),
    ...{ reasons, rules, shadow, release, decision_id, call_id, delegation, repeat, withheld },
    ...{ subject, intent, mode, interactive, assurance, auth_methods, workspace },
    influence: [...influence],
    session_id: id,
    event: placeOfEvent(event),
  };
}
