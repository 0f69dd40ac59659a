// One request's work, in a process of its own. It reads a conversation as JSON, takes it as far as it can, and prints it.
import { json } from "node:stream/consumers";
import { generateText, isStepCount, tool } from "ai";
import { Countersign } from "countersign";
import { guard, pendingCalls } from "countersign/ai";
import { z } from "zod";
import { model } from "./model.mjs";

const refund = tool({
  description: "Refund part or all of the customer's last order.",
  inputSchema: z.object({ amount: z.number().positive() }),
  execute({ amount }) {
    console.error(`Process ${process.pid} refunded ${amount}.`);
    return { refunded: amount };
  },
});
const guarded = guard({ refund }, { refund: { capabilities: ["payment.refund"], effect: "write" } });

async function advance(session, { messages, approvalIds }) {
  const tools = guarded.tools(session, { acceptEdits: true });

  // The SDK cannot pause a call twice, so it is not resumed while any call still waits.
  const pending = await pendingCalls(tools, messages);
  if (pending.length > 0) return { messages, approvalIds, pending };

  // These approve nothing. They make the adapter ask the service again.
  const content = approvalIds.map((approvalId) => ({ type: "tool-approval-response", approvalId, approved: true }));
  if (content.length > 0) messages.push({ role: "tool", content });

  const result = await generateText({ model, tools, messages, stopWhen: isStepCount(5) });
  messages.push(...result.responseMessages);
  const requests = result.content.filter(({ type }) => type === "tool-approval-request");
  return {
    messages,
    approvalIds: requests.map(({ approvalId }) => approvalId),
    pending: await pendingCalls(tools, messages),
    reply: result.text,
  };
}

const { customer, sessionId, ...conversation } = await json(process.stdin);
const countersign = new Countersign({ url: process.env.COUNTERSIGN_URL, key: process.env.COUNTERSIGN_KEY });
const intent = { tools: ["refund"], capabilities: "*", resources: "*" };
const session = sessionId
  ? await countersign.session(sessionId)
  : await countersign.openSession({ subject: { id: customer }, intent });
console.log(JSON.stringify({ customer, sessionId: session.id, ...(await advance(session, conversation)) }));
