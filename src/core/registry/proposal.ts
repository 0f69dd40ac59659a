import type { DecisionID } from "../../../schemas/ids.ts";
import { isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { limit } from "../../../schemas/limits.ts";
import { LIMIT_PASSED, parseJson } from "../../lang/json/parse.ts";
import { streamCanonicalJson } from "../../lang/json/pieces.ts";
import { canonicalJson } from "../../lang/json/write.ts";
import { describeError } from "../../lang/schema/compile.ts";
import { BoundaryError, type HostCapabilityBoundary, type Sealed, stage } from "../boundary.ts";
import { type Denial, deny, isDenial } from "../denial.ts";
import { digestsFrom } from "../digest.ts";
import { deriveResources, type Ground } from "../resources/derive.ts";
import type { DerivedResource } from "../resources/resource.ts";
import { withoutIncidental } from "./pointers.ts";
import { expectLookup, type ToolLookupResult, UNKNOWN_TOOL } from "./snapshot.ts";
import { NO_DEFINITION, UNKNOWN_RESOURCE } from "./unregistered.ts";

/** Ties together all that is made for one proposal, so that a value made for one cannot be used for another. */
export type ProposalAssessmentReference = DecisionID;

/** A call as the model wrote it, with its arguments either parsed or still a string. */
export interface ProposalClaim {
  readonly tool: string;
  readonly version?: number | undefined;
  readonly arguments?: Json | undefined;
  readonly arguments_json?: string | undefined;
}

/** An untrusted request to use a tool. It is well formed and nothing more: it has no room for identity or approval. */
export type ToolProposal = Sealed<
  "ToolProposal",
  {
    assessment: ProposalAssessmentReference;
    tool: string;
    version: number | undefined;
    arguments: JsonObject;
    digestWith: ArgumentDigests;
  }
>;

const proposals = stage<ToolProposal>("ToolProposal");
const expectProposal = proposals.expect;

/** Reads the model's arguments strictly. Nothing is repaired, since the tool would not get the repair. */
export function propose(
  boundary: HostCapabilityBoundary,
  assessment: ProposalAssessmentReference,
  claim: ProposalClaim,
): ToolProposal | Denial {
  const read = readArguments(claim);
  if (isDenial(read)) return read;
  return proposals.seal(boundary, {
    assessment,
    tool: claim.tool,
    version: claim.version,
    arguments: read.value,
    digestWith: argumentDigests(read.value),
  });
}

export function readArguments(claim: ProposalClaim): { value: JsonObject } | Denial {
  let value = claim.arguments;
  if (claim.arguments_json !== undefined) {
    const parsed = parseJson(claim.arguments_json);
    if (!parsed.ok) {
      const passed = LIMIT_PASSED[parsed.error.code];
      return deny("invalid_arguments", `The arguments are not strict JSON. ${parsed.error.message}`, {
        limit: passed && limit(passed),
      });
    }
    value = parsed.value;
  }
  return isJsonObject(value) ? { value } : deny("invalid_arguments", "The arguments must be a JSON object.");
}

/** Digests the canonical form of `{arguments, ...fields}`. */
type ArgumentDigests = (fields: { v: 1; tool: string; definition?: string; cwd: string | undefined }) => string;

/** `arguments` sorts before every other field, so megabytes of them are hashed once however many digests follow. */
export function argumentDigests(value: JsonObject): ArgumentDigests {
  const finish = digestsFrom((sink) => {
    sink('{"arguments":');
    streamCanonicalJson(value, sink);
  });
  return (fields) => finish(`,${canonicalJson(fields).slice(1)}`);
}

/** A proposal whose arguments were held to one exact definition. Its digest names it in approvals and authorizations. */
export type CanonicalRequest = Sealed<
  "CanonicalRequest",
  {
    assessment: ProposalAssessmentReference;
    tool: ToolLookupResult;
    arguments: JsonObject;
    /** All but the incidental ones. Rules and resources see only these. */
    significant: JsonObject;
    matchDigest: string | undefined;
    resources: readonly DerivedResource[];
    ground: Ground;
    cwd: string | undefined;
    digest: string;
    /** The policy observes the tool. Only then can there be an `objection`: the denial that the call would have got. */
    observed: boolean;
    objection: Denial | undefined;
  }
>;

const requests = stage<CanonicalRequest>("CanonicalRequest");
export const expectRequest = requests.expect;

const NO_RESOURCES = { resources: [], cwd: undefined };
const UNKNOWN_RESOURCES = { resources: [UNKNOWN_RESOURCE], cwd: undefined };

/** Validates a proposal's arguments against the tool that it names, and derives what they touch. */
export function canonicalRequest(
  boundary: HostCapabilityBoundary,
  tool: ToolLookupResult,
  proposal: ToolProposal,
  ground: Ground,
  observed = false,
): CanonicalRequest | Denial {
  expectLookup(boundary, tool);
  expectProposal(boundary, proposal);
  const { name, version, digest, resources: declared, incidental } = tool.definition;
  if (proposal.tool !== name || (proposal.version ?? version) !== version) {
    throw new BoundaryError("The lookup is not of the tool and version that the proposal names.");
  }

  const isRegistered = digest !== NO_DEFINITION;
  const objection = isRegistered ? checkArguments(tool, proposal) : UNKNOWN_TOOL;
  if (objection && !observed) return objection;
  const significant = withoutIncidental(proposal.arguments, incidental ?? []);
  const undeclared = isRegistered ? NO_RESOURCES : UNKNOWN_RESOURCES;
  const derived = declared ? deriveResources(declared, significant, ground) : undeclared;
  if (isDenial(derived)) return derived;

  return requests.seal(boundary, {
    assessment: proposal.assessment,
    tool,
    arguments: proposal.arguments,
    significant,
    matchDigest: incidental && requestDigest(argumentDigests(significant), name, digest, derived.cwd),
    resources: derived.resources,
    ground,
    cwd: derived.cwd,
    digest: requestDigest(proposal.digestWith, name, digest, derived.cwd),
    observed,
    objection,
  });
}

function checkArguments(tool: ToolLookupResult, proposal: ToolProposal): Denial | undefined {
  const error = tool.validateArguments(proposal.arguments);
  return error && deny("invalid_arguments", describeError(error, "argument"), { path: error.path, limit: error.limit });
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
