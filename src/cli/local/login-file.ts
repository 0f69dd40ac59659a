/** What `countersign login` leaves on disk. An agent can read it, so it holds nothing that could approve. */
import { mkdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { readRecord, stateFolder, writePrivate } from "./data-folder.ts";

/** A tenant of a service. */
export interface Company {
  readonly url: string;
  readonly tenant: string;
}

export interface Login extends Company {
  readonly subject: string;
  /** It opens sessions and makes calls as `subject`, and can be exchanged for nothing. */
  readonly credential: string;
  readonly expires_at: string;
}

export function loginFile(): string {
  return join(stateFolder("countersign-login"), "credentials.json");
}

export function readLogin(): Login | undefined {
  const fields = ["url", "tenant", "subject", "credential", "expires_at"] as const;
  return readRecord<Login>(loginFile(), [...fields], "Delete it, and run `countersign login`.");
}

export function writeLogin(login: Login): void {
  mkdirSync(dirname(loginFile()), { recursive: true, mode: 0o700 });
  writePrivate(loginFile(), login);
}

export function removeLogin(): void {
  rmSync(loginFile(), { force: true });
}
