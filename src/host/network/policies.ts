/** Policies about requests. They read a parsed URL, so `https://example.com.evil.test` is not within `example.com`. */
import { compileScope } from "../../core/resources/match.ts";
import { abstain, allow, expectPatterns, type Policy } from "../policy.ts";
import { canonicalUrl, type NetworkFetch } from "./facade.ts";

export interface UrlPolicyOptions {
  /** GET and HEAD, if absent. */
  methods?: readonly string[] | undefined;
}

/** Allows one URL, with exactly its query. */
export function exactUrl(url: string, options?: UrlPolicyOptions): Policy<NetworkFetch> {
  const canonical = canonicalUrl(url);
  if (!canonical) throw new TypeError(`${JSON.stringify(url)} is not a plain http or https URL.`);
  // The predicate goes to a log, and a query may be a secret.
  return allowing(
    "exact-url",
    `url is ${canonical.replace(/\?.*/s, "?…")}`,
    options,
    ({ value }) => value === canonical,
  );
}

/** Allows https, on its own port, to a domain and to every name below it. */
export function domainUrls(domain: string, options?: UrlPolicyOptions): Policy<NetworkFetch> {
  if (!/^[^\s/:*@]+$/.test(domain))
    throw new TypeError(`${JSON.stringify(domain)} is not a domain, such as example.com.`);
  return { ...urlsMatching([`https://${domain}`, `https://*.${domain}`], options), name: "domain-urls" };
}

/** Allows the URLs that match any of a scope's patterns, such as `http://127.0.0.1:8080/v1/**`. */
export function urlsMatching(patterns: readonly string[], options?: UrlPolicyOptions): Policy<NetworkFetch> {
  expectPatterns("url", patterns);
  const covers = compileScope({ url: [...patterns] }, undefined);
  return allowing("urls-matching", `url matches ${patterns.join(" or ")}`, options, covers);
}

function allowing(
  name: string,
  about: string,
  { methods = ["GET", "HEAD"] }: UrlPolicyOptions = {},
  covers: (resource: NetworkFetch["resource"]) => boolean,
): Policy<NetworkFetch> {
  const allowed = methods.map((method) => method.toUpperCase());
  const predicate = `${about}, and method is ${allowed.join(" or ")}`;
  const [yes, no] = [allow("The policy covers this request.", predicate), abstain("It is another request.", predicate)];
  return {
    name,
    actions: ["network.fetch"],
    evaluate: ({ method, resource }) => (allowed.includes(method) && covers(resource) ? yes : no),
  };
}
