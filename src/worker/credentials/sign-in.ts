/** What stands for a key in the console: a link that works once, and the cookie of a key or of a person's sign-in. */

import { LIMITS } from "../../../schemas/limits.ts";
import type { Role } from "../../../schemas/tenants.ts";
import { randomHex } from "../../platform/random.ts";
import type { Service } from "../service.ts";
import { checkMac, type KeyCredential, withMac } from "./bearer.ts";

/** A host's or a relay's key belongs to a program, and has no page. */
export const CONSOLE_ROLES = ["approver", "auditor", "admin"] as const satisfies Role[];

const KINDS = {
  link: { prefix: "cs1l", seconds: LIMITS.sign_in_link_seconds },
  cookie: { prefix: "cs1c", seconds: LIMITS.sign_in_seconds },
};
type Kind = keyof typeof KINDS;

interface SignIn {
  readonly key: KeyCredential;
  readonly expiresAt: number;
  readonly nonce: string;
}

const FORM = /^cs1[lc]\.([a-z0-9_-]{1,63})\.(((?:key|sin)_\w{20})-(\d{1,15})-(\d{1,15})-(\w{24}))\.[\w-]{43}$/;

export function mintSignIn(service: Service, kind: Kind, credential: KeyCredential) {
  const { tenant, id, revision } = credential;
  const issuer = service.issuer(tenant).inExchangeFor(credential);
  const { prefix, seconds } = KINDS[kind];
  const expiresAt = Date.now() + seconds * 1000;
  return {
    text: withMac(issuer, prefix, `${id}-${revision}-${expiresAt}-${randomHex(24)}`),
    expiresAt,
  };
}

/** What a link or a cookie says, if this service made it and it has not expired. Neither works as a bearer credential. */
export function readSignIn(service: Service, kind: Kind, text = ""): SignIn | undefined {
  const [, tenant, payload = "", id = "", revision, expiresAt, nonce = ""] = FORM.exec(text) ?? [];
  const issued = tenant && checkMac(service.issuer(tenant), KINDS[kind].prefix, payload, text);
  if (!issued) return undefined;
  const key = { kind: "key", tenant, id, revision: Number(revision), ...issued } as const;
  return Date.now() < Number(expiresAt) ? { key, expiresAt: Number(expiresAt), nonce } : undefined;
}
