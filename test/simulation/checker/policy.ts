/** What a policy means, written from docs/policy.md as plainly as it can be. */

const DEFAULT_CHALLENGE_MS = 15 * 60_000;

export const millisecondsOf = (duration: string) => Number.parseFloat(duration) * 1000;

export function covers(patterns, name: string): boolean {
  const matches = (pattern) => (pattern.endsWith("*") ? name.startsWith(pattern.slice(0, -1)) : pattern === name);
  return patterns === "*" || patterns.some(matches);
}

/**
 * Every verdict that a call could rightly get. The log does not tell a counter's total exactly, so `isMet` may answer
 * `undefined` about a counter's leaf, and both values are then tried.
 */
export function possibleVerdicts(policy, situation, isMet, assumed = new Map()) {
  let open;
  const verdict = judge(policy, situation, (leaf) => {
    const value = assumed.get(leaf) ?? isMet(leaf);
    if (value === undefined) open ??= leaf;
    return value ?? false;
  });
  if (!open) return [verdict];
  return [true, false].flatMap((value) =>
    possibleVerdicts(policy, situation, isMet, new Map(assumed).set(open, value)),
  );
}

function judge(policy, situation, isMet) {
  const { tool, agent } = situation;
  if (agent.mode === "read-only" && tool.effect !== "read") return { outcome: "deny", because: "the mode" };

  const rules = policy.rules
    .filter((rule) => !rule.shadow && covers(rule.tools, tool.name))
    .map((rule) => ({ ...rule, value: rule.when ? evaluate(rule.when, situation, isMet) : true }));
  const restricting = rules.filter(({ effect, value }) => effect !== "allow" && value !== false);
  const denying = restricting.find(
    ({ effect, value, on_opaque }) => value === "error" || (effect === "deny" && (value === true || on_opaque)),
  );
  if (denying) return { outcome: "deny", because: denying.id, rule: denying };
  if (!rules.some(({ effect, value }) => effect === "allow" && value === true)) return { outcome: "deny" };

  const asked = restricting.map(({ effect, approval: { count, from, each_time } = {} }) => ({
    count: count ?? 1,
    from,
    firm: Boolean(effect === "deny" || count || from || each_time),
  }));
  if (agent.mode === "prompt" && tool.effect === "destructive") asked.push({ count: 1, firm: false });
  const requirements = asked.filter(({ firm }) => firm || agent.mode !== "danger-full-access");
  const ttls = restricting.flatMap(({ approval }) => (approval ? millisecondsOf(approval.ttl) : []));
  const challengeMs = Math.min(DEFAULT_CHALLENGE_MS, ...ttls);
  return { outcome: requirements.length > 0 ? "confirm" : "allow", requirements, challengeMs };
}

/** True, false, `"opaque"` or `"error"`. */
function evaluate(condition, situation, isMet) {
  const { tool, agent, args, facts, labels } = situation;
  const [[predicate, test]] = Object.entries(condition);
  const firstOf = (...order) => {
    const values = test.map((operand) => evaluate(operand, situation, isMet));
    return order.find((value) => values.includes(value));
  };
  switch (predicate) {
    case "all":
      return firstOf(false, "error", "opaque", true);
    case "any":
      return firstOf(true, "error", "opaque", false);
    case "not": {
      const value = evaluate(test, situation, isMet);
      return typeof value === "boolean" ? !value : value;
    }
    case "expr":
      if (test === "facts.flag") return facts?.flag ?? "error";
      return test === "args.order == 'a'" ? args.order === "a" : args.amount > Number(test.split(" > ")[1]);
    case "effect":
      return test.includes(tool.effect);
    case "group":
      return test.some((group) => agent.groups.includes(group));
    case "mode":
      return test.includes(agent.mode);
    case "influence":
      return test.some((label) => labels.includes(label));
    case "resource":
      return args.to === undefined ? "opaque" : (test.all ?? test.any).includes(args.to);
    case "counter":
      return isMet(test);
    default:
      throw new Error(`The checker does not know the predicate ${predicate}.`);
  }
}
