import { describe, expect, onTestFinished, test } from "vitest";
import { explainCall } from "../../scripts/console/story.mjs";
import { Server, STARTER_FILE } from "../e2e/server.ts";
import { faultsOf, PHONE, useConsole } from "./console.ts";

const { profile, tenant } = useConsole();

const tool = (name, more = {}) => ({
  name,
  inputSchema: { type: "object" },
  capabilities: ["data.read"],
  effect: "read",
  ...more,
});
const textsOf = async (page, selector) =>
  (await page.locator(selector).allInnerTexts()).map((text) => text.replace(/\s+/g, " "));

describe("the playground", () => {
  const verdict = (page) => page.locator("#result [role=status]").first().innerText();

  test("decides as a real session is decided, whose influence is unknown unless its host says otherwise", async () => {
    const { key, url, admin, open } = await tenant();
    const rules = [
      { id: "paying", effect: "allow", tools: ["payments.*"] },
      { id: "tainted", effect: "confirm", when: { influence: ["unknown"] } },
    ];
    await admin.publish({ tools: [tool("payments.transfer")], policy: { rules } });
    const real = async (influence_complete) =>
      (await (await open("ada", { influence_complete })).evaluate("payments.transfer", {})).outcome;
    expect([await real(undefined), await real(true)]).toEqual(["confirm", "allow"]);

    const page = await profile(key);
    await explainCall(page, url, {});
    expect(await verdict(page)).toContain("A person would be asked");
    await page.getByRole("checkbox", { name: "unknown" }).uncheck();
    await page.press("Explain");
    await page.sees("Allowed, under release 1");
  });

  test("says that its counters are imagined, names a wrong argument, and outlasts a reload", async () => {
    const { key, url, publish } = await tenant();
    await publish();
    const page = await profile(key);
    await explainCall(page, url, { to: "a", amount: 5 });
    await page.sees("The imagined total is 5.");
    await page.sees("No real total is read");

    await explainCall(page, url, { to: "a", amount: "5" });
    await page.reload();
    expect(await verdict(page)).toMatch(/^Denied.*\/amount must/s);
    expect(await page.getByLabel("Arguments").inputValue()).toBe('{"to":"a","amount":"5"}');

    await explainCall(page, url, { to: "a", amount: 5, memo: "m".repeat(20_000) });
    expect(await verdict(page)).toContain("Allowed");
    await page.sees("a reload may lose it");
  });

  test("denies during a freeze and under a grant for everyone, and still shows the rules", async () => {
    const { key, url, admin, publish } = await tenant();
    await publish();
    const page = await profile(key);
    await admin.setFrozen(true);
    await explainCall(page, url, { to: "a", amount: 5 });
    expect(await verdict(page)).toMatch(/^Denied.*stopped all calls/s);
    await page.sees("The rules alone would allow it.");
    await page.sees("daily-cap");

    await admin.setFrozen(false);
    await admin.deny("payments.transfer", { lifetime: "permanent" });
    await page.reload();
    expect(await verdict(page)).toMatch(/^Denied.*grant/s);
  });

  const FAULTS = [
    ["Facts", "{oops", "“Facts” must be JSON."],
    ["Facts", "[1]", "“Facts” must be "],
    ["Counters' imagined totals", '{"spend": 1}', "“Counters' imagined totals” names one that the policy does not"],
    ["Counters' imagined totals", '{"daily-spend": -1}', "totals”, at daily-spend, must not be negative."],
    ["Workspace", "here", "“Workspace” must "],
  ];

  test("tells what is wrong with a field in its own words", async () => {
    const { key, publish } = await tenant();
    await publish();
    const page = await profile(key);
    await page.visit("/playground");
    await page.getByText("Workspace, facts").click();
    for (const [label, typed, said] of FAULTS) {
      await page.getByLabel(label, { exact: true }).fill(typed);
      await page.press("Explain");
      await page.sees(said);
      expect(await page.locator("[aria-invalid]").inputValue()).toBe(typed);
      await page.locator("[aria-invalid]").clear();
    }
  });
});

