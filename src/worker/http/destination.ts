import type { Env } from "../../platform/env.ts";
import { isBarred, isDestination, PRIVATE_ADDRESS } from "../../platform/outbound.ts";
import { malformed } from "./input.ts";
import { Refused } from "./problem.ts";

/** Refuses the URL at a body's `path` now, if no request to it would be sent later. */
export async function expectNotBarred(env: Env, url: string, path: string): Promise<void> {
  if (await isBarred(url, env)) throw new Refused(malformed({ path, message: `${PRIVATE_ADDRESS}.` }, "The body"));
}

const NOT_PUBLIC = {
  path: "/url",
  message: "must be an https URL with a public domain name, and no user or password.",
};

/** Refuses the `url` of a new webhook or server, if the service may not send to it. */
export async function expectDestination(env: Env, url: string): Promise<void> {
  await expectNotBarred(env, url, "/url");
  if (!isDestination(url, env)) throw new Refused(malformed(NOT_PUBLIC, "The body"));
}
