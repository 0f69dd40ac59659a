import { createExecutionContext, runDurableObjectAlarm, runInDurableObject } from "cloudflare:test";
import { describe, expect, test, vi } from "vitest";
import { emptyChain, extendChain } from "../../src/core/audit/chain.ts";
import { createApp } from "../../src/worker/app.ts";
import { PAGES } from "../../src/worker/console/console.tsx";
import { balance, payments, transfer } from "../fixtures.ts";
import { advance, env, HOUR, MINUTE, newTenant, ok, refusalOf, restoreAfterEach } from "./harness.ts";
import { quietly, sealing } from "./logs.ts";

restoreAfterEach();

const ORIGIN = "https://countersign.test";

/** A browser with no script, and one cookie. */
function browser(basePath = "") {
  const app = createApp({ basePath });
  const self = {
    cookie: "",
    async send(method, path, fields?, headers = {}) {
      const init = {
        method,
        body: fields && new URLSearchParams(fields),
        headers: { cookie: self.cookie, ...headers },
      };
      const response = await app.fetch(
        new Request(`${ORIGIN}${basePath}/console${path}`, init),
        env,
        createExecutionContext(),
      );
      self.cookie = response.headers.get("set-cookie")?.split(";")[0] ?? self.cookie;
      return {
        status: response.status,
        headers: response.headers,
        to: response.headers.get("location"),
        text: await response.text(),
      };
    },
    get: (path, headers?) => self.send("GET", path, undefined, headers),
    post: (path, fields = {}, headers = { origin: ORIGIN }) => self.send("POST", path, fields, headers),
  };
  return self;
}

async function signedIn(key, basePath?) {
  const page = browser(basePath);
  expect((await page.post("/sign-in", { key })).status).toBe(303);
  return page;
}

test("the pages say what was only observed, and lead from a rule's count to its calls", async () => {
  const rules = [{ id: "trial", effect: "deny", shadow: true, tools: ["payments.balance"] }];
  const tenant = await newTenant(payments({ rules, policy: { observe: "*" } }));
  await (await tenant.open()).batch([transfer(500), transfer(50_000), balance()]);
  await tenant.events();
  const page = await signedIn(tenant.keys.auditor);
  const wordsOf = async (path) => (await page.get(path)).text.replace(/<[^>]*>/g, "");

  expect((await page.get("/activity")).text).toContain("/activity?span=24h&amp;rule=cap&amp;would=deny#search");
  expect(await wordsOf("/activity")).toContain("would have denied 1 and asked about 1.");
  const found = await wordsOf("/activity?rule=cap&would=deny");
  expect(found.match(/Observed\. .*?\./g)).toEqual(["Observed. Would deny by cap."]);
  expect(await wordsOf("/events?rule=trial")).toContain("Shadow: trial.");
  expect(await wordsOf("/policy")).toContain("This policy only observes *.");
});

