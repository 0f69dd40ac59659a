/** What a paused call says of itself, and how a run stays paused. */
import { describe, expect, it } from "vitest";
import { amounts, newBank, saying, transfer } from "./bank.ts";
import { FRAMEWORKS } from "./frameworks.mjs";

const frameworks = await Promise.all(Object.entries(FRAMEWORKS).map(async ([name, load]) => [name, await load()]));

const asking = (id, above, from) => ({
  id,
  effect: "confirm",
  tools: "*",
  when: { expr: `args.amount > ${above}` },
  approval: { from, show: { Amount: "args.amount" } },
  message: `Ask the ${id}.`,
});
const policy = {
  rules: [
    { id: "all", effect: "allow", tools: "*" },
    asking("user", 100, "subject"),
    asking("manager", 500, { groups: ["managers"] }),
  ],
};

describe.each(frameworks)("%s", (name, framework) => {
  it("says why each call waits and for whom, to tools that did not pause it", async () => {
    const bank = await newBank(framework, { policy });
    const run = await bank.start([transfer(40), transfer(200), transfer(900)]);
    const { pending } = await framework.goOn(bank.tools({ onChallenge: undefined }), run.state);
    const byId = (calls) => Object.fromEntries(calls.map((call) => [call.toolCallId, call]));
    expect(byId(pending)).toEqual(byId(bank.challenges));
    expect(byId(pending)).toEqual({
      call_200: {
        tool: "tool",
        toolCallId: "call_200",
        challenge: expect.objectContaining({ id: saying("chl_") }),
        reasons: [{ code: "confirmation_required", rule: "user", message: "Ask the user." }],
        requirements: [{ rule: "user", message: "Ask the user.", from: "subject", need: 1, have: 0, firm: true }],
        needsSubject: true,
        needsOthers: false,
      },
      call_900: expect.objectContaining({ needsSubject: true, needsOthers: true }),
    });
  });

  it("stays paused until the last person has answered, and then runs once", async () => {
    const bank = await newBank(framework, { policy });
    let run = await bank.start([transfer(900)]);
    await bank.relay(bank.challenges[0], { id: "ada" });
    for (let tries = 0; tries < 2; tries++) {
      run = await framework.goOn(bank.tools(), run.state);
      expect([run.pending, run.told]).toMatchObject([[{ needsSubject: false, needsOthers: true }], {}]);
    }
    expect([bank.ran, bank.errors]).toEqual([[], []]);

    await bank.relay(run.pending[0], { id: "morgan", groups: ["managers"] });
    expect(await framework.goOn(bank.tools(), run.state)).toMatchObject({ pending: [], told: { call_900: "sent" } });
    expect(amounts(bank)).toEqual([900]);
  });

  it("stays paused for one call while another is answered, and loses neither", async () => {
    const bank = await newBank(framework);
    let run = await bank.start([transfer(500), transfer(600)]);
    await bank.answer(bank.challenges.find(({ toolCallId }) => toolCallId === "call_500"));
    run = await framework.goOn(bank.tools(), run.state);
    expect(run.pending).toMatchObject([{ toolCallId: "call_600" }]);
    await bank.answer(run.pending[0], "reject", "No.");
    expect((await framework.goOn(bank.tools(), run.state)).told).toEqual({ call_500: "sent", call_600: "Denied: No." });
  });

  it("pauses even if the challenge cannot be read", async () => {
    const bank = await newBank(framework);
    bank.link.downFor = "/challenges/";
    expect((await bank.start([transfer(500)])).paused).toEqual(["call_500"]);
    expect(bank.challenges).toMatchObject([{ requirements: [], reasons: [{ rule: "large" }] }]);
  });

  it.skipIf(name === "langchain")("keeps the pause through an outage", async () => {
    const bank = await newBank(framework);
    const run = await bank.start([transfer(500)]);
    await bank.answer(bank.challenges[0]);
    bank.link.down = true;
    await expect(framework.goOn(bank.tools(), run.state)).rejects.toMatchObject({ code: "unreachable" });
    bank.link.down = false;
    expect((await framework.goOn(bank.tools(), run.state)).told.call_500).toBe("sent");
  });

  it.skipIf(name === "openai-agents")("knows a paused call from an earlier one with its id", async () => {
    const bank = await newBank(framework);
    const run = await framework.start(bank.tools(), [[transfer(40, "0")], [transfer(500, "0")]]);
    expect((await framework.goOn(bank.tools(), run.state)).pending).toEqual([bank.challenges[0]]);
  });
});
