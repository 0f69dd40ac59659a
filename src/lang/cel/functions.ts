import { Fault, invalid, type Meter } from "./meter.ts";
import * as numbers from "./numbers.ts";
import * as strings from "./strings.ts";
import { CALENDAR, Duration, Timestamp, UNITS } from "./time.ts";
import { aKind, equals, is, type Kind, type Kinds, keysOf, kindOf, type Value } from "./values.ts";

interface Signatures extends Kinds {
  any: Value;
  "number[]": readonly numbers.Numeric[];
  "string[]": readonly string[];
}

/** What a function takes as one parameter, or gives. */
export type Signature = keyof Signatures;

/** One form of a function. A method's receiver is its first parameter. */
export interface Overload {
  readonly parameters: readonly Signature[];
  readonly result: Signature;
  run(values: readonly Value[], meter: Meter): Value;
}

/** Steps for parsing or formatting one number or time. */
const CONVERSION_STEPS = 20;

const conversion: typeof form = (parameters, result, run) =>
  form(parameters, result, (values, meter) => {
    meter.spend(CONVERSION_STEPS);
    return run(values, meter);
  });

const size = [
  form(["list"], "number", ([list]) => list.length),
  form(["string"], "number", ([text], meter) => strings.codePoints(text, meter).length),
  form(["map"], "number", ([map], meter) => keysOf(map, meter).length),
];
const sum = [form(["number[]"], "number", ([list]) => list.reduce(numbers.add, 0))];
const min = [form(["number[]"], "number", ([list]) => nonEmpty(list).reduce(numbers.lesser))];
const max = [form(["number[]"], "number", ([list]) => nonEmpty(list).reduce(numbers.greater))];
const matches = [form(["string", "string"], "bool", ([text, pattern], meter) => strings.matches(text, pattern, meter))];

const DURATION_UNITS: Readonly<Record<string, bigint>> = {
  getHours: UNITS.h,
  getMinutes: UNITS.m,
  getSeconds: UNITS.s,
  getMilliseconds: UNITS.ms,
};

/** Every operator, function and method (whose name starts with a dot). Evaluation and type checking both read it. */
export const FUNCTIONS: ReadonlyMap<string, readonly Overload[]> = new Map(
  Object.entries({
    "!_": [form(["bool"], "bool", ([value]) => !value)],
    "==": [form(["any", "any"], "bool", ([a, b], meter) => equals(a, b, meter))],
    "!=": [form(["any", "any"], "bool", ([a, b], meter) => !equals(a, b, meter))],
    "<": ordering((a, b) => a < b),
    "<=": ordering((a, b) => a <= b),
    ">": ordering((a, b) => a > b),
    ">=": ordering((a, b) => a >= b),
    in: [
      form(["any", "list"], "bool", ([value, list], meter) => list.some((item) => equals(value, item, meter))),
      form(["string", "map"], "bool", ([key, map], meter) => Object.hasOwn(map, scanned(key, meter))),
    ],

    "-_": [
      form(["number"], "number", ([value]) => numbers.subtract(0, value)),
      form(["duration"], "duration", ([value]) => new Duration(-value.nanoseconds)),
    ],
    "+": [
      arithmetic(numbers.add),
      form(["string", "string"], "string", (parts, meter) => strings.join(parts, "", meter)),
      form(["list", "list"], "list", ([a, b], meter) => {
        meter.spend(a.length + b.length);
        return a.concat(b);
      }),
      form(["timestamp", "duration"], "timestamp", ([a, b]) => new Timestamp(a.nanoseconds + b.nanoseconds)),
      form(["duration", "timestamp"], "timestamp", ([a, b]) => new Timestamp(a.nanoseconds + b.nanoseconds)),
      form(["duration", "duration"], "duration", ([a, b]) => new Duration(a.nanoseconds + b.nanoseconds)),
    ],
    "-": [
      arithmetic(numbers.subtract),
      form(["timestamp", "timestamp"], "duration", ([a, b]) => new Duration(a.nanoseconds - b.nanoseconds)),
      form(["timestamp", "duration"], "timestamp", ([a, b]) => new Timestamp(a.nanoseconds - b.nanoseconds)),
      form(["duration", "duration"], "duration", ([a, b]) => new Duration(a.nanoseconds - b.nanoseconds)),
    ],
    "*": [arithmetic(numbers.multiply)],
    "/": [arithmetic(numbers.divide)],
    "%": [arithmetic(numbers.remainder)],
    round: [
      conversion(["number"], "number", ([value]) => numbers.round(value, 0)),
      conversion(["number", "number"], "number", ([value, digits]) => numbers.round(value, digits)),
    ],

    size,
    sum,
    min,
    max,
    ".size": size,
    ".sum": sum,
    ".min": min,
    ".max": max,
    "lists.range": [
      form(["number"], "number[]", ([count], meter) => {
        const length = Number(count);
        if (!Number.isInteger(length) || length < 0) invalid("needs a whole number that is not negative");
        meter.spend(length);
        return Array.from({ length }, (_, index) => index);
      }),
    ],

    matches,
    ".matches": matches,
    ".contains": [form(["string", "string"], "bool", ([text, part], meter) => strings.find(text, part, meter) >= 0)],
    ".startsWith": [form(["string", "string"], "bool", ([text, part], meter) => text.startsWith(scanned(part, meter)))],
    ".endsWith": [form(["string", "string"], "bool", ([text, part], meter) => text.endsWith(scanned(part, meter)))],
    ".indexOf": [form(["string", "string"], "number", ([text, part], meter) => strings.indexOf(text, part, meter))],
    ".lowerAscii": [form(["string"], "string", ([text], meter) => strings.changeCase(text, "toLowerCase", meter))],
    ".upperAscii": [form(["string"], "string", ([text], meter) => strings.changeCase(text, "toUpperCase", meter))],
    ".trim": [form(["string"], "string", ([text], meter) => scanned(text, meter).trim())],
    ".split": [form(["string", "string"], "string[]", ([text, mark], meter) => strings.split(text, mark, meter))],
    ".join": [
      form(["string[]"], "string", ([parts], meter) => strings.join(parts, "", meter)),
      form(["string[]", "string"], "string", ([parts, mark], meter) => strings.join(parts, mark, meter)),
    ],
    ".substring": [
      form(["string", "number"], "string", ([text, start], meter) => strings.substring(text, start, undefined, meter)),
      form(["string", "number", "number"], "string", (values, meter) => strings.substring(...values, meter)),
    ],

    ".hasValue": [form(["optional"], "bool", ([{ value }]) => value !== undefined)],
    ".value": [
      form(["optional"], "any", ([{ value }]) => {
        if (value === undefined) throw new Fault("missing_field", "is missing");
        return value;
      }),
    ],

    dyn: [form(["any"], "any", ([value]) => value)],
    type: [form(["any"], "string", ([value]) => kindOf(value))],
    string: (["string", "number", "bool", "timestamp", "duration"] as const).map((kind) =>
      conversion([kind], "string", ([value]) => String(value)),
    ),
    int: [
      form(["number"], "number", ([value]) => numbers.truncate(value)),
      conversion(["string"], "number", ([text]) => numbers.parseInteger(text)),
      form(["timestamp"], "number", ([time]) => time.count(UNITS.s)),
    ],
    double: [
      form(["number"], "number", ([value]) => value),
      conversion(["string"], "number", ([text]) => numbers.parseNumber(text)),
    ],
    timestamp: [
      conversion(["string"], "timestamp", ([text]) => Timestamp.parse(text)),
      conversion(["number"], "timestamp", ([s]) => Timestamp.fromMilliseconds(Number(numbers.multiply(s, 1000)))),
    ],
    duration: [conversion(["string"], "duration", ([text]) => Duration.parse(text))],
    ...Object.fromEntries(Object.entries(CALENDAR).map(([name, read]) => [`.${name}`, accessor(name, read)])),
  }),
);