describe("signing in", () => {
  test("exchanges a key for a cookie that is no credential, and that ends in four hours or with the key", async () => {
    const tenant = await newTenant();
    const { key, id } = await tenant.newKey({ roles: ["auditor"] });
    const page = browser();
    const { headers } = await page.post("/sign-in", { key });
    expect(headers.get("set-cookie")).toMatch(
      /^__Host-countersign=[^;]+; Max-Age=14400; Path=\/; HttpOnly; Secure; SameSite=Lax$/,
    );
    expect(page.cookie).not.toContain(key.split(".").at(-1));
    expect(await refusalOf(tenant.send("GET", "/v1/audit/logs", page.cookie.split("=")[1]))).toBe(
      "401 unauthenticated",
    );

    const lasting = await signedIn(tenant.keys.auditor);
    await ok(tenant.send("DELETE", `/v1/keys/${id}`, tenant.keys.admin));
    advance(MINUTE);
    expect([(await page.get("/policy")).to, (await lasting.get("/policy")).status]).toEqual([
      "/console/sign-in?next=%2Fpolicy",
      200,
    ]);
    advance(4 * HOUR);
    expect((await lasting.get("/policy")).status).toBe(303);
  });

  test("is refused to what is not a person's key, and leads only into the console", async () => {
    const tenant = await newTenant();
    const others = [
      tenant.keys.host,
      (await tenant.newKey({ roles: ["relay"] })).key,
      (await tenant.open()).token,
      env.ROOT_KEY,
      "",
    ];
    for (const key of others) expect((await browser().post("/sign-in", { key })).status).toBe(403);
    for (const next of ["//evil.test", "https://evil.test", "/../v1/keys", "/a\r\nb"]) {
      expect((await browser().post("/sign-in", { key: tenant.keys.admin, next })).to).toBe("/console");
    }
  });

  test("by a link works once and for ten minutes, and a page or a preview that leads to it spends nothing", async () => {
    const { send, keys } = await newTenant();
    const newLink = async () =>
      new URL((await ok(send("POST", "/v1/sign-in-links", keys.auditor))).url).searchParams.get("link");
    const [link, late] = [await newLink(), await newLink()];
    for (const headers of [
      {},
      { "sec-fetch-site": "cross-site" },
      { "sec-fetch-site": "none", "sec-purpose": "prefetch" },
    ]) {
      expect((await browser().get(`/sign-in?link=${link}`, headers)).headers.get("set-cookie")).toBeNull();
    }
    expect((await Object.assign(browser(), { cookie: `__Host-countersign=${link}` }).get("/policy")).status).toBe(303);
    const racing = await Promise.all(Array.from({ length: 5 }, () => browser().post("/sign-in", { link })));
    expect(racing.map(({ status }) => status).sort()).toEqual([303, 403, 403, 403, 403]);
    advance(10 * MINUTE);
    expect((await browser().post("/sign-in", { link: late })).status).toBe(403);
  });
});

test("every form is refused from another origin, or from none, and changes nothing", async () => {
  const tenant = await newTenant();
  const page = await signedIn((await tenant.newKey({ roles: ["admin", "approver"], principal: "a" })).key);
  const before = await tenant.events();
  const paths = [
    "/sign-in",
    "/sign-out",
    ...PAGES.filter(({ method }) => method === "POST").map(({ path }) => path.replace(":id", "1")),
  ];
  for (const path of paths) {
    for (const headers of [
      {},
      { origin: "null" },
      { origin: "https://a.countersign.test" },
      { origin: "http://countersign.test" },
    ]) {
      expect((await page.post(path, {}, headers)).text, path).toContain("not sent from the console");
    }
  }
  expect(await tenant.events()).toEqual(before);
});

test("every answer forbids inline script and framing, and no page is cached", async () => {
  const page = await signedIn((await newTenant()).keys.admin);
  for (const path of ["", "/sign-in", "/keys", "/inbox", "/nowhere", "/assets/page.js"]) {
    const { headers } = await page.get(path);
    expect(headers.get("content-security-policy"), path).toMatch(
      /^default-src 'none'; script-src 'self'; .*frame-ancestors 'none'$/,
    );
    expect(headers.get("cache-control") === "no-store").toBe(!path.endsWith(".js"));
  }
});

test("an answer needs the digest that was shown, and a scope that was offered", async () => {
  const tenant = await newTenant();
  const session = await tenant.open();
  const { id, digest } = await session.challenge((await session.authorize(transfer(500))).challenge);
  const page = await signedIn(tenant.keys.approver, "/mounted");
  expect((await page.post(`/challenges/${id}`, { verdict: "approve", digest: "stale" })).status).toBe(409);
  expect((await page.post("/inbox", { verdict: "approve", challenge: `${id}.stale` })).text).toContain("was not taken");
  const answer = { verdict: "approve", digest, scope: "resources", lifetime: "session" };
  expect((await page.post(`/challenges/${id}`, answer)).to).toBe(`/mounted/console/challenges/${id}`);
  expect(await tenant.grants()).toEqual([]);
});

