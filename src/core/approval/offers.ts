/** The ways to remember a yes that lie between the exact request and the whole tool. */
import type { Offer } from "../../../schemas/challenges.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import type { Resource } from "../../../schemas/resources.ts";
import { canonicalJson } from "../../lang/json/write.ts";
import type { BoundCall } from "../policy/residual.ts";
import { styleOf } from "../resources/kinds/path.ts";
import { resourceKind } from "../resources/kinds.ts";
import { exactPatterns, patternFault } from "../resources/patterns.ts";
import {
  type DerivedResource,
  hasAnalysis,
  isRead,
  isReadable,
  operandAsPath,
  showResources,
} from "../resources/resource.ts";
import type { Uncovered } from "./coverage.ts";

/** Patterns by kind, and those of paths that may only be read. */
type Patterns = { resources: Record<string, string[]>; readable?: string[] | undefined };

/** What a challenge keeps while it is open, to make its offers and to mark what asks. */
export interface Offered {
  /** The narrowest patterns that cover the call. */
  readonly patterns?: Patterns["resources"] | undefined;
  readonly readable?: Patterns["readable"];
  readonly similar?: Omit<Offer, "scope"> | undefined;
  readonly asking?: Resource[] | undefined;
}

/** A mark only points at a part of the call, which is shown whole elsewhere. */
const MARKS = 32;
export const MARK_LENGTH = 256;

export function offeredFor(call: BoundCall, { asked, all }: Uncovered): Offered {
  // A tool that can also write must not be allowed to write where it was only seen to read.
  const mayWrite = call.resources.some(({ kind, access }) => kind === "command" || access === "write");
  const similar = similarTo(all.map(operandAsPath), (each) => mayWrite && isRead(each), call);
  if (!hasAnalysis(call.resources)) return { patterns: exactly(call.resources, [])?.resources, similar };

  const targets = call.resources.flatMap(({ analysis }) => analysis?.targets ?? []);
  const touched = [...call.resources, ...targets, ...asked.filter(({ kind }) => kind === "operand").map(operandAsPath)];
  const exact = exactly(
    touched.filter((each) => !isRead(each)),
    touched.filter(isRead),
  );
  const asking = showResources(asked.map(operandAsPath))
    .slice(0, MARKS)
    .map((each) => ({ ...each, value: each.value?.slice(0, MARK_LENGTH).toWellFormed() }));
  return {
    patterns: exact?.resources,
    readable: exact?.readable,
    similar,
    asking: asking.length > 0 ? asking : undefined,
  };
}

function exactly(touched: readonly DerivedResource[], read: readonly DerivedResource[]): Patterns | undefined {
  const [resources, reads] = [exactPatterns(touched), exactPatterns(read)];
  return touched.length > 0 && resources && reads ? fitting({ resources, readable: reads.path }) : undefined;
}

/** Wider patterns for each resource that has any. The others are left to ask again. */
function similarTo(
  uncovered: readonly DerivedResource[],
  onlyReads: (each: DerivedResource) => boolean,
  call: BoundCall,
) {
  const [resources, readable, anyCode] = [new Map<string, Set<string>>(), new Set<string>(), new Set<string>()];
  const widened = (resource: DerivedResource, isTarget: boolean) => {
    const { similarPattern } = resourceKind(resource.kind);
    const pattern = isReadable(resource) ? similarPattern?.(resource, styleOf(call.workspace), isTarget) : undefined;
    return pattern !== undefined && patternFault(resource.kind, pattern) === undefined ? pattern : undefined;
  };

  for (const resource of uncovered) {
    const { targets = [], runsAnyCode } = resource.analysis ?? {};
    const parts = [resource, ...targets].map((each) => ({ each, pattern: widened(each, each !== resource) }));
    if (parts.some(({ pattern }) => pattern === undefined)) continue;
    for (const { each, pattern = "" } of parts) {
      if (onlyReads(each)) readable.add(pattern);
      else resources.set(each.kind, (resources.get(each.kind) ?? new Set<string>()).add(pattern));
    }
    if (runsAnyCode) anyCode.add(parts[0]?.pattern ?? "");
  }
  if (resources.size + readable.size === 0) return undefined;
  const note = `It covers any code that is given to ${[...anyCode].join(" or ")}.`.slice(0, LIMITS.message_length);
  return fitting({
    resources: Object.fromEntries(Array.from(resources, ([kind, patterns]) => [kind, [...patterns]])),
    readable: readable.size > 0 ? [...readable] : undefined,
    note: anyCode.size > 0 ? note.toWellFormed() : undefined,
  });
}

/** Nothing, unless a grant could hold them. */
function fitting<Terms extends Patterns>(terms: Terms): Terms | undefined {
  const lists = [...Object.values(terms.resources), terms.readable ?? []];
  if (lists.some(({ length }) => length > LIMITS.list_items)) return undefined;
  return canonicalJson(terms).length <= LIMITS.grant_bytes / 4 ? terms : undefined;
}
