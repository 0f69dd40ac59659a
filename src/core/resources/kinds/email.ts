import type { Matcher } from "../matcher.ts";
import { some } from "../verdict.ts";
import { names } from "./name.ts";

// No quotes, comments or lists, and neither `%` nor `!`, with which a relay may route to another domain.
const ADDRESS = /^[\w.#$&'*+/=?^`{|}~-]{1,64}@[A-Za-z0-9-]{1,63}(\.[A-Za-z0-9-]{1,63}){0,126}$/;
const PATTERN = /^(\*\*?|[^\s@,;<>]+@[A-Za-z0-9.*-]+)$/;

/** One bare ASCII address, with its domain in lower case. */
export function readEmail(text: string): string | undefined {
  return ADDRESS.test(text) ? lowerDomain(text) : undefined;
}

function lowerDomain(address: string): string {
  return address.replace(/@.*/, (domain) => domain.toLowerCase());
}

export const emails: Matcher = {
  fault: (pattern) => (PATTERN.test(pattern) ? undefined : "must be one address, such as *@example.com"),
  compile(patterns, manner) {
    const test = names.compile(patterns.map(lowerDomain), manner);
    if (manner === "strict") return test;
    // Most servers deliver `Ada+news` to `ada`.
    return (workspace) =>
      ({ value }) =>
        some([value, value.replace(/\+[^@]*/, "")], (address) => test(workspace)({ value: address, folded: true }));
  },
  extent: (pattern, workspace) => names.extent(lowerDomain(pattern), workspace),
  spell: names.spell,
};
