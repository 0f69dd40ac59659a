import { Classification } from "../../schemas/actions.ts";

/** A level that is not one of the three counts as above them all, and as a limit lets nothing through. */
export function exceeds(level: Classification, limit: Classification): boolean {
  const rank = Classification.options.indexOf(level);
  return rank < 0 || rank > Classification.options.indexOf(limit);
}

export function highest(level: Classification, other: Classification | undefined): Classification {
  if (other === undefined || !exceeds(other, level)) return level;
  return Classification.options.includes(other) ? other : "sensitive";
}
