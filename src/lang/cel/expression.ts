import type { Json, JsonObject } from "../../../schemas/json.ts";
import type { Limit } from "../../../schemas/limits.ts";
import { apply } from "./functions.ts";
import { Fault, type FaultCode, Meter } from "./meter.ts";
import { type Node, type NodeOf, operandsOf, parse, quote } from "./syntax.ts";
import { Timestamp } from "./time.ts";
import { aKind, is, keysOf, kindOf, lookUp, Optional, toJson, type Value } from "./values.ts";

/** What an expression can read. Nothing here is copied or changed. */
export interface Bindings {
  args: JsonObject;
  facts: JsonObject;
  constants: JsonObject;
  subject: { id: string; groups: readonly string[]; attributes: JsonObject };
  tool: string;
  /** Milliseconds since 1970, which the expression sees as a timestamp. */
  now: number;
}

export type ExpressionResult = { ok: true; value: Json } | { ok: false; error: ExpressionError };

/** Why an expression has no value. The message may quote the expression, and never quotes data. */
interface ExpressionError {
  code: FaultCode;
  message: string;
  limit?: Limit | undefined;
}

/** A compiled CEL expression, to be evaluated any number of times. */
interface Expression {
  /** Which of the bindings it reads. */
  readonly variables: ReadonlySet<string>;
  /** Never throws. A timestamp comes back in RFC 3339, and a duration in seconds, such as `"90s"`. */
  evaluate(bindings: Bindings): ExpressionResult;
}

type CompiledExpression = { ok: true; expression: Expression } | { ok: false; message: string };

/**
 * Compiles a CEL expression. It is refused for its syntax, or for a variable or function that does not exist.
 *
 * @example
 * const compiled = compileExpression("args.amount > 100");
 * if (compiled.ok) compiled.expression.evaluate(bindings); // { ok: true, value: true }
 */
export function compileExpression(source: string): CompiledExpression {
  const parsed = parse(source);
  if (!parsed.ok) return { ok: false, message: parsed.message };
  const program = compile(parsed.root);

  function evaluate(bindings: Bindings): ExpressionResult {
    const meter = new Meter();
    try {
      return { ok: true, value: toJson(program({ bindings, locals: [], meter }), meter) };
    } catch (error) {
      // Anything else comes from the engine, such as a full stack, and its message is not known to be free of data.
      const { code, words, node, limit } =
        error instanceof Fault ? error : new Fault("invalid_value", "cannot be evaluated");
      return { ok: false, error: { code, message: `${node ? quote(node) : "The expression"} ${words}.`, limit } };
    }
  }

  return { ok: true, expression: { variables: new Set([...parsed.root.reads].map(String)), evaluate } };
}

/** All that changes during one evaluation. */
interface Run {
  readonly bindings: Bindings;
  readonly locals: Value[];
  readonly meter: Meter;
}

/** An expression as nested closures, since Workers forbid `eval`. It throws a `Fault` where it has no value. */
export type Program<T = Value> = (run: Run) => T;

/** Steps for a fault that evaluation carries on past: throwing is slow. */
const FAULT_STEPS = 200;

export function compile(node: Node): Program {
  switch (node.op) {
    case "literal": {
      const { value } = node;
      return () => value;
    }
    case "variable": {
      const { name } = node;
      return name === "now" ? (run) => Timestamp.fromMilliseconds(run.bindings.now) : (run) => run.bindings[name];
    }
    case "local": {
      const { slot } = node;
      return (run) => run.locals[slot] ?? null;
    }
    case "list": {
      const items = node.operands.map(compile);
      return (run) => items.map((item) => item(run));
    }
    case "map":
      return compileMap(node);
    case "select":
      return compileSelect(node);
    case "call":
      return compileCall(node);
    case "&&":
    case "||": {
      const tests = node.operands.map(compileTest);
      const decisive = node.op === "||";
      return (run) => decide(decisive, tests, (test) => test(run), run.meter);
    }
    case "?:": {
      const [test, yes, no] = [compileTest(node.operands[0]), compile(node.operands[1]), compile(node.operands[2])];
      return (run) => (test(run) ? yes(run) : no(run));
    }
    case "or":
    case "orValue":
      return compileFallback(node);
    case "bind": {
      const [value, body] = [compile(node.operands[0]), compile(node.operands[1])];
      return (run) => {
        run.locals[node.slot] = value(run);
        return body(run);
      };
    }
    case "loop":
      return compileLoop(node);
  }
}

