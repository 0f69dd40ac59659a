import { fileURLToPath } from "node:url";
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

/** The pool loads each module by itself, and these have hundreds. */
const prebundled = {
  enabled: true,
  include: ["api", "core", "otlp-transformer", "resources", "sdk-trace"].map((name) => `@opentelemetry/${name}`),
};

/** The tool host's tests run both in Node and in workerd, each with its own way to the service. */
const withHost = (name: string) => ({
  include: [`test/{${name},host}/**/*.test.ts`],
  alias: { "#service": fileURLToPath(new URL(`test/${name}/service.ts`, import.meta.url)) },
});

const project = (name: string, options = {}) => ({
  test: { name, include: [`test/${name}/**/*.test.ts`], testTimeout: 60_000, hookTimeout: 60_000, ...options },
});

export default defineConfig({
  test: {
    // Many tests wait on a disk or a timer, so even two cores have room for four.
    maxWorkers: 4,
    globalSetup: "test/build.ts",
    projects: [
      project("core", { isolate: false, include: ["test/{core,simulation}/**/*.test.ts"] }),
      {
        ...project("worker", {
          ...withHost("worker"),
          isolate: false,
          setupFiles: "test/worker/setup.ts",
          deps: { optimizer: { ssr: prebundled } },
        }),
        envPrefix: "FUZZ_",
        oxc: { jsx: { importSource: "hono/jsx" } },
        plugins: [cloudflareTest({ wrangler: { configPath: "wrangler.toml" }, miniflare })],
      },
      project("e2e", { ...withHost("e2e"), globalSetup: "test/e2e/shared-server.ts" }),
      project("faults", { include: ["test/e2e/kills.test.ts"], env: { KILLS: "20" } }),
      project("upgrade", { hookTimeout: 300_000 }),
      project("browser"),
      project("conformance"),
      project("package", { testTimeout: 300_000, hookTimeout: 300_000 }),
    ],
  },
});
