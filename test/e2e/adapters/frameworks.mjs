/**
 * Each real framework with its mock model, behind one face. The model makes the calls of `turns`, and then says "done".
 * A run ends in `{told, paused, state}`: what the model reads for each call id, the ids that wait, and text to resume from.
 * `goOn` resumes as the manual says, and also gives the calls that are still `pending`.
 */
import { z } from "zod";

const DESCRIPTION = "Send money to an account.";

export const schema = z.object({ to: z.string(), amount: z.number().positive(), currency: z.string().default("EUR") });

/** @param entry Which of the SDK's ways to run a model: each has its own code for tools and approvals. */
async function vercelAi(entry = "generateText") {
  const [sdk, { convertArrayToReadableStream, MockLanguageModelV4 }, { guard, pendingCalls }] = await Promise.all([
    import("ai"),
    import("ai/test"),
    import("countersign/ai"),
  ]);
  const { generateText, isStepCount, streamText, ToolLoopAgent, tool } = sdk;
  const ended = async (stream) => ({ content: await stream.content, responseMessages: await stream.responseMessages });
  const run = {
    generateText,
    streamText: (options) => ended(streamText(options)),
    ToolLoopAgent: ({ messages, ...settings }) => new ToolLoopAgent(settings).generate({ messages }),
  }[entry];
  const generate = async (tools, messages, turns, options) => {
    const left = [...turns];
    const doGenerate = async () => {
      const calls = left.shift()?.map(({ id, args }) => ({
        type: "tool-call",
        toolCallId: id,
        toolName: "tool",
        input: JSON.stringify(args),
      }));
      return {
        content: calls ?? [{ type: "text", text: "done" }],
        finishReason: { unified: calls ? "tool-calls" : "stop" },
        usage: { inputTokens: {}, outputTokens: {} },
        warnings: [],
      };
    };
    const doStream = async () => {
      const { content, finishReason, usage } = await doGenerate();
      const calls = content.filter(({ type }) => type === "tool-call");
      return { stream: convertArrayToReadableStream([...calls, { type: "finish", finishReason, usage }]) };
    };
    const model = new MockLanguageModelV4({ doGenerate, doStream });
    const result = await run({ model, tools, messages, stopWhen: isStepCount(9), ...options });
    const all = [...messages, ...result.responseMessages];
    const results = all.flatMap(({ content }) => content).filter(({ type }) => type === "tool-result");
    const requests = result.content.filter(({ type }) => type === "tool-approval-request");
    return {
      told: Object.fromEntries(results.map(({ toolCallId, output }) => [toolCallId, output.value ?? output.reason])),
      paused: requests.map(({ toolCall }) => toolCall.toolCallId),
      state: JSON.stringify({ messages: all, approvals: requests.map(({ approvalId }) => approvalId) }),
    };
  };
  return {
    guard,
    tool: ({ schema, ...rest }) => tool({ description: DESCRIPTION, inputSchema: schema, ...rest }),
    start: (tools, turns, options) => generate(tools, [{ role: "user", content: "Pay." }], turns, options),
    resume(tools, state, answer, turns = []) {
      const { messages, approvals } = JSON.parse(state);
      const content = approvals.map((approvalId) => ({ type: "tool-approval-response", approvalId, ...answer }));
      return generate(tools, [...messages, { role: "tool", content }], turns);
    },
    async goOn(tools, state) {
      const pending = await pendingCalls(tools, JSON.parse(state).messages);
      return {
        pending,
        ...(pending.length > 0 ? { told: {}, state } : await this.resume(tools, state, { approved: true })),
      };
    },
  };
}

