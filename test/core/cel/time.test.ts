import { afterEach, describe, expect, it, vi } from "vitest";
import { INVALID, outcome, WRONG_TYPE } from "./evaluate.ts";

afterEach(() => vi.unstubAllEnvs());

describe("time", () => {
  it.each([
    ["now", "2026-03-08T07:30:00Z"],
    ['timestamp("2026-01-31T09:00:00.123456789+05:30")', "2026-01-31T03:30:00.123456789Z"],
    ['timestamp("1969-12-31T23:59:59.5Z")', "1969-12-31T23:59:59.5Z"],
    ['int(timestamp("1969-12-31T23:59:59.5Z"))', -1],
    ["timestamp(86400)", "1970-01-02T00:00:00Z"],
    ['now - duration("7d")', "2026-03-01T07:30:00Z"],
    ['now - timestamp("2026-03-08T08:29:00+01:00")', "60s"],
    ['[duration("1d1h30m"), duration("-1.5s"), duration("0"), -duration("1ms")]', ["91800s", "-1.5s", "0s", "-0.001s"]],
    ['duration("1d") == duration("24h") && duration("1d") > duration("23h")', true],
    ['[duration(".5s"), duration("-1m.25s"), duration("2.s")]', ["0.5s", "-60.25s", "2s"]],
    ['timestamp(now) == now && duration(now - now) == duration("0")', true],
    ['duration("2d").getHours()', 48],
    ["[now.getFullYear(), now.getMonth(), now.getDate(), now.getDayOfMonth(), now.getDayOfWeek()]", [2026, 2, 8, 7, 0]],
    ['[now.getHours("+05:30"), now.getMinutes("Asia/Kathmandu"), now.getDate("Pacific/Honolulu")]', [13, 15, 7]],
  ])("%s", (source, value) => expect(outcome(source)).toEqual(value));

  it.each([
    'timestamp("2026-01-31T09:00:00")',
    'timestamp("2026-01-31")',
    'timestamp("2026-02-30T09:00:00Z")',
    'timestamp("2026-01-31T24:00:00Z")',
    'timestamp("2026-01-31T09:00:00+25:00")',
    'timestamp("9999-12-31T23:59:59Z") + duration("1s")',
    'duration("")',
    'duration("1w")',
    'duration(".s")',
    'duration("99999999d")',
    'now.getHours("Mars/Olympus")',
    'now.getHours("")',
  ])("%s is invalid", (source) => expect(outcome(source)).toEqual(INVALID));

  it("does not order a timestamp against a string", () => {
    expect(outcome('now > "2026-01-01T00:00:00Z"')).toEqual(WRONG_TYPE);
  });

  it.each(["UTC", "America/New_York", "Pacific/Auckland"])("reads the same clocks on a host in %s", (zone) => {
    vi.stubEnv("TZ", zone);
    // New York has just moved its clocks forward, and never shows the 02:30 that Lima does.
    const source =
      '[now.getHours(), now.getHours("America/New_York"), now.getHours("America/Lima"), now.getDayOfYear()]';
    expect(outcome(source)).toEqual([7, 3, 2, 66]);
  });
});
