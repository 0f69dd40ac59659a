import { ed25519 } from "@noble/curves/ed25519.js";
import { base64url } from "jose";
import { describe, expect, test } from "vitest";
import { statementBytes } from "../../src/core/approval/statement.ts";
import { payments, transfer } from "../fixtures.ts";
import { advance, HOUR, newTenant, ok, refusalOf, restoreAfterEach } from "./harness.ts";

restoreAfterEach();

const FINANCE = { count: 2, from: { groups: ["finance"] } };

/** A transfer of 50 waits for `approval` alone, and one of 500 for the rule `large` too. */
async function asked(approval, call = transfer(50), claims = {}) {
  const tenant = await newTenant(
    payments({ rules: [{ id: "rule", effect: "confirm", tools: ["payments.transfer"], approval }] }),
  );
  const session = await tenant.open(claims);
  const decision = await session.authorize(call);
  const { challenge } = decision;
  const { digest } = challenge ? await session.challenge(challenge) : {};

  async function person(principal, groups = ["finance"], secret = ed25519.utils.randomSecretKey()) {
    const { key } = await tenant.newKey({
      roles: ["approver"],
      principal,
      groups,
      public_key: base64url.encode(ed25519.getPublicKey(secret)),
    });
    const sign = (more = {}) =>
      base64url.encode(
        ed25519.sign(
          statementBytes({ tenant: tenant.id, challenge: challenge.id, digest, verdict: "approve", ...more }),
          secret,
        ),
      );
    return {
      secret,
      sign,
      answer: (more = {}, verdict = "approve") => refusalOf(tenant.answer(challenge, verdict, more, key)),
    };
  }
  const progress = async () => {
    const { status, requirements } = await session.challenge(challenge);
    return `${status} ${requirements.map(({ have, need }) => `${have}/${need}`).join(" ")}`;
  };
  return {
    tenant,
    session,
    decision,
    challenge,
    person,
    progress,
    decide: (more = {}) => session.decide({ ...call, ...more }),
  };
}

describe("a quorum", () => {
  test("needs different people of its group, and neither the subject nor an outsider counts", async () => {
    const { person, progress, decide } = await asked(FINANCE);
    expect([await (await person("ada")).answer(), await (await person("eve", ["sales"])).answer()]).toEqual(
      Array(2).fill("403 not_eligible"),
    );
    for (const twice of [await person("alan"), await person("alan")]) expect(await twice.answer()).toBe("200");
    expect(await progress()).toBe("pending 1/2");
    expect(await decide()).toBe("confirm: confirmation_required(rule), quorum_not_met(rule)");
    await (await person("barbara")).answer();
    expect([await progress(), await decide()]).toEqual(["approved 2/2", "allow: approved(rule)"]);
  });

  test("does not count one public key twice", async () => {
    const { person, progress } = await asked(FINANCE);
    const alan = await person("alan");
    await alan.answer();
    expect(await (await person("alias", ["finance"], alan.secret)).answer()).toBe("403 not_eligible");
    expect(await progress()).toBe("pending 1/2");
  });

  test("is ended by one rejection, even from someone who had approved", async () => {
    const { person, progress } = await asked(FINANCE);
    const alan = await person("alan");
    await alan.answer();
    await alan.answer({}, "reject");
    expect([await progress(), await (await person("barbara")).answer()]).toEqual([
      "rejected 1/2",
      "409 challenge_closed",
    ]);
  });

  test("through a relay ignores the groups that the relay was not given", async () => {
    const { tenant, challenge, progress } = await asked(FINANCE);
    const through = async (groups, approver) =>
      refusalOf(
        tenant.answer(challenge, "approve", { approver }, (await tenant.newKey({ roles: ["relay"], groups })).key),
      );
    expect(await through([], { id: "alan", groups: ["finance"] })).toBe("403 not_eligible");
    expect(await through(["finance"], { id: "alan" })).toBe("403 not_eligible");
    for (const id of ["alan", "barbara"]) await through(["finance"], { id, groups: ["staff", "finance"] });
    expect(await progress()).toBe("approved 2/2");
  });

  test("is met by no grant, is not remembered, and denies where nobody can be asked", async () => {
    const { tenant, session, challenge, person, decide } = await asked(FINANCE);
    await ok(tenant.grant({}));
    expect(await decide()).toMatch(/^confirm/);
    expect((await session.challenge(challenge)).offers).toEqual([]);
    expect(await (await person("alan")).answer({ remember: { lifetime: "session" } })).toBe("400 invalid_request");
    expect(await (await asked(FINANCE, transfer(50), { interactive: false })).decide()).toBe(
      "deny: quorum_not_met(rule)",
    );
  });
});

