import { SignJWT, UnsecuredJWT } from "jose";
import { describe, expect, test, vi } from "vitest";
import { LIMITS } from "../../schemas/limits.ts";
import { digestText } from "../../src/core/digest.ts";
import { balance, EVERYTHING, payments, transfer } from "../fixtures.ts";
import {
  advance,
  env,
  HOUR,
  isolate,
  MINUTE,
  newTenant,
  ok,
  query,
  refusalOf,
  restoreAfterEach,
  SECOND,
  verdict,
} from "./harness.ts";
import { browser, newKey, newProvider, trusted } from "./people.ts";

restoreAfterEach();

async function company(settings?, configuration?) {
  const tenant = await newTenant(configuration);
  const idp = await trusted(tenant, settings);
  const asAdmin = (method, path, body?) => tenant.send(method, path, tenant.keys.admin, body);
  return {
    tenant,
    idp,
    asAdmin,
    signIns: async (search = "") => (await ok(asAdmin("GET", `/v1/sign-ins?${search}`))).items,
    openWith: (claims, key = tenant.keys.host) =>
      tenant.send("POST", "/v1/sessions", key, { intent: EVERYTHING, ...claims }),
  };
}

const ALLOWED = "allow: allowed_by_rule(payments)";

const seconds = (fromNow) => Math.floor(Date.now() / 1000) + fromNow;

/** Tokens that prove nobody. Each has `claims` too. */
const BAD_TOKENS = {
  "another issuer": (idp, claims) => idp.token({ ...claims, iss: `${idp.issuer}/` }),
  "another audience": (idp, claims) => idp.token({ ...claims, aud: "another-app" }),
  "no audience": (idp, claims) => idp.token({ ...claims, aud: undefined }),
  "an end that has just passed": (idp, claims) => idp.token({ ...claims, exp: seconds(-1) }),
  "no end": (idp, claims) => idp.token({ ...claims, exp: undefined }),
  "a start that is to come": (idp, claims) => idp.token({ ...claims, nbf: seconds(120) }),
  "a time of issue that is to come": (idp, claims) => idp.token({ ...claims, iat: seconds(120) }),
  "no subject": (idp, claims) => idp.token({ ...claims, sub: undefined }),
  "groups that are no names": (idp, claims) => idp.token({ ...claims, groups: [1] }),
  "groups that were left out": (idp, claims) =>
    idp.token({ ...claims, groups: undefined, _claim_names: { groups: "src1" } }),
  "a logout event": (idp, claims) => idp.token({ ...claims, events: {} }),
  "another key under the same name": async (idp, claims) =>
    idp.token(claims, { ...(await newKey()), jwk: idp.key.jwk }),
  "no signature": (idp, claims) => new UnsecuredJWT(usual(idp, claims)).encode(),
  "an HMAC under the client's secret": (idp, claims) =>
    new SignJWT(usual(idp, claims))
      .setProtectedHeader({ alg: "HS256" })
      .sign(new TextEncoder().encode("client-secret")),
  "another tenant's provider": async (_, claims) => (await trusted(await newTenant(null))).token(claims),
  "no form at all": () => "a.b.c",
};

function usual({ issuer }, claims) {
  return { iss: issuer, aud: "app", sub: "ada", groups: ["developers"], iat: seconds(0), exp: seconds(60), ...claims };
}

