import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { LIMITS } from "../../schemas/limits.ts";
import { monty } from "../../src/host/node/index.ts";
import { failureOf } from "../host/harness.ts";
import { attempts, newPython, toolNamed } from "./python.ts";

const containing = (...texts) => texts.map((text) => expect.stringContaining(text));

describe("the definition", () => {
  it("declares what it delegates, and tells the model of each function", () => {
    const { capabilities, description } = monty({ tools: [toolNamed("mail.send")] }).definition;
    expect(capabilities).toEqual(["fs.read", "fs.write", "data.read", "data.write", "mail.send"]);
    expect(description).toContain("- mail_send(to: str, note = ...) Send a note.");
  });

  it("refuses a name that is taken, and limits that are none", () => {
    expect(() => monty({ tools: [toolNamed("a.b"), toolNamed("a-b")] })).toThrow("a_b, which is taken by a.b");
    for (const name of ["print", "import"]) expect(() => monty({ tools: [toolNamed(name)] })).toThrow("Python itself");
    for (const limits of [{ seconds: 0 }, { seconds: Number.NaN }, { memory: 0.5 }]) {
      expect(() => monty(limits)).toThrow(TypeError);
    }
  });
});

describe("code", () => {
  it("gives its last value and what it printed, and with no session touches nothing", async () => {
    const { python, actions } = await newPython();
    const code = `
def first(): return second() + later
def second(): return 1
later = 2
cycle = []
cycle.append(cycle)
print("sum", first())
[(1, 2), {3}, b"a", 2**60, 2**70, {1: 2, "__proto__": 3}, float("nan"), cycle]`;
    const { value, ...rest } = await python(code);
    expect(JSON.stringify(value)).toBe(
      '[[1,2],[3],[97],"1152921504606846976","1180591620717411303424",{"1":2,"__proto__":3},"NaN",["[...]"]]',
    );
    expect(rest).toEqual({ printed: "sum 3\n" });
    expect(actions()).toEqual([]);
  });

  it("is told of its errors by its own lines", async () => {
    const { python } = await newPython();
    expect((await python('def read():\r\n    return Path("no").read_text()\r\nread()')).error).toBe(
      `Traceback (most recent call last):
  File "<code>", line 3, in <module>
    read()
  File "<code>", line 2, in read
    return Path("no").read_text()
FileNotFoundError: No file has this path.`,
    );
    expect((await python("x = 1\ny = = 2")).error).toMatch(/^ {2}File "<code>", line 2\n {4}y = = 2\nSyntaxError/);
  });

  it("reads and writes through the file facade, however the path is spelt", async () => {
    const { python, actions } = await newPython();
    const result = await python(`
import pathlib
from pathlib import Path as P
out = P("out") / "é.txt"
def text():
    return (out.parent  # the folder's
        .joinpath(out.name)
    ).read_text(encoding="utf-8")
[out.write_text("a😀"), text(), str(out), f"{[pathlib.Path("notes.txt")][0].read_text():#>6} {{}}", "p.read_text()"]`);
    expect(result).toEqual({ value: [2, "a😀", "out/é.txt", "#hello {}", "p.read_text()"], printed: "" });
    expect(actions()).toEqual([
      "grant.allow fs.write /work/out/é.txt",
      "grant.allow fs.read /work/out/é.txt",
      "grant.allow fs.read /work/notes.txt",
    ]);
  });

  it("catches denials, and is told what there is not", async () => {
    const { python, sent } = await newPython();
    const cases = {
      'Path("/elsewhere").write_text("x")': "PermissionError('fs.write was denied.",
      'mail_send("eve")': "PermissionError('Not to Eve.')",
      "mail_send(1)": "ValueError",
      'Path("notes.txt").write_text(1)': "TypeError",
      'Path("notes.txt").read_text("latin-1")': "NotImplementedError",
      'Path("notes.txt").exists()': "Path.exists() is not available",
      'open("notes.txt")': "open() is not available",
      'write_file("a", "b")': "NameError",
    };
    expect((await python(attempts(...Object.keys(cases)))).value).toEqual(containing(...Object.values(cases)));
    expect(sent).toEqual([]);
  });
});

