/** Makes a sign-in of a provider's answer, with no more roles than it is for. */
import type { Head, ProviderRecord } from "../../../durable-objects/contract.ts";
import { DEFAULTS, LIMITS } from "../../../schemas/limits.ts";
import type { PersonRole, SignIn } from "../../../schemas/people.ts";
import { milliseconds, timestamp } from "../../../schemas/primitives.ts";
import { refusal } from "../../../schemas/problems.ts";
import { CONSOLE_ROLES } from "../credentials/sign-in.ts";
import { Refused } from "../http/problem.ts";
import { tenantAt } from "../objects.ts";
import type { Service } from "../service.ts";
import type { Authenticated } from "./code-flow.ts";

/** As with keys, nothing that proposes calls can approve them. */
const FOR_AGENTS: PersonRole[] = ["host", "executor"];

/** `asked` is the role that a terminal wants. Without one, the sign-in is the console's. */
export async function startSignIn(
  service: Service,
  { tenant, revision }: Head,
  provider: ProviderRecord,
  { authenticatedAt, roles, ...person }: Authenticated,
  asked: PersonRole | undefined,
): Promise<SignIn> {
  const needed = asked ? [asked] : CONSOLE_ROLES;
  if (!needed.some((role) => roles.includes(role))) {
    const detail = `You are ${person.subject}, and none of your groups has the role ${needed.join(" or ")}.`;
    throw new Refused(refusal("forbidden", detail));
  }
  const authenticated_at = authenticatedAt === undefined ? undefined : timestamp(authenticatedAt);
  const claim = { ...person, ...termsOf(provider, roles, asked), authenticated_at, revision };
  return tenantAt(service, tenant).startSignIn(claim);
}

function termsOf(
  { login_ttl = DEFAULTS.login_ttl }: ProviderRecord,
  held: PersonRole[],
  asked: PersonRole | undefined,
) {
  if (asked === "host") return { kind: "login", roles: FOR_AGENTS, lifetimeMs: milliseconds(login_ttl) } as const;
  // An export with records also reads the log.
  const isWanted = (role: PersonRole) => !asked || role === asked || (asked === "records" && role === "auditor");
  const roles = held.filter((role) => isWanted(role) && !FOR_AGENTS.includes(role));
  return { kind: asked ? "command" : "console", roles, lifetimeMs: LIMITS.sign_in_seconds * 1000 } as const;
}
