import { describe, expect, test } from "vitest";
import { EVERYTHING, tool } from "../fixtures.ts";
import { newTenant, ok, refusalOf, verdict } from "./harness.ts";

const text = { type: "string" };
const tools = [
  tool(
    "read",
    { path: text },
    { capabilities: ["fs.read"], resources: [{ kind: "path", from: "/path", access: "read" }] },
  ),
  tool(
    "write",
    { path: text },
    { capabilities: ["fs.write"], effect: "write", resources: [{ kind: "path", from: "/path", access: "write" }] },
  ),
  tool(
    "bash",
    { line: text },
    { capabilities: ["process.spawn"], effect: "write", resources: [{ kind: "command", from: "/line" }] },
  ),
  tool("fetch", { url: text }, { capabilities: ["network.fetch"], resources: [{ kind: "url", from: "/url" }] }),
  tool("touch", {}, { capabilities: ["fs.write"], effect: "write" }),
];
const all = { id: "all", effect: "allow", tools: "*" };
const noEnv = {
  id: "no-env",
  effect: "deny",
  when: { resource: { kind: "path", any: ["**/.env"] } },
  message: "No secrets.",
};
const workspace = { root: "/work" };

const open = async (rules, claims = {}, policy = {}) =>
  (await newTenant({ tools, policy: { rules, ...policy } })).open({ workspace, ...claims });
const read = (path, more = {}) => ({ tool: "read", arguments: { path }, ...more });
const bash = (line) => ({ tool: "bash", arguments: { line } });
const outcomes = async (session, calls) => (await session.batch(calls)).map(({ outcome }) => outcome).join(" ");

test("each part of a shell line is judged, and the strictest wins", async () => {
  const session = await open([
    { id: "safe", effect: "allow", when: { resource: { kind: "command", all: ["cd", "git status"] } } },
    { id: "no-rm", effect: "deny", when: { resource: { kind: "command", any: ["rm"] } } },
  ]);
  const lines = ["cd x && git status", "git status && make", "git statusx", "git status $(sudo rm x)"];
  expect((await session.batch(lines.map(bash))).map(verdict)).toEqual([
    "allow: allowed_by_rule(safe)",
    "deny: no_matching_rule",
    "deny: no_matching_rule",
    "deny: denied_by_rule(no-rm)",
  ]);
});

test("with the Windows style, rule and argument are normalised alike, and case is never folded otherwise", async () => {
  const rules = [all, { id: "hidden", effect: "deny", when: { resource: { kind: "path", any: ["Secret/**"] } } }];
  const windows = await open(rules, { workspace: { root: "C:\\Work", style: "windows" } });
  expect(await outcomes(windows, [read("c:/work/SECRET\\a"), read("secret\\a"), read("public\\a")])).toBe(
    "deny deny allow",
  );
  expect(await outcomes(await open(rules), [read("Secret/a"), read("secret/a")])).toBe("deny allow");
});

test("a directory's pattern covers the directory itself, dots are resolved, and a longer name is not inside", async () => {
  const session = await open([all, noEnv], { intent: { ...EVERYTHING, resources: { path: ["/work/**"] } } });
  const paths = ["/work/", "/work/.config", "/work/src/../.env", "/work2/a", "../etc/passwd"];
  expect((await session.batch(paths.map((path) => read(path)))).map(verdict)).toEqual([
    "allow: allowed_by_rule(all)",
    "allow: allowed_by_rule(all)",
    "deny: denied_by_rule(no-env)",
    "deny: outside_scope",
    "deny: outside_scope",
  ]);
});

test("one matcher serves an intent, a key's ceiling, a delegation and the policy's ceiling", async () => {
  const scope = { ...EVERYTHING, resources: { path: ["src/**"] } };
  const tenant = await newTenant({ tools, policy: { rules: [all] } });
  const holders = [
    await tenant.open({ workspace, intent: scope }),
    await tenant.open({ workspace }, (await tenant.newKey({ roles: ["host"], ceiling: scope })).key),
    await (await tenant.open({ workspace })).delegate(scope),
    await open([all], {}, { ceiling: scope }),
  ];
  const calls = [
    read("src/a.ts"),
    read("test/a.ts"),
    read("~/src/a.ts"),
    { tool: "fetch", arguments: { url: "https://example.com" } },
  ];
  for (const holder of holders) expect(await outcomes(holder, calls)).toBe("allow deny deny deny");
});

