// What is measured: 100 rules over 20 tools, and calls that are allowed only after all five of their tool's rules ran.
import { Countersign } from "../dist/client.js";

const TOOLS = Array.from({ length: 20 }, (_, n) => `payments.transfer_${n}`);

export const configuration = {
  tools: TOOLS.map((name) => ({
    name,
    inputSchema: {
      type: "object",
      required: ["to", "amount", "currency"],
      properties: {
        to: { type: "string", maxLength: 64 },
        amount: { type: "number", exclusiveMinimum: 0 },
        currency: { enum: ["EUR", "USD"] },
        memo: { type: "string" },
      },
    },
    capabilities: ["data.write"],
    effect: "write",
  })),
  policy: {
    rules: TOOLS.flatMap((tool) =>
      [
        ["allow", { group: ["finance"] }],
        ["confirm", { expr: "args.amount > 1000" }],
        ["confirm", { influence: ["untrusted"] }],
        ["deny", { expr: "args.currency == 'USD' && args.amount > 50000" }],
        ["deny", { expr: "args.to.startsWith('blocked_')" }],
      ].map(([effect, when], n) => ({ id: `${tool}-${n}`, effect, tools: [tool], when })),
    ),
  },
};

let sent = 0;

function call() {
  const n = sent++;
  const args = { to: `acct_${n % 1000}`, amount: 1 + (n % 900), currency: "EUR", memo: "Invoice 2026-0042" };
  return { tool: TOOLS[n % TOOLS.length], arguments: args, call_id: `call_${n}`, consume: true };
}

function inTurn(items) {
  let turn = 0;
  return () => items[turn++ % items.length];
}

const subjectIds = (label, length) => Array.from({ length }, (_, n) => `${label}-${n}`);

export function floorCalls({ url }, subjects) {
  const next = inTurn(subjectIds("floor", subjects));
  return { url, request: () => ({ path: "/", body: JSON.stringify({ subject: next(), ...call() }) }) };
}

/** Authorize with consume, as a host sends it: with its key, the session's token, a call id and an idempotency key. */
export async function countersignCalls({ url, keys }, label, subjects, batch) {
  const host = new Countersign({ url, key: keys.host });
  const intent = { tools: ["payments.*"], capabilities: "*", resources: "*" };
  const sessions = await Promise.all(
    subjectIds(label, subjects).map((id) =>
      host.openSession({ subject: { id, groups: ["finance"] }, intent, calls_per_minute: 1_000_000 }),
    ),
  );
  const next = inTurn(sessions.map(({ token }) => token));
  const request = () => ({
    path: batch ? "/v1/authorize/batch" : "/v1/authorize",
    key: keys.host,
    attempt: `attempt_${sent}`,
    calls: batch,
    body: JSON.stringify({
      session_token: next(),
      ...(batch ? { calls: Array.from({ length: batch }, call) } : call()),
    }),
  });
  return { url, request };
}
