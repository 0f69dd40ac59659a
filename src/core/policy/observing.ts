import { timestamp } from "../../../schemas/primitives.ts";
import type { PolicySnapshot } from "./snapshot.ts";

/** A host that has had no answer for this long may have missed a release that enforces. */
const OBSERVING_MS = 24 * 3_600_000;

/** Until when the holder of a live session, cut off from the service, may take it that the policy observes everything. */
export function observingUntil({ observesAll }: PolicySnapshot, expiresAt: number, now: number): string | undefined {
  return observesAll ? timestamp(Math.min(expiresAt, now + OBSERVING_MS)) : undefined;
}
