/** Reads a file of recorded calls, and gives each call its session and its time. */
import type * as v from "valibot";
import { isJsonObject, type JsonObject } from "../../../schemas/json.ts";
import { LIMITS, pastLimit } from "../../../schemas/limits.ts";
import type { CallOutcome } from "../../../schemas/problems.ts";
import { RECORDED_FIELDS, RecordedCall, RecordedClaims, RecordedSession } from "../../../schemas/recorded-calls.ts";
import type { Scenario } from "../../../schemas/scenario.ts";
import type { InfluenceLabel } from "../../../schemas/vocabulary.ts";
import { splitLines } from "../../audit/lines.ts";
import type { CallClaim } from "../../core/assess.ts";
import { readFormat } from "../../core/format.ts";
import { EXAMPLE_TIME } from "../../core/release/examples.ts";
import { parseJson } from "../../lang/json/parse.ts";
import { canonicalJson } from "../../lang/json/write.ts";
import { nearest } from "../../lang/nearest.ts";
import { Failure } from "../command.ts";

/** A session as its first line opened it. All of its calls hold the same object. */
export interface OpenedSession {
  readonly name: string | undefined;
  readonly line: number;
  readonly claims: Scenario;
}

/** One line, ready to decide. */
export interface Entry {
  readonly line: number;
  readonly session: OpenedSession;
  readonly call: CallClaim;
  readonly influence: readonly InfluenceLabel[];
  readonly now: number;
  readonly outcome: CallOutcome;
}

export interface RecordingOptions {
  /** The field that groups calls into sessions. If it is named, every line must have it. */
  readonly sessionField?: string | undefined;
  /** The time until a line gives one. */
  readonly now?: string | undefined;
  /** Hears of what is read as written, but may not be what was meant. */
  readonly note: (message: string) => void;
}

/** Where something is written. Lines count from 1. */
interface Place {
  readonly file: string;
  readonly line: number;
}

/** A line that cannot be replayed. It ends the replay, since each later decision may turn on the ones before. */
class FaultyLine extends Failure {
  constructor({ file, line }: Place, message: string) {
    super("invalid_calls", `${file}:${line}: ${message}`, { details: { file, line } });
  }
}

const UNREADABLE = {
  length: `The line ${pastLimit("call_body_bytes")}. Each call needs a line of its own.`,
  encoding: "This is not UTF-8 text. Save the file as UTF-8.",
};

