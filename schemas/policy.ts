import * as v from "valibot";
import { Attested } from "./calls.ts";
import { Approvers } from "./challenges.ts";
import { allOr, described, fieldCheck, list, longList, nonEmptyList, optional, text } from "./fields.ts";
import { LIMITS, pastLimit } from "./limits.ts";
import { AnyJsonObject, Duration, duration, Message, Name, Pointer, Slug, wholeNumber } from "./primitives.ts";
import { ResourcePredicate } from "./resources.ts";
import { Scenario } from "./scenario.ts";
import { Scope } from "./scope.ts";
import {
  Capability,
  InfluenceLabel,
  NamePattern,
  Outcome,
  PermissionMode,
  Risk,
  ToolEffect,
  ToolID,
  TrustClass,
} from "./vocabulary.ts";

const CelSource = text("cel_length");

const Bound = v.pipe(v.number(), v.maxValue(LIMITS.counter_amount, pastLimit("counter_amount")));

const CounterTest = v.pipe(
  v.strictObject({
    id: Slug,
    key: optional(CelSource, "The key to ask about. The counter's own, evaluated on this call, if absent."),
    above: optional(Bound, "True when the total is strictly above this."),
    below: optional(Bound, "True when the total is strictly below this."),
  }),
  v.check(({ above, below }) => (above === undefined) !== (below === undefined), "must have either above or below"),
);
export type CounterTest = v.InferOutput<typeof CounterTest>;

const Predicates = v.strictObject({
  capability: optional(nonEmptyList(Capability), "The tool has one of these capabilities."),
  effect: optional(nonEmptyList(ToolEffect), "The tool has one of these effects."),
  risk: optional(nonEmptyList(Risk), "The tool has one of these risks."),
  group: optional(nonEmptyList(Name), "The subject is in one of these groups."),
  assurance: optional(nonEmptyList(Name), "The session has one of these assurances."),
  auth_method: optional(nonEmptyList(Name), "The subject signed in by one of these methods."),
  mode: optional(nonEmptyList(PermissionMode), "The session is in one of these modes."),
  resource: optional(ResourcePredicate, "Every, or some, resource of one kind matches."),
  counter: optional(CounterTest, "A counter's total is above, or below, a number."),
  provenance: optional(
    v.strictObject({ argument: Pointer, trust: nonEmptyList(TrustClass) }),
    "The argument's origin has one of these classes of trust.",
  ),
  influence: optional(nonEmptyList(InfluenceLabel), "The session carries one of these labels."),
  expr: optional(CelSource, "A CEL expression over args, facts, constants, subject, tool and now."),
});

/** A tree of conditions. Each node has exactly one key. */
export interface PolicyCondition extends v.InferOutput<typeof Predicates> {
  all?: PolicyCondition[] | undefined;
  any?: PolicyCondition[] | undefined;
  not?: PolicyCondition | undefined;
}

const Operand = v.lazy(() => PolicyCondition);

export const PolicyCondition: v.GenericSchema<PolicyCondition> = v.pipe(
  v.strictObject({
    all: optional(nonEmptyList(Operand), "Every one of these holds."),
    any: optional(nonEmptyList(Operand), "At least one of these holds."),
    not: optional(Operand, "This does not hold."),
    ...Predicates.entries,
  }),
  v.minEntries(1, "must hold a condition"),
  v.maxEntries(1, "must hold one condition: join several with `all` or `any`"),
);

/** A leaf is opaque if it turns on a resource that could not be read, and in error if it could not be evaluated. */
export const ConditionValue = v.union(
  [v.boolean(), v.picklist(["opaque", "error"])],
  "must be true, false, opaque or error",
);
export type ConditionValue = v.InferOutput<typeof ConditionValue>;

export const RuleExample = v.strictObject({
  tool: ToolID,
  arguments: AnyJsonObject,
  matches: described(ConditionValue, "The rule's value for this call."),
  ...v.pick(Attested, ["facts", "provenance", "cwd"]).entries,
  ...v.omit(Scenario, ["intent", "interactive"]).entries,
});
export type RuleExample = v.InferOutput<typeof RuleExample>;

