import { createExecutionContext, runInDurableObject } from "cloudflare:test";
import { describe, expect, test, vi } from "vitest";
import { AuditLog } from "../../durable-objects/audit-log/audit-log.ts";
import { KNOWS_MOVES } from "../../durable-objects/contract.ts";
import { addressOf } from "../../schemas/ids.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { verifyExport } from "../../src/audit/index.ts";
import { digestText } from "../../src/core/digest.ts";
import { Sealer } from "../../src/platform/derived-keys.ts";
import { createApp } from "../../src/worker/app.ts";
import { Issuer } from "../../src/worker/credentials/keyring.ts";
import { mintNote } from "../../src/worker/credentials/note.ts";
import { balance, EVERYTHING, payments, transfer } from "../fixtures.ts";
import { env, evict, isolate, ok, query, refusalOf, restoreAfterEach } from "./harness.ts";
import { bookmark, quietly } from "./logs.ts";
import { newProvider, ORIGIN, trusted } from "./people.ts";
import { deployment, idOf, newSecret } from "./rotation.ts";
import { signed, signedBySlack } from "./webhooks.ts";

restoreAfterEach();

const tools = ["payments.transfer"];
const BUDGET = payments({
  rules: [{ id: "budget", effect: "deny", tools, when: { counter: { id: "spend", above: 100 } } }],
  policy: { counters: [{ id: "spend", tools, amount: "args.amount", per: "subject" }] },
});
const WEBHOOK = { kind: "standard", url: "http://127.0.0.1/hook" };
const SLACK = {
  kind: "slack",
  url: "https://hooks.slack.com/services/T/B/x",
  signing_secret: "0123456789abcdef0123456789abcdef",
  approvers: { U012AB3CD: { id: "ada" } },
};
const SERVER = { name: "desk", url: "https://desk.example.com/mcp", headers: { Authorization: "Bearer own" } };

const asAdmin = ({ send, keys }, method, path, body?) => send(method, `/v1/${path}`, keys.admin, body);
const pathOf = (url) => new URL(url).pathname;
const rotations = async (tenant) => (await tenant.events("type=key.rotated")).map(({ target, key }) => [target, key]);

/** The tenant's row as the first version wrote it. */
async function forgetFingerprint(tenant) {
  await query(tenant.object, "UPDATE tenant SET state = json_remove(state, '$.secret')");
  await evict(tenant.object);
}

test("three rotations keep a subject's ledger, budget, grants and commitments, and every kept checkpoint", async () => {
  const { tenant, rotate } = await deployment(BUDGET);
  const first = await tenant.open();
  await ok(tenant.grant({ effect: "deny", tool: "payments.close_account" }));
  const [kept, outcomes] = [[], []];
  const pay = async (session) => outcomes.push(await session.decide(transfer(30, { consume: true })));
  await pay(first);

  for (const generation of [2, 3, 4]) {
    await tenant.events();
    kept.push((await tenant.audit("checkpoint")).text);
    const { key: earlier } = await ok(tenant.audit("key"));
    const { verifier_key: key } = await rotate();
    expect(await ok(tenant.audit("key"))).toMatchObject({ key, generation });

    const session = await tenant.open();
    expect(addressOf(session.id)).toBe(addressOf(first.id));
    expect((await session.authorize({ tool: "payments.close_account", arguments: {} })).outcome).toBe("deny");
    // The session is the same key's still, and only needs a new token.
    first.token = (await first.read()).token;
    await pay(first);

    await tenant.events();
    const { text } = await tenant.audit("export");
    for (const keys of [key, earlier])
      expect((await verifyExport(new Response(text).body, { keys, since: kept })).faults).toEqual([]);
  }
  expect(outcomes.map((each) => each.split(":")[0])).toEqual(["allow", "allow", "allow", "deny"]);
  const paid = await tenant.events("tool=payments.transfer&category=decision");
  expect([paid.length, new Set(paid.map(({ commitment }) => commitment)).size]).toEqual([4, 1]);
});

