import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { build } from "esbuild";
import { Miniflare } from "miniflare";
import { expect, onTestFinished, test } from "vitest";
import { Countersign } from "../../src/client/index.ts";
import { EVENTS } from "../../src/platform/report.ts";
import { EVERYTHING } from "../fixtures.ts";
import { shipped } from "../repository.ts";
import { eventually, killGroup, outputUntil, runCli, STARTER_FILE, spawnCli, temporaryFolder } from "./server.ts";

const MARKER = "marker7q";
const TRACE_ID = "0123456789abcdef0123456789abcdef";

/** A collector on loopback. */
async function startCollector() {
  const exports = [];
  const server = createServer(async (request, response) => {
    exports.push({ url: request.url, key: request.headers["x-key"], body: await text(request) });
    response.end("{}");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => void server.close().closeAllConnections();
  onTestFinished(stop);
  return { url: `http://127.0.0.1:${server.address().port}`, exports, stop };
}

test("serve logs and exports a call in the caller's trace, without what was sent, and outlives its collector", async () => {
  const collector = await startCollector();
  const data = temporaryFolder();
  const env = {
    COUNTERSIGN_LOG: "info",
    OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
    OTEL_EXPORTER_OTLP_HEADERS: `x-key=${MARKER}`,
    OTEL_SERVICE_NAME: "gate",
  };
  const child = spawnCli(["serve", "--json", "--port", "0", "--data", data, "--config", STARTER_FILE], { env });
  onTestFinished(() => killGroup(child));
  let log = "";
  child.stderr.on("data", (chunk) => {
    log += chunk;
  });
  await outputUntil(child, "\n");

  const { url, keys } = JSON.parse(readFileSync(join(data, "credentials.json"), "utf8"));
  const traceparent = `00-${TRACE_ID}-fedcba9876543210-01`;
  const session = await new Countersign({
    url,
    key: keys.host,
    fetch: (url, init) => fetch(url, { ...init, headers: { ...init.headers, traceparent } }),
  }).openSession({ subject: { id: "ada" }, intent: EVERYTHING });
  const call = () => session.authorize("payments.transfer", { to: MARKER, amount: 40 }, { facts: { [MARKER]: 1 } });
  const { decision_id } = await call();

  const exported = await eventually(() => {
    const found = collector.exports.find(({ body }) => body.includes(decision_id));
    expect(found).toMatchObject({ url: "/v1/traces", key: MARKER });
    return JSON.parse(found.body).resourceSpans[0];
  });
  expect(exported.resource.attributes).toEqual([{ key: "service.name", value: { stringValue: "gate" } }]);
  expect(exported.scopeSpans[0].spans).toContainEqual(
    expect.objectContaining({ name: "POST /v1/authorize", traceId: TRACE_ID }),
  );

  collector.stop();
  expect(await call()).toMatchObject({ outcome: "allow" });
  await eventually(() => expect(log).toMatch(/export\.failed.*\n/));
  expect(await call()).toMatchObject({ outcome: "allow" });

  const lines = log
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
  expect(lines).toContainEqual(expect.objectContaining({ event: "call.decided", decision_id, trace_id: TRACE_ID }));
  expect(lines).toContainEqual(expect.objectContaining({ event: "export.failed", reason: "unreachable" }));
  for (const secret of [MARKER, session.token, ...Object.values(keys)])
    expect(log + collector.exports.map(({ body }) => body)).not.toContain(secret);
});

test.each([
  ["COUNTERSIGN_LOG", "debug"],
  ["OTEL_EXPORTER_OTLP_ENDPOINT", "127.0.0.1:4318"],
])("serve does not start with %s=%s", async (name, value) => {
  const { code, stderr } = await runCli(["serve", "--data", temporaryFolder()], { env: { [name]: value } });
  expect([code, stderr]).toEqual([2, expect.stringContaining(`${name} must be`)]);
});

test("no module of OpenTelemetry is evaluated until there is an endpoint", async () => {
  // The Worker, which takes its variables from the body and answers with a count of those modules.
  const contents = `
    import app from "./src/worker/index.ts";
    export default {
      async fetch(request) {
        const work = [];
        await app.request("/healthz", {}, await request.json(), { waitUntil: (each) => work.push(each) });
        await Promise.all(work);
        return Response.json(globalThis.evaluated ?? 0);
      },
    };`;
  const counting = ({ onLoad }) =>
    onLoad({ filter: /@opentelemetry/ }, ({ path }) => ({
      contents: `globalThis.evaluated = (globalThis.evaluated ?? 0) + 1;\n${readFileSync(path, "utf8")}`,
    }));
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: "." },
    bundle: true,
    format: "esm",
    external: ["cloudflare:*"],
    plugins: [{ name: "counting", setup: counting }],
    write: false,
  });
  const miniflare = new Miniflare({
    modules: [{ type: "ESModule", path: "worker.js", contents: outputFiles[0].text }],
    compatibilityDate: "2026-04-26",
    cf: false,
    outboundService: () => new Response("{}"),
    handleRuntimeStdio: (...streams) => streams.map((stream) => stream.resume()),
  });
  onTestFinished(() => miniflare.dispose());
  const evaluatedWith = async (variables) =>
    (await miniflare.dispatchFetch("http://127.0.0.1", { method: "POST", body: JSON.stringify(variables) })).json();

  expect(await evaluatedWith({})).toBe(0);
  expect(await evaluatedWith({ COUNTERSIGN_LOG: "info" })).toBe(0);
  expect(await evaluatedWith({ OTEL_EXPORTER_OTLP_ENDPOINT: "http://127.0.0.1:4318" })).toBeGreaterThan(0);
});

test("the manual lists every event, with its level", () => {
  const rows = [...shipped("docs/operating.md").matchAll(/^\| (error|warn|info) \|(.*)/gm)];
  const listed = rows.flatMap(([, level, cell]) => cell.match(/\w+\.\w+(?=`)/g).map((event) => [event, level]));
  expect(Object.fromEntries(listed)).toEqual(EVENTS);
});
