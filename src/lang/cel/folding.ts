import type { JsonObject } from "../../../schemas/json.ts";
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
