import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { Countersign } from "countersign";
import { expect, test } from "vitest";
import { z } from "zod";
import { checkConfiguration } from "../../../src/core/release/configuration.ts";
import { blocksOf, REPOSITORY } from "../../repository.ts";
import { rootKey, url } from "../service.ts";

/** What the page leaves to the application. Here a person approves as soon as they are shown the link. */
const APPLICATION = `
  import { Countersign } from "countersign";
  import { z } from "zod";
  const { url, key, adminKey, approverKey } = process.env;
  const args = { to: "ada@example.com", amount: 500 };
  const description = "Send money to an account.";
  const schema = z.object({ to: z.email(), amount: z.number() });
  const execute = ({ amount }) => (console.log("sent", amount), "sent");
  const countersign = new Countersign({ url, key });
  async function showLink({ id }) {
    const approver = new Countersign({ url, key: approverKey });
    await approver.respond(id, { verdict: "approve", digest: (await approver.getChallenge(id)).digest });
    console.log("approved");
  }`;

const SESSION = `
  const intent = { tools: ["transfer"], capabilities: "*", resources: "*" };
  const session = await countersign.openSession({ subject: { id: "ada" }, intent });`;

const MODELS = {
  "Vercel AI SDK": `
    import { MockLanguageModelV4 } from "ai/test";
    const reply = (unified, part) =>
      ({ content: [part], finishReason: { unified }, usage: { inputTokens: {}, outputTokens: {} }, warnings: [] });
    const call = { type: "tool-call", toolCallId: "c", toolName: "transfer", input: JSON.stringify(args) };
    const doGenerate = [reply("tool-calls", call), reply("stop", { type: "text", text: "done" })];
    const model = new MockLanguageModelV4({ doGenerate });`,
  "OpenAI Agents": `
    import { setTracingDisabled } from "@openai/agents";
    import { assistantMessage, functionCall, ScriptedModel } from "@openai/agents/testing";
    setTracingDisabled(true);
    const model = new ScriptedModel([[functionCall("transfer", args, { callId: "c" })], [assistantMessage("done")]]);`,
  LangChain: `
    import { FakeToolCallingModel } from "langchain";
    const model = new FakeToolCallingModel({ toolCalls: [[{ id: "c", name: "transfer", args }], []] });`,
};

test.each(Object.keys(MODELS))("the manual's code for %s publishes, pauses, resumes and sends once", async (name) => {
  const [publishing, guarding] = blocksOf("docs/adapters.md", "js");
  const [making, running] = blocksOf("docs/adapters.md", "js", name);
  const script = [APPLICATION, MODELS[name], making, publishing, SESSION, guarding, running].join("\n");

  const { admin_key: adminKey } = await new Countersign({ url, key: rootKey }).createTenant({
    id: `manual-${name.toLowerCase().replaceAll(" ", "-")}`,
  });
  const admin = new Countersign({ url, key: adminKey });
  const keyFor = async (roles) => (await admin.createKey({ name: "test", roles, principal: "grace" })).key;
  const env = { url, adminKey, key: await keyFor(["host", "executor"]), approverKey: await keyFor(["approver"]) };
  const args = ["--input-type=module", "-e", script];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: REPOSITORY, env });
  expect(stdout).toBe("approved\nsent 500\n");
});

test("Zod's formats need skip_unsupported_patterns just where the manual says", () => {
  const isPublishable = (format, terms = {}) => {
    const inputSchema = z.toJSONSchema(z.object({ format }));
    const tools = [{ name: "a", inputSchema, capabilities: ["data.read"], effect: "read", ...terms }];
    return checkConfiguration({ tools, policy: { rules: [] } }).ok;
  };
  for (const format of [z.email(), z.url(), z.uuid()]) expect(isPublishable(format)).toBe(true);
  for (const format of [z.hostname(), z.emoji(), z.iso.duration()]) {
    expect([isPublishable(format), isPublishable(format, { skip_unsupported_patterns: true })]).toEqual([false, true]);
  }
});