function compileTest(node: Node): Program<boolean> {
  const program = compile(node);
  return (run) => {
    const value = program(run);
    return typeof value === "boolean" ? value : mistyped(node, value, "a bool");
  };
}

function compileMap(node: NodeOf<"map">): Program {
  const parts = node.operands.map(compile);
  return (run) => {
    const values = parts.map((part) => part(run));
    const map: Record<string, Value> = Object.create(null);
    for (let at = 0; at < values.length; at += 2) {
      const key = values[at];
      if (typeof key !== "string") throw new Fault("wrong_type", "has a key that is not a string", node);
      run.meter.scan(128 + key.length);
      if (key in map) throw new Fault("invalid_value", "repeats a key", node);
      map[key] = values[at + 1] ?? null;
    }
    return map;
  };
}

function compileSelect(node: NodeOf<"select">): Program {
  const [container, index] = [compile(node.operands[0]), compile(node.operands[1])];
  const { mode } = node;
  return (run) => {
    const from = container(run);
    const key = index(run);
    if (typeof key === "string") run.meter.scan(key.length);
    // Once a chain is optional it stays so: `a.?b.c` is none if either field is absent.
    const chained = from instanceof Optional;
    let found: Value | undefined;
    try {
      found = lookUp(chained ? (from.value ?? null) : from, key);
    } catch (error) {
      throw located(error, node);
    }
    if (mode === "has") return found !== undefined;
    if (mode === "optional" || chained) return new Optional(found);
    if (found === undefined) throw new Fault("missing_field", "is missing", node);
    return found;
  };
}

function compileCall(node: NodeOf<"call">): Program {
  const operands = node.operands.map(compile);
  const { overloads } = node;
  return (run) => {
    const values = operands.map((operand) => operand(run));
    try {
      return apply(overloads, values, run.meter);
    } catch (error) {
      throw located(error, node);
    }
  };
}

function compileFallback(node: NodeOf<"or" | "orValue">): Program {
  const [first, fallback] = [compile(node.operands[0]), compile(node.operands[1])];
  return (run) => {
    const optional = first(run);
    if (!(optional instanceof Optional)) return mistyped(node.operands[0], optional, "an optional");
    if (optional.value === undefined) return fallback(run);
    return node.op === "or" ? optional : optional.value;
  };
}

function compileLoop({ name, slot, operands: [over, body] }: NodeOf<"loop">): Program {
  const range = compile(over);
  const step = name === "map" ? compile(body) : compileTest(body);
  const steps = 1 + sizeOf(body);
  return (run) => {
    const value = range(run);
    const items = is("map", value) ? keysOf(value, run.meter) : value;
    if (!is("list", items)) return mistyped(over, value, "a list or a map");
    const visit = (item: Value) => {
      run.meter.spend(steps);
      run.locals[slot] = item;
      return step(run);
    };
    if (name === "map") return items.map(visit);
    if (name === "filter") return items.filter(visit);
    if (name === "exists_one") return items.filter(visit).length === 1;
    return decide(name === "exists", items, visit, run.meter);
  };
}

/**
 * CEL's `&&`, `||`, `all` and `exists`: one decisive operand gives the answer, whatever faults the others have. Running
 * out of steps is the exception, and always ends the evaluation.
 */
function decide<T>(decisive: boolean, operands: readonly T[], test: (operand: T) => Value, meter: Meter): boolean {
  let fault: Fault | undefined;
  for (const operand of operands) {
    try {
      if (test(operand) === decisive) return decisive;
    } catch (error) {
      if (!(error instanceof Fault) || error.code === "too_costly") throw error;
      meter.spend(FAULT_STEPS);
      fault ??= error;
    }
  }
  if (fault) throw fault;
  return !decisive;
}

function sizeOf(node: Node): number {
  return operandsOf(node).reduce((size, operand) => size + sizeOf(operand), 1);
}

function located(error: unknown, node: Node): unknown {
  if (error instanceof Fault) error.node = node;
  return error;
}

function mistyped(node: Node, value: Value, wanted: string): never {
  throw new Fault("wrong_type", `is ${aKind(kindOf(value))}, not ${wanted}`, node);
}
