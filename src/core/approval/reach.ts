/** What an offer or a grant covers, in the words that every screen uses, and the terms that remember an offer. */
import type { NewResponse, Offer } from "../../../schemas/challenges.ts";
import type { Remember } from "../../../schemas/grants.ts";

type Reach = Pick<Remember, "resources" | "readable">;

/** Part of a sentence. Only `values` came from a user or a model, and each screen quotes them in its own way. */
export interface Clause {
  readonly before: string;
  readonly values: readonly string[];
  readonly after: string;
}

/** Follows "calls on". Empty if the terms cover no resource, or are not limited to any. */
export function clausesOf({ resources = "*", readable = [] }: Reach): Clause[] {
  if (resources === "*") return [];
  const listed = Object.entries(resources).flatMap(([kind, patterns]) =>
    [patterns].flat().map((pattern) => clauseOf(kind, pattern)),
  );
  const read = readable.map((pattern) => ({ ...clauseOf("path", pattern), after: " (reading only)" }));

  const joined = new Map<string, Clause>();
  for (const { before, value, after } of [...listed, ...read]) {
    const values = joined.get(before + after)?.values ?? [];
    joined.set(before + after, { before, values: [...values, value], after });
  }
  return [...joined.values()];
}

function clauseOf(kind: string, pattern: string) {
  const clause = (before: string, value = pattern, after = "") => ({ before, value, after });
  if (pattern === "*" && ["command", "url"].includes(kind)) return clause(kind);
  if (kind === "command") return clause("commands that start with");
  if (kind === "url")
    return /^[^/]+\/\/[^/]+$/.test(pattern) ? clause("any URL at") : clause("url", pattern, " (with any query)");
  const [, folder, stars] = (kind === "path" && /^([^*]*[/\\])(\*\*?)$/.exec(pattern)) || [];
  return folder ? clause(stars === "*" ? "anything directly in" : "anything under", folder) : clause(kind);
}

/** The clauses as one text, with each value written by `quote`. */
export function describeClauses(reach: Reach, quote: (value: string) => string): string {
  const said = clausesOf(reach).map(({ before, values, after }) => `${before} ${values.map(quote).join(", ")}${after}`);
  return said.join("; ") || "no resource";
}

/**
 * The fields of `remember` that stand for an offer. A deny grant makes no difference between reading and writing, so
 * after a no the paths that were only read join the others.
 */
export function termsOf({ scope: _, ...terms }: Offer, verdict: NewResponse["verdict"]): Omit<Offer, "scope"> {
  const { readable, resources = "*", ...rest } = terms;
  if (verdict === "approve" || !readable) return terms;
  if (resources === "*" || resources.path === "*") return { ...rest, resources };
  return { ...rest, resources: { ...resources, path: [...(resources.path ?? []), ...readable] } };
}

export function findOffer(offers: readonly Offer[], scope: string): Offer | undefined {
  return offers.find((offer) => offer.scope === scope);
}
