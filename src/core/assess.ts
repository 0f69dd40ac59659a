import * as v from "valibot";
import type { ProvenanceClaim } from "../../schemas/calls.ts";
import type { ReceiptID } from "../../schemas/ids.ts";
import type { JsonObject } from "../../schemas/json.ts";
import { Name } from "../../schemas/primitives.ts";
import type { Capability } from "../../schemas/vocabulary.ts";
import { type ValidatedSession, withRoots } from "./authority/claims.ts";
import { type EvaluationInput, evaluationInput } from "./authority/input.ts";
import { validateProvenance } from "./authority/provenance.ts";
import { coversName } from "./authority/scope.ts";
import type { HostCapabilityBoundary } from "./boundary.ts";
import { type Denial, isDenial } from "./denial.ts";
import { type Residual, reducePolicy } from "./policy/residual.ts";
import {
  type CanonicalRequest,
  canonicalRequest,
  type ProposalAssessmentReference,
  type ProposalClaim,
  propose,
  type ToolProposal,
} from "./registry/proposal.ts";
import type { ToolLookupResult } from "./registry/snapshot.ts";
import type { ActiveRelease } from "./release/release.ts";

/** What the model proposed, and what the host attests about it. */
export interface CallClaim extends ProposalClaim {
  readonly facts?: JsonObject | undefined;
  readonly capabilities?: readonly Capability[] | undefined;
  readonly provenance?: readonly ProvenanceClaim[] | undefined;
  readonly cwd?: string | undefined;
  readonly roots?: readonly string[] | undefined;
  readonly parent?: ReceiptID | undefined;
}

/** How far a call got without state: to a denial, or to a residual for the ledger to settle. */
export interface Assessment {
  readonly proposal?: ToolProposal;
  readonly request?: CanonicalRequest;
  readonly input?: EvaluationInput;
  readonly result: Residual | Denial;
}

/** Takes a call through every step that needs no state. `settle` has the rest. */
export function assess(
  boundary: HostCapabilityBoundary,
  { registry, policy }: ActiveRelease,
  validated: ValidatedSession | Denial,
  id: ProposalAssessmentReference,
  call: CallClaim,
  now: number,
): Assessment {
  // 2. Parse the arguments. Even for an ended session, so that `settle` can still recognise a consumed call.
  const proposal = propose(boundary, id, call);
  if (isDenial(proposal)) return { result: proposal };
  const session = isDenial(validated) ? validated : withRoots(boundary, validated, call.roots ?? []);
  if (isDenial(session)) return { proposal, result: session };

  // 3. Resolve the tool by its exact name.
  const tool = resolve({ registry, policy }, proposal);
  if (isDenial(tool)) return { proposal, result: tool };

  // 4. Validate the arguments, and derive the resources and the request digest.
  const ground = { workspace: session.context.workspace, cwd: call.cwd };
  const request = canonicalRequest(boundary, tool, proposal, ground, coversName(policy.observed, proposal.tool));
  if (isDenial(request)) return { proposal, result: request };

  // 5. Hold the call to the host's ceilings, the subject's intent and each delegation.
  const provenance = validateProvenance(boundary, request, call.provenance ?? []);
  const { facts, capabilities, parent } = call;
  const { authority, context, intent } = session;
  const parts = { request, authority, context, intent, provenance, facts, capabilities, parent, now };
  const input = evaluationInput(boundary, parts);
  if (isDenial(input)) return { proposal, request, result: input };

  // 6. Apply the mode, and reduce the policy to what only the ledger can answer.
  return { proposal, request, input, result: reducePolicy(boundary, policy, input) };
}

/** A call that asks for a version means a registered tool. A name is stored with its call, so it has a name's limits. */
function resolve({ registry, policy }: ActiveRelease, { tool, version }: ToolProposal): ToolLookupResult | Denial {
  const standsIn = policy.observesAll && !registry.definition(tool) && version === undefined && v.is(Name, tool);
  return standsIn ? registry.standIn(tool) : registry.lookup(tool, version);
}
