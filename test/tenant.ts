import { rootKey, send, url } from "#service";
import { Countersign } from "../src/client/index.ts";

/** A new tenant on the project's service, with nothing published. The overseer approves as Grace, and audits. */
export async function emptyTenant() {
  const as = (key, options = {}) => new Countersign({ url, key, fetch: send, ...options });
  const { admin_key: adminKey } = await as(rootKey).createTenant({ id: `t-${crypto.randomUUID()}` });
  const admin = as(adminKey);
  const keyFor = async (roles) => (await admin.createKey({ name: "test", roles, principal: "grace" })).key;
  const [hostKey, overseer] = await Promise.all([
    keyFor(["host", "executor"]),
    keyFor(["approver", "auditor"]).then(as),
  ]);
  const answer = async ({ id }, verdict = "approve", message?) =>
    overseer.respond(id, { verdict, message, digest: (await overseer.getChallenge(id)).digest });
  return { as, admin, adminKey, hostKey, overseer, answer };
}
