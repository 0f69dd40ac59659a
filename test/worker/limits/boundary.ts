import { expect, vi } from "vitest";
import { LIMITS } from "../../../schemas/limits.ts";

export const times = (length, make) => Array.from({ length }, (_, n) => make(n));

/** A value's JSON, with space after it up to a size. */
export const padded = (value, bytes) => JSON.stringify(value).padEnd(bytes);

/** The text with which `make` gives a value whose JSON has exactly this size. */
export const filling = (make, bytes) => "x".repeat(bytes - JSON.stringify(make("")).length);

/** Lowers a limit that would be slow to reach, until mocks are restored. */
export const lower = (name, value) => vi.spyOn(LIMITS, name, "get").mockReturnValue(value);

/** An answer's refusal, be it a problem or a denial, with the limit that it names. */
function refusalIn({ status, body }) {
  if (status >= 300) return [`${status} ${body.code}`, body.limit];
  return body?.outcome === "deny" ? [`deny ${body.reasons.at(-1).code}`, body.reasons.at(-1).limit] : [];
}

/** Asks at the limit, which must be served, and one past it, which must get `refusal` in the limit's name. */
export async function expectLimit(name, refusal, ask) {
  const value = LIMITS[name];
  const within = await ask(value);
  expect(refusalIn(within), within.text.slice(0, 500)).toEqual([]);

  expect(refusalIn(await ask(value + 1))).toEqual([refusal, { name, value }]);
}

/** The same for a number of things, which `add` makes one at a time. */
export async function expectCount(name, refusal, add, made = 0) {
  await expectLimit(name, refusal, async (count) => {
    while (++made < count) expect(refusalIn(await add(made))).toEqual([]);
    return add(made);
  });
}
