import type { Formula, Member } from "../smt/formula.ts";
import type { Model } from "../smt/model.ts";
import { FALSE, type Term, term } from "../smt/terms.ts";

/** The most items of a list that get variables of their own. Loops within loops could ask for more without end. */
export const MOST_MEMBERS = 16;

/**
 * A collection of any size, such as a list or what a shell line touches.
 *
 * To say whether some member passes a test takes just one member: the one that does. So with a member for each question,
 * after those that are asked for by their index, a few stand for a collection of any size, and nothing is lost.
 */
export class Collection<T> {
  readonly size: Term;
  readonly #formula: Formula;
  readonly #make: () => T;
  readonly #most: number;
  readonly #members: Member<T>[] = [];
  readonly #answers = new Map<string, Term>();
  #indexed = 0;

  /** Up to `most` members get variables. */
  constructor(formula: Formula, make: () => T, most = MOST_MEMBERS) {
    this.#formula = formula;
    this.#make = make;
    this.#most = most;
    this.size = formula.counting();
    formula.atLast(() => formula.wishes.push(term("<=", this.size, Math.max(1, this.#members.length))));
  }

  /** `index` is below `MOST_MEMBERS`. */
  at(index: number): Member<T> {
    this.#indexed = Math.max(this.#indexed, index + 1);
    this.#grow();
    return this.#members[index] as Member<T>;
  }

  /** Whether some member passes the test that `key` names. */
  some(key: string, test: (item: T) => Term): Term {
    // A question that comes too late for a member of its own may be answered by one that has no variables.
    const earlier = this.#answers.size;
    const mayHide = () => (this.#indexed + earlier < this.#most ? FALSE : term(">", this.size, this.#most));
    const answer = this.#answers.get(key) ?? this.#formula.some(this.#members, test, mayHide);
    this.#answers.set(key, answer);
    this.#grow();
    return answer;
  }

  /** The members that a model has, as far as they have variables. */
  membersIn(model: Model): T[] {
    return this.#members.slice(0, Number(model.number(this.size))).map(({ item }) => item);
  }

  #grow(): void {
    while (this.#members.length < Math.min(this.#indexed + this.#answers.size, this.#most)) {
      this.#members.push({ isPresent: term(">", this.size, this.#members.length), item: this.#make() });
    }
  }
}
