import { pipeline } from "node:stream/promises";
import { EventQuery } from "../../../schemas/audit.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import { CheckpointQuery } from "../../../schemas/logs.ts";
import { attachRecords, type RecordSource } from "../../audit/attachments.ts";
import { isHeader, readEntry, readHeader, readLines } from "../../audit/entries.ts";
import { Halt } from "../../audit/faults.ts";
import type { Bytes } from "../../audit/lines.ts";
import { type Countersign, type EventPage, type LoggedEvent, type Page, paginate } from "../../client/index.ts";
import { readEvent } from "../../core/audit/stored.ts";
import { writeJson } from "../../lang/json/write.ts";
import { VERIFY_OPTIONS, verify } from "../audit-verify.ts";
import { Failure, failedWith, readArgs, textOptions, withActions } from "../command.ts";
import { readOptions } from "../options.ts";
import { poll, SERVICE_OPTIONS, serviceHelp, withRecords, withService } from "../service.ts";
import { print, printError, printJson, printResult, word } from "../terminal.ts";

export const help = `Usage: countersign audit tail [--follow] [--limit N] [filters]
       countersign audit records [--repeats] [--limit N] [filters]
       countersign audit export [--records] [--log ID]
       countersign audit key
       countersign audit checkpoint [--log ID]
       countersign audit verify FILE --key VKEY [--since CHECKPOINT] [--decisions] [--log ID]

tail prints the latest events. records prints the calls that the policy records, with their arguments, oldest first, as
JSON lines that replay and suggest read; its key needs the role records. export prints the whole log, key its verifier
key, and checkpoint the signed size and root hash of each of its parts. verify checks an export with no server, and
exits with 1 if it finds a fault.

  -f, --follow        Go on printing events as they arrive
  -n, --limit N       How many of the latest to print. If absent, 20 events, or all records
  --subject ID, --session ID, --tool TOOL, --type TYPE, --outcome OUTCOME, --since TIME, --until TIME,
  --rule ID, --would deny|confirm
                      The filters of tail and records
  --repeats           Also print each call's later tries
  --log ID            One log alone, such as 0.0
  --records           Also export the records and their releases. The key needs the role records too
  --decisions         Also decide each recorded call again, and compare
  FILE                An export, or - for standard input
  --key VKEY          A verifier key that you trust, or a file of them. Repeat it for more
  --since CHECKPOINT  A file of checkpoints, webhook messages (one a line) or an earlier export: the log must only
                      have grown since. Repeat it for more
  --json              Print JSON

${serviceHelp("auditor")}`;

const LOG_OPTIONS = { ...SERVICE_OPTIONS, ...textOptions("log") };
const TAIL_OPTIONS = {
  ...LOG_OPTIONS,
  ...textOptions("subject", "session", "tool", "type", "outcome", "would", "rule", "since", "until"),
  follow: { type: "boolean", short: "f" },
  limit: { type: "string", short: "n", default: "20" },
} as const;
const { follow: _, ...FILTER_OPTIONS } = TAIL_OPTIONS;
const RECORDS_OPTIONS = {
  ...FILTER_OPTIONS,
  limit: { type: "string", short: "n" },
  repeats: { type: "boolean" },
} as const;
const EXPORT_OPTIONS = { ...LOG_OPTIONS, records: { type: "boolean" } } as const;
const OPTIONS = { ...RECORDS_OPTIONS, ...EXPORT_OPTIONS, ...TAIL_OPTIONS, ...VERIFY_OPTIONS };

export const run = withActions(OPTIONS, 2, { tail, records, export: exportLogs, key, checkpoint, verify });

async function key(args: string[]): Promise<void> {
  const { values } = readArgs(args, SERVICE_OPTIONS, 1);
  const current = await withService("auditor", values.data, (auditor) => auditor.getAuditKey());
  printResult(values, current, [current.key]);
}

async function checkpoint(args: string[]): Promise<void> {
  const { data, log, json } = readLog(args);
  const items = await withService("auditor", data, async (auditor) => {
    const ids = await logIds(auditor, log);
    return Promise.all(ids.map(async (id) => ({ log: id, checkpoint: await auditor.getCheckpoint(id) })));
  });

  if (json) return printJson({ items });
  for (const { checkpoint } of items) print(...checkpoint.trimEnd().split("\n"));
}

async function logIds(auditor: Countersign, named: string | undefined): Promise<string[]> {
  return named === undefined ? (await auditor.listLogs()).items.map(({ id }) => id) : [named];
}

function readLog(args: string[]) {
  const { values } = readArgs(args, LOG_OPTIONS, 1);
  return { ...values, ...readOptions(CheckpointQuery, { log: ["--log", values.log] }) };
}

const TYPE_WIDTH = "authorization.consumed".length;

/** What a line shows of an event, beside its time and type. `--json` shows all. */
const SHOWN = [
  "subject",
  "verified",
  "tool",
  "call_id",
  "action",
  "resources",
  "approver",
  "verdict",
  "target",
  "would",
  "rules",
  "reasons",
  "shadow",
  "outcome",
] as const;

async function tail(args: string[]): Promise<void> {
  const { data, follow, json, ...filters } = readArgs(args, TAIL_OPTIONS, 1).values;
  const { limit = 0, ...query } = readQuery(filters);
  const show = (event: LoggedEvent) => (json ? printJson(event) : print(eventLine(readEvent(event).event)));

  await withService("auditor", data, async (auditor) => {
    const { events, resume } = await latest((page) => auditor.listEvents({ ...query, ...page }), limit);
    for (const event of events) show(event);
    if (!follow && events.length === 0)
      printError("No event matches. An event reaches the log a few seconds after it happens.");
    if (follow) await followFrom(resume, (cursor) => auditor.listEvents({ ...query, order: "asc", cursor }), show);
  });
}

