import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { EventQuery } from "../../../schemas/audit.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import { CheckpointQuery } from "../../../schemas/logs.ts";
import { attachRecords, type RecordSource } from "../../audit/attachments.ts";
import { type Countersign, type EventPage, type LoggedEvent, type Page, paginate } from "../../client/index.ts";
import { readEvent } from "../../core/audit/stored.ts";
import { writeJson } from "../../lang/json/write.ts";
import { ExportProgress, joined, renewCheckpoint, reopenExport, restOfExport } from "../audit-export.ts";
import { VERIFY_OPTIONS, verify } from "../audit-verify.ts";
import { ignoring, readArgs, textOptions, withActions } from "../command.ts";
import { readOptions } from "../options.ts";
import { poll, SERVICE_OPTIONS, serviceHelp, withRecords, withService } from "../service.ts";
import { print, printError, printJson, printResult, word } from "../terminal.ts";

export const help = `Usage: countersign audit tail [--follow] [--limit N] [filters]
       countersign audit records [--repeats] [--limit N] [filters]
       countersign audit export [--records] [--log ID] [--resume FILE]
       countersign audit key
       countersign audit checkpoint [--log ID]
       countersign audit verify FILE --key VKEY [--since CHECKPOINT] [--decisions] [--log ID]

tail prints the latest events. records prints the calls that the policy records, with their arguments, oldest first, as
JSON lines that replay and suggest read; its key needs the role records. export prints the whole log, key its verifier
key, and checkpoint the signed size and root hash of each of its parts. verify checks an export with no server, and
exits with 1 if it finds a fault.

export asks again when its stream breaks, and exits with 1 after a minute without progress. tail --follow waits out a
restart of the service, and neither misses nor repeats an event.

  -f, --follow        Go on printing events as they arrive
  -n, --limit N       How many of the latest to print. If absent, 20 events, or all records
  --subject ID, --session ID, --tool TOOL, --type TYPE, --outcome OUTCOME, --since TIME, --until TIME,
  --rule ID, --approver ID, --key KEY_ID, --would deny|confirm
                      The filters of tail and records. A TIME is in RFC 3339
  --repeats           Also print each call's later tries
  --log ID            One log alone, such as 0.0
  --records           Also export the records and their releases. The key needs the role records too
  --resume FILE       Add to FILE what it lacks of a whole export. It may be cut, empty or absent. Give the same
                      --log and --records each time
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
  ...textOptions("subject", "session", "tool", "type", "outcome", "would", "rule", "approver", "key", "since", "until"),
  follow: { type: "boolean", short: "f" },
  limit: { type: "string", short: "n", default: "20" },
} as const;
const { follow: _, ...FILTER_OPTIONS } = TAIL_OPTIONS;
const RECORDS_OPTIONS = {
  ...FILTER_OPTIONS,
  limit: { type: "string", short: "n" },
  repeats: { type: "boolean" },
} as const;
const EXPORT_OPTIONS = { ...LOG_OPTIONS, ...textOptions("resume"), records: { type: "boolean" } } as const;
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
  "local",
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
    if (!follow && events.length === 0) printError("No event matches. An event can take 30 seconds to reach the log.");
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
    printError("No record matches. Calls are recorded once the policy has `record`, and can take 30 seconds to show.");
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
    local: event.local && (event.disputed ? "disputed" : "true"),
    outcome: event.type.endsWith(`.${event.outcome}`) ? undefined : event.outcome,
  };
  const fields = SHOWN.flatMap((name) => {
    const values = [shown[name] ?? []].flat();
    return values.length === 0 ? [] : `${name}=${values.map(word).join()}`;
  });
  return `${event.time}  ${word(event.type).padEnd(TYPE_WIDTH)}  ${fields.join(" ")}`.trimEnd();
}

/** Prints an export, or adds to a file what it lacks of one. @throws Failure unless all of it arrived. */
async function exportLogs(args: string[]): Promise<void> {
  const { values } = readArgs(args, EXPORT_OPTIONS, 1);
  const { log } = readOptions(CheckpointQuery, { log: ["--log", values.log] });
  const { resume: file, records = false } = values;
  const write = async (auditor: Countersign) => {
    // A key that may not read records is refused before anything is printed.
    if (records) await auditor.listRecordTexts({ limit: 1 });
    const progress = file === undefined ? new ExportProgress() : await reopenExport(file, { log, records });
    if (file !== undefined) await renewCheckpoint(auditor, file, progress);
    const { header } = progress;
    const rest = restOfExport(auditor, log, progress);
    const lines = records ? withAttachments(rest, header, recordSource(auditor)) : rest;
    await (file === undefined ? printLines(lines) : pipeline(lines, joined, createWriteStream(file, { flags: "a" })));
  };
  await (records ? withRecords(values.data, write) : withService("auditor", values.data, write));
}

/** `header` is that of the log in which the lines begin, if it has been written already. */
async function* withAttachments(lines: AsyncIterable<string>, header: string | undefined, source: RecordSource) {
  async function* headed() {
    if (header !== undefined) yield header;
    yield* lines;
  }
  const attached = attachRecords(headed(), source);
  if (header !== undefined) await attached.next();
  yield* attached;
}

function recordSource(reader: Countersign): RecordSource {
  return {
    records: (query) => reader.listRecordTexts(query),
    release: (number) => reader.getReleaseDocuments(number).catch(ignoring("not_found")),
  };
}

async function printLines(lines: AsyncIterable<string>): Promise<void> {
  // A terminal is shown unseen characters spelled out. A file needs the bytes that were hashed.
  if (process.stdout.isTTY) {
    for await (const line of lines) print(line);
    return;
  }
  await pipeline(lines, joined, process.stdout, { end: false }).catch(ignoring("EPIPE"));
}
