import { afterAll, beforeAll, expect, test } from "vitest";
import { verifyExport } from "../../src/audit/index.ts";
import { Countersign } from "../../src/client/index.ts";
import { payments } from "../fixtures.ts";
import { logInAtProvider, signInToConsole, startIdentityProvider } from "../identity-provider.ts";
import { IS_FIREFOX } from "./browser.ts";
import { agent, faultsOf, PHONE, useConsole } from "./console.ts";

const { profile, tenant } = useConsole();

let idp;
beforeAll(async () => {
  idp = await startIdentityProvider();
});
afterAll(() => idp.stop());

async function addAuthenticator(page) {
  const devTools = await page.context().newCDPSession(page);
  await devTools.send("WebAuthn.enable");
  const options = { protocol: "ctap2", transport: "internal", hasUserVerification: true, isUserVerified: true };
  const { authenticatorId } = await devTools.send("WebAuthn.addVirtualAuthenticator", { options });
  return (isUserVerified) => devTools.send("WebAuthn.setUserVerified", { authenticatorId, isUserVerified });
}

// Only Chromium has a virtual authenticator, and it offers none to a site whose certificate it does not trust.
test.skipIf(IS_FIREFOX || process.env.TEST_SCHEME === "https")(
  "a manager enrols a passkey after a fresh sign-in, and signs a call and an edit that verify offline",
  async () => {
    const made = await tenant();
    const [url, id] = [made.url.replace("127.0.0.1", "localhost"), made.key.split(".")[1]];
    const admin = new Countersign({ url, key: made.key });
    const approval = { from: { groups: ["managers"] }, signed: true, editable: ["/amount"] };
    await admin.publish(
      payments({ rules: [{ id: "sign", effect: "confirm", tools: ["payments.transfer"], approval }] }),
    );
    await idp.register(admin);
    const session = await made.open();
    const page = await profile(undefined, PHONE);
    const setVerified = await addAuthenticator(page);
    const open = async ({ link }) => page.goto((await link).replace("127.0.0.1", "localhost"));

    await signInToConsole(page, url, id, "grace");
    const first = agent(session, 500);
    await open(first);
    await page.getByRole("link", { name: "Add a passkey" }).click();
    await page.press("Sign in again");
    await logInAtProvider(page, "grace");
    await page.getByLabel("A name for it").fill("<i>Phone</i>");
    await page.press("Add a passkey");
    await page.sees("<i>Phone</i>");
    expect(await faultsOf(page)).toEqual([]);

    await open(first);
    await setVerified(false);
    await page.press("Sign and approve");
    await page.sees("Nothing was signed");
    await setVerified(true);
    await page.reload();
    await page.press("Sign and approve");
    expect(await first.ended).toBe("ran");

    let asked;
    const link = new Promise((resolve) => {
      asked = resolve;
    });
    const options = { acceptEdits: true, onChallenge: (challenge) => asked(challenge.url) };
    const ran = session.run("payments.transfer", { to: "acct_1", amount: 900 }, options, ({ amount }) => amount);
    await open({ link });
    await page.getByLabel("amount").fill("300");
    await page.getByRole("button", { name: /^Sign/ }).last().click();
    expect(await ran).toBe(300);

    const { key } = await admin.getAuditKey();
    const signers = async () => (await verifyExport(await admin.exportLog(), { keys: key })).signers;
    await expect
      .poll(signers, { timeout: 20_000 })
      .toMatchObject([{ approver: "grace", signatures: 2, registered: true }]);

    await page.goto(`${url}/console/signing`);
    await page.press("Remove");
    await page.sees("No passkey is enrolled");
  },
);
