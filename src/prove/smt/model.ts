import { type Numeric, normalize } from "../../lang/cel/numbers.ts";
import { fits64Bits } from "../../lang/json/write.ts";
import { type Term, TRUE } from "./terms.ts";

const TOKEN = /"(?:[^"]|"")*"|[()]|[^\s()]+/g;

type Tree = string | Tree[];

/** The values that the solver found for a formula's variables. */
export class Model {
  readonly #values: ReadonlyMap<Tree | undefined, Tree | undefined>;

  /** `answer` is what `get-value` printed. */
  constructor(answer: string) {
    const open: Tree[][] = [[]];
    for (const [token] of answer.matchAll(TOKEN)) {
      if (token === "(") open.push([]);
      else {
        const finished = token === ")" ? (open.pop() ?? []) : token;
        open.at(-1)?.push(finished);
      }
    }
    const [pairs = []] = open[0] as Tree[][][];
    this.#values = new Map(pairs.map(([name, value]) => [name, value]));
  }

  /** Of a variable or a constant. */
  holds(test: Term): boolean {
    return test === TRUE || this.#values.get(test) === TRUE;
  }

  /** The nearest number that JSON can hold. */
  number(variable: Term): Numeric {
    const [top, bottom] = fractionOf(this.#values.get(variable));
    if (top % bottom === 0n && fits64Bits(top / bottom)) return normalize(top / bottom);
    const nearest = Number(`${(top * 10n ** 400n) / bottom}e-400`);
    return Math.max(-Number.MAX_VALUE, Math.min(nearest, Number.MAX_VALUE));
  }

  string(variable: Term): string {
    return String(this.#values.get(variable))
      .slice(1, -1)
      .replace(/""|\\u\{(\w+)\}/g, (_, hex?: string) => (hex ? String.fromCodePoint(Number.parseInt(hex, 16)) : '"'))
      .toWellFormed();
  }
}

/** An irrational number is read as zero. The evaluator then fails to confirm the call. */
function fractionOf(tree: Tree | undefined): [top: bigint, bottom: bigint] {
  if (typeof tree === "string") return [BigInt(tree.replace(/\.0$/, "")), 1n];
  const [operator, first, second] = tree ?? [];
  if (operator !== "-" && operator !== "/") return [0n, 1n];
  const [top, bottom] = fractionOf(first);
  return operator === "-" ? [-top, bottom] : [top, bottom * fractionOf(second)[0]];
}
