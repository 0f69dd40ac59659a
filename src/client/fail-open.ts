/** The one way in which a tool runs with no receipt. Its host must ask for it, and it is never quiet. */
import { isLost } from "./connection.ts";

/** Whether an error is an outage that came while the policy, as last heard, observed everything. */
export function isObservedOutage(error: unknown, observingUntil: string | undefined): boolean {
  return isLost(error) && observingUntil !== undefined && Date.now() < Date.parse(observingUntil);
}

export function failOpenWarning(tool: string): string {
  return (
    `COUNTERSIGN IS FAILING OPEN: ${JSON.stringify(tool)} runs unchecked and unlogged. ` +
    "The service does not answer, and its policy was only observing."
  );
}
