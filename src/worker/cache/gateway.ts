import { BoundedCache } from "../../lang/bounded-cache.ts";
import type { ListCache } from "../../mcp/catalog.ts";
import type { Endpoint } from "../../mcp-http/remote.ts";
import type { SessionCredential } from "../credentials/bearer.ts";

const CHARACTERS_KEPT = 2 * 1024 * 1024;
const TOOLS_KEPT = 20_000;
const ENDPOINTS_KEPT = 256;

/** What spares the gateway's warm calls some work. Whatever is lost is asked for again. */
export class GatewayCache {
  /** By audience and access token: the person's session, and until when the token need not be checked again. */
  readonly people = new BoundedCache<{ session: SessionCredential; until: number; endsAt: number }>(CHARACTERS_KEPT);
  /** By a server's sealed text. */
  readonly endpoints = new BoundedCache<Endpoint>(ENDPOINTS_KEPT);
  /** By server and revision, weighed by their tools. */
  readonly lists = new BoundedCache<ListCache>(TOOLS_KEPT);
}
