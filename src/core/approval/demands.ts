/** What a policy demands of those who approve a call, and how two such demands compare. */
import type { Requirement } from "../../../schemas/challenges.ts";
import { type PolicyDecision, requirement } from "../policy/decision.ts";
import type { RuleHead } from "../policy/snapshot.ts";
import { liesWithin } from "./changes.ts";
import { isQuorum } from "./quorum.ts";

/** A requirement without what is particular to one call, and with what only its rule says. */
export interface Demand extends Omit<Requirement, "message" | "show"> {
  readonly per_influence?: true | undefined;
  /** The labels of the values that the approver is shown. */
  readonly show?: string[] | undefined;
}

/** What a confirm rule demands when it fires, or a deny rule when it cannot tell. With no rule, what a mode demands. */
export function demandOf(rule: RuleHead | undefined): Demand {
  if (!rule) return { need: 1 };
  const { message: _, ...terms } = requirement({ rule, value: true });
  const { per_influence, show } = rule.approval ?? {};
  return { ...terms, per_influence: per_influence || undefined, show: show && Object.keys(show) };
}

export function demandsOf({ requirements = [], residual }: PolicyDecision): Demand[] {
  return requirements.map(({ rule: id }) => demandOf(residual.rules.find(({ rule }) => rule.id === id)?.rule));
}

/** Such as "2 of managers or finance, signed". */
export function demandText(demand: Demand): string {
  const { need, from, signed, firm, per_influence, editable, show } = demand;
  const anyone = need === 1 ? "anyone" : `${need} approvers`;
  return [
    from === "subject" ? "the subject" : from ? `${need} of ${from.groups.join(" or ")}` : anyone,
    signed && "signed",
    firm ? "each time" : per_influence && "per influence",
    editable && `may edit ${editable.join(" and ")}`,
    show?.length && `sees ${show.join(" and ")}`,
  ]
    .filter(Boolean)
    .join(", ");
}

/** The ways in which one demand may fall short of another, each with its test. */
const FALLS_SHORT = {
  fewer_people: (was, is) => is.need < was.need,
  other_audience: (was, is) => !isWithinAudience(is, was),
  unsigned: (was, is) => was.signed && !is.signed,
  not_firm: (was, is) => was.firm && !is.firm,
  not_per_influence: (was, is) => was.per_influence && !was.firm && !is.per_influence && !is.firm,
  shows_less: (was, is) => was.show?.some((label) => !is.show?.includes(label)),
} satisfies Record<string, (was: Demand, is: Demand) => unknown>;

export type Weakening = keyof typeof FALLS_SHORT | "unasked" | "more_editable";

export const WEAKENING_TEXT: Readonly<Record<Weakening, string>> = {
  unasked: "nobody is asked",
  fewer_people: "fewer people",
  other_audience: "another audience",
  unsigned: "no signature",
  not_firm: "no longer firm",
  not_per_influence: "no longer per influence",
  shows_less: "less is shown",
  more_editable: "more is editable",
};

/**
 * The ways in which `after` demands less of one call than `before`. It is empty if whatever meets all of `after` would
 * have met all of `before`. Two sets differ if either is weaker than the other. Rules' ids and order do not matter.
 *
 * One person's yes counts toward every requirement that they qualify for, so each old demand needs just one new demand
 * that is as strong. Where none is, it is compared with its own rule's, or else with the nearest.
 */
export function weakenings(before: readonly Demand[], after: readonly Demand[]): Weakening[] {
  if (before.length === 0) return [];
  if (after.length === 0) return ["unasked"];

  // An approver sees the values of all the requirements.
  const show = after.flatMap((demand) => demand.show ?? []);
  const ways = Object.keys(FALLS_SHORT) as (keyof typeof FALLS_SHORT)[];
  const found = before.flatMap((was): Weakening[] => {
    const gaps = after.map((is) => ways.filter((way) => FALLS_SHORT[way](was, { ...is, show })));
    const nearest = gaps.reduce((best, gap) => (gap.length < best.length ? gap : best));
    return nearest.length === 0 ? [] : (gaps[after.findIndex(({ rule }) => rule === was.rule)] ?? nearest);
  });

  const editable = before.flatMap((demand) => demand.editable ?? []);
  const isNew = (pointer: string) => !editable.some((old) => liesWithin(pointer, old));
  if (after.some((demand) => demand.editable?.some(isNew))) found.push("more_editable");
  return [...new Set(found)];
}

/** Whether all who qualify for `inner` qualify for `outer`. */
function isWithinAudience(inner: Demand, outer: Demand): boolean {
  const [{ from: narrow }, { from: wide }] = [inner, outer];
  if (wide === undefined) return !admitsRelayed(inner) && (outer.need === 1 || isQuorum(inner));
  if (wide === "subject") return narrow === "subject";
  return typeof narrow === "object" && narrow.groups.every((group) => wide.groups.includes(group));
}

/** Whether people with no approver key may answer. A relay vouches for a group's members, but cannot sign for them. */
export function admitsRelayed({ from, signed }: Demand): boolean {
  return typeof from === "object" && !signed;
}
