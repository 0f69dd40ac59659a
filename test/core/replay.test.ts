import { Readable } from "node:stream";
import { describe, expect, test } from "vitest";
import { LIMITS } from "../../schemas/limits.ts";
import { type RecordingOptions, readRecording } from "../../src/cli/replaying/recording.ts";
import { Replay } from "../../src/cli/replaying/replay.ts";
import { checkConfiguration } from "../../src/core/release/configuration.ts";

const tool = { inputSchema: { type: "object" }, capabilities: ["data.write"], effect: "write" };
const checked = checkConfiguration({
  tools: [
    { ...tool, name: "pay", inputSchema: { type: "object", required: ["n"], properties: { n: { type: "number" } } } },
    { ...tool, name: "browse", output: ["untrusted"] },
    {
      ...tool,
      name: "save",
      inputSchema: { type: "object", properties: { path: { type: "string" } } },
      capabilities: ["fs.write"],
      resources: [{ kind: "path", from: "/path", access: "write" }],
    },
  ],
  policy: {
    counters: [
      { id: "spent", tools: ["pay"], amount: "args.n", per: "subject", window: "1h", release_on_failure: true },
    ],
    rules: [
      { id: "all", effect: "allow", tools: "*" },
      { id: "budget", effect: "deny", tools: ["pay"], when: { counter: { id: "spent", above: 10 } } },
      { id: "steered", effect: "confirm", tools: ["pay"], when: { influence: ["untrusted"] } },
      { id: "large", effect: "deny", shadow: true, tools: ["pay"], when: { expr: "args.n > 5" } },
      { id: "interns", effect: "deny", when: { group: ["interns"] } },
    ],
  },
});

const pay = (n: number, fields = {}) => JSON.stringify({ tool: "pay", arguments: { n }, session: "a", ...fields });
const browse = (fields = {}) => JSON.stringify({ tool: "browse", arguments: {}, session: "a", ...fields });

async function replayBytes(chunks: Iterable<Buffer>, options: Partial<RecordingOptions> = {}) {
  if (!checked.ok) throw new Error(checked.errors[0]?.message);
  const replay = new Replay(checked.draft);
  const [notes, outcomes, lines] = [[] as string[], [] as string[], [] as number[]];
  const note = (message: string) => notes.push(message);
  for await (const entry of readRecording("calls", Readable.from(chunks), { note, ...options })) {
    outcomes.push(replay.play(entry).outcome);
    lines.push(entry.line);
  }
  return { outcomes, lines, notes, summary: replay.summary() };
}

const replay = (...lines: string[]) => replayBytes([Buffer.from(lines.join("\n"))]);
const outcomes = async (...lines: string[]) => (await replay(...lines)).outcomes.join(" ");

test("a call's further roots hold for that call alone", async () => {
  const session = { mode: "workspace-write", workspace: { root: "/app" } };
  const save = (fields = {}) => JSON.stringify({ tool: "save", arguments: { path: "/fix/a" }, ...session, ...fields });
  expect(await outcomes(save({ roots: ["/fix"] }), save())).toBe("allow deny");
});

describe("state", () => {
  test("a subject's counter carries across its sessions, and a denied call adds nothing", async () => {
    const [second, other] = [{ session: 2 }, { session: 3, subject: "bob" }];
    expect(await outcomes(pay(6), pay(6, second), pay(4, second), pay(6, other))).toBe("allow deny allow allow");
  });

  test("a call succeeded unless its line says otherwise", async () => {
    expect(await outcomes(pay(6, { outcome: "failed" }), pay(6), pay(6))).toBe("allow allow deny");
  });

  test("influence stays in its session, and a confirmed call is taken to have run", async () => {
    expect(await outcomes(browse(), pay(6), pay(1, { session: "b" }), pay(6))).toBe("allow confirm allow deny");
    expect(await outcomes(pay(1), pay(1, { influence: ["untrusted"] }), pay(1))).toBe("allow confirm confirm");
  });

  test("time moves only when a line says so", async () => {
    const calls = [pay(6), pay(6, { time: "2030-01-01T00:30:00Z" }), pay(6, { time: "2030-01-01T02:00:00Z" }), pay(6)];
    const replayed = await replayBytes([Buffer.from(calls.join("\n"))], { now: "2030-01-01T00:00:00Z" });
    expect(replayed.outcomes).toEqual(["allow", "deny", "allow", "deny"]);
  });

  test("a session keeps the claims of its first line", async () => {
    const subject = { id: "ada", groups: ["interns"] };
    expect(await outcomes(pay(1, { subject }), pay(1, { subject: "ada" }), pay(1))).toBe("deny deny deny");
    expect(await outcomes(pay(1, { mode: "read-only" }), pay(1), pay(1, { session: "b" }))).toBe("deny deny allow");
  });

  test("another field can name the session, and then every line needs it", async () => {
    const byTask = (...lines: string[]) => replayBytes([Buffer.from(lines.join("\n"))], { sessionField: "task" });
    expect((await byTask(browse({ task: 1 }), pay(1, { task: 2 }))).outcomes).toEqual(["allow", "allow"]);
    await expect(byTask(browse({ task: 1 }), pay(1))).rejects.toThrow('calls:2: The line has no field "task".');
  });
});

