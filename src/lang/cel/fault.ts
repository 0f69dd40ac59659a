import { type Limit, type LimitName, limit, pastLimit } from "../../../schemas/limits.ts";
import type { Node } from "./syntax.ts";

export type FaultCode = "missing_field" | "wrong_type" | "too_costly" | "invalid_value";

/**
 * Why an evaluation stopped. It is thrown, but is no `Error`: a rule may meet one for each item of a list, and stack
 * traces would cost more than the rule.
 */
export class Fault {
  readonly code: FaultCode;
  /** Words to follow the part of the expression at fault. They never hold data. */
  readonly words: string;
  node: Node | undefined;
  limit: Limit | undefined;

  constructor(code: FaultCode, words: string, node?: Node) {
    this.code = code;
    this.words = words;
    this.node = node;
  }
}

/** Throws for passing a limit. `what` passed it, where that is not the expression itself. */
export function overLimit(code: FaultCode, name: LimitName, what?: string): never {
  const fault = new Fault(code, what ? `${what} that ${pastLimit(name)}` : pastLimit(name));
  fault.limit = limit(name);
  throw fault;
}

/** Throws for a value of the right type that an operation cannot use. */
export function invalid(words: string): never {
  throw new Fault("invalid_value", words);
}
