/** Warns where leaving out a claim gets a call past a rule or a label that the claim could have set against it. */
import type { JsonObject } from "../../../schemas/json.ts";
import { compile } from "../../lang/cel/expression.ts";
import { Fault, Meter } from "../../lang/cel/meter.ts";
import type { Node } from "../../lang/cel/syntax.ts";
import type { Reporter } from "./findings.ts";
import { type Leaf, leavesOf, type Term, termOf } from "./terms.ts";
import { intersection, NO_CALL, type ToolSet, type ToolSets, union } from "./tool-sets.ts";
import type { Surveyed } from "./warnings.ts";

export const MISSING_CLAIM = "missing_claim";

/** Each claim costs a pass over all the rules, and a policy can name any number of attributes. */
const MOST_CLAIMS = 32;

/** How a leaf comes out when the claim that it tests is missing, and the spelling that is safe. */
interface Absence {
  readonly claim: string;
  readonly value: boolean | "error";
  readonly advice: string;
}

export function warnOfMissingClaims(rules: readonly Surveyed[], sets: ToolSets, root: Reporter): void {
  const ofRules = rules.map(({ rule, term, may }) => {
    const restriction = new Restriction(term, may, rule.effect !== "allow", sets);
    return { restriction, what: `the rule ${rule.id}`, effect: rule.shadow ? undefined : rule.effect };
  });
  const ofLabels = sets.tools.flatMap(({ name, output = [] }, at) =>
    output.flatMap((each, index) => {
      if (typeof each === "string") return [];
      const term = termOf(each.when, root.at("tools", at, "output", index, "when"));
      return { restriction: new Restriction(term, sets.named([name]), true, sets), what: `the label ${each.label}` };
    }),
  );
  const all = [...ofRules, ...ofLabels];

  const claims = new Set(all.flatMap(({ restriction }) => [...restriction.claims]));
  for (const claim of [...claims].slice(0, MOST_CLAIMS)) {
    let [allowed, denied] = [0n, 0n];
    for (const { restriction, effect } of ofRules) {
      if (effect === "allow") allowed |= restriction.tools & ~restriction.stops(claim);
      if (effect === "deny") denied |= restriction.tools & restriction.stops(claim);
    }
    // Where no call is allowed without the claim, there is nothing to get past.
    for (const { restriction, what } of all) restriction.warn(claim, allowed & ~denied, what);
  }
}

/** A rule's condition or a label's, as it treats a call that lacks one claim. */
class Restriction {
  readonly tools: ToolSet;
  /** Those whose absence turns some test in favour of a call. */
  readonly claims = new Set<string>();
  readonly #term: Term;
  readonly #against: boolean;
  readonly #sets: ToolSets;
  readonly #absences = new Map<Leaf, Absence>();

  /** @param against The term's value that goes against a call: false in an allow rule, and true elsewhere. */
  constructor(term: Term, tools: ToolSet, against: boolean, sets: ToolSets) {
    const meter = new Meter();
    for (const leaf of leavesOf(term)) {
      const absence = leaf.node ? absenceInExpression(leaf.node, sets.constants, meter) : absenceOf(leaf, against);
      if (absence) this.#absences.set(leaf, absence);
      if (absence?.value === (leaf.outcome !== against)) this.claims.add(absence.claim);
    }
    this.tools = tools;
    this.#term = term;
    this.#against = against;
    this.#sets = sets;
  }

  /** The tools on whose every call a term goes against a session that lacks the claim. An error always does. */
  stops(claim: string, term = this.#term): ToolSet {
    const { all } = this.#sets;
    if (term.op !== "leaf") {
      const each = term.operands.map((operand) => this.stops(claim, operand));
      return (term.op === "all") === this.#against ? intersection([all, ...each]) : union(each);
    }
    const stopping = term.outcome === this.#against;
    const absence = this.#absences.get(term);
    if (absence?.claim === claim) return absence.value === !stopping ? 0n : all;
    if (term.node) return 0n;
    const { may, must } = this.#sets.reach(term.condition);
    return stopping ? must : all & ~may;
  }

  /** Warns of each test of the claim that lets such a session by, unless a term around it stops that session anyway. */
  warn(claim: string, open: ToolSet, what: string, term = this.#term): void {
    if (!this.claims.has(claim)) return;
    const exposed = open & this.tools & ~this.stops(claim, term);
    if (exposed === 0n) return;
    if (term.op !== "leaf") {
      for (const operand of term.operands) this.warn(claim, exposed, what, operand);
      return;
    }
    const absence = this.#absences.get(term);
    if (absence?.claim !== claim) return;
    const message = `A call with no ${claim} is not held back by this test in ${what}. ${absence.advice}`;
    const reporter = term.reporter.at(...Object.keys(term.condition));
    // One expression may test a claim many times.
    const last = reporter.warnings.at(-1);
    if (last?.path !== reporter.path || last.message !== message) reporter.warn(MISSING_CLAIM, message);
  }
}

/** A session always has a mode, and `influence` has the label `unknown` for what was not reported. */
function absenceOf({ condition }: Leaf, against: boolean): Absence | undefined {
  const { provenance } = condition;
  if (provenance) {
    const advice = "With no record an argument is untrusted, so treat `untrusted` at least as strictly as the others.";
    return { claim: `provenance of ${provenance.argument}`, value: provenance.trust.includes("untrusted"), advice };
  }
  const claim = (["assurance", "auth_method", "group"] as const).find((name) => condition[name]);
  const safe = against ? `{ not: { ${claim}: [...] } }` : `{ ${claim}: [...] }`;
  return claim && { claim, value: false, advice: `List the values that may pass instead, as \`${safe}\`.` };
}

function absenceInExpression(node: Node, constants: JsonObject, meter: Meter): Absence | undefined {
  const claim = claimIn(node);
  if (!claim) return undefined;
  const advice =
    claim === "group"
      ? "Test for the groups that may pass instead, or also hold back a call if `size(subject.groups) == 0`."
      : "Read the attribute with no guard or default, so that its absence is an error, which never lets a call through.";
  // Nothing is in an empty list or map, whatever the left side reads.
  const container = node.op === "call" && node.name === "in" ? node.operands[1] : undefined;
  if (container && pathOf(container)?.length === 1) return { claim, value: false, advice };
  try {
    const value = compile(node)({ bindings: { ...NO_CALL, constants, tool: "" }, locals: [], meter });
    return typeof value === "boolean" ? { claim, value, advice } : undefined;
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    // The fault may be that of a missing argument or fact, which a real call has.
    return node.reads.has("args") || node.reads.has("facts") ? undefined : { claim, value: "error", advice };
  }
}

/** The first claim that an expression reads. Each attribute is a claim of its own. */
function claimIn(node: Node): string | undefined {
  const [key, container] = node.op === "call" && node.name === "in" ? node.operands : [];
  const [field, name] = (key && container ? pathOf(container, key) : pathOf(node)) ?? [];
  if (field === "groups") return "group";
  if (field === "attributes") return name === undefined ? "attributes" : `attribute ${name}`;
  return "operands" in node ? node.operands.map(claimIn).find(Boolean) : undefined;
}

/** The literal keys by which a node, and then `key`, select from `subject`. */
function pathOf(node: Node, key?: Node): string[] | undefined {
  if (key) return key.op === "literal" ? pathOf(node)?.concat(`${key.value}`) : undefined;
  if (node.op === "select") return pathOf(...node.operands);
  return node.op === "variable" && node.name === "subject" ? [] : undefined;
}
