/** OpenID AuthZEN's evaluations, as dry runs over the tenant's policy. */

import * as v from "valibot";
import { releaseNumberOf } from "../../../durable-objects/contract.ts";
import {
  AccessDecision,
  AccessDecisions,
  AccessRequest,
  AccessRequests,
  DecisionPoint,
} from "../../../schemas/authzen.ts";
import type { Call } from "../../../schemas/calls.ts";
import { list } from "../../../schemas/fields.ts";
import { Name } from "../../../schemas/primitives.ts";
import { PROBLEMS, refusal } from "../../../schemas/problems.ts";
import type { Subject } from "../../../schemas/sessions.ts";
import { Rehearsal } from "../../core/rehearsal.ts";
import { expectSubject, type KeyCaller, learnSession, sessionFor } from "../credentials/caller.ts";
import { expectNoFacts } from "../credentials/person.ts";
import { expectFormat } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import { type Route, route, serviceRoute } from "../http/route.ts";
import type { Service } from "../service.ts";
import { dryRun, prepareCalls } from "./prepare.ts";

const EVALUATION = "/access/v1/evaluation";
const EVALUATIONS = "/access/v1/evaluations";
const REQUEST_ID = "X-Request-ID";

/** The members of AuthZEN's free-form parts that have a meaning here. */
const Meant = v.object({
  subject: v.object({ properties: v.optional(v.object({ groups: v.optional(list(Name, "groups")) })) }),
  context: v.optional(v.object({ session_token: v.optional(v.string()) })),
});

/** A tool is named as MCP's profile of AuthZEN names it. Any other action is a tool whose argument is its resource. */
function callOf({ action, resource, context }: AccessRequest): Call {
  const { session_token: _, ...facts } = context ?? {};
  const attested = hasMembers(facts) ? { facts } : {};
  if (action.name === "tools/call" && resource.type === "tool") {
    return { tool: resource.id, arguments: action.properties?.arguments ?? {}, ...attested };
  }
  const { type, id, properties } = resource;
  const args = {
    resource: { type, id, ...(properties && { properties }) },
    ...(hasMembers(action.properties) && { action: action.properties }),
  };
  return { tool: action.name, arguments: args, ...attested };
}

function hasMembers(object: object = {}): boolean {
  return Object.keys(object).length > 0;
}

async function evaluate(service: Service, caller: KeyCaller, request: AccessRequest): Promise<AccessDecision> {
  const { type, id, properties } = request.subject;
  const meant = expectFormat(Meant, request, "The request");
  expectSubject(caller, id);
  expectNoFacts(caller, callOf(request));
  // A person is judged as the provider knows them, whatever they say of themselves.
  const subject = caller.signIn
    ? { id, groups: caller.signIn.groups }
    : { id, groups: meant.subject.properties?.groups, attributes: { ...properties, type } };
  const token = meant.context?.session_token;
  const { outcome, would, reasons } = await (token === undefined
    ? withoutSession(service, caller, subject, callOf(request))
    : inSession(service, caller, token, id, callOf(request)));
  return {
    decision: outcome === "allow",
    context: { outcome, would, release: releaseNumberOf(caller.head), reasons: [...reasons] },
  };
}

/** It touches no object, so all that the head knows counts, and nothing that a ledger does. */
async function withoutSession(service: Service, { head, key }: KeyCaller, subject: Subject, call: Call) {
  const tenant = { frozen: head.frozen, grants: head.grants.filter(({ effect }) => effect === "deny") };
  const rehearsal = new Rehearsal(service.boundary, await service.releases.of(service, head), tenant);
  const now = Date.now();
  return rehearsal.decide(rehearsal.open({ subject, intent: key.ceiling, influence: ["unknown"] }, now), call, now);
}

async function inSession(service: Service, caller: KeyCaller, token: string, subject: string, call: Call) {
  await learnSession(service, caller, token);
  const session = sessionFor(service, caller, token);
  if (session.claims.subject.id !== subject) {
    throw new Refused(refusal("invalid_request", "The session is another subject's.", { path: "/subject/id" }));
  }
  return (await dryRun(service, caller, await prepareCalls(service, caller, session, [call]))).ruling;
}

/** An item's own fault is its own `false`. */
async function evaluateItem(service: Service, caller: KeyCaller, item: object): Promise<AccessDecision> {
  try {
    return await evaluate(service, caller, expectFormat(AccessRequest, item, "The evaluation"));
  } catch (error) {
    if (!(error instanceof Refused)) throw error;
    const [status] = PROBLEMS[error.refusal.refused];
    return { decision: false, context: { error: { status, message: error.message } } };
  }
}

/** JSON, no type at all, or the type that `curl -d` gives any body. */
const TAKEN_TYPES = /^(application\/(json|x-www-form-urlencoded)\s*(;|$)|$)/i;

/** The standard asks for the caller's id on every answer, a refusal too, and for a 400 if the body is said not to be JSON. */
function asStandard(served: Route): Route {
  return {
    ...served,
    headers: { [REQUEST_ID]: "Sent back on the answer." },
    async serve(c, service) {
      c.header(REQUEST_ID, c.req.header(REQUEST_ID));
      if (!TAKEN_TYPES.test(c.req.header("Content-Type") ?? ""))
        throw new Refused(refusal("invalid_request", "The Content-Type must be application/json."));
      return served.serve(c, service);
    },
  };
}

export const authzenRoutes = [
  route({
    method: "POST",
    path: EVALUATION,
    operation: "evaluateAccess",
    summary: "An AuthZEN evaluation: a dry run that changes nothing",
    allow: ["host", "admin"],
    body: AccessRequest,
    bodyLimit: "call_body_bytes",
    response: AccessDecision,
    handle: ({ service, caller, body }) => evaluate(service, caller, body),
  }),

  route({
    method: "POST",
    path: EVALUATIONS,
    operation: "evaluateAccesses",
    summary: "Several AuthZEN evaluations, in order",
    allow: ["host", "admin"],
    body: AccessRequests,
    bodyLimit: "evaluations_bytes",
    response: AccessDecisions,
    async handle({ service, caller, body: { evaluations: items = [], options, ...defaults } }) {
      if (items.length === 0) return evaluate(service, caller, expectFormat(AccessRequest, defaults, "The body"));
      const endsOn = { execute_all: undefined, deny_on_first_deny: false, permit_on_first_permit: true };
      const evaluations: AccessDecision[] = [];
      for (const item of items) {
        const answer = await evaluateItem(service, caller, { ...defaults, ...item });
        evaluations.push(answer);
        if (answer.decision === endsOn[options?.evaluations_semantic ?? "execute_all"]) break;
      }
      return { evaluations };
    },
  }),

  serviceRoute({
    method: "GET",
    path: "/.well-known/authzen-configuration",
    operation: "getAuthzenConfiguration",
    summary: "Where the AuthZEN endpoints are. A key says whose policy they apply",
    allow: ["anyone"],
    response: DecisionPoint,
    handle: async ({ service }) => ({
      policy_decision_point: service.baseUrl(),
      access_evaluation_endpoint: service.baseUrl() + EVALUATION,
      access_evaluations_endpoint: service.baseUrl() + EVALUATIONS,
    }),
  }),
].map(asStandard);
