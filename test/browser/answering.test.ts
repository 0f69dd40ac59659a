import { describe, expect, test } from "vitest";
import { signIn } from "../../scripts/console/story.mjs";
import { eventually } from "../e2e/server.ts";
import { faultsOf, PHONE, useConsole } from "./console.ts";

const { profile, tenant } = useConsole();

/** A tenant with so many payments waiting. The first is to acct_1. */
async function waiting(count, options = {}) {
  const made = await tenant();
  await made.publish();
  const session = await made.open();
  const challenges = [];
  const ask = async (to = `acct_${challenges.length + 1}`) =>
    challenges.push((await session.authorize("payments.transfer", { to, amount: 500 })).challenge);
  while (challenges.length < count) await ask();
  await eventually(async () => expect((await made.person.listChallenges()).items).toHaveLength(count));
  const page = await profile(made.key, options);
  const item = (number) => page.locator(`#${challenges[number - 1].id}`);
  const statuses = () => Promise.all(challenges.map(async ({ id }) => (await made.person.getChallenge(id)).status));
  const grants = async () => (await made.person.listGrants()).items;
  return { ...made, session, challenges, ask, page, item, statuses, grants };
}

describe("the inbox", () => {
  test("keeps a selection by its calls and not by their places, while one is opened and rejected", async () => {
    const { page, item, statuses, person } = await waiting(6);
    for (const number of [4, 5]) await item(number).getByRole("checkbox").check();
    await item(1).getByRole("link").first().click();
    await page.press("Reject");
    await page.sees("Rejected. The call will not run.");
    await eventually(async () => expect((await person.listChallenges()).items).toHaveLength(5));
    while (!page.url().endsWith("/inbox")) await page.back();
    await page.sees("5 waiting");
    await item(3).getByRole("checkbox").check();
    await page.press("Approve 3");
    await page.sees("Approved 3 calls.");
    expect(await statuses()).toEqual(["rejected", "pending", "approved", "approved", "approved", "pending"]);
    expect(await page.locator(":checked").count()).toBe(0);
  });

  test("shows a new call behind more than a page that wait for someone else", async () => {
    const { key, admin, open, person } = await tenant();
    const tool = { name: "deploy", inputSchema: { type: "object" }, capabilities: ["data.read"], effect: "write" };
    const rules = [
      { id: "all", effect: "allow", tools: "*" },
      { id: "two", effect: "confirm", tools: "*", approval: { count: 2 } },
    ];
    await admin.publish({ tools: [tool], policy: { rules } });
    for (let count = 0; count < 51; count++) await (await open()).authorize("deploy", {});
    await eventually(async () => expect((await person.listChallenges()).items).toHaveLength(51));
    const page = await profile(key);
    await page.getByRole("checkbox").evaluateAll((boxes) => boxes.map((box) => box.click()));
    await page.press("Approve 50");
    await page.sees("Others must still approve 50 calls.");
    expect(await page.getByRole("checkbox").count()).toBe(1);
    await eventually(async () => expect((await person.listChallenges({ limit: 1 })).cursor).toBeUndefined());
    await page.visit("/inbox");
    await page.sees("1 waiting");
  });

  test("moves on from a call that someone else has answered", async () => {
    const { page, item, session, challenges } = await waiting(4);
    await item(2).getByRole("checkbox").check();
    await session.cancelChallenge(challenges[1].id);
    await page.sees("No longer waiting");
    const focusedAfter = async (key) => {
      await page.keyboard.press(key);
      return page.evaluate(() => document.activeElement.closest("li").id);
    };
    expect([await focusedAfter("j"), await focusedAfter("k")]).toEqual([challenges[2].id, challenges[0].id]);
  });

  test("takes a call back, unselected, that one listing left out", async () => {
    const { page, item } = await waiting(1);
    await item(1).getByRole("checkbox").check();
    await page.evaluate(() => {
      const { fetch } = window;
      window.fetch = async () => Object.assign(window, { fetch }) && new Response("<ul id=challenges></ul>");
    });
    await page.getByRole("button", { name: "Approve selected" }).waitFor();
    await item(1).getByRole("checkbox").check();
    await page.press("Approve 1");
    await page.sees("Approved 1 call.");
  });

  test.each([320, 360])("fits %i px, and keeps its buttons still when a call arrives", async (width) => {
    const { page, ask } = await waiting(1, { viewport: { width, height: 800 } });
    const place = () => page.getByRole("button", { name: "Approve selected" }).boundingBox();
    const before = await place();
    await ask("a".repeat(200));
    await page.sees("2 waiting");
    expect(await place()).toEqual(before);
    const cutOff = (all) =>
      all.filter((each) => each.getBoundingClientRect().right > innerWidth).map((each) => each.outerHTML);
    expect([await page.locator("body *").evaluateAll(cutOff), await faultsOf(page)]).toEqual([[], []]);
  });
});

