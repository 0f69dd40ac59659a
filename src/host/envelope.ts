/** What a call may do, and the inbound policies that hold each of its actions to that. */
import type { Classification } from "../../schemas/actions.ts";
import type { ReceiptScope } from "../../schemas/calls.ts";
import { readResource } from "../core/resources/derive.ts";
import { rootOf, type Style, styleOf } from "../core/resources/kinds/path.ts";
import { compileScope } from "../core/resources/match.ts";
import { type DerivedResource, withoutOperands } from "../core/resources/resource.ts";
import type { Action } from "./action.ts";
import { exceeds } from "./classification.ts";
import { abstain, deny, type Policy } from "./policy.ts";

/** The capabilities that a call gets, or those that it asked for and why it gets none. */
export type Narrowed = { readonly capabilities: readonly string[] } & (
  | { readonly outcome: "allow" }
  | { readonly outcome: "deny"; readonly reason: string }
);

/** The parent's ∩ the definition's ∩ the override. An override beyond the parent's is refused, and not trimmed. */
export function narrow(
  declared: readonly string[],
  parent: readonly string[] | undefined,
  override: readonly string[] | undefined,
): Narrowed {
  const beyond = override?.find((capability) => parent?.includes(capability) === false);
  if (override && beyond !== undefined) {
    const reason = `The enclosing call does not have the capability ${beyond}.`;
    return { outcome: "deny", capabilities: override, reason };
  }
  const capabilities = declared.filter((each) => [parent, override].every((bound) => bound?.includes(each) ?? true));
  if (capabilities.length > 0) return { outcome: "allow", capabilities };
  const reason = `This call would have none of its tool's capabilities: ${declared.join(", ")}.`;
  return { outcome: "deny", capabilities: declared, reason };
}

const IN_ENVELOPE = abstain("The call has its capabilities.", "capabilities within the envelope");

export const capabilityEnvelope: Policy = {
  name: "capability-envelope",
  phase: "inbound",
  evaluate({ capabilities: needed }, { capabilities: held }) {
    const missing = needed.find((capability) => !held.includes(capability));
    if (missing === undefined) return IN_ENVELOPE;
    return deny(`This call does not have the capability ${missing}.`, IN_ENVELOPE.predicate);
  },
};

const IN_SCOPE = abstain("The session's scope covers it.", "resource within each scope");

/** The intent, the delegations and the ceilings, with the matchers that the service uses on a call's own resources. */
export function sessionScope({ resources: scopes, workspace }: ReceiptScope): Policy {
  const tests = scopes.map((scope) => compileScope(scope, workspace));
  const [root, style] = [rootOf(workspace), styleOf(workspace)];
  return {
    name: "session-scope",
    phase: "inbound",
    evaluate({ resource }) {
      if (tests.length === 0) return IN_SCOPE;
      const outside = derive(resource, root, style).find((each) => !tests.every((covers) => covers(each)));
      if (!outside) return IN_SCOPE;
      return deny(`The ${outside.kind} that it touches is outside the session's scope.`, IN_SCOPE.predicate);
    },
  };
}

const WITHIN_LIMIT = abstain("The call's result may leave.", "classification within the caller's limit");
const PAST_LIMIT = deny("This call has met data that may not leave it.", WITHIN_LIMIT.predicate);

/** A call whose result will be withheld must not get that data out by a file or a request instead. */
export function classificationLimit(limit: Classification): Policy[] {
  const evaluate: Policy["evaluate"] = (_, { classification }) =>
    exceeds(classification, limit) ? PAST_LIMIT : WITHIN_LIMIT;
  return limit === "sensitive" ? [] : [{ name: "classification-limit", phase: "inbound", evaluate }];
}

/** An action's resource as the service would read it from an argument. What cannot be read is opaque. */
export function derive({ kind, value }: Action["resource"], root?: string, style: Style = "posix"): DerivedResource[] {
  const read = [...readResource({ kind }, value, root, style)];
  return kind === "command" ? withoutOperands(read) : read;
}
