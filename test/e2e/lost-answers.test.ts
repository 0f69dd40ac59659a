/** The table that every client must pass, for this one. The table says how to read it. */
import { beforeAll, expect, it, vi } from "vitest";
import { ApprovalPending, CountersignError } from "../../src/client/index.ts";
import { EVERYTHING } from "../fixtures.ts";
import { emptyTenant } from "../tenant.ts";
import { proxyTo } from "./faulty-proxy.ts";
import TABLE from "./lost-answers.json";
import { url as service } from "./service.ts";

const TOOL_ERRORS = { fails: new Error("The bank is closed."), times_out: new DOMException("Late.", "TimeoutError") };

const SPOILERS = {
  drop: () => Promise.reject(new Error("The connection drops.")),
  silence: () => new Promise(() => {}),
  stall: (answer) => ({ ...answer, body: "{", stalls: true }),
  truncate: (answer) => ({ ...answer, body: answer.body.subarray(0, -20) }),
  change: (answer, { set }) => ({ ...answer, body: JSON.stringify({ ...JSON.parse(answer.body), ...set }) }),
  reply: (answer, { status, headers, body = answer.body }) => ({ status, headers, body }),
};

async function faultyNetwork(faults) {
  const [keys, held, counts] = [[], [], new Map()];
  const url = await proxyTo(service, async (request, pass) => {
    delete request.headers["accept-encoding"];
    if (request.url.startsWith("/v1/authorize")) keys.push(request.headers["idempotency-key"]);
    const fault = faults.find(({ path }) => request.url.startsWith(path));
    const count = counts.get(fault) ?? 0;
    counts.set(fault, count + 1);
    const { after = 0, times = Infinity } = fault ?? {};
    if (!fault || count < after || count >= after + times) return pass();
    if (fault.do !== "hold") return SPOILERS[fault.do](await pass(), fault);
    held.push(pass);
    return SPOILERS.drop();
  });
  return { url, held, letters: () => keys.map((key) => key && "abcdefgh"[[...new Set(keys)].indexOf(key)]).join("") };
}

let tenant;
beforeAll(async () => {
  tenant = await emptyTenant();
  await tenant.admin.publish(TABLE.configuration);
});

it.each(TABLE.cases.map((each) => [each.name, each]))("%s", async (_, { client = {}, faults = [], ...expected }) => {
  const { as, hostKey, overseer } = tenant;
  const network = await faultyNetwork(faults);
  const { id } = await as(hostKey).openSession({ subject: { id: crypto.randomUUID() }, intent: EVERYTHING });
  const options = { url: network.url, retries: client.retries, timeout: client.timeout_ms };
  // A short timeout is meant for the faults, and a busy machine may meet it here too.
  const takeUp = () => vi.waitFor(() => as(hostKey, options).session(id), { timeout: 30_000 });
  let session = await takeUp();
  let challenge;
  const ran = [];

  async function run(step) {
    const tool = ({ amount }) => {
      ran.push(amount);
      if (step.tool) throw TOOL_ERRORS[step.tool];
      return "ran";
    };
    const onChallenge = (link) => {
      challenge = link;
      return follow(step.on_challenge ?? []);
    };
    const { call_id: callId, wait_ms: wait, accept_edits: acceptEdits } = step;
    try {
      return await session.run("pay", step.run, { callId, wait, acceptEdits, onChallenge }, tool);
    } catch (error) {
      if (error === TOOL_ERRORS[step.tool]) return "tool_error";
      if (!(error instanceof CountersignError)) throw error;
      if (error instanceof ApprovalPending) expect(error).toMatchObject({ sessionId: id, callId, challenge });
      if (step.outcome) expect(error.reasons).toMatchObject([{ outcome: step.outcome }]);
      if (step.retry_after) expect(error.retryAfter).toBe(step.retry_after);
      return error.code;
    } finally {
      await session.flush();
    }
  }

  async function follow(steps) {
    for (const step of steps) {
      if (step.take_up) session = await takeUp();
      else if (step.deliver) expect(JSON.parse((await network.held[0]()).body).outcome).toBe(step.deliver);
      else if (step.answer) {
        const { digest } = await overseer.getChallenge(challenge.id);
        await overseer.respond(challenge.id, { verdict: step.answer, digest, arguments: step.arguments });
      } else {
        const gives = [step.gives].flat();
        expect((await Promise.all(gives.map(() => run(step)))).sort()).toEqual(gives);
      }
    }
  }

  await follow(expected.steps);
  expect(ran).toEqual(expected.ran);
  if (expected.keys) expect(network.letters()).toBe(expected.keys);
});
