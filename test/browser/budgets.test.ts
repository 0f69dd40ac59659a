import { expect, test } from "vitest";
import { faultsOf, PHONE, useConsole } from "./console.ts";

const { profile, tenant } = useConsole();

test("the page of budgets shows what everyone has used, in all and for each key", async () => {
  const { admin, key, open } = await tenant();
  const page = await profile(key, PHONE);
  await page.visit("/budgets");
  await page.sees("The policy has no tenant-wide counter");

  const properties = { amount: { type: "number", minimum: 0 }, customer: { type: "string" } };
  const inputSchema = { type: "object", required: ["amount", "customer"], properties };
  const counter = { tools: "*", amount: "args.amount", per: "tenant" };
  const cap = (id, above) => ({ id: `${id}-cap`, effect: "deny", when: { counter: { id, above } } });
  await admin.publish({
    tools: [{ name: "refund", inputSchema, capabilities: ["data.write"], effect: "write" }],
    policy: {
      counters: [
        { id: "company", ...counter, window: "24h" },
        { id: "customer", ...counter, key: "args.customer" },
      ],
      rules: [{ id: "all", effect: "allow", tools: "*" }, cap("company", 10_000), cap("customer", 500)],
    },
  });
  const session = await open();
  await session.run("refund", { amount: 400, customer: "<b>kim</b>" }, {}, () => {});
  await session.run("refund", { amount: 25.5, customer: "lee" }, {}, () => {});

  const shown = async () => (await page.locator(".ranking").allInnerTexts()).join(" ").replace(/\s+/g, " ");
  await page.visit("/budgets");
  expect(await shown()).toMatch(/company per tenant, 24h 425\.5 of 10,000 .* <b>kim<\/b> 400 of 500 lee 25\.5 of 500/);
  expect(await faultsOf(page)).toEqual([]);

  await page.getByLabel("Key, such as a customer's id").fill("lee");
  await page.press("Look up");
  await page.waitForURL(/key=lee/);
  expect(await shown()).not.toContain("kim");
  expect(await shown()).toContain("lee 25.5 of 500");
});
