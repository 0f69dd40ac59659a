import build from "../build.ts";
import { Server } from "./server.ts";

/** Vitest's global setup: one real server, for the tests that each make a tenant of their own and never stop it. */
export default async function start({ provide }) {
  // A project's setup runs before the root's.
  build();
  const server = await Server.start();
  provide("server", { url: server.url, rootKey: server.credentials.root_key });
  return () => server.stop();
}
