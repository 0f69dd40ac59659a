/** What a browser brings to a terminal's port. It is exchanged for the credential, once, by whoever began the sign-in. */
import { LIMITS } from "../../../schemas/limits.ts";
import { digestText } from "../../core/digest.ts";
import type { Service } from "../service.ts";
import type { KeyCredential } from "./bearer.ts";
import { mintNote, readNote } from "./note.ts";

interface TerminalCode extends Pick<KeyCredential, "id" | "revision"> {
  /** The SHA-256 of a secret that only the terminal has, as in PKCE. */
  readonly challenge: string;
}

export function mintTerminalCode(service: Service, tenant: string, code: TerminalCode): string {
  return mintNote(service.issuer(tenant), "cs1t", code, LIMITS.terminal_code_seconds);
}

export function readTerminalCode(service: Service, text: string, verifier: string) {
  const code = readNote<TerminalCode>(service, "cs1t", text);
  return code?.challenge === digestText(verifier) ? code : undefined;
}
