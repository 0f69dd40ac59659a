// The models' conversations in tau-bench's retail domain, with the facts that a host would attest, and Countersign's policies.
// The data is read as the conformance tests read it, and their plain functions say what each call must get.
import { importSource, inBench } from "../source.mjs";

const FINAL = /^cancel_|_items$/;

/** The example's rules about a conversation, over a history that the host keeps and attests in place of counters. */
const IS_ANOTHERS = "facts.user_id != null && facts.customer != null && facts.user_id != facts.customer";
const OVER_FACTS = {
  "authenticate-first": "facts.customer == null",
  "one-user": IS_ANOTHERS,
  "own-records-only": IS_ANOTHERS,
  "read-order-first": "!facts.order_read",
  "once-per-order": "facts.order_closed",
  "no-edit-after-final": "facts.order_closed",
};

const HISTORY = {
  customer: { type: ["string", "null"] },
  order_read: { type: "boolean" },
  order_closed: { type: "boolean" },
};

function configurationsOf(counted) {
  const tools = counted.tools.map(({ factsSchema, ...tool }) => ({
    ...tool,
    factsSchema: { ...factsSchema, properties: { ...factsSchema.properties, ...HISTORY } },
  }));
  const rules = counted.policy.rules.map((rule) =>
    rule.id in OVER_FACTS ? { ...rule, when: { expr: OVER_FACTS[rule.id] } } : rule,
  );
  const local = counted.tools.filter(({ effect }) => effect === "read").map(({ name }) => name);
  return {
    counted,
    stateless: { ...counted, tools, policy: { rules, local } },
    unasked: { ...counted, tools, policy: { rules: rules.filter(({ effect }) => effect !== "confirm"), local } },
  };
}

/** `sessions` are lists of turns, which are lists of calls. `probes` are calls, recorded or spoiled, that trip every rule. */
export async function readRetail(folder) {
  process.env.TAU_RETAIL = folder;
  const [host, { judgeAll }, { alteredCalls }] = await Promise.all(
    ["host", "rules", "alterations"].map((name) => importSource(`../test/conformance/retail-${name}.ts`)),
  );
  const configuration = host.retailConfiguration(inBench(".."));
  const needed = new Map(configuration.tools.map(({ name, factsSchema }) => [name, factsSchema.required]));

  /** Each call gets only the facts that its tool needs, and its conversation's history so far. */
  function prepare(calls) {
    const judgements = judgeAll(calls);
    const histories = new Map();
    return host.attested(calls).map((call, n) => {
      const { session, turn, tool, facts, outcome } = call;
      const [args, expected] = [host.argumentsOf(call), judgements[n].outcome];
      if (!histories.has(session)) histories.set(session, { customer: null, read: new Set(), closed: new Set() });
      const past = histories.get(session);
      const [order_read, order_closed] = [past.read.has(args.order_id), past.closed.has(args.order_id)];
      const history = { customer: past.customer, order_read, order_closed };
      if (expected !== "deny" && outcome === "succeeded") {
        if (tool.startsWith("find_")) past.customer ??= facts.user_id;
        if (tool === "get_order_details") past.read.add(args.order_id);
        if (FINAL.test(tool)) past.closed.add(args.order_id);
      }
      const attested = Object.fromEntries(needed.get(tool).map((name) => [name, facts[name]]));
      return { session, turn, tool, arguments: args, facts: { ...attested, ...history }, outcome, expected };
    });
  }

  const recorded = host.recordedCalls("model-calls.jsonl");
  const calls = prepare(recorded);
  const keyOf = ({ tool, arguments: args, facts }) => JSON.stringify([tool, args, facts]);
  const probes = new Map([...calls, ...prepare(alteredCalls(recorded))].map((call) => [keyOf(call), call]));
  return {
    configurations: configurationsOf(configuration),
    sessions: groupsOf(calls, "session").map(turnsOf),
    probes: [...probes.values()],
  };
}

/** The calls that are made together. Those of a turn that names one order twice depend on each other, and go one by one. */
function turnsOf(session) {
  return groupsOf(session, "turn").flatMap((calls, n, turns) => {
    // Messages are numbered, so a gap beyond the last calls' results is a word from the customer.
    const followsPause = n > 0 && calls[0].turn > turns[n - 1][0].turn + 1 + turns[n - 1].length;
    const marked = calls.map((call) => ({ ...call, followsPause }));
    const orders = calls.flatMap((call) => call.arguments.order_id ?? []);
    return new Set(orders).size < orders.length ? marked.map((call) => [call]) : [marked];
  });
}

function groupsOf(calls, field) {
  return [...new Set(calls.map((call) => call[field]))].map((key) => calls.filter((call) => call[field] === key));
}
