import { beforeAll, describe, expect, test, vi } from "vitest";
import { tell } from "../../scripts/console/story.mjs";
import { faultsOf, PHONE, useConsole } from "./console.ts";

const { profile, tenant } = useConsole();

let story;
let auditor;
beforeAll(async () => {
  const made = await tenant();
  story = { ...made, pages: await tell(made) };
  auditor = await made.keyFor({ roles: ["auditor"] });
});

async function rowsOf(page) {
  const texts = await page.locator(".rows > li").allInnerTexts();
  return texts.map((text) => text.replace(/\s+/g, " "));
}

/** Follows a link or presses a button, and waits for the page that it leads to. */
async function go(page, role, name) {
  await Promise.all([page.waitForEvent("load"), page.getByRole(role, { name, exact: true }).first().click()]);
}

const logged = (person, query, count = 1) =>
  vi.waitFor(async () => expect((await person.listEvents(query)).items).toHaveLength(count), 20_000);

describe("activity", () => {
  test("has one row for each call over all of its pages, and each leads to the call's events", async () => {
    const page = await profile(auditor);
    await page.visit("/activity");
    const rows = await rowsOf(page);
    await go(page, "link", "Older");
    rows.push(...(await rowsOf(page)));
    expect(rows).toHaveLength(32);
    const about = (text) => rows.filter((row) => row.includes(text));
    expect(about("acct_landlord")).toEqual([
      expect.stringMatching(/Succeeded ada payments.transfer .* Asked by large-transfer. Approved by grace. ses_/),
    ]);
    expect(about("acct_casino")).toEqual([expect.stringMatching(/Rejected bo .* Rejected by grace. ses_/)]);
    expect(about("acct_unknown")).toEqual([expect.stringMatching(/Denied ada .* Denied by daily-cap/)]);
    expect(about("acct_northwind")).toEqual([expect.stringContaining("Waiting")]);

    await page.getByLabel("Subject").fill("ada");
    await page.getByLabel("Verdict").selectOption({ label: "Asked" });
    await go(page, "button", "Search");
    expect(await rowsOf(page)).toEqual([...about("acct_northwind"), ...about("acct_landlord")]);
    await go(page, "link", "Succeeded");
    expect(await page.locator(".event .dot").allInnerTexts()).toEqual([
      "challenge.opened",
      "call.confirm",
      "challenge.approved",
      "challenge.used",
      "call.allow",
      "authorization.issued",
      "authorization.consumed",
      "call.outcome",
    ]);
  });

  test("says whose grant let a call through or denied it", async () => {
    const { admin, keyFor, person, publish, open } = await tenant();
    await publish();
    const session = await open();
    const approver = story.as(await keyFor({ roles: ["approver"], principal: "lin" }));
    await approver.grant("payments.transfer", { lifetime: "permanent", subject: "ada" });
    await admin.deny("mail.send", { lifetime: "permanent" });
    await session.authorize("payments.transfer", { to: "a", amount: 500 });
    await session.authorize("mail.send", { to: ["a@example.com"], body: "" });
    await logged(person, { type: "call.deny" });
    await logged(person, { type: "standing_grant.created" }, 2);
    const page = await profile(await keyFor({ roles: ["auditor"] }), { viewport: { width: 320, height: 640 } });
    await page.visit("/activity");
    expect(await rowsOf(page)).toEqual([
      expect.stringContaining("Denied by a grant from admin (key_…"),
      expect.stringContaining("Allowed by a grant from lin, which met large-transfer."),
    ]);
    expect(await page.locator("main").evaluate((main) => main.scrollWidth <= main.clientWidth)).toBe(true);
  });

  test("is searched by days, both included, in the reader's own time zone or that of a link", async () => {
    const page = await profile(auditor);
    const [{ time }] = (await story.person.listCalls({ outcome: "deny" })).items;
    const dayIn = (timeZone) => new Date(time).toLocaleDateString("en-CA", { timeZone });
    await page.visit("/activity?outcome=deny");
    const own = await page.evaluate(() => new Intl.DateTimeFormat().resolvedOptions().timeZone);
    for (const label of ["From", "To"]) await page.getByLabel(label, { exact: true }).fill(dayIn(own));
    await go(page, "button", "Search");
    expect([new URL(page.url()).searchParams.get("zone"), (await rowsOf(page)).length]).toEqual([own, 1]);

    // These two never have the same date.
    const [east, west] = ["Pacific/Kiritimati", "Pacific/Pago_Pago"];
    for (const [query, count] of [
      [`from=${dayIn(east)}&zone=${east}`, 1],
      [`from=${dayIn(east)}&zone=${west}`, 0],
      [`to=${dayIn(west)}&zone=${west}`, 1],
      [`to=${dayIn(west)}&zone=${east}`, 0],
    ]) {
      await page.visit(`/activity?outcome=deny&${query}`);
      await go(page, "button", "Search");
      expect(await rowsOf(page), query).toHaveLength(count);
    }
  });

  test("says who made each change, even with a key that has been revoked since", async () => {
    const { admin, as, key, keyFor, person, publish, open } = await tenant();
    await publish();
    const session = await open();
    const { id, key: lins } = await admin.createKey({ name: "on call", roles: ["admin"], principal: "lin" });
    await as(lins).setFrozen(true);
    await as(lins).deny("mail.send", { lifetime: "permanent" });
    await as(lins).stopSession(session.id);
    await person.revokeKey(id);
    for (const type of ["key.revoked", "session.closed"]) await logged(person, { type });

    const page = await profile(await keyFor({ roles: ["auditor"] }));
    const lin = `lin, on call (revoked key_…${id.slice(-8)})`;
    await page.visit("/activity");
    await go(page, "link", "Changes");
    const rows = await rowsOf(page);
    expect(rows.filter((row) => !row.includes(" by "))).toEqual([]);
    for (const text of [
      `key.revoked ${lin} by grace, Grace's laptop`,
      `standing_grant.created mail.send deny by ${lin}`,
      `tenant.frozen by ${lin}`,
      "release.published release 1 by admin",
      "tenant.created by the root key",
    ])
      expect(rows.join("\n")).toContain(text);
    await go(page, "link", "tenant.frozen");
    await page.sees(lin);
    await page.visit("/events?type=session.closed");
    expect(await rowsOf(page)).toEqual([expect.stringContaining(`by ${lin}`)]);
    expect(await page.content()).not.toContain(key);
  });
});

