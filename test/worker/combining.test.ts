/** Grants that meet a confirmation together, that know their labels, and that pass over incidental arguments. */
import { describe, expect, test } from "vitest";
import { checkConfiguration } from "../../src/core/release/configuration.ts";
import { tool } from "../fixtures.ts";
import { advance, HOUR, newTenant, ok, query, refusalOf, restoreAfterEach, verdict } from "./harness.ts";

restoreAfterEach();

const text = { type: "string" };
const TOOLS = [
  tool(
    "sh",
    { line: text, why: text },
    { incidental: ["/why"], resources: [{ kind: "command", from: "/line", analyze: true }] },
  ),
  tool("read", { path: text }, { resources: [{ kind: "path", from: "/path", access: "read" }] }),
  tool("get", { url: text }, { resources: [{ kind: "url", from: "/url" }] }),
  tool("pay", { from: text, to: text }, { resources: ["/from", "/to"].map((from) => ({ kind: "account", from })) }),
  tool(
    "upload",
    { path: text, url: text },
    {
      resources: [
        { kind: "path", from: "/path", access: "read" },
        { kind: "url", from: "/url" },
      ],
    },
  ),
];
const UNKNOWN = { resource: { kind: "command", any: ["**"], access: "unknown" } };
const outside = (kind) => ({ resource: { kind, any: ["/**"], except: ["**"] } });
const configuration = (...more) => ({
  tools: TOOLS,
  policy: {
    rules: [
      { id: "all", effect: "allow", tools: "*" },
      { id: "unknown", effect: "confirm", when: UNKNOWN },
      { id: "outside", effect: "confirm", when: { any: [outside("path"), outside("operand")] } },
      { id: "others", effect: "confirm", tools: ["get", "pay"] },
      ...more,
    ],
  },
});

const sh = (line, why?) => ({ tool: "sh", arguments: { line, why } });
const CALLS = {
  sh,
  read: (path) => ({ tool: "read", arguments: { path } }),
  get: (url) => ({ tool: "get", arguments: { url } }),
};

async function scene(...rules) {
  const tenant = await newTenant(configuration(...rules));
  const open = () => tenant.open({ workspace: { root: "/w" }, influence_complete: true, ttl: "30d" });
  const session = await open();
  const asked = async (call) => session.challenge((await session.authorize(call)).challenge);
  return {
    tenant,
    session,
    open,
    asked,
    grant: (resources, more = {}) => ok(tenant.grant({ tool: "sh", resources, ...more })),
    outcomes: async (...calls) => (await session.batch(calls)).map(({ outcome }) => outcome).join(" "),
    /** Approves a call, and remembers one of its offers. */
    async remember(call, scope = "similar", lifetime = "session") {
      const challenge = await asked(call);
      const { scope: _, ...offer } = challenge.offers.find((each) => each.scope === scope);
      await ok(tenant.answer(challenge, "approve", { remember: { lifetime, ...offer } }));
      await session.authorize(call);
      return offer;
    },
  };
}

