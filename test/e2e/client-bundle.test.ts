import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { Miniflare } from "miniflare";
import { expect, it, onTestFinished } from "vitest";
import { Server, STARTER_FILE } from "./server.ts";

/** Bundles a program that imports the package, as its user's bundler would. A `node:` import fails it. */
async function bundle(contents: string): Promise<string> {
  const resolveDir = fileURLToPath(new URL("../..", import.meta.url));
  const { outputFiles } = await build({
    stdin: { contents, resolveDir },
    bundle: true,
    minify: true,
    format: "esm",
    platform: "browser",
    write: false,
  });
  return outputFiles.map(({ text }) => text).join("");
}

it("costs a page that imports Session under 5.4 KB gzipped", async () => {
  const page = await bundle('export { Session } from "countersign";');
  expect(gzipSync(page).length).toBeLessThan(5400);
  expect(page).toContain("/v1/authorize");
  expect(page).not.toContain("/v1/keys");
});

it("is built from nothing of the server, and from no library", async () => {
  const { metafile } = await build({
    entryPoints: ["src/client/index.ts"],
    bundle: true,
    write: false,
    metafile: true,
  });
  const foreign = Object.keys(metafile.inputs).filter((file) => !/^src\/(client|lang\/json)\//.test(file));
  expect(foreign.sort()).toEqual([
    "schemas/edit-used.ts",
    "schemas/json.ts",
    "schemas/media-types.ts",
    "schemas/removed-tools.ts",
  ]);
});

it("runs an approved call from inside a Worker", async () => {
  const server = await Server.start({ config: STARTER_FILE });
  onTestFinished(() => server.stop());
  const script = await bundle(`
    import { Countersign } from "countersign";
    export default {
      async fetch(request, { url, host, approver }) {
        const person = new Countersign({ url, key: approver });
        const onChallenge = async ({ id }) => {
          const { digest } = await person.getChallenge(id);
          await person.respond(id, { verdict: "approve", digest });
        };
        const intent = { tools: "*", capabilities: "*", resources: "*" };
        const session = await new Countersign({ url, key: host }).openSession({ subject: { id: "ada" }, intent });
        const args = await request.text();
        const run = () => session.run("payments.transfer", args, { callId: "c1", onChallenge }, ({ to }) => to);
        return Response.json([await run(), await run().catch((error) => error.code)]);
      },
    };`);
  const bindings = { url: server.url, ...server.credentials.keys };
  const worker = new Miniflare({ modules: true, script, bindings, compatibilityDate: "2026-04-26", cf: false });
  onTestFinished(() => worker.dispose());

  const response = await worker.dispatchFetch(await worker.ready, { method: "POST", body: '{"to":"a","amount":500}' });
  expect(await response.json()).toEqual(["a", "already_consumed"]);
});
