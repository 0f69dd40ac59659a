import { expect, test } from "vitest";
import { payments } from "../fixtures.ts";
import { faultsOf, useConsole } from "./console.ts";

const { profile, tenant } = useConsole();

const MARKUP = `<img src=x>${"wide".repeat(12)}`;

test("on the smallest phone, proposals and a call's arguments are text that fits, for the role records alone", async () => {
  const { admin, person, key, keyFor, open } = await tenant();
  const rules = [
    { id: "all", effect: "allow", tools: "*" },
    { id: "strangers", effect: "confirm", tools: ["payments.transfer"], when: { expr: 'args.to != "home"' } },
  ];
  await admin.publish(payments({ policy: { rules, record: { tools: "*", keep: "1h" } } }));
  for (const subject of ["ada", "bo", "cy"]) {
    const { challenge } = await (await open(subject)).authorize("payments.transfer", { to: MARKUP, amount: 5 });
    const { id, digest } = await person.getChallenge(challenge.id);
    await person.respond(id, { verdict: "approve", digest });
  }
  const calls = async () => (await person.listCalls({})).items;
  await expect.poll(calls, { timeout: 30_000 }).toHaveLength(3);
  const paths = ["/questions", `/calls/${(await calls())[0].id}`];

  const page = await profile(await keyFor({ roles: ["auditor", "records"] }), {
    viewport: { width: 320, height: 640 },
  });
  for (const path of paths) {
    await page.visit(path);
    expect(await page.locator("main").textContent()).toContain(MARKUP);
    expect([await page.locator("img[src=x]").count(), await faultsOf(page)]).toEqual([0, []]);
  }
  await page.visit("/questions");
  await page.sees("100% yes: 3 approved, 0 rejected.");

  const other = await profile(key);
  for (const path of paths) {
    await other.visit(path);
    await other.sees("the role records");
    expect(await other.locator("main").textContent()).not.toContain(MARKUP);
  }
});
