/** A legacy client's connection. All that the gateway knows of it is in its `Mcp-Session-Id`, under a MAC. */
import { LIMITS } from "../../../schemas/limits.ts";
import { mintNote, readNote } from "../credentials/note.ts";
import type { Service } from "../service.ts";
import type { Access } from "./access.ts";

export interface Connection {
  /** Tells this connection from the owner's others, whose requests may have the same ids. */
  readonly nonce: string;
  /** The server's own id for it, if the server keeps sessions. */
  readonly upstream?: string | undefined;
  readonly opensUrls: boolean;
  /** The release that was active when it began. */
  readonly release: number;
}

/** One credential at the server serves everyone, so nobody may name another's session there. */
function bindingOf({ owner, name }: Access): string {
  return `${owner}/${name}`;
}

export function mintConnection(service: Service, access: Access, fields: Omit<Connection, "nonce">): string {
  const connection = { ...fields, nonce: service.random(16), boundTo: bindingOf(access) };
  return mintNote(service.issuer(access.tenant), "cs1m", connection, LIMITS.session_seconds);
}

export function readConnection(service: Service, access: Access, text: string): Connection | undefined {
  const read = readNote<Connection & { boundTo: string }>(service, "cs1m", text);
  return read?.tenant === access.tenant && read.boundTo === bindingOf(access) ? read : undefined;
}
