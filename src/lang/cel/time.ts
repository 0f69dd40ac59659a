import { invalid, type Meter, type Recipe } from "./meter.ts";

const MILLISECOND = 1_000_000n;
const SECOND = 1000n * MILLISECOND;

/** The units of a duration, in nanoseconds. */
export const UNITS = {
  ns: 1n,
  us: 1000n,
  ms: MILLISECOND,
  s: SECOND,
  m: 60n * SECOND,
  h: 3600n * SECOND,
  d: 86_400n * SECOND,
} as const;

const YEAR_1 = -62_135_596_800n * SECOND;
const YEAR_10000 = 253_402_300_800n * SECOND;
const LONGEST = YEAR_10000 - YEAR_1;

const RFC_3339 = /^(\d{4}-\d\d-\d\d)[Tt](\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(?:[Zz]|([+-]\d\d:\d\d))$/;
const OFFSET = /^([+-])([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?$/;
const DURATION = /^[+-]?(?:(?:\d{1,20}(?:\.\d{0,9})?|\.\d{1,9})(?:ns|us|ms|s|m|h|d)){1,7}$/;
const DURATION_PART = /(\d*)(?:\.(\d*))?([a-z]+)/g;

/** An instant, in nanoseconds since 1970. */
export class Timestamp {
  readonly nanoseconds: bigint;

  constructor(nanoseconds: bigint) {
    if (nanoseconds < YEAR_1 || nanoseconds >= YEAR_10000) invalid("is outside the years 1 to 9999");
    this.nanoseconds = nanoseconds;
  }

  static fromMilliseconds(epochMs: number): Timestamp {
    return new Timestamp(BigInt(Math.round(epochMs)) * MILLISECOND);
  }

  static parse(text: string): Timestamp {
    const [, date, time, fraction = "", offset = "+00:00"] = RFC_3339.exec(text) ?? [];
    const written = `${date}T${time}.000Z`;
    const clock = new Date(written);
    const offsetMs = parseOffset(offset);
    // `Date` rolls 30 February over into March, which writing it out again reveals.
    if (clock.toJSON() !== written || offsetMs === undefined) {
      invalid("needs an RFC 3339 time with an offset, such as 2026-01-31T09:00:00Z");
    }
    return new Timestamp(BigInt(clock.getTime() - offsetMs) * MILLISECOND + BigInt(fraction.padEnd(9, "0")));
  }

  /** The whole units since 1970, rounded down. */
  count(unit: bigint): number {
    return Number((this.nanoseconds - YEAR_1) / unit + YEAR_1 / unit);
  }

  /** A date whose UTC fields are what clocks show at this instant, in an IANA zone or at an offset such as `+05:30`. */
  wallClock(zone: string, meter: Meter): Date {
    const epochMs = this.count(MILLISECOND);
    return new Date(epochMs + (zone === "UTC" ? 0 : (parseOffset(zone) ?? zoneOffset(zone, epochMs, meter))));
  }

  toString(): string {
    const seconds = new Date(this.count(MILLISECOND)).toISOString().slice(0, 19);
    return `${seconds}${fractionOfSecond(this.nanoseconds - YEAR_1)}Z`;
  }
}

/** A length of time, which may be negative. */
export class Duration {
  readonly nanoseconds: bigint;

  constructor(nanoseconds: bigint) {
    if (nanoseconds < -LONGEST || nanoseconds > LONGEST) invalid("is longer than 9,999 years");
    this.nanoseconds = nanoseconds;
  }

  static parse(text: string): Duration {
    if (text !== "0" && !DURATION.test(text)) invalid("needs a duration such as 90s, 1h30m or 7d");
    let total = 0n;
    for (const [, whole, fraction = "", unit] of text.matchAll(DURATION_PART)) {
      total += (BigInt(whole + fraction) * UNITS[unit as keyof typeof UNITS]) / 10n ** BigInt(fraction.length);
    }
    return new Duration(text.startsWith("-") ? -total : total);
  }

  toString(): string {
    const length = this.nanoseconds < 0n ? -this.nanoseconds : this.nanoseconds;
    return `${this.nanoseconds < 0n ? "-" : ""}${length / SECOND}${fractionOfSecond(length)}s`;
  }
}

/** CEL's accessors of a timestamp, over its wall clock. All but `getDate` and `getFullYear` count from zero. */
export const CALENDAR: Readonly<Record<string, (clock: Date) => number>> = {
  getFullYear: (clock) => clock.getUTCFullYear(),
  getMonth: (clock) => clock.getUTCMonth(),
  getDate: (clock) => clock.getUTCDate(),
  getDayOfMonth: (clock) => clock.getUTCDate() - 1,
  getDayOfWeek: (clock) => clock.getUTCDay(),
  getDayOfYear: (clock) => (clock.getTime() - new Date(clock).setUTCMonth(0, 1)) / 86_400_000,
  getHours: (clock) => clock.getUTCHours(),
  getMinutes: (clock) => clock.getUTCMinutes(),
  getSeconds: (clock) => clock.getUTCSeconds(),
  getMilliseconds: (clock) => clock.getUTCMilliseconds(),
};

const ZONE: Recipe<Intl.DateTimeFormat> = {
  name: "zone:",
  build(timeZone) {
    try {
      return new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
    } catch {
      return invalid("needs a time zone such as Europe/Paris or +05:30");
    }
  },
  steps: () => 1000,
};

function zoneOffset(zone: string, epochMs: number, meter: Meter): number {
  meter.spend(50);
  const [, offset] = meter.prepare(ZONE, zone).format(epochMs).split("GMT");
  return parseOffset(offset || "+00:00") ?? invalid("needs a time zone whose offset is known");
}

function parseOffset(text: string): number | undefined {
  const [, sign, hours, minutes, seconds = 0] = OFFSET.exec(text) ?? [];
  if (sign === undefined) return undefined;
  return (sign === "-" ? -1000 : 1000) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
}

function fractionOfSecond(nanoseconds: bigint): string {
  return `.${String(nanoseconds % SECOND).padStart(9, "0")}`.replace(/\.?0*$/, "");
}