test("what is under way when a rotation begins goes on, until it ends", async () => {
  const { tenant, begin, move, end, reissue } = await deployment();
  const [session, old] = [await tenant.open(), { ...tenant.keys }];
  const [before, after, late] = await session.batch([balance(), balance(), balance()]);
  const { challenge } = await session.authorize(transfer(500));
  const kids = async () => (await ok(tenant.send("GET", `/v1/tenants/${tenant.id}/jwks.json`))).keys;
  const [jwk] = await kids();

  begin();
  await ok(session.consume(before, balance()));
  await ok(move());
  await ok(session.consume(after, balance()));
  await ok(tenant.answer(challenge));
  expect((await session.authorize(transfer(500))).outcome).toBe("allow");
  expect(await kids()).toMatchObject([{ kid: "2" }, jwk]);

  await reissue();
  await ok(tenant.send("GET", "/v1/keys", old.admin));
  end();
  expect(await refusalOf(tenant.send("GET", "/v1/keys", old.admin))).toBe("401 unauthenticated");
  expect(await refusalOf(session.propose(balance()))).toBe("401 unauthenticated");
  expect(await refusalOf(session.post(balance()))).toBe("401 unauthenticated");
  expect(await refusalOf(session.consume(late, balance()))).toBe("422 invalid_token");
  expect(await kids()).toMatchObject([{ kid: "2" }]);
});

test("an isolate whose head is from before the move takes an authorization from after it", async () => {
  const { tenant, bindings, begin, move } = await deployment();
  const [session, other] = [await tenant.open(), isolate(bindings)];
  begin();
  await ok(other("GET", "/v1/keys", tenant.keys.admin));
  await ok(move());
  const presented = session.presentation(await session.authorize(balance()), balance());
  expect(await refusalOf(other("POST", "/v1/consume", tenant.keys.host, presented))).toBe("200");
});

test("a credential of the previous secret buys nothing that outlasts the rotation", async () => {
  const { tenant, bindings, begin, move, end, reissue } = await deployment(undefined, env.MASTER_SECRET);
  const { send } = tenant;
  const old = { ...tenant.keys };
  await (await trusted(tenant)).signIn();
  const [{ id: signIn }] = (await ok(asAdmin(tenant, "GET", "sign-ins"))).items;
  begin();
  await ok(move());
  await reissue();

  const session = await tenant.open({}, old.host);
  const { key } = await ok(send("POST", "/v1/keys", old.admin, { name: "k", roles: ["admin"] }));
  const webhook = await ok(send("POST", "/v1/webhooks", old.admin, WEBHOOK));
  const delegation = { session_token: session.token, scope: EVERYTHING };
  const { token } = await ok(send("POST", "/v1/delegations", tenant.keys.host, delegation));
  const code_verifier = digestText("a terminal's");
  const note = { id: signIn, revision: 1, challenge: digestText(code_verifier) };
  const code = mintNote(new Issuer(env.MASTER_SECRET, tenant.id), "cs1t", note, 60);
  const { credential } = await ok(send("POST", "/v1/sign-ins", undefined, { code, code_verifier }));

  const app = createApp();
  const visit = (url, headers) => app.fetch(new Request(url, { headers }), bindings, createExecutionContext());
  const { url } = await ok(send("POST", "/v1/sign-in-links", old.admin));
  const [cookie] = (await visit(url, { "Sec-Fetch-Site": "none" })).headers.getSetCookie()[0].split(";");
  const { challenge } = await (await tenant.open()).authorize(transfer(500));
  const answer = signed(webhook.secret, await ok(send("GET", `/v1/challenges/${challenge.id}`, tenant.keys.host)));

  const statuses = async () =>
    [
      await session.propose(balance()),
      await send("GET", "/v1/keys", key),
      await send("POST", "/v1/authorize", token, balance()),
      await send("GET", "/v1/challenges", credential),
      await send("POST", pathOf(webhook.callback_url), undefined, ...answer),
      await visit(`${ORIGIN}/console/keys`, { cookie }),
    ].map(({ status }) => status);
  expect(await statuses()).toEqual([200, 200, 200, 200, 200, 200]);
  for (const path of [`keys/${idOf(old.admin)}`, `webhooks/${webhook.id}`])
    expect(await refusalOf(send("POST", `/v1/${path}/reissue`, old.admin))).toBe("403 forbidden");
  end();
  expect(await statuses()).toEqual([401, 401, 401, 401, 401, 303]);
});

