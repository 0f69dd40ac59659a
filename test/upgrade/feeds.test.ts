/** A rollback to a version that knows no feeds and no alerts. */
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { CLI, Server } from "../e2e/server.ts";
import { EVERYTHING } from "../fixtures.ts";
import { RELEASED_COMMITS, releasedCheckout } from "../released.ts";
import { loadBuild } from "./builds.ts";
import { startReceiver } from "./receiver.ts";

const eventually = (read) => expect.poll(read, { timeout: 100_000, interval: 50 });

test.for(RELEASED_COMMITS)(
  "%s sends them no challenge, and a feed then makes up for its time",
  { timeout: 300_000 },
  async (commit) => {
    const checkout = releasedCheckout(commit);
    const { cli } = await loadBuild(checkout);
    const server = await Server.start({ config: join(checkout, "examples/starter/countersign.yaml") });
    const [later, challenges] = [await startReceiver(), await startReceiver()];
    onTestFinished(async () => {
      await server.stop();
      for (const receiver of [later, challenges]) receiver.close();
    });
    for (const receiver of [later, challenges]) receiver.accept();
    const admin = server.as("admin");
    await admin.createWebhook({ kind: "otlp", url: later.url });
    await admin.createWebhook({ kind: "slack", url: later.url, events: ["alert"] });
    await admin.createWebhook({ kind: "standard", url: challenges.url });
    const fed = () => later.accepted.map(({ body }) => body).join();
    await eventually(fed).toContain("webhook.created");

    await server.restart(cli);
    const session = await server.as("host").openSession({ subject: { id: "ada" }, intent: EVERYTHING });
    await session.authorize("payments.transfer", { to: "acct_1", amount: 500 });
    await eventually(() => challenges.accepted).toHaveLength(1);
    for (const { id } of (await admin.listWebhooks()).items.slice(0, 2))
      expect((await admin.listDeliveries(id)).items).toEqual([]);

    await server.restart(CLI);
    await admin.createKey({ name: "after", roles: ["auditor"] });
    await eventually(fed).toContain("countersign.challenge.opened");
    expect(fed()).not.toContain("acct_1");
  },
);