describe("a tool's function", () => {
  it("is a nested call, with its arguments by position or by name", async () => {
    const { python, requests } = await newPython();
    const note = '{"__proto__": (1, None), "__monty_type__": "Ellipsis", "id": 2**60}';
    const { value } = await python(`[read_file(Path("notes.txt")), repr(mail_send("bob", note=${note})["note"])]`);
    expect(value).toEqual([
      "hello",
      "{'__proto__': [1, None], '__monty_type__': 'Ellipsis', 'id': 1152921504606846976}",
    ]);
    const calls = requests.filter(({ body }) => body?.tool).map(({ body }) => [body.tool, "parent" in body]);
    expect(calls).toEqual([
      ["monty", false],
      ["read_file", true],
      ["mail.send", true],
    ]);
  });

  it("is never sent an approximation", async () => {
    const { python, sent } = await newPython();
    const notes = ["{1}", 'b"a"', "2**70", "{1: 2}", 'float("inf")', "cycle", "len", "1, 2", 'to="eve"'];
    const code = attempts(
      ...notes.map((note) => `mail_send("bob", ${note})`),
      'mail_send("bob", **{"__proto__": {}})',
      `mail_send("bob", "a" * ${LIMITS.python_value_bytes})`,
    );
    expect((await python(`cycle = []\ncycle.append(cycle)${code}`)).value).toEqual(
      containing(...notes.map(() => "TypeError"), "ValueError", "python_value_bytes"),
    );
    expect(sent).toEqual([]);
  });

  it("raises what its tool throws, and says when a result cannot come back", async () => {
    const replies = { a: () => new Date(), b: () => "b".repeat(LIMITS.python_value_bytes), c: () => JSON.parse("") };
    const { python } = await newPython({ reply: ({ to }) => replies[to]() });
    expect((await python(attempts('mail_send("a")', 'mail_send("b")', 'mail_send("c")'))).value).toEqual(
      containing("ran, but its result is not JSON", "python_value_bytes", "RuntimeError"),
    );
  });

  it("may wait for a person for longer than the code may run", async () => {
    const { python, answer } = await newPython({ seconds: 0.5 });
    const onChallenge = (challenge) => void sleep(600).then(() => answer(challenge));
    expect(await python('mail_send("boss")', {}, { onChallenge })).toEqual({ value: { to: "boss" }, printed: "" });
  });
});

describe("limits", () => {
  it("stop one long native operation, and keep what was printed", async () => {
    const { python } = await newPython({ seconds: 0.3 });
    expect(await python('print("begun")\nx = 7 ** 30_000_000')).toEqual({
      value: null,
      printed: "begun\n",
      error: "TimeoutError: The code ran for more than 0.3 s.",
    });
  });

  it.each([
    ["recursion", "def f(): f()\nf()", /more frames.*RecursionError/s],
    ["the heap", '"a" * 10**8', /MemoryError: memory limit/],
    ["a value that grows as it is copied out", 'x = ["a" * 10**5]\nfor _ in range(13): x = [x, x]\nx', /out of memory/],
    ["the result", `"a" * ${LIMITS.python_result_bytes}`, /python_result_bytes/],
  ])("bound %s", async (_, code, error) => {
    const { python } = await newPython({ memory: 2 ** 22 });
    expect((await python(code)).error).toMatch(error);
  });

  it("bound the code, and what it prints", async () => {
    const { python } = await newPython();
    expect((await failureOf(python("#".repeat(LIMITS.python_code_length + 1)))).code).toBe("invalid_arguments");
    const { printed, value } = await python('for _ in range(100): print("a" * 1000)\n1');
    expect([printed.slice(LIMITS.python_output_length), value]).toEqual([...containing("[The rest is past"), 1]);
    expect(printed.length).toBeLessThan(LIMITS.python_output_length + 100);
  });

  it("give way to the caller's signal", async () => {
    const [caller, reason] = [new AbortController(), new Error("Enough.")];
    const { python } = await newPython({ seconds: 600, reply: () => void sleep(20).then(() => caller.abort(reason)) });
    expect(await failureOf(python('mail_send("bob")\nwhile True: pass', {}, { signal: caller.signal }))).toBe(reason);
  });
});
