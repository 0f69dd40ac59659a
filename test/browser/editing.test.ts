import { expect, test } from "vitest";
import { eventually } from "../e2e/server.ts";
import { faultsOf, PHONE, useConsole } from "./console.ts";

const { profile, tenant } = useConsole();

const ARGS = { order: "o_1", amount: 900, note: "\nDear <b>Ada</b>,\n  sorry.\n" };

/** A refund that waits for a person of finance, who may change its amount and its note. */
async function waiting(approval = {}) {
  const made = await tenant();
  const properties = { order: { type: "string" }, amount: { type: "number", minimum: 1 }, note: { type: "string" } };
  const tool = {
    name: "refund",
    inputSchema: { type: "object", properties },
    capabilities: ["data.write"],
    effect: "write",
  };
  const terms = { from: { groups: ["finance"] }, editable: ["/amount", "/note"], ...approval };
  const rules = [
    { id: "all", effect: "allow", tools: "*" },
    { id: "ask", effect: "confirm", tools: "*", approval: terms },
  ];
  await made.admin.publish({ tools: [tool], policy: { rules } });
  const session = await made.open();
  const propose = (args) => session.authorize("refund", args, { callId: "c1" });
  const { challenge } = await propose(ARGS);
  return { ...made, challenge, propose };
}

test("a manager lowers an amount on a phone, after a mistake that keeps what was typed", async () => {
  const { key, challenge, propose, person } = await waiting();
  const page = await profile(key, PHONE);
  await page.goto(challenge.url);
  expect(await page.getByLabel("order").count()).toBe(0);
  await page.getByText("Add a message").click();
  await page.getByLabel("With a rejection").fill("Half was used.");
  for (const [typed, fault] of [
    ["4,00", "must be a number"],
    ["0", "/amount must be at least 1"],
  ]) {
    await page.getByLabel("amount").fill(typed);
    await page.press("Approve with changes");
    await page.sees(fault);
    expect(await page.locator("[aria-invalid]").inputValue()).toBe(typed);
  }
  expect(await faultsOf(page)).toEqual([]);

  await page.getByLabel("amount").fill("400");
  await page.press("Approve with changes");
  await page.sees("What was changed");
  await page.sees("set /amount to 400. They said: Half was used.");
  expect(await faultsOf(page)).toEqual([]);
  expect((await propose(ARGS)).edit.changes).toEqual([{ path: "/amount", value: 400 }]);
  expect((await propose({ ...ARGS, amount: 400 })).outcome).toBe("allow");

  await eventually(async () => expect((await person.listCalls()).items[0].status).toBe("authorized"));
  const [edited, original] = (await person.listCalls()).items;
  await page.visit(`/calls/${original.id}`);
  await page.sees("grace changed /amount");
  await page.visit(`/calls/${edited.id}`);
  await page.sees("grace made this call by editing an earlier one");
});

test("untouched fields are a plain yes, and a no ignores what was typed", async () => {
  for (const [button, amount, status] of [
    ["Approve", "900", "approved"],
    ["Reject", "none", "rejected"],
  ]) {
    const { key, challenge, person } = await waiting();
    const page = await profile(key);
    await page.goto(challenge.url);
    await page.getByLabel("amount").fill(amount);
    await page.press(button);
    await page.sees("Go to the inbox");
    const answered = await person.getChallenge(challenge.id);
    expect([answered.status, answered.edit]).toEqual([status, undefined]);
  }
});

test("a browser's key signs an edit, and a text keeps its lines and stays text", async () => {
  const { keyFor, challenge, propose } = await waiting({ signed: true });
  const lin = { roles: ["approver"], principal: "lin", groups: ["finance"] };
  const page = await profile(await keyFor(lin));
  await page.visit("/signing");
  await page.press("Make a key in this browser");
  const key = await keyFor({ ...lin, public_key: await page.locator("#local-key code").textContent() });
  await page.press("Sign out");
  await page.getByLabel("Your key").fill(key);
  await page.press("Sign in");
  await page.sees("Sign out");

  await page.goto(challenge.url);
  const note = "</textarea><i>Dear</i>\nAda ";
  await page.getByLabel("note").fill(note);
  await page.press("Sign and approve with changes");
  await page.sees("lin edited and signed");
  expect(await page.locator("main i").count()).toBe(0);
  expect((await propose({ ...ARGS, note })).outcome).toBe("allow");
});