describe("an identity provider", () => {
  test("keeps its secret out of every answer and row, and needs no table until there is one", async () => {
    const tenant = await newTenant();
    const version = async () => (await query(tenant.object, "SELECT version FROM schema_version"))[0].version;
    expect((await ok(tenant.send("GET", "/v1/sign-ins", tenant.keys.admin))).items).toEqual([]);
    await ok(tenant.send("DELETE", "/v1/sign-ins?subject=ada", tenant.keys.admin));
    expect(await version()).toBe(1);

    const { created } = await trusted(tenant);
    const { items } = await ok(tenant.send("GET", "/v1/identity-providers", tenant.keys.admin));
    expect(items).toEqual([created]);
    expect(created.redirect_uri).toBe(`https://countersign.test/console/sign-in/callback/${tenant.id}`);
    const stored = await query(tenant.object, "SELECT record FROM identity_providers");
    expect(JSON.stringify([items, stored, await tenant.events()])).not.toContain("client-secret");
  });

  test("is held to a webhook's rules, and may not make relays", async () => {
    const tenant = await newTenant(null, {}, isolate({ ...env, LOOPBACK_WEBHOOKS: undefined }));
    const { issuer } = await newProvider();
    const wrong = [
      ...["http://127.0.0.1", "http://idp.example.com", "https://idp.internal", `${issuer}?a`, "idp"].map((issuer) => ({
        issuer,
      })),
      { roles: { all: ["relay"] } },
      { prefix: "no-colon" },
      { login_ttl: "31d" },
    ];
    for (const fields of wrong) {
      const body = { issuer, client_id: "app", ...fields };
      expect(await refusalOf(tenant.send("POST", "/v1/identity-providers", tenant.keys.admin, body))).toBe(
        "400 invalid_request",
      );
    }
    expect(fetch).not.toHaveBeenCalled();
  });

  test.each([
    [
      "is not followed",
      ({ answers, issuer }) => Object.assign(answers, { "/jwks": () => Response.redirect(`${issuer}/a`) }),
    ],
    [
      "provider_bytes",
      ({ answers }) => Object.assign(answers, { "/jwks": () => new Response(" ".repeat(LIMITS.provider_bytes + 1)) }),
    ],
    ["not public https", ({ metadata }) => Object.assign(metadata, { jwks_uri: "https://keys.internal/" })],
    ["no set of keys", ({ answers }) => Object.assign(answers, { "/jwks": () => Response.json({}) })],
    ["no valid /.well-known", ({ metadata }) => Object.assign(metadata, { issuer: "https://other.example.com" })],
    ["the slash at its end", ({ metadata, issuer }) => Object.assign(metadata, { issuer: `${issuer}/` })],
  ])("that cannot be used brings a warning, and proves nobody: %s", async (words, spoil) => {
    const [{ send, keys }, idp] = [await newTenant(), await newProvider()];
    spoil(idp);
    const { warnings } = await ok(
      send("POST", "/v1/identity-providers", keys.admin, { issuer: idp.issuer, client_id: "app" }),
    );
    expect(warnings).toEqual([expect.stringContaining(words)]);
    const body = { intent: EVERYTHING, subject_token: await idp.token() };
    expect(await refusalOf(send("POST", "/v1/sessions", keys.host, body))).toBe("503 unavailable");
    expect(
      fetch.mock.calls.filter(([url, { redirect }]) => !url.startsWith(idp.issuer) || redirect !== "manual"),
    ).toEqual([]);
  });

  test("is one of a limited number, each with its own client", async () => {
    const { idp, asAdmin } = await company();
    const add = (client_id) => refusalOf(asAdmin("POST", "/v1/identity-providers", { issuer: idp.issuer, client_id }));
    expect(await add("app")).toBe("400 invalid_request");
    for (let n = 1; n < LIMITS.identity_providers; n++) expect(await add(`app-${n}`)).toBe("201");
    expect(await add("one more")).toBe("429 too_many");
  });

  test("cannot pass for another's people or groups", async () => {
    const { tenant, idp, openWith, signIns } = await company();
    const early = await idp.login("host", { sub: "partner:ada" });
    await idp.login("host", { groups: ["developers", "partner:managers"] });
    const [partner, third] = [await trusted(tenant, { prefix: "partner:" }), await trusted(tenant)];
    expect([await signIns(), await refusalOf(openWith({}, early.credential))]).toEqual([[], "401 unauthenticated"]);

    const subjectOf = async (from) => (await ok(openWith({ subject_token: await from.token() }))).subject;
    expect([await subjectOf(idp), await subjectOf(partner), await subjectOf(third)]).toEqual([
      { id: "ada", groups: ["developers"] },
      { id: "partner:ada", groups: ["partner:developers"] },
      { id: `${third.id}:ada`, groups: [`${third.id}:developers`] },
    ]);
    for (const claims of [{ sub: "partner:ada" }, { groups: ["partner:developers"] }, { iss: partner.issuer }])
      expect(await refusalOf(openWith({ subject_token: await idp.token(claims) }))).toBe("401 unauthenticated");
    expect(await partner.login()).toMatchObject({ subject: "partner:ada", roles: ["host", "executor"] });
  });
});