test("the largest arguments make a page of about their own size, with each of their top members in view", async () => {
  const tenant = await newTenant(payments({ transfer: { open: true } }));
  const session = await tenant.open();
  const args = { note: "a\u200B".repeat(200_000), items: Array(100_000).fill([1]), to: "acct_last", amount: 500 };
  const { challenge } = await session.authorize({ tool: "payments.transfer", arguments: args });
  const { text } = await (await signedIn(tenant.keys.approver)).get(`/challenges/${challenge.id}`);
  expect(text.length).toBeLessThan(2_000_000);
  expect(text.replace(/<details>.*?<\/details>/gs, "")).toContain("acct_last");
});

describe("a challenge's page", () => {
  async function shown(call, config = payments({ transfer: { open: true } }), claims = {}) {
    const tenant = await newTenant(config);
    const session = await tenant.open(claims);
    const challenge = await session.challenge((await session.authorize(call)).challenge);
    const page = await signedIn(tenant.keys.approver);
    const path = `/challenges/${challenge.id}`;
    const { text } = await page.get(path);
    const unfolded = text.replace(/<details>.*?<\/details>/gs, "").replace(/<[^>]*>/g, "");
    return { tenant, session, page, path, digest: challenge.digest, text, unfolded };
  }
  const paying = (more) => ({ tool: "payments.transfer", arguments: { to: "acct_1", amount: 500, ...more } });

  test("folds no short text at a carriage return or a line separator, and marks spaces that are not plain", async () => {
    const { unfolded } = await shown(paying({ a: "ls\r; one", b: "ls\u2028; two", c: "echo\u00A0#; three" }));
    for (const text of ["lsU+000D; one", "lsU+2028; two", "echoU+00A0#; three"]) expect(unfolded).toContain(text);
  });

  test("quotes a name that could pass for another, and folds a long one", async () => {
    const { unfolded } = await shown(paying({ "": 1, "amount ": 2, ["k".repeat(5000)]: 3 }));
    expect(unfolded).toContain("&quot;&quot;1");
    expect(unfolded).toContain("&quot;amount &quot;2");
    expect(unfolded).not.toContain("k".repeat(501));
  });

  test("has the directory in view, and says how far a remembered command or URL reaches", async () => {
    const resources = [
      { kind: "command", from: "/line" },
      { kind: "url", from: "/site" },
    ];
    const call = { ...paying({ line: "rm -r build", site: "https://a.example/b" }), cwd: "/srv/live" };
    const { text, unfolded } = await shown(call, payments({ transfer: { open: true, resources } }));
    expect(unfolded).toContain("In /srv/live");
    expect(text.replace(/<[^>]*>/g, "")).toContain(
      "commands that start with rm -r build; url https://a.example/b (with any query)",
    );
  });

  test("takes a no with a full message of many lines, and remembers it whatever the uses say", async () => {
    const { tenant, page, path, digest } = await shown(transfer(500));
    const answer = { verdict: "reject", digest, scope: "tool", lifetime: "session", uses: "2" };
    expect((await page.post(path, { ...answer, message: `${"a\r\n".repeat(511)}b` })).status).toBe(303);
    expect(await tenant.grants()).toMatchObject([{ effect: "deny" }]);
  });

  test("comes back with the message when an answer is not taken, but takes no message from its address", async () => {
    const { page, path, digest } = await shown(transfer(500));
    const answer = { verdict: "approve", digest, message: "Just this week", scope: "tool", lifetime: "session" };
    expect((await page.post(path, { ...answer, uses: "0" })).text).toMatch(/not taken.*Just this week<\/textarea>/s);
    expect((await page.get(`${path}?message=planted`)).text).not.toContain("planted");
  });

  test("says that its session has ended once it is forgotten, also to a late answer", async () => {
    const { session, page, path, digest } = await shown(transfer(500), undefined, { ttl: "1m" });
    advance(10 * MINUTE);
    await runDurableObjectAlarm(session.ledger());
    for (const { status, text } of [await page.get(path), await page.post(path, { verdict: "approve", digest })])
      expect([status, text]).toEqual([404, expect.stringContaining("Its session has ended")]);
  });

  test("is where a person returns whose sign-in ended before they answered, once they are told so", async () => {
    const { tenant, page, path, digest } = await shown(transfer(500));
    page.cookie = "";
    const headers = { origin: ORIGIN, referer: `${ORIGIN}/console${path}` };
    const { to } = await page.post(path, { verdict: "approve", digest }, headers);
    expect((await page.get(to.replace("/console", ""))).text).toContain("nothing was changed");
    const next = new URL(to, ORIGIN).searchParams.get("next");
    expect((await page.post("/sign-in", { key: tenant.keys.approver, next })).to).toBe(`/console${path}`);
  });
});

