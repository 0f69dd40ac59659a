/**
 * The meaning of a policy, written as plainly as it can be: no index, no residual, no buckets, and nothing from the
 * product. `past` is every call that ran, with its session, outcome and time.
 */
import { EXPRESSIONS } from "./random-policies.ts";

const covers = (patterns, name) =>
  patterns === "*" || patterns.some((p) => new RegExp(`^${p.replaceAll("*", ".*")}$`).test(name));
const first = (values, ...order) => order.find((value) => values.includes(value)) ?? order.at(-1);

export function referenceDecision({ tools, policy }, session, call, past, now) {
  const tool = tools.find(({ name }) => name === call.tool);
  const account = call.arguments.account;

  const value = (condition) => {
    const [[predicate, test]] = Object.entries(condition);
    switch (predicate) {
      case "all":
        return first(test.map(value), false, "error", "opaque", true);
      case "any":
        return first(test.map(value), true, "error", "opaque", false);
      case "not":
        return typeof value(test) === "boolean" ? !value(test) : value(test);
      case "effect":
        return test.includes(tool.effect);
      case "capability":
        return tool.capabilities.some((capability) => test.includes(capability));
      case "group":
        return session.subject.groups.some((group) => test.includes(group));
      case "expr":
        return EXPRESSIONS[test](call) ?? "error";
      case "resource":
        return account === undefined ? "opaque" : covers(test.all ?? test.any, account);
      case "influence": {
        const labels = past
          .filter((ran) => ran.session === session)
          .flatMap((ran) => tools.find(({ name }) => name === ran.tool).output);
        return [...labels, ...(session.influence_complete ? [] : ["unknown"])].some((label) => test.includes(label));
      }
      case "counter": {
        const counter = policy.counters.find(({ id }) => id === test.id);
        const kept = ({ outcome }) =>
          counter.counts === "successes"
            ? outcome === "succeeded"
            : !(counter.release_on_failure && outcome === "failed");
        const tenths = [...past, { ...call, session, outcome: "undecided", at: now }]
          .filter(({ at }) => !counter.window || at > now - 3_600_000)
          .filter(
            (ran) =>
              covers(counter.tools, ran.tool) && kept(ran) && (counter.per === "subject" || ran.session === session),
          )
          .filter((ran) => !counter.key || ran.arguments.order === call.arguments.order)
          .reduce((sum, ran) => sum + (counter.amount ? Math.round(ran.arguments.amount * 10) : 10), 0);
        return "above" in test ? tenths > Math.round(test.above * 10) : tenths < Math.round(test.below * 10);
      }
    }
  };

  const inScope = ({ tools, capabilities, resources }) =>
    covers(tools, tool.name) &&
    tool.capabilities.every((capability) => covers(capabilities, capability)) &&
    (resources === "*" || (account !== undefined && covers(resources.account, account)));
  if (![session.intent, policy.ceiling ?? session.intent].every(inScope)) return "deny";
  if (session.mode === "read-only" && tool.effect !== "read") return "deny";

  const rules = policy.rules
    .filter((rule) => !rule.shadow && covers(rule.tools, tool.name))
    .map((rule) => ({ ...rule, value: rule.when ? value(rule.when) : true }));
  const some = (effect, value, test = (_) => true) =>
    rules.some((rule) => rule.effect === effect && rule.value === value && test(rule));

  if (some("deny", true) || some("deny", "error") || some("confirm", "error")) return "deny";
  if (some("deny", "opaque", (rule) => rule.on_opaque === "deny") || !some("allow", true)) return "deny";
  if (some("deny", "opaque")) return "confirm";
  if (session.mode === "danger-full-access") return "allow";
  const modeAsks = session.mode === "prompt" && tool.effect === "destructive";
  return modeAsks || some("confirm", true) || some("confirm", "opaque") ? "confirm" : "allow";
}