const Tools = allOr(nonEmptyList(NamePattern, "tools"));

export const CounterDeclaration = v.strictObject({
  id: Slug,
  tools: described(Tools, "The tools whose calls it counts."),
  per: described(
    v.picklist(["session", "subject", "tenant"]),
    "Whose total it is. A new session resets no total of the subject's. All subjects share the tenant's.",
  ),
  amount: optional(
    v.union([CelSource, v.number()], "must be an expression or a number"),
    "What a call adds. 1, if absent.",
  ),
  key: optional(CelSource, "Keeps a total for each value of this, such as args.order_id."),
  window: optional(duration("window_seconds"), "How long an amount counts. For ever, if absent."),
  counts: optional(v.picklist(["attempts", "successes"]), "attempts, if absent."),
  release_on_failure: optional(v.boolean(), "A call that is reported as failed gives its amount back."),
});
export type CounterDeclaration = v.InferOutput<typeof CounterDeclaration>;

const Approval = v.pipe(
  v.strictObject({
    count: optional(wholeNumber("quorum"), "How many different people must approve. 1, if absent."),
    from: optional(Approvers, "subject, or {groups}. The subject does not count toward groups or a quorum."),
    signed: optional(v.boolean(), "Each answer must carry its approver's signature."),
    each_time: optional(v.boolean(), "No grant or mode can stand in for the answer."),
    per_influence: optional(
      v.boolean(),
      "Only a grant that was given when the session had its present labels meets it.",
    ),
    editable: optional(nonEmptyList(Pointer), "The arguments that an approver may change, as JSON Pointers."),
    ttl: optional(duration("challenge_seconds"), "How long the challenge lasts. 15m, if absent."),
    show: optional(
      v.record(Name, CelSource),
      "Values to show the approver, by label. If one changes, the yes is void.",
    ),
  }),
  fieldCheck(
    "count",
    "must be 1 when it is from the subject",
    ({ count = 1, from }) => count === 1 || from !== "subject",
  ),
);

export const PolicyRule = v.strictObject({
  id: Slug,
  effect: Outcome,
  tools: optional(Tools, "The tools that it applies to. All, if absent."),
  when: optional(PolicyCondition, "When it fires. Always, if absent."),
  message: optional(Message, "Shown to the model and the approver."),
  approval: optional(Approval, "On a confirm rule: who must approve, and how."),
  shadow: optional(v.boolean(), "Evaluate it and log it, with no effect on any decision."),
  on_opaque: optional(
    v.picklist(["confirm", "deny"]),
    "What a deny rule does when it cannot tell. confirm, if absent.",
  ),
  examples: optional(list(RuleExample), "Calls with the rule's value for each, checked at publication."),
  max_intent_age: optional(Duration, "When the rule fires, a call under an older intent is denied."),
});
export type PolicyRule = v.InferOutput<typeof PolicyRule>;

const Recording = v.strictObject({
  tools: described(Tools, "The tools whose calls are recorded. A pattern also takes in those that are not registered."),
  keep: described(duration("record_seconds"), "How long each record is kept."),
});

export const PolicyDefinition = v.strictObject({
  counters: v.optional(list(CounterDeclaration, "counters")),
  rules: longList(PolicyRule, "rules"),
  observe: optional(
    Tools,
    'Tools whose calls are allowed where the policy would deny or ask. "*" takes in those that are not registered.',
  ),
  ceiling: optional(Scope, "No call passes outside this scope, whatever its session's intent."),
  modes: optional(
    nonEmptyList(PermissionMode),
    "The modes that sessions may use. All but danger-full-access, if absent.",
  ),
  authorization_ttl: optional(duration("authorization_seconds"), "How long an authorization lives. 60s, if absent."),
  record: optional(Recording, "Keep each decision's inputs, with its arguments, beside the log."),
  local: optional(
    Tools,
    "Reads that a host may decide in its own process, where the policy allows them with no state.",
  ),
  constants: optional(AnyJsonObject, "Values that expressions read as `constants`."),
});
export type PolicyDefinition = v.InferOutput<typeof PolicyDefinition>;
