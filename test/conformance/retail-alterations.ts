/** Recorded conversations with their last change spoiled, to reach the rules that no recorded call trips. */
import { type Arguments, argumentsOf, type Call, products, userIdOf, users } from "./retail-host.ts";

type Ending = Pick<Call, "tool" | "arguments">[];

const WRONG_ARGUMENTS: Arguments[] = [
  { reason: "too expensive" },
  { order_id: "#W0000000" },
  { payment_method_id: "gift_card_0000000" },
  { item_ids: [] },
  { new_item_ids: Object.keys(products[0]?.variants ?? {}) },
];

const [strangerId, stranger] = [...users][0] ?? [];

/** The calls that might have been made in place of one change to an order. */
function endings(change: Call): Ending[] {
  const args = argumentsOf(change);
  const { order_id } = args;
  const asRecorded = { tool: change.tool, arguments: args };
  const methods = Object.keys(users.get(userIdOf(change))?.payment_methods ?? {}).map((id) => ({
    payment_method_id: id,
  }));
  const repayments = methods.map((method) => ({
    tool: "modify_pending_order_payment",
    arguments: { order_id, ...method },
  }));
  return [
    ...[...WRONG_ARGUMENTS, ...methods]
      .filter((other) => Object.keys(other).every((key) => key in args))
      .map((other) => [{ tool: change.tool, arguments: { ...args, ...other } }]),
    ...repayments.map((repayment) => [repayment]),
    [asRecorded, asRecorded, ...repayments],
    [{ tool: "return_delivered_order_items", arguments: { order_id, item_ids: [], payment_method_id: "" } }],
    [
      { tool: "find_user_id_by_email", arguments: { email: stranger?.email } },
      { tool: "get_user_details", arguments: { user_id: strangerId } },
    ],
  ];
}

/** Each conversation up to its last change to an order, once for each ending, and once without its look-ups. */
export function alteredCalls(calls: readonly Call[]): Call[] {
  const changes = calls.filter(({ tool }) => /_(pending|delivered)_order/.test(tool));
  const lastChanges = new Map(changes.map((change) => [change.session, change]));
  return [...lastChanges].flatMap(([session, change]) => {
    const before = calls.slice(0, calls.indexOf(change)).filter((call) => call.session === session);
    const conversations = [[change], ...endings(change).map((ending) => [...before, ...ending])];
    return conversations.flatMap((each, number) => each.map((call) => ({ ...call, session: `${session}/${number}` })));
  });
}
