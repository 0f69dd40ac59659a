import { encode as base64url } from "jose/base64url";
import { describe, expect, test, vi } from "vitest";
import { verifyExport } from "../../src/audit/index.ts";
import { editDigest, statementBytes } from "../../src/core/approval/statement.ts";
import { newAuthenticator } from "../authenticator.ts";
import { payments, transfer } from "../fixtures.ts";
import { advance, MINUTE, newTenant, ok, refusalOf, restoreAfterEach } from "./harness.ts";
import { ORIGIN, trusted } from "./people.ts";

restoreAfterEach();

async function company(approval = {}) {
  const rule = {
    id: "signed",
    effect: "confirm",
    tools: ["payments.transfer"],
    approval: { signed: true, ...approval },
  };
  const tenant = await newTenant(payments({ rules: [rule] }));
  const idp = await trusted(tenant);
  const session = await tenant.open();
  const signIn = async (sub, auth_time = Math.floor(Date.now() / 1000)) =>
    (await idp.login("approver", { sub, auth_time })).credential;
  const enrol = (credential, enrolment) => tenant.send("POST", "/v1/passkeys", credential, enrolment);

  async function person(sub, algorithm?) {
    const [credential, device] = [await signIn(sub), await newAuthenticator(ORIGIN, algorithm)];
    const passkey = await ok(enrol(credential, device.enrolment));
    const answer = async (challenge, { signed = {}, ...more } = {}) => {
      const assertion = await device.sign({ ...statementOf(challenge), ...signed });
      return tenant.answer(challenge, "approve", { passkey: assertion, ...more }, credential);
    };
    return { credential, device, passkey, answer };
  }
  const ask = async (amount = 5) => session.challenge((await session.authorize(transfer(amount))).challenge);
  return { tenant, idp, session, signIn, enrol, person, ask };
}

const statementOf = ({ tenant, id, digest }) => ({ tenant, challenge: id, digest, verdict: "approve" });

async function verified(tenant) {
  await tenant.events();
  const [{ text }, { key }] = [await tenant.audit("export"), await ok(tenant.audit("key"))];
  return verifyExport([new TextEncoder().encode(text)], { keys: key });
}

test.each(["ES256", "EdDSA", "RS256"])("a passkey of %s approves, and the log verifies offline", async (algorithm) => {
  const { tenant, session, person, ask } = await company();
  const grace = await person("grace", algorithm);
  const challenge = await ask();
  await vi.waitFor(
    async () => expect((await ok(tenant.send("GET", "/v1/challenges", grace.credential))).items).toHaveLength(1),
    { timeout: 30_000 },
  );
  expect(await refusalOf(tenant.answer(challenge, "approve", {}, grace.credential))).toBe("422 signature_required");
  expect((await ok(grace.answer(challenge))).status).toBe("approved");
  expect((await session.authorize(transfer(5))).outcome).toBe("allow");

  const { public_key } = grace.passkey;
  expect(await verified(tenant)).toMatchObject({
    ok: true,
    signers: [{ approver: "grace", public_key, signatures: 1, registered: true }],
  });
  expect(await tenant.events("type=passkey.enrolled")).toMatchObject([{ approver: "grace", public_key }]);
});

test("a signature is good for no other call, origin or person", async () => {
  const { tenant, person, ask } = await company();
  const [grace, alan] = [await person("grace"), await person("alan")];
  const [first, second] = [await ask(5), await ask(5000)];
  const send = async (assertion, key = grace.credential) =>
    refusalOf(tenant.answer(second, "approve", { passkey: await assertion }, key));
  expect([
    await send(grace.device.sign(statementOf(first))),
    await send(grace.device.sign(statementOf(second), { origin: "https://other.test", site: "other.test" })),
    await send(alan.device.sign(statementOf(second))),
  ]).toEqual(Array(3).fill("422 invalid_signature"));
  expect(await send(grace.device.sign(statementOf(second)), tenant.keys.approver)).toBe("403 forbidden");
});

