import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { Webhook } from "standardwebhooks";
import { describe, expect, onTestFinished, test } from "vitest";
import { signIn } from "../../scripts/console/story.mjs";
import { eventually, Server } from "../e2e/server.ts";
import { faultsOf, PHONE, useConsole } from "./console.ts";

const { profile, tenant } = useConsole();

const rowOf = (page, hasText) => page.locator(".rows > li").filter({ hasText });

/** Presses a row's button, and answers with what the page asked first. */
async function questionOf(page, row) {
  const asked = page.waitForEvent("dialog");
  await row.getByRole("button").click();
  return (await asked).message();
}

describe("keys", () => {
  test.each([
    [[], {}, "“Roles” must not be empty."],
    [["approver"], {}, "“For an approver: the person” is required for an approver key."],
    [["approver"], { "the person": "lin", "Their public key": "A".repeat(43) }, "if they sign” is not a sound"],
  ])("a refusal of %j with %j is in the form's words, and keeps what was typed", async (roles, fields, said) => {
    const page = await profile((await tenant()).key, PHONE);
    await page.visit("/keys");
    const typed = Object.entries({ Name: "Lin's phone", ...fields });
    for (const [label, value] of typed) await page.getByLabel(label).fill(value);
    for (const name of roles) await page.getByRole("checkbox", { name }).check();
    await page.press("Make the key");
    await page.sees(said);
    for (const [label, value] of typed) expect(await page.getByLabel(label).inputValue()).toBe(value);
    expect(await page.locator(":checked").count()).toBe(roles.length);
    expect(await faultsOf(page)).toEqual([]);
  });

  test("revoking one's own, or the one that serve starts with, is warned of, and no other", async () => {
    const server = await Server.start();
    onTestFinished(() => server.stop());
    const admin = server.as("admin");
    const create = (name) => admin.createKey({ name, roles: ["admin"] });
    const [own] = [await create("mine"), await create("spare")];
    const page = await profile();
    await signIn(page, server.url, own.key);
    const revoke = async (text) => {
      await page.goto(`${server.url}/console/keys`);
      const loaded = page.waitForEvent("load");
      const question = await questionOf(page, rowOf(page, text));
      await loaded;
      return question;
    };
    expect(await revoke("spare")).toBe("Revoke the key spare? The sessions that it opened end too.");
    expect(await revoke("relay")).toContain("the relay key in credentials.json");
    expect(await revoke("serve starts with it")).toContain("countersign serve starts with this key");
    expect(await revoke("mine")).toContain("You will be signed out");

    await page.sees("Nothing was changed. Create another admin key first.");
    await page.sees("A new key");
  });
});

describe("after signing in again", () => {
  async function signInAgain(page, key) {
    await page.getByLabel("Your key").fill(key);
    await page.press("Sign in");
    await page.sees("Sign out");
    await page.waitForLoadState();
  }

  test("a form is as it was left, with the boxes that were cleared, and was not sent", async () => {
    const { key, url, admin } = await tenant();
    const page = await profile(key);
    await page.visit("/webhooks");
    await page.getByLabel("URL").fill(url);
    for (const name of ["challenge.opened", "challenge.closed"]) await page.getByRole("checkbox", { name }).uncheck();
    await page.context().clearCookies();
    await page.press("Add the webhook");
    await page.sees("nothing was changed");
    await signInAgain(page, key);
    const ticked = page.locator("form", { hasText: "Add the webhook" }).locator(":checked");
    expect([await page.getByLabel("URL").inputValue(), await ticked.count()]).toEqual([url, 0]);
    expect((await admin.listWebhooks()).items).toEqual([]);
  });

  test("a link to the playground shows its own call beside its verdict, and no earlier draft", async () => {
    const { key, publish } = await tenant();
    await publish();
    const page = await profile(key);
    await page.visit("/playground");
    await page.getByLabel("Arguments").fill('{"id":"draft"}');
    await page.context().clearCookies();
    await page.visit(`/playground?${new URLSearchParams({ explain: "1", tool: "invoices.get", arguments: "{}" })}`);
    await signInAgain(page, key);
    expect(await page.getByLabel("Arguments").inputValue()).toBe("{}");
  });
});

