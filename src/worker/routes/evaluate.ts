import { Evaluation, EvaluationRequest } from "../../../schemas/evaluation.ts";
import { refusal } from "../../../schemas/problems.ts";
import { Scenario } from "../../../schemas/scenario.ts";
import { validateInfluence } from "../../core/authority/influence.ts";
import type { Meter } from "../../core/policy/counters.ts";
import { explain } from "../../core/policy/explain.ts";
import { Rehearsal } from "../../core/rehearsal.ts";
import { showResources } from "../../core/resources/resource.ts";
import { prepareCalls } from "../calls.ts";
import { type KeyCaller, sessionFor } from "../credentials/caller.ts";
import { expectGround } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import { route } from "../http/route.ts";
import { askLedger } from "../objects.ts";
import type { Service } from "../service.ts";
import { noteReasons } from "../telemetry/trace.ts";

const IMAGINED = Object.keys(Scenario.entries) as (keyof Scenario)[];

/** The ledger decides the call as it would any other, and rolls its transaction back. */
async function inSession(
  service: Service,
  caller: KeyCaller,
  body: EvaluationRequest,
): Promise<Omit<Evaluation, "release">> {
  const imagined = IMAGINED.find((field) => body[field] !== undefined);
  if (imagined)
    throw new Refused(
      refusal("invalid_request", `${imagined} cannot go with session_token.`, { path: `/${imagined}` }),
    );

  const session = sessionFor(service, caller, body.session_token);
  const { address, orders, release, assessments } = await prepareCalls(service, caller, session, [body]);
  service.trace?.note({ tool: release.registry.definition(body.tool)?.name });
  const { request, input } = assessments[0] ?? {};
  const explainWith = (labels: Scenario["influence"], total: (meter: Meter) => bigint) => {
    const influence = validateInfluence(service.boundary, {
      session: session.id,
      labels: labels ?? [],
      complete: true,
    });
    return input ? explain(release.policy, input, { influence, total }) : [];
  };

  // A first pass finds the totals to ask for.
  const meters: Meter[] = [];
  explainWith([], (meter) => BigInt(meters.push(meter)));
  const { ruling, labels, totals } = await askLedger(
    service,
    caller,
    address,
    (ledger, visit) => ledger.evaluate(visit, orders, meters),
    [body.tool],
  );
  return {
    outcome: ruling.outcome,
    request_digest: request?.digest,
    reasons: [...ruling.reasons],
    resources: showResources(request?.resources ?? []),
    rules: explainWith([...labels], ({ series }) => totals.get(series) ?? 0n),
  };
}

async function inScenario(
  service: Service,
  caller: KeyCaller,
  body: EvaluationRequest,
): Promise<Omit<Evaluation, "release">> {
  expectGround(body);
  service.trace?.enter("release");
  const release = await service.releases.of(service, caller.head);
  service.trace?.enter("assess");
  service.trace?.note({ tool: release.registry.definition(body.tool)?.name });
  if (Object.keys(body.counters ?? {}).some((id) => !release.policy.counters.includes(id))) {
    throw new Refused(
      refusal("invalid_request", "counters names one that the policy does not have.", { path: "/counters" }),
    );
  }
  const rehearsal = new Rehearsal(service.boundary, release);
  const now = body.now === undefined ? Date.now() : Date.parse(body.now);
  const { outcome, requestDigest, reasons, resources, explain } = rehearsal.decide(
    rehearsal.open(body, now),
    body,
    now,
  );
  return { outcome, request_digest: requestDigest, reasons: [...reasons], resources, rules: explain() };
}

export const evaluateRoute = route(
  {
    method: "POST",
    path: "/v1/evaluate",
    operation: "evaluate",
    summary: "Try a call in a real or an imagined session, change nothing, and see each rule's and leaf's value",
    allow: ["host", "admin"],
    body: EvaluationRequest,
    bodyLimit: "call_body_bytes",
    response: Evaluation,
  },
  async ({ service, caller, body }) => {
    const { outcome, ...rest } = await (body.session_token === undefined ? inScenario : inSession)(
      service,
      caller,
      body,
    );
    const release = caller.head.release?.number ?? 0;
    service.trace?.note({ outcome, ...noteReasons(rest.reasons), release });
    return { outcome, release, ...rest };
  },
);
