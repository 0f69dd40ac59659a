import { ToolMessage } from "@langchain/core/messages";
import { Command } from "@langchain/langgraph";
import { defineToolInputGuardrail } from "@openai/agents";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { EVERYTHING } from "../../fixtures.ts";
import { amounts, newBank, saying, transfer } from "./bank.ts";
import { FRAMEWORKS, schema } from "./frameworks.mjs";

const [ai, openai, langchain] = await Promise.all(Object.values(FRAMEWORKS).map((load) => load()));

const ALL = { id: "all", effect: "allow", tools: "*" };
const asking = (id, expr, approval) => ({ id, effect: "confirm", tools: "*", when: { expr }, approval });
const LARGE = asking("large", "args.amount > 100", { editable: ["/amount", "/currency"] });
const NOTE = "A person edited this call, and it ran with /amount set to 300.";

/** A run that has paused on 500, which a person has then edited. */
async function edited(framework, { changes = { amount: 300 }, rules = [], options = {}, args = {}, ...spec } = {}) {
  const bank = await newBank(framework, { policy: { rules: [ALL, LARGE, ...rules] }, ...spec });
  const tools = (more = {}) => bank.tools({ acceptEdits: true, ...options, ...more });
  const { state } = await framework.start(tools(), [[transfer(500, "c", args)]]);
  await bank.edit(bank.challenges[0], changes);
  return { bank, tools, state, goOn: (more = {}, from = state) => framework.goOn(tools(more), from) };
}

describe.each(Object.entries({ ai, "openai-agents": openai, langchain }))("%s", (_, framework) => {
  it("runs the edited call once when a person wants a smaller amount, and tells the model", async () => {
    const { bank, goOn } = await edited(framework);
    const calls = [];
    expect((await goOn({ onEdit: (call) => calls.push(call) })).told.c).toBe(`${NOTE}\nsent`);
    expect((await goOn()).told.c).toContain("was consumed");
    expect([bank.ran, bank.outcomes]).toEqual([[{ to: "acct_1", amount: 300, currency: "EUR" }], ["succeeded"]]);
    const edits = [{ approver: "grace", changes: [{ path: "/amount", value: 300 }] }];
    expect(calls).toEqual([{ tool: "tool", toolCallId: "c", input: bank.ran[0], edits }]);
  });

  it("takes an edit for a rejection unless asked", async () => {
    const { bank, goOn } = await edited(framework);
    expect((await goOn({ acceptEdits: undefined })).told.c).toMatch(/^Denied: .*\/amount to 300/);
    expect([bank.ran, bank.errors]).toEqual([[], ["rejected_by_approver"]]);
  });

  it("stays paused while the edited call waits for another, who edits it again", async () => {
    const second = asking("second", "args.amount == 300", { from: "subject", editable: ["/amount"] });
    const { bank, goOn } = await edited(framework, { rules: [second] });
    const run = await goOn();
    expect([run.pending, bank.ran]).toMatchObject([[{ needsSubject: true, needsOthers: false }], []]);
    await bank.relay(run.pending[0], { id: "ada" }, { amount: 80 }, "That is enough.");
    expect((await goOn({}, run.state)).told.c).toContain(
      "300, then /amount set to 80. They said: That is enough.\nsent",
    );
    expect(amounts(bank)).toEqual([80]);
  });

  it("attests the edited input, and is denied on what that finds", async () => {
    const factsSchema = { type: "object", required: ["known"], properties: { known: { type: "boolean" } } };
    const { bank, goOn } = await edited(framework, {
      changes: { currency: "XXX" },
      terms: { factsSchema },
      rules: [{ id: "unknown", effect: "deny", tools: "*", when: { expr: "!facts.known" }, message: "Unknown." }],
      options: { attest: { tool: ({ currency }) => ({ facts: { known: currency === "EUR" } }) } },
    });
    expect([(await goOn()).told.c, bank.ran]).toEqual(["Denied: Unknown.", []]);
  });

  it.each([
    ["refuses", schema.refine(({ amount }) => amount !== 300), { amount: 300 }],
    ["would fill in", schema, { currency: undefined }],
    ["would change", schema.extend({ currency: z.string().toUpperCase().default("EUR") }), { currency: "usd" }],
  ])("runs nothing if the tool's own parser %s the edited input", async (_, schema, changes) => {
    const terms = { inputSchema: { type: "object", additionalProperties: true } };
    const { bank, goOn } = await edited(framework, { schema, changes, terms });
    expect((await goOn()).told.c).toContain("does not take the edited input");
    expect([bank.ran, bank.errors]).toEqual([[], ["invalid_arguments"]]);
  });

  it("follows an edit under a delegation", async () => {
    const bank = await newBank(framework, { policy: { rules: [ALL, LARGE] } });
    const options = { acceptEdits: true, session: bank.session.actingAs(await bank.session.delegate(EVERYTHING)) };
    const { state } = await bank.start([transfer(500, "c")], options);
    await bank.edit(bank.challenges[0], { amount: 300 });
    expect((await framework.goOn(bank.tools(options), state)).told.c).toBe(`${NOTE}\nsent`);
  });

  it("runs nothing, and reports a failure, if onEdit throws", async () => {
    const { bank, goOn } = await edited(framework);
    await goOn({ onEdit: () => Promise.reject(new Error("No database.")) }).catch(() => {});
    expect([bank.ran, bank.outcomes]).toEqual([[], ["failed"]]);
  });

  it("leaves the result of a call that nobody edited as it is", async () => {
    const bank = await newBank(framework, { execute: () => ({ at: new Date(0) }) });
    const plain = await bank.start([transfer(40, "c")], { runId: "a" });
    expect((await bank.start([transfer(40, "c")], { runId: "b", acceptEdits: true })).told).toEqual(plain.told);
  });
});

