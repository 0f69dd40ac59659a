/** Reads files of recorded calls, and gives each call its session and its time. */
import { createReadStream, statSync } from "node:fs";
import * as v from "valibot";
import type { ToolDeclaration } from "../../../schemas/configuration.ts";
import { RECORDED_FIELDS, RecordedCall, RecordedClaims, RecordedSession } from "../../../schemas/recorded-calls.ts";
import type { Workspace } from "../../../schemas/resources.ts";
import { Scenario } from "../../../schemas/scenario.ts";
import type { CallClaim } from "../../core/assess.ts";
import { readFormat } from "../../core/format.ts";
import { answerOf, type PastCall } from "../../core/player.ts";
import { EXAMPLE_TIME } from "../../core/release/examples.ts";
import { canonicalJson } from "../../lang/json/write.ts";
import { nearest } from "../../lang/nearest.ts";
import { Failure, WrongUse } from "../command.ts";
import { findMcpTool, splitMcpName } from "../hooking/mcp.ts";
import { readFields } from "./formats.ts";
import { FaultyLine, type FileLine } from "./values.ts";

/** A session as its first line opened it. All of its calls hold the same object. */
export interface OpenedSession extends FileLine {
  readonly name: string | undefined;
  readonly claims: Scenario;
}

/** One line, ready to decide. */
export interface Entry extends FileLine, PastCall {
  readonly session: OpenedSession;
}

export interface RecordingOptions {
  /** The field that groups calls into sessions. If it is named, every line must have it. */
  readonly sessionField?: string | undefined;
  /** The time until a line gives one. */
  readonly now?: string | undefined;
  /** The root of a session that has no workspace. */
  readonly workspace?: string | undefined;
  /** The configuration's. They say which tool an MCP name stands for, and whether a workspace matters. */
  readonly tools?: readonly Pick<ToolDeclaration, "name" | "resources">[];
  /** Called for what is read as written, but may not be what was meant. */
  readonly note: (message: string) => void;
}

const CLAIMS = Object.keys(RecordedClaims.entries) as (keyof RecordedClaims)[];
const CALLS_PER_PROGRESS_LINE = 10_000;
const ABSOLUTE = /^(\/|[a-z]:[\\/])/i;
/** Stands in for a root that nothing names. */
const ANY_ROOT = "/workspace";

/**
 * The calls of several files, one file after another. A session may go on from one to the next. `-` is standard input.
 *
 * @throws Failure at the first line that is not a call, or if there is no call.
 */
export async function* readRecordings(paths: readonly string[], options: RecordingOptions): AsyncGenerator<Entry> {
  const root = options.workspace;
  if (root !== undefined && !ABSOLUTE.test(root))
    throw new WrongUse("--workspace must be an absolute path, as the recorded agent saw it.");
  const total = paths.map(sizeOf).reduce((sum, size) => sum + size, 0);
  const earlier = { sessions: new Map(), ids: new Set<string>() };
  let [calls, bytesBefore] = [0, 0];
  for (const path of paths) {
    const bytes = path === "-" ? undefined : createReadStream(path);
    for await (const entry of readCalls(bytes ? path : "stdin", bytes ?? process.stdin, options, earlier)) {
      yield entry;
      if (++calls % CALLS_PER_PROGRESS_LINE > 0) continue;
      const share = Math.floor((100 * (bytesBefore + (bytes?.bytesRead ?? 0))) / total);
      options.note(`Replayed ${calls} calls${Number.isNaN(share) ? "" : ` (${share}%)`}.`);
    }
    bytesBefore += bytes?.bytesRead ?? 0;
  }
  if (calls === 0) throw noCalls(paths.length > 1 ? undefined : paths[0] === "-" ? "stdin" : paths[0]);
}

/** NaN for a pipe, which has no size. */
function sizeOf(path: string): number {
  const stats = path === "-" ? undefined : statSync(path, { throwIfNoEntry: false });
  if (!stats && path !== "-") throw new WrongUse(`There is no file ${path}.`);
  if (stats?.isDirectory()) throw new WrongUse(`${path} is a folder. Name the files of recorded calls in it.`);
  return stats?.isFile() ? stats.size : Number.NaN;
}

function noCalls(file: string | undefined): Failure {
  return new Failure("invalid_calls", file ? `${file} holds no calls.` : "None of these files holds a call.");
}

/** As `readRecordings`, for the bytes of one file. */
export async function* readRecording(file: string, bytes: AsyncIterable<Buffer>, options: RecordingOptions) {
  const earlier = { sessions: new Map(), ids: new Set<string>() };
  yield* readCalls(file, bytes, options, earlier);
  if (earlier.sessions.size === 0) throw noCalls(file);
}

