/**
 * One data folder passes from a release to today's code and back. On each leg one build stores and is killed, and the
 * other carries on. The client is the release's throughout. A leg's tests are one story, and run in order.
 */
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Webhook } from "standardwebhooks";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { eventually, runCli, Server } from "../e2e/server.ts";
import { verdict } from "../fixtures.ts";
import { RELEASED_COMMITS, releasedCheckout } from "../released.ts";
import { REPOSITORY } from "../repository.ts";
import { loadBuild } from "./builds.ts";
import { startReceiver } from "./receiver.ts";
import { answer, callOf, consume, POLICY_FILE, runHook, store } from "./stored.ts";

const LEGS = [
  { leg: "the upgrade", from: "release", to: "today", subject: "ada" },
  // An object refuses a database that a later migration wrote, so this leg holds until a migration is added.
  { leg: "the rollback", from: "today", to: "release", subject: "sam" },
];

const refusal = (promise) =>
  promise.then(
    () => "not refused",
    ({ code }) => code,
  );

async function totals(reader, session) {
  const { budgets } = await reader.getSessionOverview(session.id);
  return Object.fromEntries(budgets.map(({ counter, total }) => [counter, total]));
}

describe.each(RELEASED_COMMITS)("release %s", (commit) => {
  let builds, server, hookFolder;
  /** Every receipt that the local tenant has given, every checkpoint that was kept, and what each leg stored. */
  const [receipts, checkpoints, legs] = [[], [], []];

  beforeAll(async () => {
    builds = { release: await loadBuild(releasedCheckout(commit)), today: await loadBuild(REPOSITORY) };
    server = await Server.start({ cli: builds.release.cli, config: POLICY_FILE });
    hookFolder = realpathSync(mkdtempSync(join(tmpdir(), "countersign-test-")));
    mkdirSync(join(hookFolder, "project"));
    return () => rmSync(hookFolder, { recursive: true });
  });
  afterAll(() => server?.stop());

  test("its examples pass their own tests under today's code", async () => {
    for (const name of ["claude-code", "coding-agent", "payments"]) {
      const file = join(builds.release.checkout, "examples", name, "countersign.yaml");
      expect(await runCli(["check", file])).toMatchObject({ code: 0, stdout: expect.stringContaining("tests passed") });
    }
  });

  /** Verifies an export under both verifiers, which must find no fault and agree. */
  async function expectVerified(auditor, options, consumptions) {
    const exported = new Uint8Array(await new Response(await auditor.exportLog()).arrayBuffer());
    const released = await builds.release.audit.verifyExport([exported], options);
    expect(released).toMatchObject({ ok: true, faults: [], forks: { count: 0 }, consumptions });
    expect(await builds.today.audit.verifyExport([exported], options)).toMatchObject(released);
  }

  describe.each(LEGS)("$leg", ({ from, to, subject }) => {
    let stored, receiver, admin, host, approver, auditor, session, calls;

    beforeAll(async () => {
      receiver = await startReceiver();
      stored = await store({ server, release: builds.release, writer: builds[from], subject, receiver, hookFolder });
      ({ admin, host, approver, auditor } = stored.clients);
      ({ session } = stored.sessions);
      ({ calls } = stored);
      receipts.push(...stored.receipts);
      checkpoints.push(stored.kept.since);
      legs.push(stored);
      receiver.accept();
      await server.restart(builds[to].cli);
    });
    afterAll(() => receiver?.close());

    async function expectRunsOnce(call) {
      const tool = vi.fn((_, receipt) => receipts.push(receipt));
      await call.run(tool);
      expect(await refusal(call.run(tool))).toBe("already_consumed");
      expect(tool).toHaveBeenCalledExactlyOnceWith(call.args, expect.anything());
    }

    async function expectConsumedOnce(call) {
      const receipt = await consume(host, subject, call);
      receipts.push(receipt);
      expect(receipt.authorization_id).toBe(call.authorization.id);
      expect(await refusal(consume(host, subject, call))).toBe("already_consumed");
    }

    test("events that were left in an outbox reach the log, with no request to their ledger", async () => {
      const proof = await eventually(() => auditor.getProof(stored.inOutbox.audit));
      for (const { audit } of Object.values(builds)) {
        expect(await audit.verifyReceipt(stored.inOutbox, proof, stored.kept)).toMatchObject({ ok: true });
      }
    });

    test("everything reads as it did, and the same policy file is the same release", async () => {
      expect(server.release).toBe(1);
      const after = await stored.read();
      // Either build may answer with fields that the other lacks.
      if (to === "today") expect(after).toMatchObject(stored.before);
      else expect(stored.before).toMatchObject(after);
      expect(after.session.influence).toEqual(["untrusted", "unknown"]);
      expect(after.challenges.map(({ status }) => status)).toEqual(["pending", "approved", "rejected", "pending"]);
      expect(await totals(admin, session)).toEqual({ spend: 151, paid: 1 });
      expect((await stored.sessions.open({ external_id: "chat" })).id).toBe(session.id);
    });

    test("no consumed call runs again, and each tells how it ended", async () => {
      const tool = vi.fn();
      for (const [name, outcome] of Object.entries({ succeeded: "succeeded", failed: "failed", running: "unknown" })) {
        await expect(calls[name].run(tool)).rejects.toMatchObject({ reasons: [{ code: "already_consumed", outcome }] });
      }
      expect(tool).not.toHaveBeenCalled();
      expect(await refusal(consume(host, subject, calls.running))).toBe("already_consumed");
    });

    test("a running call takes its outcome, and its failure gives its amount back once", async () => {
      const report = (call, status) => host.reportOutcome({ receipt: call.receipt.id, status });
      expect(await report(calls.running, "failed")).toMatchObject({ status: "failed" });
      expect(await report(calls.running, "failed")).toMatchObject({ status: "failed" });
      expect(await report(calls.succeeded, "failed")).toMatchObject({ status: "succeeded" });
      expect(await totals(admin, session)).toEqual({ spend: 131, paid: 1 });
    });

    test("an unspent token is consumed once, for its own arguments and the amount that it had reserved", async () => {
      const altered = { ...calls.unspent, args: { ...calls.unspent.args, amount: 41 } };
      expect(await refusal(consume(host, subject, altered))).toBe("binding_mismatch");
      await expectConsumedOnce(calls.unspent);
      expect(await totals(admin, session)).toEqual({ spend: 131, paid: 1 });
    });

    test("a retry gets the authorization that is still live, and reserves nothing more", async () => {
      const { authorization, request_digest } = calls.retried;
      expect(await calls.retried.authorize()).toMatchObject({
        request_digest,
        authorization: { id: authorization.id, expires_at: authorization.expires_at },
      });
      await expectConsumedOnce(calls.retried);
      expect(await totals(admin, session)).toEqual({ spend: 131, paid: 1 });
    });

    test("an approval is spent once, and a rejection stands", async () => {
      await expectRunsOnce(calls.approved);
      expect(await approver.getChallenge(calls.approved.challenge.id)).toMatchObject({ status: "used" });
      expect(await refusal(calls.rejected.run(vi.fn()))).toBe("rejected_by_approver");
      expect(await totals(admin, session)).toEqual({ spend: 531, paid: 2 });
    });

    test("pending challenges are the same ones, and keep the answers that they had", async () => {
      const { pending, halfApproved } = calls;
      for (const call of [pending, halfApproved]) expect((await call.authorize()).challenge).toEqual(call.challenge);
      await answer(approver, pending.challenge);
      expect(await answer(stored.clients.secondApprover, halfApproved.challenge)).toMatchObject({ status: "approved" });
      await expectRunsOnce(pending);
      await expectRunsOnce(halfApproved);
      expect(await totals(admin, session)).toEqual({ spend: 731, paid: 3 });
    });

    test("a waiting delivery is made under the webhook's secret, and its callback approves the call", async () => {
      const { id, secret, callback_url, announced, undelivered } = stored.webhook;
      const signer = new Webhook(secret);
      const { body, headers } = await vi.waitUntil(
        () => receiver.accepted.find(({ headers }) => headers["webhook-id"] === undelivered.id),
        { timeout: 45_000 },
      );
      const { type, data } = signer.verify(body, headers);
      expect([type, data.id, data.arguments.amount]).toEqual(["challenge.opened", announced.challenge.id, 800]);

      const response = { challenge_id: data.id, digest: data.digest, verdict: "approve", approver: { id: subject } };
      const [now, callback] = [new Date(), JSON.stringify({ type: "challenge.response", data: response })];
      const signed = {
        "webhook-id": "msg_1",
        "webhook-timestamp": `${Math.floor(now / 1000)}`,
        "webhook-signature": signer.sign("msg_1", now, callback),
      };
      expect((await fetch(callback_url, { method: "POST", headers: signed, body: callback })).status).toBe(200);
      await expectRunsOnce(announced);
      await eventually(async () =>
        expect((await admin.listDeliveries(id)).items).toContainEqual(
          expect.objectContaining({ id: undelivered.id, status: "delivered" }),
        ),
      );
      await admin.deleteWebhook(id);
    });

    test("a budget stops at its cap to the cent, and a keyed counter knows its keys", async () => {
      expect(await totals(admin, session)).toEqual({ spend: 1531, paid: 4 });
      const dryRun = async (to, amount) => verdict(await session.evaluate("payments.transfer", { to, amount }));
      expect(await dryRun("new", 469)).toBe("confirm: confirmation_required(large)");
      expect(await dryRun("new", 469.01)).toBe("deny: denied_by_rule(cap)");
      expect(await dryRun("succeeded", 1)).toBe("deny: denied_by_rule(once)");
    });

    test("a grant has the one use that was left, and the tenant's grant and a deny grant hold", async () => {
      await expectRunsOnce(callOf(session, "last-use", 500, "payments.refund"));
      expect(await callOf(session, "no-use", 500, "payments.refund").authorize()).toMatchObject({ outcome: "confirm" });
      await expectRunsOnce(callOf(session, "payout", 500, "payments.payout"));
      await admin.revoke(stored.tenantGrant.id);
      expect(verdict(await session.authorize("payments.balance", {}))).toBe("deny: denied_by_grant");
    });

    test("a delegation keeps its scope and its unspent call, and what was ended or denied stays so", async () => {
      const { delegation, revokedDelegation, closedSession, weakSession } = stored.sessions;
      const decide = async ({ token }, tool?) => {
        const agent = new builds.release.client.Session({ url: server.url, token });
        return verdict(await callOf(agent, "other", 1, tool).authorize());
      };
      await expectConsumedOnce(calls.delegated);
      expect(await decide(delegation, "payments.refund")).toBe("deny: outside_scope");
      expect(await decide(revokedDelegation)).toBe("deny: session_ended");
      expect(await decide(closedSession)).toBe("deny: session_ended");
      expect(await decide(weakSession)).toBe("deny: denied_by_rule(weak-sign-in)");
      expect(await refusal(stored.clients.as(stored.revokedKey.key).listLogs())).toBe("unauthenticated");
    });

    test("the hook finds the other build's notes, and reports the running call", async () => {
      const { hook } = stored;
      await runHook(builds[to], hook, "PostToolUse");
      const again = await runHook(builds[to], hook, "PreToolUse");
      expect(again.hookSpecificOutput.permissionDecisionReason).toContain("already_consumed");
      await eventually(async () =>
        expect((await hook.auditor.listEvents({ type: "call.outcome" })).items).toMatchObject([
          { outcome: "succeeded" },
        ]),
      );
    });

    test("either build's authorization gives its budget back as it expires, in a log that both verify", async () => {
      const { host, auditor, session, expiring } = stored.brief;
      const since = await auditor.getCheckpoint();
      const later = await callOf(session, "expiring-later", 60).decided();
      await vi.waitUntil(() => Date.now() > Date.parse(later.authorization.expires_at), { timeout: 5000 });
      for (const call of [expiring, later]) expect(await refusal(consume(host, subject, call))).toBe("expired");

      const { receipt } = await callOf(session, "in-time", 7).authorize({ consume: true });
      expect(await totals(auditor, session)).toEqual({ spend: 7, paid: 0 });
      await eventually(() => auditor.getProof(receipt.audit));
      await expectVerified(auditor, { keys: (await auditor.getAuditKey()).key, since }, 1);
    });

    test("a freeze stops calls until it is lifted", async () => {
      const [early, idle] = [await callOf(session, "early", 2).decided(), await callOf(session, "idle", 4).decided()];
      const late = callOf(session, "late", 3);
      await admin.setFrozen(true);
      expect(verdict(await late.authorize())).toBe("deny: frozen");
      expect(await refusal(consume(host, subject, early))).toBe("revoked");
      await admin.setFrozen(false);
      for (const call of [early, idle, late]) await expectRunsOnce(call);
      expect(await totals(admin, session)).toEqual({ spend: 1540, paid: 7 });
    });

    test("the log has each consumption, and both verifiers accept it against the kept checkpoints", async () => {
      await eventually(async () => {
        const { items } = await auditor.listEvents({ type: "authorization.consumed" });
        const hashes = (links) => links.map(({ hash }) => hash).sort();
        expect(hashes(items)).toEqual(hashes(receipts.map(({ audit }) => audit)));
        expect((await auditor.listEvents({ type: "tenant.unfrozen" })).items).toHaveLength(legs.length);
      });
      await expectVerified(auditor, { keys: legs[0].kept.keys, since: checkpoints }, receipts.length);
    });

    test("a query finds what either build has indexed", async () => {
      const { items: all } = await auditor.listEvents({ limit: 1000 });
      for (const query of [{ tool: "payments.refund" }, { outcome: "allow" }, { type: "call.outcome" }, { subject }]) {
        const [[field, value]] = Object.entries(query);
        const { items } = await auditor.listEvents({ ...query, order: "desc", limit: 1000 });
        const expected = all.filter((event) => event[field] === value);
        expect(expected.length).toBeGreaterThan(0);
        expect(items.filter(({ index }) => index <= all.at(-1).index).reverse()).toEqual(expected);
      }
    });
  });

  test("after the rollback, a ledger that both builds wrote holds all that either did", async () => {
    const [{ clients, sessions, calls }] = legs;
    expect(await totals(clients.admin, sessions.session)).toEqual({ spend: 1540, paid: 7 });
    const { rejected, ...spent } = calls;
    for (const call of Object.values(spent)) expect(await refusal(call.run(vi.fn()))).toBe("already_consumed");
    expect(await refusal(rejected.run(vi.fn()))).toBe("rejected_by_approver");
    await callOf(sessions.session, "after-both", 4).run(() => {});
    await sessions.session.flush();
    expect(await totals(clients.admin, sessions.session)).toEqual({ spend: 1544, paid: 8 });
  });
});
