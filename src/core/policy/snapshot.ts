import type { PolicyDocument, ToolDefinition } from "../../../schemas/configuration.ts";
import type { JsonObject } from "../../../schemas/json.ts";
import { DEFAULTS } from "../../../schemas/limits.ts";
import type { PolicyRule } from "../../../schemas/policy.ts";
import { milliseconds } from "../../../schemas/primitives.ts";
import type { Scope } from "../../../schemas/scope.ts";
import { type OutputLabel, PermissionMode } from "../../../schemas/vocabulary.ts";
import { coversName } from "../authority/names.ts";
import { deepFreeze, type HostCapabilityBoundary, type Sealed, stage } from "../boundary.ts";
import { compileCondition, type Reducer } from "./condition.ts";

export interface CompiledRule {
  readonly rule: PolicyRule;
  readonly when: Reducer;
}

/** The part of a policy that bears on one tool. */
export interface ToolPolicy {
  readonly rules: readonly CompiledRule[];
  readonly outputs: readonly { readonly label: OutputLabel; readonly when: Reducer }[];
}

/** One immutable version of a tenant's policy. */
export type PolicySnapshot = Sealed<
  "PolicySnapshot",
  {
    version: number;
    digest: string;
    ceiling: Scope | undefined;
    modes: readonly PermissionMode[];
    authorizationTtlMs: number;
    constants: JsonObject;
    /** Compiled when the tool is first called, so a call's cost does not grow with the rules about other tools. */
    about: (tool: ToolDefinition) => ToolPolicy;
  }
>;

const policies = stage<PolicySnapshot>("PolicySnapshot");
export const expectPolicy = policies.expect;

const DEFAULT_MODES = PermissionMode.options.filter((mode) => mode !== "danger-full-access");
const always: Reducer = () => true;

/** Opens a policy that `checkConfiguration` accepted. `digest` is that of the document's canonical form. */
export function policySnapshot(
  boundary: HostCapabilityBoundary,
  document: PolicyDocument,
  digest: string,
): PolicySnapshot {
  if (document.v !== 1) throw new Error("This policy was written in a format that this version cannot read.");
  const { rules } = deepFreeze(document);

  const compile = remembered((rule: PolicyRule) => ({ rule, when: rule.when ? compileCondition(rule.when) : always }));
  const about = remembered((tool: ToolDefinition) => ({
    rules: rules.filter((rule) => coversName(rule.tools ?? "*", tool.name)).map(compile),
    outputs: (tool.output ?? []).map((output) =>
      typeof output === "string"
        ? { label: output, when: always }
        : { label: output.label, when: compileCondition(output.when) },
    ),
  }));

  return policies.seal(boundary, {
    version: document.version,
    digest,
    ceiling: document.ceiling,
    modes: document.modes ?? DEFAULT_MODES,
    authorizationTtlMs: milliseconds(document.authorization_ttl ?? DEFAULTS.authorization_ttl),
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
