import { Readable } from "node:stream";
import { describe, expect, test } from "vitest";
import { readRecording } from "../../src/cli/replaying/recording.ts";

const TOOLS = [{ name: "Read", resources: [{ kind: "path" }] }, { name: "github.get_issue" }];

async function read(text: string, options = {}) {
  const [calls, notes] = [[], []];
  const reading = { note: (message) => notes.push(message), tools: TOOLS, ...options };
  for await (const { session, call, outcome, now } of readRecording("f", Readable.from([Buffer.from(text)]), reading)) {
    const args = call.arguments ?? JSON.parse(call.arguments_json);
    calls.push({ session: session.name, root: session.claims.workspace?.root, tool: call.tool, args, outcome, now });
  }
  return { calls, notes };
}

const lines = (...values) => values.map((value) => JSON.stringify(value)).join("\n");
const indented = (value) => `\uFEFF${JSON.stringify(value, null, 2).replaceAll("\n", "\r\n")}\r\n`;
const use = (id, name = "pay", input = { n: 1 }) => ({ type: "tool_use", id, name, input });
const failure = (id) => ({ type: "tool_result", tool_use_id: id, is_error: true, content: "No." });

test("a transcript gives each call once, with its time, its first directory and how it ended", async () => {
  const line = (cwd, ...content) => ({
    type: "assistant",
    sessionId: "s",
    cwd,
    timestamp: "2026-02-01T00:00:00Z",
    message: { content },
  });
  const { calls, notes } = await read(
    lines(
      { type: "summary", leafUuid: "1" },
      line("/w", use("a", "Read"), use("b", "mcp__github__get_issue")),
      { type: "of-a-later-version" },
      line("/w", { type: "text", text: "cut \ud83d" }, failure("b")),
      line("/w", use("a", "Read")),
      line("/w/src", use("c")),
    ),
  );
  const common = { session: "s", root: "/w", args: { n: 1 }, now: Date.parse("2026-02-01") };
  expect([calls, notes]).toEqual([
    [
      { ...common, tool: "Read", outcome: "succeeded" },
      { ...common, tool: "github.get_issue", outcome: "failed" },
      { ...common, tool: "pay", outcome: "succeeded" },
    ],
    [],
  ]);
});

describe("hook payloads", () => {
  const event = (name, id?) => ({
    hook_event_name: name,
    session_id: "s",
    cwd: "C:\\w",
    tool_name: "pay",
    tool_input: {},
    tool_use_id: id,
  });

  test.each([
    [
      "before and after",
      lines(event("SessionStart"), event("PreToolUse", "a"), event("PostToolUseFailure", "a")),
      "failed",
    ],
    ["only after", lines(event("PostToolUse", "a")), "succeeded"],
    ["with no ids", lines(event("PreToolUse"), event("PostToolUse")), "succeeded"],
    ["in an indented list", indented([event("PreToolUse", "a"), event("Stop")]), "succeeded"],
  ])("saved %s are one call", async (_, text, outcome) => {
    expect((await read(text)).calls).toMatchObject([{ session: "s", root: "C:\\w", tool: "pay", outcome }]);
  });
});

