/** What only one or two of the frameworks can do, or can get wrong. */
import { AIMessage, ToolMessage } from "@langchain/core/messages";
import { Command, MemorySaver, MessagesAnnotation, StateGraph } from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { amounts, newBank, saying, TERMS, transfer } from "./bank.ts";
import { FRAMEWORKS, schema } from "./frameworks.mjs";

const [ai, openai, langchain] = await Promise.all(Object.values(FRAMEWORKS).map((load) => load()));

describe.each(Object.entries({ ai, "openai-agents": openai }))("%s: a tool's own needsApproval", (_, framework) => {
  it("still pauses, and holds no budget meanwhile", async () => {
    const policy = { counters: [{ id: "calls", tools: "*", per: "subject" }] };
    const rules = [{ id: "one", effect: "deny", tools: "*", when: { counter: { id: "calls", above: 1 } } }];
    const bank = await newBank(framework, { needsApproval: true, policy, rules });
    const run = await bank.start([transfer(40)]);
    expect([run.paused, bank.challenges, bank.ran]).toEqual([["call_40"], [], []]);
    expect(await bank.session.isAllowed("tool", { to: "acct_2", amount: 1, currency: "EUR" })).toBe(true);
    expect((await bank.resume(run)).told.call_40).toBe("sent");
  });
});

describe.each(Object.entries({ ai, langchain }))("%s", (_, framework) => {
  it("takes an id that the model uses again on a later turn for a new call, and still refuses a replay", async () => {
    const bank = await newBank(framework);
    const run = await framework.start(bank.tools(), [[transfer(40, "0")], [transfer(40, "0")], [transfer(500, "0")]]);
    await bank.answer(bank.challenges[0]);
    await bank.resume(run);
    await bank.resume(run);
    expect([amounts(bank), bank.errors]).toEqual([[40, 40, 500], ["already_consumed"]]);
  });

  it("reports a streaming tool at its end", async () => {
    const reported = [];
    async function* execute({ amount }) {
      yield "sending";
      reported.push(bank.outcomes.length);
      if (amount === 50) throw new Error("Bank closed.");
      yield "sent";
      return "sent";
    }
    const bank = await newBank(framework, { execute });
    const streaming = framework.guard({ tool: framework.tool({ schema, execute }) }, { tool: TERMS });
    expect((await bank.start([transfer(30)])).told.call_30).toBe("sent");
    expect((await framework.start(streaming.tools(bank.session), [[transfer(40)]])).told.call_40).toBe("sent");
    await framework.start(streaming.tools(bank.session), [[transfer(50)]]);
    expect(reported).toEqual([0, 1, 2]);
    expect(bank.outcomes).toEqual(["succeeded", "succeeded", "failed"]);
  });

  it("decides a Date as its timestamp, and refuses another class", async () => {
    const at = "2030-01-02T03:04:05.000Z";
    const dated = await newBank(framework, { schema: schema.extend({ at: z.string().transform((s) => new Date(s)) }) });
    await dated.start([transfer(40, "c", { at })]);
    expect(dated.ran[0].at).toEqual(new Date(at));

    const other = await newBank(framework, { schema: schema.extend({ at: z.string().transform((s) => new Set(s)) }) });
    const { told } = await other.start([transfer(40, "c", { at })]);
    expect([told.c, other.ran]).toEqual([saying("Cannot write an instance of a class"), []]);
  });
});

