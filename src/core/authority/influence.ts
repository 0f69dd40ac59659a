import type { SessionID } from "../../../schemas/ids.ts";
import { InfluenceLabel } from "../../../schemas/vocabulary.ts";
import { type HostCapabilityBoundary, type Sealed, stage } from "../boundary.ts";

interface InfluenceClaim {
  readonly session: SessionID;
  readonly labels: readonly InfluenceLabel[];
  /** Whether the host attested that it reports everything that reaches the model. */
  readonly complete: boolean;
}

/** What may have shaped a session's proposals, whether or not it shows in their arguments. */
export type Influence = Sealed<"Influence", { session: SessionID; labels: readonly InfluenceLabel[] }>;

const influences = stage<Influence>("Influence");
export const expectInfluence = influences.expect;

export function validateInfluence(boundary: HostCapabilityBoundary, claim: InfluenceClaim): Influence {
  const labels = accumulate(claim.labels, claim.complete ? [] : ["unknown"]);
  return influences.seal(boundary, { session: claim.session, labels });
}

export function influenceOn(
  boundary: HostCapabilityBoundary,
  { id, labels, influenceComplete }: { id: SessionID; labels: readonly InfluenceLabel[]; influenceComplete: boolean },
): Influence {
  return validateInfluence(boundary, { session: id, labels, complete: influenceComplete });
}

/** The labels of both lists, in a fixed order. There is no way to take a label off. */
export function accumulate(had: readonly InfluenceLabel[], added: readonly InfluenceLabel[]): InfluenceLabel[] {
  return InfluenceLabel.options.filter((label) => had.includes(label) || added.includes(label));
}
