import type { ReceiptScope } from "../../../schemas/calls.ts";
import type { ReceiptID } from "../../../schemas/ids.ts";
import type { JsonObject } from "../../../schemas/json.ts";
import type { Scope } from "../../../schemas/scope.ts";
import type { Capability } from "../../../schemas/vocabulary.ts";
import { describeError } from "../../lang/schema/compile.ts";
import { BoundaryError, type HostCapabilityBoundary, type Sealed, stage } from "../boundary.ts";
import { type Denial, deny } from "../denial.ts";
import { type CanonicalRequest, expectRequest } from "../registry/proposal.ts";
import {
  expectAuthority,
  expectContext,
  expectIntent,
  type HostAuthority,
  isPinnedElsewhere,
  isWithin,
  SESSION_ENDED,
  type SecurityContext,
  type UserIntentEnvelope,
} from "./claims.ts";
import { expectProvenance, type Provenance } from "./provenance.ts";
import { holdToScope, type Need } from "./scope.ts";

/** Everything that evaluation reads. Nothing has a default: the caller says so when it has no facts. */
interface EvaluationParts {
  readonly request: CanonicalRequest;
  readonly authority: HostAuthority;
  readonly context: SecurityContext;
  readonly intent: UserIntentEnvelope;
  readonly provenance: Provenance;
  readonly facts: JsonObject | undefined;
  /** The subset of the definition's capabilities that the host enforces, if it enforces any. */
  readonly capabilities: readonly Capability[] | undefined;
  /** The running call within which this one is made. Only the ledger can hold the call to its capabilities. */
  readonly parent: ReceiptID | undefined;
  readonly now: number;
}

/** A request that lies inside the authority of its host and its subject, with all that a policy may ask about it. */
export type EvaluationInput = Sealed<
  "EvaluationInput",
  Omit<EvaluationParts, "capabilities"> & {
    need: Need;
    /** The denial that an observed call would have got by now. */
    objection: Denial | undefined;
  }
>;

const inputs = stage<EvaluationInput>("EvaluationInput");
export const expectInput = inputs.expect;

export function evaluationInput(boundary: HostCapabilityBoundary, parts: EvaluationParts): EvaluationInput | Denial {
  const { request, authority, context, intent, provenance, facts, parent, now } = parts;
  expectRequest(boundary, request);
  expectAuthority(boundary, authority);
  expectContext(boundary, context);
  expectIntent(boundary, intent);
  expectProvenance(boundary, provenance);
  if (provenance.assessment !== request.assessment) throw new BoundaryError("The provenance is of another proposal.");
  if (intent.session !== context.session) throw new BoundaryError("The intent is of another session.");
  if (request.ground.workspace !== context.workspace)
    throw new BoundaryError("The request was read in another workspace.");
  if (!isWithin(context.window, now)) return SESSION_ENDED;

  const { name, capabilities: declared } = request.tool.definition;
  const asked = parts.capabilities;
  if ((asked ?? declared).length === 0 || asked?.some((capability) => !declared.includes(capability))) {
    return deny(
      "capability_escalation",
      `A call to this tool needs some of, and no more than: ${declared.join(", ")}.`,
    );
  }
  const capabilities = asked ? declared.filter((capability) => asked.includes(capability)) : declared;
  const need = { tool: name, capabilities, resources: request.resources, workspace: context.workspace };

  const outside =
    holdToEach(need, authority.ceilings, "the host key's ceiling") ??
    holdToIntent(need, request, intent) ??
    holdToEach(
      need,
      context.delegations.map(({ scope }) => scope),
      "what was delegated",
    );
  if (outside) return outside;
  const objection = request.objection ?? checkFacts(request, facts);
  if (objection && !request.observed) return objection;
  return inputs.seal(boundary, {
    request,
    authority,
    context,
    intent,
    provenance,
    facts,
    parent,
    now,
    need,
    objection,
  });
}

/** The bounds on resources that the call was held to, with the policy's `ceiling`. */
export function scopeOf(
  { authority, context, intent }: EvaluationInput,
  ceiling: Scope | undefined,
): Omit<ReceiptScope, "labels"> {
  const scopes = [...authority.ceilings, intent.scope, ...context.delegations.map(({ scope }) => scope), ceiling];
  return {
    subject: context.subject.id,
    workspace: context.workspace,
    resources: scopes.map((scope) => scope?.resources).filter((bound) => typeof bound === "object"),
  };
}

function holdToEach(need: Need, scopes: readonly Scope[], owner: string): Denial | undefined {
  for (const scope of scopes) {
    const outside = holdToScope(need, scope, owner);
    if (outside) return outside;
  }
  return undefined;
}

function holdToIntent(need: Need, request: CanonicalRequest, intent: UserIntentEnvelope): Denial | undefined {
  const outside = holdToScope(need, intent.scope, "the session's intent");
  if (outside) return outside;
  if (isPinnedElsewhere(intent, request.tool.definition)) {
    return deny(
      "definition_changed",
      "The tool was changed, or first published, after the intent named it. Renew the intent.",
    );
  }
  if (intent.scope.request_digests?.includes(request.digest) === false) {
    return deny("outside_scope", "The session's intent allows only certain exact requests, and this is none of them.");
  }
  return undefined;
}

function checkFacts({ tool }: CanonicalRequest, facts: JsonObject | undefined): Denial | undefined {
  const error = tool.validateFacts?.(facts ?? {});
  if (!error) return undefined;
  if (facts === undefined)
    return deny("facts_required", "This tool needs facts, so the call must go through the host.");
  return deny("invalid_facts", `The host's facts do not fit factsSchema. ${describeError(error, "fact")}`, {
    path: error.path,
    limit: error.limit,
  });
}
