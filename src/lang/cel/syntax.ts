import { type ASTNode, Environment, ParseError } from "@marcbachmann/cel-js";
import { didYouMean } from "../nearest.ts";
import { FUNCTIONS, type Overload } from "./functions.ts";
import { Fault } from "./meter.ts";
import { type Numeric, normalize } from "./numbers.ts";

const VARIABLES = ["args", "facts", "constants", "subject", "tool", "now"] as const;
const LOOPS = ["all", "exists", "exists_one", "filter", "map"] as const;
const MACROS = ["has", "cel.bind", ".or", ".orValue", ...LOOPS.map((name) => `.${name}`)];
const NAMESPACES = ["cel", "ip", "lists", "math", "sets"];
const VARIADIC = ["min", "max", "math.least", "math.greatest"];
const TYPE_NAMES = ["bool", "number", "string", "list", "map", "null_type"];
const DEEPEST = 250;
const TOO_DEEP = `The expression is nested more than ${DEEPEST} deep.`;
const LONGEST_QUOTE = 120;
const STRING_OR_PARENTHESIS = /"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[()]/g;

export type Variable = (typeof VARIABLES)[number];

type Form =
  | { op: "literal"; value: null | boolean | Numeric | string }
  | { op: "variable"; name: Variable }
  | { op: "local"; slot: number }
  | { op: "list"; operands: Node[] }
  | { op: "map"; operands: Node[] /* key, value, key, value… */ }
  | { op: "select"; mode: "plain" | "optional" | "has"; operands: [container: Node, key: Node] }
  | { op: "call"; name: string; overloads: readonly Overload[]; operands: Node[] }
  | { op: "&&" | "||"; operands: Node[] }
  | { op: "?:"; operands: [condition: Node, yes: Node, no: Node] }
  | { op: "or" | "orValue"; operands: [optional: Node, fallback: Node] }
  | { op: "bind"; slot: number; operands: [value: Node, body: Node] }
  | { op: "loop"; name: (typeof LOOPS)[number]; slot: number; operands: [range: Node, body: Node] };

/** A part of an expression, with its names resolved. Each local variable has a slot of its own. */
export type Node = Readonly<Form> & { readonly ast: ASTNode; readonly reads: ReadonlySet<Variable | number> };
export type NodeOf<Op extends Node["op"]> = Node & { readonly op: Op };

export type Parsed = { ok: true; root: Node } | { ok: false; code: Refusal["code"]; message: string };

/**
 * Only the library's parser is used. Its evaluator cannot be metered, tells types by a `constructor` key that data can
 * set, keeps `int` apart from `double`, and reads the host's time zone; none of its built-ins can be replaced.
 */
const grammar = new Environment({
  enableOptionalTypes: true,
  limits: { maxDepth: DEEPEST, maxListElements: Infinity, maxMapEntries: Infinity },
});

/**
 * Parses an expression and resolves its variables, functions and macros. Stored expressions come through here, so it
 * must never refuse more than it did: a new refusal belongs in `checkExpression`.
 */
export function parse(source: string): Parsed {
  try {
    return { ok: true, root: new Resolver().resolve(grammar.parse(source).ast) };
  } catch (error) {
    if (error instanceof Refusal) return { ok: false, code: error.code, message: error.message };
    if (error instanceof Fault) return { ok: false, code: "syntax", message: `A number ${error.words}.` };
    if (error instanceof RangeError) return { ok: false, code: "syntax", message: TOO_DEEP };
    if (!(error instanceof ParseError)) throw error;
    // The library quotes one code unit, which may be half of a character.
    const summary = error.summary.toWellFormed();
    return { ok: false, code: "syntax", message: `${summary}, at character ${(error.range?.start ?? 0) + 1}.` };
  }
}

/** The operands of a node. A literal, a variable and a local have none. */
export function operandsOf(form: Readonly<Form>): readonly Node[] {
  return form.op === "literal" || form.op === "variable" || form.op === "local" ? [] : form.operands;
}