describe("with make and cargo build remembered", () => {
  async function remembered(...rules) {
    const made = await scene(...rules);
    const grants = [
      await made.grant({ command: ["make"] }, { uses: 9 }),
      await made.grant({ command: ["cargo build"] }, { uses: 9, ttl: "1h" }),
    ];
    return { ...made, grants, uses: async () => (await made.tenant.grants()).map(({ uses }) => uses) };
  }

  test("a line passes if each part is allowed or granted, and each grant that it needed spends a use", async () => {
    const { tenant, outcomes, uses, grants } = await remembered();
    const lines = [
      "make test 2>&1 | tail -20",
      "cd src && make test",
      "timeout 60 make",
      "CI=1 make",
      "make test && cargo build",
    ];
    expect(await outcomes(...lines.map((line) => sh(line)))).toBe("allow allow allow allow allow");
    expect(await uses()).toEqual([4, 8]);
    const logged = (await tenant.events("type=call.allow")).map(({ grant_ids }) => grant_ids);
    expect(logged).toEqual([...Array(4).fill(undefined), grants.map(({ id }) => id)]);
  });

  test("a line asks about its other parts alone, and spends nothing", async () => {
    const { asked, outcomes, uses } = await remembered();
    const { asking, offers } = await asked(sh("make && curl https://example.com/a"));
    expect(asking).toEqual([{ kind: "command", value: "curl https://example.com/a" }]);
    expect(offers.map(({ scope }) => scope)).toEqual(["request", "resources", "similar", "tool"]);
    expect(offers[2].resources).toEqual({ command: ["curl"], url: ["https://example.com"] });
    const lines = ["sudo make", "PATH=. make", "LD_PRELOAD=a.so make", "make > /etc/a", "make -f /etc/a"];
    expect(await outcomes(...lines.map((line) => sh(line)))).toBe("confirm confirm confirm confirm confirm");
    expect(await uses()).toEqual([9, 9]);
  });

  test("a grant that the others make up for spends nothing", async () => {
    const { grant, outcomes, uses } = await remembered();
    await grant({ command: ["make", "go test"] }, { uses: 9 });
    expect(await outcomes(sh("make && go test | tail"))).toBe("allow");
    expect(await uses()).toEqual([9, 9, 8]);
  });

  test("an authorization ends with any of its grants, and a call says when one has expired", async () => {
    const { tenant, session, grants } = await remembered();
    const call = sh("make && cargo build");
    const decision = await session.authorize(call);
    advance(2 * HOUR);
    expect(await session.decide(call)).toBe("confirm: confirmation_required(unknown), ttl_expired");
    advance(-2 * HOUR);
    await ok(tenant.revoke(grants[1]));
    expect(await refusalOf(session.consume(decision, call))).toBe("403 revoked");
  });

  test("any other rule needs the whole call covered, and a firm one is never met", async () => {
    const long = { id: "long", effect: "confirm", tools: ["sh"], when: { expr: "size(args.line) > 12" } };
    const firm = {
      id: "firm",
      effect: "confirm",
      when: { resource: { kind: "command", any: ["make clean"] } },
      approval: { each_time: true },
    };
    const { outcomes } = await remembered(long, firm);
    expect(await outcomes(sh("make && cargo build"), sh("make test | tail"), sh("make clean"))).toBe(
      "allow confirm confirm",
    );
  });
});

test("grants for two pairs of accounts do not allow a third pair", async () => {
  const { grant, outcomes } = await scene();
  for (const account of [
    ["a", "b"],
    ["c", "d"],
  ])
    await grant({ account }, { tool: "pay" });
  const pay = (from, to) => ({ tool: "pay", arguments: { from, to } });
  expect(await outcomes(pay("a", "b"), pay("c", "d"), pay("a", "d"))).toBe("allow allow confirm");
});

test.each([
  ["the site", { when: { resource: { kind: "url", any: ["**"] } } }],
  ["the whole call", {}],
])("a grant to send a folder to a site sends no other file there, under a rule about %s", async (_, rule) => {
  const { grant, outcomes } = await scene({ id: "uploads", effect: "confirm", tools: ["upload"], ...rule });
  await grant({ path: ["/w/reports/**"], url: ["https://a.example"] }, { tool: "upload" });
  await grant({ path: ["/w/keys/**"], url: ["https://b.example"] }, { tool: "upload" });
  const upload = (path, site) => ({ tool: "upload", arguments: { path, url: `https://${site}.example/` } });
  expect(await outcomes(upload("reports/x", "a"), upload("keys/x", "b"), upload("keys/x", "a"))).toBe(
    "allow allow confirm",
  );
});

describe("the similar offer", () => {
  test.each([
    ["sh", "uv run pytest -x a.py", "uv run pytest b", "uv run python"],
    ["sh", "git commit -m a", "git commit -am b", "git commit --amend"],
    ["sh", "rm a.py", "rm b.py c.py", "rm src/b.py"],
    ["sh", "rm a.py", "rm -f b.py", "rm -r src"],
    ["sh", "curl https://a.example/x", "curl -s https://a.example/y", "curl https://b.example/x"],
    ["sh", "cat /opt/app/a", "head /opt/app/lib/b", "echo > /opt/app/a"],
    ["sh", "cat /dev/zero", "head /dev/zero", "cat < /dev/tcp/a.example/80"],
    ["read", "/opt/app/a", "/opt/app/lib/b", "/opt/other"],
    ["read", "/home/ada/notes", "/home/ada/notes/a", "/home/ada/mail"],
    ["get", "https://a.example/x?q", "https://a.example/y", "https://a.example:8443/x"],
  ])("for %s %s covers %s, and not %s", async (name, first, covered, other) => {
    const { remember, outcomes } = await scene();
    await remember(CALLS[name](first));
    expect(await outcomes(CALLS[name](covered), CALLS[name](other))).toBe("allow confirm");
  });

  test("for an interpreter says that it covers any code", async () => {
    const offer = await (await scene()).remember(sh("python a.py"));
    expect(offer).toEqual({ resources: { command: ["python"] }, note: "It covers any code that is given to python." });
  });

  test("is erased with the challenge's arguments", async () => {
    const { tenant, session, asked } = await scene();
    await ok(tenant.answer(await asked(sh("make hunter2 hunter2/a")), "reject"));
    expect(JSON.stringify(await query(session.ledger, "SELECT record FROM challenges"))).not.toContain("hunter2");
  });
});

