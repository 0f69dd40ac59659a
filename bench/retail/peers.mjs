// The rules of examples/retail for OPA and Cerbos. They keep no state, so the host attests the conversation's history.
// Countersign also validates arguments and facts. Of that they have the two checks that any of these calls fails.
import { startCerbos } from "../peers/cerbos.mjs";
import { startOpa } from "../peers/opa.mjs";

const CHANGES_ORDER = /_(pending|delivered)_order/;
const SWAPS = /^modify_pending_order_items|^exchange_/;

/** Cerbos's CEL has no sum, so one is written out, for more items than any order has. */
const MOST_ITEMS = 8;
function centsInCel(prices) {
  const terms = Array.from({ length: MOST_ITEMS }, (_, n) => `(size(prices) > ${n} ? prices[${n}] : 0.0)`);
  return `cel.bind(prices, ${prices}, math.round(100.0 * (${terms.join(" + ")})))`;
}

const CARD = "facts.user.payment_methods[args.payment_method_id]";
const IS_OWN = "args.payment_method_id in facts.user.payment_methods";
const IS_GIFT_CARD = `${IS_OWN} && ${CARD}.source == "gift_card"`;
const PAID_BY = "facts.order.payment_history[0].payment_method_id";
const PAIRS = "lists.range(math.least(size(args.item_ids), size(args.new_item_ids)))";
const HAS_PAIR = "args.item_ids[i] in p.variants && args.new_item_ids[i] in p.variants";
const PAIR = "some i, old in args.item_ids; new := args.new_item_ids[i]";

/** Each has the tools that it is about, and its condition in Rego and in CEL. Where those are alike, it has one. */
const DENIALS = [
  [
    /^cancel_/,
    'not args.reason in {"no longer needed", "ordered by mistake"}',
    '!(args.reason in ["no longer needed", "ordered by mistake"])',
  ],
  [CHANGES_ORDER, "not facts.order", "!has(facts.order)"],

  [/^(get|list|cancel|modify|return|exchange)_/, "facts.customer == null"],
  [
    /^(find|get_user|get_order|cancel|modify|return|exchange)_/,
    "facts.user_id != null; facts.customer != null; facts.user_id != facts.customer",
    "facts.user_id != null && facts.customer != null && facts.user_id != facts.customer",
  ],
  [CHANGES_ORDER, "facts.order_read == false"],
  [CHANGES_ORDER, "facts.order_closed"],
  [/_pending_order/, 'facts.order.status != "pending"'],
  [/_delivered_order/, 'facts.order.status != "delivered"'],

  [/_order_items/, "count(args.item_ids) == 0", "size(args.item_ids) == 0"],
  [
    /_order_items/,
    `some id in args.item_ids
     count([1 | some named in args.item_ids; named == id]) > count([1 | some item in facts.order.items; item.item_id == id])`,
    `args.item_ids.exists(id,
       size(args.item_ids.filter(named, named == id)) > size(facts.order.items.filter(item, item.item_id == id)))`,
  ],
  [SWAPS, "count(args.item_ids) != count(args.new_item_ids)", "size(args.item_ids) != size(args.new_item_ids)"],
  [
    SWAPS,
    `${PAIR}; count([1 | some p in facts.products; p.variants[old]; p.variants[new]]) == 0`,
    `${PAIRS}.exists(i, !facts.products.exists(p, ${HAS_PAIR}))`,
  ],
  [
    SWAPS,
    `${PAIR}; some p in facts.products; p.variants[old].options == p.variants[new].options`,
    `${PAIRS}.exists(i, facts.products.exists(p,
       ${HAS_PAIR} && p.variants[args.item_ids[i]].options == p.variants[args.new_item_ids[i]].options))`,
  ],
  [
    SWAPS,
    "some id in args.new_item_ids; count([1 | some p in facts.products; p.variants[id].available]) == 0",
    "args.new_item_ids.exists(id, !facts.products.exists(p, id in p.variants && p.variants[id].available))",
  ],

  [/_order_(payment|items)/, `not ${CARD}`, `!(${IS_OWN})`],
  [/_order_payment/, `args.payment_method_id == ${PAID_BY}`],
  [
    /^return_/,
    `args.payment_method_id != ${PAID_BY}; ${CARD}.source != "gift_card"`,
    `args.payment_method_id != ${PAID_BY} && !(${IS_GIFT_CARD})`,
  ],
  [
    /_order_payment/,
    `${CARD}.source == "gift_card"
     round(100 * ${CARD}.balance) < round(100 * sum([item.price | some item in facts.order.items]))`,
    `${IS_GIFT_CARD} && math.round(100.0 * ${CARD}.balance) < ${centsInCel("facts.order.items.map(item, item.price)")}`,
  ],
  [
    SWAPS,
    `${CARD}.source == "gift_card"
     due := sum([p.variants[id].price | some id in args.new_item_ids; some p in facts.products])
     paid := sum([prices[0] | some id in args.item_ids; prices := [item.price | some item in facts.order.items; item.item_id == id]])
     round(100 * ${CARD}.balance) < round(100 * (due - paid))`,
    `${IS_GIFT_CARD} && math.round(100.0 * ${CARD}.balance) <
       ${centsInCel("args.new_item_ids.map(id, facts.products.filter(p, id in p.variants)[0].variants[id].price)")} -
       ${centsInCel("args.item_ids.map(id, facts.order.items.filter(item, item.item_id == id)[0].price)")}`,
  ],
];

export async function startRetailPeers(lab, { tools }) {
  const names = tools.map(({ name }) => name);
  const asks = (tool) => tools.find(({ name }) => name === tool).capabilities.includes("data.write");
  const denialsOf = (tool) => DENIALS.filter(([about]) => about.test(tool));

  const rego = (tool) =>
    [
      `allow := true\nconfirm := ${asks(tool)}\ndefault deny := false`,
      ...denialsOf(tool).map(([, when]) => `deny if {\n${when.replace(/\b(args|facts)\./g, "input.$1.")}\n}`),
    ].join("\n");
  const cerbos = (tool) => [
    { name: "support", effect: asks(tool) ? "confirm" : "allow" },
    ...denialsOf(tool).map(([, alike, when = alike], n) => {
      const expr = when.replace(/\bargs\./g, "R.attr.").replace(/\bfacts\./g, "R.attr.facts.");
      return { name: `denial_${n}`, effect: "deny", expr };
    }),
  ];
  return [await startOpa(lab, names, rego), await startCerbos(lab, names, cerbos)];
}
