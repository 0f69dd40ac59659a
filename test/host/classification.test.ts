import { describe, expect, test } from "vitest";
import { Session } from "../../src/client/index.ts";
import {
  domainUrls,
  filesUnder,
  memorySessions,
  ownSessions,
  sensitiveFiles,
  ToolHost,
  webFetch,
} from "../../src/host/index.ts";
import { failureOf, newHost, newTenant, script } from "./harness.ts";

const entries = { "/work/.env": "SECRET", "/etc/hosts": "hosts" };
const policies = [sensitiveFiles(["**/.env"]), filesUnder("/"), ownSessions()];
const hostWith = (options = {}) => newHost({ entries, policies, ...options });
const isPrivate = async (session) => (await session.state()).influence.includes("private");

test("a result is as high as the most that its call met, and only a sensitive one marks the session", async () => {
  const { host, session } = await hostWith();
  const levelOf = async (tool, args) => (await host.invoke(tool, args)).classification;
  expect(await levelOf("write_file", { path: "a", content: "" })).toBe("public");
  expect(await levelOf("read_file", { path: "notes.txt" })).toBe("workspace");
  expect(await isPrivate(session)).toBe(false);
  expect(await levelOf("read_file", { path: "/etc/hosts" })).toBe("sensitive");
  expect(await isPrivate(session)).toBe(true);
  expect(
    await levelOf("double", { tool: "double", arguments: { tool: "read_file", arguments: { path: ".env" } } }),
  ).toBe("sensitive");
  expect(
    await levelOf(
      "script",
      script(({ classify }) => ["workspace", "public"].map(classify)),
    ),
  ).toBe("workspace");
  expect(
    await levelOf(
      "script",
      script(({ classify }) => classify("secret")),
    ),
  ).toBe("sensitive");
});

describe("a result above the caller's limit is withheld", () => {
  test("by the host's limit or the call's", async () => {
    const { host } = await hostWith({ maxClassification: "workspace" });
    const read = (path, maxClassification?) =>
      host.invoke("read_file", { path }, { maxClassification }).then(
        ({ output }) => output,
        ({ code }) => code,
      );
    const results = [read("notes.txt"), read(".env"), read(".env", "sensitive"), read("notes.txt", "public")];
    expect(await Promise.all(results)).toEqual(["hello", "withheld", "SECRET", "withheld"]);
  });

  test("and such a call can put the data nowhere else", async () => {
    const { run, fs, outcomes } = await hostWith({ maxClassification: "workspace" });
    const copy = async ({ fs, invoke }) => {
      const content = await fs.readText(".env");
      await Promise.allSettled([fs.writeText("copy", content), invoke("write_file", { path: "copy", content })]);
    };
    for (const work of [copy, ({ invoke }) => invoke("script", script(copy))]) {
      expect((await failureOf(run(work))).code).toBe("withheld");
    }
    expect([fs.entries.has("/work/copy"), outcomes()[0].actions[1].policy]).toEqual([false, "classification-limit"]);
  });

  test("and so is an error, which may quote it", async () => {
    const { run } = await hostWith({ maxClassification: "workspace" });
    const error = await failureOf(run(async ({ fs }) => Promise.reject(new Error(await fs.readText(".env")))));
    expect([error.code, error.cause, error.message.includes("SECRET")]).toEqual(["withheld", undefined, false]);
  });

  test("from a parent too, which then stays as low as it was", async () => {
    const { host } = await hostWith();
    const careful = script(({ invoke }) =>
      invoke("read_file", { path: ".env" }, { maxClassification: "workspace" }).catch(({ code }) => code),
    );
    expect(await host.invoke("script", careful)).toMatchObject({ output: "withheld", classification: "public" });
  });
});

test("a sensitive result is withheld if the session cannot be marked", async () => {
  const { host } = await hostWith({
    before: ({ path }) => path.endsWith("/labels") && Promise.reject(new TypeError()),
  });
  expect(await failureOf(host.invoke("read_file", { path: ".env" }))).toMatchObject({
    code: "withheld",
    cause: { code: "unreachable" },
  });
});

test.each(["a key", "a token"])(
  "the service's rules know of a sensitive read before the next nested call, with %s",
  async (credential) => {
    const tenant = await newTenant({
      rules: [{ id: "leak", effect: "deny", tools: ["write_file"], when: { influence: ["private"] } }],
    });
    const { settings, session, connection } = await hostWith({ tenant, claims: { executes: "*" } });
    const host = new ToolHost({
      ...settings,
      session: credential === "a key" ? session : new Session({ ...connection, token: session.token }),
    });
    const leak = script(async ({ fs, invoke }) =>
      invoke("write_file", { path: "out", content: await fs.readText(".env") }),
    );
    expect((await failureOf(host.invoke("script", leak))).reasons).toMatchObject([{ rule: "leak" }]);
  },
);

describe("stored state", () => {
  const load = script(async ({ sessions }) => (await sessions.load("main"))?.state);

  test("keeps its classification into another session, and is only its subject's and workspace's", async () => {
    const backends = { sessions: memorySessions() };
    await (await hostWith({ backends })).run(async ({ fs, sessions }) =>
      sessions.save("main", await fs.readText(".env"), 0),
    );

    const later = await hostWith({ backends });
    expect(await later.host.invoke("script", load)).toMatchObject({ output: "SECRET", classification: "sensitive" });
    expect(await isPrivate(later.session)).toBe(true);
    for (const other of [{ claims: { subject: { id: "bo" } } }, { root: "/other" }]) {
      expect(await (await hostWith({ backends, ...other })).host.invoke("script", load)).toMatchObject({
        output: undefined,
        classification: "public",
      });
    }
  });

  test("brings the labels of the session that saved it to the one that loads it", async () => {
    const backends = { sessions: memorySessions(), network: webFetch(async () => new Response("page")) };
    const saving = await hostWith({ backends, policies: [...policies, domainUrls("a.test")] });
    await saving.session.reportInfluence({ kind: "retrieval", labels: ["private"] });
    await saving.run(async ({ invoke, sessions }) => {
      const { output } = await invoke("fetch_url", { url: "https://a.test" });
      await sessions.save("main", output.body, 0);
    });
    const { host, session } = await hostWith({ backends });
    await host.invoke("script", load);
    expect((await session.state()).influence).toEqual(expect.arrayContaining(["private", "untrusted"]));
  });

  test("needs a policy, and is not saved over a version that the call has not seen", async () => {
    const backends = { sessions: memorySessions() };
    expect((await failureOf((await newHost({ backends })).host.invoke("script", load))).code).toBe("action_denied");
    const { run, host } = await hostWith({ backends });
    const save = (state, replaces) => run(({ sessions }) => sessions.save("main", state, replaces));
    await save("first", 0);
    expect((await failureOf(save("racing", 0))).reason).toBe("conflict");
    await save("second", 1);
    expect((await host.invoke("script", load)).output).toBe("second");
  });
});
