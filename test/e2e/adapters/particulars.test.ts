/** What only one or two of the frameworks can do, or can get wrong. */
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
    const end = await other.start([transfer(40, "c", { at })]).then(({ told }) => told.c, String);
    expect([end, other.ran]).toEqual([saying("Cannot write an instance of a class"), []]);
  });
});

describe("only ai", () => {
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
