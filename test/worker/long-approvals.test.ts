import { runDurableObjectAlarm } from "cloudflare:test";
import { describe, expect, test } from "vitest";
import { balance, EVERYTHING, payments, transfer } from "../fixtures.ts";
import { advance, HOUR, newTenant, ok, restoreAfterEach, verdict } from "./harness.ts";

restoreAfterEach();

const asking = (ttl, tools = ["payments.transfer"]) =>
  payments({ rules: [{ id: "ask", effect: "confirm", tools, approval: { ttl } }] });
const call = transfer(5, { consume: true, call_id: "one" });
const hoursLeft = ({ expires_at }) => Math.round((Date.parse(expires_at) - Date.now()) / HOUR);

describe("an approval with a ttl of a day", () => {
  test("keeps open a session that has no ttl, and runs once with the host's next token", async () => {
    const tenant = await newTenant(asking("24h"));
    const session = await tenant.open({ external_id: "chat" });
    advance(7 * HOUR);
    const asked = await session.authorize(call);
    expect([verdict(asked), hoursLeft(asked.challenge)]).toEqual(["confirm: confirmation_required(ask)", 24]);

    advance(23 * HOUR);
    await runDurableObjectAlarm(session.ledger());
    await ok(tenant.answer(asked.challenge));
    // The agent's own token has gained nothing.
    expect(verdict((await session.propose(balance())).body)).toBe("deny: session_ended");
    const resumed = await tenant.open({ external_id: "chat" });
    expect([resumed.id, (await resumed.authorize(call)).outcome]).toEqual([session.id, "allow"]);

    advance(2 * HOUR);
    expect((await session.read()).status).toBe("expired");
  });

  test("ends with a session whose host gave a ttl, and the decision says so", async () => {
    const session = await (await newTenant(asking("24h"))).open({ ttl: "8h" });
    const asked = await session.authorize(call);
    expect([hoursLeft(asked.challenge), asked.reasons.at(-1).code]).toEqual([8, "ttl_shortened"]);
    expect(hoursLeft(await session.read())).toBe(8);
  });

  test("ends with a delegation, which cannot keep its session open", async () => {
    const session = await (await newTenant(asking("24h"))).open();
    const asked = await (await session.delegate(EVERYTHING, { ttl: "1h" })).authorize(call);
    expect([hoursLeft(asked.challenge), asked.reasons.at(-1).code]).toEqual([1, "ttl_shortened"]);
    expect(hoursLeft(await session.read())).toBe(8);
  });
});

test("a challenge of the default length keeps no session open", async () => {
  const session = await (await newTenant(asking(undefined))).open();
  advance(8 * HOUR - 60_000);
  const asked = await session.authorize(call);
  expect([verdict(asked), asked.challenge.expires_at]).toEqual([
    "confirm: confirmation_required(ask)",
    session.expires_at,
  ]);
});

test("after one tool's description changes, renewing the intent keeps the other tools' approvals", async () => {
  const configuration = asking("24h", ["payments.*"]);
  const tenant = await newTenant(configuration);
  const session = await tenant.open({ intent: { ...EVERYTHING, tools: ["payments.transfer", "payments.balance"] } });
  const [approved, pending] = [await session.authorize(call), await session.authorize(transfer(6))];
  await ok(tenant.answer(approved.challenge));

  configuration.tools.find(({ name }) => name === "payments.balance").description = "Another word.";
  await tenant.publish(configuration);
  expect(await session.decide(balance())).toBe("deny: definition_changed");
  session.token = (await session.renew(session.intent)).token;

  expect((await session.authorize(balance())).outcome).toBe("confirm");
  expect((await session.authorize(call)).outcome).toBe("allow");
  expect((await session.authorize(transfer(6))).challenge.id).toBe(pending.challenge.id);
});