async function openaiAgents() {
  const [{ Agent, RunState, run, setTracingDisabled }, testing, { guard, pendingCall, tool }] = await Promise.all([
    import("@openai/agents"),
    import("@openai/agents/testing"),
    import("countersign/openai-agents"),
  ]);
  const { assistantMessage, functionCall, ScriptedModel } = testing;
  setTracingDisabled(true);
  const agentOf = (tools, turns) => {
    const steps = turns.map((calls) => calls.map(({ id, args }) => functionCall("tool", args, { callId: id })));
    return new Agent({ name: "Banker", tools, model: new ScriptedModel([...steps, [assistantMessage("done")]]) });
  };
  const summary = ({ history, interruptions, state }) => ({
    told: Object.fromEntries(
      history.filter(({ type }) => type === "function_call_result").map(({ callId, output }) => [callId, output.text]),
    ),
    paused: interruptions.map(({ rawItem }) => rawItem.callId),
    state: state.toString(),
  });
  return {
    guard,
    tool: ({ schema, ...rest }) => tool({ name: "tool", description: DESCRIPTION, parameters: schema, ...rest }),
    start: async (tools, turns) => summary(await run(agentOf(tools, turns), "Pay.")),
    async resume(tools, saved, { approved, reason }) {
      const agent = agentOf(tools, []);
      const state = await RunState.fromString(agent, saved);
      for (const item of state.getInterruptions()) {
        if (approved) state.approve(item);
        else state.reject(item, { message: reason });
      }
      return summary(await run(agent, state));
    },
    async goOn(tools, saved) {
      const agent = agentOf(tools, []);
      const state = await RunState.fromString(agent, saved);
      for (const item of state.getInterruptions()) if (!(await pendingCall(item))) state.approve(item);
      const result = await run(agent, state);
      return { ...summary(result), pending: await Promise.all(result.interruptions.map(pendingCall)) };
    },
  };
}

async function langchain() {
  process.env.LANGSMITH_TRACING = process.env.LANGCHAIN_TRACING_V2 = "false";
  const [{ createAgent, FakeToolCallingModel, tool }, { Command, MemorySaver }, { guard }, v8] = await Promise.all([
    import("langchain"),
    import("@langchain/langgraph"),
    import("countersign/langchain"),
    import("node:v8"),
  ]);
  const invoke = async (tools, checkpointer, input, turns, { abortSignal, ...options } = {}) => {
    const toolCalls = [...turns.map((calls) => calls.map((call) => ({ name: "tool", ...call }))), []];
    // The mock numbers its messages from its index, and a message replaces an earlier one with the same id.
    const model = new FakeToolCallingModel(turns.length ? { toolCalls } : { toolCalls: [], index: 99 });
    const agent = createAgent({ model, tools, checkpointer, ...options });
    const { messages, __interrupt__: interrupts = [] } = await agent.invoke(input, {
      configurable: { thread_id: "t" },
      signal: abortSignal,
    });
    const { storage, writes } = checkpointer ?? {};
    return {
      told: Object.fromEntries(messages.filter(({ type }) => type === "tool").map((m) => [m.tool_call_id, m.content])),
      paused: interrupts.map(({ value }) => value.toolCallId),
      state: v8.serialize({ storage, writes, ids: interrupts.map(({ id }) => id) }).toString("base64"),
      interrupts,
    };
  };
  return {
    guard,
    tool: ({ execute, ...rest }) => tool(execute, { name: "tool", description: DESCRIPTION, ...rest }),
    start: (tools, turns, options) => invoke(tools, new MemorySaver(), { messages: "Pay." }, turns, options),
    resume(tools, state, answer) {
      const { ids, ...stored } = v8.deserialize(Buffer.from(state, "base64"));
      const resume = Object.fromEntries(ids.map((id) => [id, answer]));
      return invoke(tools, Object.assign(new MemorySaver(), stored), new Command({ resume }), []);
    },
    async goOn(tools, state) {
      const run = await this.resume(tools, state, { approved: true });
      return { ...run, pending: run.interrupts.map(({ value }) => value) };
    },
  };
}

export const FRAMEWORKS = { ai: vercelAi, "openai-agents": openaiAgents, langchain };
