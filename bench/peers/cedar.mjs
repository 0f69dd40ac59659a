// The workload's policy for Cedar, which has no third outcome: a permit that is marked `confirm` stands for one.
import { setFlagsFromString } from "node:v8";
import { installedPeers } from "./install.mjs";

// Node 20 crashes when it deoptimizes an inlined call into Cedar. Inlining saves nanoseconds of its hundreds of µs.
setFlagsFromString("--no-turbo-inline-js-wasm-calls");

function policiesFor(tool) {
  const scope = (principal = "principal") => `(${principal}, action == Action::"${tool}", resource)`;
  return [
    [`allow ${tool}`, `permit ${scope('principal in Group::"finance"')};`],
    [`confirm large ${tool}`, `permit ${scope()} when { context.args.amount > 1000 };`],
    [`confirm untrusted ${tool}`, `permit ${scope()} when { context.influence.contains("untrusted") };`],
    [`deny huge ${tool}`, `forbid ${scope()} when { context.args.currency == "USD" && context.args.amount > 50000 };`],
    [`deny blocked ${tool}`, `forbid ${scope()} when { context.args.to like "blocked_*" };`],
  ];
}

/** Parses the policies once. The result takes a caller, and then decides the texts of that caller's requests. */
export function cedarDecider(tools, { influence = true } = {}) {
  const cedar = installedPeers()("@cedar-policy/cedar-wasm/nodejs");
  const preparsedPolicySetId = `${tools.length} tools`;
  const policies = tools.flatMap(policiesFor).filter(([id]) => influence || !id.startsWith("confirm untrusted"));
  const staticPolicies = Object.fromEntries(policies);
  const parsed = cedar.preparsePolicySet(preparsedPolicySetId, { staticPolicies });
  if (parsed.type !== "success") throw new Error(`Cedar refused the policies: ${parsed.errors[0].message}`);

  const deciderFor = ({ subject, influence }) => {
    const principal = { type: "User", id: subject.id };
    const entities = [{ uid: principal, attrs: {}, parents: subject.groups.map((id) => ({ type: "Group", id })) }];
    return (text) => {
      const { tool, arguments: args } = JSON.parse(text);
      const { decision, diagnostics } = cedar.statefulIsAuthorized({
        principal,
        action: { type: "Action", id: tool },
        resource: { type: "Tool", id: tool },
        context: { args, influence },
        entities,
        preparsedPolicySetId,
      }).response;
      const says = (effect) => diagnostics.reason.some((id) => id.startsWith(effect));
      return { outcome: decision === "deny" || !says("allow") ? "deny" : says("confirm") ? "confirm" : "allow" };
    };
  };
  return { name: `Cedar ${cedar.getCedarVersion()}`, deciderFor };
}
