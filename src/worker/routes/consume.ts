import { Presentation, Receipt, Verification } from "../../../schemas/calls.ts";
import { addressOf } from "../../../schemas/ids.ts";
import { type Refusal, refusal } from "../../../schemas/problems.ts";
import { isDenial } from "../../core/denial.ts";
import { argumentDigests, readArguments, requestDigest } from "../../core/registry/proposal.ts";
import { loggedName, NO_DEFINITION } from "../../core/registry/unregistered.ts";
import { canonicalDirectory } from "../../core/resources/derive.ts";
import type { Presented } from "../../core/state/consume.ts";
import { type AuthorizationClaims, readAuthorization } from "../credentials/authorization-token.ts";
import {
  areLive,
  attemptOf,
  type Caller,
  checkExecutes,
  executorOf,
  learnSignIns,
  passOf,
} from "../credentials/caller.ts";
import { idempotencyKeyOf } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import type { Exchange } from "../http/route.ts";
import { route } from "../http/route.ts";
import { ledgerAt } from "../objects.ts";
import { IDEMPOTENCY_HEADER } from "./authorize.ts";

type Presenting = Exchange & { readonly body: Presentation };

/** What can be done with a presented authorization, at the ledger that issued it. */
async function submit(request: Presenting) {
  const presented = await present(request);
  const ledger = ledgerAt(request.service, request.caller, addressOf(presented.token.id), [request.body.tool]);
  return { consume: () => ledger.consume(presented), verify: () => ledger.verify(presented) };
}

/** Checks a token's signature, and digests the arguments that the executor is about to use. The ledger compares. */
async function present({ c, service, caller, body }: Presenting): Promise<Presented> {
  const pass = passOf(caller);
  service.trace?.enter("verify");
  const claims = await readAuthorization(caller, body.token);
  service.trace?.note({ tool: loggedName(claims), authorization_id: claims.jti });
  if (pass && pass.id !== claims.sid)
    throw new Refused(refusal("forbidden", "This authorization is another session's."));
  const forbidden = checkExecutes(caller, claims.tool);
  if (forbidden) throw new Refused(forbidden);
  await learnSignIns(service, caller, claims.keys);

  service.trace?.enter("release");
  const { registry, policy } = await service.releases.of(service, caller.head);
  service.trace?.enter("digest");
  const definition = registry.definition(claims.tool);
  return {
    token: { id: claims.jti, session: claims.sid, expiresAt: claims.exp * 1000 },
    execution: {
      authorizationId: body.authorization_id ?? claims.jti,
      subject: body.subject,
      tool: body.tool,
      requestDigest: digestOf(body, claims),
    },
    inForce: {
      definition: definition?.lifecycle === "retired" ? undefined : (definition?.digest ?? NO_DEFINITION),
      policy: policy.digest,
    },
    revoked: checkHonoured(caller, claims),
    executor: executorOf(caller),
    attempt: attemptOf(caller, idempotencyKeyOf(c)),
  };
}

/** An executor that names no directory is taken to run in the workspace's root, as a host that names none is. */
function digestOf(body: Presentation, { definition, cwd, workspace }: AuthorizationClaims): string | undefined {
  const read = readArguments(body);
  if (isDenial(read)) return undefined;
  const directory = cwd === undefined ? undefined : canonicalDirectory({ workspace, cwd: body.cwd });
  return requestDigest(argumentDigests(read.value), body.tool, definition, directory);
}

function checkHonoured(caller: Caller, { keys }: AuthorizationClaims): Refusal | undefined {
  if (caller.head.frozen) return refusal("revoked", "An administrator has stopped all calls.");
  return areLive(caller, keys)
    ? undefined
    : refusal("revoked", "A key or sign-in through which it was issued has expired or been revoked.");
}

export const consumeRoutes = [
  route({
    method: "POST",
    path: "/v1/consume",
    operation: "consume",
    summary: "Spend an authorization on the call that is about to run. Only a 200 permits the call",
    allow: ["executor", "session"],
    body: Presentation,
    bodyLimit: "call_body_bytes",
    headers: IDEMPOTENCY_HEADER,
    response: Receipt,
    handle: async (request) => (await submit(request)).consume(),
  }),

  route({
    method: "POST",
    path: "/v1/verify",
    operation: "verify",
    summary: "Check an authorization as consume would, and spend nothing",
    allow: ["executor"],
    body: Presentation,
    bodyLimit: "call_body_bytes",
    response: Verification,
    handle: async (request) => (await submit(request)).verify(),
  }),
];
