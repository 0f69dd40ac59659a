import { Name } from "../../../schemas/primitives.ts";
import { Erasure, ErasurePage } from "../../../schemas/subjects.ts";
import { pathParameter } from "../http/input.ts";
import { route } from "../http/route.ts";
import { changeTenant, tenantAt } from "../objects.ts";

export const subjectRoutes = [
  route({
    method: "DELETE",
    path: "/v1/subjects/{id}",
    operation: "eraseSubject",
    summary: "Start to erase a subject: its ledger, its credentials, and the bodies of the events that name it",
    allow: ["admin"],
    status: 202,
    response: Erasure,
    async handle({ c, service, caller: { head, key, keyring } }) {
      const subject = pathParameter(c, "id", Name);
      const { erasure } = await changeTenant(service, head.tenant, (tenant) =>
        tenant.eraseSubject(key.id, subject, keyring.addressOf(subject)),
      );
      return erasure;
    },
  }),

  route({
    method: "GET",
    path: "/v1/erasures",
    operation: "listErasures",
    summary: "List the erasures that are not finished, the oldest first",
    allow: ["admin"],
    response: ErasurePage,
    handle: async ({ service, caller }) => ({ items: await tenantAt(service, caller.head.tenant).erasures() }),
  }),
];
