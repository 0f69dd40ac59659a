import * as v from "valibot";
import { DisplayHint } from "./display.ts";
import { described, list, longList, nonEmptyList, optional, text } from "./fields.ts";
import { Invariant } from "./invariants.ts";
import { PolicyCondition, PolicyDefinition } from "./policy.ts";
import { AnyJsonObject, Digest, Pointer, PositiveInteger, Slug, Timestamp } from "./primitives.ts";
import { Finding } from "./problems.ts";
import { ResourceDeclaration } from "./resources.ts";
import { Capability, OutputLabel, Risk, ToolEffect, ToolID, ToolLifecycleState } from "./vocabulary.ts";

const ToolOutput = v.union(
  [OutputLabel, v.strictObject({ label: OutputLabel, when: PolicyCondition })],
  "must be untrusted, private, or {label, when}",
);

/** A tool as its owner declares it. */
export const ToolDeclaration = v.strictObject({
  name: ToolID,
  title: v.optional(v.string()),
  description: v.optional(v.string()),
  inputSchema: described(AnyJsonObject, "The tool's own JSON Schema, draft-07 or 2020-12."),
  factsSchema: optional(AnyJsonObject, "A JSON Schema for the facts that the host must attest with each call."),
  capabilities: described(nonEmptyList(Capability), "The most that the tool may do."),
  effect: ToolEffect,
  risk: optional(Risk, "Low, medium or high from the effect, if absent."),
  lifecycle: optional(ToolLifecycleState, "A deprecated tool adds a warning, and a retired one is denied."),
  resources: optional(list(ResourceDeclaration), "The arguments that name something in the world."),
  secret: optional(list(Pointer), "Arguments to mask in a challenge. `*` stands for any key or index."),
  incidental: optional(list(Pointer), "Arguments that are shown, but that no rule reads and no answer is matched by."),
  display: optional(list(DisplayHint), "Which arguments an approver sees as a diff, as code or as an amount."),
  output: optional(list(ToolOutput), "Labels that the session takes on once a call is consumed."),
  open: optional(v.boolean(), "Accept keys that the schema does not name, as plain JSON Schema does."),
  skip_unsupported_patterns: optional(v.boolean(), "Skip a pattern that cannot run in linear time."),
});
export type ToolDeclaration = v.InferOutput<typeof ToolDeclaration>;

/** The document that a tenant publishes. */
export const Configuration = v.strictObject({
  $schema: v.optional(v.string()),
  capabilities: optional(list(Capability, "tools"), "The tenant's own capabilities, beside the built-in ones."),
  tools: longList(ToolDeclaration, "tools"),
  policy: PolicyDefinition,
  invariants: optional(list(Invariant, "rules"), "Claims about every call, for `countersign prove`. Not published."),
});
export type Configuration = v.InferOutput<typeof Configuration>;

const Environment = v.strictObject({
  constants: optional(AnyJsonObject, "Its own values. Each takes the place of the policy's constant of that name."),
});

/** One file of a configuration. The command line joins the files and picks an environment, which gives a `Configuration`. */
export const ConfigurationPart = v.strictObject({
  ...v.partial(Configuration).entries,
  policy: v.optional(v.partial(PolicyDefinition)),
  include: optional(list(text("message_length")), "Other files, relative to this one. `*` and `**` match several."),
  environments: optional(v.record(Slug, Environment), "The constants of each environment, of which `--env` picks one."),
});
export type ConfigurationPart = v.InferOutput<typeof ConfigurationPart>;

/** A published tool: its declaration with the defaults filled in, a digest of that, and the service's number for it. */
export const ToolDefinition = v.strictObject({
  ...ToolDeclaration.entries,
  risk: Risk,
  lifecycle: ToolLifecycleState,
  version: PositiveInteger,
  digest: Digest,
});
export type ToolDefinition = v.InferOutput<typeof ToolDefinition>;

/** 2 if it uses something that a reader of version 1 would pass over, and so decide more loosely. That reader refuses it. */
export const DocumentVersion = v.picklist([1, 2]);

export const RegistryDocument = v.strictObject({
  v: DocumentVersion,
  version: PositiveInteger,
  capabilities: v.array(Capability),
  tools: v.array(ToolDefinition),
});
export type RegistryDocument = v.InferOutput<typeof RegistryDocument>;

export const PolicyDocument = v.strictObject({
  v: DocumentVersion,
  version: PositiveInteger,
  ...PolicyDefinition.entries,
});
export type PolicyDocument = v.InferOutput<typeof PolicyDocument>;

const releaseNumbers = {
  release: PositiveInteger,
  registry_version: PositiveInteger,
  policy_version: PositiveInteger,
};

export const Release = v.strictObject({
  ...releaseNumbers,
  created_at: Timestamp,
  active: v.boolean(),
  replaced: optional(PositiveInteger, "The release that was active when it was published, if that was recorded."),
  activations: optional(
    v.array(v.strictObject({ time: Timestamp, replaced: PositiveInteger })),
    "Each rollback or roll forward to it, oldest first, among the tenant's last 100.",
  ),
});
export type Release = v.InferOutput<typeof Release>;

export const ActiveRelease = v.strictObject({ release: described(v.number(), "0 before the first.") });
export type ActiveRelease = v.InferOutput<typeof ActiveRelease>;

export const Publication = v.strictObject({
  ...releaseNumbers,
  warnings: v.array(Finding),
  removed_tools: optional(v.array(ToolID), "The tools that were published until now, and that this publication lacks."),
  effective_at: described(Timestamp, "From this time on, no call anywhere is decided under an earlier release."),
});
export type Publication = v.InferOutput<typeof Publication>;
