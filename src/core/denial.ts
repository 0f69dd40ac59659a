import type { DecisionReason, ReasonCode } from "../../schemas/calls.ts";

/** What a stage returns in place of its value when the call may not go on. */
export interface Denial {
  readonly denied: DecisionReason;
}

export function deny(code: ReasonCode, message: string, more?: Omit<DecisionReason, "code" | "message">): Denial {
  return { denied: { code, ...more, message } };
}

export function isDenial(value: object): value is Denial {
  return (value as Partial<Denial>).denied !== undefined;
}
