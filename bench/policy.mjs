// What is decided: five rules for each tool, and calls that are allowed only after all five of their tool's rules ran.

export const toolNames = (length) => Array.from({ length }, (_, n) => `payments.transfer_${n}`);

/** With five rules each, these make the policy of 100. */
export const TOOLS = toolNames(20);

/** Each file in peers/ says the same in its own language. */
const RULES = [
  ["allow", { group: ["finance"] }],
  ["confirm", { expr: "args.amount > 1000" }],
  ["confirm", { influence: ["untrusted"] }],
  ["deny", { expr: "args.currency == 'USD' && args.amount > 50000" }],
  ["deny", { expr: "args.to.startsWith('blocked_')" }],
];

/** Registers `tools`, and has rules for those that are `ruled`. */
export function configurationOf(tools = TOOLS, ruled = tools) {
  const inputSchema = {
    type: "object",
    required: ["to", "amount", "currency"],
    properties: {
      to: { type: "string", maxLength: 64 },
      amount: { type: "number", exclusiveMinimum: 0 },
      currency: { enum: ["EUR", "USD"] },
      memo: { type: "string" },
    },
  };
  const rulesFor = (tool) => RULES.map(([effect, when], n) => ({ id: `${tool}-${n}`, effect, tools: [tool], when }));
  return {
    tools: tools.map((name) => ({ name, inputSchema, capabilities: ["data.write"], effect: "write" })),
    policy: { rules: ruled.flatMap(rulesFor) },
  };
}

export const withRecord = ({ tools, policy }) => ({
  tools,
  policy: { ...policy, record: { tools: "*", keep: "30d" } },
});

export const EVERYTHING = { tools: "*", capabilities: "*", resources: "*" };
export const INTENT = { ...EVERYTHING, tools: ["payments.*"] };

/** Someone whose calls the policy allows. */
export const payer = (id) => ({ subject: { id, groups: ["finance"] }, influence: [] });

/** The `n`th of a series of calls that a payer is allowed. */
export function allowedCall(n, tools = TOOLS) {
  const args = { to: `acct_${n % 1000}`, amount: 1 + (n % 900), currency: "EUR", memo: "Invoice 2026-0042" };
  return { tool: tools[n % tools.length], arguments: args, call_id: `call_${n}`, consume: true };
}

/** Calls on both sides of each of a tool's rules, from callers who are and are not allowed, and influenced or not. */
function probesOf(tool) {
  const insider = payer(`probe of ${tool}`);
  const callers = [
    insider,
    { ...insider, influence: ["untrusted"] },
    { ...insider, subject: { ...insider.subject, groups: ["sales"] } },
  ];
  const changes = [
    { amount: 1000 },
    { amount: 1001 },
    { amount: 50_001 },
    { amount: 50_000, currency: "USD" },
    { amount: 50_001, currency: "USD" },
    { to: "blocked_7" },
    { to: "unblocked_7" },
  ];
  const calls = changes.map((change) => ({ tool, arguments: { ...allowedCall(0).arguments, ...change } }));
  return callers.map((caller) => ({ caller, calls }));
}

/**
 * Throws unless every peer answers as Countersign does, over calls that make each of the rules fire. An engine is a
 * `name` and a `deciderFor(caller)`, whose result takes a call's text to an `outcome`. Answers with the number of calls.
 */
export async function checkAgreement(countersign, peers, { tools, policy } = configurationOf()) {
  const fired = new Set();
  let checked = 0;
  for (const { caller, calls } of tools.flatMap(({ name }) => probesOf(name))) {
    const [ours, ...theirs] = await Promise.all([countersign, ...peers].map((engine) => engine.deciderFor(caller)));
    for (const text of calls.map((call) => JSON.stringify(call))) {
      const { outcome, reasons } = await ours(text);
      for (const { rule } of reasons) fired.add(rule);
      for (const [n, decide] of theirs.entries()) {
        const { outcome: other } = await decide(text);
        if (other === outcome) continue;
        throw new Error(`${peers[n].name} says ${other}, not ${outcome}, to ${text} from ${JSON.stringify(caller)}.`);
      }
      checked++;
    }
  }
  const idle = policy.rules.find(({ id }) => !fired.has(id));
  if (idle) throw new Error(`No call made the rule ${idle.id} fire.`);
  return checked;
}