test("every rule that a call, an event or the ranking names leads to the release in which it decided", async () => {
  const { admin, key, person, open } = await tenant();
  const tools = [{ name: "t", inputSchema: { type: "object" }, capabilities: ["data.read"], effect: "read" }];
  const rules = [
    { id: "gone", effect: "deny" },
    { id: "trial", effect: "deny", shadow: true },
  ];
  await admin.publish({ tools, policy: { rules } });
  const session = await open();
  await session.authorize("t", {});
  await admin.publish({ tools, policy: { rules: [] } });
  await logged(person, { type: "call.deny" });
  const [{ id }] = (await person.listCalls()).items;

  const page = await profile(key);
  for (const path of ["/activity", `/sessions/${session.id}`, "/events", `/calls/${id}`, `/events/${id}`]) {
    await page.visit(path);
    const links = await page.locator("a[href*='#rule-']").evaluateAll((all) => all.map((a) => a.getAttribute("href")));
    expect([...new Set(links)], path).toEqual(
      ["gone", "trial"].map((rule) => `/console/policy?release=1#rule-${rule}`),
    );
  }
});

test("a verdict on a proof goes when its key is edited", async () => {
  const page = await profile(auditor);
  await page.visit(story.pages.event);
  await page.press("Verify");
  await page.sees(/^Verified\./);
  await page.getByText("The verifier key").click();
  const field = page.getByLabel("This one is from");
  const key = await field.inputValue();
  await field.fill(`${key}x`);
  expect(await page.locator("#verdict").innerText()).toBe("Not checked with this key. Press Verify.");

  await field.fill(key);
  await field.evaluate(async (input: HTMLInputElement) => {
    document.getElementById("verify").click();
    input.value = "edited during the check";
    input.dispatchEvent(new Event("input"));
    await new Promise((resolve) => setTimeout(resolve, 500));
  });
  expect(await page.locator("#verdict").innerText()).toContain("Not checked");
});

