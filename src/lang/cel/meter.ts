/** What stops an evaluation: a fault, or running out of steps. */
import { LIMITS, type Limit, type LimitName, limit, pastLimit } from "../../../schemas/limits.ts";
import { type Compiled, compiled } from "../compiled.ts";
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

const CHARACTERS_PER_STEP = 32;

/** Something that is slow to build from a text, and quick to use. */
export interface Recipe<T> {
  readonly name: string;
  build(text: string): T;
  steps(built: T): number;
}

/**
 * Counts one evaluation's steps. The count depends on the expression and its inputs alone, never on a cache.
 *
 * A turn of a loop costs a step for each name, literal and operation in its body, and one more. Work on a list or a map
 * costs one for each item, and about four for each key. Work on a string costs one for each 32 characters: for `matches`
 * times the size of the compiled pattern, and for `lastIndexOf` times the length of what is sought.
 */
export class Meter {
  #left: number = LIMITS.cel_steps;
  #paidFor: Map<string, Compiled> | undefined;

  spend(steps: number): void {
    this.#left -= steps;
    if (this.#left < 0) overLimit("too_costly", "cel_steps");
  }

  /** Pays for reading or writing so many characters. */
  scan(characters: number): void {
    this.spend(Math.floor(characters / CHARACTERS_PER_STEP));
  }

  /** Builds a thing, or finds it built, and pays for it once in each evaluation. */
  prepare<T extends Compiled>(recipe: Recipe<T>, text: string): T {
    this.scan(text.length);
    const key = recipe.name + text;
    this.#paidFor ??= new Map();
    if (this.#paidFor.has(key)) return this.#paidFor.get(key) as T;

    // The first payment comes ahead of the work, so that it also covers a build that fails.
    this.spend(1000 + 20 * text.length);
    const built = compiled(key, () => recipe.build(text));
    this.spend(recipe.steps(built));
    this.#paidFor.set(key, built);
    return built;
  }
}
