/** `#service` in workerd: the real Worker and objects, in the test's own isolate. */
import { createExecutionContext } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { createApp } from "../../src/worker/app.ts";

const app = createApp();

export const url = "https://countersign.test";
export const rootKey = env.ROOT_KEY;
export const send = async (address, init) => app.fetch(new Request(address, init), env, createExecutionContext());
