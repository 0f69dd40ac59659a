export { EVERYTHING } from "../schemas/scope.ts";

export function tool(name, properties = {}, more = {}) {
  return { name, inputSchema: { type: "object", properties }, capabilities: ["data.read"], effect: "read", ...more };
}

/** A shell whose lines are analyzed. A program that is not known needs a yes, and so does a path outside the workspace. */
export function shell() {
  const text = { type: "string" };
  const resources = [{ kind: "command", from: "/command", analyze: true }];
  const asks = (id, message, resource, more = {}) => ({ id, effect: "confirm", message, when: { resource }, ...more });
  return {
    tools: [tool("Bash", { description: text, command: text }, { incidental: ["/description"], resources })],
    policy: {
      rules: [
        { id: "all", effect: "allow", tools: "*" },
        asks(
          "unknown",
          "It runs a program that is not known.",
          { kind: "command", any: ["**"], access: "unknown" },
          { approval: { per_influence: true } },
        ),
        asks("outside", "It reaches outside the workspace.", { kind: "path", any: ["/**"], except: ["**"] }),
      ],
    },
  };
}

/** Small transfers pass, those over 100 need a yes, and those over 10,000 are denied. */
export function payments({ rules = [], tools = [], transfer = {}, policy = {} } = {}) {
  return {
    capabilities: ["payment.send"],
    tools: [
      {
        name: "payments.transfer",
        description: "Send money to an account.",
        inputSchema: {
          type: "object",
          required: ["to", "amount"],
          properties: {
            to: { type: "string" },
            amount: { type: "number", exclusiveMinimum: 0 },
            memo: { type: "string" },
          },
        },
        capabilities: ["payment.send"],
        effect: "write",
        secret: ["/memo"],
        ...transfer,
      },
      tool("payments.balance"),
      tool("payments.close_account", {}, { effect: "destructive", capabilities: ["data.read", "data.write"] }),
      ...tools,
    ],
    policy: {
      rules: [
        { id: "payments", effect: "allow", tools: ["payments.*"] },
        {
          id: "large",
          effect: "confirm",
          tools: ["payments.transfer"],
          when: { expr: "args.amount > 100" },
          message: "Over 100.",
        },
        { id: "cap", effect: "deny", tools: ["payments.transfer"], when: { expr: "args.amount > 10000" } },
        ...rules,
      ],
      ...policy,
    },
  };
}

/** Two reads that a host may decide, and a payment that is denied once the second has run. */
export function library({ rules = [], ...policy } = {}) {
  return {
    tools: [tool("look"), tool("mail", {}, { output: ["untrusted"] }), tool("pay", {}, { effect: "write" })],
    policy: {
      local: "*",
      rules: [
        { id: "all", effect: "allow", tools: "*" },
        { id: "tainted", effect: "deny", tools: ["pay"], when: { influence: ["untrusted"] } },
        ...rules,
      ],
      ...policy,
    },
  };
}

export function transfer(amount, more = {}) {
  return { tool: "payments.transfer", arguments: { to: "acct_1", amount }, ...more };
}

export function balance(more = {}) {
  return { tool: "payments.balance", arguments: {}, ...more };
}

/** A decision as `deny: denied_by_rule(cap)`. */
export function verdict({ outcome, reasons }) {
  return `${outcome}: ${reasons.map(({ code, rule }) => (rule ? `${code}(${rule})` : code)).join(", ")}`;
}
