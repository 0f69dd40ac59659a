import { Classification } from "../../schemas/actions.ts";
import { OutputLabel } from "../../schemas/vocabulary.ts";

/** All that a call has met. It only rises. */
export interface Exposure {
  readonly classification: Classification;
  /** The influence labels of the sessions that its data has passed through. */
  readonly labels: readonly OutputLabel[];
}

export function joined(exposure: Exposure, { classification: level, labels = [] }: Partial<Exposure>): Exposure {
  const classification = highest(exposure.classification, level);
  const all = [...exposure.labels, ...labels, ...(classification === "sensitive" ? ["private"] : [])];
  return { classification, labels: OutputLabel.options.filter((label) => all.includes(label)) };
}

/** A level that is not one of the three counts as above them all. */
export function exceeds(level: Classification, limit: Classification): boolean {
  const rank = Classification.options.indexOf(level);
  return rank < 0 || rank > Classification.options.indexOf(limit);
}

export function highest(level: Classification, other: Classification | undefined): Classification {
  if (other === undefined || !exceeds(other, level)) return level;
  return Classification.options.includes(other) ? other : "sensitive";
}
