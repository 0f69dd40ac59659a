/** During a deploy or a rollback, a Worker of one version calls objects of the other. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Miniflare } from "miniflare";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { Countersign } from "../../src/client/index.ts";
import { EVERYTHING, payments } from "../fixtures.ts";
import { RELEASED_COMMITS, releasedCheckout } from "../released.ts";
import { REPOSITORY } from "../repository.ts";

const SECRETS = { ROOT_KEY: "r".repeat(32), MASTER_SECRET: "m".repeat(32) };
const CLASSES = { TENANT: "Tenant", LEDGER: "Ledger", INBOX: "Inbox", AUDIT_LOG: "AuditLog" };
const TOOL = "payments.transfer";

async function deploy(workerCheckout, objectsCheckout) {
  const script = (name, checkout) => ({
    name,
    modules: [
      { type: "ESModule", path: "worker.js", contents: readFileSync(join(checkout, "dist/worker.js"), "utf8") },
    ],
    compatibilityDate: "2026-04-26",
    bindings: SECRETS,
    kvNamespaces: ["SNAPSHOTS"],
    durableObjects: Object.fromEntries(
      Object.entries(CLASSES).map(([binding, className]) => [
        binding,
        { className, scriptName: "objects", useSQLite: true },
      ]),
    ),
  });
  const runtime = new Miniflare({
    workers: [script("worker", workerCheckout), script("objects", objectsCheckout)],
    cf: false,
  });
  onTestFinished(() => runtime.dispose());
  const { origin: url } = await runtime.ready;
  const as = (key) => new Countersign({ url, key, retries: 0 });

  const admin = as((await as(SECRETS.ROOT_KEY).createTenant({ id: "acme" })).admin_key);
  const counters = [{ id: "spend", tools: [TOOL], amount: "args.amount", per: "subject", release_on_failure: true }];
  const rules = [{ id: "budget", effect: "deny", tools: [TOOL], when: { counter: { id: "spend", above: 600 } } }];
  await admin.publish(payments({ rules, policy: { counters } }));
  const key = async (fields) => as((await admin.createKey({ name: "key", ...fields })).key);
  const host = await key({ roles: ["host", "executor"] });
  return {
    admin,
    host,
    approver: await key({ roles: ["approver"], principal: "grace" }),
    auditor: await key({ roles: ["auditor"] }),
    session: await host.openSession({ subject: { id: "ada" }, intent: EVERYTHING }),
  };
}

describe.each(RELEASED_COMMITS)("between %s and today", (commit) => {
  // Building it can take longer than a test may.
  beforeAll(() => void releasedCheckout(commit));

  test.each(["Worker", "objects"])("calls are decided, approved and logged with the released %s", async (old) => {
    const checkouts = [releasedCheckout(commit), REPOSITORY];
    const { host, approver, auditor, session } = await deploy(...(old === "Worker" ? checkouts : checkouts.reverse()));
    const onChallenge = async ({ id }) =>
      approver.respond(id, { verdict: "approve", digest: (await approver.getChallenge(id)).digest });
    expect(await session.run(TOOL, { to: "a", amount: 500 }, { onChallenge }, () => "paid")).toBe("paid");

    const call = { tool: TOOL, arguments: { to: "a", amount: 60 } };
    const { authorization } = await session.authorize(call.tool, call.arguments);
    const consume = () => host.consume({ token: authorization.token, subject: "ada", ...call });
    await consume();
    await expect(consume()).rejects.toMatchObject({ code: "already_consumed" });
    const { outcome, rules } = await host.evaluate({ session_token: session.token, ...call });
    expect([outcome, rules.find(({ id }) => id === "budget").when.total]).toEqual(["deny", 620]);

    const consumed = async () => (await auditor.listEvents({ type: "authorization.consumed" })).items;
    await vi.waitUntil(async () => (await consumed()).length === 2, { timeout: 30_000, interval: 200 });
  });

  test("a released ledger gets the outcomes that ride on a call, and those of a batch", async () => {
    const { host, session } = await deploy(REPOSITORY, releasedCheckout(commit));
    const pay = () => session.run(TOOL, { to: "a", amount: 100 }, {}, () => Promise.reject("failed")).catch(String);
    // The budget covers six, so each round needs the refunds of the one before.
    for (const between of [() => {}, () => host.flush(), () => {}]) {
      expect(await Promise.all(Array.from({ length: 6 }, pay))).toEqual(Array(6).fill("failed"));
      await between();
    }
  });

  test.runIf(commit === "4c58e25")("a released ledger enforces a policy that observes", async () => {
    const { admin, session } = await deploy(REPOSITORY, releasedCheckout(commit));
    await admin.publish(payments({ policy: { observe: "*" } }));
    const calls = [5, 500, 50_000, "5"].map((amount) => ({ tool: TOOL, arguments: { to: "a", amount } }));
    const decisions = await session.authorizeBatch([...calls, { tool: "new", arguments: {} }]);
    expect(decisions.map(({ outcome }) => outcome)).toEqual(["allow", "confirm", "deny", "deny", "deny"]);
  });

  test.runIf(commit === "4c58e25").each(["Worker", "objects"])(
    "no call passes unrecorded under a policy that records, with the released %s",
    async (old) => {
      const checkouts = [releasedCheckout(commit), REPOSITORY];
      const { admin, session } = await deploy(...(old === "Worker" ? checkouts : checkouts.reverse()));
      const publishing = admin.publish(payments({ policy: { record: { tools: "*", keep: "1h" } } }));
      if (old === "Worker") return expect(publishing).rejects.toMatchObject({ code: "invalid_configuration" });
      await publishing;
      await expect(session.authorize(TOOL, { to: "a", amount: 1 })).rejects.toMatchObject({ code: "unavailable" });
    },
  );

  test.runIf(commit === "4c58e25")(
    "a released ledger refuses an unknown outcome, which it would take for a failure",
    async () => {
      const { session } = await deploy(REPOSITORY, releasedCheckout(commit));
      const pay = () => session.authorize(TOOL, { to: "a", amount: 100 }, { consume: true });
      const { receipt } = await pay();
      await expect(session.reportOutcome({ receipt: receipt.id, status: "unknown" })).rejects.toMatchObject({
        code: "unavailable",
      });
      const outcomes = [];
      for (let call = 0; call < 6; call++) outcomes.push((await pay()).outcome);
      expect(outcomes).toEqual([...Array(5).fill("allow"), "deny"]);
    },
  );
});