describe("only ai", () => {
  it.each(["streamText", "ToolLoopAgent"])("under %s denies, pauses, resumes and refuses a replay", async (entry) => {
    const framework = await FRAMEWORKS.ai(entry);
    const bank = await newBank(framework);
    const run = await framework.start(bank.tools(), [[transfer(40, "0")], [transfer(500, "0"), transfer(20_000)]]);
    expect([run.paused, amounts(bank)]).toEqual([["0"], [40]]);
    await bank.answer(bank.challenges[0]);
    await framework.resume(bank.tools(), run.state, { approved: true }, [[transfer(50, "0")]]);
    await bank.resume(run);
    expect(amounts(bank)).toEqual([40, 500, 50]);
    expect(bank.errors).toEqual(["denied_by_rule", "already_consumed"]);
  });

  it("reports nothing of a tool that is aborted as it runs, or whose stream is left", async () => {
    const controller = new AbortController();
    const bank = await newBank(ai, { execute: () => Promise.reject(controller.abort()) });
    const options = { toolCallId: "a", messages: [], abortSignal: controller.signal };
    await expect(bank.tools().tool.execute(transfer(40).args, options)).rejects.toBeUndefined();

    async function* execute() {
      yield "sending";
    }
    const { tool } = ai.guard({ tool: ai.tool({ schema, execute }) }, { tool: TERMS }).tools(bank.session);
    const stream = tool.execute(transfer(40).args, { toolCallId: "b", messages: [] });
    await stream.next();
    await stream.return();
    expect([bank.receipts.length, bank.outcomes]).toEqual([2, []]);
  });

  it.each([undefined, false, "deny", "approved"])("is not opened by a toolApproval that returns %s", async (status) => {
    const bank = await newBank(ai);
    await ai.start(bank.tools(), [[transfer(500), transfer(20_000)]], { toolApproval: () => status });
    expect([bank.errors.sort(), bank.ran]).toEqual([["approval_pending", "denied_by_rule"], []]);
  });

  it("refuses tools that run elsewhere", async () => {
    const { experimental_toolCaller, toolSearch } = await import("ai");
    const local = ai.tool({ schema, execute() {} });
    const guarding = (tool) => () => ai.guard({ tool }, { tool: TERMS });
    expect(guarding(ai.tool({ schema }))).toThrow("no execute");
    expect(guarding({ ...local, type: "provider", isProviderExecuted: true })).toThrow("the provider runs it");
    expect(guarding(experimental_toolCaller(local, { type: "local", bind: () => local }))).toThrow("replaces");
    expect(guarding(toolSearch())).toThrow("replaces");
  });
});

describe("only openai-agents", () => {
  it("refuses hosted tools, and those whose execute it cannot reach", async () => {
    const { tool, webSearchTool } = await import("@openai/agents");
    const guarding = (tool) => () => openai.guard({ tool }, { tool: TERMS });
    expect(guarding(webSearchTool())).toThrow("hosted");
    expect(guarding(tool({ name: "a", description: "", parameters: schema, execute() {} }))).toThrow("was not made by");
  });

  it("gives a denial to the errorFunction of a tool with an output schema", async () => {
    const errorFunction = (_, error) => ({ problem: error.code });
    const bank = await newBank(openai, { outputSchema: z.object({ problem: z.string() }), errorFunction });
    expect((await bank.start([transfer(20_000)])).told.call_20000).toBe('{"problem":"denied_by_rule"}');
  });
});

