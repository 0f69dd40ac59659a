import type { NewTenant } from "../../schemas/tenants.ts";

/** Whose data an object holds, where that must stay, and over how many shards its events are spread. None ever changes. */
export interface Home {
  readonly tenant: string;
  readonly jurisdiction?: NewTenant["jurisdiction"];
  readonly shards: number;
}

/** Copies only the fields of `Home`, out of a head or any other value that has them. */
export function homeOf({ tenant, jurisdiction, shards }: Home): Home {
  return { tenant, jurisdiction, shards };
}
