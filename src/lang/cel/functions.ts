import { Fault, invalid, type Meter } from "./meter.ts";
import { ADDRESS_CLASSES, Cidr, Ip } from "./network.ts";
import * as numbers from "./numbers.ts";
import * as sets from "./sets.ts";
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

/** Steps for parsing or formatting one number, time or address. */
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
const itself = form(["number"], "number", ([value]) => value);
const roundWhole = conversion(["number"], "number", ([value]) => numbers.round(value, 0));
const matches = [form(["string", "string"], "bool", ([text, pattern], meter) => strings.matches(text, pattern, meter))];

const TRUE = ["true", "True", "TRUE", "t", "T", "1"];
const FALSE = ["false", "False", "FALSE", "f", "F", "0"];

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
    round: [roundWhole, conversion(["number", "number"], "number", ([value, digits]) => numbers.round(value, digits))],
    "math.round": [roundWhole],
    "math.floor": [form(["number"], "number", ([value]) => numbers.whole(value, "floor"))],
    "math.ceil": [form(["number"], "number", ([value]) => numbers.whole(value, "ceil"))],
    "math.trunc": [form(["number"], "number", ([value]) => numbers.whole(value, "trunc"))],
    "math.abs": [form(["number"], "number", ([value]) => numbers.absolute(value))],
    "math.least": [...min, itself],
    "math.greatest": [...max, itself],

    size,
    sum,
    min,
    max,
    ".size": size,
    ".sum": sum,
    ".min": min,
    ".max": max,
    ".distinct": [form(["list"], "list", ([list], meter) => sets.distinct(list, meter))],
    "sets.contains": [form(["list", "list"], "bool", ([a, b], meter) => sets.contains(a, b, meter))],
    "sets.equivalent": [form(["list", "list"], "bool", ([a, b], meter) => sets.equivalent(a, b, meter))],
    "sets.intersects": [form(["list", "list"], "bool", ([a, b], meter) => sets.intersects(a, b, meter))],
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
    ".indexOf": search(strings.indexOf),
    ".lastIndexOf": search(strings.lastIndexOf),
    ".replace": [
      form(["string", "string", "string"], "string", (values, meter) => strings.replace(...values, -1, meter)),
      form(["string", "string", "string", "number"], "string", (values, meter) => strings.replace(...values, meter)),
    ],
    ".lowerAscii": [form(["string"], "string", ([text], meter) => strings.changeCase(text, "toLowerCase", meter))],
    ".upperAscii": [form(["string"], "string", ([text], meter) => strings.changeCase(text, "toUpperCase", meter))],
    ".trim": [form(["string"], "string", ([text], meter) => strings.trim(text, meter))],
    ".split": [form(["string", "string"], "string[]", ([text, mark], meter) => strings.split(text, mark, meter))],
    ".join": [
      form(["string[]"], "string", ([parts], meter) => strings.join(parts, "", meter)),
      form(["string[]", "string"], "string", ([parts, mark], meter) => strings.join(parts, mark, meter)),
    ],
    ".substring": [
      form(["string", "number"], "string", ([text, start], meter) => strings.substring(text, start, undefined, meter)),
      form(["string", "number", "number"], "string", (values, meter) => strings.substring(...values, meter)),
    ],

    ip: [conversion(["string"], "ip", ([text]) => Ip.parse(text))],
    isIP: [conversion(["string"], "bool", ([text]) => Ip.read(text) !== undefined)],
    "ip.isCanonical": [conversion(["string"], "bool", ([text]) => String(Ip.parse(text)) === text)],
    ".family": [form(["ip"], "number", ([ip]) => ip.family)],
    ...Object.fromEntries(
      Object.entries(ADDRESS_CLASSES).map(([name, test]) => [
        `.${name}`,
        [conversion(["ip"], "bool", ([ip]) => test(ip))],
      ]),
    ),
    cidr: [conversion(["string"], "cidr", ([text]) => Cidr.parse(text))],
    isCIDR: [conversion(["string"], "bool", ([text]) => Cidr.read(text) !== undefined)],
    ".containsIP": [
      form(["cidr", "ip"], "bool", ([range, ip]) => range.containsIp(ip)),
      conversion(["cidr", "string"], "bool", ([range, text]) => range.containsIp(Ip.parse(text))),
    ],
    ".containsCIDR": [
      form(["cidr", "cidr"], "bool", ([range, other]) => range.containsCidr(other)),
      conversion(["cidr", "string"], "bool", ([range, text]) => range.containsCidr(Cidr.parse(text))),
    ],
    ".ip": [form(["cidr"], "ip", ([range]) => range.ip)],
    ".masked": [form(["cidr"], "cidr", ([range]) => range.masked())],
    ".prefixLength": [form(["cidr"], "number", ([range]) => range.prefixLength)],

    ".hasValue": [form(["optional"], "bool", ([{ value }]) => value !== undefined)],
    ".value": [
      form(["optional"], "any", ([{ value }]) => {
        if (value === undefined) throw new Fault("missing_field", "is missing");
        return value;
      }),
    ],

    dyn: [form(["any"], "any", ([value]) => value)],
    type: [form(["any"], "string", ([value]) => kindOf(value))],
    string: (["string", "number", "bool", "timestamp", "duration", "ip", "cidr"] as const).map((kind) =>
      conversion([kind], "string", ([value]) => String(value)),
    ),
    bool: [form(["bool"], "bool", ([value]) => value), conversion(["string"], "bool", ([text]) => parseBool(text))],
    int: [
      form(["number"], "number", ([value]) => numbers.truncate(value)),
      conversion(["string"], "number", ([text]) => numbers.parseInteger(text)),
      form(["timestamp"], "number", ([time]) => time.count(UNITS.s)),
    ],
    double: [itself, conversion(["string"], "number", ([text]) => numbers.parseNumber(text))],
    timestamp: [
      form(["timestamp"], "timestamp", ([time]) => time),
      conversion(["string"], "timestamp", ([text]) => Timestamp.parse(text)),
      conversion(["number"], "timestamp", ([s]) => Timestamp.fromMilliseconds(Number(numbers.multiply(s, 1000)))),
    ],
    duration: [
      form(["duration"], "duration", ([length]) => length),
      conversion(["string"], "duration", ([text]) => Duration.parse(text)),
    ],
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

function ordering(holds: (a: numbers.Numeric, b: numbers.Numeric) => boolean): Overload[] {
  return [
    form(["number", "number"], "bool", ([a, b]) => holds(a, b)),
    form(["string", "string"], "bool", ([a, b], meter) => {
      meter.scan(Math.min(a.length, b.length));
      return holds(strings.compare(a, b), 0);
    }),
    form(["timestamp", "timestamp"], "bool", ([a, b]) => holds(a.nanoseconds, b.nanoseconds)),
    form(["duration", "duration"], "bool", ([a, b]) => holds(a.nanoseconds, b.nanoseconds)),
  ];
}

function search(find: typeof strings.indexOf): Overload[] {
  return [
    form(["string", "string"], "number", (values, meter) => find(...values, undefined, meter)),
    form(["string", "string", "number"], "number", (values, meter) => find(...values, meter)),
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

function parseBool(text: string): boolean {
  if (TRUE.includes(text)) return true;
  return FALSE.includes(text) ? false : invalid('needs "true" or "false"');
}

function scanned(text: string, meter: Meter): string {
  meter.scan(text.length);
  return text;
}

function nonEmpty<T>(list: readonly T[]): readonly T[] {
  return list.length > 0 ? list : invalid("needs a list that is not empty");
}
