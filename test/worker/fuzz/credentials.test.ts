import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { balance, transfer } from "../../fixtures.ts";
import { mutated, one, PATIENCE, runs } from "../../fuzzing.ts";
import { newTenant, ok, refusalOf } from "../harness.ts";
import { signed, signedBySlack } from "../webhooks.ts";

const PIECES = [..."Aaz09_-.=+/,% \t", "%2E", "cs1k", "cs1s", "v1,"];
const BASE64URL = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

/** Near misses of a real secret: edited, with a part of another real one, or with other spare bits in its last digit. */
function forgeries(real, other) {
  const parts = real.split(".");
  const spliced = fc.nat(parts.length - 1).map((at) => parts.with(at, other.split(".")[at]).join("."));
  const respelt = one(...BASE64URL).map((digit) => real.slice(0, -1) + digit);
  // HTTP drops the space around a header's value.
  return fc
    .oneof({ weight: 4, arbitrary: mutated(one(real), PIECES, /[^.]+|\./g) }, spliced, respelt)
    .filter((text) => ![real, other].includes(text.trim()));
}

/** Every one of `texts` must get one of the refusals. */
function expectRefused(texts, ask, ...refusals) {
  const isRefused = async (text) => void expect(refusals).toContain(await refusalOf(ask(text)));
  return fc.assert(fc.asyncProperty(texts, isRefused), runs(100));
}

let tenant, session, other;
beforeAll(async () => {
  tenant = await newTenant();
  [session, other] = [await tenant.open(), await tenant.open({ subject: { id: "eve" } })];
});

test("no near miss of an API key is a key", PATIENCE, async () => {
  const list = (key) => tenant.send("GET", "/v1/keys", key);
  await expectRefused(forgeries(tenant.keys.admin, tenant.keys.host), list, "401 unauthenticated");
  await ok(list(tenant.keys.admin));
});

test.each([
  ["a bearer", (token) => tenant.send("POST", "/v1/authorize", token, balance())],
  ["session_token", (token) => session.post(balance({ session_token: token }))],
])("no near miss of a session's token passes as %s", PATIENCE, async (_, ask) => {
  await expectRefused(forgeries(session.token, other.token), ask, "401 unauthenticated");
  await ok(ask(session.token));
});

test("no near miss of an authorization's token is consumed", PATIENCE, async () => {
  const [mine, theirs] = [await session.authorize(balance()), await other.authorize(balance())];
  const consume = (token) => session.consume(mine, balance(), { token });
  const texts = forgeries(mine.authorization.token, theirs.authorization.token);
  await expectRefused(texts, consume, "422 invalid_token");
  await ok(consume((await session.authorize(balance())).authorization.token));
});

const SLACK = { kind: "slack", signing_secret: "a-signing-secret", approvers: {} };

test.each([
  [{ kind: "standard" }, (webhook, challenge) => signed(webhook.secret, challenge)],
  [SLACK, () => signedBySlack(SLACK.signing_secret, "payload=%7B%7D")],
])("no near miss of a callback's address, headers or body is taken (%#)", PATIENCE, async (fields, sign) => {
  const tenant = await newTenant();
  const session = await tenant.open();
  const challenge = await session.challenge((await session.authorize(transfer(500))).challenge);
  const create = () =>
    ok(tenant.send("POST", "/v1/webhooks", tenant.keys.admin, { url: "http://127.0.0.1/hook", ...fields }));
  const [webhook, another] = [await create(), await create()];
  const [address, otherAddress] = [webhook, another].map(({ callback_url }) => callback_url.split("/").at(-1));
  const call = (to, ...message) =>
    tenant.send("POST", `/v1/callbacks/${fields.kind}/${encodeURIComponent(to)}`, undefined, ...message);

  // Signed afresh each time, since a long run outlasts a signature.
  const addresses = forgeries(address, otherAddress);
  await expectRefused(addresses, (to) => call(to, ...sign(webhook, challenge)), "401 unauthenticated", "404 not_found");

  const [body, headers] = sign(webhook, challenge);
  const damaged = (text, part = text) => mutated(one(text), PIECES).filter((each) => !each.split(/\s/).includes(part));
  const messages = fc.oneof(
    mutated(one(body), PIECES)
      .filter((each) => each !== body)
      .map((each) => [each, headers]),
    // A standard signature may stand among others.
    ...Object.entries(headers).map(([name, value]) =>
      damaged(value, value.split(" ").at(-1)).map((each) => [body, { ...headers, [name]: each }]),
    ),
  );
  await expectRefused(messages, (message) => call(address, ...message), "401 unauthenticated");
  await ok(call(address, ...sign(webhook, challenge)));
});
