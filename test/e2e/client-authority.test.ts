import { expect, onTestFinished, test } from "vitest";
import { Session } from "../../src/client/index.ts";
import { EVERYTHING, payments, tool } from "../fixtures.ts";
import { Server } from "./server.ts";

test("the client delegates, nests calls, names a directory and makes dry runs", async () => {
  const server = await Server.start();
  onTestFinished(() => server.stop());
  const file = tool("payments.export", { path: { type: "string" } }, { resources: [{ kind: "path", from: "/path" }] });
  await server.as("admin").publish(payments({ tools: [file] }));
  const session = await server.as("host").openSession({ subject: { id: "ada" }, intent: EVERYTHING });
  const transfer = { to: "acct_1", amount: 500 };

  expect((await session.evaluate("payments.transfer", transfer)).rules).toContainEqual(
    expect.objectContaining({ id: "large", value: true }),
  );

  const inner = await session.run("payments.balance", {}, {}, async (_, { id: parent }) => {
    await expect(session.run("payments.transfer", transfer, { parent }, () => {})).rejects.toMatchObject({
      code: "capability_escalation",
    });
    return session.run(file.name, { path: "a.csv" }, { parent, cwd: "/srv" }, (_, receipt) => receipt.resources);
  });
  expect(inner).toEqual([{ kind: "path", value: "/srv/a.csv" }]);

  const delegation = await session.delegate({ ...EVERYTHING, capabilities: ["data.read"] });
  const agent = new Session({ url: server.url, token: delegation.token });
  expect((await agent.authorize("payments.transfer", transfer)).reasons[0].code).toBe("outside_scope");
  expect(await session.actingAs(delegation).run("payments.balance", {}, { facts: {} }, () => "ran")).toBe("ran");
  await session.revokeDelegation(delegation.id);
  expect((await agent.authorize("payments.balance", {})).reasons[0].code).toBe("session_ended");
});
