/** A policy's decision on an unknown call. It follows `assess` and `decide`, and the tests hold it to them. */
import type { ToolDefinition } from "../../schemas/configuration.ts";
import type { PolicyCondition, PolicyRule } from "../../schemas/policy.ts";
import type { Outcome, PermissionMode } from "../../schemas/vocabulary.ts";
import { type Demand, demandOf } from "../core/approval/demands.ts";
import { coversName } from "../core/authority/scope.ts";
import { NO_DEFINITION, UNKNOWN_RESOURCE } from "../core/registry/unregistered.ts";
import { kindsOf, patternsOf } from "../core/resources/patterns.ts";
import { writeJson } from "../lang/json/write.ts";
import type { UnknownCall } from "./call/call.ts";
import { fitsSchema } from "./call/schema.ts";
import { whenIs } from "./cel/cases.ts";
import { type Test, Translator } from "./cel/expression.ts";
import { Counters } from "./counters.ts";
import type { Policy } from "./policy.ts";
import { Resources } from "./resources/resources.ts";
import { and, bool, FALSE, implies, not, or, type Term, TRUE } from "./smt/terms.ts";

/** A condition's value. Where none of the three holds, it is opaque. */
export interface Truth extends Test {
  readonly fails: Term;
}

/** Where a rule says each thing, and where it is in error. */
export interface Say extends Readonly<Record<Outcome, Term>> {
  readonly rule: PolicyRule;
  readonly fails: Term;
}

export interface Decision extends Readonly<Record<Outcome, Term>> {
  /** The call's arguments and facts fit the tool's schemas, and what the host says of it can be read. */
  readonly isWellFormed: Term;
  /** Nothing denies it before the rules. */
  readonly reachesRules: Term;
  /** A counter cannot tell what it adds, and nothing has denied it before. */
  readonly cannotCharge: Term;
  readonly isObserved: boolean;
  readonly says: readonly Say[];
  /** What it needs of people, where its outcome is `confirm`. */
  readonly demands: readonly { readonly demand: Demand; readonly when: Term }[];
  truthOf(condition: PolicyCondition | undefined): Truth;
}

const NEVER: Truth = { yes: FALSE, no: TRUE, fails: FALSE };
const ALWAYS: Truth = { yes: TRUE, no: FALSE, fails: FALSE };

/** For a tool that is retired, or not registered. */
const DENIED: Decision = {
  allow: FALSE,
  confirm: FALSE,
  deny: TRUE,
  isWellFormed: TRUE,
  reachesRules: FALSE,
  cannotCharge: FALSE,
  isObserved: false,
  says: [],
  demands: [],
  truthOf: (condition) => (condition ? NEVER : ALWAYS),
};

export function decide(call: UnknownCall, policy: Policy): Decision {
  const tool = policy.definition(call.tool);
  if (!tool) return DENIED;
  const { formula } = call;
  const { modes, observed } = policy.release.policy;
  const translator = new Translator(call, policy.expressions, tool.incidental);
  const reader = {
    call,
    tool,
    translator,
    counters: new Counters(call, policy, translator),
    resources: new Resources(call, tool.resources ?? []),
  };
  const truthOf = (condition: PolicyCondition | undefined) => conditionOf(condition, reader);
  const isIn = (...some: readonly PermissionMode[]) => or(...some.map((mode) => call.isInMode(mode)));
  /** Whether each capability that the call needs passes a test. */
  const needsOnly = (test: (capability: string) => boolean) => {
    const others = tool.capabilities.filter((capability) => !test(capability));
    if (others.length === tool.capabilities.length) return FALSE;
    return and(...others.map((capability) => and(call.namesCapabilities, not(call.has("capabilities", capability)))));
  };

  // What denies even an observed call.
  const hasPaths = kindsOf(tool.resources ?? []).includes("path");
  const isReadable = and(call.keepsTo(tool.capabilities), hasPaths ? not(call.hasUnreadableCwd) : TRUE);
  const passes = and(isReadable, isUnderCeiling(policy, reader, needsOnly));
  const fits = formula.define(
    and(
      fitsSchema(formula, call.slot("args"), tool.inputSchema, tool.open === true),
      tool.factsSchema ? fitsSchema(formula, call.slot("facts"), tool.factsSchema, true) : TRUE,
    ),
  );

  const onlyFiles = needsOnly((capability) => capability.startsWith("fs."));
  const mayWrite = () =>
    and(
      not(isIn("read-only")),
      implies(isIn("workspace-write"), onlyFiles === FALSE ? FALSE : and(onlyFiles, reader.resources.areInWorkspace())),
    );
  const isPermitted = and(isIn(...modes), tool.effect === "read" ? TRUE : mayWrite());
  const charges = reader.counters.charges();
  const reachesRules = formula.define(and(passes, fits, isPermitted, charges.isValid));

  const says = policy.rulesAbout(tool.name).map((rule) => sayOf(rule, truthOf(rule.when), translator));
  const isAllowed = formula.define(
    and(reachesRules, or(...says.map(({ allow }) => allow)), not(or(...says.map(({ deny }) => deny)))),
  );
  const modeAsks = and(
    bool(tool.effect === "destructive" || tool.risk === "critical"),
    isIn("prompt", "workspace-write"),
  );
  const demands = [
    ...says.map(({ rule, confirm }) => ({ demand: demandOf(rule), when: confirm })),
    { demand: demandOf(undefined), when: modeAsks },
  ]
    .map(({ demand, when }) => ({
      demand,
      when: formula.define(and(when, demand.firm ? TRUE : not(isIn("danger-full-access")))),
    }))
    .filter(({ when }) => when !== FALSE);
  const asks = formula.define(or(...demands.map(({ when }) => when)));

  const isObserved = coversName(observed, tool.name);
  const outcomes = isObserved
    ? { allow: passes, confirm: FALSE, deny: not(passes) }
    : { allow: and(isAllowed, not(asks)), confirm: and(isAllowed, asks), deny: not(isAllowed) };
  const cannotCharge = and(passes, fits, isPermitted, not(charges.isReadable));
  return {
    ...outcomes,
    isWellFormed: and(isReadable, fits),
    reachesRules,
    cannotCharge,
    isObserved,
    says,
    demands,
    truthOf,
  };
}

