import type { JsonObject } from "../../../schemas/json.ts";
import { compile, type Program } from "./expression.ts";
import type { Signature } from "./functions.ts";
import { Fault, Meter } from "./meter.ts";
import { Cidr } from "./network.ts";
import type { Node, NodeOf, Variable } from "./syntax.ts";
import { Timestamp } from "./time.ts";
import {
  contentOf,
  describe,
  knownValue,
  listOf,
  mapOf,
  mayBe,
  optionalOf,
  overlap,
  recordOf,
  type Type,
  truth,
  typeOf,
  typeOfValue,
  union,
  vague,
} from "./types.ts";
import type { Value } from "./values.ts";

/** What is wrong with a part of an expression, for one tool. */
export interface Problem {
  readonly code: "type" | "unknown_field" | "unguarded_optional";
  readonly node: Node;
  /** For a type, the words to follow the quoted part. */
  readonly words?: string;
}

/** A read of a field by its name, or a test for one. */
export interface FieldUse {
  readonly node: Node;
  readonly name: string;
  /** The part that should have the field, and its type. */
  readonly from: Node;
  readonly container: Type;
  readonly found: boolean;
}

interface Setting {
  readonly variables: { readonly [Name in Variable]: Type };
  /** Nothing when the expression is checked for all tools at once. */
  readonly tool: string | undefined;
  readonly guarded: ReadonlySet<Node>;
  readonly folder: Folder;
}

/** Works out the type of an expression for one tool, and what is wrong with it. */
export class Inference {
  /** Those in parts that can count for this tool: `tool == "a" && …` has none for another tool. */
  readonly problems: Problem[] = [];
  /** Those in every part. */
  readonly uses: FieldUse[] = [];
  readonly #setting: Setting;
  readonly #locals: Type[] = [];

  constructor(setting: Setting) {
    this.#setting = setting;
  }

  /** Infers a type, which must be able to fit one of the signatures. */
  expect(node: Node, signatures: readonly Signature[], wanted: string): Type {
    const type = this.#infer(node);
    if (signatures.some((signature) => mayBe(type, signature))) return type;
    return this.#refuse(node, `is ${describe(type)}, not ${wanted}`);
  }

