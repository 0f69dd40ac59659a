import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { killGroup, outputUntil, spawnCli, temporaryFolder } from "../e2e/server.ts";
import { logInAtProvider, signInToConsole, startIdentityProvider } from "../identity-provider.ts";
import { agent, faultsOf, PHONE, useConsole } from "./console.ts";

const { profile, tenant } = useConsole();

let idp;
beforeAll(async () => {
  idp = await startIdentityProvider();
});
afterAll(() => idp.stop());

async function company(settings?) {
  const made = await tenant();
  await made.publish();
  const provider = await idp.register(made.admin, settings);
  return { ...made, provider, id: made.key.split(".")[1] };
}

test("a challenge's link leads through the provider, and the person approves as themselves", async () => {
  const { id, open, provider, admin } = await company();
  expect(provider.warnings).toBeUndefined();
  const { link, ended } = agent(await open(), 500);
  const page = await profile(undefined, PHONE);
  await page.goto(await link);
  await page.getByText("Use single sign-on").click();
  await page.getByLabel("Your company's tenant").fill(id);
  await page.press("Find it");
  await page.sees("Continue with");
  expect(await faultsOf(page)).toEqual([]);
  await page.getByRole("button", { name: /^Continue with localhost/ }).click();
  await logInAtProvider(page, "grace");
  await page.press("Approve");
  expect(await ended).toBe("ran");
  await page.sees("the agent has gone on");
  expect(page.url()).toContain(await link);
  expect((await admin.listSignIns()).items).toMatchObject([
    { kind: "console", subject: "grace", groups: ["developers", "managers"], roles: ["approver"] },
  ]);

  await page.press("Sign out");
  await page.sees(`Not at ${id}?`);
  expect((await admin.listSignIns()).items).toEqual([]);
});

test("somebody whose groups have no role is told so, and is not signed in", async () => {
  const { url, id, admin } = await company();
  const page = await profile();
  await page.visit(`/sign-in?tenant=${id}`);
  await page.getByRole("button", { name: /^Continue with/ }).click();
  await logInAtProvider(page, "mallory");
  await page.sees("You are mallory, and none of your groups has the role");
  await page.visit("/inbox");
  expect([page.url().split("?")[0], (await admin.listSignIns()).items]).toEqual([`${url}/console/sign-in`, []]);
});

test("a fresh sign-in has the provider ask again, takes the place of the old one, and leads back to its page", async () => {
  const { url, id, admin } = await company();
  const page = await profile();
  await signInToConsole(page, url, id, "alan");
  const [before] = (await admin.listSignIns()).items;

  await page.evaluate(
    (fields) => {
      const form = Object.assign(document.createElement("form"), { method: "post", action: "sign-in/provider" });
      for (const [name, value] of Object.entries(fields))
        form.append(Object.assign(document.createElement("input"), { name, value }));
      document.body.append(form);
      form.submit();
    },
    { tenant: id, provider: before.provider, fresh: "1", next: "/keys" },
  );
  await logInAtProvider(page, "alan");
  await page.sees("A new key");
  const { items } = await admin.listSignIns();
  expect(items).toMatchObject([{ subject: "alan", authenticated_at: expect.any(String) }]);
  expect(items[0].id).not.toBe(before.id);
});

test("the provider's outage ends no sign-in, and its new key needs no action", async () => {
  const { url, id } = await company();
  const page = await profile();
  await signInToConsole(page, url, id, "ada");
  idp.isDown = true;
  try {
    expect((await page.visit("/inbox")).url()).toBe(`${url}/console/inbox`);
  } finally {
    idp.isDown = false;
  }
  await idp.rotate();
  const second = await profile();
  await signInToConsole(second, url, id, "grace");
  await second.sees(`grace at ${id}`);
});

test("a terminal is signed in only after a press, and an admin sees that sign-in and ends it", async () => {
  const { url, id, as } = await company();
  const state = temporaryFolder();
  const login = spawnCli(["login", "--url", url, "--tenant", id], {
    // Over https, the server is behind Miniflare's own certificate.
    env: { XDG_STATE_HOME: state, BROWSER: "", NODE_TLS_REJECT_UNAUTHORIZED: url.startsWith("https:") ? "0" : "1" },
  });
  onTestFinished(() => killGroup(login));
  const signedIn = outputUntil(login, "Signed in");
  let printed = "";
  login.stderr.on("data", (chunk) => {
    printed += chunk;
  });
  const [link] = await vi.waitUntil(() => /^http\S+(?=\n)/m.exec(printed), { timeout: 60_000 });

  const developer = await profile(undefined, PHONE);
  await developer.goto(link);
  await developer.sees("They will not be able to approve anything");
  expect(await faultsOf(developer)).toEqual([]);
  await developer.getByRole("button", { name: /^Continue with/ }).click();
  await logInAtProvider(developer, "ada");
  expect(await signedIn).toContain("as ada");
  await developer.sees("You are signed in as ada");
  expect((await developer.visit("/inbox")).url()).toContain("/sign-in");

  const { credential } = JSON.parse(readFileSync(join(state, "countersign-login/credentials.json"), "utf8"));
  await as(credential).getRegistry();
  const page = await profile(undefined, PHONE);
  await signInToConsole(page, url, id, "alan");
  await page.visit("/people");
  await page.sees("For a hook or a proxy");
  expect(await faultsOf(page)).toEqual([]);
  await page.getByRole("link", { name: "ada", exact: true }).click();
  await page.getByRole("link", { name: "Their passkeys" }).click();
  await page.sees("Those of ada");
  await page.visit("/people?subject=ada");
  await page.press("End all of them");
  await page.sees("signed in here");
  await expect(as(credential).getRegistry()).rejects.toMatchObject({ code: "unauthenticated" });

  await page.press("Delete");
  await page.getByLabel("Your key").waitFor();
});

test("a key is given a subject and an end, and a principal that it cannot use brings a warning", async () => {
  const { key, admin } = await tenant();
  const page = await profile(key);
  await page.visit("/keys");
  await page.getByLabel("Name").fill("ci");
  await page.getByLabel("host", { exact: true }).check();
  await page.getByLabel("the person").fill("<b>ada");
  await page.getByLabel("the only subject").fill("<b>build");
  await page.getByLabel("Expires after").fill("90d");
  await page.press("Make the key");
  await page.sees("Only an approver key answers as its principal");
  await page.sees("Only for <b>build");
  expect((await admin.listKeys()).items.at(-1)).toMatchObject({ subject: "<b>build", expires_at: expect.any(String) });
});
