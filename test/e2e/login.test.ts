/** A developer with no key, against a real provider. */
import { once } from "node:events";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { Countersign } from "../../src/client/index.ts";
import { signInWithoutBrowser, startIdentityProvider } from "../identity-provider.ts";
import { ASKS, newProject } from "./hook.ts";
import { configurationOf, connect, refusal } from "./mcp-harness.ts";
import { DESK_SERVER, DESK_TOOLS } from "./mcp-server.ts";
import { CLI, eventually, killGroup, runCli, spawnCli } from "./server.ts";
import { url } from "./service.ts";

let idp;
beforeAll(async () => {
  idp = await startIdentityProvider();
});
afterAll(() => idp.stop());

async function developer(configuration?) {
  const project = await newProject(configuration);
  const provider = await idp.register(project.admin);
  const tenant = project.env.COUNTERSIGN_KEY.split(".")[1];
  Object.assign(project.env, { COUNTERSIGN_URL: "", COUNTERSIGN_KEY: "", BROWSER: "" });

  /** Runs a command, and signs in as `name` at each link that it prints. */
  async function runAs(name, args, variables = {}, signal?) {
    const child = spawnCli(args, { env: { ...project.env, ...variables } });
    onTestFinished(() => killGroup(child));
    const pages = [];
    let stderr = "";
    child.stderr.on("data", (chunk) => {
      stderr += chunk;
      for (const link of stderr.match(/^http\S+(?=\n)/gm)?.slice(pages.length) ?? [])
        pages.push(signInWithoutBrowser(link, name));
      if (signal && !child.killed && stderr.includes("until this command ends")) child.kill(signal);
    });
    const [stdout] = await Promise.all([text(child.stdout), once(child, "close")]);
    return { code: child.exitCode, signal: child.signalCode, stdout, stderr, pages: await Promise.all(pages) };
  }
  const login = (name) => runAs(name, ["login", "--url", url, "--tenant", tenant]);
  const signIns = async () => (await project.admin.listSignIns()).items;
  return { ...project, provider, tenant, runAs, login, signIns };
}

function filesIn(folder) {
  const paths = readdirSync(folder, { recursive: true }).map((name) => join(folder, name));
  return paths.filter((path) => statSync(path).isFile());
}

test("the hook acts as whoever has logged in, who approves in a browser and leaves nothing on disk that could", async () => {
  const { login, runAs, verdict, event, root, state, asked, signIns, admin, provider } = await developer();
  expect(await login("ada")).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Signed in to \S+ as ada/),
    pages: [expect.stringContaining("You are signed in as ada")],
  });
  const read = () => event("Read", { file_path: join(root, "a.txt") });
  expect(await verdict(read())).toBe("pass");
  expect(await verdict({ ...read(), session_id: "s2" }, ["--subject", "grace"])).toMatch(
    /^blocked: .*one subject only/,
  );

  const push = () => event("Bash", { command: "make deploy" });
  expect(await verdict(push())).toContain(ASKS);
  const challenge = await asked();
  expect(await runAs("ada", ["approvals", "approve", challenge.id.slice(-8)])).toMatchObject({
    code: 0,
    pages: [expect.any(String)],
  });
  expect(await verdict(push())).toBe("pass");
  expect(await signIns()).toMatchObject([{ kind: "login", subject: "ada", groups: ["developers"] }]);

  const onDisk = filesIn(state).flatMap((file) => readFileSync(file, "utf8").match(/cs1\w\.[\w.-]+/g) ?? []);
  expect(onDisk).toHaveLength(1);
  const agent = new Countersign({ url, key: onDisk[0] });
  const attempts = [
    agent.respond(challenge.id, { verdict: "approve", digest: challenge.digest }),
    agent.createSignInLink(),
  ];
  for (const attempt of await Promise.allSettled(attempts)) expect(attempt.reason).toMatchObject({ code: "forbidden" });
  expect((await agent.session(challenge.session_id).then((session) => session.state())).verified_by).toBe(provider.id);

  await admin.endSignIns("ada");
  expect(await verdict(read())).toMatch(/^blocked: .*This sign-in has ended. Run `countersign login`/);
  // The conversation goes on after a new login, even with other groups.
  idp.people.ada = ["developers", "managers"];
  onTestFinished(() => void idp.people.ada.pop());
  expect((await runAs("ada", ["login"])).code).toBe(0);
  expect(await verdict(read())).toBe("pass");
});

test("a conversation keeps its real labels through a new login, and gets the worst if they cannot be read", async () => {
  const { login, verdict, event, root, state } = await developer();
  const transcript_path = join(root, "s1.jsonl");
  const todo = (fields = {}) => event("TodoWrite", { todos: [] }, { transcript_path, ...fields });
  async function labelsAfter(call) {
    expect(await verdict(call)).toBe("pass");
    const key = JSON.parse(readFileSync(join(state, "countersign-login/credentials.json"), "utf8")).credential;
    const external_id = `claude-code:${call.session_id}:${key.match(/sin_\w+/)[0]}`;
    const notes = filesIn(state).filter((file) => file.endsWith("/latest"));
    const read = (file) => new Countersign({ url, key }).sessionState(JSON.parse(readFileSync(file, "utf8")).id);
    const sessions = (await Promise.allSettled(notes.map(read))).map(({ value }) => value);
    return sessions
      .find((each) => each?.external_id === external_id)
      .influence.filter((label) => label !== "unknown")
      .sort();
  }
  await login("ada");
  expect(await labelsAfter(event("Read", { file_path: join(root, "a.txt") }, { transcript_path }))).toEqual([
    "private",
  ]);
  writeFileSync(transcript_path, JSON.stringify({ sessionId: "s1", message: { content: [{ type: "tool_result" }] } }));

  await login("ada");
  expect(await labelsAfter(todo({ session_id: "fork" }))).toEqual(["private"]);
  expect(await labelsAfter(todo())).toEqual(["private"]);
  await login("grace");
  expect(await labelsAfter(todo({ transcript_path: join(root, "none") }))).toEqual(["private", "untrusted"]);
});

