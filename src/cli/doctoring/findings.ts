/** What is wrong with a service, as told from the errors that any request can meet. */
import { CountersignError, Refused } from "../../client/index.ts";
import { reasonOf } from "../command.ts";

/** A misconfiguration. Without a cure of its own, it has that of the check which found it. */
export class Finding extends Error {
  readonly cure: string | undefined;
  readonly isWarning: boolean;

  constructor(message: string, cure?: string, { isWarning = false } = {}) {
    super(message);
    this.cure = cure;
    this.isWarning = isWarning;
  }
}

export function bindingCure(binding: string): string {
  return `Declare the binding ${binding} as the package's wrangler.toml does, and deploy again. If it is there, read the Worker's log.`;
}

export const OLD_SECRET_CURE =
  "Set exactly the old secret as PREVIOUS_MASTER_SECRET, and run `countersign secret move`. See docs/operating.md.";

const TIMEOUT_MS = 60_000;

/** As `fetch`, with an end, and no redirect followed. */
export function fetchDirectly(url: string, init: RequestInit = {}): Promise<Response> {
  return fetch(url, { redirect: "manual", signal: AbortSignal.timeout(TIMEOUT_MS), ...init });
}

/** Sends a request to the API. @throws Finding if something in front of the service turns it away. */
export async function fetchApi(url: string, init?: RequestInit): Promise<Response> {
  const response = await fetchDirectly(url, init);
  const { status, headers } = response;
  const target = status >= 300 && status < 400 && URL.parse(headers.get("location") ?? "", url);
  if (target) {
    throw new Finding(
      `The request is redirected to ${target.origin}${target.pathname}, and clients follow no redirect.`,
      "Use the service's final address. If that is a sign-in page, exempt the service from it.",
    );
  }
  const isRefusedByAnother = [401, 403, 429].includes(status) && !headers.get("content-type")?.includes("problem+json");
  if (isRefusedByAnother || headers.has("cf-mitigated")) {
    throw new Finding(
      `A firewall answers with a challenge or a block page (HTTP ${status}), which no program can pass.`,
      "Exempt this host from bot checks, challenges and sign-in pages. On Cloudflare, add a WAF rule that skips them, and turn Bot Fight Mode off.",
    );
  }
  return response;
}

/** Words an error. Some have the same cure whichever check meets them. */
export function diagnose(error: unknown): Finding {
  if (error instanceof Finding) return error;
  if (error instanceof Refused) return new Finding(error.message, cureOf(error));
  if (error instanceof CountersignError && error.code !== "unreachable") return new Finding(error.message);
  // The client and `fetch` each wrap what went wrong.
  if (error instanceof Error && error.cause) return diagnose(error.cause);

  const code = String(Object(error).code);
  if (code === "ECONNREFUSED")
    return new Finding("Nothing listens at this address.", "Start the service, or correct the host and the port.");
  if (code === "ENOTFOUND" || code === "EAI_AGAIN")
    return new Finding("The host's name does not resolve.", "Correct the address, or add its DNS record.");
  if (/CERT|UNABLE_TO_VERIFY/.test(code)) {
    return new Finding(
      `The TLS certificate is not trusted (${code}).`,
      "Serve a current certificate for this name, with its whole chain. For your own authority, name its certificate in NODE_EXTRA_CA_CERTS.",
    );
  }
  if (code.startsWith("ERR_SSL"))
    return new Finding(`The TLS handshake failed (${code}).`, "Use the port on which the proxy speaks TLS.");
  return new Finding(`The request failed: ${reasonOf(error) || code}.`);
}

function cureOf({ code, message }: Refused): string | undefined {
  // Whoever took the advice below for this would replace the secret once more.
  if (code === "not_configured" && message.includes("PREVIOUS_MASTER_SECRET")) return OLD_SECRET_CURE;
  if (code === "not_configured") return "Make each secret with `openssl rand -base64 32`, and set it on the Worker.";
  if (message.startsWith("Send a credential"))
    return "The key was sent, and did not arrive. Have the proxy pass the Authorization header on.";
  const part = /^The (tenant|ledger|inbox|audit log) did not answer/.exec(message)?.[1];
  return part && bindingCure(part.toUpperCase().replace(" ", "_"));
}
