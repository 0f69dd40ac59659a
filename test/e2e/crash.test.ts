import { expect, onTestFinished, test } from "vitest";
import { EVERYTHING, payments, transfer } from "../fixtures.ts";
import { Server } from "./server.ts";

test("after kill -9, what was spent is spent, what was pending is pending, and the log has it all", async () => {
  const server = await Server.start();
  onTestFinished(() => server.stop());
  await server.as("admin").publish(payments());
  const host = server.as("host");
  const session = await host.openSession({ subject: { id: "ada" }, intent: EVERYTHING });
  const { tool } = transfer(1);
  const authorize = (amount, options?) => session.authorize(tool, transfer(amount).arguments, options);
  const consume = ({ authorization }, amount) =>
    host.consume({ token: authorization.token, subject: "ada", ...transfer(amount) });

  const [spent, unspent, pending, approved] = [
    await authorize(1),
    await authorize(2),
    await authorize(500),
    await authorize(501),
  ];
  await server.answer(approved.challenge.id, "approve");
  const receipt = await consume(spent, 1);

  await server.restart();

  await expect(consume(spent, 1)).rejects.toMatchObject({ code: "already_consumed" });
  expect((await consume(unspent, 2)).authorization_id).toBe(unspent.authorization.id);
  expect((await authorize(500)).challenge).toEqual(pending.challenge);
  expect((await authorize(501)).outcome).toBe("allow");

  const consumptions = async () => (await server.as("auditor").listEvents({ type: "authorization.consumed" })).items;
  await expect
    .poll(consumptions, { timeout: 30_000 })
    .toMatchObject([receipt.audit, { authorization_id: unspent.authorization.id }]);
});
