import { isLiteral, toGlob } from "../../../lang/glob.ts";
import { some } from "../../../lang/kleene.ts";
import { foldCase, type ResourceKind, readOne } from "../kind.ts";
import { names } from "./name.ts";

// No quotes, comments or lists, and neither `%` nor `!`, with which a relay may route to another domain.
const ADDRESS = /^[\w.#$&'*+/=?^`{|}~-]{1,64}@[A-Za-z0-9-]{1,63}(\.[A-Za-z0-9-]{1,63}){0,126}$/;
const PATTERN = /^(\*\*?|[^\s@,;<>]+@[A-Za-z0-9.*-]+)$/;

function lowerDomain(address: string): string {
  return address.replace(/@.*/, (domain) => domain.toLowerCase());
}

/** The name before any `+`, and the domain. */
function partsOfAddress(address: string): string[] {
  return foldCase(address, "generous").split(/(?:\+[^@]*)?@/);
}

/** One bare ASCII address, with its domain in lower case. */
export const emails: ResourceKind = {
  read: readOne((text) => (ADDRESS.test(text) ? lowerDomain(text) : undefined)),
  syntaxFault: (pattern) => (PATTERN.test(pattern) ? undefined : "must be one address, such as *@example.com"),
  compile(patterns, manner) {
    const test = names.compile(patterns.map(lowerDomain), manner);
    if (manner === "strict") return test;
    // Most servers deliver `Ada+news` to `ada`.
    return (workspace) =>
      ({ value }) =>
        some([value, value.replace(/\+[^@]*/, "")], (address) => test(workspace)({ value: address, folded: true }));
  },
  partsOfPattern: (pattern) => partsOfAddress(toGlob(pattern)).filter(isLiteral),
  partsOf: ({ value }) => partsOfAddress(value),
  extent: (pattern, workspace) => names.extent(lowerDomain(pattern), workspace),
  exactPattern: names.exactPattern,
};