test("whoever has no key at hand is told how to get a link", async () => {
  expect((await browser().get("/sign-in")).text).toContain("countersign console");
});

test("a link that no longer works lets whoever is signed in stay so", async () => {
  const page = await signedIn((await newTenant()).keys.admin);
  expect((await page.post("/sign-in", { link: "used" })).text).toContain("Stay signed in");
  expect((await browser().post("/sign-in", { link: "used" })).text).not.toContain("Stay signed in");
});

test("the summary counts each decision and rule once, over shards, seals and spans", async () => {
  quietly();
  const tenant = await newTenant(undefined, { audit_shards: 3 });
  const calls = async () => {
    for (const id of "abc")
      await (await tenant.open({ subject: { id } })).batch([balance(), balance(), transfer(500), transfer(50_000)]);
  };
  await calls();
  await sealing(() => tenant.events());
  advance(3 * HOUR);
  await calls();
  await tenant.events();

  for (const [span, length, times] of [
    ["2h", 24, 1],
    ["24h", 48, 2],
    ["7d", 42, 2],
  ]) {
    const { steps, rules } = await ok(tenant.audit(`summary?span=${span}`));
    const totals = ["allow", "confirm", "deny"].map((outcome) => steps.reduce((sum, step) => sum + step[outcome], 0));
    expect([steps.length, totals, rules.map(({ count }) => count)]).toEqual([
      length,
      ...Array(2).fill([6, 3, 3].map((n) => n * times)),
    ]);
  }
});

test("with 100,000 events in the log, each page reads about as much of it as with 1,000", async () => {
  const tenant = await newTenant();
  const [page, session] = [await signedIn(tenant.keys.auditor), await tenant.open()];
  await session.authorize(transfer(50_000));
  await tenant.events();
  const name = { home: { tenant: tenant.id, shards: 1 }, place: { shard: 0, part: 0 } };
  const paths = [
    "/activity",
    "/activity?span=7d",
    "/activity?outcome=deny",
    "/events?type=call.deny",
    "/changes",
    "/sessions",
    "/activity?subject=nobody",
    `/sessions/${session.id}`,
    "/events/0.0-500",
  ];
  let tail = emptyChain("filler");

  async function costsAfter(batches) {
    const spy = await runInDurableObject(tenant.log()(), async (log, { storage: { sql } }) => {
      for (let batch = 0; batch < batches; batch++) {
        const time = new Date().toISOString();
        const lines = Array.from({ length: 100 }, () => {
          const { line, link } = extendChain(
            tail,
            { type: "call.allow", outcome: "allow", subject: "bo", rules: ["all"] },
            time,
          );
          tail = link;
          return line;
        });
        await log.append(name, { chain: "filler", lines: lines.join("\n") });
      }
      return vi.spyOn(sql, "exec");
    });
    const costs = [];
    for (const path of paths) {
      spy.mockClear();
      expect((await page.get(path)).status).toBe(200);
      costs.push(
        await runInDurableObject(tenant.log()(), () =>
          spy.mock.results.reduce((rows, { value }) => rows + value.rowsRead, 0),
        ),
      );
    }
    spy.mockRestore();
    return costs;
  }

  const [small, large] = [await costsAfter(10), await costsAfter(990)];
  expect(Math.min(...small)).toBeGreaterThan(0);
  // A proof has a hash more for each doubling.
  for (const [at, rows] of large.entries()) expect(rows, paths[at]).toBeLessThanOrEqual(small[at] + 25);
}, 120_000);

