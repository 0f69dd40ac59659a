import { beforeAll, describe, expect, test } from "vitest";
import { emptyPages, explainCall, tell } from "../../scripts/console/story.mjs";
import { faultsOf, PHONE, useConsole } from "./console.ts";

const { profile, tenant } = useConsole();

const MARKUP = `"'></textarea></title><img src=x id=planted><script>planted=1</script>&amp;`;

let [story, marked] = [];
beforeAll(async () => {
  const told = async (note?) => {
    const made = await tenant(note);
    return { ...made, pages: await tell(made) };
  };
  [story, marked] = await Promise.all([told(), told(MARKUP)]);
});

// Before the walks over every page, which on a slow machine outlast the story's challenges.
test("a challenge spells out unseen characters, and folds long values without losing any", async () => {
  const page = await profile(story.key, PHONE);
  await page.visit(story.pages["challenge-quorum"]);
  expect(await page.locator(".passage").first().innerText()).toBe("acct_U+202EdiovU+200B");

  await page.visit(story.pages["challenge-long"]);
  const { arguments: args } = await story.person.getChallenge(page.url().split("/").at(-1));
  const body = page.locator(".passage", { hasText: "Hello all" });
  const [start, rest] = await body.locator("bdi").allTextContents();
  expect([start + rest, await body.locator("summary").innerText()]).toEqual([
    args.body,
    `Show the other ${rest.length.toLocaleString("en")} characters`,
  ]);
});

test("markup in arguments, names, descriptions and messages is text on every page, and breaks no content policy", async () => {
  const page = await profile(marked.key);
  const complaints = [];
  page.on(
    "console",
    (message) => message.text().includes("Content Security Policy") && complaints.push(message.text()),
  );
  page.on("pageerror", (error) => complaints.push(error.message));
  const showing = [];
  async function check(name) {
    expect(
      await page.evaluate(() => [
        document.querySelectorAll("img[src=x], script:not([src])").length,
        "planted" in window,
      ]),
      name,
    ).toEqual([0, false]);
    if ((await page.locator("main").textContent()).includes(MARKUP)) showing.push(name);
  }
  for (const [name, path] of Object.entries({
    ...marked.pages,
    search: `/activity?subject=${encodeURIComponent(`ada${MARKUP}`)}`,
  })) {
    await page.visit(path);
    await check(name);
  }
  await explainCall(page, marked.url, { to: MARKUP, amount: 500 });
  await check("explained");

  const expected = [
    "inbox",
    "activity",
    "search",
    "call",
    "changes",
    "event",
    "events",
    "sessions",
    "session",
    "policy",
    "tools",
    "tool",
    "grants",
    "keys",
    "servers",
    "server",
    "webhooks",
    "explained",
  ];
  expect(showing).toEqual(
    expect.arrayContaining([...expected, "challenge-waiting", "challenge-long", "challenge-rejected"]),
  );
  expect(complaints).toEqual([]);
});

test.each([
  ["the smallest phone, light", { viewport: { width: 320, height: 640 }, colorScheme: "light" }],
  ["a desk, dark", { viewport: { width: 1280, height: 800 }, colorScheme: "dark" }],
])(
  "on %s, no page has a serious fault for axe, or a part that does not fit",
  async (_, options) => {
    const faults = [];
    for (const [{ key }, pages] of [
      [await tenant(), { ...emptyPages, "sign-in": "/sign-in" }],
      [story, story.pages],
    ]) {
      const page = await profile(key, options);
      const check = async (name) => {
        faults.push(...(await faultsOf(page)).map((fault) => `${name}: ${fault}`));
      };
      for (const [name, path] of Object.entries(pages)) await page.visit(path).then(() => check(name));
      if (key === story.key)
        await explainCall(page, story.url, { to: "a", amount: 500 }).then(() => check("explained"));
    }
    expect(faults).toEqual([]);
  },
  600_000,
);

test("each role is offered, and let into, only its own pages", async () => {
  const seen = {};
  for (const role of ["approver", "auditor", "admin"]) {
    const page = await profile(await story.keyFor({ roles: [role], principal: "lin" }));
    const tabs = await page.getByRole("navigation", { name: "Main" }).getByRole("link").allTextContents();
    const open = [];
    for (const [name, path] of Object.entries(story.pages))
      if (await page.evaluate(async (path) => (await fetch(`/console${path}`)).ok, path))
        open.push(name.replace(/-.*/, ""));
    seen[role] = [tabs.join(" "), [...new Set(open)].sort().join(" ")];
  }
  expect(seen).toEqual({
    approver: ["Inbox Grants", "challenge grants inbox signing"],
    auditor: ["Activity Policy", "activity budgets call changes event events policy session sessions tool tools"],
    admin: [
      "Policy Grants Admin",
      "budgets controls deliveries grants keys people playground policy release releases server servers session sessions tool tools webhooks",
    ],
  });
});