  #infer(node: Node): Type {
    switch (node.op) {
      case "literal":
        return typeOfValue(node.value);
      case "variable":
        return this.#setting.variables[node.name];
      case "local":
        return this.#locals[node.slot] ?? [];
      case "list": {
        const item = union(node.operands.map((operand) => vague(this.#infer(operand))));
        return listOf(() => item);
      }
      case "map":
        return this.#map(node);
      case "select":
        return this.#select(node);
      case "call":
        return this.#withToolKnown(node, this.#call(node));
      case "&&":
      case "||":
        return this.#logic(node.operands, node.op === "||");
      case "?:": {
        const [test, yes, no] = node.operands;
        const known = knownValue(this.#test(test));
        return union([this.#branch(yes, known !== false), this.#branch(no, known !== true)]);
      }
      case "or":
      case "orValue": {
        const optional = this.expect(node.operands[0], ["optional"], "an optional, such as args.?memo");
        if (node.op === "or") return union([optional, this.expect(node.operands[1], ["optional"], "an optional")]);
        return union([contentOf(optional, "optional"), this.#infer(node.operands[1])]);
      }
      case "bind":
        this.#locals[node.slot] = this.#infer(node.operands[0]);
        return this.#infer(node.operands[1]);
      case "loop":
        return this.#withToolKnown(node, this.#loop(node));
    }
  }

  #test(node: Node): Type {
    return this.expect(node, ["bool"], "a bool");
  }

  #withToolKnown(node: Node, type: Type): Type {
    const { tool, folder } = this.#setting;
    const known = tool === undefined ? undefined : folder.toolTest(node, tool);
    return known === undefined ? type : truth(known);
  }

  #logic(operands: readonly Node[], decisive: boolean): Type {
    const before = this.problems.length;
    let decided: Problem[] | undefined;
    let allKnown = true;
    for (const operand of operands) {
      const start = this.problems.length;
      const known = knownValue(this.#test(operand));
      if (known === decisive) decided ??= this.problems.slice(start);
      allKnown &&= known !== undefined;
    }
    if (!decided) return truth(allKnown ? !decisive : undefined);
    this.problems.splice(before, Number.POSITIVE_INFINITY, ...decided);
    return truth(decisive);
  }

  #branch(node: Node, taken: boolean): Type {
    const before = this.problems.length;
    const type = this.#infer(node);
    if (taken) return type;
    this.problems.length = before;
    return [];
  }

  #map({ operands }: NodeOf<"map">): Type {
    const types = operands.map((part, place) =>
      place % 2 ? this.#infer(part) : this.expect(part, ["string"], "a string"),
    );
    const keys = types.filter((_, place) => place % 2 === 0).map(knownValue);
    const entries = types.filter((_, place) => place % 2 === 1);
    if (keys.includes(undefined)) return mapOf(() => union(entries));
    return recordOf(Object.fromEntries(keys.map((key, place) => [key, entries[place]])), (type: Type) => type);
  }

  #loop({ name, slot, operands: [over, body] }: NodeOf<"loop">): Type {
    const range = this.expect(over, ["list", "map"], "a list or a map");
    const item = union([contentOf(range, "list"), range.some(({ kind }) => kind === "map") ? typeOf("string") : []]);
    this.#locals[slot] = item;
    const result = name === "map" ? this.#infer(body) : this.#test(body);
    if (name === "map" || name === "filter") return listOf(() => (name === "map" ? result : item));
    return typeOf("bool");
  }

  #select(node: NodeOf<"select">): Type {
    const [from, key] = [this.#infer(node.operands[0]), this.#infer(node.operands[1])];
    const chained = from.length > 0 && from.every(({ kind }) => kind === "optional");
    const container = chained ? contentOf(from, "optional") : from;
    const inMap = mayBe(container, "map") && mayBe(key, "string");
    const inList = mayBe(container, "list") && mayBe(key, "number");
    if (!inMap && !inList) return this.#refuse(node, `looks up ${describe(key)} in ${describe(container)}`);

    const name = literalText(node.operands[1]);
    if (node.mode === "has")
      return this.#has(node, chained ? [...container, ...typeOf("null")] : container, name ?? "");
    const safe = node.mode === "optional" || chained;
    const type =
      name === undefined
        ? union([inMap ? contentOf(container, "map") : [], inList ? contentOf(container, "list") : []])
        : this.#read(node, container, name, safe || this.#setting.guarded.has(node));
    return safe ? optionalOf(type) : type;
  }

  #read(node: NodeOf<"select" | "call">, container: Type, name: string, guarded: boolean): Type {
    const fields = this.#fields(node, container, name);
    if (!guarded && fields.some((field) => !field || field.presence === "optional")) {
      this.problems.push({ code: fields.some(Boolean) ? "unguarded_optional" : "unknown_field", node });
    }
    return union(fields.map((field) => field?.type ?? []));
  }

  #has(node: NodeOf<"select" | "call">, container: Type, name: string): Type {
    const fields = this.#fields(node, container, name);
    if (fields.length === 0) return truth(undefined);
    if (!fields.some(Boolean)) return truth(false);
    const always = fields.length === container.length && fields.every((field) => field?.presence === "required");
    return truth(always || undefined);
  }

