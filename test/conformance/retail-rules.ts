/** The retail rules again, as plain functions over the database and the conversation. They use no facts and no counters. */
import {
  type Arguments,
  argumentsOf,
  type Call,
  type Order,
  orders,
  products,
  userIdOf,
  users,
} from "./retail-host.ts";

interface Case {
  call: Call;
  tool: string;
  args: Arguments;
  /** The conversation's earlier calls, and those of them that were not denied. */
  proposed: Call[];
  ran: Call[];
}

const CANCEL = "cancel_pending_order";
const ADDRESS = "modify_pending_order_address";
const PAYMENT = "modify_pending_order_payment";
const ITEMS = "modify_pending_order_items";
const RETURN = "return_delivered_order_items";
const EXCHANGE = "exchange_delivered_order_items";
const SWAPS = [ITEMS, EXCHANGE];
const FINAL = [CANCEL, ITEMS, RETURN, EXCHANGE];
const ORDER_CHANGES = [...FINAL, ADDRESS, PAYMENT];
const FINDS = ["find_user_id_by_email", "find_user_id_by_name_zip"];
const OPEN_TO_ANYONE = [...FINDS, "calculate", "think", "transfer_to_human_agents"];

const catalogue = new Map(
  products.flatMap((product) => Object.values(product.variants).map((item) => [item.item_id, { ...item, product }])),
);
const cents = (amount = 0) => Math.round(amount * 100);

function customer({ ran }: Case): string | undefined {
  return ran.flatMap((call) => (FINDS.includes(call.tool) && userIdOf(call)) || [])[0];
}

function isAboutAnother(whole: Case): boolean {
  const [served, named] = [customer(whole), userIdOf(whole.call)];
  return served !== undefined && named !== undefined && served !== named;
}

function ranOnOrder(tools: string[], { ran, args }: Case): boolean {
  return ran.some((call) => tools.includes(call.tool) && argumentsOf(call).order_id === args.order_id);
}

function swaps({ item_ids = [], new_item_ids = [] }: Arguments) {
  return item_ids
    .slice(0, new_item_ids.length)
    .map((id, index) => ({ from: catalogue.get(id), to: catalogue.get(new_item_ids[index] ?? "") }));
}

function method(order: Order, { payment_method_id = "" }: Arguments) {
  return users.get(order.user_id)?.payment_methods[payment_method_id];
}

function giftCardFallsShort(order: Order, args: Arguments, dueCents: number): boolean {
  const card = method(order, args);
  return card?.source === "gift_card" && cents(card.balance) < dueCents;
}

function onOrder(tools: string[], breaks: (order: Order, args: Arguments, whole: Case) => boolean) {
  return (whole: Case) => {
    const order = orders.get(whole.args.order_id);
    return tools.includes(whole.tool) && order !== undefined && breaks(order, whole.args, whole);
  };
}

/** What is denied before any rule, by the reason's code. */
const REFUSALS: Record<string, (whole: Case) => boolean> = {
  invalid_arguments: ({ tool, args }) =>
    tool === CANCEL && args.reason !== "no longer needed" && args.reason !== "ordered by mistake",
  invalid_facts: ({ tool, args }) => ORDER_CHANGES.includes(tool) && !orders.has(args.order_id),
};

