import type { Json, JsonObject } from "../../../schemas/json.ts";
import { LIMITS, pastLimit } from "../../../schemas/limits.ts";
import { didYouMean } from "../nearest.ts";
import { groupAlike } from "./alike.ts";
import { Folder } from "./folding.ts";
import type { Signature } from "./functions.ts";
import { guardedReads } from "./guards.ts";
import { type FieldUse, Inference, type Problem } from "./inference.ts";
import { typeOfSchema } from "./schema-types.ts";
import { type Node, parse, quote } from "./syntax.ts";
import { ANY_JSON, mapOf, recordOf, type Type, typeOf, typeOfValue } from "./types.ts";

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
export interface ExpressionFinding {
  severity: "error" | "warning";
  code: "syntax" | "type" | "unknown_field" | "unguarded_optional";
  message: string;
}

const RESULTS = {
  bool: [["bool"], "a bool"],
  number: [["number"], "a number"],
  key: [["string", "number"], "a string or a number"],
  any: [["null", "bool", "number", "string", "list", "map", "timestamp", "duration"], "a value: add orValue()"],
} as const satisfies Record<string, [Signature[], string]>;

const ANY_OBJECT = mapOf(() => ANY_JSON);
const SUBJECT = { id: typeOf("string"), groups: typeOf("string[]"), attributes: ANY_OBJECT };
const TOOLS_NAMED = 3;

/**
 * Type-checks an expression against the schemas of each tool that it applies to, and the constants' values. It reports
 * only what is wrong for every value that a schema allows: what a schema leaves unsaid is checked at evaluation.
 */
export function checkExpression(
  source: string,
  options: { targets: readonly ExpressionTarget[]; constants: JsonObject; result: "bool" | "number" | "key" | "any" },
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