test("events of a later version are stored, found, counted and shown", async () => {
  const tenant = await newTenant();
  await tenant.events();
  const bodies = [
    { type: "call.observed", outcome: "observed", subject: "bo", rules: 7, resources: "all", labels: {}, tool: [] },
    { type: "call.allow", outcome: "allow", subject: "bo", rules: ["all"], labels: ["new"], weather: "rain" },
  ];
  let tail = emptyChain("later");
  const lines = bodies.map((body) => {
    const { line, link } = extendChain(tail, body, new Date().toISOString());
    tail = link;
    return line;
  });
  const name = { home: { tenant: tenant.id, shards: 1 }, place: { shard: 0, part: 0 } };
  await runInDurableObject(tenant.log()(), (log) => log.append(name, { chain: "later", lines: lines.join("\n") }));

  // The harness would hold the answer to this version's format.
  const headers = { authorization: `Bearer ${tenant.keys.auditor}` };
  const search = new Request(`${ORIGIN}/v1/audit/events?subject=bo`, { headers });
  const { items } = await (await createApp().fetch(search, env, createExecutionContext())).json();
  expect(items).toMatchObject(bodies);
  expect((await ok(tenant.audit("summary"))).rules).toEqual([{ id: "all", count: 1 }]);
  const page = await signedIn(tenant.keys.auditor);
  expect((await page.get("/events")).text).toContain("call.observed");
  expect((await page.get("/activity")).status).toBe(200);
  const shown = await Promise.all(items.map(({ index }) => page.get(`/events/0.0-${index}`)));
  expect(shown).toMatchObject([
    { status: 200, text: expect.stringContaining("resources") },
    { status: 200, text: expect.stringContaining("weather") },
  ]);
});

test("a call's page shows its recorded arguments, as text, to a key that may read them and until they expire", async () => {
  const tenant = await newTenant(payments({ policy: { record: { tools: "*", keep: "1h" } } }));
  const args = { to: "<b>MARKER</b>", amount: 5, memo: "hush" };
  await (await tenant.open()).authorize({ tool: "payments.transfer", arguments: args });
  const [{ log, index }] = await tenant.events("type=call.allow");
  const reader = await signedIn((await tenant.newKey({ roles: ["auditor", "records"] })).key);
  const read = async (page) => (await page.get(`/calls/${log}-${index}`)).text;

  const shown = await read(reader);
  expect(shown).toContain("&lt;b&gt;MARKER&lt;/b&gt;");
  expect(shown).not.toContain("hush");
  const refused = await read(await signedIn(tenant.keys.auditor));
  advance(HOUR);
  const expired = await read(reader);
  expect(refused).toContain("needs the role records");
  expect(expired).toContain("Their record has expired.");
  expect(refused + expired).not.toContain("MARKER");
});

test("the page of questions shows answers and proposals, and only to a key that may read records", async () => {
  const tenant = await newTenant(payments({ policy: { record: { tools: "*", keep: "1h" } } }));
  for (const amount of [240, 243, 260, 280, 900]) {
    const { challenge } = await (await tenant.open()).authorize(transfer(amount));
    advance(MINUTE);
    await ok(tenant.answer(challenge, amount < 900 ? "approve" : "reject"));
  }
  await tenant.events();
  const textFor = async (roles) =>
    (await (await signedIn((await tenant.newKey({ roles })).key)).get("/questions")).text;

  const text = await textFor(["auditor", "records"]);
  expect(text).toContain("80% yes: 4 approved, 1 rejected. The median wait is 60 s.");
  expect(text).toContain("amount up to 250");
  expect(await textFor(["auditor", "admin"])).not.toContain("amount up to");
});