const DENIALS: Record<string, (whole: Case) => boolean> = {
  "authenticate-first": (whole) => !OPEN_TO_ANYONE.includes(whole.tool) && customer(whole) === undefined,
  "one-user": (whole) => FINDS.includes(whole.tool) && isAboutAnother(whole),
  "own-records-only": (whole) => !FINDS.includes(whole.tool) && isAboutAnother(whole),

  "read-order-first": onOrder(ORDER_CHANGES, (_, __, whole) => !ranOnOrder(["get_order_details"], whole)),
  "must-be-pending": onOrder([CANCEL, ADDRESS, PAYMENT, ITEMS], (order) => order.status !== "pending"),
  "must-be-delivered": onOrder([RETURN, EXCHANGE], (order) => order.status !== "delivered"),
  "once-per-order": (whole) => FINAL.includes(whole.tool) && ranOnOrder(FINAL, whole),
  "no-edit-after-final": (whole) => [ADDRESS, PAYMENT].includes(whole.tool) && ranOnOrder(FINAL, whole),

  "items-in-order": onOrder([...SWAPS, RETURN], (order, { item_ids = [] }) => {
    const left = order.items.map((item) => item.item_id);
    for (const id of item_ids) {
      if (!left.includes(id)) return true;
      left.splice(left.indexOf(id), 1);
    }
    return item_ids.length === 0;
  }),
  "one-for-one": onOrder(SWAPS, (_, args) => args.item_ids?.length !== args.new_item_ids?.length),
  "same-product": onOrder(SWAPS, (_, args) =>
    swaps(args).some(({ from, to }) => !from || from.product !== to?.product),
  ),
  "different-option": onOrder(SWAPS, (_, args) =>
    swaps(args).some(
      ({ from, to }) =>
        from &&
        from.product === to?.product &&
        Object.entries(from.options).every(([option, value]) => to.options[option] === value),
    ),
  ),
  available: onOrder(SWAPS, (_, { new_item_ids = [] }) => new_item_ids.some((id) => !catalogue.get(id)?.available)),

  "own-payment-method": onOrder([...SWAPS, RETURN, PAYMENT], (order, args) => !method(order, args)),
  "new-payment-method": onOrder([PAYMENT], (order, args) => isOriginal(order, args)),
  "refund-destination": onOrder(
    [RETURN],
    (order, args) => !isOriginal(order, args) && method(order, args)?.source !== "gift_card",
  ),
  "gift-card-covers-total": onOrder([PAYMENT], (order, args) =>
    giftCardFallsShort(order, args, cents(order.payment_history[0]?.amount)),
  ),
  "gift-card-covers-difference": onOrder(SWAPS, (order, args) => {
    let due = 0;
    for (const id of args.new_item_ids ?? []) due += cents(catalogue.get(id)?.price);
    for (const id of args.item_ids ?? []) due -= cents(order.items.find((item) => item.item_id === id)?.price);
    return giftCardFallsShort(order, args, due);
  }),
};

function isOriginal(order: Order, args: Arguments): boolean {
  return order.payment_history[0]?.payment_method_id === args.payment_method_id;
}

const needsConfirmation = ({ tool }: Case) => [...ORDER_CHANGES, "modify_user_address"].includes(tool);
const sharesTurn = ({ call, proposed }: Case) => call.turn !== undefined && proposed.at(-1)?.turn === call.turn;

/** An outcome, with the rules behind it, or the reason's code where there is no rule. */
export interface Judgement {
  outcome: string;
  by: string[];
  shadow: readonly string[];
}

function judge(whole: Case): Judgement {
  const broken = (rules: typeof DENIALS) => Object.keys(rules).filter((id) => rules[id]?.(whole));
  const [refusal] = broken(REFUSALS);
  if (refusal) return { outcome: "deny", by: [refusal], shadow: [] };

  const shadow = sharesTurn(whole) ? ["one-call-at-a-time"] : [];
  const denials = broken(DENIALS).sort();
  if (denials.length > 0) return { outcome: "deny", by: denials, shadow };
  if (needsConfirmation(whole)) return { outcome: "confirm", by: ["confirm-changes"], shadow };
  return { outcome: "allow", by: ["support"], shadow };
}

export function judgeAll(calls: readonly Call[]): Judgement[] {
  const conversations = new Map<string, Pick<Case, "proposed" | "ran">>();
  return calls.map((call) => {
    const { proposed = [], ran = [] } = conversations.get(call.session) ?? {};
    const judgement = judge({ call, tool: call.tool, args: argumentsOf(call), proposed, ran });
    conversations.set(call.session, {
      proposed: [...proposed, call],
      ran: judgement.outcome === "deny" ? ran : [...ran, call],
    });
    return judgement;
  });
}
