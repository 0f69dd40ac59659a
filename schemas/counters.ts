import * as v from "valibot";
import { described, optional, page } from "./fields.ts";
import { Budget } from "./oversight.ts";
import { Name } from "./primitives.ts";

export const CounterQuery = v.strictObject({
  key: optional(Name, "For counters with a key: only this one's total. It needs the role admin or records."),
});
export type CounterQuery = v.InferOutput<typeof CounterQuery>;

const KeyedTotal = v.strictObject({
  key: optional(v.string(), "Only for the roles admin and records, and not if it comes from a secret argument."),
  total: v.number(),
});

/** What is used of a tenant-wide counter. */
export const CounterUsage = v.strictObject({
  ...Budget.entries,
  keys: optional(v.array(KeyedTotal), "For a counter with a key: the hundred largest totals."),
  partial: optional(v.literal(true), "The counter has too many rows to rank them all. Ask for a key by its value."),
});
export type CounterUsage = v.InferOutput<typeof CounterUsage>;

export const CounterPage = described(page(CounterUsage), "The active policy's tenant-wide counters.");
export type CounterPage = v.InferOutput<typeof CounterPage>;
