import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { Countersign } from "countersign";
import { expect, test } from "vitest";
import { blocksOf, REPOSITORY } from "../../repository.ts";
import { rootKey, url } from "../service.ts";

/** What the pages leave to the application. Here a person approves as soon as they are shown the link. */
const APPLICATION = `
  const { url, key, adminKey, approverKey } = process.env;
  const args = { to: "acct_1", amount: 500 };
  const bank = { transfer: ({ amount }) => (console.log("sent", amount), "sent") };
  async function showLink({ id }) {
    const approver = new Countersign({ url, key: approverKey });
    await approver.respond(id, { verdict: "approve", digest: (await approver.getChallenge(id)).digest });
    console.log("approved");
  }`;

const MODELS = {
  "vercel-ai": `
    import { MockLanguageModelV4 } from "ai/test";
    const reply = (unified, part) =>
      ({ content: [part], finishReason: { unified }, usage: { inputTokens: {}, outputTokens: {} }, warnings: [] });
    const call = { type: "tool-call", toolCallId: "c", toolName: "transfer", input: JSON.stringify(args) };
    const doGenerate = [reply("tool-calls", call), reply("stop", { type: "text", text: "done" })];
    const model = new MockLanguageModelV4({ doGenerate });`,
  "openai-agents": `
    import { setTracingDisabled } from "@openai/agents";
    import { assistantMessage, functionCall, ScriptedModel } from "@openai/agents/testing";
    setTracingDisabled(true);
    const model = new ScriptedModel([[functionCall("transfer", args, { callId: "c" })], [assistantMessage("done")]]);`,
  langchain: `
    import { FakeToolCallingModel } from "langchain";
    const model = new FakeToolCallingModel({ toolCalls: [[{ id: "c", name: "transfer", args }], []] });`,
};

test.each(Object.keys(MODELS))("the code in docs/%s.md publishes, pauses, resumes and sends once", async (page) => {
  const [guarding, ...running] = blocksOf(`docs/${page}.md`, "js");
  const script = [APPLICATION, MODELS[page], guarding, ...blocksOf("docs/adapters.md", "js"), ...running].join("\n");

  const { admin_key: adminKey } = await new Countersign({ url, key: rootKey }).createTenant({ id: `manual-${page}` });
  const admin = new Countersign({ url, key: adminKey });
  const keyFor = async (roles) => (await admin.createKey({ name: "test", roles, principal: "grace" })).key;
  const env = { url, adminKey, key: await keyFor(["host", "executor"]), approverKey: await keyFor(["approver"]) };
  const args = ["--input-type=module", "-e", script];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: REPOSITORY, env });
  expect(stdout).toBe("approved\nsent 500\n");
});