test("the summary counts rules, shadow rules and denials with no rule, and nothing is repaired", async () => {
  const strings = ['{"n":1,"n":2}', '{"n":"1"}', "{'n':1}"].map((text) => pay(0, { arguments: text }));
  const { summary } = await replay(...strings, pay(6), pay(0, { arguments: '{"n":6}' }), pay(1, { tool: "Pay" }));
  expect(summary).toEqual({
    calls: 6,
    sessions: 1,
    outcomes: { allow: 1, confirm: 0, deny: 5 },
    rules: [
      { code: "invalid_arguments", calls: 3, first_line: 1 },
      { rule: "large", code: "shadow", calls: 2, first_line: 4 },
      { rule: "all", code: "allowed_by_rule", calls: 1, first_line: 4 },
      { rule: "budget", code: "denied_by_rule", calls: 1, first_line: 5 },
      { code: "unknown_tool", calls: 1, first_line: 6 },
    ],
    silent_rules: ["interns", "steered"],
  });
});

describe("files", () => {
  test.each(["\n", "\r\n", "\r"])(
    "a BOM, comments and blank lines change nothing, with %j in any chunks",
    async (end) => {
      const text = ["\uFEFF# März", pay(6, { subject: "é" }), " ", "// two", pay(6, { facts: null }), ""].join(end);
      const byteByByte = [...Buffer.from(text)].map((byte) => Buffer.of(byte));
      for (const chunks of [[Buffer.from(text)], byteByByte]) {
        expect(await replayBytes(chunks)).toMatchObject({ outcomes: ["allow", "deny"], lines: [2, 5], notes: [] });
      }
    },
  );

  test.each([
    ['{"tool":"pay","tool":"browse","arguments":{}}', "Not strict JSON, at column 15. An object repeats a key."],
    ["{", "The line ends early"],
    [`[${pay(1)}]`, "This is a JSON array."],
    ["7", "A call must be an object"],
    ['{"arguments":{}}', "/tool is required."],
    ['{"tool":"pay"}', "The call must have either arguments or arguments_json."],
    [pay(1, { arguments: [] }), "/arguments must be an object or a string."],
    [pay(1, { facts: "none" }), "/facts must be an object."],
    [pay(1, { session: true }), "/session must be a string or a number."],
    [pay(1, { time: "2026-01-01 12:00" }), "/time must be an RFC 3339 time"],
    [pay(1, { outcome: "ok" }), "/outcome must be one of succeeded, failed, unknown."],
    [pay(1, { mode: "allow" }), "/mode is not what line 1 opened this session with."],
    [pay(1, { subject: "eve" }), "/subject is not what line 1 opened this session with."],
  ])("%s names its line", async (line, message) => {
    const refusal = { details: { file: "calls", line: 3 }, message: expect.stringContaining(message) };
    await expect(replay(pay(1), "", line)).rejects.toMatchObject(refusal);
  });

  test("another encoding is refused, and so is a file with no call", async () => {
    const latin1 = Buffer.from(`\n${pay(1, { subject: "é" })}`, "latin1");
    await expect(replayBytes([latin1])).rejects.toThrow("calls:2: This is not UTF-8 text.");
    await expect(replay("# nothing yet")).rejects.toThrow("calls holds no calls.");
  });

  test("a line with no end is refused once it passes the limit", async () => {
    function* endless() {
      for (;;) yield Buffer.alloc(LIMITS.replay_value_bytes / 4, "x");
    }
    await expect(replayBytes(endless())).rejects.toThrow(
      "calls:1: The JSON value is past the limit replay_value_bytes",
    );
  });

  test("a near miss gets one note, and other unknown fields none", async () => {
    const fields = { fact: {}, timestamp: 0, model: "m", turn: 1, type: "call" };
    expect((await replay(pay(1, fields), pay(1, fields))).notes).toEqual([
      'calls:1: note: "fact" is ignored. Did you mean "facts"?',
      'calls:1: note: "timestamp" is ignored. Did you mean "time"?',
    ]);
  });

  test("calls out of order, or with no session, get a note", async () => {
    const calls = ["02", "01"].map((day) => pay(1, { session: null, time: `2026-01-${day}T00:00:00Z` }));
    expect((await replay(...calls)).notes).toEqual([
      expect.stringContaining("calls:2: note: The time goes back."),
      expect.stringContaining('2 calls have no "session"'),
    ]);
    const apart = ["02", "01"].map((day) => pay(1, { session: day, subject: day, time: `2026-01-${day}T00:00:00Z` }));
    expect((await replay(...apart)).notes).toEqual([]);
  });
});
