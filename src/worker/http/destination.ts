import type { Env } from "../../platform/env.ts";
import { isBarred, PRIVATE_ADDRESS } from "../../platform/outbound.ts";
import { malformed } from "./input.ts";
import { Refused } from "./problem.ts";

/** Refuses the URL at a body's `path` now, if no request to it would be sent later. */
export async function expectNotBarred(env: Env, url: string, path: string): Promise<void> {
  if (await isBarred(url, env)) throw new Refused(malformed({ path, message: `${PRIVATE_ADDRESS}.` }, "The body"));
}
