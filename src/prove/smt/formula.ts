import { and, equal, FALSE, implies, or, type Sort, type Term, TRUE, term } from "./terms.ts";

/** One member of a collection, which a call has only if `isPresent`. */
export interface Member<T> {
  readonly isPresent: Term;
  readonly item: T;
}

/** A place where the formula allows more than the evaluator may. It matters to a model in which `when` holds. */
export interface Gap {
  readonly when: Term;
  readonly what: string;
}

/** A term that is no longer than this is repeated, and not named. */
const SHORT = 48;

/**
 * The variables that stand for one unknown call, and what is known of them.
 *
 * Soundness rests on one rule: **every real call must satisfy every assumption**. Then a goal that the solver cannot
 * satisfy holds of no real call. What only helps to find an example is a wish, and is never used in a proof.
 */
export class Formula {
  readonly variables: Term[] = [];
  readonly gaps: Gap[] = [];
  /** What a model must meet for a line of `replay` to say it. */
  readonly needs: Term[] = [];
  /** What makes a model likelier to be a real call. */
  readonly wishes: Term[] = [];
  /** The numbers that an example shows, and that should be round. */
  readonly numbers: Term[] = [];

  readonly #lines: string[] = [];
  readonly #made = new Map<string, unknown>();
  readonly #expansions: (() => boolean)[] = [];
  readonly #lastSteps: (() => void)[] = [];

  /** Makes a thing once for each key. Two policies that name a thing alike then share its variables. */
  once<T>(key: string, make: () => T): T {
    if (!this.#made.has(key)) this.#made.set(key, make());
    return this.#made.get(key) as T;
  }

  variable(sort: Sort): Term {
    const name = `v${this.variables.length}`;
    this.variables.push(name);
    this.#lines.push(term("declare-const", name, sort));
    return name;
  }

  /** A whole number from `least` up. */
  counting(least = 0): Term {
    const variable = this.variable("Int");
    this.assume(term(">=", variable, least));
    return variable;
  }

  /** A short name for a term that will be used more than once. */
  define(value: Term, sort: Sort = "Bool"): Term {
    if (value.length <= SHORT) return value;
    return this.once(value, () => {
      const name = `d${this.#lines.length}`;
      this.#lines.push(term("define-fun", name, "()", sort, value));
      return name;
    });
  }

  /** A variable that equals a test, so that a model gives its value. */
  watch(test: Term): Term {
    if (test === TRUE || test === FALSE) return test;
    return this.once(`watch ${test}`, () => {
      const variable = this.variable("Bool");
      this.assume(equal(variable, test));
      return variable;
    });
  }

  assume(fact: Term): void {
    if (fact !== TRUE) this.#lines.push(term("assert", fact));
  }

  /** A test that is not translated, and so may go either way. `what` names it for people, and it counts `when` that holds. */
  guess(key: string, what: string, when: Term = TRUE): Term {
    this.gap(what, when);
    return this.once(`guess ${key}`, () => this.variable("Bool"));
  }

  gap(what: string, when: Term): void {
    if (when !== FALSE) this.gaps.push({ what, when: this.watch(when) });
  }

  /**
   * Whether some member passes a test. Later questions may add members, so the answer is filled in by `finish`. While
   * `mayHide` holds, one that is not among the members may pass.
   */
  some<T>(members: readonly Member<T>[], test: (item: T) => Term, mayHide: () => Term = () => FALSE): Term {
    const variable = this.variable("Bool");
    const passing: Term[] = [];
    this.#expansions.push(() => {
      const added = members.slice(passing.length);
      for (const { isPresent, item } of added) passing.push(and(isPresent, test(item)));
      return added.length > 0;
    });
    this.atLast(() => {
      const found = this.define(or(...passing));
      this.assume(and(implies(found, variable), implies(variable, or(found, mayHide()))));
    });
    return variable;
  }

  /** Runs a step once every question has been put. It must put no new one. */
  atLast(step: () => void): void {
    this.#lastSteps.push(step);
  }

  /** Answers the questions about collections. No other may be put afterwards. */
  finish(): void {
    for (let hasGrown = true; hasGrown; ) {
      hasGrown = false;
      for (const expand of this.#expansions) hasGrown = expand() || hasGrown;
    }
    for (const step of this.#lastSteps.splice(0)) step();
  }

  get script(): string {
    return this.#lines.join("\n");
  }
}
