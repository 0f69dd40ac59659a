/** A character takes at most 3 bytes in UTF-8, so this many always fit a row of 2 MB with room for one more event. */
const ROW_CHARACTERS = 256 * 1024;

/** Splits a run of events into runs that each fit one row. */
export function packRows<T extends { line: string }>(events: readonly T[]): { events: T[]; last: T; lines: string }[] {
  const rows = [];
  let run: T[] = [];
  let size = 0;
  for (const [index, event] of events.entries()) {
    run.push(event);
    size += event.line.length + 1;
    if (size < ROW_CHARACTERS && index < events.length - 1) continue;
    rows.push({ events: run, last: event, lines: run.map(({ line }) => line).join("\n") });
    [run, size] = [[], 0];
  }
  return rows;
}
