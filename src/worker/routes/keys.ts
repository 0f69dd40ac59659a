import { hasLapsed } from "../../../durable-objects/contract.ts";
import { page } from "../../../schemas/fields.ts";
import { KeyID } from "../../../schemas/ids.ts";
import { CreatedKey, isBounded, Key, NewKey, RevokedKey } from "../../../schemas/tenants.ts";
import { mintKey } from "../credentials/bearer.ts";
import { checkPublicKey } from "../credentials/responder.ts";
import { expectPatterns, pathParameter } from "../http/input.ts";
import { route } from "../http/route.ts";
import { changeTenant } from "../objects.ts";

/** The released version took a principal on any key, so it is not refused. */
function warningsAbout({ principal, roles, subject }: NewKey): string[] | undefined {
  if (principal === undefined || roles.includes("approver")) return undefined;
  const advice =
    roles.includes("host") && subject === undefined ? " It may act for anyone, unless it is given a subject." : "";
  return [`Only an approver key answers as its principal. On this key it is only a label.${advice}`];
}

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
        tenant[isBounded(body) ? "createBoundedKey" : "createKey"](caller.key.id, body),
      );
      return { ...key, key: mintKey(caller.keyring, key.id, head.revision), warnings: warningsAbout(body) };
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
    async handle({ caller }) {
      const live = [...caller.head.keys.values()].filter((key) => !hasLapsed(key, Date.now()));
      return { items: live.sort((a, b) => Date.parse(a.created_at) - Date.parse(b.created_at)) };
    },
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
