/** A tenant's servers: where each one's gateway is, and the way to the server itself. */
import type { Head, ServerRecord } from "../../../durable-objects/contract.ts";
import type { Endpoint } from "../../mcp-http/remote.ts";
import type { Service } from "../service.ts";

export const METADATA_PATH = "/.well-known/oauth-protected-resource";

export function gatewayPath(tenant: string, name: string): string {
  return `/mcp/${tenant}/${name}`;
}

export function serverIn({ servers }: Head, name: string): ServerRecord | undefined {
  return servers?.find((server) => server.name === name);
}

/** A server works at once, so one that a head lacks may have just been added. */
export async function headWith(service: Service, tenant: string, name: string): Promise<Head | undefined> {
  if (!(await service.heads.mayExist(service, tenant))) return undefined;
  const cached = (await service.heads.get(service, tenant))?.head;
  return !cached || serverIn(cached, name) ? cached : (await service.heads.fetch(service, tenant))?.head;
}

export async function endpointOf(service: Service, tenant: string, { sealed }: ServerRecord): Promise<Endpoint> {
  const { endpoints } = service.gateway;
  return endpoints.get(sealed) ?? endpoints.set(sealed, await service.keyring(tenant).secrets.unseal<Endpoint>(sealed));
}
