/** Learns exceptions to a test of one argument: a bound on a number, or the values of an enumeration. */
import { isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { parseJson } from "../../lang/json/parse.ts";
import { writeJson } from "../../lang/json/write.ts";
import { type Learner, type Narrowed, remember, Support, type ValidCall } from "./evidence.ts";

const NAME = String.raw`args\.([A-Za-z_]\w*)`;
const GUARD = String.raw`(?:!?has\(args\.\w+\) (?:&&|\|\|) )?`;
const ABOVE = new RegExp(String.raw`^(${GUARD})${NAME}\s*(>=?)\s*(\d+(?:\.\d+)?)$`);
const NOT_IN = new RegExp(String.raw`^(${GUARD})!\(${NAME} in (\[.*\])\)$`);
const OTHER_THAN = new RegExp(String.raw`^(${GUARD})${NAME}\s*!=\s*("[^"]*"|'[^'"]*')$`);

/** A learner for an expression that is a plain bound, or a plain list of the values that need no yes. */
export function learnerOfExpression(source: string): Learner | undefined {
  const text = source.trim();
  const [, guard = "", name = "", operator, bound] = ABOVE.exec(text) ?? [];
  if (bound) return new BoundLearner({ name, guard }, Number(bound), operator === ">=");

  const [, before = "", argument = "", listed] = NOT_IN.exec(text) ?? OTHER_THAN.exec(text) ?? [];
  // CEL's escapes are not JSON's.
  if (!listed || listed.includes("\\")) return undefined;
  const parsed = parseJson(listed.includes('"') ? listed : listed.replaceAll("'", '"'));
  const values = parsed.ok ? [parsed.value].flat() : undefined;
  return values?.every(isScalar) ? new ValuesLearner({ name: argument, guard: before }, values, true) : undefined;
}

/** An argument, and the start of an expression that says what holds when it is absent. */
interface Argument {
  readonly name: string;
  readonly guard: string;
}

function read({ name }: Argument, { args }: ValidCall): Json | undefined {
  return Object.hasOwn(args, name) ? args[name] : undefined;
}

/** What a test says of a call that lacks its argument. With no guard it is in error, so the call does not pass. */
function asksIfAbsent({ guard }: Argument): boolean {
  return !guard.startsWith("has");
}

class BoundLearner implements Learner {
  readonly #argument: Argument;
  readonly #bound: number;
  readonly #inclusive: boolean;
  /** By the value, rounded up. */
  readonly #approved = new Map<number, { support: Support; highest: number }>();

  constructor(argument: Argument, bound: number, inclusive = false) {
    this.#argument = argument;
    this.#bound = bound;
    this.#inclusive = inclusive;
  }

  learn(call: ValidCall): void {
    const value = read(this.#argument, call);
    if (typeof value !== "number" || !this.#isAbove(value) || value > Number.MAX_SAFE_INTEGER) return;
    const step = remember(this.#approved, roundedUp(value), () => ({ support: new Support(), highest: value }));
    step.highest = Math.max(step.highest, value);
    step.support.add(call);
  }

  /** The new bound is what several sessions reached, so that no outlier sets it, and is never above an approved value. */
  narrow(rejected: readonly ValidCall[], sessions: number): Narrowed | undefined {
    const refused = rejected.map((call) => read(this.#argument, call)).filter((value) => typeof value === "number");
    const ceiling = refused.reduce((least, value) => (this.#isAbove(value) ? Math.min(least, value) : least), Infinity);
    const steps = [...this.#approved].filter(([, { highest }]) => highest < ceiling).sort(([a], [b]) => b - a);
    const support = new Support();
    const at = steps.findIndex(([, step]) => support.absorb(step.support).sessions.size >= sessions);
    const [top, reached] = [steps[0], steps[at]];
    if (!top || !reached) return undefined;

    const bound = Math.min(reached[0], top[1].highest);
    for (const [, step] of steps.slice(at + 1)) support.absorb(step.support);
    support.example = reached[1].support.example;
    const { name, guard } = this.#argument;
    return {
      condition: { expr: `${guard}args.${name} > ${bound}` },
      exceptions: [{ text: `${name} up to ${bound}`, support }],
      reword: (message) =>
        message.replace(/\b\d+(,\d{3})*(\.\d+)?\b/g, (number) =>
          Number(number.replaceAll(",", "")) === this.#bound ? bound.toLocaleString("en") : number,
        ),
      asks: (call) => {
        const value = read(this.#argument, call);
        return value === undefined ? asksIfAbsent(this.#argument) : typeof value !== "number" || value > bound;
      },
    };
  }

  #isAbove(value: number): boolean {
    return this.#inclusive ? value >= this.#bound : value > this.#bound;
  }
}

/** To two significant digits. */
function roundedUp(value: number): number {
  const [digits = "", exponent] = value.toExponential().split("e");
  const tenths = Math.round(10 * Number(digits.slice(0, 3))) + (digits.length > 3 ? 1 : 0);
  return Number(`${tenths}e${Number(exponent) - 1}`);
}

type Scalar = string | number | boolean | null;

function isScalar(value: Json | undefined): value is Scalar {
  return value === null || ["string", "number", "boolean"].includes(typeof value);
}

const MOST_VALUES = 12;
const MOST_VALUE_LENGTH = 64;
/** Text is taken for an enumeration if its common values make up this much of it. */
const SATURATION = 0.95;

class ValuesLearner implements Learner {
  readonly #argument: Argument;
  readonly #listed: readonly Scalar[];
  readonly #isEnumeration: boolean;
  readonly #approved = new Map<Scalar, { support: Support }>();
  #seen = 0;

  /** `isEnumeration` says that it is known to be one. If not, the calls must show it. */
  constructor(argument: Argument, listed: readonly Scalar[], isEnumeration: boolean) {
    this.#argument = argument;
    this.#listed = listed;
    this.#isEnumeration = isEnumeration;
  }

  learn(call: ValidCall): void {
    const value = read(this.#argument, call);
    if (value === undefined || this.#listed.includes(value as Scalar)) return;
    this.#seen++;
    if (!isScalar(value) || String(value).length > MOST_VALUE_LENGTH) return;
    remember(this.#approved, value, () => ({ support: new Support() })).support.add(call);
  }

  narrow(rejected: readonly ValidCall[], sessions: number): Narrowed | undefined {
    const common = [...this.#approved]
      .filter(([, { support }]) => support.sessions.size >= sessions)
      .sort(([, a], [, b]) => b.support.calls - a.support.calls);
    const share = common.reduce((sum, [, { support }]) => sum + support.calls, 0) / this.#seen;
    if (!this.#isEnumeration && !(common.length <= MOST_VALUES && share >= SATURATION)) return undefined;

    const refused = new Set(rejected.map((call) => read(this.#argument, call)));
    const added = common.filter(([value]) => !refused.has(value));
    const values = [...this.#listed, ...added.map(([value]) => value)];
    const { name, guard } = this.#argument;
    const list = values.map((value) => writeJson(value)).join(", ");
    return {
      condition: { expr: guard + (values.length === 1 ? `args.${name} != ${list}` : `!(args.${name} in [${list}])`) },
      exceptions: added.map(([value, { support }]) => ({ text: `${name} ${writeJson(value)}`, support })),
      asks: (call) => {
        const value = read(this.#argument, call);
        return value === undefined ? asksIfAbsent(this.#argument) : !values.includes(value as Scalar);
      },
    };
  }
}

/** A number that names something. A bound on it would mean nothing. */
const IDENTIFIER = /(^|_)(id|number|no|zip|port|year)$|[a-z](Id|ID|Number)$/;

/** Learns what an argument of a tool is like, from its schema and from the calls, where no rule tests it yet. */
export class ArgumentLearner implements Learner {
  readonly #name: string;
  readonly #isRequired: boolean;
  /** The first is for an argument that must be given, and the second for one that may be left out. */
  readonly #learners: readonly Learner[];
  readonly #given = new Support();
  readonly #absent = new Support();
  /** A bound from above says nothing of a negative amount, which the schema allows and no call has had. */
  #needsFloor: boolean;

  constructor(name: string, schema: Json | undefined, isRequired: boolean) {
    const { type, enum: choices, minimum, exclusiveMinimum }: JsonObject = isJsonObject(schema) ? schema : {};
    const isEnumeration = choices !== undefined || type === "boolean";
    const isQuantity = !isEnumeration && (type === "number" || type === "integer") && !IDENTIFIER.test(name);
    const guards = isRequired ? [""] : [`!has(args.${name}) || `, `has(args.${name}) && `];
    this.#name = name;
    this.#isRequired = isRequired;
    this.#needsFloor = isQuantity && minimum === undefined && exclusiveMinimum === undefined;
    this.#learners = guards.map((guard) =>
      isQuantity ? new BoundLearner({ name, guard }, 0, true) : new ValuesLearner({ name, guard }, [], isEnumeration),
    );
  }

  learn(call: ValidCall): void {
    (this.#isGiven(call) ? this.#given : this.#absent).add(call);
    this.#needsFloor &&= !this.#isNegative(call);
    for (const learner of this.#learners) learner.learn(call);
  }

  narrow(rejected: readonly ValidCall[], sessions: number): Narrowed | undefined {
    const has = `has(args.${this.#name})`;
    if (!this.#isRequired && this.#given.sessions.size < sessions) {
      return { condition: { expr: has }, exceptions: [], asks: (call) => this.#isGiven(call) };
    }
    const mayBeAbsent = this.#absent.sessions.size >= sessions && rejected.every((call) => this.#isGiven(call));
    const narrowed = this.#learners[Number(mayBeAbsent)]?.narrow(rejected, sessions);
    if (!narrowed || !this.#needsFloor) return narrowed;
    const floor = { expr: `${this.#isRequired ? "" : `${has} && `}args.${this.#name} < 0` };
    return {
      ...narrowed,
      condition: { any: [narrowed.condition, floor] },
      asks: (call) => narrowed.asks(call) || this.#isNegative(call),
    };
  }

  #isGiven({ args }: ValidCall): boolean {
    return Object.hasOwn(args, this.#name);
  }

  #isNegative({ args }: ValidCall): boolean {
    const value = args[this.#name];
    return (typeof value === "number" || typeof value === "bigint") && value < 0;
  }
}
