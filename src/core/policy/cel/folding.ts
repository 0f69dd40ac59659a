import type { JsonObject } from "../../../../schemas/json.ts";
import { Fault } from "./fault.ts";
import type { Signature } from "./functions.ts";
import { Meter, type Prepared } from "./meter.ts";
import { compile, type Program } from "./program.ts";
import type { Node, NodeOf } from "./syntax.ts";
import { Timestamp } from "./time.ts";
import type { Value } from "./values.ts";

const NOBODY = { id: "", groups: [], attributes: {} };
const HARMLESS: { readonly [S in Signature]?: Value } = { timestamp: new Timestamp(0n), "string[]": [] };

/** Runs the parts of an expression that are known at publication, with the evaluator that will run them later. */
export class Folder {
  readonly #constants: JsonObject;
  readonly #prepared: Prepared = new Map();
  readonly #toolTests = new Map<Node, Program | undefined>();
  readonly #refusals = new Map<Node, string | undefined>();

  constructor(constants: JsonObject) {
    this.#constants = constants;
  }

  /** How a test comes out for a tool, if it reads the tool's name and at most the constants besides. */
  toolTest(node: Node, tool: string): boolean | undefined {
    if (!node.reads.has("tool")) return undefined;
    if (!this.#toolTests.has(node)) {
      const known = [...node.reads].every((name) => name === "tool" || name === "constants");
      this.#toolTests.set(node, known ? compile(node) : undefined);
    }
    const bindings = { args: {}, facts: {}, constants: this.#constants, subject: NOBODY, tool, now: 0 };
    const outcome = this.#attempt((meter) => this.#toolTests.get(node)?.({ bindings, locals: [], meter }));
    return typeof outcome === "boolean" ? outcome : undefined;
  }

  /** Why a call refuses this text (a pattern, time, duration or zone) as its last argument, whatever the others are. */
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
      return evaluate(new Meter(this.#prepared));
    } catch (error) {
      if (error instanceof Fault) return error;
      throw error;
    }
  }
}
