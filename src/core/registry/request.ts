import type { JsonObject } from "../../../schemas/json.ts";
import { BoundaryError, type HostCapabilityBoundary, type Sealed, stage } from "../boundary.ts";
import { type Denial, deny } from "../denial.ts";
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
  { assessment: ProposalAssessmentReference; tool: ToolLookupResult; arguments: JsonObject; digest: string }
>;

const requests = stage<CanonicalRequest>("CanonicalRequest");
export const expectRequest = requests.expect;

/** Validates a proposal's arguments against the tool that it names. */
export function canonicalRequest(
  boundary: HostCapabilityBoundary,
  tool: ToolLookupResult,
  proposal: ToolProposal,
): CanonicalRequest | Denial {
  expectLookup(boundary, tool);
  expectProposal(boundary, proposal);
  const { name, version, digest } = tool.definition;
  if (proposal.tool !== name || (proposal.version ?? version) !== version) {
    throw new BoundaryError("The lookup is not of the tool and version that the proposal names.");
  }

  const error = tool.validateArguments(proposal.arguments);
  if (error) return deny("invalid_arguments", error.message, { path: error.path, limit: error.limit });

  return requests.seal(boundary, {
    assessment: proposal.assessment,
    tool,
    arguments: proposal.arguments,
    digest: requestDigest(proposal.digestWith, name, digest),
  });
}

/** The digest of the canonical `{"v": 1, "tool", "definition", "arguments"}`. */
export function requestDigest(digestWith: ArgumentDigests, tool: string, definition: string): string {
  return digestWith({ v: 1, tool, definition });
}