/** Runs the form of a function that fits the values. */
export function apply(overloads: readonly Overload[], values: readonly Value[], meter: Meter): Value {
  for (const { parameters, run } of overloads) {
    if (values.every((value, index) => fits(value, parameters[index], meter))) return run(values, meter);
  }
  throw new Fault("wrong_type", `cannot take ${values.map((value) => aKind(kindOf(value))).join(" and ")}`);
}

/** The kind of the items, if the signature is that of a list of one kind. */
export function itemKind(signature: Signature | undefined): Kind | undefined {
  if (signature === "number[]") return "number";
  return signature === "string[]" ? "string" : undefined;
}

function fits(value: Value, signature: Signature | undefined, meter: Meter): boolean {
  if (signature === "any" || signature === kindOf(value)) return true;
  const kind = itemKind(signature);
  if (kind === undefined || !is("list", value)) return false;
  meter.spend(value.length);
  if (value.every((item) => is(kind, item))) return true;
  throw new Fault("wrong_type", `needs a list of ${kind}s`);
}

type Values<P extends readonly Signature[]> = { -readonly [Index in keyof P]: Signatures[P[Index]] };

function form<const P extends readonly Signature[], R extends Signature>(
  parameters: P,
  result: R,
  run: (values: Values<P>, meter: Meter) => Signatures[R],
): Overload {
  return { parameters, result, run: run as unknown as Overload["run"] };
}

function arithmetic(operate: typeof numbers.add): Overload {
  return form(["number", "number"], "number", ([a, b]) => operate(a, b));
}

function ordering(holds: <T extends numbers.Numeric | string>(a: T, b: T) => boolean): Overload[] {
  return [
    form(["number", "number"], "bool", ([a, b]) => holds(a, b)),
    form(["string", "string"], "bool", ([a, b], meter) => {
      meter.scan(Math.min(a.length, b.length));
      return holds(a, b);
    }),
    form(["timestamp", "timestamp"], "bool", ([a, b]) => holds(a.nanoseconds, b.nanoseconds)),
    form(["duration", "duration"], "bool", ([a, b]) => holds(a.nanoseconds, b.nanoseconds)),
  ];
}

function accessor(name: string, read: (clock: Date) => number): Overload[] {
  const unit = DURATION_UNITS[name];
  return [
    conversion(["timestamp"], "number", ([time], meter) => read(time.wallClock("UTC", meter))),
    conversion(["timestamp", "string"], "number", ([time, zone], meter) => read(time.wallClock(zone, meter))),
    ...(unit ? [form(["duration"], "number", ([length]) => Number(length.nanoseconds / unit))] : []),
  ];
}

function scanned(text: string, meter: Meter): string {
  meter.scan(text.length);
  return text;
}

function nonEmpty<T>(list: readonly T[]): readonly T[] {
  return list.length > 0 ? list : invalid("needs a list that is not empty");
}
