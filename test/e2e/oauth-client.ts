/** The official SDK's client with its OAuth support, and a provider that is set up for such clients. */
import { once } from "node:events";
import { createServer } from "node:http";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import { interactionPolicy } from "oidc-provider";
import { expect, onTestFinished } from "vitest";
import { signInWithoutBrowser, startIdentityProvider } from "../identity-provider.ts";
import { using } from "./mcp-harness.ts";

/** Clients register themselves, and get a JWT that has the person's groups and is for the URL that they name. */
export async function startProviderForMcp(people: Record<string, string[]>) {
  // As at a company, nobody is asked to consent.
  const policy = interactionPolicy.base();
  policy.get("consent").checks.remove("native_client_prompt");
  const idp = await startIdentityProvider(people, {
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo: (_, audience) => ({ audience, scope: "", accessTokenFormat: "jwt" }),
      },
    },
    extraTokenClaims: (_, { accountId }) => ({ groups: people[accountId] }),
    interactions: { policy },
  });
  onTestFinished(() => idp.stop());
  return idp;
}

/** A `fetch` that notes every header and every byte that it receives. */
function noting(received: string[]): typeof fetch {
  return async (...request) => {
    const response = await fetch(...request);
    const at = received.push(JSON.stringify([...response.headers])) - 1;
    const note = new TransformStream({
      transform(chunk, stream) {
        received[at] += Buffer.from(chunk).toString("latin1");
        stream.enqueue(chunk);
      },
    });
    return new Response(response.body?.pipeThrough(note), response);
  };
}

/** Where the provider sends the browser back to. Its page is the query that it got. */
async function startCallback(): Promise<string> {
  const server = createServer((request, response) => response.end(request.url.split("?")[1]));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/callback`;
}

/** Connects a new client that knows only the URL. Its person signs in wherever it sends them. */
export async function signIn(url: string, person: string, revision: string) {
  const redirectUrl = await startCallback();
  const kept = {};
  const authProvider = {
    redirectUrl,
    clientMetadata: { client_name: "test", redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
    clientInformation: () => kept.client,
    saveClientInformation: (client) => void Object.assign(kept, { client }),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => void Object.assign(kept, { tokens }),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => void Object.assign(kept, { verifier }),
    discoveryState: () => kept.discovered,
    saveDiscoveryState: (discovered) => void Object.assign(kept, { discovered }),
    redirectToAuthorization: (link) => void Object.assign(kept, { link }),
  };

  const received: string[] = [];
  const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider, fetch: noting(received) });
  const versionNegotiation = { mode: revision === "current" ? "auto" : "legacy" };
  const client = new Client({ name: "test", version: "1.0.0" }, { versionNegotiation });
  onTestFinished(() => client.close());

  const refused = newTransport();
  await expect(client.connect(refused)).rejects.toThrow(UnauthorizedError);
  await refused.finishAuth(new URLSearchParams(await signInWithoutBrowser(kept.link, person)));
  await client.connect(newTransport());
  return { ...using(client), token: kept.tokens.access_token, received };
}