describe("only langchain", () => {
  const call = (amount) => ({ type: "tool_call", name: "tool", ...transfer(amount) });
  const message = (status) => new ToolMessage({ tool_call_id: "call_40", status, content: "" });

  it.each([
    ["a message", message, "content"],
    ["a message with an artifact", (status) => [message(status), {}], "content_and_artifact"],
    ["a command", (status) => new Command({ update: { messages: [message(status)] } }), "content"],
  ])("takes the outcome from the status of %s", async (_, resultOf, responseFormat) => {
    const execute = ({ amount }) => resultOf(amount === 40 ? "error" : "success");
    const bank = await newBank(langchain, { execute, responseFormat });
    for (const amount of [40, 50]) await bank.tools()[0].invoke(call(amount));
    expect(bank.outcomes).toEqual(["failed", "succeeded"]);
  });

  it("does not report as failed a tool that goes on after an abort", async () => {
    const controller = new AbortController();
    const bank = await newBank(langchain, { execute: () => controller.abort() });
    await expect(bank.tools()[0].invoke(call(40), { signal: controller.signal })).rejects.toThrow(/abort/i);
    expect([amounts(bank), bank.outcomes]).toEqual([[40], []]);
  });

  it("in one ToolNode, gives each call its own interrupt and keeps its result across the others'", async () => {
    const execute = ({ amount }) => {
      if (amount === 50) throw new Error("Bank closed.");
      const sent = new ToolMessage({ tool_call_id: `call_${amount}`, content: `sent ${amount}` });
      return amount === 40 ? new Command({ update: { messages: [sent] } }) : sent.content;
    };
    const bank = await newBank(langchain, { execute });
    const graph = new StateGraph(MessagesAnnotation)
      .addNode("tools", new ToolNode(bank.tools()))
      .addEdge("__start__", "tools")
      .compile({ checkpointer: new MemorySaver() });
    const invoke = (input) => graph.invoke(input, { configurable: { thread_id: "t" } });
    const turn = new AIMessage({ content: "", tool_calls: [40, 50, 500, 600, 700].map(call) });
    let state = await invoke({ messages: [turn] });
    const asked = [];
    while (state.__interrupt__ && asked.length < 4) {
      const [{ id, value }] = state.__interrupt__;
      asked.push(value.toolCallId);
      await bank.answer(value);
      state = await invoke(new Command({ resume: { [id]: { approved: value.toolCallId !== "call_600" } } }));
    }
    expect(asked.sort()).toEqual(["call_500", "call_600", "call_700"]);
    expect(state.messages.slice(1).map(({ content }) => content)).toEqual([
      "sent 40",
      saying("Bank closed."),
      "sent 500",
      saying("withdrawn"),
      "sent 700",
    ]);
    expect([amounts(bank).sort(), bank.errors]).toEqual([[40, 50, 500, 700], []]);
  });

  it("with a thread and no checkpointer, runs what is allowed and answers with the link", async () => {
    const bank = await newBank(langchain);
    const { told } = await langchain.start(bank.tools(), [[transfer(500)]], { checkpointer: undefined });
    expect(told.call_500).toContain(bank.challenges[0].challenge.url);
    expect((await bank.tools()[0].invoke(call(40), { configurable: { thread_id: "t" } })).content).toBe("sent");
  });

  it.each([{ approved: false }, { decisions: [{ type: "reject" }] }])(
    "withdraws the challenge on %j",
    async (reply) => {
      const bank = await newBank(langchain);
      const run = await bank.start([transfer(500)]);
      await bank.resume(run, reply);
      expect((await bank.approver.getChallenge(run.interrupts[0].value.challenge.id)).status).toBe("cancelled");
    },
  );

  it("gives the model a denial under middleware, and for a tool with an artifact", async () => {
    const { createMiddleware } = await import("langchain");
    const middleware = [createMiddleware({ name: "through", wrapToolCall: (request, handler) => handler(request) })];
    const bank = await newBank(langchain, { responseFormat: "content_and_artifact" });
    const { told } = await langchain.start(bank.tools(), [[transfer(20_000)]], { middleware });
    expect(told.call_20000).toContain("at most");
  });

  it("outside a graph answers with the link, and refuses a call with no id", async () => {
    const bank = await newBank(langchain);
    const [tool] = bank.tools();
    const { content, status } = await tool.invoke({ type: "tool_call", name: "tool", ...transfer(500) });
    expect([content, status]).toEqual([saying(bank.challenges[0].challenge.url), "error"]);
    await expect(tool.invoke(transfer(40).args)).rejects.toThrow("has no id");
  });

  it("guards a tool that takes a bare string", async () => {
    const bank = await newBank(langchain, {
      schema: z.string(),
      policy: { rules: [{ id: "all", effect: "allow", tools: "*" }] },
    });
    await bank.start([{ id: "c", args: { input: "hello" } }]);
    expect(bank.ran).toEqual(["hello"]);
  });

  it("refuses tools that run elsewhere, or could act before the gate", async () => {
    const { tool } = await import("langchain");
    const guarding = (tool) => () => langchain.guard({ tool }, { tool: TERMS });
    expect(guarding({ type: "web_search" })).toThrow("not a StructuredTool");
    expect(guarding(tool({ name: "a", description: "", schema }))).toThrow("headless");
    expect(guarding(Object.assign(langchain.tool({ schema, execute() {} }), { invoke() {} }))).toThrow("overrides");
  });
});