const BLANK_OR_COMMENT = /^\s*($|#|\/\/)/;
const CLAIMS = Object.keys(RecordedClaims.entries) as (keyof RecordedClaims)[];

/** @throws Failure at the first line that is not a call, or if there is no call. */
export async function* readRecording(
  file: string,
  bytes: AsyncIterable<Buffer>,
  { sessionField, now: start = EXAMPLE_TIME, note }: RecordingOptions,
): AsyncGenerator<Entry> {
  const field = sessionField ?? "session";
  const known = [...RECORDED_FIELDS, field];
  const seen = new Set(known);
  const sessions = new Map<string, OpenedSession>();
  let now = Date.parse(start);
  let [calls, timed, disordered, unnamed] = [0, 0, 0, 0];

  const unreadable = (line: number, cause: keyof typeof UNREADABLE) =>
    new FaultyLine({ file, line }, UNREADABLE[cause]);
  for await (const { line, text } of splitLines(bytes, LIMITS.call_body_bytes, unreadable)) {
    if (BLANK_OR_COMMENT.test(text)) continue;
    const place = { file, line };
    const fields = readFields(place, text);
    for (const key of Object.keys(fields).filter((each) => !seen.has(each))) {
      seen.add(key);
      const meant = meantBy(key, known);
      if (meant && !(meant in fields)) note(`${file}:${line}: note: "${key}" is ignored. Did you mean "${meant}"?`);
    }
    const ours = Object.entries(fields).filter(([key]) => RECORDED_FIELDS.includes(key));
    const recorded = read(place, RecordedCall, Object.fromEntries(ours));

    const named = Object.hasOwn(fields, field);
    if (!named && sessionField !== undefined) throw new FaultyLine(place, `The line has no field "${field}".`);
    const name = named ? String(read(place, RecordedSession, fields[field], `/${field}`)) : undefined;

    const time = recorded.time === undefined ? now : Date.parse(recorded.time);
    if (timed > 0 && time < now && disordered++ === 0) {
      note(`${file}:${line}: note: The time goes back. Calls are decided in the file's order, so sort it by time.`);
    }
    now = time;
    calls++;
    if (recorded.time !== undefined) timed++;
    if (!named) unnamed++;

    const { influence = [], outcome = "succeeded" } = recorded;
    yield { line, session: join(sessions, place, name, recorded), call: callOf(recorded), influence, now, outcome };
  }

  if (calls === 0) throw new Failure("invalid_calls", `${file} holds no calls.`);
  if (unnamed > 1) {
    const remedy = "Name the field that groups them with --session-field.";
    note(`${file}: note: ${unnamed} calls have no "session", so each subject's are taken as one session. ${remedy}`);
  }
}

function readFields(place: Place, text: string): JsonObject {
  if (/^\s*\[\s*($|[{\]])/.test(text)) {
    throw new FaultyLine(place, "This is a JSON array. Put each call on a line of its own, as `jq -c '.[]'` does.");
  }
  const parsed = parseJson(text);
  if (!parsed.ok) {
    const { message, offset } = parsed.error;
    const hint = offset >= text.length ? " The line ends early: a call must be whole on one line." : "";
    throw new FaultyLine(place, `Not strict JSON, at column ${offset + 1}. ${message}${hint}`);
  }
  if (!isJsonObject(parsed.value)) throw new FaultyLine(place, "A call must be an object, with tool and arguments.");
  // Loggers write null for what they do not have.
  return Object.fromEntries(Object.entries(parsed.value).filter(([, value]) => value !== null));
}

function read<S extends v.GenericSchema>(place: Place, format: S, value: unknown, at = ""): v.InferOutput<S> {
  const result = readFormat(format, value);
  if (result.ok) return result.value;
  const [{ path, message }] = result.errors;
  throw new FaultyLine(place, `${at + path || "The call"} ${message}`);
}

/** Fields that logs often have, and what each stands for. Those with nothing are near one of ours only in spelling. */
const USUAL_FIELDS = new Map<string, string | undefined>([
  ["timestamp", "time"],
  ["now", "time"],
  ["session_id", "session"],
  ["subject_id", "subject"],
  ["permission_mode", "mode"],
  ...["model", "type", "name", "id", "code", "role", "note", "line", "content", "version"].map(
    (name) => [name, undefined] as const,
  ),
]);

function meantBy(key: string, known: readonly string[]): string | undefined {
  return USUAL_FIELDS.has(key) ? USUAL_FIELDS.get(key) : nearest(key, known);
}

/** Finds the line's session or opens it. As in the service, a session keeps the claims that it was opened with. */
function join(
  sessions: Map<string, OpenedSession>,
  place: Place,
  name: string | undefined,
  recorded: RecordedCall,
): OpenedSession {
  const subject = typeof recorded.subject === "string" ? { id: recorded.subject } : recorded.subject;
  const key = name === undefined ? `subject ${subject?.id ?? ""}` : `session ${name}`;
  const opened = sessions.get(key);
  if (!opened) {
    const session = { name, line: place.line, claims: { ...read(place, RecordedClaims, recorded), subject } };
    sessions.set(key, session);
    return session;
  }

  // A bare id repeats the subject, whatever groups and attributes the first line gave it.
  const stated = { ...recorded, subject: recorded.subject === opened.claims.subject?.id ? undefined : subject };
  const changed = CLAIMS.find(
    (claim) =>
      stated[claim] !== undefined && canonicalJson(stated[claim]) !== canonicalJson(opened.claims[claim] ?? null),
  );
  if (changed === undefined) return opened;
  const remedy = "Give it there, or name another session here.";
  throw new FaultyLine(place, `/${changed} is not what line ${opened.line} opened this session with. ${remedy}`);
}

function callOf(recorded: RecordedCall): CallClaim {
  const { tool, arguments: args, arguments_json, facts, provenance, capabilities, cwd } = recorded;
  const proposed = typeof args === "string" ? { arguments_json: args } : { arguments: args, arguments_json };
  return { tool, ...proposed, facts, provenance, capabilities, cwd };
}
