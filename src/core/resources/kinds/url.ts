import { covers, escapeStars, fits, isLiteral, toGlob, WILD } from "../../../lang/glob.ts";
import { type ResourceKind, readOne } from "../kind.ts";

/** Parsers disagree on where the host ends if there is userinfo, a backslash or a control character. */
const PLAIN_URL = /^[a-z][a-z0-9+.-]*:\/\/[^\s/?#@\\]*(\/[^?#\\]*)?([?#].*)?$/i;
const HOST = /^([\w-]+(\.[\w-]+)*|\[[\da-f:]+\])$/;
const PARTS = /^([^:/]+):\/\/(\[[^\]]*\]|[^:/?#]*)(?::([^/?#]*))?([^?#]*)/;

/** The WHATWG form, with no dot after the host and with each character of the path spelled in one way. */
export function readUrl(text: string): string | undefined {
  const url = /\p{Cc}/u.test(text) || !PLAIN_URL.test(text) ? undefined : parse(text);
  if (!url) return undefined;
  const host = url.hostname.toLowerCase().replace(/\.$/, "");
  const hostIsPlain = url.protocol === "file:" && host === "" ? true : HOST.test(host) && !/^[^:]*:\/\/\//.test(text);
  const path = url.pathname.replace(/%[\da-f]{2}/gi, (code) => {
    const character = decode(code);
    return /[\w.~-]/.test(character) ? character : code.toUpperCase();
  });
  const climbs = looseSegments(decode(path)).some((segment) => segment === "." || segment === "..");
  if (!hostIsPlain || climbs || /%(00|(?![\da-f]{2}))/i.test(url.pathname)) return undefined;
  return `${url.protocol}//${host}${url.port && `:${url.port}`}${path || "/"}${url.search}${url.hash}`;
}

/** Not `URL.canParse`: once optimised, Node 20's refuses hosts with Latin-1 letters, so its answer varies. */
function parse(text: string): URL | undefined {
  try {
    return new URL(text);
  } catch {
    return undefined;
  }
}

function decode(text: string): string {
  return text.replace(/%([\da-f]{2})/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
}

/** The path as a lenient server reads it: decoded before it is split, without `;parameters` or empty segments. */
function looseSegments(path: string): string[] {
  return decode(path)
    .split(/[/\\]/)
    .map((segment) => segment.replace(/;.*/s, ""))
    .filter((segment) => segment !== "");
}

/** A pattern as a canonical URL with wildcards. Stand-ins take the wildcards' places while the URL is parsed. */
function readPattern(pattern: string): string | undefined {
  const whole = /^\*\*?$/.test(pattern) ? "*://*:*" : pattern;
  const [matched, scheme = "", host = "", port, path] = PARTS.exec(whole) ?? [];
  if (matched !== whole) return undefined;

  const anyHost = host === "*" || host.startsWith("*.");
  const plainPort = port === undefined || port === "*" ? "" : `:${port}`;
  // A canonical URL leaves out its scheme's own port, so a port means nothing certain without a scheme.
  if (scheme === "*" && plainPort) return undefined;
  const plainScheme = scheme === "*" ? "https" : scheme;
  const url = readUrl(`${plainScheme}://${anyHost ? `x${host.slice(1)}` : host}${plainPort}${path || "/**"}`);
  if (url === undefined) return undefined;

  const read = splitUrl(url);
  const [readScheme, readHost = "", readPort] = read.origin;
  const origin = `${scheme === "*" ? WILD : readScheme}://${anyHost ? WILD + readHost.slice(1) : readHost}`;
  return `${origin}:${port === "*" ? WILD : readPort}${toGlob(read.path)}`;
}

export function splitUrl(url: string) {
  const [, scheme = "", host = "", port = "", path = ""] = PARTS.exec(url) ?? [];
  return { origin: [scheme, host, port], path, segments: path.split("/"), loose: looseSegments(path) };
}

function hostAndNames(url: string): string[] {
  const { origin, loose } = splitUrl(url);
  return [origin[1] ?? "", ...loose];
}

function withoutQuery(url: string): string {
  return url.replace(/[?#].*/, "");
}

/** Patterns name a scheme, a host, a port and a path. The query and the fragment are not matched. */
export const urls: ResourceKind = {
  ownLength: "url_length",
  read: readOne(readUrl),
  redact: ({ value }) => withoutQuery(value),
  syntaxFault(pattern) {
    if (/[?#]/.test(pattern)) return "must not have a query or a fragment, which are not matched";
    if (readPattern(pattern) !== undefined) return undefined;
    return "must be a URL such as https://api.example.com/v1/** or https://*.example.com";
  },
  compile(patterns, manner) {
    const compiled = patterns.flatMap((pattern) => readPattern(pattern) ?? []).map(splitUrl);
    return () =>
      ({ value }) => {
        const url = splitUrl(value);
        return compiled.some(({ origin, segments, loose }) => {
          if (!origin.every((glob, at) => fits(glob, url.origin[at] ?? ""))) return false;
          const ways = [covers(segments, url.segments), covers(loose, url.loose)];
          return manner === "strict" ? !ways.includes(false) : ways.includes(true);
        });
      };
  },
  partsOfPattern: (pattern) => hostAndNames(readPattern(pattern) ?? "").filter(isLiteral),
  partsOf: ({ value }) => hostAndNames(value),
  extent(pattern) {
    const value = readPattern(pattern);
    return value === undefined ? undefined : { value };
  },
  exactPattern: ({ value }) => escapeStars(withoutQuery(value)),
  similarPattern({ value }) {
    const { protocol, host } = new URL(value);
    return host ? escapeStars(`${protocol}//${host}`) : undefined;
  },
};
