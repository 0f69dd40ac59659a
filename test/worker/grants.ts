import { payments } from "../fixtures.ts";
import { newTenant } from "./harness.ts";

export const GRANTED = "allow: allowed_by_grant(large)";
export const ASKS = "confirm: confirmation_required(large)";
export const byAccount = (more = {}) =>
  payments({ transfer: { resources: [{ kind: "account", from: "/to" }], ...more } });
export const to = (account, amount = 500) => ({ tool: "payments.transfer", arguments: { to: account, amount } });

export async function scene(claims = {}) {
  const tenant = await newTenant(byAccount());
  return { tenant, session: await tenant.open({ ttl: "30d", ...claims }) };
}
