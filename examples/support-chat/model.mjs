// Stands in for a real model. It refunds the first number that the customer writes, and repeats what the tool told it.
import { randomUUID } from "node:crypto";
import { MockLanguageModelV4 } from "ai/test";

function respondTo({ role, content: [part] }) {
  if (role === "tool") return { type: "text", text: report(part.output) };
  const amount = Number(/\d+(\.\d+)?/.exec(part.text.replaceAll(",", ""))?.[0]);
  if (!amount) return { type: "text", text: "How much should I refund?" };
  const input = JSON.stringify({ amount });
  return { type: "tool-call", toolCallId: randomUUID(), toolName: "refund", input };
}

function report({ type, value }) {
  if (type !== "json") return `I could not refund that. ${value}`;
  const { edit_note: note = "", result = value } = value;
  return `I refunded ${result.refunded}. ${note}`.trim();
}

export const model = new MockLanguageModelV4({
  async doGenerate({ prompt }) {
    const part = respondTo(prompt.at(-1));
    const finishReason = { unified: part.type === "text" ? "stop" : "tool-calls" };
    return { content: [part], finishReason, usage: { inputTokens: {}, outputTokens: {} }, warnings: [] };
  },
});