test("a webhook's old and new secrets and addresses all work, and then only the new", async () => {
  const { tenant, begin, move, end, reissue } = await deployment();
  const old = await ok(asAdmin(tenant, "POST", "webhooks", WEBHOOK));
  const session = await tenant.open();
  const challenge = await session.challenge((await session.authorize(transfer(500))).challenge);
  begin();
  await ok(move());
  await reissue();
  const fresh = await ok(asAdmin(tenant, "POST", `webhooks/${old.id}/reissue`));

  const statuses = async () => {
    const pairs = [old, fresh].flatMap(({ callback_url }) => [old, fresh].map(({ secret }) => [callback_url, secret]));
    const sent = pairs.map(([url, secret]) =>
      tenant.send("POST", pathOf(url), undefined, ...signed(secret, challenge)),
    );
    return (await Promise.all(sent)).map(({ status }) => status);
  };
  expect(await statuses()).toEqual([200, 200, 200, 200]);
  end();
  expect(await statuses()).toEqual([401, 401, 401, 200]);
  expect(await rotations(tenant)).toContainEqual([old.id, idOf(tenant.keys.admin)]);
});

describe("sealed values", () => {
  const sealedOf = async (tenant) => {
    const { webhooks, providers, servers } = await tenant.object().head(KNOWS_MOVES);
    return [...webhooks, ...providers, ...servers].map(({ sealed }) => sealed);
  };
  const opened = async (tenant, secret) =>
    Promise.all(
      (await sealedOf(tenant)).map((each) => new Sealer([secret], tenant.id).unseal(each).catch(() => "shut")),
    );

  test("are carried over, whenever they were made, and the old secret opens none", async () => {
    const { tenant, bindings, begin, move, end, reissue } = await deployment();
    const old = bindings.MASTER_SECRET;
    const slack = await ok(asAdmin(tenant, "POST", "webhooks", SLACK));
    await trusted(tenant);
    await ok(asAdmin(tenant, "POST", "servers", SERVER));
    const values = await opened(tenant, old);
    begin();
    await ok(asAdmin(tenant, "POST", "servers", { ...SERVER, name: "later" }));
    await ok(move());
    end();
    await reissue();

    expect(await opened(tenant, bindings.MASTER_SECRET)).toEqual([...values, values[2]]);
    expect(await opened(tenant, old)).toEqual(Array(4).fill("shut"));
    const copy = await query(
      () => env.INBOX.getByName(tenant.id),
      "SELECT record ->> 'sealed' AS sealed FROM endpoints",
    );
    expect(copy).toEqual([{ sealed: (await sealedOf(tenant))[0] }]);
    const { callback_url } = await ok(asAdmin(tenant, "POST", `webhooks/${slack.id}/reissue`));
    const click = signedBySlack(SLACK.signing_secret, "payload={}");
    expect(await refusalOf(tenant.send("POST", pathOf(callback_url), undefined, ...click))).toBe("200");
  });

  test("that a Worker with only the old secret stores after the move are reported, and moved", async () => {
    const { tenant, bindings, begin, move, under } = await deployment();
    const behind = isolate({ ...bindings });
    await ok(behind("PATCH", "/v1/settings", tenant.keys.admin, { lease: "5m" }));
    begin();
    const { verifier_key } = await ok(move());
    await ok(behind("POST", "/v1/servers", tenant.keys.admin, SERVER));

    expect(await under()).toBe("previous");
    expect(await ok(move())).toMatchObject({ moved: true, verifier_key });
    expect(await under()).toBe("current");
    expect(await opened(tenant, bindings.MASTER_SECRET)).toMatchObject([{ url: SERVER.url }]);
  });

  test("give the gateway its server's credential, and a person their ledger, as before", async () => {
    const { tenant, bindings, rotate } = await deployment();
    const [idp, upstream, heard] = [await trusted(tenant), await newProvider(), []];
    upstream.answers["/mcp"] = async (request) => {
      heard.push(request.headers.get("Authorization"));
      return Response.json({ jsonrpc: "2.0", id: (await request.json()).id, result: { tools: [] } });
    };
    const { gateway_url: url } = await ok(
      asAdmin(tenant, "POST", "servers", { ...SERVER, url: `${upstream.issuer}/mcp` }),
    );
    const known = await tenant.open();
    await rotate();

    const headers = { Authorization: `Bearer ${await idp.token({ aud: url })}` };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" });
    const request = new Request(url, { method: "POST", headers, body });
    await (await createApp().fetch(request, bindings, createExecutionContext())).text();
    expect(heard).toEqual(["Bearer own"]);
    expect((await tenant.events("type=session.opened")).map(({ session }) => addressOf(session))).toEqual(
      Array(2).fill(addressOf(known.id)),
    );
  });
});

