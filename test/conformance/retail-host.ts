/** The retail benchmark's data, and the part of a host that looks up facts in it. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { REPOSITORY } from "../repository.ts";
import { dataPath } from "./data.ts";

interface Item {
  item_id: string;
  price: number;
  options: Record<string, string>;
}

export interface Order {
  user_id: string;
  status: string;
  items: Item[];
  payment_history: { amount: number; payment_method_id: string }[];
}

interface User {
  name: { first_name: string; last_name: string };
  address: { zip: string };
  email: string;
  payment_methods: Record<string, { source: string; balance?: number }>;
}

interface Product {
  variants: Record<string, Item & { available: boolean }>;
}

export type Arguments = Partial<
  Record<
    "order_id" | "user_id" | "payment_method_id" | "reason" | "email" | "first_name" | "last_name" | "zip",
    string
  > &
    Record<"item_ids" | "new_item_ids", string[]>
>;

export interface Call {
  session: string;
  /** Calls with the same session and turn were in one message. */
  turn?: number | undefined;
  tool: string;
  arguments: Arguments | string;
}

/** The benchmark says where its copy is. */
const FOLDER = process.env.TAU_RETAIL ?? dataPath("tau-retail");

const read = (...path: string[]) => readFileSync(join(FOLDER, ...path), "utf8");
const records = <T>(file: string) => new Map<string | undefined, T>(Object.entries(JSON.parse(read("db", file))));

export const orders = records<Order>("orders.json");
export const users = records<User>("users.json");
export const products = [...records<Product>("products.json").values()];

export function recordedCalls(file: string): Call[] {
  const lines = read(file).trim().split("\n");
  return lines.map((line) => JSON.parse(line)).map((call) => ({ session: call.task, ...call }));
}

export function argumentsOf(call: Call): Arguments {
  return typeof call.arguments === "string" ? JSON.parse(call.arguments) : call.arguments;
}

/** A checkout's example policy, with each tool's own description and schema. */
export function retailConfiguration(checkout = REPOSITORY): { policy: { rules: { id: string; shadow?: boolean }[] } } {
  const ours = parse(readFileSync(join(checkout, "examples/retail/policy.yaml"), "utf8"), {
    merge: true,
    maxAliasCount: -1,
  });
  const theirs: { name: string }[] = JSON.parse(read("tools.json"));
  const declared = (name: string) => ours.tools.find((tool: { name: string }) => tool.name === name);
  return { ...ours, tools: theirs.map((tool) => ({ ...tool, ...declared(tool.name) })) };
}

/** The id of the user whom a call finds, names, or whose order it names. */
export function userIdOf(call: Call): string | undefined {
  const { order_id, user_id, email, first_name, last_name, zip } = argumentsOf(call);
  if (!call.tool.startsWith("find_")) return users.has(user_id) ? user_id : orders.get(order_id)?.user_id;

  const same = (stored: string, given?: string) => stored.toLowerCase() === given?.toLowerCase();
  const matches = ({ name, address, ...user }: User) =>
    same(user.email, email) ||
    (same(name.first_name, first_name) && same(name.last_name, last_name) && address.zip === zip);
  return [...users].find(([, user]) => matches(user))?.[0];
}

/** Each call with the facts that a host would attest. A look-up of a user or an order that is not there fails. */
export function attested(calls: readonly Call[]) {
  return calls.map((call, index) => {
    const { order_id, item_ids = [], new_item_ids = [] } = argumentsOf(call);
    const userId = userIdOf(call);
    const together = ({ session, turn }: Call) => turn !== undefined && turn === call.turn && session === call.session;
    const facts = {
      place_in_turn: 1 + calls.slice(0, index).filter(together).length,
      user_id: userId ?? null,
      user: users.get(userId),
      order: orders.get(order_id),
      products: products.filter(({ variants }) => [...item_ids, ...new_item_ids].some((id) => id in variants)),
    };
    const failed = /^(find_user|get_user|get_order)_/.test(call.tool) && userId === undefined;
    return { ...call, facts, outcome: failed ? "failed" : "succeeded" };
  });
}
