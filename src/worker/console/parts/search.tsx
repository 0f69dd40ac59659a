/** The form that searches the log. A search that cannot be made comes back as it was typed, with the reason. */
import type { Child } from "hono/jsx";
import * as v from "valibot";
import { EventQuery } from "../../../../schemas/audit.ts";
import { SessionID } from "../../../../schemas/ids.ts";
import { LIMITS } from "../../../../schemas/limits.ts";
import { Timestamp, timestamp } from "../../../../schemas/primitives.ts";
import { Would } from "../../../../schemas/vocabulary.ts";
import { boundsOf, isTimeZone } from "../days.ts";
import { assetOf, field, isRefused, type Visit } from "../visit.ts";
import { Input, More, Notice, Select } from "./blocks.tsx";

/** What is wrong with a field, in the form's own words. */
class BadSearch extends Error {}

export type Searched<Result> =
  | { readonly found: Result; readonly fault?: undefined; readonly status?: undefined }
  | { readonly found?: undefined; readonly fault: string; readonly status: 400 };

const BAD_CURSOR = "This link to older entries is damaged. Press Search to start from the newest.";

/** Runs a search that reads its fields with the functions below, from the page's cursor. */
export async function search<Result>(
  visit: Visit,
  run: (cursor: string | undefined) => Promise<Result>,
): Promise<Searched<Result>> {
  const cursor = field(visit, "cursor");
  try {
    if (!v.is(EventQuery.entries.cursor, cursor)) throw new BadSearch(BAD_CURSOR);
    return { found: await run(cursor) };
  } catch (error) {
    if (error instanceof BadSearch) return { fault: error.message, status: 400 };
    // Every other field has been checked, and only the API knows which logs there are.
    if (cursor && isRefused(error) && "code" in error && ["invalid_request", "not_found"].includes(error.code))
      return { fault: BAD_CURSOR, status: 400 };
    throw error;
  }
}

export function readName(visit: Visit, name: string, label: string): string | undefined {
  const text = field(visit, name);
  if (text === undefined || text.length <= LIMITS.name_length) return text;
  throw new BadSearch(`${label} is too long. No name has more than ${LIMITS.name_length} characters.`);
}

export function readChoice<Choice extends string>(visit: Visit, name: string, label: string, of: readonly Choice[]) {
  const text = field(visit, name);
  const choice = of.find((each) => each === text);
  if (choice === text) return choice;
  throw new BadSearch(`${label} must be one of those in its list.`);
}

/** A session's whole id, or the digits that end it, as in the short form that the console prints. */
export function readSessionId(visit: Visit, name: string): string | undefined {
  const text = field(visit, name)?.toLowerCase();
  if (text === undefined || v.safeParse(SessionID, text).success) return text;
  const [, end] = /^(?:(?:ses_)?(?:…|\.{3})|ses_(?=.{8}$))?([0-9a-f]{8,44})$/.exec(text) ?? [];
  if (end) return end;
  throw new BadSearch("Session must be a whole id that starts with ses_, or a short one such as ses_…1a2b3c4d.");
}

/** The fields that calls and events are both searched by. */
export async function readFilters(visit: Visit) {
  const [subject, tool] = [readName(visit, "subject", "Subject"), readName(visit, "tool", "Tool")];
  const [rule, would] = [readName(visit, "rule", "Rule"), readChoice(visit, "would", "Would", Would.options)];
  return { subject, tool, rule, would, ...readDays(visit), session: await findSession(visit, subject) };
}

async function findSession(visit: Visit, subject: string | undefined): Promise<string | undefined> {
  const id = readSessionId(visit, "session");
  if (id === undefined || id.startsWith("ses_")) return id;
  const { items, cursor } = await visit.api.listSessions({ id, subject });
  if (items.length === 1) return items[0]?.id;
  if (items.length > 1) throw new BadSearch("Several sessions have this short id. Give the whole id.");
  const whose = subject === undefined ? "" : " of this subject";
  throw new BadSearch(
    cursor ? "No recent session has this short id. Give the whole id." : `No session${whose} has this short id.`,
  );
}

/** Both days are included. */
export function readDays(visit: Visit): Pick<EventQuery, "since" | "until"> {
  const zone = field(visit, "zone") ?? "UTC";
  const boundsIn = (name: string, label: string) => {
    const day = field(visit, name);
    if (day === undefined) return [];
    if (!/^[2-8]/.test(day) || !v.is(Timestamp, `${day}T00:00:00Z`))
      throw new BadSearch(`${label} must be a day since the year 2000, such as 2026-01-31.`);
    if (!isTimeZone(zone)) throw new BadSearch("This link's time zone is unknown. Press Search to use your own.");
    return boundsOf(day, zone).map(timestamp);
  };
  const [[since], [, until]] = [boundsIn("from", "From"), boundsIn("to", "To")];
  if (since && until && until <= since) throw new BadSearch("From must not be later than To.");
  return { since, until };
}

export function RuleFilters({ visit }: { visit: Visit }) {
  return (
    <>
      <Input visit={visit} name="rule" label="Rule" />
      <Select visit={visit} name="would" label="Would" of={Would.options} blank="Any" />
    </>
  );
}

export function Days({ visit }: { visit: Visit }) {
  const sent = field(visit, "zone") ?? "UTC";
  const isKept = (field(visit, "from") ?? field(visit, "to")) !== undefined && isTimeZone(sent);
  const zone = isKept ? sent : "UTC";
  return (
    <>
      <label>
        From <input type="date" name="from" value={field(visit, "from")} />
      </label>
      <label>
        To <input type="date" name="to" value={field(visit, "to")} />
      </label>
      <input type="hidden" name="zone" value={zone} data-own-zone={isKept ? undefined : ""} />
      <small class="zone">
        Time zone: <span id="zone">{zone}</span>
      </small>
      <script type="module" src={assetOf(visit.href, "search.js")} />
    </>
  );
}

export function SearchForm(props: { action: string; fault: string | undefined; children: Child }) {
  return (
    <search id="search" class="stack">
      <form class="fields" action={props.action}>
        {props.children}
        <button type="submit">Search</button>
      </form>
      {props.fault && <Notice tone="deny">{props.fault}</Notice>}
    </search>
  );
}

/** The address of this search with some fields changed, from its start unless those give a cursor. */
export function searchWith(visit: Visit, path: string, changed: Record<string, string>): string {
  const kept = [...visit.fields].filter(([name, value]) => value !== "" && name !== "cursor");
  return visit.href(path, { ...Object.fromEntries(kept), ...changed });
}

export function Older({ visit, path, cursor }: { visit: Visit; path: string; cursor: string | undefined }) {
  return <More href={cursor && `${searchWith(visit, path, { cursor })}#search`}>Older</More>;
}