/** What the leaves of conditions are read by. */
interface Reader {
  readonly call: UnknownCall;
  readonly tool: ToolDefinition;
  readonly translator: Translator;
  readonly counters: Counters;
  readonly resources: Resources;
}

function isUnderCeiling(
  policy: Policy,
  { call, tool, resources }: Reader,
  needsOnly: (test: (capability: string) => boolean) => Term,
): Term {
  const { ceiling } = policy.release.policy;
  if (!ceiling) return TRUE;
  const isListed =
    call.isNamed || ceiling.tools === "*"
      ? bool(coversName(ceiling.tools, tool.name))
      : call.formula.guess(`listed ${ceiling.tools}`, "the name of a tool that is not registered");
  return and(
    isListed,
    needsOnly((capability) => coversName(ceiling.capabilities, capability)),
    tool.digest === NO_DEFINITION
      ? bool(patternsOf(ceiling.resources, UNKNOWN_RESOURCE.kind) === "*")
      : resources.areWithin(ceiling.resources),
  );
}

/** Doubt never allows, and never silences a rule that restricts. Nobody is asked without all that they are to be shown. */
function sayOf(rule: PolicyRule, { yes, no, fails: isInError }: Truth, translator: Translator): Say {
  const { effect, on_opaque, approval } = rule;
  const canShow = Object.values(approval?.show ?? {}).map((source) =>
    whenIs(translator.value(source), ({ is }) => is !== "optional"),
  );
  const fails = or(isInError, and(not(no), not(and(...canShow))));
  if (effect === "allow") return { rule, fails, allow: yes, confirm: FALSE, deny: FALSE };
  const deny = effect === "confirm" ? fails : on_opaque === "deny" ? not(no) : or(yes, fails);
  return { rule, fails, allow: FALSE, confirm: and(not(no), not(deny)), deny };
}

/** Kleene's logic, in which an error outranks opaque. */
function conditionOf(condition: PolicyCondition | undefined, reader: Reader): Truth {
  if (!condition) return ALWAYS;
  const { formula } = reader.call;
  const named = ({ yes, no, fails }: Truth) => ({
    yes: formula.define(yes),
    no: formula.define(no),
    fails: formula.define(fails),
  });
  if (condition.not) {
    const { yes, no, fails } = conditionOf(condition.not, reader);
    return { yes: no, no: yes, fails };
  }
  const operands = (condition.all ?? condition.any)?.map((operand) => conditionOf(operand, reader));
  if (!operands) return named(leafOf(condition, reader));
  const [forYes, forNo] = condition.all ? [and, or] : [or, and];
  const [yes, no] = [forYes(...operands.map(({ yes }) => yes)), forNo(...operands.map(({ no }) => no))];
  return named({ yes, no, fails: and(not(condition.all ? no : yes), or(...operands.map(({ fails }) => fails))) });
}

function leafOf(leaf: PolicyCondition, { call, tool, translator, counters, resources }: Reader): Truth {
  const { expr, counter, resource, group, provenance } = leaf;
  if (resource) {
    // The one resource of a tool that is not registered is opaque.
    const isOpaque = tool.digest === NO_DEFINITION && resource.kind === UNKNOWN_RESOURCE.kind;
    const { yes, may } = isOpaque ? { yes: FALSE, may: TRUE } : resources.test(resource);
    return { yes, no: not(may), fails: FALSE };
  }
  const source = expr ?? group?.map((name) => `${writeJson(name)} in subject.groups`).join(" || ");
  const test = source ? translator.test(source) : counter && counters.test(counter);
  if (test) return { ...test, fails: not(or(test.yes, test.no)) };

  const yes = or(
    ...(leaf.capability ?? []).map((name) => bool(tool.capabilities.includes(name))),
    ...(leaf.effect ?? []).map((name) => bool(tool.effect === name)),
    ...(leaf.risk ?? []).map((name) => bool(tool.risk === name)),
    ...(leaf.mode ?? []).map((name) => call.isInMode(name)),
    ...(leaf.assurance ?? []).map((name) => call.has("assurance", name)),
    ...(leaf.auth_method ?? []).map((name) => call.has("auth_methods", name)),
    ...(leaf.influence ?? []).map((name) => call.has("influence", name)),
    ...(provenance?.trust ?? []).map((trust) => call.hasTrust(provenance?.argument as string, trust)),
  );
  return { yes, no: not(yes), fails: FALSE };
}