describe("messages", () => {
  const called = { name: "pay", arguments: '{"n":1}' };
  const chat = { role: "assistant", tool_calls: [{ id: "same", type: "function", function: called }] };
  const item = { type: "function_call", call_id: "a", ...called };
  const claude = { role: "assistant", content: [use("a")] };

  test.each([
    ["OpenAI's chat", lines({ messages: [{ role: "user", content: "{[" }, chat, chat] }), ["f:1", "f:1"]],
    ["a training file", lines({ messages: [chat] }, { messages: [chat] }), ["f:1", "f:2"]],
    ["an indented list of conversations", indented([{ messages: [chat] }, { messages: [chat] }]), ["f:1[0]", "f:1[1]"]],
    ["a completion", indented({ choices: [{ message: chat }, { message: chat }] }), ["f:1"]],
    ["the older function call", lines([{ role: "assistant", function_call: called }]), ["f:1"]],
    ["a response's items", indented({ output: [{ type: "reasoning" }, item] }), ["f:1"]],
    ["Anthropic's list", indented([{ role: "user", content: 'a "[" \\' }, claude]), ["f:1"]],
    ["a message on each line", lines(claude, { role: "user", content: "" }, claude), ["f", "f"]],
    ["indented values, one after another", indented(claude) + indented(claude), ["f", "f"]],
  ])("are read from %s", async (_, text, sessions) => {
    expect((await read(text)).calls).toMatchObject(
      sessions.map((session) => ({ session, tool: "pay", args: { n: 1 } })),
    );
  });

  test("with no workspace say so once, if it matters", async () => {
    const text = lines(...Array(2).fill({ messages: [{ role: "assistant", content: [use("a", "Read")] }] }));
    expect(await read(text)).toMatchObject({
      calls: [{ root: "/workspace" }, {}],
      notes: [expect.stringContaining("no workspace")],
    });
    expect(await read(text, { workspace: "/w" })).toMatchObject({ calls: [{ root: "/w" }, {}], notes: [] });
    expect((await read(lines(claude))).notes).toEqual([]);
  });
});

test("a record keeps the lack of a workspace that its session had", async () => {
  const text = lines({ tool: "Read", arguments: {}, cwd: "/w", decision_id: "dec_1" });
  expect(await read(text)).toMatchObject({ calls: [{ root: undefined }], notes: [] });
});

describe("a trace", () => {
  const otlp = (...spans) => ({
    resourceSpans: [
      {
        scopeSpans: [
          {
            spans: spans.map(({ second = 1, status, ...attributes }, at) => ({
              traceId: "t",
              spanId: `${at}`,
              startTimeUnixNano: `${second}000000000`,
              status,
              attributes: Object.entries(attributes).map(([key, value]) => ({
                key: `gen_ai.${key}`,
                value: typeof value === "string" ? { stringValue: value } : value,
              })),
            })),
          },
        ],
      },
    ],
  });
  const proposal = {
    "output.messages": JSON.stringify([{ parts: [{ type: "tool_call", id: "a", name: "pay", arguments: { n: 1 } }] }]),
  };
  const ran = { "tool.name": "pay", "tool.call.id": "a" };
  const structured = { kvlistValue: { values: [{ key: "n", value: { intValue: "1" } }] } };

  test.each([
    ["the tool's span", lines(otlp({ ...ran, "tool.call.arguments": structured }))],
    ["the model's span", lines(otlp(proposal))],
    ["both", indented(otlp(ran, proposal))],
    ["both, in two exports", lines(otlp(proposal), otlp({ ...ran, "tool.call.arguments": '{"n":1}' }))],
  ])("gives a call once from %s", async (_, text) => {
    expect((await read(text)).calls).toMatchObject([{ session: "t", tool: "pay", args: { n: 1 }, now: 1000 }]);
  });

  test("is put in order of time, and says what it lacks", async () => {
    const span = (tool, more) => ({ "tool.name": tool, "tool.call.arguments": "{}", ...more });
    const { calls, notes } = await read(lines(otlp(span("b", { second: 2, status: { code: 2 } }), span("a"), ran)));
    expect(calls.map(({ tool, outcome }) => `${tool} ${outcome}`)).toEqual(["a succeeded", "b failed"]);
    expect(notes).toEqual([expect.stringContaining("1 call saved without arguments")]);
  });
});

test.each([
  ['{"rows": []}', "f:1: /tool is required. Nor is this a Claude Code transcript"],
  ['{\n  "messages": [\n    {"role": "user",}\n  ]\n}', "f:3: Not strict JSON, at column 21."],
  ['{"role":"assistant","content":[{"type":"tool_use","input":{"n":1,"n":2}}]}', "An object repeats a key."],
])("%j is refused with its cause", (text, message) => expect(read(text)).rejects.toThrow(message));
