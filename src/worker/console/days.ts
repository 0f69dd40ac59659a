/** Days as a person means them: in their own time zone. */

const DAY_MS = 86_400_000;

export function isTimeZone(timeZone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat("en", { timeZone }));
  } catch {
    return false;
  }
}

/** The first moment of a day, such as 2026-01-31, and that of the next. */
export function boundsOf(day: string, timeZone: string): [start: number, end: number] {
  const midnight = Date.parse(day);
  return [startOf(midnight, timeZone), startOf(midnight + DAY_MS, timeZone)];
}

/** Clocks may change near midnight, and even skip it. So this tries the offsets on both sides. */
function startOf(midnight: number, timeZone: string): number {
  const starts = [-DAY_MS, DAY_MS].map((shift) => midnight - offsetAt(midnight + shift, timeZone));
  return Math.min(...starts.filter((start) => start + offsetAt(start, timeZone) >= midnight));
}

function offsetAt(time: number, timeZone: string): number {
  const named = new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" }).format(time);
  const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(named) ?? [];
  return (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
}
