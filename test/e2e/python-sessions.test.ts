import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { LIMITS } from "../../schemas/limits.ts";
import { ownSessions, workspaceFiles } from "../../src/host/index.ts";
import { diskSessions } from "../../src/host/node/index.ts";
import { failureOf, newHost } from "../host/harness.ts";
import { newPython } from "./python.ts";
import { temporaryFolder } from "./server.ts";

const MAIN = { session: "main" };

/** A host whose tool can load and save as it likes. */
const onDisk = (folder) => newHost({ backends: { sessions: diskSessions(folder) }, policies: [ownSessions()] });

async function pythonWith(snippets) {
  const folder = temporaryFolder();
  await (await onDisk(folder)).run(({ sessions }) => sessions.save("main", JSON.stringify({ v: 1, snippets }), 0));
  return newPython({ sessions: diskSessions(folder) });
}

describe("a Python session", () => {
  it("keeps its variables for another host, and repeats no effect", async () => {
    const folder = temporaryFolder();
    const first = await newPython({ sessions: diskSessions(folder) });
    await first.python('print("once")\nto = mail_send(Path("notes.txt").read_text())["to"]', MAIN);
    const failed = await first.python(
      'text = """a\nb"""\nPath("x").write_text(text)\ndef f(): 1 / 0\nf()\nto = 0',
      MAIN,
    );
    expect(failed).toEqual({ value: null, printed: "", error: expect.stringContaining("ZeroDivisionError") });

    const second = await newPython({ sessions: diskSessions(folder), entries: { "/work/notes.txt": "changed" } });
    const { printed, error } = await second.python("print(to, text)\nf()", MAIN);
    expect(printed).toBe("hello a\nb\n");
    expect(error).toContain('File "<earlier call 2>", line 4, in f');
    expect([first.sent, second.sent]).toEqual([[{ to: "hello" }], []]);
    expect(second.actions()).toEqual(["grant.allow session.load main", "grant.allow session.save main"]);
  });

  it("is as sensitive as what it once saw", async () => {
    const { python, host } = await newPython({ reply: (_, { classify }) => classify("sensitive") });
    await python('mail_send("bob")', MAIN);
    expect((await host.invoke("monty", { code: "1", ...MAIN })).classification).toBe("sensitive");
  });

  it("runs nothing if its replay differs, until it is reset", async () => {
    const calls = [{ digest: "of another call", answer: { json: "1" } }];
    const { python, sent } = await pythonWith([{ code: 'mail_send("old")', raised: false, calls }]);
    expect(await failureOf(python('mail_send("new")', MAIN))).toMatchObject({ reason: "diverged" });
    expect(sent).toEqual([]);
    expect(await python("1", { ...MAIN, reset: true })).toEqual({ value: 1, printed: "" });
  });

  it("does not keep code that would not replay", async () => {
    const { python } = await pythonWith([{ code: "x = 1", raised: false, calls: [] }]);
    expect((await python('x = 2\n"a" * 10**9', MAIN)).not_saved).toContain("would not replay");
    expect((await python("x", MAIN)).value).toBe(1);
  });

  it("says how to go on once it is full", async () => {
    const { python } = await pythonWith(
      Array(LIMITS.python_snippets).fill({ code: "x = 1", raised: false, calls: [] }),
    );
    expect(await python("x", MAIN)).toMatchObject({
      value: 1,
      not_saved: expect.stringMatching(/python_snippets.*reset: true/),
    });
  });

  it("keeps one of two calls at once, and tells the other", async () => {
    let inner;
    const { python } = await newPython({
      async reply() {
        inner = await python("x = 2", MAIN);
      },
    });
    expect((await python('mail_send("bob")\nx = 1', MAIN)).not_saved).toContain(
      "Another call saved this session first",
    );
    expect(inner.not_saved).toBeUndefined();
  });

  it("runs nothing if the load is denied, and gives the result if the save is", async () => {
    const unloaded = await newPython({ policies: [workspaceFiles()] });
    expect((await failureOf(unloaded.python('mail_send("bob")', MAIN))).code).toBe("action_denied");
    expect(unloaded.sent).toEqual([]);

    const { python } = await newPython({ policies: [{ ...ownSessions(), actions: ["session.load"] }] });
    expect(await python("1", MAIN)).toMatchObject({ value: 1, not_saved: expect.stringContaining("was denied") });
  });
});

describe("diskSessions", () => {
  it("lets one saver of each version win, and keeps one private file", async () => {
    const folder = temporaryFolder();
    const hosts = await Promise.all([onDisk(folder), onDisk(folder)]);
    const race = (replaces) =>
      Promise.allSettled(
        [...hosts, ...hosts].map(({ run }, index) => run(({ sessions }) => sessions.save("a", `${index}`, replaces))),
      );
    const winners = async (replaces) => (await race(replaces)).flatMap(({ reason }, index) => (reason ? [] : [index]));

    expect(await winners(0)).toHaveLength(1);
    const second = await winners(1);
    expect([await winners(0), await winners(3)]).toEqual([[], []]);
    expect(await hosts[0].run(({ sessions }) => sessions.load("a"))).toMatchObject({ version: 2, state: `${second}` });

    const paths = readdirSync(folder, { recursive: true });
    expect(paths).toEqual([expect.any(String), expect.stringMatching(/2\.json$/)]);
    expect(paths.map((path) => statSync(join(folder, path)).mode & 0o777)).toEqual([0o700, 0o600]);
  });

  it("refuses a damaged file, and leaves it", async () => {
    const folder = temporaryFolder();
    const { run } = await onDisk(folder);
    await run(({ sessions }) => sessions.save("a", "state", 0));
    const file = join(folder, readdirSync(folder)[0], "1.json");
    const sound = readFileSync(file, "utf8");

    for (const text of [sound.slice(0, -1), sound.replace('"v":1', '"v":2'), sound.replace("public", "workspace")]) {
      writeFileSync(file, text);
      expect(await failureOf(run(({ sessions }) => sessions.load("a")))).toMatchObject({ reason: "damaged" });
      expect(await failureOf(run(({ sessions }) => sessions.save("a", "", 0)))).toMatchObject({ reason: "conflict" });
      expect(readFileSync(file, "utf8")).toBe(text);
    }
  });
});
