/** An OpenID provider that stands in for `fetch`, and says whatever a test wants. The real one is in the other suites. */
import { createExecutionContext } from "cloudflare:test";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { vi } from "vitest";
import { digestText } from "../../src/core/digest.ts";
import { createApp } from "../../src/worker/app.ts";
import { env, ok } from "./harness.ts";

export const ORIGIN = "https://countersign.test";

const ROLES = { developers: ["host", "approver"], admins: ["admin", "auditor", "records"] };

const providers = new Map();

export async function newKey() {
  const { privateKey, publicKey } = await generateKeyPair("ES256");
  return { privateKey, jwk: { ...(await exportJWK(publicKey)), kid: crypto.randomUUID() } };
}

/** A provider that no tenant trusts yet. `answers` gives the answer for each of its paths. */
export async function newProvider() {
  const issuer = `https://${crypto.randomUUID()}.example.com`;
  const idp = {
    issuer,
    key: await newKey(),
    requests: [],
    metadata: {
      issuer,
      authorization_endpoint: `${issuer}/auth`,
      token_endpoint: `${issuer}/token`,
      jwks_uri: `${issuer}/jwks`,
      id_token_signing_alg_values_supported: ["ES256"],
    },
    answers: {
      "/.well-known/openid-configuration": () => Response.json(idp.metadata),
      "/jwks": () => Response.json({ keys: [idp.key.jwk] }),
    },
    token(claims = {}, { privateKey, jwk } = idp.key) {
      const now = Math.floor(Date.now() / 1000);
      return new SignJWT({
        iss: issuer,
        aud: "app",
        sub: "ada",
        groups: ["developers"],
        iat: now,
        exp: now + 600,
        ...claims,
      })
        .setProtectedHeader({ alg: "ES256", kid: jwk.kid })
        .sign(privateKey);
    },
  };
  providers.set(issuer, idp);
  vi.spyOn(globalThis, "fetch").mockImplementation(async (url, init) => {
    const request = new Request(url, init);
    const { origin, pathname } = new URL(request.url);
    const asked = providers.get(origin);
    asked?.requests.push(request);
    return asked?.answers[pathname]?.(request) ?? new Response(null, { status: 404 });
  });
  return idp;
}

/** A provider that the tenant trusts, and the ways to sign in through it. */
export async function trusted(tenant, settings = {}) {
  const idp = await newProvider();
  const body = { issuer: idp.issuer, client_id: "app", client_secret: "client-secret", roles: ROLES, ...settings };
  const created = await ok(tenant.send("POST", "/v1/identity-providers", tenant.keys.admin, body));

  /** Goes to the provider, which will vouch for `claims`. Gives its address, and the path that it leads back to. */
  async function begin(page, claims = {}, fields = {}) {
    const { headers } = await page.post("/sign-in/provider", { tenant: tenant.id, provider: created.id, ...fields });
    const asked = onwardFrom(headers).searchParams;
    idp.answers["/token"] = async () => {
      const id_token = claims.id_token ?? (await idp.token({ nonce: asked.get("nonce"), ...claims }));
      return Response.json({ token_type: "Bearer", access_token: "access", id_token });
    };
    return { asked, back: `${asked.get("redirect_uri").split("/console")[1]}?code=c&state=${asked.get("state")}` };
  }

  async function signIn(claims?, fields?, page = browser()) {
    return { page, ...(await page.get((await begin(page, claims, fields)).back)) };
  }

  /** What a terminal would be brought, with the secret that it holds. */
  async function terminalCode(role, claims?) {
    const code_verifier = digestText(crypto.randomUUID());
    const { headers } = await signIn(claims, { role, port: "4321", challenge: digestText(code_verifier) });
    return { ...Object.fromEntries(onwardFrom(headers).searchParams), code_verifier };
  }

  const login = async (role = "host", claims = {}) =>
    ok(tenant.send("POST", "/v1/sign-ins", undefined, await terminalCode(role, claims)));
  return Object.assign(idp, { id: created.id, created, begin, signIn, terminalCode, login });
}

function onwardFrom(headers) {
  return new URL(headers.get("Refresh").replace("0; url=", ""));
}

/** A browser with no script, at an isolate of its own. */
export function browser(cookies = new Map()) {
  const app = createApp();
  async function send(method, path, fields?) {
    const headers = { cookie: [...cookies.values()].join("; "), origin: ORIGIN };
    const init = { method, headers, body: fields && new URLSearchParams(fields) };
    const response = await app.fetch(new Request(`${ORIGIN}/console${path}`, init), env, createExecutionContext());
    for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    const { status } = response;
    return { status, headers: response.headers, to: response.headers.get("location"), text: await response.text() };
  }
  return { cookies, get: (path) => send("GET", path), post: (path, fields = {}) => send("POST", path, fields) };
}
