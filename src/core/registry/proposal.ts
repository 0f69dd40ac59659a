import type { DecisionID } from "../../../schemas/ids.ts";
import { isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { limit } from "../../../schemas/limits.ts";
import { LIMIT_PASSED, parseJson } from "../../lang/json/parse.ts";
import { pourCanonicalJson } from "../../lang/json/pieces.ts";
import { canonicalJson } from "../../lang/json/write.ts";
import { type HostCapabilityBoundary, type Sealed, stage } from "../boundary.ts";
import { type Denial, deny, isDenial } from "../denial.ts";
import { digestsFrom } from "../digest.ts";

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
export const expectProposal = proposals.expect;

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
export type ArgumentDigests = (fields: { v: 1; tool: string; definition?: string; cwd: string | undefined }) => string;

/** `arguments` sorts before every other field, so megabytes of them are hashed once however many digests follow. */
export function argumentDigests(value: JsonObject): ArgumentDigests {
  const finish = digestsFrom((sink) => {
    sink('{"arguments":');
    pourCanonicalJson(value, sink);
  });
  return (fields) => finish(`,${canonicalJson(fields).slice(1)}`);
}
