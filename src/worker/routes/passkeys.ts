import { NewPasskey, Passkey, PasskeyID, PasskeyPage, PasskeyQuery } from "../../../schemas/passkeys.ts";
import { refusal } from "../../../schemas/problems.ts";
import type { KeyCaller } from "../credentials/caller.ts";
import { canonicalPublicKey, expectPerson, isFresh } from "../credentials/passkeys.ts";
import { pathParameter } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import { route } from "../http/route.ts";
import { changeTenant, tenantAt } from "../objects.ts";

const isAdmin = ({ key }: KeyCaller) => key.roles.includes("admin");

export const passkeyRoutes = [
  route({
    method: "POST",
    path: "/v1/passkeys",
    operation: "enrolPasskey",
    summary: "Enrol a passkey, just after signing in at the identity provider",
    allow: ["approver"],
    body: NewPasskey,
    status: 201,
    response: Passkey,
    async handle({ service, caller, body }) {
      const person = expectPerson(caller);
      // Otherwise whoever found an open browser could give themselves the person's signature.
      if (!isFresh(caller.signIn))
        throw new Refused(refusal("forbidden", "Enrolling a passkey needs a fresh sign-in. Sign in again first."));
      const claim = { ...person, ...body, public_key: await canonicalPublicKey(body) };
      const { head, key } = caller;
      return (await changeTenant(service, head.tenant, (tenant) => tenant.enrolPasskey(key.id, claim))).passkey;
    },
  }),

  route({
    method: "GET",
    path: "/v1/passkeys",
    operation: "listPasskeys",
    summary: "List a person's passkeys",
    allow: ["approver", "admin"],
    query: PasskeyQuery,
    response: PasskeyPage,
    async handle({ service, caller, query }) {
      if (query.subject !== undefined && !isAdmin(caller))
        throw new Refused(refusal("forbidden", "Only an admin may name a subject.", { path: "/subject" }));
      const subject = query.subject ?? expectPerson(caller).subject;
      return { items: await tenantAt(service, caller.head.tenant).listPasskeys(subject) };
    },
  }),

  route({
    method: "DELETE",
    path: "/v1/passkeys/{id}",
    operation: "removePasskey",
    summary: "Remove a passkey: your own or, as an admin, anyone's. It takes effect at once",
    allow: ["approver", "admin"],
    response: Passkey,
    async handle({ c, service, caller }) {
      const [id, owner] = [
        pathParameter(c, "id", PasskeyID),
        isAdmin(caller) ? undefined : expectPerson(caller).subject,
      ];
      const { head, key } = caller;
      return (await changeTenant(service, head.tenant, (tenant) => tenant.removePasskey(key.id, id, owner))).passkey;
    },
  }),
];