test("a section's tabs stay within it, for a key with every role", async () => {
  const page = await profile(story.key);
  const tabs = [];
  for (const path of ["/sessions", "/keys"]) {
    await page.visit(path);
    tabs.push((await page.getByRole("navigation", { name: "Section" }).getByRole("link").allTextContents()).join(" "));
  }
  expect(tabs).toEqual(["Calls Sessions Changes Events", "Stop People Keys Servers Webhooks"]);
});

describe("an operator", () => {
  test("finds an event, and verifies it in the browser, but not once it is changed or with another key", async () => {
    const page = await profile(story.key);
    await page.visit("/activity");
    expect(await page.getByRole("img", { name: "Allowed" }).getAttribute("aria-label")).toBe(
      "Allowed: 27 calls. Asked: 5 calls. Denied: 1 call",
    );
    await page.getByRole("link", { name: "Events" }).click();
    await page.getByLabel("Type").selectOption("call.deny");
    await page.press("Search");
    await page.getByRole("link", { name: "call.deny" }).click();
    await page.waitForLoadState();
    await page.press("Verify");
    await page.sees(/^Verified\./);

    await page
      .locator("[data-proof]")
      .evaluate(({ dataset }) => Object.assign(dataset, { proof: dataset.proof.replace("daily-cap", "daily") }));
    await page.press("Verify");
    await page.sees("Not verified.");
    await page.reload();
    await page.getByText("The verifier key").click();
    await page.getByLabel("This one is from").fill((await marked.person.getAuditKey()).key);
    await page.press("Verify");
    await page.sees("Not verified.");
  });

  test("who presses twice on a slow line makes one key", async () => {
    const { key, admin } = await tenant();
    const page = await profile(key);
    await page.visit("/keys");
    await page.getByLabel("Name").fill("twice");
    await page.getByRole("checkbox", { name: "auditor" }).check();
    let requests = 0;
    await page.route("**/keys", (route) => {
      requests++;
      setTimeout(() => route.continue().catch(() => {}), 600);
    });
    await page.getByRole("button", { name: "Make the key" }).evaluate((button: HTMLElement) => {
      button.click();
      setTimeout(() => button.click(), 200);
    });
    await page.sees("Copy the new key");
    expect(requests).toBe(1);
    expect((await admin.listKeys()).items.filter(({ name }) => name === "twice")).toHaveLength(1);
  });

  test("who rolls back from a stale page changes nothing, and is shown the difference afresh", async () => {
    const { key, publish } = await tenant();
    for (const threshold of [1, 2]) await publish(threshold);
    const page = await profile(key);
    await page.visit("/releases/1");
    await publish(3);
    await page.press("Roll back to this");
    await page.sees("Nothing was changed");
    await page.sees("would change from release 3");
  });

  test("opens a tool whose name starts with a dash", async () => {
    const { key, admin } = await tenant();
    const tool = { name: "-list", inputSchema: { type: "object" }, capabilities: ["data.read"], effect: "read" };
    await admin.publish({ tools: [tool], policy: { rules: [] } });
    expect((await (await profile(key)).visit("/tools/-list")).status()).toBe(200);
  });

  test("sees a session's budget, closes it, rolls back, freezes, and revokes a webhook and their own key", async () => {
    const page = await profile(story.key);
    const session = await story.open();
    const verdict = async (amount) =>
      (await session.authorize("payments.transfer", { to: "a", amount })).reasons[0].code;
    await page.visit("/releases/1");
    await page.press("Roll back to this");
    await page.getByRole("heading", { name: "Releases" }).waitFor();
    expect((await session.evaluate("payments.transfer", { to: "a", amount: 200 })).outcome).toBe("allow");

    await page.visit("/controls");
    await page.press("Freeze");
    await page.sees("This tenant is frozen");
    expect(await verdict(1)).toBe("frozen");
    await page.press("Lift the freeze");
    await page.getByRole("button", { name: "Freeze", exact: true }).waitFor();
    await page.visit("/controls/freeze");
    expect(new URL(page.url()).pathname).toBe("/console/controls");
    await page.getByLabel("The session's id").fill(session.id);
    await page.press("Find");
    await page.sees("4,280 of 20,000");
    await page.press("Close session");
    await page.sees(/^closed$/);
    expect(await verdict(1)).toBe("session_ended");

    await page.visit("/webhooks");
    await page.press("Delete");
    await page.sees("No webhooks");
    await page.visit("/keys");
    await page.getByRole("listitem").filter({ hasText: "signed in here" }).getByRole("button").click();
    await page.getByLabel("Your key").waitFor();
  });
});
