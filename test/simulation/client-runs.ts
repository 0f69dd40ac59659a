/** Agents that call their tools through the product's own client, on the run's clock and network. */
import { ORIGIN } from "./platform/world.ts";

/** How often a tool ends in each way. One that fails has done nothing, and one that is aborted has acted. */
const ENDINGS = { succeeds: 4, fails: 2, "is aborted": 3 };

/**
 * Runs one agent's calls together, so that the client joins them. Each call is left with the number of its `executions`,
 * its tool's `ending`, whether that `acted`, and the code of the `error` that `run` threw.
 */
export async function runThroughClient(world, calls, onChallenge): Promise<void> {
  const session = await sessionFor(world, calls).catch((error) => {
    for (const call of calls) noteError(world, call, error);
  });
  if (!session) return;
  await Promise.all(calls.map((call) => runOne(world, session, call, onChallenge)));
  await session.flush();
}

async function sessionFor(world, calls) {
  const { product, random } = world;
  const { host, session, token, executes } = calls[0].agent;
  const stepOf = (route, body, headers) => {
    if (!route.startsWith("POST /v1/authorize")) return { step: route === "POST /v1/outcomes" ? "report" : "read" };
    const sent = (body.calls ?? [body]).map(({ call_id }) => calls.find(({ id }) => id === call_id));
    return {
      step: "authorize",
      call: body.calls ? undefined : sent[0],
      calls: sent,
      attempt: headers["idempotency-key"],
    };
  };
  const options = { url: ORIGIN, fetch: world.fetchFor(stepOf) };
  if (executes && random.chance(0.5)) {
    for (const call of calls) call.facts = undefined;
    return new product.Session({ ...options, token });
  }
  return (await new product.Countersign({ ...options, key: host.key }).session(session)).actingAs({ token });
}

async function runOne(world, session, call, onChallenge): Promise<void> {
  const { clock, random } = world;
  const controller = new AbortController();
  const { signal } = controller;
  const execute = async () => {
    call.executions = (call.executions ?? 0) + 1;
    call.ending = random.weighted(ENDINGS);
    if (call.ending === "fails") throw new Error("The tool failed before it acted.");
    call.acted = true;
    await clock.sleep(random.between(1, 200));
    if (call.ending === "is aborted") controller.abort();
    signal.throwIfAborted();
  };
  const options = {
    callId: call.id,
    facts: call.facts,
    signal,
    wait: 8000,
    onChallenge: (challenge) => void onChallenge(call, challenge),
  };
  try {
    await session.run(call.tool, call.arguments, options, execute);
  } catch (error) {
    if (!call.ending) noteError(world, call, error);
  }
}

function noteError({ history, product }, call, error): void {
  call.error = error.code;
  if (!(error instanceof product.CountersignError)) history.threw(`The client, on ${call.id},`, error);
}