test.each(["SIGINT", "SIGTERM", "SIGHUP"])(
  "a command that gets %s signs out, and ends by that signal",
  async (signal) => {
    const { runAs, tenant, signIns } = await developer();
    const company = { COUNTERSIGN_URL: url, COUNTERSIGN_TENANT: tenant };
    expect(await runAs("alan", ["audit", "tail", "--follow"], company, signal)).toMatchObject({ signal });
    expect(await signIns()).toEqual([]);
  },
);

test("the proxy acts as the person, through the provider's outage and until they log out", async () => {
  const { login, env, state, admin, signIns } = await developer(configurationOf(DESK_TOOLS));
  await login("grace");
  const args = [CLI, "mcp", "--prefix", "t.", "--", ...DESK_SERVER];
  const { call } = await connect({ command: process.execPath, args, env });
  idp.isDown = true;
  try {
    expect(await call("look")).toMatchObject({ isError: false });
  } finally {
    idp.isDown = false;
  }
  const [file] = filesIn(state);
  expect([statSync(file).mode & 0o777, (await call("look", { path: file })).isError]).toEqual([0o600, true]);
  await eventually(async () => expect((await admin.listSessions()).items).toMatchObject([{ subject: "grace" }]));

  expect(await runCli(["logout"], { env })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Signed grace out"),
  });
  expect([await signIns(), filesIn(state)]).toEqual([[], []]);
  expect(await call("look")).toEqual(refusal(""));
  expect((await runCli(["logout"], { env })).stdout).toBe("You are not signed in.\n");
});

test("a person with no role for agents cannot log in, and still uses the commands of the roles that they have", async () => {
  const { login, runAs, tenant, state, provider, signIns } = await developer();
  expect(await login("alan")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("none of your groups has the role host"),
  });
  expect(filesIn(state)).toEqual([]);

  await login("ada");
  const asAlan = (...args) =>
    runAs("alan", args, { COUNTERSIGN_URL: url, COUNTERSIGN_TENANT: tenant, XDG_STATE_HOME: join(state, "alan") });
  expect((await asAlan("people", "--subject", "ada")).stdout).toMatch(/^sin_\w+ +ada +login +host,executor/m);
  expect((await asAlan("people", "end", "--subject", "ada")).stdout).toContain("Ended 1 sign-in,");
  expect((await asAlan("providers")).stdout).toContain(provider.redirect_uri);
  expect((await asAlan("console")).stdout).toBe(`${url}/console/sign-in?tenant=${tenant}\n`);
  expect(await signIns()).toEqual([]);
});

test("a login's credential is never sent to another address, and a wrong tenant is told at once", async () => {
  const { login, verdict, event, runAs } = await developer();
  await login("ada");
  const elsewhere = { COUNTERSIGN_URL: `${url}/elsewhere` };
  expect(await verdict(event("Read", { file_path: "a" }), [], elsewhere)).toMatch(
    /^blocked: .*COUNTERSIGN_KEY is not set/,
  );
  expect(await runAs("ada", ["login", "--tenant", "nobody"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("No tenant"),
    pages: [],
  });
});

test("an admin adds and deletes a provider, and makes a key for one subject, which the hook then acts as", async () => {
  const { admin, verdict, event, root } = await newProject();
  const { key } = await admin.createKey({ name: "admin", roles: ["admin"] });
  const run = (...args) =>
    runCli(args, { env: { COUNTERSIGN_URL: url, COUNTERSIGN_KEY: key, OIDC_CLIENT_SECRET: "s" } });

  const added = await run(
    "providers",
    "new",
    `${idp.issuer}/typo`,
    "--client-id",
    "a",
    "--role",
    "CN=Devs=host,approver",
    "--json",
  );
  expect([JSON.parse(added.stdout).roles, added.stderr]).toEqual([
    { "CN=Devs": ["host", "approver"] },
    expect.stringMatching(/^Warning: /),
  ]);
  expect((await run("providers", "delete", JSON.parse(added.stdout).id)).code).toBe(0);
  expect((await admin.listIdentityProviders()).items).toEqual([]);

  expect((await run("keys", "new", "ci", "--role", "host", "--principal", "ci")).stderr).toContain(
    "Warning: --principal does nothing",
  );
  const bound = await run("keys", "new", "ci", "--role", "host,executor", "--subject", "build-7", "--ttl", "1h");
  expect((await run("keys")).stdout).toMatch(/ build-7 +20\d\d-/);
  const read = event("Read", { file_path: join(root, "a.txt") });
  expect(await verdict(read, [], { COUNTERSIGN_KEY: bound.stdout.trim() })).toBe("pass");
});