describe.each(Object.entries({ ai, langchain }))("%s", (_, framework) => {
  it("tells the model of an edit to a streaming tool", async () => {
    async function* execute() {
      yield "sent";
      return "sent";
    }
    expect((await (await edited(framework, { execute })).goOn()).told.c).toBe(`${NOTE}\nsent`);
  });
});

describe("only ai", () => {
  it.each(["generateText", "streamText", "ToolLoopAgent"])(
    "under %s keeps the note out of the output",
    async (entry) => {
      const outputs = [];
      const toModelOutput = ({ output }) => {
        outputs.push(output);
        return { type: "json", value: output };
      };
      const { goOn } = await edited(await FRAMEWORKS.ai(entry), {
        execute: ({ amount }) => ({ amount }),
        toModelOutput,
      });
      expect((await goOn()).told.c).toEqual({ edit_note: NOTE, result: { amount: 300 } });
      expect(outputs.at(-1)).toEqual({ amount: 300 });
    },
  );

  it("gives the tool a Date where its parser makes one", async () => {
    const at = "2030-01-02T03:04:05.000Z";
    const dated = schema.extend({ at: z.string().transform((text) => new Date(text)) });
    const bank = await newBank(ai, { schema: dated, policy: { rules: [ALL, LARGE] } });
    const onChallenge = (call) => bank.edit(call, { amount: 300 });
    const options = { toolCallId: "c", messages: [] };
    await bank
      .tools({ acceptEdits: true, onChallenge })
      .tool.execute(dated.parse(transfer(500, "c", { at }).args), options);
    expect(bank.ran).toMatchObject([{ amount: 300, at: new Date(at) }]);
  });
});

describe("only openai-agents", () => {
  const execute = ({ amount }) => ({ amount, edit_note: null });

  it("tells the model in an output schema's edit_note", async () => {
    const outputSchema = z.object({ amount: z.number(), edit_note: z.string().nullable() });
    const { goOn } = await edited(openai, { outputSchema, execute });
    expect(JSON.parse((await goOn()).told.c)).toEqual({ amount: 300, edit_note: NOTE });
  });

  it("takes an edit for a rejection if the output schema has no room to tell of it", async () => {
    const errorFunction = (_, { message }) => ({ said: message });
    const { bank, goOn } = await edited(openai, { outputSchema: z.object({ said: z.string() }), errorFunction });
    expect([(await goOn()).told.c, bank.ran]).toEqual([saying("/amount to 300"), []]);
  });

  it.each([
    [300, []],
    [200, [200]],
  ])("holds an edit to %i to the tool's input guardrails", async (amount, ran) => {
    const run = async ({ toolCall }) => ({
      behavior: toolCall.arguments.includes("300") ? { type: "rejectContent", message: "No." } : { type: "allow" },
    });
    const inputGuardrails = [defineToolInputGuardrail({ name: "not-300", run })];
    const { bank, goOn } = await edited(openai, { inputGuardrails, changes: { amount } });
    await goOn();
    expect(amounts(bank)).toEqual(ran);
  });
});

describe("only langchain", () => {
  const message = () => new ToolMessage({ tool_call_id: "c", content: "sent" });

  it.each([
    ["an object", () => ({ ok: true }), "content", `${NOTE}\n{"ok":true}`],
    [
      "blocks",
      () => [{ type: "text", text: "sent" }],
      "content",
      [NOTE, "sent"].map((text) => ({ type: "text", text })),
    ],
    ["a message", message, "content", `${NOTE}\nsent`],
    ["a command", () => new Command({ update: { messages: [message()] } }), "content", `${NOTE}\nsent`],
    ["content with an artifact", () => ["sent", {}], "content_and_artifact", `${NOTE}\nsent`],
  ])("puts the note before %s", async (_, execute, responseFormat, told) => {
    expect((await (await edited(langchain, { execute, responseFormat })).goOn()).told.c).toEqual(told);
  });

  it("holds an edit to a tool's JSON Schema", async () => {
    const open = { type: "object", additionalProperties: true };
    const schema = { ...open, properties: { amount: { type: "number", minimum: 400 } } };
    const { bank, goOn } = await edited(langchain, { schema, terms: { inputSchema: open } });
    expect([(await goOn()).told.c, bank.ran]).toEqual([saying("does not take the edited input"), []]);
  });
});

it("stays paused on an edit that fits a budget which the first arguments no longer do", async () => {
  const second = asking("second", "args.amount == 300", { from: "subject" });
  const cap = { id: "cap", effect: "deny", tools: "*", when: { counter: { id: "spent", above: 550 } } };
  const counters = [{ id: "spent", tools: "*", amount: "args.amount", per: "subject" }];
  const { goOn, tools } = await edited(ai, { policy: { counters, rules: [ALL, LARGE, second, cap] } });
  await ai.start(tools(), [[transfer(100, "other")]]);
  expect((await goOn()).pending).toMatchObject([{ needsSubject: true }]);
});
