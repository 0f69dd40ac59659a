/** What a signed-in person's credential is, and how little it may vouch for. */
import { NOT_OWN_SESSION } from "../../../durable-objects/contract.ts";
import { isSignInID } from "../../../schemas/ids.ts";
import { isJsonObject } from "../../../schemas/json.ts";
import type { SignIn } from "../../../schemas/people.ts";
import { refusal } from "../../../schemas/problems.ts";
import type { Key } from "../../../schemas/tenants.ts";
import { Refused } from "../http/problem.ts";
import type { Caller } from "./caller.ts";

/** A sign-in as routes see it. A hook's or a proxy's is bound to its person, as a host key with `subject` is. */
export function keyOf({ id, kind, subject, groups, roles, created_at, expires_at }: SignIn): Key {
  const whose = kind === "login" ? { subject } : { principal: subject };
  return { id, name: subject, roles, groups, ...whose, created_at, expires_at };
}

/** Refuses a request in which a person says of themselves what only an application can. */
export function onlyAKey(path: string): Refused {
  const detail = `A person's sign-in cannot vouch for ${path.split("/").at(-1)}. Only a host key can.`;
  return new Refused(refusal("forbidden", detail, { path }));
}

/** Rules take `facts` for the application's own knowledge, such as whose an order is. */
export function expectNoFacts({ signIn }: Caller, body: unknown): void {
  if (!signIn || !isJsonObject(body)) return;
  if (body.facts !== undefined) throw onlyAKey("/facts");
  const lists = { "/calls": body.calls, "/local/reads": Object(body.local).reads };
  for (const [path, calls] of Object.entries(lists)) {
    const index = Array.isArray(calls) ? calls.findIndex((call) => isJsonObject(call) && call.facts !== undefined) : -1;
    if (index >= 0) throw onlyAKey(`${path}/${index}/facts`);
  }
}

/**
 * A sign-in reaches only the sessions that a sign-in opened. The ledger holds it to that, and this refuses a token of any
 * other before its claims are used. `keys` are the session's, its opener first.
 */
export function expectOwnSession({ signIn }: Caller, [opener = ""]: readonly string[]): void {
  if (signIn && !isSignInID(opener)) throw new Refused(NOT_OWN_SESSION);
}
