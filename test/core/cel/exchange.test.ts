import { describe, expect, it } from "vitest";
import { outcome } from "./evaluate.ts";

const facts = {
  balance: 10.1,
  order: {
    items: [
      { item_id: "red-mug", product_id: "mug", price: 10.2 },
      { item_id: "oak-desk", product_id: "desk", price: 200.1 },
    ],
  },
  products: {
    mug: { variants: { "blue-mug": { available: true, price: 20.3 }, "gold-mug": { available: false, price: 5 } } },
    desk: {
      variants: { "pine-desk": { available: true, price: 200.1 }, "teak-desk": { available: true, price: 900 } },
    },
  },
};

const HELD = `args.item_ids.all(id,
  size(args.item_ids.filter(other, other == id)) <= size(facts.order.items.filter(item, item.item_id == id)))`;

const AVAILABLE = `size(args.item_ids) == size(args.new_item_ids) && lists.range(size(args.item_ids)).all(i,
  facts.order.items.exists(item, item.item_id == args.item_ids[i] &&
    facts.products[item.product_id].variants[?args.new_item_ids[i]].available.orValue(false)))`;

const AFFORDABLE = `round(sum(lists.range(size(args.item_ids)).map(i,
  cel.bind(old, facts.order.items.filter(item, item.item_id == args.item_ids[i])[0],
    facts.products[old.product_id].variants[args.new_item_ids[i]].price - old.price))), 2) <= facts.balance`;

const holds = (rule: string, item_ids: string[], new_item_ids: string[]) =>
  outcome(rule, { item_ids, new_item_ids }, { facts });

describe("a shop's rules for an exchange, over parallel lists", () => {
  it("lists no item more often than the order holds it", () => {
    expect(holds(HELD, ["red-mug", "oak-desk"], [])).toBe(true);
    expect(holds(HELD, ["red-mug", "red-mug"], [])).toBe(false);
  });

  it("swaps each item for an available variant of the same product", () => {
    expect(holds(AVAILABLE, ["red-mug", "oak-desk"], ["blue-mug", "pine-desk"])).toBe(true);
    expect(holds(AVAILABLE, ["red-mug", "oak-desk"], ["pine-desk", "blue-mug"])).toBe(false);
    expect(holds(AVAILABLE, ["red-mug"], ["gold-mug"])).toBe(false);
  });

  it("lets a gift card cover the difference to the cent", () => {
    expect(holds(AFFORDABLE, ["red-mug", "oak-desk"], ["blue-mug", "pine-desk"])).toBe(true);
    expect(holds(AFFORDABLE, ["oak-desk"], ["teak-desk"])).toBe(false);
  });
});