describe("subject_token", () => {
  test("gives the subject and its groups, and the log says which subjects were verified", async () => {
    const rules = [{ id: "no", effect: "deny", tools: "*", when: { expr: '"developers" in subject.groups' } }];
    const { tenant, idp, openWith } = await company({}, payments({ rules }));
    const attested = await tenant.open();
    const verified = await tenant.open({ subject: undefined, subject_token: await idp.token() });
    expect([attested.verified_by, verified.verified_by]).toEqual([undefined, idp.id]);
    expect([await attested.decide(balance()), await verified.decide(balance())]).toEqual([
      ALLOWED,
      "deny: denied_by_rule(no)",
    ]);
    const opened = await tenant.events("type=session.opened");
    expect(opened.map(({ verified, provider }) => [verified, provider])).toEqual([
      [undefined, undefined],
      [true, idp.id],
    ]);

    const subject_token = await idp.token();
    const withSubject = (subject) => refusalOf(openWith({ subject_token, subject }));
    expect(await withSubject({ id: "ada", attributes: { plan: "pro" } })).toBe("201");
    expect(await withSubject({ id: "grace" })).toBe("403 forbidden");
    expect(await withSubject({ id: "ada", groups: ["admins"] })).toBe("403 forbidden");
    expect(await refusalOf(openWith({}))).toBe("400 invalid_request");
  });

  test("does not find, by its external id, a session that was only attested", async () => {
    const { idp, openWith } = await company();
    await ok(openWith({ external_id: "chat", subject: { id: "ada", groups: ["developers"] } }));
    expect(await refusalOf(openWith({ external_id: "chat", subject_token: await idp.token() }))).toBe(
      "409 session_conflict",
    );
  });

  test.each(Object.entries(BAD_TOKENS))("is refused with %s", async (_, make) => {
    const { idp, openWith } = await company();
    const { status, body } = await openWith({ subject_token: await make(idp, {}) });
    expect([status, body.path]).toEqual([401, "/subject_token"]);
  });

  test("is read by the provider's own audience and claims", async () => {
    const { idp, openWith } = await company({ audience: "api", subject_claim: "email", groups_claim: "/realm/roles" });
    const claims = { aud: ["api", "more"], email: "ada@example.com", realm: { roles: "staff" } };
    const open = async (more?) => openWith({ subject_token: await idp.token({ ...claims, ...more }) });
    expect((await ok(open())).subject).toEqual({ id: "ada@example.com", groups: ["staff"] });
    for (const more of [{ aud: "app" }, { email_verified: false }, { email: undefined }])
      expect(await refusalOf(open(more))).toBe("401 unauthenticated");
  });

  test("must have a groups claim that the admin named, and otherwise has no groups without one", async () => {
    const [named, usual] = [await company({ groups_claim: "groups" }), await company()];
    const open = async ({ idp, openWith }, groups) => openWith({ subject_token: await idp.token({ groups }) });
    for (const groups of [undefined, null]) expect(await refusalOf(open(named, groups))).toBe("401 unauthenticated");
    expect((await ok(open(named, []))).subject.groups).toEqual([]);
    expect((await ok(open(usual, undefined))).subject.groups).toEqual([]);
  });

  test("needs no action when the provider's key changes, and unknown keys do not make it ask without end", async () => {
    const { idp, openWith } = await company();
    advance(0);
    const old = await idp.token();
    idp.key = await newKey();
    await ok(openWith({ subject_token: await idp.token() }));
    for (let n = 0; n < 20; n++) expect(await refusalOf(openWith({ subject_token: old }))).toBe("401 unauthenticated");
    expect(idp.requests.filter(({ url }) => url.endsWith("/jwks"))).toHaveLength(LIMITS.provider_fetches);
  });

  test("is refused within five minutes of its key's withdrawal", async () => {
    const { idp, openWith } = await company();
    const subject_token = await idp.token();
    idp.key = await newKey();
    await ok(openWith({ subject_token }));
    advance(5 * MINUTE);
    expect(await refusalOf(openWith({ subject_token }))).toBe("401 unauthenticated");
  });

  test("is checked through an outage of up to an hour, which stops no open session", async () => {
    const { tenant, idp, openWith } = await company();
    const { credential } = await idp.login();
    const sessions = [await tenant.open({ subject_token: await idp.token() }), await tenant.open({}, credential)];
    fetch.mockRejectedValue(new Error("down"));
    advance(30 * MINUTE);
    await ok(openWith({ subject_token: await idp.token() }));
    advance(HOUR);
    expect(await refusalOf(openWith({ subject_token: await idp.token() }))).toBe("503 unavailable");
    for (const session of sessions) expect(await session.decide(balance())).toBe(ALLOWED);
    await ok(openWith({}, credential));
  });
});