describe("releases", () => {
  test("after a rollback, a new one is compared with the one that it replaced, and the list has every step", async () => {
    const { key, publish } = await tenant();
    for (const threshold of [11, 22]) await publish(threshold);
    const page = await profile(key);
    await page.visit("/releases/1");
    await page.press("Roll back to this");
    await page.sees("Rolled back to release 1");
    expect((await textsOf(page, ".rows p"))[0]).toBe("Rolled back to release 1 active from release 2");

    await publish(33);
    await page.reload();
    expect(await textsOf(page, ".rows p")).toEqual([
      "Release 3 active tools v1, rules v3 ended the rollback to release 1",
      "Rolled back to release 1 from release 2",
      "Release 2 tools v1, rules v2",
      "Release 1 tools v1, rules v1",
    ]);
    await page.visit("/releases/3");
    await page.sees("What it changed from release 1");
    expect(await textsOf(page, "del")).toContain('"args.amount > 11"');

    await page.visit("/releases/9");
    await page.sees("No release has this number");
    await page.sees("Rolled back to release 1");
  });

  test("one name that leaves a long list, or a list within an expression, is all that is marked", async () => {
    const { key, admin } = await tenant();
    const all = Array.from({ length: 120 }, (_, n) => `vendor_${n}`);
    for (const vendors of [all, all.filter((name) => name !== "vendor_97")]) {
      const rules = [{ id: "known", effect: "allow", when: { expr: `args.to in ${JSON.stringify(vendors)}` } }];
      await admin.publish({ tools: [tool("pay")], policy: { rules, constants: { vendors } } });
    }
    const page = await profile(key, PHONE);
    await page.visit("/releases/2");
    expect(await textsOf(page, "del:visible, ins:visible")).toEqual(['vendor_97","', '"vendor_97"']);
    expect(await faultsOf(page)).toEqual([]);
  });

  test("whoever rolls back under serve --config is told that a restart undoes it", async () => {
    const server = await Server.start({ config: STARTER_FILE });
    onTestFinished(() => server.stop());
    const admin = server.as("admin");
    await admin.publish({ tools: [], policy: { rules: [] } });
    const page = await profile();
    await page.goto((await admin.createSignInLink()).url);
    await page.goto(`${server.url}/console/releases/1`);
    const asked = page.waitForEvent("dialog");
    await page.press("Roll back to this");
    expect((await asked).message()).toContain("a restart undoes a rollback");
    await page.sees("a restart undoes a rollback");
  });
});

test("an auditor sees a rule as an earlier release had it, and what has become of it", async () => {
  const { admin, keyFor } = await tenant();
  const rule = (id, expr) => ({ id, effect: "deny", when: { expr } });
  const publish = (...rules) => admin.publish({ tools: [tool("pay")], policy: { rules } });
  await publish(rule("cap", "args.n > 1"), rule("gone", "args.n < 0"), rule("same", "args.n == 7"));
  await publish(rule("cap", "args.n > 2"), rule("same", "args.n == 7"));

  const page = await profile(await keyFor({ roles: ["auditor"] }));
  await page.visit("/policy?release=1#rule-gone");
  expect(await textsOf(page, ".rows > li")).toEqual([
    "deny cap * args.n > 1 As release 1 had it. The active release has it otherwise.",
    "deny gone * args.n < 0 As release 1 had it. The active release has no such rule.",
    "deny same * args.n == 7 As release 1 had it. The active release has the same.",
  ]);
  expect(await page.locator(":target").getAttribute("id")).toBe("rule-gone");
  await page.getByRole("link", { name: "has it otherwise" }).click();
  await page.sees("args.n > 2");
  await page.visit("/policy?release=3");
  await page.sees("no longer kept");
});

test("tools are searched by any of their words, and each one's page has the rules about it", async () => {
  const { key, admin } = await tenant();
  const tools = [
    tool("mail.read"),
    tool("mail.send", { effect: "write", description: "Posts a Letter." }),
    tool("pay"),
  ];
  const rules = [
    { id: "mail", effect: "allow", tools: ["mail.*"] },
    { id: "paying", effect: "allow", tools: ["pay"] },
    { id: "reads", effect: "allow", when: { effect: ["read"] } },
    { id: "writes", effect: "confirm", when: { effect: ["write"] } },
  ];
  await admin.publish({ tools, policy: { rules } });
  const page = await profile(key);
  await page.visit("/tools");
  await page.getByLabel("Name, description").fill("letter MAIL");
  await page.press("Search");
  await page.sees("1 of 3 tools");
  await page.getByRole("link", { name: "mail.send" }).click();
  await page.sees("The rules about it");
  expect(await textsOf(page, ".rows strong:visible")).toEqual(["mail", "writes"]);
});
