/** A deployment whose master secrets a test changes, under an isolate that keeps running. */
import { env, isolate, newTenant, ok } from "./harness.ts";

export const newSecret = () => `secret-${crypto.randomUUID()}`;

export async function deployment(configuration?, first = newSecret()) {
  const bindings = { ...env, MASTER_SECRET: first };
  const tenant = await newTenant(configuration, {}, isolate(bindings));
  const root = (method, path) => tenant.send(method, `/v1/tenants/${tenant.id}/${path}`, env.ROOT_KEY);
  const self = {
    tenant,
    bindings,
    root,
    set: (MASTER_SECRET, PREVIOUS_MASTER_SECRET?) => Object.assign(bindings, { MASTER_SECRET, PREVIOUS_MASTER_SECRET }),
    begin: (next = newSecret()) => self.set(next, bindings.MASTER_SECRET),
    end: () => self.set(bindings.MASTER_SECRET),
    move: () => root("POST", "secret/move"),
    under: async () => (await ok(root("GET", "secret"))).under,
    /** Gives the tenant's usual keys their new credentials, as its admin would. */
    async reissue() {
      const { key: admin } = await ok(root("POST", "admin-keys"));
      for (const [name, key] of Object.entries(tenant.keys))
        tenant.keys[name] = (await ok(tenant.send("POST", `/v1/keys/${idOf(key)}/reissue`, admin))).key;
    },
    async rotate(next?) {
      self.begin(next);
      const moved = await ok(self.move());
      self.end();
      await self.reissue();
      return moved;
    },
  };
  return self;
}

export const idOf = (key) => /key_\w+/.exec(key)[0];
