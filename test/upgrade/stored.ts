/** Fills a data folder with one of each thing that a user can have stored, through a released client. */
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { expect } from "vitest";
import { parse } from "yaml";
import { eventually, spawnCli } from "../e2e/server.ts";
import { EVERYTHING } from "../fixtures.ts";

export const POLICY_FILE = fileURLToPath(new URL("policy.yaml", import.meta.url));

const readYaml = (file) => parse(readFileSync(file, "utf8"), { merge: true });

/** One call, with the steps of its life. Its name is both its call id and its payee. */
export function callOf(session, name, amount, tool = "payments.transfer") {
  const args = { to: name, amount, memo: "secret" };
  return {
    tool,
    args,
    authorize: (options?) => session.authorize(tool, args, { callId: name, ...options }),
    run: (execute) => session.run(tool, args, { callId: name, wait: 0 }, execute),
    /** Authorizes it, and keeps the decision beside it. */
    async decided(options?) {
      return { ...this, ...(await this.authorize(options)) };
    },
  };
}

export const consume = (executor, subject, { tool, args, authorization }) =>
  executor.consume({ token: authorization.token, subject, tool, arguments: args });

export async function answer(approver, { id }, verdict = "approve") {
  return approver.respond(id, { verdict, digest: (await approver.getChallenge(id)).digest });
}

/** Runs one build's hook on an event of Claude Code, and returns its answer. */
export async function runHook({ cli }, { env, event }, hook_event_name) {
  const child = spawnCli(["hook", "claude-code", "--wait", "0"], { cli, env });
  child.stdin.end(JSON.stringify({ ...event, hook_event_name }));
  const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  expect({ code: child.exitCode, stderr }).toEqual({ code: 0, stderr: "" });
  return JSON.parse(stdout);
}

async function newTenant(root, as, id, configuration) {
  const admin = as((await root.createTenant({ id })).admin_key);
  await admin.publish(configuration);
  const { key } = await admin.createKey({ name: "host", roles: ["host", "executor"] });
  const auditor = as((await admin.createKey({ name: "auditor", roles: ["auditor"] })).key);
  return { key, host: as(key), auditor };
}

/** Whether any audit log's files hold a receipt's event. */
function isLogged({ data }, receipt) {
  return readdirSync(data, { recursive: true })
    .filter((path) => /AuditLog.*\.sqlite(-wal)?$/.test(path))
    .some((path) => readFileSync(join(data, path)).includes(receipt.id));
}

/**
 * Stores it all for `subject`, and ends the server with `kill -9`. `release` gives the client and the hook's policy, and
 * `writer` is the build that the server runs. The subject's `spend` is then 10 + 20 + 40 + 80 + 1 = 151.
 */
