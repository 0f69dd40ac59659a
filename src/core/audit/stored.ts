/** Reads events that another version may have written. */
import * as v from "valibot";
import { AuditEvent, EventEnvelope, EventFields, LogEntry, type StoredEvent } from "../../../schemas/audit.ts";

export interface ReadEvent<Event = StoredEvent> {
  /** Without its malformed fields, so that what is left can be used as it is typed. */
  readonly event: Event;
  readonly isKnownType: boolean;
  /** What this version does not know: the type, or `type/field` for each field that is new or holds something new. */
  readonly unknown: readonly string[];
  /** The fields that no version can have written so, since a field is never reused. */
  readonly malformed: readonly string[];
}

const FORMATS = new Map<string, v.GenericSchema>(Object.entries(EventFields.entries));
const COMMON = new Set(Object.keys({ ...EventEnvelope.entries, ...LogEntry.entries }));
const FIELDS_OF_TYPE = new Map<string, object>(
  AuditEvent.options.flatMap(({ entries }) => entries.type.options.map((type) => [type, entries] as const)),
);

/** Takes any object that is an `EventEnvelope`. */
export function readEvent<Event extends StoredEvent>(stored: Event): ReadEvent<Event> {
  const fields = FIELDS_OF_TYPE.get(stored.type);
  const unknown: string[] = fields ? [] : [stored.type];
  const malformed: string[] = [];
  for (const [name, value] of Object.entries(stored)) {
    if (COMMON.has(name) || value === undefined) continue;
    const format = FORMATS.get(name);
    const issues = format && v.safeParse(format, value).issues;
    if (issues && !issues.every(isAddition)) malformed.push(name);
    else if (fields && (issues || !Object.hasOwn(fields, name))) unknown.push(`${stored.type}/${name}`);
  }
  const event = { ...stored };
  for (const name of malformed) delete event[name as keyof Event];
  return { event, isKnownType: fields !== undefined, unknown, malformed };
}

/** A new value of an enumeration, or a new field of an inner object. */
function isAddition({ type, input, expected }: v.BaseIssue<unknown>): boolean {
  return type === "picklist" ? typeof input === "string" : expected === "never";
}
