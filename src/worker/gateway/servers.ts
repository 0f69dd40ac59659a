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

/** A head this young is not fetched again for a name that it lacks, since anyone may ask for any. */
const YOUNG_MS = 1000;

/** A new server must work within a second, so a head that lacks the name is fetched again. */
export async function headWith(service: Service, tenant: string, name: string): Promise<Head | undefined> {
  const lease = (await service.heads.mayExist(service, tenant)) ? await service.heads.get(service, tenant) : undefined;
  if (!lease) return undefined;
  const isYoung = Date.now() < lease.endsAt - lease.head.leaseMs + YOUNG_MS;
  return isYoung || serverIn(lease.head, name) ? lease.head : (await service.heads.fetch(service, tenant))?.head;
}

export async function endpointOf(service: Service, tenant: string, { sealed }: ServerRecord): Promise<Endpoint> {
  const { endpoints } = service.gateway;
  return endpoints.get(sealed) ?? endpoints.set(sealed, await service.issuer(tenant).secrets.unseal<Endpoint>(sealed));
}
