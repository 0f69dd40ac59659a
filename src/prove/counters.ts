/** What an unknown call adds to counters, and the totals that it meets. All are whole millionths, as in the ledger. */
import { LIMITS } from "../../schemas/limits.ts";
import type { CounterDeclaration, CounterTest } from "../../schemas/policy.ts";
import { milliseconds } from "../../schemas/primitives.ts";
import { coversName } from "../core/authority/scope.ts";
import { toMillionths } from "../core/policy/counters.ts";
import type { UnknownCall } from "./call/call.ts";
import { type Case, isEqual, kindOfShape, termOf, whenIs } from "./cel/cases.ts";
import type { Test, Translator } from "./cel/expression.ts";
import { isNear } from "./cel/numbers.ts";
import type { Policy } from "./policy.ts";
import { and, attempt, equal, implies, integer, ite, not, or, real, type Term, TRUE, term } from "./smt/terms.ts";

/** A total from before the call, and how it came about. */
interface History {
  readonly counter: CounterDeclaration;
  /** What two counters share if they add the same amounts to the same series, when they count a call. */
  readonly adds: string;
  /** The key that the total is asked under. */
  readonly key: string;
  readonly total: Term;
}

interface Charge {
  readonly isReadable: Term;
  readonly isValid: Term;
  readonly amount: Term;
}

export class Counters {
  readonly #call: UnknownCall;
  readonly #policy: Policy;
  readonly #translator: Translator;

  constructor(call: UnknownCall, policy: Policy, translator: Translator) {
    this.#call = call;
    this.#policy = policy;
    this.#translator = translator;
  }

