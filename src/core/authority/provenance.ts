import type { ProvenanceClaim } from "../../../schemas/calls.ts";
import type { TrustClass } from "../../../schemas/vocabulary.ts";
import { type HostCapabilityBoundary, type Sealed, stage } from "../boundary.ts";
import { type CanonicalRequest, expectRequest, type ProposalAssessmentReference } from "../registry/proposal.ts";

/** Where each argument of one request came from. */
export type Provenance = Sealed<
  "Provenance",
  { assessment: ProposalAssessmentReference; records: readonly { argument: string; trust: TrustClass }[] }
>;

const provenances = stage<Provenance>("Provenance");
export const expectProvenance = provenances.expect;

/** Mechanical steps, which leave no room for anyone to choose a value. Any other step loses the source's trust. */
const SUPPORTED_TRANSFORMATIONS: readonly string[] = ["copy", "trim", "normalize", "parse", "format"];

export function validateProvenance(
  boundary: HostCapabilityBoundary,
  request: CanonicalRequest,
  claims: readonly ProvenanceClaim[],
): Provenance {
  expectRequest(boundary, request);
  const records = claims.map((claim) => ({ argument: claim.argument, trust: classify(claim) }));
  return provenances.seal(boundary, { assessment: request.assessment, records });
}

function classify({ source, verified, transformations = [] }: ProvenanceClaim): TrustClass {
  const intact = verified && transformations.every((step) => SUPPORTED_TRANSFORMATIONS.includes(step));
  return intact && (source === "host" || source === "user") ? source : "untrusted";
}

/**
 * The trust in one argument. It needs a record of itself or of something that contains it, and is no more trusted than
 * any record of itself, its containers or its parts.
 */
export function trustOf({ records }: Provenance, argument: string): TrustClass {
  const related = records.filter(
    (record) => contains(record.argument, argument) || contains(argument, record.argument),
  );
  const covered = related.some((record) => contains(record.argument, argument));
  if (!covered || related.some((record) => record.trust === "untrusted")) return "untrusted";
  return related.every((record) => record.trust === "host") ? "host" : "user";
}

function contains(outer: string, inner: string): boolean {
  return inner === outer || inner.startsWith(`${outer}/`);
}
