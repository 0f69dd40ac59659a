import * as v from "valibot";
import { TenantID } from "../../../schemas/ids.ts";
import { signInByBrowser } from "../browser-sign-in.ts";
import { readArgs, textOptions, WrongUse } from "../command.ts";
import { DataFolder } from "../local/data-folder.ts";
import { type Company, readLogin, writeLogin } from "../local/login-file.ts";
import { readOptions } from "../options.ts";
import { endLogin, expectAddress, SERVICE_OPTIONS, signingIn } from "../service.ts";
import { printError, printResult } from "../terminal.ts";

export const help = `Usage: countersign login [--url URL --tenant TENANT] [--port PORT] [--no-browser]

Signs you in through your company's identity provider, in a browser. \`hook\` and \`mcp\` then act as you, with no key.
What it keeps on disk cannot approve. So \`approvals\`, and the admin's commands, each ask in the browser again.

  --url URL        The service (default: COUNTERSIGN_URL, the last login's, or the local one)
  --tenant TENANT  Your company's tenant there (default: COUNTERSIGN_TENANT, or likewise)
  --data DIR       The local service's folder, if it has its own
  --port PORT      Where the browser comes back to, on 127.0.0.1. Over SSH, forward it (default: a free one)
  --no-browser     Only print the link
  --json           Print JSON`;

const OPTIONS = {
  ...SERVICE_OPTIONS,
  ...textOptions("url", "tenant", "port"),
  "no-browser": { type: "boolean" },
} as const;

export async function run(args: string[]): Promise<void> {
  const { values } = readArgs(args, OPTIONS);
  const port = Number(values.port ?? 0);
  if (values.port !== undefined && !(Number.isInteger(port) && port >= 1024 && port < 2 ** 16))
    throw new WrongUse("--port must be a number from 1024 to 65535.");
  const earlier = readLogin();
  const known = (values.data === undefined && earlier) || localCompany(values.data);
  const company = companyOf(values, known);

  const options = { port, opensBrowser: !values["no-browser"] };
  const { credential, ...signIn } = await signingIn(company, signInByBrowser(company, "host", options));
  const { subject, expires_at } = signIn;
  writeLogin({ ...company, subject, credential, expires_at });
  if (earlier)
    await endLogin(earlier).catch(() => printError("The earlier login could not be ended, and will expire."));

  if (process.env.COUNTERSIGN_KEY?.trim()) printError("Warning: COUNTERSIGN_KEY is set, and is used in its place.");
  printResult(values, { ...company, ...signIn }, [
    `Signed in to ${company.tenant} as ${subject}, until ${expires_at}.`,
  ]);
}

/** A browser signs in only at the public URL, if there is one. */
function localCompany(data: string | undefined): Company | undefined {
  const local = new DataFolder(data).readCredentials();
  return local && { url: local.public_url ?? local.url, tenant: local.tenant };
}

function companyOf(given: Partial<Company>, known: Company | undefined): Company {
  const named = given.url ?? (process.env.COUNTERSIGN_URL?.trim() || known?.url);
  if (named === undefined) throw new WrongUse("Name the service with --url, and your company's tenant with --tenant.");
  const url = expectAddress(named, given.url === undefined ? "COUNTERSIGN_URL" : "--url");
  const tenant =
    given.tenant ?? (process.env.COUNTERSIGN_TENANT?.trim() || (url === known?.url ? known.tenant : undefined));
  return { url, ...readOptions(v.object({ tenant: TenantID }), { tenant: ["--tenant", tenant] }) };
}
