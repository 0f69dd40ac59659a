import { expect, onTestFinished, test } from "vitest";
import { DataFolder } from "../../src/cli/local/data-folder.ts";
import { Countersign } from "../../src/client/index.ts";
import { killGroup, outputUntil, STARTER_FILE, spawnCli, temporaryFolder } from "../e2e/server.ts";
import { EVERYTHING } from "../fixtures.ts";
import { agent, PHONE, useConsole } from "./console.ts";

const { profile, tenant } = useConsole();

async function published() {
  const made = await tenant();
  await made.publish();
  return made;
}

test("an agent waits, a person signs in by the link that serve prints and approves, and the agent goes on", async () => {
  const data = temporaryFolder();
  const serve = spawnCli(["serve", "--port", "0", "--data", data, "--config", STARTER_FILE]);
  onTestFinished(() => killGroup(serve));
  const [signInLink] = /http\S+sign-in\S+/.exec(await outputUntil(serve, "Ctrl-C"));
  const { url, keys } = new DataFolder(data).readCredentials();
  const { link, ended } = agent(
    await new Countersign({ url, key: keys.host }).openSession({ subject: { id: "ada" }, intent: EVERYTHING }),
    500,
  );

  const page = await profile(undefined, PHONE);
  await page.goto(signInLink);
  await page.getByRole("link", { name: "payments.transfer" }).click();
  expect(page.url()).toBe(await link);
  await page.press("Approve");
  expect(await ended).toBe("ran");
  await page.sees("the agent has gone on");

  const second = await profile();
  await second.goto(signInLink);
  await second.sees("This link has been used");
});

test("a challenge's link leads through signing in, and a rejection reaches the agent with its message", async () => {
  const { key, open } = await published();
  const { link, ended } = agent(await open(), 500);
  const page = await profile(undefined, PHONE);
  await page.goto(await link);
  await page.getByLabel("Your key").fill(` ${key} `);
  await page.press("Sign in");
  await page.getByText("Add a message").click();
  await page.getByLabel("With a rejection").fill("Pay it next week.");
  await page.press("Reject");
  expect(await ended).toMatchObject({
    code: "rejected_by_approver",
    message: expect.stringContaining("Pay it next week."),
  });
  await page.sees("Rejected. The call will not run.");
});

test("a remembered answer covers the offered scope and no more, until it is revoked", async () => {
  const { key, open } = await published();
  const session = await open();
  const outcome = async (to) => (await session.evaluate("payments.transfer", { to, amount: 900 })).outcome;
  const page = await profile(key);
  const { link, ended } = agent(session, 500);
  await page.goto(await link);
  await page.getByText("Remember my answer").click();
  await page.getByLabel("Calls on account acct_1").check();
  await page.getByLabel("Uses").fill("2");
  await page.press("Approve and remember");
  await page.sees("to be remembered");
  expect([await ended, await outcome("acct_1"), await outcome("acct_2")]).toEqual(["ran", "allow", "confirm"]);

  await page.visit("/grants");
  await page.sees("2 uses left");
  await page.press("Revoke");
  await page.sees("No standing answers");
  expect(await outcome("acct_1")).toBe("confirm");
});

