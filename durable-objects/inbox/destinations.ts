/** Where the service may send a request. It judges a URL by its text alone, and looks nothing up. */
import type { Env } from "../bindings.ts";

type Setting = Pick<Env, "LOOPBACK_WEBHOOKS">;

/** Two labels or more, the last starting with a letter. The URL parser has made every spelling of an IP address fail this. */
const DOMAIN_NAME = /^([a-z0-9_-]+\.)+[a-z][a-z0-9-]*$/;

/** Endings that are reserved, or that private networks use by custom. */
const INTERNAL_NAME =
  /\.(localhost|local|localdomain|internal|intranet|private|corp|home|lan|svc|cluster|consul|arpa|onion|alt|test|invalid)$/;

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** Whether a webhook may have this URL: https to a public name, or under `serve` http to loopback. */
export function isDestination(text: string, setting: Setting): boolean {
  return admits(text, setting, ({ hostname }) => DOMAIN_NAME.test(hostname) && !INTERNAL_NAME.test(hostname));
}

/** Whether a click's `response_url` is Slack's own. */
export function isSlackDestination(text: string, setting: Setting): boolean {
  return admits(text, setting, ({ host }) => host === "hooks.slack.com");
}

function admits(text: string, { LOOPBACK_WEBHOOKS }: Setting, isKnown: (url: URL) => boolean): boolean {
  if (!URL.canParse(text)) return false;
  const url = new URL(text);
  if (url.username || url.password) return false;
  if (url.protocol === "http:") return LOOPBACK_WEBHOOKS === true && LOOPBACK.test(url.hostname);
  return url.protocol === "https:" && isKnown(url);
}
