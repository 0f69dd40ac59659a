/** A real OpenID provider on loopback: `oidc-provider`, with a page that asks for a name and no password. */
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { SignJWT } from "jose";
import Provider from "oidc-provider";

/** Each person's groups. */
const PEOPLE = {
  ada: ["developers"],
  grace: ["developers", "managers"],
  alan: ["admins"],
  mallory: [],
};

const ROLES = { developers: ["host", "approver"], managers: ["approver"], admins: ["admin", "auditor"] };

const LOGIN_PAGE = `<!doctype html><html lang="en"><title>Provider</title>
<form method="post"><label>Username <input name="login"></label><button>Log in</button></form>`;

function newKey() {
  return { kid: randomUUID(), privateKey: generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey };
}

/**
 * @example
 * const idp = await startIdentityProvider();
 * await idp.register(admin); // with a Countersign client that holds an admin key
 * await signInToConsole(page, server.url, tenant, "grace");
 * await idp.stop();
 */
export async function startIdentityProvider(people: Record<string, string[]> = structuredClone(PEOPLE), settings = {}) {
  const clients = [];
  let [key, provider, serve] = [newKey()];

  const server = createServer(async (request, response) => {
    if (idp.isDown) return request.socket.destroy();
    if (!request.url.startsWith("/interaction/")) return serve(request, response);
    if (request.method === "GET") return response.setHeader("Content-Type", "text/html").end(LOGIN_PAGE);
    idp.logins++;
    const accountId = new URLSearchParams(await text(request)).get("login");
    await provider.interactionFinished(request, response, { login: { accountId } });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  // Another site than the service's 127.0.0.1, so that a browser treats cookies as it would in earnest.
  const issuer = `http://localhost:${server.address().port}`;

  async function boot() {
    provider = new Provider(issuer, {
      jwks: { keys: [{ ...key.privateKey.export({ format: "jwk" }), kid: key.kid }] },
      cookies: { keys: ["only-for-tests"] },
      claims: { openid: ["sub"], email: ["email", "email_verified"], groups: ["groups"] },
      features: { devInteractions: { enabled: false } },
      pkce: { required: () => true },
      ttl: { AccessToken: 600, Grant: 3600, IdToken: 600, Interaction: 600, Session: 3600 },
      findAccount: (_, sub) => ({
        accountId: sub,
        claims: () => ({ sub, email: `${sub}@example.com`, email_verified: true, groups: people[sub] }),
      }),
      // As at a company, nobody is asked to consent.
      async loadExistingGrant({ oidc: { client, session, params } }) {
        const grant = new provider.Grant({ clientId: client.clientId, accountId: session.accountId });
        grant.addOIDCScope(params.scope);
        await grant.save();
        return grant;
      },
      ...settings,
    });
    serve = provider.callback();
    for (const client of clients) await provider.Client.adapter.upsert(client.client_id, client);
  }

  const idp = {
    issuer,
    people,
    /** While set, every connection is dropped. */
    isDown: false,
    /** How often somebody has filled in its page. */
    logins: 0,

    /** Makes a client here and an identity provider in the admin's tenant, and gives the latter. */
    async register(admin, settings = {}) {
      const ids = { client_id: `client-${randomUUID()}`, client_secret: `s/${randomUUID()}+ %` };
      const created = await admin.createIdentityProvider({ issuer, ...ids, roles: ROLES, ...settings });
      const client = { ...ids, redirect_uris: [created.redirect_uri] };
      clients.push(client);
      await provider.Client.adapter.upsert(client.client_id, client);
      return created;
    },

    /** A token as the provider would give one to an application. */
    token: (sub: string, aud: string) =>
      new SignJWT({ iss: issuer, sub, aud, groups: people[sub] })
        .setProtectedHeader({ alg: "RS256", kid: key.kid })
        .setIssuedAt()
        .setExpirationTime("10m")
        .sign(key.privateKey),

    /** Signs with a new key, and withdraws the old one. */
    async rotate() {
      key = newKey();
      await boot();
    },

    async stop() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
  await boot();
  return idp;
}

/** Fills in the provider's page, once a Playwright page has got there. */
export async function logInAtProvider(page, name: string): Promise<void> {
  await page.getByLabel("Username").fill(name);
  await page.getByRole("button", { name: "Log in" }).click();
}

/** Signs a person in to the console, in a Playwright page whose profile the provider does not know yet. */
export async function signInToConsole(page, url: string, tenant: string, name: string): Promise<void> {
  await page.goto(`${url}/console/sign-in?tenant=${tenant}`);
  await page.getByRole("button", { name: /^Continue with/ }).click();
  await logInAtProvider(page, name);
  await page.getByRole("button", { name: "Sign out" }).waitFor();
}

/** Does what a person would in a browser that has no cookies, from a terminal's link. Gives the last page's text. */
export async function signInWithoutBrowser(link: string, name: string): Promise<string> {
  const cookies = new Map<string, string>();
  let url = new URL(link);
  let form: URLSearchParams | undefined;
  for (;;) {
    const headers = { cookie: [...cookies.values()].join("; "), ...(form && { origin: url.origin }) };
    const response = await fetch(url, { method: form ? "POST" : "GET", body: form, headers, redirect: "manual" });
    for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    const page = await response.text();
    const onward = response.headers.get("location") ?? response.headers.get("refresh")?.replace("0; url=", "");
    const [, action, inputs] = /<form[^>]* action="([^"]*sign-in\/provider)">(.*?)<\/form>/.exec(page) ?? [];
    if (onward) [url, form] = [new URL(onward, url), undefined];
    else if (page === LOGIN_PAGE) form = new URLSearchParams({ login: name });
    else if (action) {
      const fields = Array.from(inputs.matchAll(/name="(\w+)" value="([^"]*)"/g), ([, ...pair]) => pair);
      [url, form] = [new URL(action, url), new URLSearchParams(fields)];
    } else return page;
  }
}