describe("a move", () => {
  test("is logged, and a repeat changes nothing", async () => {
    const { tenant, begin, move, under, end } = await deployment();
    expect([await under(), await refusalOf(move())]).toEqual(["current", "400 invalid_request"]);
    begin();
    expect(await under()).toBe("previous");
    const first = await ok(move());
    expect([first.moved, await ok(move())]).toEqual([true, { ...first, moved: false }]);
    expect(await rotations(tenant)).toEqual([
      ["2", undefined],
      ["MASTER_SECRET", undefined],
    ]);
    end();
    expect(await under()).toBe("current");
  });

  test("happens once, however many ask together", async () => {
    const { tenant, begin, move } = await deployment();
    begin();
    const answers = await Promise.all([move(), move(), move()]);
    expect(answers.filter(({ body }) => body.moved)).toHaveLength(1);
    expect(await ok(tenant.audit("key"))).toMatchObject({ generation: 2 });
  });

  test("cannot be barred by filling the signing keys, and carries as many as sign a checkpoint", async () => {
    const { tenant, rotate } = await deployment();
    for (let round = 0; round < 3; round++) {
      while ((await asAdmin(tenant, "POST", "signing-keys/rotate")).status === 200);
      const { key, earlier } = await ok(tenant.audit("key"));
      await rotate();
      const expected = [key, ...earlier].slice(0, LIMITS.checkpoint_signatures - 1);
      expect((await ok(tenant.audit("key"))).earlier).toEqual(expected);
      // Lets the retired keys lapse, as they do in ten minutes.
      await query(tenant.object, "UPDATE tenant SET state = json_set(state, '$.signing.retired', json('[]'))");
      await evict(tenant.object);
    }
  });

  test("does not go back to the secret that was left", async () => {
    const { bindings, begin, move, set } = await deployment();
    begin();
    await ok(move());
    set(bindings.PREVIOUS_MASTER_SECRET, bindings.MASTER_SECRET);
    expect((await move()).body.detail).toContain("has left");
  });

  test("is not needed by a tenant that is made during the rotation", async () => {
    const { tenant, begin, end } = await deployment();
    begin();
    const id = `t-${crypto.randomUUID()}`;
    const { admin_key } = await ok(tenant.send("POST", "/v1/tenants", env.ROOT_KEY, { id }));
    expect(await ok(tenant.send("POST", `/v1/tenants/${id}/secret/move`, env.ROOT_KEY))).toMatchObject({
      moved: false,
    });
    end();
    await ok(tenant.send("GET", "/v1/keys", admin_key));
  });

  test("keeps the head from a Worker that would derive other addresses", async () => {
    const { tenant, rotate } = await deployment();
    await rotate();
    const asked = runInDurableObject(tenant.object(), (object) => object.head({ contract: 1 }));
    await expect(asked).rejects.toThrow("later Worker");
  });
});

test("only a live key of a tenant that has moved is issued again, as it was", async () => {
  const { tenant, root, begin, rotate } = await deployment();
  const { key: _, ...bound } = await tenant.newKey({ roles: ["host"], subject: "ada", ttl: "1h" });
  const revoked = await tenant.newKey({ roles: ["auditor"] });
  await ok(asAdmin(tenant, "DELETE", `keys/${revoked.id}`));
  const reissue = ({ id }) => asAdmin(tenant, "POST", `keys/${id}/reissue`);
  expect(await refusalOf(reissue(bound))).toBe("400 invalid_request");

  await rotate();
  const { key, ...same } = await ok(reissue(bound));
  expect(same).toEqual(bound);
  await tenant.open({}, key);
  await tenant.open({}, (await ok(root("POST", `keys/${bound.id}/reissue`))).key);
  expect(await refusalOf(reissue(revoked))).toBe("404 not_found");
  expect((await rotations(tenant)).slice(-2)).toEqual([
    [bound.id, idOf(tenant.keys.admin)],
    [bound.id, undefined],
  ]);
  begin();
  expect(await refusalOf(root("POST", `keys/${bound.id}/reissue`))).toBe("400 invalid_request");
});

