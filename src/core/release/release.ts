import type { PolicyDocument, RegistryDocument, ToolDefinition } from "../../../schemas/configuration.ts";
import type { PolicyDefinition } from "../../../schemas/policy.ts";
import type { Capability } from "../../../schemas/vocabulary.ts";
import type { HostCapabilityBoundary } from "../boundary.ts";
import { digestJson } from "../digest.ts";
import { hasTenantCounter } from "../policy/counters.ts";
import { type PolicySnapshot, policySnapshot } from "../policy/snapshot.ts";
import { ToolRegistrySnapshot } from "../registry/snapshot.ts";

/** A configuration that passed every check, in the order and with the defaults in which it is stored. */
export interface ReleaseDraft {
  readonly capabilities: Capability[];
  readonly tools: Omit<ToolDefinition, "version">[];
  readonly policy: PolicyDefinition;
}

/** A registry and a policy that were published together. */
export interface ActiveRelease {
  readonly registry: ToolRegistrySnapshot;
  readonly policy: PolicySnapshot;
}

export function registryDocument(
  { capabilities, tools }: ReleaseDraft,
  version: number,
  versionOf: (tool: ReleaseDraft["tools"][number]) => number,
): RegistryDocument {
  const isLater = tools.some(({ incidental, resources }) => incidental || resources?.some(({ analyze }) => analyze));
  return {
    v: isLater ? 2 : 1,
    version,
    capabilities,
    tools: tools.map((tool) => ({ ...tool, version: versionOf(tool) })),
  };
}

export function policyDocument({ policy }: ReleaseDraft, version: number): PolicyDocument {
  const hasLaterApproval = policy.rules.some(({ approval }) => approval?.per_influence || approval?.editable);
  const isLater = policy.observe || policy.record || hasLaterApproval || hasTenantCounter(policy);
  return { v: isLater ? 2 : 1, version, ...policy };
}

/** Opens a draft as if it were a tenant's first release, to decide calls with no service. */
export function openDraft(boundary: HostCapabilityBoundary, draft: ReleaseDraft): ActiveRelease {
  const policy = policyDocument(draft, 1);
  const tools = registryDocument(draft, 1, () => 1);
  const registry = new ToolRegistrySnapshot(boundary, tools);
  return { registry, policy: policySnapshot(boundary, policy, digestJson(policy)) };
}
