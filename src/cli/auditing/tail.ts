import { setTimeout as sleep } from "node:timers/promises";
import { EventQuery } from "../../../schemas/audit.ts";
import type { Countersign, LoggedEvent } from "../../client/index.ts";
import { readEvent } from "../../core/audit/stored.ts";
import { readArgs } from "../command.ts";
import { readOptions } from "../options.ts";
import { Outage, SERVICE_OPTIONS, withService } from "../service.ts";
import { print, printError, printJson, word } from "../terminal.ts";

export const TAIL_OPTIONS = {
  ...SERVICE_OPTIONS,
  follow: { type: "boolean", short: "f" },
  limit: { type: "string", short: "n", default: "20" },
  log: { type: "string" },
  subject: { type: "string" },
  session: { type: "string" },
  tool: { type: "string" },
  type: { type: "string" },
  outcome: { type: "string" },
  since: { type: "string" },
  until: { type: "string" },
} as const;

const POLL_INTERVAL_MS = 1000;
const TYPE_WIDTH = "authorization.consumed".length;

/** What a line shows of an event, beside its time and type. `--json` shows all. */
const SHOWN = [
  "subject",
  "tool",
  "call_id",
  "action",
  "resources",
  "approver",
  "verdict",
  "target",
  "rules",
  "reasons",
  "outcome",
] as const;

export async function tail(args: string[]): Promise<void> {
  const { data, follow, json, ...filters } = readArgs(args, TAIL_OPTIONS, 1).values;
  const given = Object.entries(filters).map(([name, value]) => [name, [`--${name}`, value]] as const);
  const { limit = 0, ...query } = readOptions(EventQuery, Object.fromEntries(given));
  const show = (event: LoggedEvent) => (json ? printJson(event) : print(eventLine(readEvent(event).event)));

  await withService("auditor", data, async (auditor) => {
    const { events, resume } = await latest(auditor, query, limit);
    for (const event of events) show(event);
    if (follow) await followFrom(resume, auditor, query, show);
    else if (events.length === 0)
      printError("No event matches. An event reaches the log a few seconds after it happens.");
  });
}

/** The last events, oldest first. A page can end early, so it may take several. */
async function latest(auditor: Countersign, query: EventQuery, limit: number) {
  const first = await auditor.listEvents({ ...query, order: "desc", limit });
  const events = first.items;
  for (let { cursor } = first; cursor !== undefined && events.length < limit; ) {
    const page = await auditor.listEvents({ ...query, order: "desc", limit: limit - events.length, cursor });
    events.push(...page.items);
    cursor = page.cursor;
  }
  return { events: events.reverse(), resume: first.resume };
}

/** The cursor outlives a restart of the service, so no event is missed or shown twice. Ends when nobody reads. */
async function followFrom(
  start: string | undefined,
  auditor: Countersign,
  query: EventQuery,
  show: (event: LoggedEvent) => void,
): Promise<void> {
  let cursor = start;
  const outage = new Outage("no event will be missed");
  let isRead = true;
  process.stdout.once("error", () => {
    isRead = false;
  });

  while (isRead) {
    try {
      const page = await auditor.listEvents({ ...query, order: "asc", cursor });
      outage.end();
      for (const event of page.items) show(event);
      cursor = page.cursor ?? page.resume;
      if (page.cursor !== undefined) continue;
    } catch (error) {
      outage.sitOut(error);
    }
    await sleep(POLL_INTERVAL_MS);
  }
}

function eventLine(event: LoggedEvent): string {
  const shown = {
    ...event,
    resources: event.resources?.map(({ kind, value }) => value ?? `(an opaque ${kind})`),
    outcome: event.type.endsWith(`.${event.outcome}`) ? undefined : event.outcome,
  };
  const fields = SHOWN.flatMap((name) => {
    const values = [shown[name] ?? []].flat();
    return values.length === 0 ? [] : `${name}=${values.map(word).join()}`;
  });
  return `${event.time}  ${word(event.type).padEnd(TYPE_WIDTH)}  ${fields.join(" ")}`.trimEnd();
}
