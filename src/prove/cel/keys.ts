/** Names for expressions. Two have the same name only if they give the same for every call. */
import type { JsonObject } from "../../../schemas/json.ts";
import { digestJson } from "../../core/digest.ts";
import { type Node, operandsOf, parse } from "../../lang/cel/syntax.ts";
import { writeJson } from "../../lang/json/write.ts";

/** A policy's expressions, each parsed once. */
export class Expressions {
  readonly constants: JsonObject;
  readonly #roots = new Map<string, Node>();
  readonly #digests = new Map<string | undefined, string>();

  constructor(constants: JsonObject = {}) {
    this.constants = constants;
  }

  /** `source` has passed the checks of a configuration. */
  parse(source: string): Node {
    const known = this.#roots.get(source);
    if (known) return known;
    const parsed = parse(source);
    if (!parsed.ok) throw new Error(`An expression cannot be read by this version. ${parsed.message}`);
    this.#roots.set(source, parsed.root);
    return parsed.root;
  }

  /** It holds the values of the constants that are read, and no others. */
  keyOf(expression: Node | string, locals: ReadonlyMap<number, string> = new Map()): string {
    const node = typeof expression === "string" ? this.parse(expression) : expression;
    if (node.op === "literal")
      return typeof node.value === "string" ? writeJson(node.value) : `${typeof node.value}:${node.value}`;
    if (node.op === "variable") return node.name === "constants" ? this.#digest(undefined) : node.name;
    if (node.op === "local") return locals.get(node.slot) as string;

    const [first, second] = node.operands;
    const isConstant = node.op === "select" && first?.op === "variable" && first.name === "constants";
    if (isConstant && second?.op === "literal" && typeof second.value === "string")
      return `${node.mode}:${this.#digest(second.value)}`;
    const inner = "slot" in node ? new Map([...locals, [node.slot, `local${locals.size}`]]) : locals;
    const form = "name" in node ? node.name : "mode" in node ? node.mode : "";
    return `${node.op}:${form}(${operandsOf(node).map((operand) => this.keyOf(operand, inner))})`;
  }

  /** Of one constant, or of them all. */
  #digest(name: string | undefined): string {
    const { constants } = this;
    const value = () => (name === undefined ? constants : Object.hasOwn(constants, name) ? [constants[name]] : []);
    const digest = this.#digests.get(name) ?? digestJson(value());
    this.#digests.set(name, digest);
    return digest;
  }
}
