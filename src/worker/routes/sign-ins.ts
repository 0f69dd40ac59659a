import type { SignInSelection } from "../../../durable-objects/contract.ts";
import { SignInID } from "../../../schemas/ids.ts";
import { DEFAULTS } from "../../../schemas/limits.ts";
import {
  CollectedSignIn,
  EndedSignIns,
  PersonQuery,
  PersonRole,
  SignInExchange,
  SignInPage,
  SignInQuery,
} from "../../../schemas/people.ts";
import { refusal } from "../../../schemas/problems.ts";
import { mintKey } from "../credentials/bearer.ts";
import type { KeyCaller } from "../credentials/caller.ts";
import { readTerminalCode } from "../credentials/terminal-code.ts";
import { pathParameter } from "../http/input.ts";
import { Refused, unauthenticated } from "../http/problem.ts";
import { type Exchange, route, serviceRoute } from "../http/route.ts";
import { changeTenant, tenantAt } from "../objects.ts";

async function end({ service, caller: { head, key } }: Exchange<KeyCaller>, which: SignInSelection) {
  const { ended, effectiveAt } = await changeTenant(service, head.tenant, (tenant) => tenant.endSignIns(key.id, which));
  return { ended, effective_at: effectiveAt };
}

export const signInRoutes = [
  route({
    method: "GET",
    path: "/v1/sign-ins",
    operation: "listSignIns",
    summary: "List people's live sign-ins, the newest first",
    allow: ["admin"],
    query: SignInQuery,
    response: SignInPage,
    handle: ({ service, caller, query: { subject, cursor, limit = DEFAULTS.activity_items } }) =>
      tenantAt(service, caller.head.tenant).listSignIns(subject, Number(cursor ?? Number.MAX_SAFE_INTEGER), limit),
  }),

  route({
    method: "DELETE",
    path: "/v1/sign-ins",
    operation: "endSignIns",
    summary: "End all of a person's sign-ins, and with them the sessions that they opened",
    allow: ["admin"],
    query: PersonQuery,
    response: EndedSignIns,
    handle: (request) => end(request, request.query),
  }),

  route({
    method: "DELETE",
    path: "/v1/sign-ins/{id}",
    operation: "endSignIn",
    summary: "End one sign-in, and with it the sessions that it opened",
    allow: ["admin"],
    response: EndedSignIns,
    handle: (request) => end(request, { id: pathParameter(request.c, "id", SignInID) }),
  }),

  route({
    method: "POST",
    path: "/v1/sign-out",
    operation: "signOut",
    summary: "End the sign-in whose credential this is",
    allow: PersonRole.options,
    response: EndedSignIns,
    handle(request) {
      const { signIn } = request.caller;
      if (!signIn) throw new Refused(refusal("forbidden", "A key does not sign out. An admin revokes it."));
      return end(request, { id: signIn.id });
    },
  }),

  serviceRoute({
    method: "POST",
    path: "/v1/sign-ins",
    operation: "collectSignIn",
    summary: "Exchange the code that a browser brought to a terminal for that sign-in's credential, once",
    allow: ["anyone"],
    body: SignInExchange,
    status: 201,
    response: CollectedSignIn,
    async handle({ service, body }) {
      const spent = unauthenticated("This code is not valid, has been used, or has expired.");
      const code = readTerminalCode(service, body.code, body.code_verifier);
      if (!code) throw spent;
      const tenant = tenantAt(service, code.tenant);
      const signIn = (await tenant.spendSignIn(code.id, code.expiresAt)) && (await tenant.findSignIn(code.id)).signIn;
      if (!signIn) throw spent;
      const issuer = service.issuer(code.tenant).inExchangeFor(code);
      return { ...signIn, credential: mintKey(issuer, code.id, code.revision) };
    },
  }),
];