  /** Where every counter that counts the call can tell what it adds, and where each amount is also within the limit. */
  charges(): Pick<Charge, "isReadable" | "isValid"> {
    const counting = this.#policy.counters.filter(({ tools }) => coversName(tools, this.#call.tool));
    const charges = counting.map((counter) => this.#charge(counter));
    return {
      isReadable: and(...charges.map(({ isReadable }) => isReadable)),
      isValid: and(...charges.map(({ isValid }) => isValid)),
    };
  }

  test({ id, key, above, below }: CounterTest): Test {
    const counter = this.#policy.counters.find((each) => each.id === id) as CounterDeclaration;
    const asked = key ?? counter.key;
    let total = this.#before(counter, asked);
    if (counter.counts !== "successes" && coversName(counter.tools, this.#call.tool)) {
      const { isValid, amount } = this.#charge(counter);
      total = term("+", total, ite(and(isValid, this.#isSameKey(asked, counter.key)), amount, "0"));
    }
    const holds = term(above === undefined ? "<" : ">", total, integer(toMillionths(above ?? below ?? 0)));
    const hasKey = this.#hasKey(asked);
    return { yes: and(hasKey, holds), no: and(hasKey, not(holds)) };
  }

  #hasKey(key: string | undefined): Term {
    if (key === undefined) return TRUE;
    return whenIs(this.#translator.value(key), (shape) => ["string", "number"].includes(kindOfShape(shape)));
  }

  #isSameKey(left: string | undefined, right: string | undefined): Term {
    if (left === undefined || right === undefined) return TRUE;
    const keys = [left, right].map((key) => this.#translator.keyOf(key));
    if (keys[0] === keys[1]) return TRUE;
    const strings = (key: string): Case[] =>
      this.#translator.value(key).filter(({ shape }) => kindOfShape(shape) === "string");
    const pairs = strings(left).flatMap((a) =>
      strings(right).flatMap(
        (b) => attempt(() => ({ when: and(a.when, b.when), isSame: isEqual(a.shape, b.shape) })) ?? [],
      ),
    );
    const areStrings = or(...pairs.map(({ when }) => when));
    const guess = this.#call.formula.guess(
      `same ${keys}`,
      `whether \`${left}\` and \`${right}\` are one key`,
      not(areStrings),
    );
    return ite(areStrings, or(...pairs.map(({ when, isSame }) => and(when, isSame))), guess);
  }

  #charge({ amount: written = 1, key }: CounterDeclaration): Charge {
    const { formula } = this.#call;
    const source = String(written);
    const numbers = this.#translator.value(source).filter(({ shape }) => kindOfShape(shape) === "number");
    const isUpTo = (...most: Term[]) =>
      or(...numbers.map(({ when, shape }) => and(when, term("<=", real(0), termOf(shape), ...most))));
    const amount = formula.once(`amount ${this.#translator.keyOf(source)}`, () => {
      const millionths = formula.counting();
      for (const { when, shape } of numbers) {
        const isCounted = and(when, term("<=", real(0), termOf(shape), real(LIMITS.counter_amount)));
        const exact = shape.is === "known" && equal(millionths, integer(toMillionths(Number(shape.value))));
        formula.assume(implies(isCounted, exact || this.#isRounded(termOf(shape), millionths)));
      }
      return millionths;
    });
    const hasKey = this.#hasKey(key);
    return {
      isReadable: and(hasKey, isUpTo()),
      isValid: formula.define(and(hasKey, isUpTo(real(LIMITS.counter_amount)))),
      amount,
    };
  }

  /** As `toMillionths` rounds. It reads the double, which may lie just to either side of the decimal that spells it. */
  #isRounded(number: Term, millionths: Term): Term {
    const [exact, rounded] = [term("*", real(1e6), number), term("to_real", millionths)];
    const isNearest = isNear(rounded, exact, term("+", real(0.5), term("*", real(2 ** -52), exact)));
    this.#call.formula.wishes.push(or(isNear(rounded, exact, real(0.4)), not(isNearest)));
    const isLeast = term("<", real(0), exact, real(1));
    return ite(term("is_int", number), equal(rounded, exact), ite(isLeast, equal(millionths, 1), isNearest));
  }

  /** Two policies meet the same total only if they count alike. Where one counts more, its total is no less. */
  #before(counter: CounterDeclaration, asked: string | undefined): Term {
    const { formula } = this.#call;
    const keyOf = (source: string | number | undefined) =>
      source !== undefined && this.#policy.expressions.keyOf(String(source));
    const adds = JSON.stringify([
      counter.id,
      counter.per,
      counter.counts ?? "attempts",
      keyOf(counter.key),
      keyOf(counter.amount ?? 1),
    ]);
    const key = asked === undefined ? "" : this.#translator.keyOf(asked);
    const histories = formula.once<History[]>("histories", () => []);
    const known = histories.find((each) => each.counter === counter && each.key === key);
    if (known) return known.total;

    const total = this.#call.newTotal(counter.id);
    for (const other of histories.filter((each) => each.counter.id === counter.id)) {
      const isComparable = other.adds === adds && other.key === key;
      if (isComparable && countsAllOf(counter, other.counter)) formula.assume(term(">=", total, other.total));
      if (isComparable && countsAllOf(other.counter, counter)) formula.assume(term("<=", total, other.total));
      const cause = other.key === key ? "counts otherwise than it did" : "is asked under two keys";
      formula.gap(`the totals of the counter ${counter.id}, which ${cause}`, not(equal(total, other.total)));
    }
    histories.push({ counter, adds, key, total });
    return total;
  }
}

/** Whether `wide` counts every call that `narrow` does, for at least as long. */
function countsAllOf(wide: CounterDeclaration, narrow: CounterDeclaration): boolean {
  const windowOf = ({ window }: CounterDeclaration) =>
    window === undefined ? Number.POSITIVE_INFINITY : milliseconds(window);
  const hasTools = [narrow.tools].flat().every((pattern) => coversName(wide.tools, pattern));
  return (
    hasTools && windowOf(wide) >= windowOf(narrow) && (!wide.release_on_failure || narrow.release_on_failure === true)
  );
}
