/** A short-lived value that the service leaves with a browser, and takes back only unaltered. It is not secret from it. */
import { encode as base64url, decode as fromBase64url } from "jose/base64url";
import type { Service } from "../service.ts";
import { checkMac, withMac } from "./bearer.ts";
import type { Issuer } from "./keyring.ts";

/** A sign-in that is under way, the code for a terminal, or an MCP session's id. None works as a bearer credential. */
type Kind = "cs1f" | "cs1t" | "cs1m";

const FORM = /^cs1\w\.([a-z0-9_-]{1,63})\.([\w-]+)\.[\w-]{43}$/;

export function mintNote(issuer: Issuer, kind: Kind, value: object, seconds: number): string {
  return withMac(issuer, kind, base64url(JSON.stringify({ ...value, expiresAt: Date.now() + seconds * 1000 })));
}

export function readNote<Value>(service: Service, kind: Kind, text = "") {
  const [, tenant, payload = ""] = FORM.exec(text) ?? [];
  const issued = tenant && checkMac(service.issuer(tenant), kind, payload, text);
  if (!issued) return undefined;
  const note: Value & { expiresAt: number } = JSON.parse(new TextDecoder().decode(fromBase64url(payload)));
  return Date.now() < note.expiresAt ? { ...note, tenant, ...issued } : undefined;
}