  #fields(node: NodeOf<"select" | "call">, container: Type, name: string) {
    const fields = container.filter((shape) => shape.kind === "map").map((map) => map.field(name));
    const from = node.operands[node.op === "select" ? 0 : 1];
    if (from && fields.length > 0) this.uses.push({ node, name, from, container, found: fields.some(Boolean) });
    return fields;
  }

  #call(node: NodeOf<"call">): Type {
    const types = node.operands.map((operand) => this.#infer(operand));
    const [first = [], second = []] = types;
    const fitting = node.overloads.filter(({ parameters }) =>
      parameters.every((signature, place) => mayBe(types[place] ?? [], signature)),
    );
    if (fitting.length === 0) return this.#refuse(node, `cannot take ${types.map(describeOperand).join(" and ")}`);

    const text = knownValue(types.at(-1) ?? []);
    const refusal = typeof text === "string" && this.#setting.folder.refusal(node, text);
    if (refusal) return this.#refuse(node, refusal);

    switch (node.name) {
      case "!_":
        return truth(knownValue(first) === undefined ? undefined : !knownValue(first));
      case "==":
      case "!=":
        return this.#comparison(node, first, second);
      case "in": {
        if (!mayBe(second, "map")) return this.#comparison(node, first, contentOf(second, "list"));
        const name = literalText(node.operands[0]);
        return name === undefined || mayBe(second, "list") ? typeOf("bool") : this.#has(node, second, name);
      }
      case "sets.contains":
      case "sets.equivalent":
      case "sets.intersects":
        return this.#comparison(node, contentOf(first, "list"), contentOf(second, "list"));
      case ".value":
        return contentOf(first, "optional");
      default: {
        const items = node.name === "+" || node.name === ".distinct" ? contentOf([...first, ...second], "list") : [];
        return union(fitting.map(({ result }) => (result === "list" ? listOf(() => items) : typeOf(result))));
      }
    }
  }

  #comparison(node: Node, a: Type, b: Type): Type {
    if (!overlap(a, b)) this.#refuse(node, `compares ${describe(a)} with ${describe(b)}, which are never equal`);
    return typeOf("bool");
  }

  #refuse(node: Node, words: string): Type {
    this.problems.push({ code: "type", node, words });
    return [];
  }
}

function literalText(node: Node | undefined): string | undefined {
  return node?.op === "literal" && typeof node.value === "string" ? node.value : undefined;
}

function describeOperand(type: Type): string {
  const item = type.every(({ kind }) => kind === "list") ? describe(contentOf(type, "list")) : "";
  return item ? `a list whose items are each ${item}` : describe(type) || "a value";
}

const NOBODY = { id: "", groups: [], attributes: {} };
const HARMLESS: { readonly [S in Signature]?: Value } = {
  timestamp: new Timestamp(0n),
  cidr: Cidr.parse("::/0"),
  "string[]": [],
};

/** Runs the parts of an expression that are known at publication, with the evaluator that will run them later. */
export class Folder {
  readonly #constants: JsonObject;
  readonly #toolTests = new Map<Node, Program>();
  readonly #refusals = new Map<Node, string | undefined>();

  constructor(constants: JsonObject) {
    this.#constants = constants;
  }

  /** Whether a call or loop reads the tool's name, and at most the constants besides. */
  isToolTest({ op, reads }: Node): boolean {
    return (op === "call" || op === "loop") && reads.has("tool") && reads.size === (reads.has("constants") ? 2 : 1);
  }

  /** How a test of the tool comes out for this one. */
  toolTest(node: Node, tool: string): boolean | undefined {
    if (!this.isToolTest(node)) return undefined;
    const program = this.#toolTests.get(node) ?? compile(node);
    this.#toolTests.set(node, program);
    const bindings = { args: {}, facts: {}, constants: this.#constants, subject: NOBODY, tool, now: 0 };
    const outcome = this.#attempt((meter) => program({ bindings, locals: [], meter }));
    return typeof outcome === "boolean" ? outcome : undefined;
  }

  /** Why a call refuses this text (such as a pattern, a time or an address) as its last argument, whatever the others are. */
  refusal(call: NodeOf<"call">, text: string): string | undefined {
    if (!this.#refusals.has(call)) {
      const overload = call.overloads.find(({ parameters }) => parameters.at(-1) === "string");
      const others = overload?.parameters.slice(0, -1).map((signature) => HARMLESS[signature] ?? "") ?? [];
      const outcome = this.#attempt((meter) => overload?.run([...others, text], meter));
      this.#refusals.set(call, outcome instanceof Fault ? outcome.words : undefined);
    }
    return this.#refusals.get(call);
  }

  #attempt(evaluate: (meter: Meter) => Value | undefined): Value | Fault | undefined {
    try {
      return evaluate(new Meter());
    } catch (error) {
      if (error instanceof Fault) return error;
      throw error;
    }
  }
}