describe.each([
  ["a tenant", async () => {}],
  ["a tenant of the first version", forgetFingerprint],
])("%s", (_, prepare) => {
  async function spent() {
    const made = await deployment(BUDGET);
    await (await made.tenant.open()).authorize(transfer(90, { consume: true }));
    await trusted(made.tenant);
    await made.tenant.events();
    await prepare(made.tenant);
    const expectBudgetKept = async () =>
      expect(await (await made.tenant.open()).decide(transfer(20))).toBe("deny: denied_by_rule(budget)");
    return { ...made, old: made.bindings.MASTER_SECRET, expectBudgetKept };
  }

  test("whose secret was only replaced is not served, and is told the cure", async () => {
    const { tenant, root, bindings, set, old, under, move, end, reissue, expectBudgetKept } = await spent();
    const next = newSecret();
    set(next);
    expect((await asAdmin(tenant, "GET", "keys")).body.detail).toContain("PREVIOUS_MASTER_SECRET");
    expect((await root("POST", "admin-keys")).body).toMatchObject({
      code: "not_configured",
      detail: expect.stringContaining(`countersign secret move ${tenant.id}`),
    });
    const signIn = new Request(`${ORIGIN}/console/sign-in?tenant=${tenant.id}`);
    expect((await createApp().fetch(signIn, bindings, createExecutionContext())).status).toBe(503);
    expect(await under()).toBe("unknown");

    set(next, `${old} `);
    expect(await refusalOf(move())).toBe("503 not_configured");
    set(next, old);
    await ok(move());
    end();
    await reissue();
    await expectBudgetKept();
  });

  test("keeps its ledgers if the two secrets are swapped, or the same", async () => {
    const { set, old, under, expectBudgetKept } = await spent();
    for (const previous of [newSecret(), old]) {
      set(old, previous);
      await expectBudgetKept();
      expect(await under()).toBe("current");
    }
  });

  test("gives an admin key from before its move no life after the rotation", async () => {
    const { tenant, root, begin, end, move } = await spent();
    begin();
    const { key } = await ok(root("POST", "admin-keys"));
    await ok(tenant.send("GET", "/v1/keys", key));
    await ok(move());
    end();
    expect(await refusalOf(tenant.send("GET", "/v1/keys", key))).toBe("401 unauthenticated");
  });
});

test("a tenant of the first version is served while its log is down, and its first caller gives it its fingerprint", async () => {
  const { tenant, bindings, set, under } = await deployment();
  const { token } = await tenant.open();
  await forgetFingerprint(tenant);
  const real = AuditLog.prototype.search;
  vi.spyOn(AuditLog.prototype, "search").mockImplementation(function (name, ...rest) {
    return name.home.tenant === tenant.id
      ? { refused: "unavailable", detail: "Down." }
      : real.call(this, name, ...rest);
  });
  expect(await ok(isolate(bindings)("POST", "/v1/authorize", token, balance()))).toMatchObject({ outcome: "allow" });
  set(newSecret());
  expect(await under()).toBe("unknown");
});

test("a tenant of the first version with no ledger is moved, unless its sealed values show a wrong secret", async () => {
  const { tenant, bindings, set, move, under } = await deployment();
  const [old, next] = [bindings.MASTER_SECRET, newSecret()];
  await trusted(tenant);
  await forgetFingerprint(tenant);
  set(next, newSecret());
  expect((await move()).body.detail).toContain("Neither secret opens");
  set(next, old);
  await ok(move());
  expect(await under()).toBe("current");
});

test("a tenant that is restored to before its move needs the old secret again", async () => {
  quietly();
  const { tenant, rotate, under } = await deployment();
  const restore = await bookmark(tenant.object);
  await rotate();
  await restore();
  expect(await under()).toBe("unknown");
});

test("a previous secret that is too short is named", async () => {
  const { body } = await isolate({ ...env, PREVIOUS_MASTER_SECRET: "short" })("GET", "/healthz");
  expect(body.detail).toContain("PREVIOUS_MASTER_SECRET is too short");
});