describe("signing in to the console", () => {
  test("uses PKCE, a state and a nonce, and gives the roles of the person's groups", async () => {
    const { tenant, idp, signIns } = await company();
    const page = browser();
    const { asked, back } = await idp.begin(
      page,
      { groups: ["developers", "admins", "constructor"] },
      { next: "/keys" },
    );
    const answer = idp.answers["/token"];
    let sent;
    idp.answers["/token"] = async (request) => {
      sent = { verifier: (await request.formData()).get("code_verifier"), as: request.headers.get("Authorization") };
      return answer();
    };
    expect((await page.get(back)).to).toBe("/console/keys");
    expect([asked.get("code_challenge"), sent.as]).toEqual([
      digestText(sent.verifier),
      `Basic ${btoa("app:client-secret")}`,
    ]);
    const [signIn] = await signIns();
    expect(signIn).toMatchObject({
      kind: "console",
      subject: "ada",
      roles: ["approver", "admin", "auditor", "records"],
    });

    // What an admin did is still theirs once the sign-in is gone.
    await page.post("/keys", { name: "made by ada", role: "auditor" });
    await page.post("/sign-out");
    const events = (await tenant.events()).filter(({ key, target }) => [key, target].includes(signIn.id));
    expect(events.map(({ type }) => type)).toEqual(["sign_in.started", "key.created", "sign_in.ended"]);
    expect((await ok(tenant.audit(`key-holders?ids=${signIn.id}`))).items).toMatchObject([{ principal: "ada" }]);
  });

  const BAD_ID_TOKENS = {
    ...BAD_TOKENS,
    "another nonce": (idp) => idp.token({ nonce: "another" }),
    "no nonce": (idp) => idp.token(),
  };

  test.each(Object.entries(BAD_ID_TOKENS))("is refused with %s", async (_, make) => {
    const { idp, signIns } = await company();
    const [page, claims] = [browser(), {}];
    const { asked, back } = await idp.begin(page, claims);
    claims.id_token = await make(idp, { nonce: asked.get("nonce") });
    expect([(await page.get(back)).status, await signIns()]).toEqual([401, []]);
  });

  test("ends only in the browser, at the provider's own address and within the time in which it began", async () => {
    const { tenant, idp, signIns } = await company();
    await trusted(tenant, { prefix: "partner:" });
    const attempts = [
      (_, back) => browser().get(back),
      (page, back) => page.get(`${back}x`),
      (page, back) => page.get(back.replace("?", "/partner?")),
      (page, back) => page.get(back.replace(tenant.id, "another-tenant")),
      (page, back) => {
        advance(11 * MINUTE);
        return page.get(back);
      },
    ];
    for (const attempt of attempts) {
      const page = browser();
      expect((await attempt(page, (await idp.begin(page)).back)).status).toBe(403);
    }
    expect([await signIns(), idp.requests.filter(({ url }) => url.endsWith("/token"))]).toEqual([[], []]);
  });

  test("repeats nothing of a provider's refusal but its code, and is not begun by a link", async () => {
    const { tenant, idp } = await company();
    const page = browser();
    const { back } = await idp.begin(page);
    const { text } = await page.get(back.replace("code=c", "error=access_denied&error_description=Call+this+number"));
    expect([text.includes("access_denied"), text.includes("this number")]).toEqual([true, false]);
    expect((await page.get(`/sign-in/provider?tenant=${tenant.id}&provider=${idp.id}`)).to).toBe("/console/sign-in");
  });

  test("afresh needs the provider to say that it has just checked", async () => {
    const { idp, signIns } = await company();
    expect((await idp.begin(browser(), {}, { fresh: "1" })).asked.get("max_age")).toBe("0");
    for (const auth_time of [undefined, seconds(-120), seconds(120)])
      expect((await idp.signIn({ auth_time }, { fresh: "1" })).status).toBe(401);
    const auth_time = seconds(0);
    await idp.signIn({ auth_time }, { fresh: "1" });
    expect(await signIns()).toMatchObject([{ authenticated_at: new Date(auth_time * 1000).toISOString() }]);
  });

  test("asks UserInfo for what the token lacks, and takes it only about the same person", async () => {
    const tenant = await newTenant();
    const idp = await trusted(tenant);
    Object.assign(idp.metadata, { userinfo_endpoint: `${idp.issuer}/me` });
    const signIn = async (sub) => {
      idp.answers["/me"] = () => Response.json({ sub, groups: ["admins"] });
      return (await idp.signIn({ groups: undefined })).status;
    };
    expect([await signIn("ada"), await signIn("alan")]).toEqual([303, 503]);
  });

  test("is ended on the server by signing out, also where a key was used", async () => {
    const { tenant, idp } = await company();
    const withKey = browser();
    await withKey.post("/sign-in", { key: tenant.keys.approver });
    for (const page of [(await idp.signIn()).page, withKey]) {
      const copy = browser(new Map(page.cookies));
      expect((await copy.get("/inbox")).status).toBe(200);
      await page.post("/sign-out");
      advance(10 * SECOND);
      expect((await copy.get("/inbox")).to).toContain("/sign-in");
    }
    await ok(tenant.send("GET", "/v1/challenges", tenant.keys.approver));
  });
});