test("a denial names its rule and release, and gives the model a short message that quotes nothing", async () => {
  const decision = await (await open([all, noEnv])).authorize(read("MARKER/.env"));
  expect(decision).toMatchObject({
    release: 1,
    reasons: [{ code: "denied_by_rule", rule: "no-env", message: "No secrets." }],
  });
  expect(JSON.stringify(decision)).not.toContain("MARKER");
});

describe("a resource that cannot be read", () => {
  test("makes a deny rule ask, firmly, in every mode", async () => {
    const mode = "danger-full-access";
    const session = await open([all, noEnv], { mode }, { modes: [mode] });
    const { requirements, resources } = await session.challenge((await session.authorize(read("~/x"))).challenge);
    expect([requirements, resources]).toMatchObject([
      [{ rule: "no-env", firm: true }],
      [{ kind: "path", opaque: true }],
    ]);
  });

  test("makes it deny if it says so", async () => {
    expect(await (await open([all, { ...noEnv, on_opaque: "deny" }])).decide(read("~/x"))).toBe(
      "deny: denied_by_rule(no-env)",
    );
  });
});

test("workspace-write lets a tool change only files that it names in the workspace", async () => {
  const session = await open([all], { mode: "workspace-write" });
  const write = (path) => ({ tool: "write", arguments: { path } });
  const calls = [
    write("a"),
    read("/etc/hosts"),
    write("../a"),
    write("~/a"),
    bash("ls"),
    { tool: "touch", arguments: {} },
  ];
  expect(await outcomes(session, calls)).toBe("allow allow deny deny deny deny");
});

test("a call is bound to its directory", async () => {
  const session = await open([all]);
  const call = read("a", { cwd: "/work/src", call_id: "c" });
  const decision = await session.authorize(call);
  expect(await refusalOf(session.post({ ...call, cwd: "/work" }))).toBe("409 call_id_conflict");
  expect(await refusalOf(session.propose(call))).toBe("403 forbidden");
  for (const cwd of ["/etc", undefined])
    expect(await refusalOf(session.consume(decision, call, { cwd }))).toBe("422 binding_mismatch");
  expect(await ok(session.consume(decision, call, { cwd: "src/" }))).toMatchObject({
    cwd: "/work/src",
    resources: [{ kind: "path", value: "/work/src/a", access: "read" }],
  });
});

test("an executor's ceiling holds for what a call touches, too", async () => {
  const tenant = await newTenant({ tools, policy: { rules: [all] } });
  const { key } = await tenant.newKey({
    roles: ["executor"],
    ceiling: { tools: "*", capabilities: ["fs.*"], resources: { path: ["src/**"] } },
  });
  const session = await tenant.open({ workspace });
  const consume = async (call) =>
    refusalOf(tenant.send("POST", "/v1/consume", key, session.presentation(await session.authorize(call), call)));
  expect([await consume(read("src/a")), await consume(read("a")), await consume(bash("ls"))]).toEqual([
    "200",
    "403 forbidden",
    "403 forbidden",
  ]);
});

test("the log has a command's program and a URL without its query", async () => {
  const tenant = await newTenant({ tools, policy: { rules: [all] } });
  const session = await tenant.open({ workspace });
  await session.batch([
    bash("TOKEN=MARKER curl -u MARKER > out"),
    { tool: "fetch", arguments: { url: "https://example.com/a?key=MARKER" } },
  ]);
  const events = await tenant.events("type=call.allow");
  expect(events.flatMap(({ resources }) => resources.map(({ value }) => value))).toEqual([
    "curl",
    "/work/out",
    "https://example.com/a",
  ]);
});

test.each([
  [{ intent: { ...EVERYTHING, resources: { url: ["example.com"] } } }, "/intent/resources/url/0"],
  [{ intent: { ...EVERYTHING, resources: ["*"] } }, "/intent/resources"],
  [{ workspace: { root: "work" } }, "/workspace/root"],
])("a session with %j is refused at %s", async (claims, path) => {
  const { send, keys } = await newTenant();
  const { body } = await send("POST", "/v1/sessions", keys.host, {
    subject: { id: "ada" },
    intent: EVERYTHING,
    ...claims,
  });
  expect(body).toMatchObject({ status: 400, path });
});
