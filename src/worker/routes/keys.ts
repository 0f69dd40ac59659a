import { KeyID } from "../../../schemas/ids.ts";
import { page } from "../../../schemas/primitives.ts";
import { CreatedKey, Key, NewKey, RevokedKey } from "../../../schemas/tenants.ts";
import { mintKey } from "../credentials/bearer.ts";
import { checkPublicKey } from "../credentials/responder.ts";
import { expectPatterns, pathParameter } from "../http/input.ts";
import { route } from "../http/route.ts";
import { changeTenant } from "../objects.ts";

export const keyRoutes = [
  route({
    method: "POST",
    path: "/v1/keys",
    operation: "createKey",
    summary: "Create an API key. It works at once",
    allow: ["admin"],
    body: NewKey,
    bodyLimit: "key_bytes",
    status: 201,
    response: CreatedKey,
    async handle({ service, caller, body }) {
      if (body.public_key) await checkPublicKey(body.public_key);
      if (body.ceiling) expectPatterns(body.ceiling, "/ceiling");
      const { head, key } = await changeTenant(service, caller.head.tenant, (tenant) =>
        tenant.createKey(caller.key.id, body),
      );
      return { ...key, key: mintKey(caller.keyring, key.id, head.revision) };
    },
  }),

  route({
    method: "GET",
    path: "/v1/keys",
    operation: "listKeys",
    summary: "List the live keys, without their credentials",
    allow: ["admin"],
    fresh: true,
    response: page(Key),
    handle: async ({ caller }) => ({ items: [...caller.head.keys.values()] }),
  }),

  route({
    method: "DELETE",
    path: "/v1/keys/{id}",
    operation: "revokeKey",
    summary: "Revoke a key, and with it the sessions that it opened",
    allow: ["admin"],
    response: RevokedKey,
    async handle({ c, service, caller: { head, key } }) {
      const id = pathParameter(c, "id", KeyID);
      const { effectiveAt } = await changeTenant(service, head.tenant, (tenant) => tenant.revokeKey(key.id, id));
      return { id, effective_at: effectiveAt };
    },
  }),
];
