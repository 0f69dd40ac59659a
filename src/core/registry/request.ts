import type { JsonObject } from "../../../schemas/json.ts";
import { BoundaryError, type HostCapabilityBoundary, type Sealed, stage } from "../boundary.ts";
import { type Denial, deny, isDenial } from "../denial.ts";
import { deriveResources, type Ground } from "../resources/derive.ts";
import type { DerivedResource } from "../resources/resource.ts";
import {
  type ArgumentDigests,
  expectProposal,
  type ProposalAssessmentReference,
  type ToolProposal,
} from "./proposal.ts";
import { expectLookup, type ToolLookupResult } from "./snapshot.ts";

/** A proposal whose arguments fit one exact definition. Its digest names it in approvals and authorizations. */
export type CanonicalRequest = Sealed<
  "CanonicalRequest",
  {
    assessment: ProposalAssessmentReference;
    tool: ToolLookupResult;
    arguments: JsonObject;
    resources: readonly DerivedResource[];
    ground: Ground;
    cwd: string | undefined;
    digest: string;
  }
>;

const requests = stage<CanonicalRequest>("CanonicalRequest");
export const expectRequest = requests.expect;

const NO_RESOURCES = { resources: [], cwd: undefined };

/** Validates a proposal's arguments against the tool that it names, and derives what they touch. */
export function canonicalRequest(
  boundary: HostCapabilityBoundary,
  tool: ToolLookupResult,
  proposal: ToolProposal,
  ground: Ground,
): CanonicalRequest | Denial {
  expectLookup(boundary, tool);
  expectProposal(boundary, proposal);
  const { name, version, digest, resources: declared } = tool.definition;
  if (proposal.tool !== name || (proposal.version ?? version) !== version) {
    throw new BoundaryError("The lookup is not of the tool and version that the proposal names.");
  }

  const error = tool.validateArguments(proposal.arguments);
  if (error) return deny("invalid_arguments", error.message, { path: error.path, limit: error.limit });
  const derived = declared ? deriveResources(declared, proposal.arguments, ground) : NO_RESOURCES;
  if (isDenial(derived)) return derived;

  return requests.seal(boundary, {
    assessment: proposal.assessment,
    tool,
    arguments: proposal.arguments,
    resources: derived.resources,
    ground,
    cwd: derived.cwd,
    digest: requestDigest(proposal.digestWith, name, digest, derived.cwd),
  });
}

/** The digest of the canonical `{"v": 1, "tool", "definition", "arguments", "cwd"?}`. */
export function requestDigest(
  digestWith: ArgumentDigests,
  tool: string,
  definition: string,
  cwd: string | undefined,
): string {
  return digestWith({ v: 1, tool, definition, cwd });
}