export async function store({ server, release, writer, subject, receiver, hookFolder }) {
  const as = (key) => new release.client.Countersign({ url: server.url, key });
  const { root_key, keys } = server.credentials;
  const [root, admin, host, approver, auditor] = [root_key, keys.admin, keys.host, keys.approver, keys.auditor].map(as);
  const open = (claims?) =>
    host.openSession({ subject: { id: subject }, intent: EVERYTHING, assurance: "high", ...claims });

  const session = await open({ external_id: "chat" });
  await session.reportInfluence({ kind: "retrieval", labels: ["untrusted"] });
  const decided = (name, amount, tool?) => callOf(session, name, amount, tool).decided();
  const consumed = (name, amount) => callOf(session, name, amount).decided({ consume: true });

  const succeeded = await consumed("succeeded", 10);
  await host.reportOutcome({ receipt: succeeded.receipt.id, status: "succeeded" });
  const failed = await consumed("failed", 5);
  await host.reportOutcome({ receipt: failed.receipt.id, status: "failed" });
  const running = await decided("running", 20);
  running.receipt = await consume(host, subject, running);
  const [unspent, retried] = [await decided("unspent", 40), await decided("retried", 80)];

  const [pending, approved, rejected, halfApproved] = [
    await decided("pending", 200),
    await decided("approved", 400),
    await decided("rejected", 300),
    await decided("half-approved", 1, "payments.wire"),
  ];
  await answer(approver, approved.challenge);
  await answer(approver, rejected.challenge, "reject");
  await answer(approver, halfApproved.challenge);
  const secondApprover = as((await admin.createKey({ name: "lin", roles: ["approver"], principal: "lin" })).key);

  await approver.grant("payments.refund", { lifetime: "session", session_id: session.id, uses: 2 });
  const granted = await callOf(session, "granted", 500, "payments.refund").decided({ consume: true });
  await admin.deny("payments.balance", { lifetime: "permanent", subject });
  const tenantGrant = await admin.grant("payments.payout", { lifetime: "permanent" });

  const transfers = { ...EVERYTHING, tools: ["payments.transfer"] };
  const [delegation, revokedDelegation] = [await session.delegate(transfers), await session.delegate(transfers)];
  const delegated = await callOf(session.actingAs(delegation), "delegated", 1).decided();
  await session.revokeDelegation(revokedDelegation.id);

  const [weakSession, closedSession] = [await open({ assurance: "low" }), await open()];
  await closedSession.close();
  const revokedKey = await admin.createKey({ name: "old", roles: ["auditor"] });
  await admin.revokeKey(revokedKey.id);

  const hookPolicy = readYaml(join(release.checkout, "examples/claude-code/countersign.yaml"));
  const hookTenant = await newTenant(root, as, `hook-${subject}`, hookPolicy);
  const hook = {
    ...hookTenant,
    env: { COUNTERSIGN_URL: server.url, COUNTERSIGN_KEY: hookTenant.key, XDG_STATE_HOME: join(hookFolder, "state") },
    event: {
      session_id: subject,
      cwd: join(hookFolder, "project"),
      tool_name: "Read",
      tool_input: { file_path: "a.ts" },
      tool_use_id: "toolu_1",
    },
  };
  hook.env.CLAUDE_PROJECT_DIR = hook.event.cwd;
  expect(await runHook(writer, hook, "PreToolUse")).toEqual({});

  const briefPolicy = readYaml(POLICY_FILE);
  briefPolicy.policy.authorization_ttl = "1s";
  const brief = await newTenant(root, as, `brief-${subject}`, briefPolicy);
  brief.session = await brief.host.openSession({ subject: { id: subject }, intent: EVERYTHING, assurance: "high" });

  await eventually(() => auditor.getProof(granted.receipt.audit));
  const kept = { keys: (await auditor.getAuditKey()).key, since: await auditor.getCheckpoint() };
  await admin.rotateSigningKey();

  const webhook = await admin.createWebhook({ kind: "standard", url: receiver.url });
  const announced = await decided("announced", 800);
  const undelivered = await eventually(async () => {
    const delivery = (await admin.listDeliveries(webhook.id)).items.find(
      ({ challenge_id }) => challenge_id === announced.challenge.id,
    );
    expect(delivery).toMatchObject({ status: "pending", last_attempt: { status: 500 } });
    return delivery;
  });

  /** All that can be read back, and that no passing second changes. */
  const read = async () => ({
    tenants: await root.listTenants(),
    releases: await admin.listReleases(),
    registry: await admin.getRegistry(),
    policy: await admin.getPolicy(),
    keys: await admin.listKeys(),
    webhooks: await admin.listWebhooks(),
    grants: await admin.listGrants(),
    auditKey: await auditor.getAuditKey(),
    session: await session.state(),
    overview: await admin.getSessionOverview(session.id),
    inbox: await secondApprover.listChallenges(),
    challenges: await Promise.all(
      [pending, approved, rejected, halfApproved].map(({ challenge }) => approver.getChallenge(challenge.id)),
    ),
  });
  const before = await read();

  // Events wait in an outbox for two seconds. If the machine stalls for that long before the kill, try again.
  const bystander = await open({ subject: { id: `${subject}-bystander` } });
  const bystanderReceipts = [];
  brief.expiring = await callOf(brief.session, "expiring", 50).decided();
  do {
    if (bystanderReceipts.length > 0) await server.restart();
    bystanderReceipts.push(await bystander.assertAllowed("payments.balance", {}));
    await server.kill();
  } while (isLogged(server, bystanderReceipts.at(-1)));
  expect(isLogged(server, granted.receipt)).toBe(true);

  return {
    clients: { as, admin, host, approver, secondApprover, auditor },
    sessions: { open, session, weakSession, closedSession, delegation, revokedDelegation },
    calls: { succeeded, failed, running, unspent, retried, delegated, pending, approved, rejected, halfApproved },
    webhook: { ...webhook, announced, undelivered },
    receipts: [succeeded.receipt, failed.receipt, running.receipt, granted.receipt, ...bystanderReceipts],
    inOutbox: bystanderReceipts.at(-1),
    tenantGrant,
    revokedKey,
    hook,
    brief,
    kept,
    read,
    before,
  };
}
