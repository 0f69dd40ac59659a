/** Signs a person in through their browser, which brings a code to a port of this process (RFC 8252). */
import { spawn } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { LIMITS } from "../../schemas/limits.ts";
import type { CollectedSignIn, PersonRole } from "../../schemas/people.ts";
import { withQuery } from "../client/administration.ts";
import { Connection } from "../client/connection.ts";
import { Failure, failedWith, reasonOf, WrongUse } from "./command.ts";
import type { Company } from "./local/login-file.ts";
import { printError } from "./terminal.ts";

interface BrowserOptions {
  /** Any free one, if absent. */
  readonly port?: number | undefined;
  readonly opensBrowser?: boolean;
}

export async function signInByBrowser(
  { url, tenant }: Company,
  role: PersonRole,
  { port = 0, opensBrowser = true }: BrowserOptions = {},
): Promise<CollectedSignIn> {
  // The route takes no credential, and the client will not go without one.
  const service = new Connection({ url, retries: 0 }, "none");
  await service.send("GET", `/v1/tenants/${encodeURIComponent(tenant)}/jwks.json`);

  const verifier = randomBytes(32).toString("base64url");
  const challenge = createHash("sha256").update(verifier).digest("base64url");
  const server = await listen(port);
  try {
    const asked = { tenant, role, port: (server.address() as AddressInfo).port, challenge };
    const link = withQuery(`${url}/console/sign-in/terminal`, asked);
    printError(`To sign in to ${tenant} with the role ${role}, open this in a browser on this computer:`, link);
    if (opensBrowser) openBrowser(link);

    const { query, response } = await arrival(server, challenge);
    try {
      const code = query.get("code");
      if (code === null) throw new Failure("sign_in_failed", query.get("error") ?? "The browser brought no code.");
      const signIn = await service.send<CollectedSignIn>("POST", "/v1/sign-ins", {
        body: { code, code_verifier: verifier },
        expect: ({ credential, subject }) => typeof credential === "string" && typeof subject === "string",
      });
      await reply(
        response,
        200,
        `You are signed in as ${signIn.subject}. Close this page, and go back to your terminal.`,
      );
      return signIn;
    } catch (error) {
      await reply(response, 403, `You are not signed in. ${reasonOf(error)}`);
      throw error;
    }
  } finally {
    server.close().closeAllConnections();
  }
}

async function listen(port: number): Promise<Server> {
  const server = createServer().listen(port, "127.0.0.1");
  await once(server, "listening").catch((error: unknown) => {
    throw failedWith(error, "EADDRINUSE", "EACCES") ? new WrongUse(`Port ${port} is not free.`) : error;
  });
  return server;
}

/** The browser's request. Any page can send one to a port, but none knows the path. */
function arrival(server: Server, path: string): Promise<{ query: URLSearchParams; response: ServerResponse }> {
  return new Promise((resolve, reject) => {
    const late = new Failure("timeout", `Nobody signed in within ${LIMITS.sign_in_flow_seconds / 60} minutes.`);
    setTimeout(() => reject(late), LIMITS.sign_in_flow_seconds * 1000).unref();
    server.on("request", ({ url = "" }, response) => {
      const asked = URL.parse(url, "http://127.0.0.1");
      if (asked?.pathname === `/${path}`) resolve({ query: asked.searchParams, response });
      else void reply(response, 404, "Not found.");
    });
  });
}

/** Plain text, since it repeats what others wrote. */
function reply(response: ServerResponse, status: number, text: string): Promise<void> {
  const headers = { "Content-Type": "text/plain; charset=utf-8", "X-Content-Type-Options": "nosniff" };
  return new Promise((resolve) => {
    if (response.destroyed) return resolve();
    response
      .once("close", resolve)
      .writeHead(status, { ...headers, "Cache-Control": "no-store" })
      .end(`${text}\n`);
  });
}

const OPENERS: Partial<Record<NodeJS.Platform, string[]>> = {
  darwin: ["open"],
  win32: ["rundll32", "url.dll,FileProtocolHandler"],
};

/** The link has been printed, so a browser that will not start is no failure. A script or an agent starts none. */
function openBrowser(link: string): void {
  const { BROWSER: chosen } = process.env;
  if (!chosen && !process.stderr.isTTY) return;
  const [command = "xdg-open", ...args] = chosen ? [chosen] : (OPENERS[process.platform] ?? []);
  spawn(command, [...args, link], { stdio: "ignore", detached: true })
    .on("error", () => {})
    .unref();
}