async function records(args: string[]): Promise<void> {
  const { data, json: _, repeats, ...filters } = readArgs(args, RECORDS_OPTIONS, 1).values;
  const { limit, ...query } = readQuery(filters);
  let count = 0;
  await withRecords(data, async (reader) => {
    const list = (page: EventQuery) => reader.listRecords({ ...query, repeats, ...page });
    const found = limit
      ? (await latest(list, limit)).events
      : paginate((cursor) => list({ cursor, limit: LIMITS.page_items }));
    async function* lines() {
      for await (const record of found) {
        count++;
        yield writeJson(record);
      }
    }
    await printLines(lines());
  });
  if (count === 0)
    printError(
      "No record matches. Calls are recorded once the policy has `record`, and show a few seconds after they happen.",
    );
}

function readQuery(filters: Record<string, string | undefined>): EventQuery {
  const given = Object.entries(filters).map(([name, value]) => [name, [`--${name}`, value]] as const);
  return readOptions(EventQuery, Object.fromEntries(given));
}

/** The last events or records, oldest first. A page can end early, so it may take several. */
async function latest<Item>(
  list: (page: EventQuery) => Promise<Page<Item> & Pick<EventPage, "resume">>,
  limit: number,
) {
  const first = await list({ order: "desc", limit });
  const events = first.items;
  for (let { cursor } = first; cursor !== undefined && events.length < limit; ) {
    const page = await list({ order: "desc", limit: limit - events.length, cursor });
    events.push(...page.items);
    cursor = page.cursor;
  }
  return { events: events.reverse(), resume: first.resume };
}

/** The cursor outlives a restart of the service, so no event is missed or shown twice. Ends when nobody reads. */
function followFrom(
  cursor: string | undefined,
  list: (cursor?: string) => ReturnType<Countersign["listEvents"]>,
  show: (event: LoggedEvent) => void,
): Promise<void> {
  let isRead = true;
  process.stdout.once("error", () => (isRead = false));
  const read = async () => (isRead ? list(cursor) : undefined);
  return poll("no event will be missed", read, async (page) => {
    if (!page) return "stop";
    for (const event of page.items) show(event);
    cursor = page.cursor ?? page.resume;
    return page.cursor === undefined ? "wait" : "read_on";
  });
}

function eventLine(event: LoggedEvent): string {
  const shown = {
    ...event,
    resources: event.resources?.map(({ kind, value }) => value ?? `(an opaque ${kind})`),
    verified: event.verified && "true",
    outcome: event.type.endsWith(`.${event.outcome}`) ? undefined : event.outcome,
  };
  const fields = SHOWN.flatMap((name) => {
    const values = [shown[name] ?? []].flat();
    return values.length === 0 ? [] : `${name}=${values.map(word).join()}`;
  });
  return `${event.time}  ${word(event.type).padEnd(TYPE_WIDTH)}  ${fields.join(" ")}`.trimEnd();
}

const CHARACTERS_PER_WRITE = 64 * 1024;

/** Prints an export. @throws Failure unless all of it arrived. */
async function exportLogs(args: string[]): Promise<void> {
  const { values } = readArgs(args, EXPORT_OPTIONS, 1);
  const { log } = readOptions(CheckpointQuery, { log: ["--log", values.log] });
  const printExport = async (auditor: Countersign) => {
    // A key that may not read records is refused before anything is printed.
    if (values.records) await auditor.listRecordTexts({ limit: 1 });
    const due = new Set(await logIds(auditor, log));
    const lines = wholeExport(await auditor.exportLog({ log }), due);
    await printLines(values.records ? attachRecords(lines, recordSource(auditor)) : lines);
  };
  await (values.records ? withRecords(values.data, printExport) : withService("auditor", values.data, printExport));
}

function recordSource(reader: Countersign): RecordSource {
  const unlessGone = (error: unknown) => (failedWith(error, "not_found") ? undefined : Promise.reject(error));
  return {
    records: (query) => reader.listRecordTexts(query),
    release: (number) => reader.getReleaseDocuments(number).catch(unlessGone),
  };
}

async function printLines(lines: AsyncIterable<string>): Promise<void> {
  // A terminal is shown unseen characters spelled out. A file needs the bytes that were hashed.
  if (process.stdout.isTTY) {
    for await (const line of lines) print(line);
    return;
  }
  await pipeline(lines, joined, process.stdout, { end: false }).catch((error: unknown) => {
    if (!failedWith(error, "EPIPE")) throw error;
  });
}

/** A stream that was cut can end as a whole one does, so each log's entries are counted against its checkpoint. */
async function* wholeExport(bytes: Bytes, due: Set<string>): AsyncGenerator<string> {
  let [log, size, index] = ["", 0, 0];
  try {
    for await (const { text } of readLines(bytes)) {
      if (text === "") continue;
      if (index === size || isHeader(text)) {
        ({ log, size } = readHeader(text).note.claim);
        index = 0;
        due.add(log);
      } else if (++index === size) {
        readEntry(text, size - 1);
        due.delete(log);
      }
      yield text;
    }
  } catch (error) {
    throw cut(error instanceof Halt ? error.message : "The connection was lost.");
  }
  if (due.size > 0) throw cut(`It ended before the end of log ${[...due][0]}.`);
}

async function* joined(lines: AsyncIterable<string>): AsyncGenerator<string> {
  let text = "";
  for await (const line of lines) {
    text += `${line}\n`;
    if (text.length < CHARACTERS_PER_WRITE) continue;
    yield text;
    text = "";
  }
  yield text;
}

function cut(cause: string): Failure {
  return new Failure("export_cut", `The export is not whole. ${cause} Discard it, and export again.`);
}
