import type { Json } from "../../../schemas/json.ts";
import { LIMITS, STORED_LIMITS } from "../../../schemas/limits.ts";
import type { Failure } from "./failure.ts";
import type { SchemaNode } from "./node.ts";
import type { Pattern } from "./pattern.ts";

/** Enforces one keyword, or a few that work together. A check ignores values of a type that it is not about. */
export type Check = (value: Json, run: Run) => Failure | undefined;

/** Keeps a validation within the call stack, and leaves room for eight subschemas at each level of the deepest value. */
const MAX_NESTING = 8 * (STORED_LIMITS.json_depth + 1);

/** Reading a character costs much less than visiting a value. */
const CHARACTERS_PER_STEP = 8;

/** Ends a validation. It is thrown, where a failure is returned, so that `not` cannot turn it into a success. */
export class OutOfSteps extends Error {}

/** One validation, and the work that it may still do. */
export class Run {
  private steps: number = LIMITS.schema_steps;
  private nesting = 0;

  /** The first reason that `value` does not fit `node`, as plain JSON Schema has it. */
  check(node: SchemaNode, value: Json): Failure | undefined {
    if (++this.nesting > MAX_NESTING) throw new OutOfSteps();
    const failed = this.first(node.checks, value);
    this.nesting--;
    return failed;
  }

  fits(node: SchemaNode, value: Json): boolean {
    return this.check(node, value) === undefined;
  }

  /** A reason that `value` cannot fit `node`, if one is plain at a glance. */
  screen(node: SchemaNode, value: Json): Failure | undefined {
    return this.first(node.screens, value) ?? (node.ref && this.screen(node.ref, value));
  }

  /** Pays for the worst case first, since a match cannot be interrupted. */
  matches(pattern: Pattern, text: string): boolean {
    this.spendOnText(pattern.cost(text.length));
    return pattern.test(text);
  }

  spend(steps: number): void {
    this.steps -= steps;
    if (this.steps < 0) throw new OutOfSteps();
  }

  spendOnText(characters: number): void {
    this.spend(Math.ceil(characters / CHARACTERS_PER_STEP));
  }

  private first(checks: readonly Check[], value: Json): Failure | undefined {
    this.spend(1);
    for (const check of checks) {
      const failed = check(value, this);
      if (failed) return failed;
    }
    return undefined;
  }
}
