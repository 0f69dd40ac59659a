import { fileURLToPath } from "node:url";
import { cloudflareTest } from "@cloudflare/vitest-pool-workers";
import { defineConfig } from "vitest/config";

const secrets = {
  ROOT_KEY: "root-key-for-tests-only-0123456789",
  MASTER_SECRET: "master-secret-for-tests-only-0123456789",
};
const miniflare = {
  // As under `serve`. The tests of the audit delay set one.
  bindings: { ...secrets, LOOPBACK_WEBHOOKS: true, AUDIT_DELAY_SECONDS: 0 },
  // No request that the Worker makes in these tests leaves the runtime.
  outboundService: () => new Response(null, { status: 204 }),
};

/** The pool loads each module by itself, and these have hundreds. */
const prebundled = {
  enabled: true,
  include: ["api", "core", "otlp-transformer", "resources", "sdk-trace"].map((name) => `@opentelemetry/${name}`),
};

/** The tool host's tests run both in Node and in workerd, each with its own way to the service. */
const serviceOf = (name: string) => ({
  "#service": fileURLToPath(new URL(`test/${name}/service.ts`, import.meta.url)),
});

/** What `npm test` leaves to `npm run test:slow`: generated input, exhaustive tables and the largest inputs. */
const SLOW_CORE = [
  "test/simulation/**/*.test.ts",
  "test/core/{fuzz,stored}/*.test.ts",
  "test/core/**/{fuzz,limits,promises,properties}.test.ts",
];
const SLOW_WORKER = [
  "test/worker/{fuzz,limits}/*.test.ts",
  "test/worker/{access,audit-queries,console,decisions,edits-properties,local-properties,precedence,reference,traces,traces-export}.test.ts",
  "test/host/{capabilities,files,network,pipeline}.test.ts",
];

/** Most end-to-end tests start processes, so `npm test` has only these. */
const QUICK_E2E = ["test/e2e/{client,crash,lost-answers}.test.ts"];

/** A project's files. `--mode quick` and `--mode slow` divide them, so that each file is in exactly one of the two. */
function filesOf(mode: string, folders: string, listed: { mode: "quick" | "slow"; files: string[] }) {
  const all = [`test/{${folders}}/**/*.test.ts`];
  if (mode === listed.mode) return { include: listed.files };
  return { include: all, exclude: mode === "quick" || mode === "slow" ? listed.files : [] };
}

const project = (name: string, options = {}) => ({
  test: {
    name,
    include: [`test/${name}/**/*.test.ts`],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // The default is one second, which a busy machine can take for anything.
    expect: { poll: { timeout: 30_000 } },
    ...options,
  },
});

const inBrowser = (env: object) => ({
  include: ["test/browser/*.test.ts"],
  testTimeout: 300_000,
  hookTimeout: 180_000,
  env,
});

export default defineConfig(({ mode }) => ({
  test: {
    // Many tests wait on a disk or a timer, so even two cores have room for four. But each worker loads the
    // source anew, which weighs more in a short run.
    maxWorkers: mode === "quick" ? 3 : 4,
    globalSetup: "test/build.ts",
    projects: [
      project("core", { isolate: false, ...filesOf(mode, "core,simulation", { mode: "slow", files: SLOW_CORE }) }),
      {
        ...project("worker", {
          ...filesOf(mode, "worker,host", { mode: "slow", files: SLOW_WORKER }),
          alias: serviceOf("worker"),
          isolate: false,
          setupFiles: "test/worker/setup.ts",
          // Alarms log at any time and from other objects than the runner's, whose connection to Vitest they cannot use.
          disableConsoleIntercept: true,
          deps: { optimizer: { ssr: prebundled } },
        }),
        envPrefix: "FUZZ_",
        oxc: { jsx: { importSource: "hono/jsx" } },
        plugins: [cloudflareTest({ wrangler: { configPath: "wrangler.toml" }, miniflare })],
      },
      project("e2e", {
        ...filesOf(mode, "e2e,host", { mode: "quick", files: QUICK_E2E }),
        alias: serviceOf("e2e"),
        globalSetup: "test/e2e/shared-server.ts",
      }),
      project("mcp", {
        include: ["test/conformance/mcp/*.test.ts"],
        alias: serviceOf("e2e"),
        globalSetup: "test/e2e/shared-server.ts",
        testTimeout: 300_000,
      }),
      project("faults", { include: ["test/e2e/kills.test.ts"], env: { KILLS: "20" } }),
      project("upgrade", { globalSetup: "test/upgrade/setup.ts", testTimeout: 300_000, hookTimeout: 300_000 }),
      project("browser", inBrowser({})),
      project("firefox", inBrowser({ TEST_BROWSER: "firefox" })),
      project("https", inBrowser({ TEST_SCHEME: "https" })),
      project("hosting"),
      project("prove", { testTimeout: 300_000 }),
      project("conformance", { include: ["test/conformance/*.test.ts"], testTimeout: 600_000 }),
      project("programs", { testTimeout: 600_000 }),
      project("package", { testTimeout: 300_000, hookTimeout: 300_000 }),
    ],
  },
}));
