import { isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { LIMITS, pastLimit } from "../../../schemas/limits.ts";
import { didYouMean } from "../nearest.ts";
import { WIDENING } from "../schema/node.ts";
import type { Signature } from "./functions.ts";
import { type FieldUse, Folder, Inference, type Problem } from "./inference.ts";
import { type Node, operandsOf, parse, quote } from "./syntax.ts";
import { ANY_JSON, mapOf, recordOf, type Type, typeOf, typeOfSchema, typeOfValue } from "./types.ts";

/** A tool on whose calls an expression is evaluated. */
export interface ExpressionTarget {
  tool: string;
  /** The JSON Schema of its arguments. */
  args: Json;
  /** The JSON Schema of its facts. Without one they may be anything. */
  facts: Json | undefined;
  /** Whether the schemas are plain JSON Schema, in which listing `properties` does not close an object. */
  open: boolean;
}

/** Something for the policy's author to put right. The message may quote the expression. */
interface ExpressionFinding {
  severity: "error" | "warning";
  code: "syntax" | "type" | "unknown_field" | "unguarded_optional";
  message: string;
}

const RESULTS = {
  bool: [["bool"], "a bool"],
  number: [["number"], "a number"],
  key: [["string", "number"], "a string or a number"],
  any: [
    ["null", "bool", "number", "string", "list", "map", "timestamp", "duration", "ip", "cidr"],
    "a value: add orValue()",
  ],
} as const satisfies Record<string, [Signature[], string]>;
export type ResultKind = keyof typeof RESULTS;

const ANY_OBJECT = mapOf(() => ANY_JSON);
const SUBJECT = { id: typeOf("string"), groups: typeOf("string[]"), attributes: ANY_OBJECT };
const TOOLS_NAMED = 3;

/**
 * Type-checks an expression against the schemas of each tool that it applies to, and the constants' values. It reports
 * only what is wrong for every value that a schema allows: what a schema leaves unsaid is checked at evaluation.
 */
export function checkExpression(
  source: string,
  options: { targets: readonly ExpressionTarget[]; constants: JsonObject; result: ResultKind },
): ExpressionFinding[] {
  if (source.length > LIMITS.cel_length) {
    return [{ severity: "error", code: "syntax", message: `The expression ${pastLimit("cel_length")}.` }];
  }
  const parsed = parse(source);
  if (!parsed.ok) return [{ severity: "error", code: parsed.code, message: parsed.message }];
  const { root } = parsed;
  const [signatures, wanted] = RESULTS[options.result];
  const [guarded, folder] = [guardedReads(root), new Folder(options.constants)];
  const constants = typeOfValue(options.constants);
  const subject = recordOf(SUBJECT, (type) => type);

  function check(groups: readonly (readonly ExpressionTarget[])[]): Report {
    const report = new Report();
    for (const group of groups) {
      const [target] = group;
      const typeOfInput = (name: "args" | "facts"): Type =>
        target?.[name] === undefined || !root.reads.has(name) ? ANY_OBJECT : typeOfSchema(target[name], target.open);
      const [args, facts] = [typeOfInput("args"), typeOfInput("facts")];
      const variables = { args, facts, constants, subject, tool: typeOf("string"), now: typeOf("timestamp") };
      const inference = new Inference({ variables, tool: target?.tool, guarded, folder });
      inference.expect(root, signatures, wanted);
      report.add(group, inference);
    }
    return report;
  }

  const { targets } = options;
  if (targets.length === 0 || !(root.reads.has("args") || root.reads.has("facts"))) return check([[]]).findings();
  const report = check(groupAlike(root, targets, folder));
  // The name that was meant may belong to any tool, not only to the first of a group.
  return (report.hasUnknownField() ? check(targets.map((target) => [target])) : report).findings();
}

/** Merges what was found for each tool into one finding for each fault. */
class Report {
  #targets = 0;
  readonly #problems = new Map<Node, { problem: Problem; tools: string[] }[]>();
  readonly #found = new Set<Node>();
  readonly #missed = new Map<Node, FieldUse[]>();

  add(group: readonly ExpressionTarget[], { problems, uses }: Inference): void {
    this.#targets += group.length;
    for (const problem of problems) {
      const earlier = listAt(this.#problems, problem.node);
      const same = earlier.find((each) => each.problem.code === problem.code && each.problem.words === problem.words);
      const tools = group.map(({ tool }) => tool);
      if (same) same.tools.push(...tools);
      else earlier.push({ problem, tools });
    }
    for (const use of uses) {
      if (use.found) this.#found.add(use.node);
      else listAt(this.#missed, use.node).push(use);
    }
  }

  hasUnknownField(): boolean {
    return [...this.#missed.keys()].some((node) => !this.#found.has(node));
  }

  findings(): ExpressionFinding[] {
    const findings = new Map<string, ExpressionFinding>();
    const note = (code: ExpressionFinding["code"], message: string) =>
      findings.set(message, { severity: code === "unguarded_optional" ? "warning" : "error", code, message });

    for (const [node, uses] of this.#missed) {
      if (!this.#found.has(node)) note("unknown_field", unknownField(uses));
    }
    for (const { problem, tools } of [...this.#problems.values()].flat()) {
      const { code, node, words } = problem;
      const where = tools.length < this.#targets ? ` for ${nameTools(tools)}` : "";
      if (code === "type") note(code, `${quote(node)} ${words}${where && `,${where}`}.`);
      else if (code === "unguarded_optional") {
        note(code, `${quote(node)} may be absent${where}, and reading it is then an error. Use .? or has().`);
      } else if (this.#found.has(node)) {
        note(code, `${quote(node)} does not exist for ${nameTools(tools)}. Guard it with has(), .? or a test of tool.`);
      }
    }
    return [...findings.values()];
  }
}

function unknownField(uses: readonly FieldUse[]): string {
  const [{ name, from }] = uses as [FieldUse];
  const names = uses.flatMap(({ container }) => container.flatMap((each) => (each.kind === "map" ? each.names() : [])));
  return `${quote(from)} has no field "${name}".${didYouMean(name, new Set(names))}`;
}

function nameTools(tools: readonly string[]): string {
  const others = tools.length > TOOLS_NAMED ? ` and ${tools.length - TOOLS_NAMED} more` : "";
  return `${tools.length > 1 ? "the tools" : "the tool"} ${tools.slice(0, TOOLS_NAMED).join(", ")}${others}`;
}

function listAt<T>(lists: Map<Node, T[]>, node: Node): T[] {
  const list = lists.get(node) ?? [];
  if (list.length === 0) lists.set(node, list);
  return list;
}

const SCALARS: readonly unknown[] = ["string", "number", "integer", "boolean"];

/**
 * Groups the tools that an expression cannot tell apart, so that one check serves each group. A rule over thousands of
 * tools mostly reads a few plain fields, which most of them lack. A tool that is not so simple stays on its own.
 */
function groupAlike(root: Node, targets: readonly ExpressionTarget[], folder: Folder): ExpressionTarget[][] {
  const nodes = nodesOf(root);
  const [args, facts] = [fieldsRead(nodes, "args"), fieldsRead(nodes, "facts")];
  const toolTests = nodes.filter((node) => folder.isToolTest(node));
  const groups = new Map<string | ExpressionTarget, ExpressionTarget[]>();
  for (const target of targets) {
    const [ofArgs, ofFacts] = [args && outline(target.args, args), facts && outline(target.facts, facts)];
    const outcomes = toolTests.map((test) => folder.toolTest(test, target.tool));
    const key = ofArgs && ofFacts ? `${target.open} ${ofArgs} ${ofFacts} ${outcomes}` : target;
    const group = groups.get(key);
    if (group) group.push(target);
    else groups.set(key, [target]);
  }
  return [...groups.values()];
}

function nodesOf(node: Node): Node[] {
  return [node, ...operandsOf(node).flatMap(nodesOf)];
}

/** The fields of a variable that are read, or nothing if it is also used in another way. */
function fieldsRead(nodes: readonly Node[], variable: "args" | "facts"): string[] | undefined {
  const isVariable = (node: Node) => node.op === "variable" && node.name === variable;
  const names = nodes.flatMap((node) => {
    const key = node.op === "select" && isVariable(node.operands[0]) ? node.operands[1] : undefined;
    return key?.op === "literal" ? [String(key.value)] : [];
  });
  return names.length === nodes.filter(isVariable).length ? [...new Set(names)] : undefined;
}

/** All that a schema says about the types of these fields, or nothing if that is not quickly told. */
function outline(schema: Json | undefined, names: readonly string[]): string | undefined {
  if (schema === undefined || names.length === 0) return "any";
  if (!isJsonObject(schema) || schema.type !== "object") return undefined;
  const { properties, required, additionalProperties } = schema;
  if (WIDENING.some((keyword) => schema[keyword] !== undefined)) return undefined;
  if (!isJsonObject(properties) || isJsonObject(additionalProperties)) return undefined;
  let text = String(additionalProperties);
  for (const name of names) {
    const type = Object.hasOwn(properties, name) ? plainType(properties[name]) : "absent";
    if (type === undefined) return undefined;
    text += `,${type}${Array.isArray(required) && required.includes(name) ? "!" : ""}`;
  }
  return text;
}

/** Names a scalar, or a list of scalars. */
function plainType(schema: Json | undefined): string | undefined {
  if (!isJsonObject(schema)) return undefined;
  if (SCALARS.includes(schema.type)) return String(schema.type);
  const item = schema.type === "array" && !schema.prefixItems ? plainType(schema.items) : undefined;
  return item && `${item}[]`;
}

/** A number that is the same for two spellings of one value, such as `x.f` and `x["f"]`. */
type Path = number;

/** The field reads that only count where a test such as `has(x.f)` or `"f" in x` has found their field. */
function guardedReads(root: Node): ReadonlySet<Node> {
  const guarded = new Set<Node>();
  const paths = new Map<string, Path>();
  /** Locals that are another name for something. */
  const aliases = new Map<number, Path>();

  function path(node: Node): Path {
    if (node.op === "select") return entry(...node.operands);
    if (node.op === "local") return local(node.slot);
    if (node.op === "literal") return named(`${typeof node.value}:${node.value}`);
    return named(`source:${node.ast.input.slice(node.ast.start, node.ast.end)}`);
  }

  function entry(container: Node, key: Node): Path {
    return named(`${path(container)}[${path(key)}]`);
  }

  function local(slot: number): Path {
    return aliases.get(slot) ?? named(`local:${slot}`);
  }

  function named(name: string): Path {
    const known = paths.get(name) ?? paths.size;
    paths.set(name, known);
    return known;
  }

  /** The paths along an optional chain such as `x.?a.b`, all of which exist if it has a value. */
  function chain(node: Node): Path[] {
    if (node.op !== "select") return [];
    const above = chain(node.operands[0]);
    return node.mode === "plain" && above.length === 0 ? [] : [...above, path(node)];
  }

  /** The paths that must exist for a test to come out as `outcome`. */
  function implied(test: Node, outcome: boolean): Path[] {
    if (test.op === "select") return outcome && test.mode === "has" ? chain(test) : [];
    if (test.op === "&&" || test.op === "||") {
      const each = test.operands.map((operand) => implied(operand, outcome));
      if (outcome === (test.op === "&&")) return each.flat();
      return each.reduce((shared, next) => shared.filter((one) => next.includes(one)));
    }
    if (test.op !== "call") return [];
    const [first, second] = test.operands;
    if (first && test.name === "!_") return implied(first, !outcome);
    if (first && test.name === ".hasValue" && outcome) return chain(first);
    return first && second && test.name === "in" && outcome ? [entry(second, first)] : [];
  }

  /** The paths that exist for every item of a filtered list. */
  function kept(list: Node): Path[] {
    if (list.op !== "loop" || list.name !== "filter") return [];
    return [...kept(list.operands[0]), ...implied(list.operands[1], true)];
  }

  function visit(node: Node, present: readonly Path[]): void {
    if (node.op === "select" && present.includes(path(node))) guarded.add(node);
    if (node.op === "?:") {
      const [test, yes, no] = node.operands;
      visit(test, present);
      visit(yes, [...present, ...implied(test, true)]);
      visit(no, [...present, ...implied(test, false)]);
    } else if (node.op === "bind" || node.op === "loop") {
      const [value, body] = node.operands;
      visit(value, present);
      if (node.op === "bind") aliases.set(node.slot, path(value));
      else if (value.op === "loop" && value.name === "filter") aliases.set(node.slot, local(value.slot));
      visit(body, [...present, ...kept(value)]);
    } else {
      // A decisive operand of `&&` or `||` hides the others' faults wherever it stands, so a guard may also come last.
      const guards = node.op === "&&" || node.op === "||" ? implied(node, node.op === "&&") : [];
      for (const operand of operandsOf(node)) visit(operand, [...present, ...guards]);
    }
  }

  visit(root, []);
  return guarded;
}