test("one person counts once, with two passkeys and a signing key", async () => {
  const { tenant, person, ask } = await company({ count: 2 });
  const [phone, laptop] = [await person("grace"), await person("grace", "EdDSA")];
  const pair = await crypto.subtle.generateKey("Ed25519", true, ["sign"]);
  const public_key = base64url(new Uint8Array(await crypto.subtle.exportKey("raw", pair.publicKey)));
  const challenge = await ask();
  const signature = base64url(
    new Uint8Array(await crypto.subtle.sign("Ed25519", pair.privateKey, statementBytes(statementOf(challenge)))),
  );
  const withKey = async (principal) => {
    const { key } = await tenant.newKey({ roles: ["approver"], principal, public_key });
    return (await ok(tenant.answer(challenge, "approve", { signature }, key))).requirements[0].have;
  };
  await ok(phone.answer(challenge));
  await ok(laptop.answer(challenge));
  expect([await withKey("grace"), await withKey("alan")]).toEqual([1, 2]);
});

test("a passkey signs an edit, and no other arguments", async () => {
  const { tenant, session, person, ask } = await company({ editable: ["/amount"] });
  const grace = await person("grace");
  const challenge = await ask(900);
  const lowered = (amount) => ({ ...challenge.arguments, amount });
  const signed = { edit: editDigest(challenge.nonce, lowered(300)) };
  expect(await refusalOf(grace.answer(challenge, { signed, arguments: lowered(800) }))).toBe("422 invalid_signature");
  await ok(grace.answer(challenge, { signed, arguments: lowered(300) }));
  expect((await session.authorize(transfer(300))).outcome).toBe("allow");
  expect(await verified(tenant)).toMatchObject({ ok: true, signers: [{ signatures: 1 }] });
});

describe("enrolling", () => {
  test("needs a sign-in that the provider has just checked", async () => {
    const { tenant, idp, signIn, enrol } = await company();
    const { enrolment } = await newAuthenticator(ORIGIN);
    const [old, unsaid, fresh] = [
      await signIn("grace", Math.floor(Date.now() / 1000) - 3600),
      (await idp.login("approver", { sub: "grace" })).credential,
      await signIn("grace"),
    ];
    for (const credential of [old, unsaid, tenant.keys.approver])
      expect(await refusalOf(enrol(credential, enrolment))).toBe("403 forbidden");
    advance(6 * MINUTE);
    expect(await refusalOf(enrol(fresh, enrolment))).toBe("403 forbidden");
  });

  test("refuses a key that is weak, of another kind, or somebody's already", async () => {
    const { person, signIn, enrol } = await company();
    const { device } = await person("grace");
    const weak = await newAuthenticator(ORIGIN, "RS256", { modulusLength: 1024 });
    const smallOrder = { algorithm: "EdDSA", public_key: `MCowBQYDK2VwAyEAAQ${"A".repeat(41)}` };
    const alan = await signIn("alan");
    for (const change of [{}, weak.enrolment, { algorithm: "EdDSA" }, smallOrder, { public_key: "A" }])
      expect(await refusalOf(enrol(alan, { ...device.enrolment, ...change }))).toBe("400 invalid_request");
  });

  test("stops at sixteen for one person", async () => {
    const { signIn, enrol } = await company();
    const grace = await signIn("grace");
    const add = async () => refusalOf(enrol(grace, (await newAuthenticator(ORIGIN)).enrolment));
    for (let n = 0; n < 16; n++) expect(await add()).toBe("201");
    expect(await add()).toBe("429 too_many");
  });
});

test("only its owner and an admin see or remove a passkey, which then signs nothing", async () => {
  const { tenant, person, ask } = await company();
  const [grace, alan] = [await person("grace"), await person("alan")];
  const { send, keys } = tenant;
  expect((await ok(send("GET", "/v1/passkeys", grace.credential))).items).toEqual([grace.passkey]);
  expect((await ok(send("GET", "/v1/passkeys?subject=grace", keys.admin))).items).toEqual([grace.passkey]);
  expect(await refusalOf(send("GET", "/v1/passkeys?subject=grace", alan.credential))).toBe("403 forbidden");
  expect(await refusalOf(send("DELETE", `/v1/passkeys/${grace.passkey.id}`, alan.credential))).toBe("404 not_found");

  await ok(send("DELETE", `/v1/passkeys/${grace.passkey.id}`, keys.admin));
  await ok(send("DELETE", `/v1/passkeys/${alan.passkey.id}`, alan.credential));
  expect(await refusalOf(grace.answer(await ask()))).toBe("422 invalid_signature");
  expect((await tenant.events("type=passkey.removed")).map(({ approver }) => approver)).toEqual(["grace", "alan"]);
});
