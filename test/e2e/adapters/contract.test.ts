/** What every adapter does, on the built package. After each test, `newBank` checks that every run had its receipt. */
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Denied } from "countersign";
import { localReads } from "countersign/local";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { EVERYTHING } from "../../fixtures.ts";
import { amounts, newBank, saying, TERMS, transfer } from "./bank.ts";
import { FRAMEWORKS, schema } from "./frameworks.mjs";

const frameworks = Object.fromEntries(
  await Promise.all(Object.entries(FRAMEWORKS).map(async ([name, load]) => [name, await load()])),
);

describe.each(Object.entries(frameworks))("%s", (name, framework) => {
  it("runs an allowed call on the values after parsing, which are those decided", async () => {
    const rules = [{ id: "euros", effect: "deny", tools: "*", when: { expr: "args.currency != 'EUR'" } }];
    const bank = await newBank(framework, { rules });
    expect(await bank.start([transfer(40, "c", { extra: 1 })])).toMatchObject({ told: { c: "sent" }, paused: [] });
    expect(bank.ran).toEqual([{ to: "acct_1", amount: 40, currency: "EUR" }]);
    expect(bank.outcomes).toEqual(["succeeded"]);
    const again = await bank.session.authorize("tool", bank.ran[0], { callId: "c" });
    expect(again.reasons[0].code).toBe("already_consumed");
  });

  it("makes no request for a local read", async () => {
    const connection = { local: localReads() };
    const bank = await newBank(framework, {
      terms: { effect: "read" },
      policy: { local: "*" },
      connection,
      unchecked: 1,
    });
    await bank.admin.changeSettings({ lease: "5m" });
    await bank.session.authorize("tool", {}, { consume: true });
    bank.link.down = true;
    expect(await bank.start([transfer(40, "c")])).toMatchObject({ told: { c: "sent" }, paused: [] });
    bank.link.down = false;
    expect((await bank.start([transfer(40, "c")])).told.c).toContain("its outcome is succeeded");
    expect((await bank.start([transfer(500)])).paused).toEqual(["call_500"]);
  });

  it("tells the model and the application why a call is denied, and asks nobody", async () => {
    const bank = await newBank(framework);
    const errors = [];
    const { told, paused } = await bank.start([transfer(20_000)], { onError: (error) => errors.push(error) });
    expect(told).toEqual({ call_20000: "Denied: Send at most 10,000." });
    expect(errors).toEqual([expect.any(Denied)]);
    expect([paused, bank.challenges, bank.ran]).toEqual([[], [], []]);
  });

  it("runs through an outage only when asked to, while the policy observes everything, and says so", async () => {
    const warnings = vi.spyOn(console, "error").mockImplementation(() => {});
    onTestFinished(() => warnings.mockRestore());
    const [observing, enforcing] = [
      await newBank(framework, { policy: { observe: "*" }, unchecked: 1 }),
      await newBank(framework),
    ];
    await observing.start([transfer(500)]);
    for (const bank of [observing, enforcing]) {
      bank.link.down = true;
      await bank.start([transfer(1)]);
      await bank.start([transfer(2)], { failOpen: true });
    }
    expect([amounts(observing), amounts(enforcing)]).toEqual([[500, 2], []]);
    expect(warnings.mock.calls).toEqual([[saying("FAILING OPEN")]]);
  });

  it("pauses for an approval, runs once, and refuses the same state replayed", async () => {
    const bank = await newBank(framework);
    const run = await bank.start([transfer(500)]);
    expect([run.paused, bank.ran]).toEqual([["call_500"], []]);
    expect(bank.challenges).toMatchObject([
      { tool: "tool", toolCallId: "call_500", challenge: { url: saying("chl_") } },
    ]);
    await bank.answer(bank.challenges[0]);
    const resumed = await Promise.all([bank.resume(run), bank.resume(run)]);
    expect(resumed.map(({ told }) => told.call_500).sort()).toEqual([saying("was consumed"), "sent"]);
    expect((await bank.resume(run)).told.call_500).toContain("its outcome is succeeded");
    expect(amounts(bank)).toEqual([500]);
  });

  it.each([
    ["cancelled", new Error("The user pressed Stop.")],
    ["pending", new DOMException("Time is up.", "TimeoutError")],
  ])("leaves a paused call's challenge %s after %s", async (status, reason) => {
    const [bank, stop] = [await newBank(framework), new AbortController()];
    await bank.start([transfer(500)], { signal: stop.signal });
    stop.abort(reason);
    const { id } = bank.challenges[0].challenge;
    await vi.waitFor(async () => expect(await bank.approver.getChallenge(id)).toMatchObject({ status }), 10_000);
  });

  it.skipIf(name === "openai-agents")("cancels the challenge of a run that is aborted as it asks", async () => {
    const [bank, stop] = [await newBank(framework), new AbortController()];
    let id: string;
    const onChallenge = ({ challenge }) => {
      id = challenge.id;
      stop.abort();
    };
    await framework.start(bank.tools({ onChallenge }), [[transfer(500)]], { abortSignal: stop.signal }).catch(() => {});
    await vi.waitFor(async () => expect((await bank.approver.getChallenge(id)).status).toBe("cancelled"), 10_000);
  });

  it("gives the model a person's rejection", async () => {
    const bank = await newBank(framework);
    const run = await bank.start([transfer(500)]);
    await bank.answer(bank.challenges[0], "reject", "Wrong account.");
    expect([(await bank.resume(run)).told.call_500, bank.ran]).toEqual(["Denied: Wrong account.", []]);
  });

  it("does not take the framework's own yes for an approval", async () => {
    const bank = await newBank(framework);
    const { told, paused } = await bank.resume(await bank.start([transfer(500)]));
    if (name === "langchain") expect(paused).toEqual(["call_500"]);
    else expect(told.call_500).toContain(bank.challenges[0].challenge.url);
    expect(bank.ran).toEqual([]);
  });

  it("takes the framework's own no, even after an approval", async () => {
    const bank = await newBank(framework);
    const run = await bank.start([transfer(500)]);
    await bank.answer(bank.challenges[0]);
    const { told } = await bank.resume(run, { approved: false, reason: "Not now." });
    expect([told.call_500, bank.ran]).toEqual([saying("Not now."), []]);
  });

  it("gives each of several parallel calls its own verdict", async () => {
    const bank = await newBank(framework);
    const run = await bank.start([40, 500, 600, 20_000].map((amount) => transfer(amount)));
    expect([run.paused.sort(), amounts(bank)]).toEqual([["call_500", "call_600"], [40]]);
    for (const call of bank.challenges) await bank.answer(call, call.toolCallId === "call_500" ? "approve" : "reject");
    expect((await bank.resume(run)).told).toEqual({
      call_40: "sent",
      call_500: "sent",
      call_600: saying("rejected"),
      call_20000: saying("at most"),
    });
    expect(amounts(bank)).toEqual([40, 500]);
  });

  it("resumes in another process", async () => {
    const bank = await newBank(framework);
    const run = await bank.start([transfer(500)]);
    await bank.answer(bank.challenges[0]);
    const other = promisify(execFile)(process.execPath, [fileURLToPath(new URL("resume.mjs", import.meta.url))]);
    const { url, key, session } = bank;
    other.child.stdin.end(JSON.stringify({ name, url, key, sessionId: session.id, state: run.state }));
    expect(JSON.parse((await other).stdout)).toMatchObject({ ran: [{ amount: 500 }], told: { call_500: "sent" } });
    expect([(await bank.resume(run)).told.call_500, bank.ran]).toEqual([saying("was consumed"), []]);
  });

  it.each([
    ["the service is down", { down: true }, "unreachable"],
    ["the key is wrong", { key: "not-a-key" }, "unauthenticated"],
  ])("runs nothing when %s, not even an approved call", async (_, fault, code) => {
    const bank = await newBank(framework);
    const run = await bank.start([transfer(500)]);
    await bank.answer(bank.challenges[0]);
    Object.assign(bank.link, fault);
    await bank.start([transfer(40)]);
    await bank.resume(run);
    expect([bank.errors, bank.ran]).toEqual([[code, code], []]);
  });

  it("decides on facts and provenance that are fresh after the pause", async () => {
    const steered = { provenance: { argument: "/to", trust: ["untrusted"] } };
    const rules = [{ id: "unsafe", effect: "deny", tools: "*", when: { any: [{ expr: "facts.frozen" }, steered] } }];
    const factsSchema = { type: "object", required: ["frozen"], properties: { frozen: { type: "boolean" } } };
    const bank = await newBank(framework, { rules, terms: { factsSchema } });
    const provenance = [{ argument: "/to", source: "user", verified: true }];
    const knowing = (frozen) => ({ attest: { tool: () => ({ facts: { frozen }, provenance }) } });
    const run = await bank.start([transfer(40), transfer(500)], knowing(false));
    await bank.answer(bank.challenges[0]);
    await framework.resume(bank.tools(knowing(true)), run.state, { approved: true });
    expect([amounts(bank), bank.errors]).toEqual([[40], ["denied_by_rule"]]);
  });

  it("decides within the roots that the host attests", async () => {
    const bank = await newBank(framework);
    await bank.start([transfer(40)], { attest: { tool: () => ({ roots: ["/scratch"] }) } });
    // This session has no workspace to add them to.
    expect([bank.errors, bank.ran]).toEqual([["invalid_request"], []]);
  });

  it("tells the model which argument the registered schema refuses", async () => {
    const inputSchema = { type: "object", properties: { amount: { maximum: 10 } }, additionalProperties: true };
    const bank = await newBank(framework, { terms: { inputSchema } });
    const { told } = await bank.start([transfer(30)]);
    expect(told).toEqual({ call_30: saying("The argument /amount must be at most 10.") });
  });

  it("tells the model of arguments that are not strict JSON, and goes on", async () => {
    const bank = await newBank(framework);
    const { told } = await bank.start([transfer(30, "c", { to: "\ud800" }), transfer(40)]);
    expect(told).toEqual({ c: saying("lone surrogate"), call_40: "sent" });
    expect([bank.errors, amounts(bank)]).toEqual([["invalid_arguments"], [40]]);
  });

  it("runs nothing if attesting throws", async () => {
    const bank = await newBank(framework);
    const attest = { tool: () => Promise.reject(new Error("No database.")) };
    const end = await bank.start([transfer(40)], { attest }).then(({ told }) => told.call_40, String);
    expect([end, bank.ran]).toEqual([saying("No database."), []]);
  });

  it("reports a tool that throws as failed", async () => {
    const bank = await newBank(framework, { execute: () => Promise.reject(new Error("Bank closed.")) });
    expect((await bank.start([transfer(40)])).told.call_40).toMatch(/error/i);
    expect(bank.outcomes).toEqual(["failed"]);
  });

  it("keeps apart runs that repeat a call id, however long, by their runId", async () => {
    const bank = await newBank(framework);
    for (const runId of ["a", "b", "b"]) await bank.start([transfer(40, "0".repeat(300))], { runId });
    expect([amounts(bank), bank.errors]).toEqual([[40, 40], ["already_consumed"]]);
  });

  it("guards a delegation's calls", async () => {
    const bank = await newBank(framework);
    const session = bank.session.actingAs(await bank.session.delegate(EVERYTHING));
    expect((await bank.start([transfer(40), transfer(500)], { session })).paused).toEqual(["call_500"]);
    expect(amounts(bank)).toEqual([40]);
  });

  it("publishes what Zod writes, under the name in the terms, and the calls fit it", async () => {
    const rich = schema.extend({
      email: z.email(),
      memo: z.string().optional(),
      note: z.string().nullable(),
      tags: z.array(z.object({ kind: z.enum(["a", "b"]), count: z.int().optional() })),
    });
    const terms = { name: "payments.transfer", skip_unsupported_patterns: true };
    const bank = await newBank(framework, { schema: rich, terms });
    await bank.start([transfer(40, "c", { email: "ada@example.com", note: null, tags: [{ kind: "a" }] })]);
    expect([bank.errors, amounts(bank)]).toEqual([[], [40]]);
    expect((await bank.admin.getRegistry()).tools).toMatchObject([{ ...terms, description: saying("Send money") }]);
  });

  it("refuses a tool with no terms, two with one name, and tools with no session", () => {
    const tool = framework.tool({ schema, execute() {} });
    const named = { ...TERMS, name: "same" };
    expect(() => framework.guard({ tool }, {})).toThrow("it has no terms");
    expect(() => framework.guard({ a: tool, b: tool }, { a: named, b: named })).toThrow("also named same");
    expect(() => framework.guard({ tool }, { tool: TERMS }).tools()).toThrow("need an open session");
  });
});