async function* readCalls(
  file: string,
  bytes: AsyncIterable<Buffer>,
  options: RecordingOptions,
  { sessions, ids }: { sessions: Map<string, OpenedSession>; ids: Set<string> },
): AsyncGenerator<Entry> {
  const { sessionField, now: start = EXAMPLE_TIME, tools = [], note } = options;
  const field = sessionField ?? "session";
  const known = [...RECORDED_FIELDS, field];
  const seen = new Set(known);
  const names = new Set<string>(tools.map(({ name }) => name));
  const workspaces = new Workspaces(file, options);
  let now = Date.parse(start);
  /** By subject, since subjects share no state, and `audit records` keeps only each one's own calls in order. */
  const lastTimes = new Map<string | undefined, number>();
  let [disordered, unnamed] = [0, 0];

  for await (const { place, fields, isOwn } of readFields(file, bytes, ids, note)) {
    const { line } = place;
    for (const key of Object.keys(fields).filter((each) => !seen.has(each))) {
      seen.add(key);
      const meant = meantBy(key, known);
      if (meant && !(meant in fields)) note(`${file}:${line}: note: "${key}" is ignored. Did you mean "${meant}"?`);
    }
    const ours = Object.entries(fields).filter(([key]) => RECORDED_FIELDS.includes(key));
    const recorded = read(place, RecordedCall, Object.fromEntries(ours));

    const groupedBy = isOwn ? field : "session";
    const named = Object.hasOwn(fields, groupedBy);
    if (!named && groupedBy === sessionField) throw new FaultyLine(place, `The line has no field "${field}".`);
    const name = named ? String(read(place, RecordedSession, fields[groupedBy], `/${groupedBy}`)) : undefined;

    if (recorded.time !== undefined) now = Date.parse(recorded.time);
    if (!named) unnamed++;

    const mcp = isOwn || names.has(recorded.tool) ? undefined : splitMcpName(recorded.tool);
    const tool = (mcp && findMcpTool(mcp, tools)?.name) ?? recorded.tool;
    // A record is of a real session, which had no workspace if it names none.
    const workspace = () =>
      "decision_id" in fields && !options.workspace ? undefined : workspaces.choose(recorded, isOwn);
    const session = join(sessions, place, name, recorded, workspace);
    workspaces.noteGuess(session.claims.workspace, tool);
    if (isOwn && recorded.time !== undefined) {
      const subject = session.claims.subject?.id;
      if (now < (lastTimes.get(subject) ?? now) && disordered++ === 0)
        note(`${file}:${line}: note: The time goes back. Calls are decided in the file's order, so sort it by time.`);
      lastTimes.set(subject, now);
    }

    const { influence = [], outcome = "succeeded" } = recorded;
    yield { file, line, session, call: { ...callOf(recorded), tool }, influence, now, outcome, ...answerOf(recorded) };
  }

  if (unnamed > 1) {
    const remedy = "Name the field that groups them with --session-field.";
    note(`${file}: note: ${unnamed} calls have no "session", so each subject's are taken as one session. ${remedy}`);
  }
}

/** Gives a workspace to each of a file's sessions that has none, since no relative path could be judged without one. */
class Workspaces {
  readonly #file: string;
  readonly #options: RecordingOptions;
  readonly #toolsWithFiles: ReadonlySet<string>;
  readonly #guesses = new WeakSet<Workspace>();
  #isNoted = false;

  constructor(file: string, options: RecordingOptions) {
    this.#file = file;
    this.#options = options;
    const { tools = [] } = options;
    const withFiles = tools.filter(({ resources }) =>
      resources?.some(({ kind }) => ["path", "command"].includes(kind)),
    );
    this.#toolsWithFiles = new Set(withFiles.map(({ name }) => name));
  }

  choose({ cwd = "" }: RecordedCall, isOwn: boolean): Workspace | undefined {
    const given = this.#options.workspace;
    if (given === undefined && this.#toolsWithFiles.size === 0) return undefined;
    const root = given ?? (ABSOLUTE.test(cwd) ? cwd : ANY_ROOT);
    const workspace: Workspace = { root, style: root.startsWith("/") ? "posix" : "windows" };
    // An agent's own files give the directory that it started in, which the hook takes for the root too.
    if (given === undefined && (isOwn || root !== cwd)) this.#guesses.add(workspace);
    return workspace;
  }

  /** Says once that a workspace was guessed, when a call first depends on it. */
  noteGuess(workspace: Workspace | undefined, tool: string): void {
    if (this.#isNoted || !workspace || !this.#guesses.has(workspace) || !this.#toolsWithFiles.has(tool)) return;
    this.#isNoted = true;
    const taken = `so ${workspace.root} is taken for the root`;
    this.#options.note(`${this.#file}: note: It has no workspace, ${taken}. Name another with --workspace.`);
  }
}

function read<S extends v.GenericSchema>(place: FileLine, format: S, value: unknown, at = ""): v.InferOutput<S> {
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
  place: FileLine,
  name: string | undefined,
  recorded: RecordedCall,
  otherwise: () => Workspace | undefined,
): OpenedSession {
  const subject = typeof recorded.subject === "string" ? { id: recorded.subject } : recorded.subject;
  const key = name === undefined ? `subject ${subject?.id ?? ""}` : `session ${name}`;
  const opened = sessions.get(key);
  if (!opened) {
    const workspace = recorded.workspace ?? otherwise();
    const counters = v.is(Scenario.entries.counters, recorded.counters) ? recorded.counters : undefined;
    const claims = { ...read(place, RecordedClaims, recorded), subject, workspace, ...(counters && { counters }) };
    const session = { name, ...place, claims };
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
  const where = opened.file === place.file ? `line ${opened.line}` : `${opened.file}:${opened.line}`;
  throw new FaultyLine(place, `/${changed} is not what ${where} opened this session with. ${remedy}`);
}

function callOf(recorded: RecordedCall): CallClaim {
  const { tool, arguments: args, arguments_json, facts, provenance, capabilities, cwd, roots } = recorded;
  const proposed = typeof args === "string" ? { arguments_json: args } : { arguments: args, arguments_json };
  return { tool, ...proposed, facts, provenance, capabilities, cwd, roots };
}
