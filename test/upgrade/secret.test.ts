/** The master secret of a folder that a release wrote is rotated, with nothing in between. */
import { expect, onTestFinished, test } from "vitest";
import { eventually, runCli, Server, temporaryFolder } from "../e2e/server.ts";
import { EVERYTHING, payments } from "../fixtures.ts";
import { RELEASED_COMMITS, releasedCheckout } from "../released.ts";
import { REPOSITORY } from "../repository.ts";
import { loadBuild } from "./builds.ts";

const TOOL = "payments.transfer";

test.each(RELEASED_COMMITS)("release %s verifies the log afterwards, and serves no empty ledger", async (commit) => {
  const [release, today] = [await loadBuild(releasedCheckout(commit)), await loadBuild(REPOSITORY)];
  const server = await Server.start({ cli: release.cli, data: temporaryFolder() });
  onTestFinished(() => server.kill());
  await server.as("admin").publish(payments());
  const logged = (type) =>
    eventually(async () => expect((await server.as("auditor").listEvents({ type })).items).not.toEqual([]));
  const outcome = async (id) => {
    const session = await server.as("host", { retries: 0 }).openSession({ subject: { id }, intent: EVERYTHING });
    return (await session.authorize(TOOL, { to: "acct_1", amount: 1 })).outcome;
  };
  await server.as("approver").deny(TOOL, { lifetime: "permanent", subject: "ada" });
  await logged("standing_grant.created");
  const since = await server.as("auditor").getCheckpoint();

  await server.stop();
  const { items } = JSON.parse((await runCli(["secret", "rotate", "--json", "--data", server.data])).stdout);
  await server.restart(today.cli);
  expect([await outcome("ada"), await outcome("bob")]).toEqual(["deny", "allow"]);
  await logged("key.rotated");
  const report = await release.audit.verifyExport(await server.as("auditor").exportLog(), {
    keys: items[0].verifier_key,
    since,
  });
  expect(report).toMatchObject({ ok: true, logs: [{ since: expect.any(Number) }] });

  await server.restart(release.cli);
  await expect(outcome("ada")).rejects.toMatchObject({ status: 503 });
  await server.restart(today.cli);
  expect(await outcome("ada")).toBe("deny");
});
