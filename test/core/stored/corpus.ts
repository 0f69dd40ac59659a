/** A corpus holds documents as one released version stored them, and calls with the decisions that it gave. */
import { HostCapabilityBoundary } from "../../../src/core/boundary.ts";
import { digestText } from "../../../src/core/digest.ts";
import { policySnapshot } from "../../../src/core/policy/snapshot.ts";
import { ToolRegistrySnapshot } from "../../../src/core/registry/snapshot.ts";
import { Rehearsal } from "../../../src/core/rehearsal.ts";
import { parseIntact } from "../../../src/lang/json/parse.ts";

const NOW = Date.parse("2026-03-04T05:06:07.089Z");

/** Opens stored texts as a Worker does, and makes the calls in order. Each call that is not denied succeeds. */
export function decisionsOf({ registry, policy, calls }) {
  const boundary = new HostCapabilityBoundary();
  const rehearsal = new Rehearsal(boundary, {
    registry: new ToolRegistrySnapshot(boundary, parseIntact(registry) as never),
    policy: policySnapshot(boundary, parseIntact(policy) as never, digestText(policy)),
  });
  const sessions = new Map();
  return calls.map(({ scenario = {}, ...call }) => {
    const key = JSON.stringify(scenario);
    if (!sessions.has(key)) sessions.set(key, rehearsal.open(scenario, NOW));
    const decided = rehearsal.decide(sessions.get(key), call, NOW);
    // Messages may be reworded, so they are left out.
    const decision = {
      outcome: decided.outcome,
      reasons: decided.reasons.map(({ code, rule, path }) => [code, rule, path].filter(Boolean).join(" ")),
      shadow: decided.shadow,
      digest: decided.requestDigest ?? null,
      resources: decided.resources,
      rules: decided.explain().flatMap(({ id, value }) => (value === false ? [] : `${id} ${value}`)),
    };
    decided.run("succeeded");
    return decision;
  });
}