test("two people in two profiles sign a quorum, each with a key that their browser made and an admin registered", async () => {
  const { key, keyFor, open, person } = await published();
  const admin = await profile(key);
  const { link, ended } = agent(await open(), 9000);

  async function enrol(name) {
    const page = await profile(await keyFor({ roles: ["approver"], principal: name, groups: ["finance"] }));
    await page.visit("/signing");
    await page.press("Make a key in this browser");
    const fields = {
      Name: name,
      "the person": name,
      "Their groups": "finance",
      "Their public key": await page.locator("#local-key code").textContent(),
    };
    await admin.visit("/keys");
    for (const [label, value] of Object.entries(fields)) await admin.getByLabel(label).fill(value);
    await admin.getByRole("checkbox", { name: "approver" }).check();
    await admin.press("Make the key");
    await page.press("Sign out");
    await page.getByLabel("Your key").fill(await admin.locator(".secret").textContent());
    await page.press("Sign in");
    await page.sees("Sign out");
    await page.goto(await link);
    return page;
  }
  const [first, second] = [await enrol("lin"), await enrol("max")];
  await first.press("Sign and approve");
  await first.sees("Your part is done");
  await second.sees("1 of 2 signed approvals");
  await second.press("Sign and approve");
  expect(await ended).toBe("ran");

  const { responses } = await person.getChallenge((await link).split("/").at(-1));
  expect(responses.map(({ approver, signature }) => [approver, signature.length])).toEqual([
    ["lin", 86],
    ["max", 86],
  ]);
  await first.sees("the agent has gone on");
  const stored = await first.evaluate(async () => {
    const of = (request) =>
      new Promise((resolve) => request.addEventListener("success", () => resolve(request.result)));
    const [{ privateKey }] = await of(
      (await of(indexedDB.open("countersign"))).transaction("keys").objectStore("keys").getAll(),
    );
    return privateKey.extractable;
  });
  expect(stored).toBe(false);
});

test("a challenge that expires while it is open says so, and offers no answer", async () => {
  const { key, open } = await published();
  const page = await profile(key);
  const { link, ended } = agent(await open("ada", { ttl: "3s" }), 500);
  await page.goto(await link);
  await page.sees("Expired. The call did not run");
  expect([await page.getByRole("button", { name: "Approve" }).count(), await ended]).toEqual([0, expect.any(Error)]);
});

test("Enter in a field or on a selected call gives no verdict", async () => {
  const { key, open, person } = await published();
  const page = await profile(key);
  const { challenge } = await (await open()).authorize("payments.transfer", { to: "a", amount: 500 });
  await page.getByRole("checkbox").check();
  await page.keyboard.press("Enter");
  await page.getByText("Remember my answer").click();
  await page.getByLabel("Every call").check();
  await page.keyboard.press("Enter");
  await page.getByLabel("Uses").press("Enter");
  await page.press("Approve and remember");
  await page.sees("Approved. The agent can now go on.");
  expect((await person.getChallenge(challenge.id)).responses).toMatchObject([{ verdict: "approve" }]);
});

test("the inbox names a sub-agent, and says when a yes was not the last that a call needs", async () => {
  const { key, admin, open } = await tenant();
  const rules = [
    { id: "all", effect: "allow", tools: ["deploy"] },
    { id: "two", effect: "confirm", tools: ["deploy"], approval: { count: 2 } },
  ];
  const tool = { name: "deploy", inputSchema: { type: "object" }, capabilities: ["data.read"], effect: "write" };
  await admin.publish({ tools: [tool], policy: { rules } });
  const session = await open();
  await session.actingAs(await session.delegate(EVERYTHING)).authorize("deploy", {});
  const page = await profile(key);
  await page.sees("by a sub-agent for ada");
  await page.getByRole("checkbox").check();
  await page.press("Approve 1");
  await page.sees("Others must still approve 1 call.");
});

test("the inbox takes in calls by itself, moves none, and answers several by keyboard", async () => {
  const { key, open, person } = await published();
  const [page, session] = [await profile(key), await open()];
  await page.sees("Nothing is waiting");
  const agents = [];
  for (const amount of [200, 300, 400, 500]) await agents[agents.push(agent(session, amount)) - 1].link;
  await page.sees("4 waiting");

  const [withdrawn] = (await person.listChallenges()).items;
  await session.cancelChallenge(withdrawn.id);
  await page.sees("No longer waiting");
  expect(await page.locator("#challenges > li").count()).toBe(4);
  for (const press of "ajxjjxa") await page.keyboard.press(press);
  await page.sees("Approved 2 calls.");
  await page.getByRole("checkbox").check();
  await page.press("Reject 1");
  const ends = await Promise.all(agents.map(({ ended }) => ended));
  expect(ends.map((end) => end.code ?? end)).toEqual(["challenge_cancelled", "ran", "rejected_by_approver", "ran"]);
});
