import { runInDurableObject } from "cloudflare:test";
import { ed25519 } from "@noble/curves/ed25519.js";
import { base64url } from "jose";
import * as v from "valibot";
import { beforeEach, describe, expect, test } from "vitest";
import { AuditEvent } from "../../schemas/audit.ts";
import { verifyExport } from "../../src/audit/index.ts";
import { statementBytes } from "../../src/core/approval/statement.ts";
import { balance, payments, transfer } from "../fixtures.ts";
import { advance, drain, MINUTE, newTenant, ok, restoreAfterEach } from "./harness.ts";
import { bookmark, quietly, sealing } from "./logs.ts";

restoreAfterEach();
beforeEach(() => void quietly());

/** A tenant with a session, whose log has all that has happened so far. */
async function started(configuration?) {
  const tenant = await newTenant(configuration);
  const session = await tenant.open();
  await tenant.events();
  return { tenant, session };
}

/** The report on the tenant's export, which must have no fault. */
async function verified(tenant, options = {}) {
  await tenant.events();
  const { key } = await ok(tenant.audit("key"));
  const { text } = await tenant.audit(options.log ? `export?log=${options.log}` : "export");
  const report = await verifyExport([new TextEncoder().encode(text)], { keys: key, ...options });
  expect(report.faults).toEqual([]);
  for (const line of text.split("\n").filter((line) => line.startsWith('{"index"'))) {
    const { index: _index, hash: _hash, ...event } = JSON.parse(line);
    v.assert(AuditEvent, event);
  }
  return report;
}

/** Gives Alan an API key, and returns his way to sign a yes with it. */
async function signer(tenant, fields = {}, { secretKey, publicKey } = ed25519.keygen()) {
  const public_key = base64url.encode(publicKey);
  const { key } = await tenant.newKey({ roles: ["approver"], principal: "alan", public_key, ...fields });
  return async ({ id }) => {
    const { digest } = await ok(tenant.send("GET", `/v1/challenges/${id}`, tenant.keys.host));
    const statement = statementBytes({ tenant: tenant.id, challenge: id, digest, verdict: "approve" });
    const signature = base64url.encode(ed25519.sign(statement, secretKey));
    return ok(tenant.answer({ id }, "approve", { signature }, key));
  };
}

test("a sealed log verifies with its successor, and each alone", async () => {
  const { tenant, session } = await started();
  const approve = await signer(tenant);
  await tenant.events();
  const [allowed, { challenge }] = await session.batch([balance(), transfer(500)]);
  await sealing(() => tenant.events());
  await ok(session.consume(allowed, balance()));
  await approve(challenge);
  await tenant.events();
  const since = (await tenant.audit("checkpoint?log=0.0")).text + (await tenant.audit("checkpoint?log=0.1")).text;

  expect(await verified(tenant, { since })).toMatchObject({
    logs: [{ sealed: true }, { sealed: false }],
    signers: [{ approver: "alan", signatures: 1, registered: true }],
    unchecked: { consumptions: 0, challenges: 0, since: [] },
  });
  expect((await verified(tenant, { log: "0.0", since })).consumptions).toBe(0);
  expect((await verified(tenant, { log: "0.1", since })).unchecked).toMatchObject({ consumptions: 1, challenges: 1 });
});

describe("a ledger's restore is reported once", () => {
  test.each([
    ["in one log", (work) => work()],
    ["across a seal", sealing],
  ])("when it takes the same signed answer again %s", async (_, around) => {
    const { tenant, session } = await started();
    const approve = await signer(tenant);
    const { challenge } = await session.authorize(transfer(500));
    const restore = await bookmark(session.ledger);
    await approve(challenge);
    await around(() => tenant.events());
    await restore();
    await approve(challenge);

    expect(await verified(tenant)).toMatchObject({ forks: { count: 1 }, signers: [{ signatures: 2 }] });
  });

  test("when it learns of it before it has written anything new", async () => {
    const { tenant, session } = await started();
    const allowed = await session.authorize(balance());
    const restore = await bookmark(session.ledger);
    const { audit } = await ok(session.consume(allowed, balance()));
    await tenant.events();
    await restore();
    await runInDurableObject(session.ledger(), (ledger) => ledger.alarm());

    expect((await verified(tenant)).forks).toMatchObject({ count: 1, items: [{ chain: audit.chain }] });
  });
});

test("a restored log verifies, though it lost an issue and a challenge's opening", async () => {
  const { tenant, session } = await started();
  const approve = await signer(tenant);
  await tenant.events();
  const restore = await bookmark(tenant.log());
  const [allowed, { challenge }] = await session.batch([balance(), transfer(500)]);
  await drain(session.ledger);
  await restore();
  await ok(session.consume(allowed, balance()));
  await approve(challenge);

  expect(await verified(tenant)).toMatchObject({ forks: { count: 1 }, unchecked: { consumptions: 1, challenges: 1 } });
});

test("a consumption verifies after its ledger's clock stepped forward and back", async () => {
  const { tenant, session } = await started();
  const allowed = await session.authorize(balance());
  advance(11 * MINUTE);
  await session.authorize(transfer(1));
  advance(-11 * MINUTE);
  await ok(session.consume(allowed, balance()));

  expect(await verified(tenant)).toMatchObject({ consumptions: 1, unchecked: { consumptions: 0 } });
});

test("one signature that met two requirements through two API keys verifies, and counts once", async () => {
  const groups = ["finance", "security"];
  const rules = groups.map((id) => ({
    id,
    effect: "confirm",
    tools: ["payments.balance"],
    approval: { from: { groups: [id] } },
  }));
  const { tenant, session } = await started(payments({ rules }));
  const { challenge } = await session.authorize(balance());
  const pair = ed25519.keygen();
  for (const group of groups) await (await signer(tenant, { groups: [group] }, pair))(challenge);

  expect((await session.challenge(challenge)).status).toBe("approved");
  expect((await verified(tenant)).signers).toMatchObject([{ signatures: 1 }]);
});
