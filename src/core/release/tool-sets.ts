import type { ToolDefinition } from "../../../schemas/configuration.ts";
import type { JsonObject } from "../../../schemas/json.ts";
import type { PolicyCondition, PolicyDefinition } from "../../../schemas/policy.ts";
import type { ResourceDeclaration, ResourcePredicate } from "../../../schemas/resources.ts";
import { compileExpression } from "../../lang/cel/expression.ts";
import { matchesName, type NamePatterns } from "../authority/scope.ts";
import { kindsOf } from "../resources/patterns.ts";

export type Tool = Omit<ToolDefinition, "version">;

/** One bit for each tool, so that comparing two rules costs no pass over the tools. */
export type ToolSet = bigint;

/** The tools for which a condition is true on some call, as far as can be told, and those for which it is on all. */
export interface Reach {
  readonly may: ToolSet;
  readonly must: ToolSet;
}

/** What an expression reads of a call that has no arguments, from a subject with no claims. */
export const NO_CALL = { args: {}, facts: {}, subject: { id: "", groups: [], attributes: {} }, now: 0 };

const MOST_NAMED = 5;

/** What can be said about a configuration's tools without seeing a call. */
export class ToolSets {
  readonly all: ToolSet;
  /** Those that are not retired. */
  readonly callable: ToolSet;
  readonly tools: readonly Tool[];
  readonly constants: JsonObject;
  readonly #known = new Map<string, ToolSet>();

  constructor(tools: readonly Tool[], { constants = {} }: PolicyDefinition) {
    this.all = (1n << BigInt(tools.length)) - 1n;
    this.tools = tools;
    this.constants = constants;
    for (const [index, { name }] of tools.entries()) this.#known.set(`name ${name}`, 1n << BigInt(index));
    this.callable = this.where("callable", ({ lifecycle }) => lifecycle !== "retired");
  }

  /** The tools that pass a test. The answer is remembered under `question`. */
  where(question: string, test: (tool: Tool) => boolean): ToolSet {
    const bits = () => this.tools.map((tool) => (test(tool) ? "1" : "0")).reverse();
    const set = this.#known.get(question) ?? BigInt(`0b0${bits().join("")}`);
    this.#known.set(question, set);
    return set;
  }

  named(patterns: NamePatterns = "*"): ToolSet {
    if (patterns === "*") return this.all;
    return union(patterns.map((pattern) => this.where(`name ${pattern}`, ({ name }) => matchesName(pattern, name))));
  }

  members(set: ToolSet): Tool[] {
    const bits = set.toString(2);
    return this.tools.filter((_, index) => bits[bits.length - 1 - index] === "1");
  }

  /** The first few names, for a message. */
  list(set: ToolSet): string {
    const names = this.members(set).map(({ name }) => name);
    const more = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : "";
    return names.slice(0, MOST_NAMED).join(", ") + more;
  }

  /** The name of the first tool in a set that is not empty. */
  first(set: ToolSet): string | undefined {
    return this.tools[(set & -set).toString(2).length - 1]?.name;
  }

  /** The tools whose calls can have a resource that this test looks at. */
  yielding({ kind, access }: ResourcePredicate): ToolSet {
    const fits = (declared: ResourceDeclaration) =>
      declared.kind === kind ? !access || (declared.access ?? access) === access : kindsOf([declared]).includes(kind);
    return this.where(`yields ${kind} ${access}`, ({ resources = [] }) => resources.some(fits));
  }

  reach(condition: PolicyCondition | undefined): Reach {
    if (!condition) return exactly(this.all);
    const { all, any, not, capability, effect, risk, resource, expr } = condition;
    if (not) {
      const { may, must } = this.reach(not);
      return { may: this.all & ~must, must: this.all & ~may };
    }
    const operands = (all ?? any)?.map((operand) => this.reach(operand));
    if (operands) {
      const join = all ? intersection : union;
      return { may: join(operands.map(({ may }) => may)), must: join(operands.map(({ must }) => must)) };
    }
    if (capability) return this.#having("capabilities", capability);
    if (effect) return this.#having("effect", effect);
    if (risk) return this.#having("risk", risk);
    if (resource) return { may: this.yielding(resource), must: 0n };
    return (expr ? this.#folded(expr) : undefined) ?? { may: this.all, must: 0n };
  }

  #having(field: "capabilities" | "effect" | "risk", values: readonly string[]): Reach {
    const having = (value: string) => this.where(`${field} ${value}`, (tool) => [tool[field]].flat().includes(value));
    return exactly(union(values.map(having)));
  }

  /** Evaluates an expression that reads nothing but the constants and the tool's name. */
  #folded(source: string): Reach | undefined {
    const compiled = compileExpression(source);
    if (!compiled.ok) return undefined;
    const { variables, evaluate } = compiled.expression;
    if ([...variables].some((name) => name !== "tool" && name !== "constants")) return undefined;

    const bindings = { ...NO_CALL, constants: this.constants, tool: "" };
    let failed = false;
    const holds = ({ name }: Pick<Tool, "name">) => {
      // One fault ends the attempt: an expression that is too costly would otherwise be paid for once for each tool.
      if (failed) return false;
      bindings.tool = name;
      const result = evaluate(bindings);
      failed = !result.ok;
      return result.ok && result.value === true;
    };
    const set = variables.has("tool") ? this.where(`expr ${source}`, holds) : holds({ name: "" }) ? this.all : 0n;
    if (failed) this.#known.delete(`expr ${source}`);
    return failed ? undefined : exactly(set);
  }
}

function exactly(set: ToolSet): Reach {
  return { may: set, must: set };
}

export function union(sets: readonly ToolSet[]): ToolSet {
  return sets.reduce((a, b) => a | b, 0n);
}

export function intersection(sets: readonly ToolSet[]): ToolSet {
  return sets.reduce((a, b) => a & b);
}