test("a response counts toward each requirement that its sender qualifies for", async () => {
  const { tenant, challenge, person, progress } = await asked(FINANCE, transfer(500));
  await (await person("alan")).answer();
  expect(await progress()).toBe("pending 1/1 1/2");
  expect(await refusalOf(tenant.answer(challenge))).toBe("403 not_eligible");
});

test("from: subject is the subject's alone", async () => {
  const { person, progress } = await asked({ from: "subject" });
  expect([await (await person("alan")).answer(), await (await person("ada")).answer(), await progress()]).toEqual([
    "403 not_eligible",
    "200",
    "approved 1/1",
  ]);
});

describe("a signed approval", () => {
  test("needs the key's own signature over this tenant, challenge, digest and verdict", async () => {
    const { tenant, challenge, person, progress } = await asked({ ...FINANCE, signed: true });
    const [alan, barbara] = [await person("alan"), await person("barbara")];
    expect(await alan.answer()).toBe("422 signature_required");
    const wrong = [{ tenant: "other" }, { challenge: "chl_0" }, { digest: "A".repeat(43) }, { verdict: "reject" }];
    for (const signature of [barbara.sign(), ...wrong.map(alan.sign)])
      expect(await alan.answer({ signature })).toBe("422 invalid_signature");
    expect(await refusalOf(tenant.answer(challenge, "approve", { signature: alan.sign() }))).toBe(
      "422 invalid_signature",
    );
    expect(await progress()).toBe("pending 0/2");

    for (const { answer, sign } of [alan, barbara]) await answer({ signature: sign() });
    expect(await progress()).toBe("approved 2/2");
  });

  test("can be verified from the log alone", async () => {
    const { tenant, person } = await asked({ signed: true });
    const alan = await person("alan");
    await alan.answer({ signature: alan.sign() });
    const [{ signature, public_key, challenge_id, digest, verdict }] = await tenant.events("type=challenge.approved");
    const statement = statementBytes({ tenant: tenant.id, challenge: challenge_id, digest, verdict });
    expect(ed25519.verify(base64url.decode(signature), statement, base64url.decode(public_key))).toBe(true);
    expect(await tenant.events("type=key.created")).toContainEqual(
      expect.objectContaining({ approver: "alan", public_key }),
    );
  });

  test("can follow the same person's unsigned one", async () => {
    const { person, progress } = await asked({ signed: true }, transfer(500));
    const alan = await person("alan");
    await alan.answer();
    expect(await progress()).toBe("pending 1/1 0/1");
    await alan.answer({ signature: alan.sign() });
    expect(await progress()).toBe("approved 1/1 1/1");
  });

  test("needs a public key that not anyone can sign for", async () => {
    const { send, keys } = await newTenant(null);
    const identity = base64url.encode(ed25519.Point.ZERO.toBytes());
    for (const public_key of [identity, "short", `${"_".repeat(42)}w`]) {
      const { body } = await send("POST", "/v1/keys", keys.admin, {
        name: "k",
        roles: ["approver"],
        principal: "p",
        public_key,
      });
      expect(body).toMatchObject({ status: 400, path: "/public_key" });
    }
  });
});

describe("a shown value", () => {
  const show = { Total: "facts.price * args.amount" };

  test("is part of what is approved, so a change needs a new approval", async () => {
    const { tenant, session, challenge, progress, decide } = await asked(
      { show },
      transfer(50, { facts: { price: 2 } }),
    );
    expect((await session.challenge(challenge)).requirements[0].show).toEqual({ Total: 100 });
    await ok(tenant.answer(challenge));
    expect([await decide({ facts: { price: 3 } }), await progress()]).toEqual([
      "confirm: confirmation_required(rule)",
      "cancelled 1/1",
    ]);
  });

  test("that cannot be had denies, and asks nobody", async () => {
    expect(await (await asked({ show }, transfer(50, { facts: {} }))).decide()).toBe("deny: evaluation_error(rule)");
  });
});

test("a rule sets its challenge's lifetime, and the authorization's starts only when the call comes again", async () => {
  const { tenant, session, challenge } = await asked({ ttl: "7d" }, transfer(500), { ttl: "30d" });
  advance(6 * 24 * HOUR);
  await ok(tenant.answer(challenge));
  advance(23 * HOUR);
  const { authorization } = await session.authorize(transfer(500));
  expect(Date.parse(authorization.expires_at) - Date.now()).toBe(60_000);
});
