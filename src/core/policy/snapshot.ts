import * as v from "valibot";
import { DocumentVersion, type PolicyDocument, type ToolDefinition } from "../../../schemas/configuration.ts";
import type { JsonObject } from "../../../schemas/json.ts";
import { DEFAULTS } from "../../../schemas/limits.ts";
import { type CounterDeclaration, PolicyRule } from "../../../schemas/policy.ts";
import { milliseconds } from "../../../schemas/primitives.ts";
import { Scope } from "../../../schemas/scope.ts";
import { type OutputLabel, PermissionMode } from "../../../schemas/vocabulary.ts";
import { coversName, type NamePatterns } from "../authority/scope.ts";
import { deepFreeze, type HostCapabilityBoundary, type Sealed, stage } from "../boundary.ts";
import { expectUnderstood } from "../format.ts";
import { type CompiledCondition, compileCondition } from "./condition.ts";
import { compileCharge, hasTenantCounter } from "./counters.ts";
import { compileShown } from "./formula.ts";

export type RuleHead = Omit<PolicyRule, "tools" | "when">;

export interface CompiledRule {
  /** All of the rule but its condition. One object serves every call, so RPC copies it once for a whole batch. */
  readonly rule: RuleHead;
  readonly when: CompiledCondition | undefined;
  readonly show: ReturnType<typeof compileShown> | undefined;
}

/** The part of a policy that bears on one tool. */
export interface ToolPolicy {
  readonly rules: readonly CompiledRule[];
  readonly outputs: readonly { readonly label: OutputLabel; readonly when: CompiledCondition | undefined }[];
  /** The counters that its calls add to. */
  readonly counters: readonly { readonly id: string; readonly charge: ReturnType<typeof compileCharge> }[];
}

/** One immutable version of a tenant's policy. */
export type PolicySnapshot = Sealed<
  "PolicySnapshot",
  {
    version: number;
    digest: string;
    ceiling: Scope | undefined;
    modes: readonly PermissionMode[];
    /** The registered tools that it observes. */
    observed: NamePatterns;
    /** It observes every tool, registered or not. */
    observesAll: boolean;
    /** Whether a rule lets an approver edit calls to this tool. */
    mayEdit: (tool: string) => boolean;
    authorizationTtlMs: number;
    constants: JsonObject;
    counters: readonly string[];
    hasTenantCounter: boolean;
    document: PolicyDocument;
    /** Compiled when the tool is first called, so a call's cost does not grow with the rules about other tools. */
    about: (tool: ToolDefinition) => ToolPolicy;
  }
>;

const policies = stage<PolicySnapshot>("PolicySnapshot");
export const expectPolicy = policies.expect;

/** A rule may have fields that a later version added. Its condition and its approval may not. */
const StoredRule = v.object(PolicyRule.entries);

const DEFAULT_MODES = PermissionMode.options.filter((mode) => mode !== "danger-full-access");

/** Opens a policy that `checkConfiguration` accepted. `digest` is that of the document's canonical form. */
export function policySnapshot(
  boundary: HostCapabilityBoundary,
  document: PolicyDocument,
  digest: string,
): PolicySnapshot {
  if (!DocumentVersion.options.includes(document.v))
    throw new Error("This policy was written in a format that this version cannot read.");
  const { rules, counters = [], observe = [] } = deepFreeze(document);
  if (document.ceiling) expectUnderstood(Scope, document.ceiling, "The ceiling");

  const compile = remembered((stored: PolicyRule) => {
    expectUnderstood(StoredRule, stored, `The rule ${stored.id}`);
    const { tools: _, when, ...rule } = stored;
    const show = rule.approval?.show && compileShown(rule.approval.show);
    return { rule, when: when && compileCondition(when, counters), show };
  });
  const compileCounter = remembered((counter: CounterDeclaration) => ({
    id: counter.id,
    charge: compileCharge(counter),
  }));
  const about = remembered((tool: ToolDefinition) => ({
    rules: rules.filter((rule) => coversName(rule.tools ?? "*", tool.name)).map(compile),
    outputs: (tool.output ?? []).map((output) =>
      typeof output === "string"
        ? { label: output, when: undefined }
        : { label: output.label, when: compileCondition(output.when, counters) },
    ),
    counters: counters.filter(({ tools }) => coversName(tools, tool.name)).map(compileCounter),
  }));

  const editing = rules.filter(({ approval }) => approval?.editable);

  return policies.seal(boundary, {
    version: document.version,
    digest,
    ceiling: document.ceiling,
    modes: document.modes ?? DEFAULT_MODES,
    observed: observe,
    observesAll: observe === "*" || observe.includes("*"),
    mayEdit: (tool) => editing.some((rule) => coversName(rule.tools ?? "*", tool)),
    authorizationTtlMs: milliseconds(document.authorization_ttl ?? DEFAULTS.authorization_ttl),
    counters: counters.map(({ id }) => id),
    hasTenantCounter: hasTenantCounter(document),
    document,
    constants: document.constants ?? {},
    about,
  });
}

function remembered<Key extends object, Value>(make: (key: Key) => Value): (key: Key) => Value {
  const made = new WeakMap<Key, Value>();
  return (key) => {
    if (!made.has(key)) made.set(key, make(key));
    return made.get(key) as Value;
  };
}
