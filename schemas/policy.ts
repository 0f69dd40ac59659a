import * as v from "valibot";
import {
  AnyJsonObject,
  allOr,
  Duration,
  duration,
  list,
  Message,
  Name,
  nonEmptyList,
  optional,
  Pointer,
  Slug,
  text,
} from "./primitives.ts";
import { Scope } from "./scope.ts";
import {
  Capability,
  InfluenceLabel,
  NamePattern,
  Outcome,
  PermissionMode,
  Risk,
  ToolEffect,
  TrustClass,
} from "./vocabulary.ts";

export const CelSource = text("cel_length");

const Predicates = v.strictObject({
  capability: optional(nonEmptyList(Capability), "The call needs one of these capabilities."),
  effect: optional(nonEmptyList(ToolEffect), "The tool has one of these effects."),
  risk: optional(nonEmptyList(Risk), "The tool has one of these risks."),
  group: optional(nonEmptyList(Name), "The subject is in one of these groups."),
  assurance: optional(nonEmptyList(Name), "The session has one of these assurances."),
  auth_method: optional(nonEmptyList(Name), "The subject signed in by one of these methods."),
  mode: optional(nonEmptyList(PermissionMode), "The session is in one of these modes."),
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

export const PolicyRule = v.strictObject({
  id: Slug,
  effect: Outcome,
  tools: optional(allOr(nonEmptyList(NamePattern, "tools")), "The tools that it applies to. All, if absent."),
  when: optional(PolicyCondition, "When it fires. Always, if absent."),
  message: optional(Message, "Shown to the model and the approver."),
  max_intent_age: optional(Duration, "When the rule fires, a call under an older intent is denied."),
});
export type PolicyRule = v.InferOutput<typeof PolicyRule>;

export const PolicyDefinition = v.strictObject({
  rules: list(PolicyRule, "rules"),
  ceiling: optional(Scope, "No call passes outside this scope, whatever its session's intent."),
  modes: optional(
    nonEmptyList(PermissionMode),
    "The modes that sessions may use. All but danger-full-access, if absent.",
  ),
  authorization_ttl: optional(duration("authorization_seconds"), "How long an authorization lives. 60s, if absent."),
  constants: optional(AnyJsonObject, "Values that expressions read as `constants`."),
});
export type PolicyDefinition = v.InferOutput<typeof PolicyDefinition>;