describe("a terminal's sign-in", () => {
  test("is collected once, within a minute, by whoever holds the verifier", async () => {
    const { tenant, idp } = await company();
    const collect = (body) => refusalOf(tenant.send("POST", "/v1/sign-ins", undefined, body));
    const [code, late] = [await idp.terminalCode("host"), await idp.terminalCode("host")];
    expect(await collect({ ...code, code_verifier: late.code_verifier })).toBe("401 unauthenticated");
    expect(await refusalOf(tenant.send("GET", "/v1/registry/current", code.code))).toBe("401 unauthenticated");
    expect([await collect(code), await collect(code)]).toEqual(["201", "401 unauthenticated"]);
    advance(MINUTE);
    expect(await collect(late)).toBe("401 unauthenticated");
  });

  test("has only the role that was asked for, if the person has it, and is no way into the console", async () => {
    const { idp } = await company();
    const everything = { groups: ["developers", "admins"] };
    expect((await idp.terminalCode("admin")).error).toContain("none of your groups has the role admin");
    const [host, approver] = [await idp.login("host", everything), await idp.login("approver", everything)];
    expect([host.roles, approver.roles]).toEqual([["host", "executor"], ["approver"]]);
    for (const { credential: key } of [host, approver])
      expect((await browser().post("/sign-in", { key })).status).toBe(403);
  });

  test("for a host vouches for nothing beyond the person", async () => {
    const { tenant, idp, openWith } = await company();
    const { credential } = await idp.login();
    const session = await ok(openWith({}, credential));
    expect(session).toMatchObject({ subject: { id: "ada", groups: ["developers"] }, verified_by: idp.id });
    const more = [
      { subject: { id: "grace" } },
      { subject: { id: "ada", groups: ["admins"] } },
      { subject: { id: "ada", attributes: { plan: "pro" } } },
      { assurance: "high" },
      { auth_methods: ["hwk"] },
      { subject_token: await idp.token({ sub: "grace" }) },
    ];
    for (const claims of more) expect(await refusalOf(openWith(claims, credential))).toBe("403 forbidden");

    const [session_token, call] = [session.token, balance({ facts: { owner: "ada" } })];
    expect(await refusalOf(tenant.send("POST", "/v1/authorize", credential, { session_token, ...call }))).toBe(
      "403 forbidden",
    );
    const batch = { session_token, calls: [balance(), call] };
    expect((await tenant.send("POST", "/v1/authorize/batch", credential, batch)).body.path).toBe("/calls/1/facts");
  });

  test("for a host cannot take over an application's session for the same person", async () => {
    const { tenant, idp } = await company();
    const { credential } = await idp.login();
    const session = await tenant.open({ assurance: "high" });
    const attempts = [
      ["GET", `/v1/sessions/${session.id}`],
      ["POST", `/v1/sessions/${session.id}/intent`, { intent: EVERYTHING }],
      ["DELETE", `/v1/sessions/${session.id}`],
      ["POST", "/v1/authorize", { session_token: session.token, ...balance() }],
      ["POST", "/v1/consume", session.presentation(await session.authorize(balance()), balance())],
    ];
    for (const [method, path, body] of attempts)
      expect(await refusalOf(tenant.send(method, path, credential, body)), path).toBe("403 forbidden");
    expect(await session.decide(balance())).toBe(ALLOWED);
  });

  test("answers as the person, with the provider's groups", async () => {
    const approval = { from: { groups: ["managers"] } };
    const rules = [{ id: "boss", effect: "confirm", tools: ["payments.transfer"], approval }];
    const { tenant, idp } = await company({}, payments({ rules }));
    const { challenge } = await (await tenant.open()).authorize(transfer(5));
    const answerAs = async (claims) =>
      tenant.answer(challenge, "approve", {}, (await idp.login("approver", claims)).credential);
    const groups = ["developers", "managers"];
    expect(await refusalOf(answerAs({ sub: "eve" }))).toBe("403 not_eligible");
    expect(await refusalOf(answerAs({ groups }))).toBe("403 not_eligible");
    expect(await ok(answerAs({ sub: "grace", groups }))).toMatchObject({
      status: "approved",
      responses: [{ approver: "grace" }],
    });
  });
});

