import { expect, test, vi } from "vitest";
import { createApp } from "../../src/worker/app.ts";
import { BATCH_WEIGHT, Exporter } from "../../src/worker/telemetry/telemetry.ts";
import { Trace } from "../../src/worker/telemetry/trace.ts";
import { balance } from "../fixtures.ts";
import { advance, MINUTE, restoreAfterEach } from "./harness.ts";
import { COLLECTOR, listen, observed, plain } from "./telemetry.ts";

restoreAfterEach();

const EXPORTING = { OTEL_EXPORTER_OTLP_ENDPOINT: COLLECTOR };
const finished = () => new Trace("GET", "/healthz", undefined).finish(200);
const failure = (fields) => ({ level: "error", event: "export.failed", ...fields });

test("an export goes below the endpoint, with its headers and the service's name", async () => {
  const { exports } = listen();
  const variables = {
    OTEL_EXPORTER_OTLP_ENDPOINT: `${COLLECTOR}/otlp/`,
    OTEL_EXPORTER_OTLP_HEADERS: "authorization=Basic%20YQ==, x-team=a",
    OTEL_SERVICE_NAME: "gate",
  };
  await new Exporter().add(variables, finished());
  expect(exports).toMatchObject([
    {
      url: `${COLLECTOR}/otlp/v1/traces`,
      headers: { authorization: "Basic YQ==", "x-team": "a", "content-type": "application/json" },
      redirect: "manual",
    },
  ]);
  expect(plain(exports[0].body.resourceSpans[0].resource.attributes)).toEqual({ "service.name": "gate" });
});

test("traces that end together share one export, and those beyond its size are dropped", async () => {
  const { exports, spans, lines } = listen();
  const exporter = new Exporter();
  await Promise.all(Array.from({ length: BATCH_WEIGHT + 100 }, () => exporter.add(EXPORTING, finished())));
  expect([exports.length, spans.length]).toEqual([1, BATCH_WEIGHT]);
  expect(lines).toEqual([failure({ reason: "overflow", dropped: 1 })]);
});

test("exports go on when the request that was to send a batch is cancelled", async () => {
  const { spans, lines } = listen();
  const exporter = new Exporter();
  scheduler.wait.mockReturnValueOnce(new Promise(() => {}));
  void exporter.add(EXPORTING, finished());
  advance(MINUTE);
  await exporter.add(EXPORTING, finished());
  expect(spans).toHaveLength(1);
  expect(lines).toEqual([failure({ reason: "abandoned", dropped: 1 })]);
});

test.each([
  ["is dead", COLLECTOR, () => Promise.reject(new Error("Connection refused")), { reason: "unreachable" }],
  ["redirects", COLLECTOR, async () => new Response(null, { status: 307 }), { reason: "refused", status: 307 }],
  ["has no URL", "localhost:4318", undefined, { reason: "misconfigured" }],
])("a collector that %s affects no call, and is reported once a minute", async (_, endpoint, answer, fields) => {
  const { session } = await observed({ OTEL_EXPORTER_OTLP_ENDPOINT: endpoint });
  const { lines } = listen(answer);
  for (const pauseMs of [0, 0, 0, MINUTE]) {
    advance(pauseMs);
    expect(await session.decide(balance())).toBe("allow: allowed_by_rule(payments)");
  }
  expect(lines).toEqual([failure({ ...fields, dropped: 1 }), failure({ ...fields, dropped: 3 })]);
});

test("a collector that hangs holds up no answer, and is given up on", async () => {
  const { session, bindings } = await observed(EXPORTING);
  const timeout = new AbortController();
  vi.spyOn(AbortSignal, "timeout").mockReturnValue(timeout.signal);
  const { exports, lines } = listen(
    ({ signal }) => new Promise((_, reject) => signal.addEventListener("abort", reject)),
  );

  const background = [];
  const response = await createApp().request(
    "/v1/authorize",
    { method: "POST", headers: { Authorization: `Bearer ${session.token}` }, body: JSON.stringify(balance()) },
    bindings,
    { waitUntil: (work) => background.push(work) },
  );
  expect(await response.json()).toMatchObject({ outcome: "allow" });

  await vi.waitUntil(() => exports.length === 1, { timeout: 30_000 });
  timeout.abort();
  await Promise.all(background);
  expect(lines).toEqual([failure({ reason: "timeout", dropped: 1 })]);
});