describe("webhooks", () => {
  async function receiver() {
    const state = { status: 500, received: [], url: "" };
    const listener = createServer(async (request, response) => {
      state.received.push({ body: Buffer.concat(await request.toArray()), headers: request.headers });
      response.writeHead(state.status).end();
    }).listen(0, "127.0.0.1");
    onTestFinished(() => void listener.close().closeAllConnections());
    await once(listener, "listening");
    return Object.assign(state, { url: `http://127.0.0.1:${(listener.address() as AddressInfo).port}/` });
  }

  test("one that the form adds is failing for as long as its deliveries fail", async () => {
    const [{ key, publish, open }, endpoint] = [await tenant(), await receiver()];
    await publish();
    const page = await profile(key);
    await page.visit("/webhooks");
    await page.getByLabel("URL").fill("example/hook");
    await page.getByLabel("Groups that").fill("finance");
    await page.press("Add the webhook");
    await page.sees("No webhook was added. “URL” must be an https URL");
    await page.getByLabel("URL").fill(endpoint.url);
    await page.press("Add the webhook");
    const secret = await page.locator(".secret").first().innerText();

    await (await open()).authorize("payments.transfer", { to: "a", amount: 500 });
    const shows = (word) =>
      eventually(async () => {
        await page.visit("/webhooks");
        expect(await page.locator(".rows .badge").innerText()).toBe(word);
      });
    await shows("failing");
    await page.sees("has failed.");
    const [{ body, headers }] = endpoint.received;
    expect(new Webhook(secret).verify(body, headers)).toMatchObject({ type: "challenge.opened" });

    endpoint.status = 204;
    await shows("active");
  });

  test("a feed that the form adds says how far behind it is", async () => {
    const [{ key }, endpoint] = [await tenant(), await receiver()];
    const page = await profile(key);
    await page.visit("/webhooks");
    await page.getByText("Or send the audit log to OpenTelemetry").click();
    await page.getByLabel("OTLP/HTTP endpoint").fill(endpoint.url);
    await page.getByLabel("A header to send").fill("Authorization");
    await page.getByLabel("That header").fill("made-up");
    await page.press("Add OTLP");
    const shows = (words) =>
      eventually(async () => {
        await page.visit("/webhooks");
        expect(await page.locator(".rows").innerText()).toMatch(words);
      });
    await shows(/feed is \d+ events? behind.*last answer was 500/s);
    expect(await faultsOf(page)).toEqual([]);
    expect(endpoint.received[0].headers.authorization).toBe("made-up");
    endpoint.status = 204;
    await shows(/has delivered all/);
  });

  test("Slack's form keeps what was typed, and a webhook that has gone leaves the list in view", async () => {
    const [{ key, admin }, endpoint] = [await tenant(), await receiver()];
    const page = await profile(key, PHONE);
    await page.visit("/webhooks");
    await page.getByText("Or send challenges to Slack").click();
    await page.getByLabel("incoming webhook").fill(endpoint.url);
    await page.getByLabel("signing secret").fill("made-up");
    await page.getByLabel("Whom each").fill('{"U1": {}}');
    await page.press("Add Slack");
    await page.sees("in JSON”, at U1/id, is required.");
    expect(await faultsOf(page)).toEqual([]);
    await page.getByLabel("Whom each").fill('{"U1": {"id": "ada"}}');
    await page.press("Add Slack");
    await page.sees("The webhook is added.");

    const [made] = (await admin.listWebhooks()).items;
    expect(made).toMatchObject({ kind: "slack", approvers: { U1: { id: "ada" } } });
    await admin.deleteWebhook(made.id);
    await page.press("Delete");
    await page.sees("Nothing was changed. No webhook has this id.");
    await page.sees("No webhooks");
    await page.goto(page.url());
    expect(new URL(page.url()).pathname).toBe("/console/webhooks");
  });
});

describe("grants", () => {
  test("one for an exact request says which, and leads to its challenge", async () => {
    const { key, publish, open, person } = await tenant();
    await publish();
    const session = await open();
    const asked = {};
    for (const to of ["acct_1", "acct_2"]) {
      const { challenge } = await session.authorize("payments.transfer", { to, amount: 500 });
      const { id, digest, request_digest } = await person.getChallenge(challenge.id);
      await person.respond(id, { verdict: "approve", digest, remember: { lifetime: "permanent", request_digest } });
      asked[to] = { id, request_digest };
    }
    const page = await profile(key);
    await page.visit("/grants");
    const row = rowOf(page, "acct_2");
    expect(await row.innerText()).toContain(`The request ${asked.acct_2.request_digest.slice(0, 12)}`);
    await row.getByRole("link", { name: "its challenge" }).click();
    await page.waitForURL(`**/challenges/${asked.acct_2.id}`);
  });

  test("revoking one on a later page stays on that page, also if it has gone meanwhile", async () => {
    const { key, admin, publish } = await tenant();
    await publish();
    const grants = [];
    for (let n = 0; n < 103; n++) {
      grants.push(await admin.deny("payments.transfer", { lifetime: "permanent", subject: "ada", note: `No. ${n}.` }));
    }
    const page = await profile(key);
    await page.visit("/grants");
    await page.getByRole("link", { name: "More" }).click();
    await page.waitForURL(/cursor/);
    await admin.revoke(grants[100].id);
    await rowOf(page, "No. 100.").getByRole("button").click();
    await page.sees("Nothing was changed. No grant has this id.");
    expect(await page.locator(".rows > li").count()).toBe(2);
    await rowOf(page, "No. 101.").getByRole("button").click();
    await page.waitForURL(/cursor/);
    expect(await page.locator(".rows .note").allInnerTexts()).toEqual(["Note: No. 102."]);
  });
});
