/** The client, in workerd, where its clock and the service's can be moved together. */
import { expect, it } from "vitest";
import { EVERYTHING } from "../fixtures.ts";
import { emptyTenant } from "../tenant.ts";
import { advance, HOUR, restoreAfterEach } from "./harness.ts";
import { send } from "./service.ts";

restoreAfterEach();

/** `link.aheadMs` is how far the service's clock is ahead of the client's. */
async function newShop(claims = {}) {
  const { admin, as, hostKey, answer } = await emptyTenant();
  const declared = { inputSchema: { type: "object" }, capabilities: ["data.write"], effect: "write" };
  const rules = [
    { id: "all", effect: "allow", tools: "*" },
    { id: "slow", effect: "confirm", tools: ["refund"], approval: { ttl: "24h" } },
  ];
  await admin.publish({ tools: ["refund", "note"].map((name) => ({ name, ...declared })), policy: { rules } });

  const link = { reads: 0, down: false, aheadMs: 0 };
  const fetch = async (address, init) => {
    if (link.down) throw new TypeError("fetch failed");
    if (init.method === "GET" && address.includes("/v1/sessions/")) link.reads++;
    advance(link.aheadMs);
    return send(address, init).finally(() => advance(-link.aheadMs));
  };
  const session = await as(hostKey, { fetch, retries: 0 }).openSession({
    subject: { id: "ada" },
    intent: EVERYTHING,
    ...claims,
  });
  const attempt = (tool, options = {}) => session.run(tool, {}, options, () => "ran").catch((error) => error.code);
  return { session, link, attempt, answer, elsewhere: () => as(hostKey).session(session.id) };
}

it("runs a call that waited 20 hours", async () => {
  const { link, attempt, answer } = await newShop();
  const onChallenge = (challenge) => {
    advance(20 * HOUR);
    return answer(challenge);
  };
  expect([await attempt("refund", { onChallenge }), await attempt("note"), link.reads]).toEqual(["ran", "ran", 1]);
});

it("goes on when only the service's clock says that the token has run out", async () => {
  const { link, attempt } = await newShop();
  await attempt("refund", { wait: 0 });
  link.aheadMs = 9 * HOUR;
  expect([await attempt("note"), await attempt("note"), link.reads]).toEqual(["ran", "ran", 1]);
});

it("makes no further request while its token has time left", async () => {
  const { link, attempt, answer } = await newShop();
  const onChallenge = (challenge) => {
    advance(7 * HOUR);
    return answer(challenge);
  };
  expect([await attempt("refund", { onChallenge }), await attempt("note"), link.reads]).toEqual(["ran", "ran", 0]);
});

it.each([
  ["evaluate", (session) => session.evaluate("note", {}), { outcome: "allow" }],
  ["authorizeBatch", (session) => session.authorizeBatch([{ tool: "note", arguments: {} }]), [{ outcome: "allow" }]],
  ["delegate", (session) => session.delegate(EVERYTHING), { token: expect.any(String) }],
])("fetches the later token for %s", async (_, request, answered) => {
  const { session, attempt } = await newShop();
  await attempt("refund", { wait: 0 });
  advance(20 * HOUR);
  expect(await request(session)).toMatchObject(answered);
});

it.each([0, 20])("never takes the token of an intent that was renewed elsewhere, after %i hours", async (hours) => {
  const { session, link, attempt, elsewhere } = await newShop();
  const { token } = session;
  const other = await elsewhere();
  await other.renewIntent(EVERYTHING);
  await other.authorize("refund", {});
  advance(hours * HOUR);
  expect([await attempt("note"), await attempt("note")]).toEqual(["session_ended", "session_ended"]);
  expect([session.token, link.reads, (await session.state()).status]).toEqual([token, 1, "open"]);
});

it("extends the token of an intent that it renewed itself", async () => {
  const { session, attempt } = await newShop();
  await session.renewIntent(EVERYTHING);
  await attempt("refund", { wait: 0 });
  advance(20 * HOUR);
  expect(await attempt("note")).toBe("ran");
});

it("ends with a session that was given its own ttl, and asks about that once", async () => {
  const { link, attempt } = await newShop({ ttl: "1h" });
  await attempt("refund", { wait: 0 });
  advance(2 * HOUR);
  expect([await attempt("note"), await attempt("note"), link.reads]).toEqual(["session_ended", "session_ended", 1]);
});

it("does not take an outage for the session's end", async () => {
  const { link, attempt } = await newShop();
  await attempt("refund", { wait: 0 });
  advance(20 * HOUR);
  link.down = true;
  expect(await attempt("note")).toBe("unreachable");
  link.down = false;
  expect(await attempt("note")).toBe("ran");
});
