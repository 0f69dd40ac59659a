import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { eventually, outputUntil, runCli } from "../e2e/server.ts";
import { blocksOf, shipped } from "../repository.ts";
import { useBrowser } from "./browser.ts";

const EXAMPLE = "examples/support-chat";
const newPage = useBrowser();

/** The example, started as its README says, and a page on it. */
async function start() {
  const app = spawn(process.execPath, [`${EXAMPLE}/start.mjs`], { env: { ...process.env, PORT: "0" } });
  onTestFinished(async () => {
    if (app.kill()) await once(app, "exit");
  });
  const origin = (await outputUntil(app, "\n")).trim().replace("Open ", "");
  let printed = "";
  app.stdout.on("data", (chunk) => {
    printed += chunk;
  });

  const page = await newPage();
  await page.goto(origin);
  const press = (name) => page.getByRole("button", { name, exact: true }).click();
  return {
    page,
    origin,
    press,
    sees: (text) => page.getByText(text).first().waitFor(),
    refunds: () => Array.from(printed.matchAll(/refunded (\d+)/g), ([, amount]) => Number(amount)),
    async say(text) {
      await page.getByLabel("Message").fill(text);
      await press("Send");
    },
    async approve(amount) {
      await page.getByLabel("Amount").fill(`${amount}`);
      expect(await page.getByLabel("Amount").inputValue()).toBe(`${amount}`);
      await press("Approve");
    },
  };
}

test("small refunds pass, the customer confirms middling ones, and a manager lowers large ones", async () => {
  const { page, say, sees, press, approve, refunds } = await start();
  await say("Please refund 20");
  await sees("I refunded 20.");

  await say("Please refund 200");
  await sees("Refund 200?");
  expect(await page.getByLabel("Amount").count()).toBe(0);
  await press("Yes");
  await sees("I refunded 200.");

  await say("Please refund 900");
  await press("Check now");
  await page.getByText("I am waiting for a manager.").nth(1).waitFor();
  expect([await page.getByRole("button", { name: "Yes" }).count(), refunds()]).toEqual([0, [20, 200]]);
  await approve(600);
  await sees("I refunded 600. A person edited this call, and it ran with /amount set to 600.");

  await say("Please refund 800");
  await approve(300);
  await sees("Refund 300?");
  await press("Yes");
  await sees("I refunded 300. A person edited this call");
  const processes = await page.locator("li small").allTextContents();
  expect(new Set(processes).size).toBe(processes.length);

  await page.getByLabel("Customer").selectOption("grace");
  await say("Please refund 1500");
  await sees("This would pass the company's budget");
  await eventually(() => expect(refunds()).toEqual([20, 200, 600, 300]));
});

test("a no, an amount that is not valid and the customer's yes to a large refund run nothing", async () => {
  const { page, origin, say, sees, press, approve, refunds } = await start();
  await say("<b>Refund</b> 200");
  await press("No");
  await sees("I could not refund that.");
  expect(await page.locator("li").first().textContent()).toBe("<b>Refund</b> 200");

  await say("Refund 900");
  await approve(-1);
  await page.getByRole("alert").getByText("/amount").waitFor();
  const post = (action, body) =>
    fetch(`${origin}/api/ada/${action}`, { method: "POST", headers: { origin }, body: JSON.stringify(body) });
  const [{ id, digest }] = (await (await post("view", {})).json()).waiting;
  expect(await (await post("answer", { id, digest, verdict: "approve" })).text()).toContain("open to this person");

  await press("Reject");
  await page.getByText("I could not refund that.").nth(1).waitFor();
  expect(refunds()).toEqual([]);
});

test("the policy passes its tests, with no warning", async () => {
  const { code, stdout, stderr } = await runCli(["check", `${EXAMPLE}/countersign.yaml`]);
  expect([code, stdout + stderr]).toEqual([0, expect.stringMatching(/ 0 warnings.*4 tests passed/s)]);
});

test("the guide's code is the example's", () => {
  const squeezed = (text) => text.replace(/\s+/g, " ").trim();
  const example = squeezed(
    ["turn.mjs", "server.mjs", "countersign.yaml"].map((name) => shipped(`${EXAMPLE}/${name}`)).join(" "),
  );
  const blocks = ["1. Say who is asked", "2. Run, and resume", "3. Ask"]
    .flatMap((step) => blocksOf("docs/web-app.md", "(?:js|yaml)", step))
    .map(squeezed);
  expect([blocks.length, blocks.filter((code) => !example.includes(code))]).toEqual([4, []]);
});