describe("sessions", () => {
  test.each(["auditor", "admin"])("are listed by subject for an %s, and found by a short id", async (role) => {
    const page = await profile(await story.keyFor({ roles: [role] }));
    await page.visit(role === "admin" ? "/controls" : "/activity");
    await go(page, "link", "Sessions");
    expect(await rowsOf(page)).toHaveLength(2);
    await page.getByLabel("Subject").fill("ada");
    await go(page, "button", "Search");
    expect(await rowsOf(page)).toEqual([expect.stringMatching(/ada ses_…\w{8} open$/)]);

    const short = await page.locator(".rows a").innerText();
    for (const typed of [` ${short} `, short.replace("…", "..."), short.slice(-8).toUpperCase()]) {
      await page.visit("/sessions");
      await page.getByLabel("Session", { exact: true }).and(page.locator("input")).fill(typed);
      await go(page, "button", "Search");
      expect(new URL(page.url()).pathname).toBe(`/console${story.pages.session}`);
    }
    if (role === "admin") return;
    await page.visit(`/activity?session=${encodeURIComponent(short)}`);
    expect(await rowsOf(page)).toHaveLength(5);
  });

  test("that were closed, have expired or have lost their key show no delegation as live", async () => {
    const { admin, as, key, publish, open } = await tenant();
    await publish();
    const scope = { tools: "*", capabilities: "*", resources: "*" };
    const host = await admin.createKey({ name: "old backend", roles: ["host"] });
    const orphaned = await as(host.key).openSession({ subject: { id: "ada" }, intent: scope });
    const [live, closed] = [await open(), await open()];
    for (const session of [live, closed, orphaned])
      await session.actingAs(await session.delegate(scope)).delegate(scope);
    const expired = await open("ada", { ttl: "3s" });
    await expired.delegate(scope);
    await admin.stopSession(closed.id);
    await admin.revokeKey(host.id);
    await vi.waitFor(async () => expect((await expired.state()).status).toBe("expired"), 20_000);

    const page = await profile(key);
    const shown = [];
    for (const { id } of [live, closed, orphaned, expired]) {
      await page.visit(`/sessions/${id}`);
      shown.push((await page.locator(".tree .badge").allInnerTexts()).join(" "));
    }
    expect(shown).toEqual(["live live", "revoked revoked", "revoked revoked", "expired"]);
  });

  test("show each cap with its tools, and a total as a share only of a cap that bounds it", async () => {
    const { admin, key, open } = await tenant();
    const inputSchema = {
      type: "object",
      required: ["amount"],
      properties: { amount: { type: "number", minimum: 0 } },
    };
    const tools = ["tip", "pay"].map((name) => ({ name, inputSchema, capabilities: ["data.read"], effect: "read" }));
    const counters = [{ id: "spend", tools: "*", amount: "args.amount", per: "subject" }];
    const cap = (id, above, tools?) => ({ id, effect: "deny", tools, when: { counter: { id: "spend", above } } });
    const publish = (...caps) =>
      admin.publish({ tools, policy: { counters, rules: [{ id: "all", effect: "allow", tools: "*" }, ...caps] } });
    await publish(cap("tips", 50, ["tip"]), cap("payments", 1000, ["pay"]));
    const session = await open();
    await session.run("pay", { amount: 400 }, {}, () => {});

    const page = await profile(key, PHONE);
    const shown = async () => {
      await page.visit(`/sessions/${session.id}`);
      return (await page.locator(".ranking").innerText()).replace(/\s+/g, " ");
    };
    expect(await shown()).toBe(
      "spend per subject 400 used tips denies tip above 50. exceeded payments denies pay above 1,000.",
    );
    expect(await faultsOf(page)).toEqual([]);
    await publish(cap("tips", 50, ["tip"]), cap("overall", 2000));
    expect(await shown()).toContain("400 of 2,000");
    await publish(cap("overall", 300));
    expect(await shown()).toContain("400 used overall denies every call above 300. exceeded");
  });
});

test("a bad filter or id is explained in the form's own words, and the form keeps what was typed", async () => {
  const page = await profile(auditor, PHONE);
  for (const [path, query, words] of [
    ["/activity", { session: "yesterday's" }, "Session must be a whole id"],
    ["/activity", { session: "ses_…00000000" }, "No session of this subject has this short id"],
    ["/activity", { tool: "t".repeat(300) }, "Tool is too long"],
    ["/activity", { from: "2026-02-02", to: "2026-02-01" }, "From must not be later than To"],
    ["/activity?outcome=maybe", {}, "Verdict must be one of"],
    ["/activity?cursor=x", {}, "link to older entries is damaged"],
    ["/events?cursor=0.1_0.2", {}, "link to older entries is damaged"],
    ["/events?cursor=7.1", {}, "link to older entries is damaged"],
    ["/events?type=call", {}, "Type must be one of"],
    ["/events?to=2026-02-30", {}, "To must be a day"],
    ["/events?zone=Mars", { from: "2026-02-02" }, "time zone is unknown"],
    ["/sessions", { id: "chl_1234" }, "Session must be a whole id"],
  ]) {
    const typed = { subject: "ada", ...query };
    await page.visit(`${path}${path.includes("?") ? "&" : "?"}${new URLSearchParams(typed)}`);
    expect(await page.locator("search [role=status]").innerText(), path).toContain(words);
    for (const [name, value] of Object.entries(typed))
      expect(await page.locator(`input[name=${name}]`).inputValue()).toBe(value);
  }
  expect(await faultsOf(page)).toEqual([]);

  for (const [path, words] of [
    ["/sessions/ses_12", "Session must be a whole id"],
    [`/sessions/ses_${"0".repeat(44)}`, "No session matches"],
    ["/events/latest", "The log has no event at this address"],
    ["/events/0.0-999999", "The log has no event at this address"],
    ["/calls/0.0-0", "The log has no call at this address"],
  ]) {
    await page.visit(path);
    await page.sees(words);
  }
});
