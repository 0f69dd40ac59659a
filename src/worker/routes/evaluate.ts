import { releaseNumberOf } from "../../../durable-objects/contract.ts";
import { Evaluation, EvaluationRequest } from "../../../schemas/evaluation.ts";
import { refusal } from "../../../schemas/problems.ts";
import { Scenario } from "../../../schemas/scenario.ts";
import { validateInfluence } from "../../core/authority/influence.ts";
import { explain } from "../../core/policy/explain.ts";
import { Rehearsal } from "../../core/rehearsal.ts";
import { showResources } from "../../core/resources/resource.ts";
import { expectSubject, type KeyCaller, sessionFor } from "../credentials/caller.ts";
import { expectGround } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import { route } from "../http/route.ts";
import type { Service } from "../service.ts";
import { noteReasons } from "../telemetry/trace.ts";
import { dryRun, prepareCalls } from "./prepare.ts";

const IMAGINED = Object.keys(Scenario.entries) as (keyof Scenario)[];

/** The ledger decides the call as it would any other, and applies nothing. */
async function inSession(service: Service, caller: KeyCaller, body: EvaluationRequest) {
  const imagined = IMAGINED.find((field) => body[field] !== undefined);
  if (imagined)
    throw new Refused(
      refusal("invalid_request", `${imagined} cannot go with session_token.`, { path: `/${imagined}` }),
    );

  const session = sessionFor(service, caller, body.session_token);
  const prepared = await prepareCalls(service, caller, session, [body]);
  const { release, assessments } = prepared;
  service.trace?.note({ tool: release.registry.definition(body.tool)?.name });
  const { request, input } = assessments[0] ?? {};
  const { meters, finish } = explain(release.policy, input);
  const { ruling, labels, totals } = await dryRun(service, caller, prepared, meters);
  const influence = validateInfluence(service.boundary, { session: session.id, labels, complete: true });
  return {
    outcome: ruling.outcome,
    would: ruling.would,
    request_digest: request?.digest,
    reasons: [...ruling.reasons],
    resources: showResources(request?.resources ?? []),
    rules: finish({ influence, total: ({ series }) => totals.get(series) ?? 0n }),
  };
}

async function inScenario(service: Service, caller: KeyCaller, body: EvaluationRequest) {
  expectGround(body);
  if (body.subject) expectSubject(caller, body.subject.id);
  service.trace?.enter("release");
  const release = await service.releases.of(service, caller.head);
  service.trace?.enter("assess");
  service.trace?.note({ tool: release.registry.definition(body.tool)?.name });
  if (Object.keys(body.counters ?? {}).some((id) => !release.policy.counters.includes(id))) {
    throw new Refused(
      refusal("invalid_request", "counters names one that the policy does not have.", { path: "/counters" }),
    );
  }
  const rehearsal = new Rehearsal(service.boundary, release, body.tenant_state ? caller.head : undefined);
  const now = body.now === undefined ? Date.now() : Date.parse(body.now);
  const session = rehearsal.open(body, now);
  const { outcome, would, requestDigest, reasons, resources, explain } = rehearsal.decide(session, body, now);
  return { outcome, would, request_digest: requestDigest, reasons: [...reasons], resources, rules: explain() };
}

export const evaluateRoute = route({
  method: "POST",
  path: "/v1/evaluate",
  operation: "evaluate",
  summary: "Try a call in a real or an imagined session, change nothing, and see each rule's and leaf's value",
  allow: ["host", "admin"],
  body: EvaluationRequest,
  bodyLimit: "call_body_bytes",
  response: Evaluation,
  async handle({ service, caller, body }) {
    const evaluate = body.session_token === undefined ? inScenario : inSession;
    const { outcome, ...rest } = await evaluate(service, caller, body);
    const release = releaseNumberOf(caller.head);
    service.trace?.note({ outcome, ...noteReasons(rest.reasons), release });
    return { outcome, release, ...rest };
  },
});
