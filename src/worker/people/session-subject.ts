/** Whom a new session is for, and on whose word. */
import type { SessionOpening } from "../../../durable-objects/contract.ts";
import { refusal } from "../../../schemas/problems.ts";
import type { SessionRequest } from "../../../schemas/sessions.ts";
import { expectSubject, type KeyCaller } from "../credentials/caller.ts";
import { onlyAKey } from "../credentials/person.ts";
import { Refused } from "../http/problem.ts";
import type { Service } from "../service.ts";

export async function establishSubject(
  service: Service,
  caller: KeyCaller,
  { subject_token: token, ...claims }: SessionRequest,
): Promise<Pick<SessionOpening, "request" | "verifiedBy">> {
  const { subject: named } = claims;
  if (caller.signIn) {
    const attested = {
      "/subject_token": token,
      "/subject/attributes": named?.attributes,
      "/assurance": claims.assurance,
      "/auth_methods": claims.auth_methods,
    };
    const [path] = Object.entries(attested).find(([, value]) => value !== undefined) ?? [];
    if (path) throw onlyAKey(path);
  }

  const person = token === undefined ? caller.signIn : await proven(service, caller, token);
  const id = named?.id ?? person?.subject ?? caller.key.subject;
  if (id === undefined)
    throw new Refused(refusal("invalid_request", "The body needs subject or subject_token.", { path: "/subject" }));
  expectSubject(caller, id);
  if (!person) return { request: { ...claims, subject: { ...named, id } } };

  if (id !== person.subject)
    throw new Refused(refusal("forbidden", "subject_token is another person's.", { path: "/subject/id" }));
  if (named?.groups) {
    const detail = "A verified subject's groups come from the identity provider. Leave them out.";
    throw new Refused(refusal("forbidden", detail, { path: "/subject/groups" }));
  }
  return { request: { ...claims, subject: { ...named, id, groups: person.groups } }, verifiedBy: person.provider };
}

async function proven(service: Service, { head }: KeyCaller, token: string) {
  const { provenBy } = await import("./tokens.ts");
  return provenBy(service, head, token).catch((error: unknown) => {
    throw error instanceof Refused ? new Refused({ ...error.refusal, path: "/subject_token" }) : error;
  });
}