describe("remembering", () => {
  async function opened() {
    const made = await waiting(1, PHONE);
    await made.page.goto(made.challenges[0].url);
    const toggle = () => made.page.getByText("Remember my answer", { exact: true }).click();
    await toggle();
    return { ...made, toggle };
  }

  test.each([
    ["its section is closed", ({ toggle }) => toggle()],
    ["Back", ({ page }) => page.visit("/grants").then(page.back)],
    ["a reload", ({ page }) => page.reload()],
  ])("is said by the buttons, and is no part of the answer after %s", async (_, leave) => {
    const made = await opened();
    await made.page.getByLabel("Every call").check();
    await made.page.getByRole("button", { name: "Reject and remember" }).waitFor();
    await leave(made);
    await made.page.press("Approve");
    await made.page.sees("Approved.");
    expect(await made.grants()).toEqual([]);
  });

  test("asks which calls the terms are for, and keeps them", async () => {
    const { page, grants, statuses } = await opened();
    await page.getByLabel("Uses").fill("3");
    await page.locator("[name=ttl]").selectOption("A day");
    await page.press("Approve");
    await page.sees("choose the calls that your terms are for");
    expect(await statuses()).toEqual(["pending"]);
    await page.getByLabel("Every call").check();
    await page.press("Approve and remember");
    await page.sees("to be remembered");
    const [{ uses, created_at, expires_at }] = await grants();
    expect([uses, Date.parse(expires_at) - Date.parse(created_at) > 3_600_000]).toEqual([3, true]);
  });

  test("takes no count that cannot be counted, which stops no rejection", async () => {
    const { page, toggle, statuses, person, challenges } = await opened();
    await page.getByLabel("Every call").check();
    await page.getByLabel("Uses").fill("1e20");
    await page.press("Approve and remember");
    expect(await page.locator("[name=uses]:invalid").count()).toBe(1);
    const { id, digest } = await person.getChallenge(challenges[0].id);
    const answer = { verdict: "approve", digest, remember: { lifetime: "session", uses: 1e20 } };
    await expect(person.respond(id, answer)).rejects.toThrow("too large");
    await toggle();
    await page.press("Reject");
    await page.sees("Rejected.");
    expect(await statuses()).toEqual(["rejected"]);
  });

  test("a rejection keeps its message for each later call", async () => {
    const { page, session } = await opened();
    await page.getByLabel("Every call").check();
    await page.getByText("Add a message").click();
    await page.getByLabel("With a rejection").fill("No payments until Monday.");
    await page.getByText("Add a message").click();
    expect(await page.getByLabel("With a rejection").isVisible()).toBe(true);
    await page.press("Reject and remember");
    await page.sees("Rejected.");
    for (const to of ["acct_1", "acct_2"]) {
      const { reasons } = await session.authorize("payments.transfer", { to, amount: 500 });
      expect(reasons).toEqual([{ code: "denied_by_grant", message: "No payments until Monday." }]);
    }
  });
});

test("a hidden tab learns on its return that its challenge is gone", async () => {
  const { page, url, challenges } = await waiting(1);
  await page.goto(challenges[0].url);
  const hide = (value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  };
  await page.evaluate(hide, true);
  // To another tenant it is as gone as it is minutes after its session's end.
  await signIn(await page.context().newPage(), url, (await tenant()).key);
  await page.evaluate(hide, false);
  await page.sees("Its session has ended");
  expect(await page.getByRole("button", { name: "Approve" }).count()).toBe(0);
});

describe("signing in", () => {
  test.each([
    ["opened", (page, link) => page.goto(link)],
    [
      "pasted",
      (page, link) =>
        page
          .getByLabel("Your key")
          .fill(link)
          .then(() => page.press("Sign in")),
    ],
  ])("by a link that is %s leads to the page that was asked for, with its filter", async (_, use) => {
    const { person } = await tenant();
    const page = await profile();
    await page.visit("/activity?subject=a+b&span=7d");
    await use(page, (await person.createSignInLink()).url);
    await page.sees("Sign out");
    expect(page.url()).toMatch(/\/console\/activity\?subject=a\+b&span=7d$/);
  });

  test("again loses no answer, and gives none", async () => {
    const { page, key, challenges, statuses, grants } = await waiting(1);
    await page.goto(challenges[0].url);
    await page.getByText("Add a message").click();
    await page.getByLabel("With a rejection").fill("Not this week.");
    await page.getByText("Remember my answer").click();
    await page.getByLabel("Every call").check();
    await page.context().clearCookies();
    await page.getByLabel("Your key").fill(key);
    await page.press("Sign in");
    await page.getByRole("button", { name: "Reject and remember" }).waitFor();
    expect([await page.getByLabel("Every call").isVisible(), await statuses()]).toEqual([true, ["pending"]]);
    await page.press("Reject and remember");
    await page.sees("Rejected.");
    expect(await grants()).toMatchObject([{ effect: "deny", message: "Not this week." }]);
  });

  test("as a second person shows nothing of the first: no selection, and no signing key", async () => {
    const { page, url, keyFor, item } = await waiting(1);
    await page.getByRole("link", { name: "Signing" }).click();
    await page.press("Make a key in this browser");
    const first = await page.locator("#local-key code").textContent();
    await page.visit("/inbox");
    await item(1).getByRole("checkbox").check();
    await page.press("Sign out");
    await page.getByLabel("Your key").waitFor();
    await signIn(page, url, await keyFor({ roles: ["approver"], principal: "max" }));
    await page.sees("1 waiting");
    expect(await page.locator(":checked").count()).toBe(0);
    await page.visit("/signing");
    await page.press("Make a key in this browser");
    expect(await page.locator("#local-key code").textContent()).not.toBe(first);
  });
});