describe("a sign-in", () => {
  test("is no part of the head, and costs a warm call no round trip", async () => {
    const { tenant, idp } = await company();
    advance(0);
    const before = await tenant.object().head();
    const { credential } = await idp.login();
    expect(await tenant.object().head()).toEqual(before);

    const { token } = await tenant.open({}, credential);
    const [TENANT, LEDGER] = [env.TENANT, env.LEDGER].map((objects) => ({
      getByName: vi.fn((name) => objects.getByName(name)),
    }));
    const send = isolate({ ...env, TENANT, LEDGER });
    const call = () => ok(send("POST", "/v1/authorize", credential, { session_token: token, ...balance() }));
    const trips = async () => {
      for (const { getByName } of [TENANT, LEDGER]) getByName.mockClear();
      await call();
      return [TENANT, LEDGER].map(({ getByName }) => getByName.mock.calls.length);
    };
    await call();
    expect(await trips()).toEqual([0, 1]);
    // The head alone is fetched again.
    advance(MINUTE);
    expect(await trips()).toEqual([1, 1]);
  });

  test.each([
    ["an admin ends it", ({ asAdmin }, { id }) => ok(asAdmin("DELETE", `/v1/sign-ins/${id}`))],
    ["an admin ends all of the person's", ({ asAdmin }) => ok(asAdmin("DELETE", "/v1/sign-ins?subject=ada"))],
    ["its provider is deleted", ({ asAdmin, idp }) => ok(asAdmin("DELETE", `/v1/identity-providers/${idp.id}`))],
    ["it signs out", ({ tenant }, { credential }) => ok(tenant.send("POST", "/v1/sign-out", credential))],
    ["its time is up", () => advance(5 * MINUTE)],
  ])("ends everywhere within the lease, with its sessions and authorizations, when %s", async (_, end) => {
    const made = await company({ login_ttl: "5m" }, payments({ policy: { authorization_ttl: "10m" } }));
    const { tenant, idp } = made;
    const login = await idp.login();
    const session = await tenant.open({}, login.credential);
    const decision = await session.authorize(balance());
    const elsewhere = isolate();
    const propose = async () => verdict(await ok(elsewhere("POST", "/v1/authorize", session.token, balance())));
    expect(await propose()).toBe(ALLOWED);

    await end(made, login);
    advance(10 * SECOND);
    expect([await propose(), await session.decide(balance())]).toEqual(["deny: session_ended", "deny: session_ended"]);
    expect(await refusalOf(elsewhere("GET", "/v1/registry/current", login.credential))).toBe("401 unauthenticated");
    expect(await refusalOf(session.consume(decision, balance()))).toBe("403 revoked");
    expect([(await session.read()).status, await made.signIns()]).toEqual(["closed", []]);
  });

  test("of an admin changes nothing once it is ended, even within the lease", async () => {
    const { idp, asAdmin } = await company();
    const { id, credential } = await idp.login("admin", { groups: ["admins"] });
    const elsewhere = isolate();
    advance(0);
    await ok(elsewhere("PUT", "/v1/freeze", credential, { frozen: false }));
    await ok(elsewhere("GET", "/v1/sign-ins", credential));
    await ok(asAdmin("DELETE", `/v1/sign-ins/${id}`));
    expect(await refusalOf(elsewhere("PUT", "/v1/freeze", credential, { frozen: true }))).toBe("401 unauthenticated");
  });

  test("ends the person's oldest of its kind when they have too many, and all are listed in pages", async () => {
    const { idp, asAdmin, signIns } = await company();
    const [login, oldest] = [await idp.login(), await idp.login("approver")];
    await idp.login("host", { sub: "grace" });
    for (let n = 0; n < LIMITS.person_sign_ins; n++) await idp.login("approver");
    const first = await ok(asAdmin("GET", "/v1/sign-ins?subject=ada&limit=10"));
    const ids = [...first.items, ...(await signIns(`subject=ada&cursor=${first.cursor}`))].map(({ id }) => id);
    expect([new Set(ids).size, ids.at(-1), ids.includes(oldest.id)]).toEqual([
      LIMITS.person_sign_ins + 1,
      login.id,
      false,
    ]);
  });
});