/** A part of the expression, as a message shows it. */
export function quote({ ast }: { readonly ast: ASTNode }): string {
  let text = ast.input.slice(ast.start, ast.end);
  // A node's range leaves out the parentheses around its first and last operands.
  let open = 0;
  for (const [token] of text.matchAll(STRING_OR_PARENTHESIS)) {
    if (token === "(") open++;
    else if (token === ")" && open > 0) open--;
    else if (token === ")") text = `(${text}`;
  }
  text = text.replace(/\s+/g, " ") + ")".repeat(open);
  return `\`${text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE).toWellFormed()}…` : text}\``;
}

class Refusal extends Error {
  readonly code: "syntax" | "type" | "unknown_field";

  constructor(code: Refusal["code"], message: string) {
    super(message);
    this.code = code;
  }
}

class Resolver {
  readonly #scope: { name: string; slot: number }[] = [];
  #slots = 0;
  #depth = 0;

  resolve(ast: ASTNode): Node {
    if (++this.#depth > DEEPEST) throw new Refusal("syntax", TOO_DEEP);
    const resolved = node(ast, this.#form(ast));
    this.#depth--;
    return resolved;
  }

  #each(asts: readonly ASTNode[]): Node[] {
    return asts.map((ast) => this.resolve(ast));
  }

  #form(ast: ASTNode): Form {
    switch (ast.op) {
      case "value":
        return { op: "literal", value: literal(ast.args) };
      case "id":
        return this.#identifier(ast.args);
      case "list":
      case "map":
        return { op: ast.op, operands: this.#each(ast.args.flat()) };
      case ".":
      case ".?":
      case "[]":
      case "[?]": {
        const [container, key] = ast.args;
        const index = typeof key === "string" ? node(ast, { op: "literal", value: key }) : this.resolve(key);
        const mode = ast.op.includes("?") ? "optional" : "plain";
        return { op: "select", mode, operands: [this.resolve(container), index] };
      }
      case "&&":
      case "||":
        return { op: ast.op, operands: this.#each(chain(ast, ast.op)) };
      case "?:": {
        const [test, yes, no] = ast.args;
        return { op: "?:", operands: [this.resolve(test), this.resolve(yes), this.resolve(no)] };
      }
      case "call":
        return this.#call(ast, ...ast.args);
      case "rcall": {
        const [name, receiver, rest] = ast.args;
        if (receiver.op === "id" && this.#isQualified(receiver.args, name)) {
          return this.#call(ast, `${receiver.args}.${name}`, rest);
        }
        return this.#call(ast, `.${name}`, [receiver, ...rest]);
      }
      default:
        return this.#call(ast, ast.op, [ast.args].flat());
    }
  }

  /** A local may have a namespace's name. In `args.all(sets, sets.contains("a"))`, the call is the string's method. */
  #isQualified(receiver: string, name: string): boolean {
    return NAMESPACES.includes(receiver) && !(this.#local(receiver) && isKnown(`.${name}`));
  }

  #local(name: string) {
    return this.#scope.findLast((each) => each.name === name);
  }

  #identifier(name: string): Form {
    const local = this.#local(name);
    if (local) return { op: "local", slot: local.slot };
    const variable = VARIABLES.find((each) => each === name);
    if (variable) return { op: "variable", name: variable };
    if (TYPE_NAMES.includes(name)) return { op: "literal", value: name.replace("_type", "") };
    const hint = ["int", "uint", "double"].includes(name)
      ? ' Every number has the type "number".'
      : didYouMean(name, [...VARIABLES, ...this.#scope.map((each) => each.name)]);
    throw new Refusal("unknown_field", `There is no variable "${name}".${hint}`);
  }

  #call(ast: ASTNode, name: string, asts: readonly ASTNode[]): Form {
    const [first, second, third, fourth] = asts;
    if (name === "has" && first && !second) {
      const field = this.resolve(first);
      if (field.op === "select" && first.op === ".") return { op: "select", mode: "has", operands: field.operands };
      throw new Refusal("syntax", `${quote({ ast })} needs a field, as in has(args.memo). For a key, use "in".`);
    }
    if ((name === ".or" || name === ".orValue") && first && second && !third) {
      return { op: name === ".or" ? "or" : "orValue", operands: [this.resolve(first), this.resolve(second)] };
    }
    if (name === "cel.bind" && first && second && third && !fourth) {
      return { op: "bind", ...this.#within(second, first, third) };
    }
    const loop = LOOPS.find((each) => `.${each}` === name);
    if (loop && first && second && third && !fourth) {
      return { op: "loop", name: loop, ...this.#within(first, second, third) };
    }
    if (loop === "map" && first && second && third && fourth && asts.length === 4) {
      // `map(x, test, body)` is `filter(x, test).map(x, body)`.
      const kept = node(ast, { op: "loop", name: "filter", ...this.#within(first, second, third) });
      return { op: "loop", name: "map", ...this.#within(kept, second, fourth) };
    }
    const variadic = VARIADIC.includes(name) && asts.length > 1;
    const overloads = overloadsOf(ast, name, variadic ? 1 : asts.length);
    const operands = this.#each(asts);
    return { op: "call", name, overloads, operands: variadic ? [node(ast, { op: "list", operands })] : operands };
  }

  /** Resolves a body in which `variable` stands for a value, or for each of its items. */
  #within(value: ASTNode | Node, variable: ASTNode, body: ASTNode): { slot: number; operands: [Node, Node] } {
    if (variable.op !== "id") throw new Refusal("syntax", `${quote({ ast: variable })} must be a variable's name.`);
    const outer = "ast" in value ? value : this.resolve(value);
    const slot = this.#slots++;
    this.#scope.push({ name: variable.args, slot });
    const inner = this.resolve(body);
    this.#scope.pop();
    return { slot, operands: [outer, inner] };
  }
}

function node(ast: ASTNode, form: Form): Node {
  const reads = new Set(operandsOf(form).flatMap((operand) => [...operand.reads]));
  if (form.op === "variable") reads.add(form.name);
  if (form.op === "local") reads.add(form.slot);
  if (form.op === "bind" || form.op === "loop") reads.delete(form.slot);
  return { ...form, ast, reads };
}

function overloadsOf(ast: ASTNode, name: string, arity: number): Overload[] {
  const overloads = FUNCTIONS.get(name)?.filter(({ parameters }) => parameters.length === arity) ?? [];
  if (overloads.length > 0) return overloads;
  if (isKnown(name)) throw new Refusal("type", `${quote({ ast })} has the wrong number of arguments.`);
  const known = [...FUNCTIONS.keys(), ...MACROS].filter((each) => each !== "in" && /^\.?[a-z]/.test(each));
  const meant = isKnown(`math.${name}`) ? `math.${name}` : name;
  throw new Refusal("type", `There is no function "${name}".${didYouMean(meant, known)}`);
}

function isKnown(name: string): boolean {
  return FUNCTIONS.has(name) || MACROS.includes(name);
}

function literal(value: (ASTNode & { op: "value" })["args"]): NodeOf<"literal">["value"] {
  if (value instanceof Uint8Array) throw new Refusal("syntax", "Bytes are not supported, since JSON has none.");
  if (value === null || typeof value === "string" || typeof value === "boolean") return value;
  return normalize(typeof value === "object" ? value.value : value);
}

/** The operands of `a && b && c` side by side, so that a long chain is not a deep one. */
function chain(ast: ASTNode, op: "&&" | "||"): ASTNode[] {
  const operands: ASTNode[] = [];
  let rest = ast;
  for (; rest.op === op; rest = rest.args[0]) operands.unshift(rest.args[1]);
  return [rest, ...operands];
}
