/** What a user has of one version: its command line, its client and its verifier. */
import { join } from "node:path";
import { pathToFileURL } from "node:url";

export async function loadBuild(checkout: string) {
  const load = (file) => import(/* @vite-ignore */ pathToFileURL(join(checkout, "dist", file)).href);
  return {
    checkout,
    cli: join(checkout, "dist/cli/main.js"),
    client: await load("client.js"),
    audit: await load("audit.js"),
  };
}
