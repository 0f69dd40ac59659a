import { cloudflareTest } from "@cloudflare/vitest-pool-workers";
import { defineConfig } from "vitest/config";

const secrets = {
  ROOT_KEY: "root-key-for-tests-only-0123456789",
  MASTER_SECRET: "master-secret-for-tests-only-0123456789",
};
const miniflare = {
  bindings: { ...secrets, LOOPBACK_WEBHOOKS: true },
  // No request that the Worker makes in these tests leaves the runtime.
  outboundService: () => new Response(null, { status: 204 }),
};
const built = { globalSetup: "test/e2e/build.ts" };

const project = (name: string, options = {}) => ({
  test: { name, include: [`test/${name}/**/*.test.ts`], testTimeout: 60_000, hookTimeout: 60_000, ...options },
});

export default defineConfig({
  test: {
    // Many tests wait on a disk or a timer, so even two cores have room for four.
    maxWorkers: 4,
    projects: [
      project("core", { isolate: false, include: ["test/{core,simulation}/**/*.test.ts"] }),
      {
        ...project("worker", { isolate: false, setupFiles: "test/worker/setup.ts" }),
        envPrefix: "FUZZ_",
        plugins: [cloudflareTest({ wrangler: { configPath: "wrangler.toml" }, miniflare })],
      },
      project("e2e", built),
      project("faults", { ...built, include: ["test/e2e/kills.test.ts"], env: { KILLS: "20" } }),
      project("conformance", built),
      project("package", { testTimeout: 300_000, hookTimeout: 300_000 }),
    ],
  },
});
