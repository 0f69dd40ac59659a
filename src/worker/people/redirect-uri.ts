import type { ProviderRecord } from "../../../durable-objects/contract.ts";
import type { Platform } from "../service.ts";

export const CALLBACK = "/sign-in/callback/";

/**
 * Each provider has its own redirect URI. With one for all, a tenant's provider could send a browser on to another
 * tenant's, and be handed the code that came back: the mix-up attack of RFC 9700. It holds no id, so it can be
 * registered beforehand.
 */
export function redirectUri({ baseUrl }: Platform, tenant: string, { prefix }: ProviderRecord): string {
  return `${baseUrl()}/console${CALLBACK}${tenant}${prefix ? `/${prefix.slice(0, -1)}` : ""}`;
}
