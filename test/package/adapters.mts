/** An application's use of each adapter. It is type-checked against the packed declarations, and never run. */
import { Agent, type RunToolApprovalItem } from "@openai/agents";
import { tool as aiTool, generateText } from "ai";
import type { HostSession } from "countersign";
import * as ai from "countersign/ai";
import * as langchain from "countersign/langchain";
import * as openai from "countersign/openai-agents";
import { createAgent, tool as langchainTool } from "langchain";
import { z } from "zod";

declare const session: HostSession;
const schema = z.object({ amount: z.number() });
const terms = { pay: { capabilities: ["data.write"], effect: "write" } } as const;

const pay = aiTool({ inputSchema: schema, execute: async ({ amount }) => ({ sent: amount }) });
const tools = ai.guard({ pay }, terms).tools(session, { attest: { pay: ({ amount }) => ({ facts: { amount } }) } });
(await generateText({ model: "", prompt: "", tools })).staticToolResults[0]?.output.sent satisfies number | undefined;
(await ai.pendingCalls(tools, []))[0]?.needsSubject satisfies boolean | undefined;
ai.guard({ pay }, terms).tools(session, { acceptEdits: true, onEdit: ({ edits }) => edits[0]?.changes[0]?.path });
// @ts-expect-error Every tool needs its terms.
ai.guard({ pay, other: pay }, terms);

const forOpenai = openai.guard(
  { pay: openai.tool({ name: "pay", description: "", parameters: schema, execute: ({ amount }) => amount.toFixed() }) },
  terms,
);
new Agent({
  name: "",
  tools: forOpenai.tools(session, { attest: { pay: ({ amount }) => ({ cwd: amount.toFixed() }) } }),
});
// @ts-expect-error The input has no such field.
forOpenai.tools(session, { attest: { pay: ({ other }) => ({ facts: { other } }) } });
declare const interruption: RunToolApprovalItem;
(await openai.pendingCall(interruption))?.challenge.id satisfies string | undefined;

const forLangchain = langchain.guard({ pay: langchainTool(({ amount }) => amount, { name: "pay", schema }) }, terms);
createAgent({
  model: "",
  tools: forLangchain.tools(session, { attest: { pay: ({ amount }) => ({ cwd: amount.toFixed() }) } }),
});
// @ts-expect-error The input has no such field.
forLangchain.tools(session, { attest: { pay: ({ other }) => ({ facts: { other } }) } });
