import { expect, test } from "vitest";
import { shell } from "../fixtures.ts";
import { faultsOf, PHONE, useConsole } from "./console.ts";

const { profile, tenant } = useConsole();

/** A person on a phone, at the page of a line that asks. */
async function asking(command, description = "List the sources") {
  const { key, admin, open, person } = await tenant();
  await admin.publish(shell());
  const session = await open("ada", { workspace: { root: "/w" } });
  const { challenge } = await session.authorize("Bash", { description, command });
  const page = await profile(key, PHONE);
  await page.goto(challenge.url);
  return {
    page,
    grants: async () => (await person.listGrants()).items,
    outcomes: (...lines) =>
      Promise.all(lines.map(async (command) => (await session.evaluate("Bash", { command })).outcome)),
  };
}

const LINE = "cat /opt/lib/a.txt && python3 -c 'print(\"<b>1</b>\")' | tail -5";

test("a line shows what asks and what similar calls are, and one press stops the questions about those", async () => {
  const { page, grants, outcomes } = await asking(LINE, "<i>python3</i>");
  expect(await page.locator(".asks").allTextContents()).toEqual(["/opt/lib/a.txt", "python3 -c 'print(\"<b>1</b>\")'"]);
  expect(
    await page
      .locator(".asks")
      .first()
      .evaluate((mark) => getComputedStyle(mark).textDecorationLine),
  ).toBe("underline");
  expect(await page.locator(".badge", { hasText: "needs approval" }).count()).toBe(2);
  expect(await page.locator(".incidental").innerText()).toMatch(/^Not checked.*<i>python3<\/i>$/s);
  expect(await page.locator("main b, main i").count()).toBe(0);
  expect(await page.locator("section", { hasText: "Stop asking" }).innerText()).toMatch(
    /commands that start with\s+python3.*anything under\s+\/opt\/lib\/\s+\(reading only\).*any code.*Approve and allow similar/s,
  );
  expect(await faultsOf(page)).toEqual([]);

  await page.getByLabel("Every call").check();
  await page.press("Approve and allow similar");
  await page.sees("to be remembered");
  expect(await grants()).toMatchObject([{ lifetime: "session", readable: ["/opt/lib/**"] }]);
  expect(await outcomes("python3 -c 2", "cat /opt/lib/b.txt", "echo a > /opt/lib/b.txt", "make")).toEqual([
    "allow",
    "allow",
    "confirm",
    "confirm",
  ]);

  await page.visit("/grants");
  expect(await page.locator(".rows").innerText()).toMatch(/\(reading only\).*any code/s);
  await page.visit("/tools/Bash");
  expect(await page.locator(".facts").innerText()).toMatch(/Analyzed\s+\/command.*Incidental\s+\/description/s);
  await page.visit("/policy");
  expect(await page.locator("#rule-unknown").innerText()).toContain("already had the labels");
});

test.each([
  ["Approve", "allow"],
  ["Reject", "deny"],
])("%s remembers a path that was only read, with the call's other resources", async (button, outcome) => {
  const { page, outcomes } = await asking("cat /opt/lib/a.txt");
  await page.getByText("Remember my answer").click();
  await page.getByLabel(/^\s*Calls on/).check();
  await page.press(`${button} and remember`);
  await page.sees("to be remembered");
  expect(await outcomes("head /opt/lib/a.txt")).toEqual([outcome]);
});

test("a part that asks from behind a fold is announced there, and listed in view", async () => {
  const { page } = await asking(`${Array.from({ length: 12 }, (_, n) => `ls a${n}\n`).join("")}make install`);
  await page.sees("of which some need approval");
  expect(await page.locator("dd", { hasText: "needs approval" }).innerText()).toContain("make install");
  expect(await page.locator(".asks").allTextContents()).toEqual(["make install"]);
});
