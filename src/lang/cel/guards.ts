import { type Node, operandsOf } from "./syntax.ts";

/** A number that is the same for two spellings of one value, such as `x.f` and `x["f"]`. */
type Path = number;

/** The field reads that only count where a test such as `has(x.f)` or `"f" in x` has found their field. */
export function guardedReads(root: Node): ReadonlySet<Node> {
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