test("remembering what a line read does not let another write there", async () => {
  const { remember, outcomes } = await scene();
  await remember(sh("cat /opt/a"), "resources");
  expect(await outcomes(sh("cat /opt/a"), sh("echo > /opt/a"))).toBe("allow confirm");
});

test.each([
  [{ readable: ["/a"] }, "/readable"],
  [{ readable: ["/a"], resources: { path: ["/a"] }, effect: "deny" }, "/readable"],
  [{ readable: [""], resources: {} }, "/readable/0"],
])("a grant with %j is refused", async (terms, path) => {
  const { body } = await (await scene()).tenant.grant({ tool: "sh", ...terms });
  expect(body).toMatchObject({ code: "invalid_request", path });
});

test("a rule per influence asks once more for each new label, and again in another session", async () => {
  const tainted = {
    id: "tainted",
    effect: "confirm",
    when: { all: [{ influence: ["untrusted"] }, UNKNOWN] },
    approval: { per_influence: true },
  };
  const { session, open, remember, outcomes } = await scene(tainted);
  const line = sh("make test | tail");
  await remember(sh("make"));
  expect(await outcomes(line)).toBe("allow");
  for (const label of ["untrusted", "private"]) {
    await session.influence({ labels: [label] });
    expect(await outcomes(line)).toBe("confirm");
    await remember(sh("make"), "similar", "permanent");
    expect(await outcomes(sh("make all | tail"))).toBe("allow");
  }
  const other = await open();
  expect(verdict(await other.authorize(line))).toMatch(/^allow/);
  await other.influence({ labels: ["untrusted"] });
  expect(verdict(await other.authorize(line))).toMatch(/^confirm/);
});

describe("an incidental argument", () => {
  test("is shown, and is no part of what a rejection, an approval or a grant is matched by", async () => {
    const { tenant, session, asked, remember } = await scene();
    const first = await asked(sh("make a", "Builds"));
    expect(first.arguments).toEqual({ line: "make a", why: "Builds" });
    expect((await asked(sh("make a"))).id).toBe(first.id);
    await ok(tenant.answer(first, "reject"));
    expect(await session.decide(sh("make a", "Harmless"))).toBe("deny: rejected_by_approver");

    await ok(tenant.answer(await asked(sh("make b", "One"))));
    expect(await session.decide(sh("make b", "Two"))).toBe("allow: approved(unknown)");
    await remember(sh("make c", "One"), "request");
    expect(await session.decide(sh("make c", "Two"))).toBe("allow: allowed_by_grant(unknown)");
    expect(await session.decide(sh("make d", "One"))).toMatch(/^confirm/);
  });

  test("still binds the authorization", async () => {
    const { session } = await scene();
    const decision = await session.authorize(sh("ls", "One"));
    expect(await refusalOf(session.consume(decision, sh("ls", "Two")))).toBe("422 binding_mismatch");
  });

  const errorsOf = (document) => checkConfiguration(document).errors?.map(({ code }) => code);
  test.each([
    { expr: 'args.why == "a"' },
    { expr: 'args.?why.orValue("") == "a"' },
    { expr: 'args["why"] == "a"' },
    { provenance: { argument: "/why", trust: ["user"] } },
  ])("cannot be read by %j", (when) => {
    expect(errorsOf(configuration({ id: "reads", effect: "deny", tools: ["sh"], when }))).toEqual(["incidental"]);
  });

  test("gives no resource, and is hidden from an expression that reads all arguments", async () => {
    const tools = [{ ...TOOLS[0], incidental: ["/line"] }, ...TOOLS.slice(1)];
    expect(errorsOf({ ...configuration(), tools })).toEqual(["incidental"]);
    const { session } = await scene({ id: "size", effect: "deny", tools: ["sh"], when: { expr: "size(args) > 1" } });
    expect(await session.decide(sh("ls", "One"))).toMatch(/^allow/);
  });
});

test("a release that uses an addition is stored in a format that the first version refuses", async () => {
  const { tenant } = await scene({ id: "more", effect: "confirm", tools: "*", approval: { per_influence: true } });
  const versionsOf = (each) =>
    Promise.all(
      ["registry", "policies"].map(
        async (path) => (await ok(each.send("GET", `/v1/${path}/current`, each.keys.admin))).v,
      ),
    );
  expect([await versionsOf(tenant), await versionsOf(await newTenant())]).toEqual([
    [2, 2],
    [1, 1],
  ]);
});
