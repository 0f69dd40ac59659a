/** Which grants meet a decision's confirmation, alone or together, and what they leave for a person to answer. */
import type { Requirement } from "../../../schemas/challenges.ts";
import type { Grant } from "../../../schemas/grants.ts";
import type { Workspace } from "../../../schemas/resources.ts";
import type { InfluenceLabel } from "../../../schemas/vocabulary.ts";
import { type HostCapabilityBoundary, type Sealed, stage } from "../boundary.ts";
import { expectDecision, type PolicyDecision } from "../policy/decision.ts";
import { resourceKind } from "../resources/kinds.ts";
import { compileScope, spellingHazards } from "../resources/match.ts";
import { patternsOf } from "../resources/patterns.ts";
import { type DerivedResource, hasAnalysis, operandAsPath } from "../resources/resource.ts";
import { hasExpired, isAbout } from "./grants.ts";

/** Proof that these grants, each of them needed, meet one decision's confirmation. */
export type GrantedConfirmation = Sealed<"GrantedConfirmation", { decision: PolicyDecision; grants: readonly Grant[] }>;

const confirmations = stage<GrantedConfirmation>("GrantedConfirmation");
export const expectGranted = confirmations.expect;

/** What no live grant covers. */
export interface Uncovered {
  /** The resources that a rule asks about in particular. */
  readonly asked: readonly DerivedResource[];
  /** Those, and the rest of the call's where a rule asks about all of it. */
  readonly all: readonly DerivedResource[];
}

type Coverage =
  | { readonly type: "met"; readonly granted: GrantedConfirmation }
  /** `lapsed` says that it would have been met, but for a grant's expiry. */
  | { readonly type: "unmet"; readonly uncovered: Uncovered; readonly lapsed: boolean };

interface Candidate {
  readonly grant: Grant;
  readonly covers: (resource: DerivedResource) => boolean;
}

/** No grant meets a firm requirement. `labels` are the session's. */
export function coverageOf(
  boundary: HostCapabilityBoundary,
  decision: PolicyDecision,
  grants: readonly Grant[],
  { callId, labels, now }: { callId: string | undefined; labels: readonly InfluenceLabel[]; now: number },
): Coverage {
  expectDecision(boundary, decision);
  const { call, rules } = decision.residual;
  const isAnalyzed = hasAnalysis(call.resources);
  const knewLabels = ({ grant: { given_in: given } }: Candidate) =>
    labels.every((label) => given?.session_id === call.session && given.labels.includes(label));

  /** The grants that one requirement takes from `candidates`, and the resources that they leave. */
  function meet({ rule: id, firm }: Requirement, candidates: readonly Candidate[]) {
    const { rule, asks } = rules.find((each) => each.rule.id === id) ?? {};
    const eligible = firm ? [] : rule?.approval?.per_influence ? candidates.filter(knewLabels) : candidates;
    const needed = asks?.length ? asks : call.resources;
    // Of an analyzed line a rule may ask about an operand, which a grant that covers the call's resources need not cover.
    const wholeCall = isAnalyzed ? [...call.resources, ...needed] : call.resources;
    const whole = eligible.find(({ covers }) => wholeCall.every(covers));
    if (whole) return { used: [whole], left: [], asks };

    // A tenant's own kinds do not combine: grants to pay from A to B and from C to D do not allow paying from A to D.
    const combines = needed.length > 0 && !needed.some(({ kind }) => resourceKind(kind).freeForm);
    const found = needed.map((resource) => (combines ? eligible.find(({ covers }) => covers(resource)) : undefined));
    const left = needed.filter((_, at) => !found[at]);
    return { used: combines && left.length === 0 ? (found as Candidate[]) : undefined, left, asks };
  }
  const meetAll = (candidates: readonly Candidate[]) =>
    (decision.requirements ?? []).map((each) => meet(each, candidates));
  const isMetBy = (candidates: readonly Candidate[]) => meetAll(candidates).every(({ used }) => used);

  const candidates = grants
    .filter(({ effect, uses, definition }) => effect === "allow" && uses !== 0 && definition === call.definition)
    .filter((grant) => isAbout(grant, { call, callId }))
    .sort((a, b) => rankOf(a) - rankOf(b))
    .map((grant) => ({ grant, covers: compileGrant(grant, call.workspace) }))
    .map((candidate) => (isAnalyzed ? candidate : withKindsTied(candidate, call.resources)));
  const live = candidates.filter(({ grant }) => !hasExpired(grant, now));
  const results = meetAll(live);

  if (results.every(({ used }) => used)) {
    // Each spends a use, so one that the others make up for is left out.
    let used = [...new Set(results.flatMap((result) => result.used ?? []))];
    for (const spare of used.length > 1 ? used : []) {
      const others = used.filter((each) => each !== spare);
      if (isMetBy(others)) used = others;
    }
    return { type: "met", granted: confirmations.seal(boundary, { decision, grants: used.map(({ grant }) => grant) }) };
  }
  const leftBy = (each: typeof results) => [...new Set(each.flatMap(({ left }) => left))];
  const uncovered = { asked: leftBy(results.filter(({ asks }) => asks?.length)), all: leftBy(results) };
  return { type: "unmet", uncovered, lapsed: live.length < candidates.length && isMetBy(candidates) };
}

/**
 * A grant to send these files to this address does not cover the address for other files. An analyzed line needs no such
 * tie: each of its commands has its own targets.
 */
function withKindsTied({ grant, covers }: Candidate, resources: readonly DerivedResource[]): Candidate {
  const { resources: scope = "*" } = grant;
  const named = scope === "*" ? [] : Object.keys(scope);
  const missed = named.filter((kind) => resources.some((each) => each.kind === kind && !covers(each)));
  return {
    grant,
    covers: (resource) => missed.every((kind) => kind === operandAsPath(resource).kind) && covers(resource),
  };
}

/** Once, then the session's, then permanent ones: plain, then scoped, then by digest. */
function rankOf({ lifetime, resources, request_digest }: Grant): number {
  if (lifetime !== "permanent") return lifetime === "once" ? 0 : 1;
  return request_digest !== undefined ? 4 : resources !== undefined && resources !== "*" ? 3 : 2;
}

/** Tests whether an allow grant covers one resource. */
function compileGrant({ resources: scope = "*", readable }: Grant, workspace: Workspace | undefined) {
  const isListed = compileScope(scope, workspace);
  const isReadable = compileScope({ path: readable ?? [] }, workspace);
  const commands = patternsOf(scope, "command");

  return function covers(resource: DerivedResource): boolean {
    const { kind, access, analysis: { hazards = [], targets = [] } = {} } = resource;
    if (kind === "operand") return covers(operandAsPath(resource));
    if (kind === "path" && access === "read" && isReadable(resource)) return true;
    if (commands === "*" || hazards.length === 0) return isListed(resource) && targets.every(covers);
    return compileScope({ command: spellingHazards(commands, hazards) }, workspace)(resource) && targets.every(covers);
  };
}
