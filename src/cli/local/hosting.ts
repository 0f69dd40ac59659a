/** Where `serve` listens, and what changes once it serves other machines. */
import { lookup } from "node:dns/promises";
import { readFileSync } from "node:fs";
import { BlockList, isIPv6 } from "node:net";
import { rootCertificates } from "node:tls";
import type { WorkerOptions } from "miniflare";
import { Cidr, Ip } from "../../lang/cel/network.ts";
import { isLoopback } from "../../lang/loopback.ts";
import { Failure, type OptionValues, reasonOf, textOptions, WrongUse } from "../command.ts";
import { LOOPBACK } from "./runtime.ts";

export const HOSTING_OPTIONS = {
  ...textOptions("host", "public-url"),
  "allow-private": { type: "string", multiple: true },
} as const;

export interface Hosting {
  /** The IP address to listen on. */
  readonly host: string;
  /** Present if it serves other machines. */
  readonly site?: Site;
}

export interface Site {
  readonly origin: string;
  /** Empty, or like `/countersign`. The service answers under it on its own port too, so a proxy rewrites nothing. */
  readonly path: string;
  /** The private addresses that webhooks, providers and servers may have. */
  readonly ranges: string[];
}

/** @throws WrongUse for a faulty option, or one that makes no sense without another. */
export function readHosting(values: OptionValues<typeof HOSTING_OPTIONS>): Hosting {
  const { host: named = LOOPBACK, "public-url": url, "allow-private": ranges = [] } = values;
  const host = Ip.read(named === "localhost" ? LOOPBACK : named.replace(/^\[(.*)\]$/, "$1"))?.toString();
  if (!host) throw new WrongUse("--host must be an IP address of this machine, or 0.0.0.0 or :: for all of them.");
  if (url !== undefined) return { host, site: { ...readPublicUrl(url), ranges: ranges.map(readRange) } };

  if (!isLoopback(isIPv6(host) ? `[${host}]` : host))
    throw new WrongUse(
      `--host ${host} serves other machines, so give --public-url too: the URL at which they reach it.`,
    );
  if (ranges.length > 0) throw new WrongUse("--allow-private needs --public-url.");
  return { host };
}

function readPublicUrl(text: string): Pick<Site, "origin" | "path"> {
  const url = /^https?:\/\/[^/][^?#]*$/i.test(text) && URL.parse(text);
  if (!url || url.username || url.password)
    throw new WrongUse("--public-url must be like https://countersign.example.com, with no user, query or fragment.");
  if (["0.0.0.0", "[::]"].includes(url.hostname) || url.port === "0")
    throw new WrongUse("--public-url must be what a browser opens, and not an address to listen on.");
  const path = url.pathname.replace(/\/+$/, "");
  if (!/^(\/[\w.~-]+)*$/.test(path))
    throw new WrongUse("The path of --public-url may hold only letters, digits and . _ ~ - between its slashes.");
  return { origin: url.origin, path };
}

function readRange(text: string): string {
  const range = Cidr.read(text) ?? Cidr.read(`${text}/${isIPv6(text) ? 128 : 32}`);
  if (!range)
    throw new WrongUse(`--allow-private must be an IP address or a range such as 10.1.0.0/16, not "${text}".`);
  // 10.1.2.3/8 is more likely a slip than a wish for all of 10.0.0.0/8.
  if (`${range}` !== `${range.masked()}`)
    throw new WrongUse(
      `--allow-private ${text} could mean ${range.ip} or all of ${range.masked()}. Give one of those.`,
    );
  return `${range}`;
}

/** What to tell an operator whose public URL is plain http across a network. */
export function cleartextWarning({ origin }: Site): string | undefined {
  const { protocol, hostname } = new URL(origin);
  if (protocol === "https:" || isLoopback(hostname)) return undefined;
  return `Warning: ${origin} is not https. Keys and cookies cross the network in the clear, and browsers will not sign approvals.`;
}

/** What makes the Worker that is built as `worker.js` fit to serve other machines. */
export function siteOptions({ origin, path, ranges }: Site) {
  // Miniflare's sockets also take RPC, which reaches every method of the default export. So that has only `fetch`.
  const entry = `import { createApp } from "./worker.js";
export * from "./worker.js";
export default { fetch: createApp({ basePath: ${JSON.stringify(path)} }).fetch };`;
  const tlsOptions = { trustBrowserCas: true, trustedCertificates: extraCertificates() };
  const allowed = blockListOf(ranges);
  return {
    modules: [{ type: "ESModule", path: "entry.js", contents: entry }],
    bindings: { PUBLIC_ORIGIN: origin, PRIVATE_RANGES: ranges },
    // workerd checks each address against this list as it connects, so no answer of DNS gets round it.
    outboundService: { network: { allow: ["public", ...ranges], tlsOptions } },
    serviceBindings: {
      COLLECTOR: { network: { allow: ["public", "private", "240.0.0.0/4"], tlsOptions } },
      IS_PRIVATE: async (request: { text(): Promise<string> }) =>
        Response.json(await isPrivate(await request.text(), allowed)),
    },
  } satisfies Partial<WorkerOptions>;
}

/** The certificates that Miniflare adds for its own network service, which has no allow list to set. */
function extraCertificates(): string[] {
  const { NODE_EXTRA_CA_CERTS: file } = process.env;
  const builtIn = process.platform === "win32" ? rootCertificates : [];
  try {
    const pem = file ? readFileSync(file, "utf8") : "";
    return [...builtIn, ...(pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [])];
  } catch (error) {
    throw new Failure("unreadable", `NODE_EXTRA_CA_CERTS cannot be read: ${reasonOf(error)}`);
  }
}

/** What workerd calls local and private. */
const PRIVATE = [
  ...["127.0.0.0/8", "0.0.0.0/32", "::1/128", "::/128"],
  ...["10.0.0.0/8", "100.64.0.0/10", "169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7", "fe80::/10"],
];

/** Whether a host has addresses, and all are private and not allowed. workerd's own refusal does not say why. */
async function isPrivate(host: string, allowed: BlockList): Promise<boolean> {
  const addresses = await lookup(host, { all: true }).catch(() => []);
  const barred = blockListOf(PRIVATE);
  return (
    addresses.length > 0 &&
    addresses.every(({ address, family }) => {
      const type = family === 6 ? "ipv6" : "ipv4";
      return barred.check(address, type) && !allowed.check(address, type);
    })
  );
}

function blockListOf(ranges: readonly string[]): BlockList {
  const list = new BlockList();
  for (const { ip, prefixLength } of ranges.map(Cidr.parse)) list.addSubnet(`${ip}`, prefixLength, `ipv${ip.family}`);
  return list;
}
