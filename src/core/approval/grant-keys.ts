/** The keys by which an index finds, among thousands of grants, the few that may bear on a call. */
import type { Grant } from "../../../schemas/grants.ts";
import { answerDigestOf, type BoundCall } from "../policy/residual.ts";
import { NO_DEFINITION } from "../registry/unregistered.ts";
import { resourceKind } from "../resources/kinds.ts";
import { isWellFormed } from "../resources/patterns.ts";
import { type DerivedResource, hasWildcard, isReadable, operandAsPath } from "../resources/resource.ts";

/** Every call looks under this. */
const ANY_CALL = "";

/** A grant is found if it is filed under one key of each list. Any key of a list will do. */
export function keysOfGrant({ resources = "*", readable = [], request_digest, fingerprint }: Grant): string[][] {
  if (request_digest !== undefined && !fingerprint) return [[request_digest]];
  if (resources === "*") return [[ANY_CALL]];
  const lists = [...Object.entries(resources), ["path", readable] as const].flatMap(([kind, patterns]) =>
    patterns === "*" ? [[kind]] : patterns.map((pattern) => keysOfPattern(kind, pattern)),
  );
  return lists.length > 0 ? lists : [[ANY_CALL]];
}

function keysOfPattern(kind: string, pattern: string): string[] {
  const parts = isWellFormed(kind, pattern) ? resourceKind(kind).partsOfPattern(pattern) : [];
  return parts.length > 0 ? parts.map((part) => `${kind}/${part}`) : [kind];
}

/** Undefined if any grant may bear on the call. `asked` are the resources beside its own that a rule asks about. */
export function keysOfCall(
  effect: Grant["effect"],
  call: BoundCall,
  asked: readonly DerivedResource[],
): string[] | undefined {
  // Any allow grant covers a call that touches nothing, and any deny grant may match what is not known.
  const isUnknown = (resource: DerivedResource) => !isReadable(resource) || hasWildcard(resource);
  const meetsAny =
    effect === "allow"
      ? call.resources.length === 0
      : call.definition === NO_DEFINITION || call.resources.some(isUnknown);
  if (meetsAny) return undefined;

  const own = [...call.resources, ...asked].map(operandAsPath).flatMap((resource) => {
    const { kind } = resource;
    const parts = isReadable(resource) ? resourceKind(kind).partsOf(resource) : [];
    return [kind, ...parts.map((part) => `${kind}/${part}`)];
  });
  return [...new Set([ANY_CALL, call.requestDigest, answerDigestOf(call), ...own])];
}
