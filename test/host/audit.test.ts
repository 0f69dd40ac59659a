import { InMemorySpanExporter, SimpleSpanProcessor, TracerProvider } from "@opentelemetry/sdk-trace";
import { expect, test } from "vitest";
import { lineLog, sensitiveFiles, workspaceFiles } from "../../src/host/index.ts";
import { failureOf, newHost } from "./harness.ts";

const story = async ({ fs, invoke }) => {
  await invoke("read_file", { path: "notes.txt" });
  await failureOf(fs.writeText("/etc/x", "MARKER"));
  await failureOf(fs.readText("absent"));
};
const capabilities = ["fs.read", "fs.write"];

test("all that a call did reaches the service's log with its outcome, once", async () => {
  const { run, session, overseer, outcomes } = await newHost({
    policies: [sensitiveFiles(["absent"]), workspaceFiles()],
  });
  await run(story, { capabilities });
  await session.reportOutcome(outcomes().at(-1));
  await session.close();

  const events = async () => (await overseer.listEvents({ session: session.id })).items;
  await expect
    .poll(async () => (await events()).at(-1)?.type, { timeout: 20_000, interval: 200 })
    .toBe("session.closed");
  const [inner, outer] = outcomes().map(({ receipt }) => receipt);
  const file = (value) => [{ kind: "path", value }];
  expect(
    (await events()).filter(({ receipt_id, type }) => receipt_id && type !== "authorization.consumed"),
  ).toMatchObject([
    {
      type: "grant.allow",
      receipt_id: inner,
      tool: "read_file",
      action: "fs.read",
      resources: file("/work/notes.txt"),
      rules: ["workspace-files"],
      outcome: "succeeded",
    },
    { type: "call.outcome", receipt_id: inner, classification: "workspace" },
    { type: "session.influenced", receipt_id: outer, labels: ["private"] },
    { type: "tool.capabilities_override", receipt_id: outer, capabilities },
    { type: "tool.nested_scope", tool: "script", target: "read_file", capabilities: ["fs.read"], outcome: "allow" },
    { type: "grant.deny", action: "fs.write", resources: file("/etc/x"), phase: "default", outcome: "deny" },
    { type: "grant.allow", resources: file("/work/absent"), outcome: "failed" },
    { type: "call.outcome", receipt_id: outer, outcome: "succeeded", classification: "sensitive" },
  ]);
  expect(JSON.stringify(await events())).not.toContain("MARKER");
});

test("the host's own log has each step, and each policy's answer only at debug level", async () => {
  const linesAt = async (level) => {
    const lines = [];
    await (
      await newHost({ log: lineLog({ format: "json", level, print: (line) => lines.push(JSON.parse(line)) }) })
    ).run(story, { capabilities });
    return lines;
  };
  const [info, debug] = [await linesAt("info"), await linesAt("debug")];
  expect(info.map(({ event }) => event)).toEqual([
    ...["tool.invoke", "tool.capabilities_override", "tool.nested_scope"],
    ...["tool.invoke", "grant.allow", "action.result", "tool.outcome"],
    ...["grant.deny", "grant.allow", "action.result", "tool.outcome"],
  ]);
  expect(debug.filter(({ level }) => level === "debug").slice(0, 3)).toMatchObject([
    { event: "policy.evaluate", phase: "inbound", policy_name: "capability-envelope", decision: "abstain" },
    { phase: "inbound", policy_name: "session-scope" },
    {
      phase: "typed",
      policy_name: "workspace-files",
      decision: "allow",
      predicate: "path within the root",
      resource: "/work/notes.txt",
    },
  ]);
  expect(JSON.stringify(debug)).not.toContain("MARKER");
});

test("a path stays text on one line, a lost outcome is logged, and a log that throws changes nothing", async () => {
  const lines = [];
  const print = (line) => (lines.push(line) % 2 ? JSON.parse("{") : Promise.reject(new Error()));
  const { host } = await newHost({
    log: lineLog({ print }),
    before: ({ path }) => path === "/v1/outcomes" && Promise.reject(new TypeError()),
  });
  await host.invoke("write_file", { path: 'a b="\n\u001b[2J\u202e', content: "" });
  expect(lines[1]).toMatch(
    /^\S+Z INFO {2}grant\.allow tool=write_file receipt_id=rcp_\w+ grant_id=1 action=fs\.write /,
  );
  expect(lines[1]).toContain(String.raw`resource="/work/a b=\"\n\u001b[2J\u202e" phase=typed`);
  expect(lines.at(-1)).toMatch(/ERROR outcome\.lost .* error=unreachable$/);
});

test("spans nest as calls and actions do, and the service is asked to continue them", async () => {
  const exporter = new InMemorySpanExporter();
  const provider = new TracerProvider({ spanProcessors: [new SimpleSpanProcessor({ exporter })] });
  const { run, requests } = await newHost({ tracer: provider.getTracer("test") });
  await run(story);
  await provider.forceFlush();

  const spans = exporter.getFinishedSpans();
  const nameOf = (id) => spans.find((span) => span.spanContext().spanId === id)?.name;
  expect(
    spans.map((span) => [span.name, nameOf(span.parentSpanContext?.spanId), span.attributes["error.type"]]),
  ).toEqual([
    ["fs.read", "execute_tool read_file", undefined],
    ["execute_tool read_file", "execute_tool script", undefined],
    ["fs.write", "execute_tool script", "action_denied"],
    ["fs.read", "execute_tool script", "execution_failed"],
    ["execute_tool script", undefined, undefined],
  ]);
  const [inner, outer] = [spans[1], spans[4]].map(
    (span) => `00-${span.spanContext().traceId}-${span.spanContext().spanId}-01`,
  );
  expect(requests.slice(1).map(({ headers }) => headers.traceparent)).toEqual([outer, inner, inner, outer]);
  expect(JSON.stringify(spans.map(({ attributes, status, events }) => [attributes, status, events]))).not.toMatch(
    /MARKER|notes/,
  );
});
