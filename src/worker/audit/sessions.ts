/** Finds sessions by their openings in the log, since nothing else knows of all subjects or of sessions that have ended. */
import type { ListedSession, SessionQuery } from "../../../schemas/activity.ts";
import type { SessionID } from "../../../schemas/ids.ts";
import { DEFAULTS, LIMITS } from "../../../schemas/limits.ts";
import { queryEvents } from "./events.ts";
import type { Logs } from "./logs.ts";

/** The end of an id has no index, so a page looks for it among this many pages of openings. */
const PAGES_SEARCHED = 10;

export async function findSessions(logs: Logs, query: SessionQuery) {
  const { subject, id = "", limit = DEFAULTS.activity_items } = query;
  const session = id.startsWith("ses_") ? id : undefined;
  const search = { type: "session.opened", subject, session, order: "desc" } as const;
  let { cursor } = query;
  for (let pages = 1; ; pages++) {
    const found = await queryEvents(logs, { ...search, cursor, limit: id ? LIMITS.page_items : limit });
    const items = found.items.flatMap(({ session, subject, time }): Omit<ListedSession, "status">[] =>
      subject && session?.endsWith(id) ? [{ id: session as SessionID, subject, created_at: time }] : [],
    );
    cursor = found.cursor;
    if (items.length > 0 || cursor === undefined || pages === PAGES_SEARCHED) return { items, cursor };
  }
}
