import { describe, expect, test } from "vitest";
import { balance, transfer } from "../fixtures.ts";
import { ok, refusalOf, restoreAfterEach } from "./harness.ts";
import { broken, COLLECTOR, listen, ON, observed, plain, SPAN_ID, TRACE_ID, traceparent } from "./telemetry.ts";

restoreAfterEach();

const [INTERNAL, SERVER, ERROR] = [1, 2, 2];

describe("spans", () => {
  test("a call is a server span under the caller's, with a child for each stage", async () => {
    const { tenant, session } = await observed();
    const { spans } = listen();
    const decision = await session.authorize(transfer(1), traceparent());

    const [server, ...stages] = spans;
    expect(server).toMatchObject({
      name: "POST /v1/authorize",
      kind: SERVER,
      traceId: TRACE_ID,
      parentSpanId: SPAN_ID,
    });
    expect(server.attributes).toEqual({
      "http.request.method": "POST",
      "http.route": "/v1/authorize",
      "http.response.status_code": 200,
      "countersign.tenant": tenant.id,
      "countersign.tool": "payments.transfer",
      "countersign.outcome": "allow",
      "countersign.reasons": ["allowed_by_rule"],
      "countersign.rules": ["payments"],
      "countersign.release": 1,
      "countersign.decision_id": decision.decision_id,
      "countersign.authorization_id": decision.authorization.id,
    });
    expect(stages.map(({ name }) => name).join(" ")).toBe("authenticate parse release assess ledger sign");
    for (const stage of stages)
      expect(stage).toMatchObject({ kind: INTERNAL, traceId: TRACE_ID, parentSpanId: server.spanId });

    const times = stages.flatMap((stage) => [stage.startTimeUnixNano, stage.endTimeUnixNano]);
    const inOrder = [server.startTimeUnixNano, ...times, server.endTimeUnixNano];
    expect(inOrder.join(" ")).toMatch(/^(\d{19} ?)+$/);
    expect(inOrder).toEqual(inOrder.toSorted());
    expect(new Set(spans.map(({ spanId }) => /^[\da-f]{16}$/.exec(spanId)[0])).size).toBe(spans.length);
  });

  test("each route of a call has its stages", async () => {
    const { tenant, session } = await observed();
    const { spans } = listen();
    const stagesOf = async (pending) => {
      await pending;
      return spans
        .splice(0)
        .map(({ name }) => name)
        .slice(3)
        .join(" ");
    };
    const post = (path, body) => ok(tenant.send("POST", path, tenant.keys.host, body));
    const decision = await session.authorize(transfer(1));
    spans.length = 0;

    const presentation = session.presentation(decision, transfer(1));
    expect(await stagesOf(post("/v1/verify", presentation))).toBe("verify release digest ledger");
    const consuming = post("/v1/consume", presentation);
    expect(await stagesOf(consuming)).toBe("verify release digest ledger");
    expect(await stagesOf(session.report(await consuming))).toBe("ledger");
    expect(await stagesOf(session.authorize(balance({ consume: true })))).toBe("release assess ledger");
    expect(await stagesOf(session.evaluate(balance()))).toBe("release assess ledger");
    expect(await stagesOf(post("/v1/evaluate", balance()))).toBe("release assess");
  });

  test("a batch has an event for each call, and a denial is no error", async () => {
    const { session } = await observed();
    const { spans } = listen();
    await session.batch([transfer(500), transfer(50_000), { tool: "made.up", arguments: {} }]);
    const calls = spans[0].events.map(({ attributes }) => plain(attributes));
    expect(calls.map((call) => [call["countersign.tool"], call["countersign.outcome"]])).toEqual([
      ["payments.transfer", "confirm"],
      ["payments.transfer", "deny"],
      [undefined, "deny"],
    ]);
    expect(spans.filter(({ status }) => status.code === ERROR)).toEqual([]);
  });

  test("a request is named by its route's template, and by its method alone if it has none", async () => {
    const { tenant, session } = await observed();
    const { spans } = listen();
    await session.read();
    await tenant.send("GET", "/nowhere?q=1");
    await tenant.send("PROPFIND", "/v1/authorize");
    const servers = spans.filter(({ kind }) => kind === SERVER);
    expect(servers.map(({ name, attributes }) => [name, attributes["countersign.problem"]])).toEqual([
      ["GET /v1/sessions/{id}", undefined],
      ["GET", "not_found"],
      ["_OTHER /v1/authorize", "method_not_allowed"],
    ]);
  });

  test("a failure marks the request and the stage that it stopped in, and its log line names the trace", async () => {
    const { session, bindings } = await observed();
    const { spans, lines } = listen();
    bindings.LEDGER = broken(new Error("down"));
    expect(await refusalOf(session.post(balance(), traceparent()))).toBe("503 unavailable");
    const failed = spans.filter(({ status }) => status.code === ERROR);
    expect(failed.map(({ name, attributes }) => [name, attributes["error.type"]])).toEqual([
      ["POST /v1/authorize", "unavailable"],
      ["ledger", "unavailable"],
    ]);
    expect(lines[0]).toMatchObject({ level: "error", event: "object.failed", part: "ledger", trace_id: TRACE_ID });
  });
});

describe("traceparent", () => {
  test("one that is not sampled exports nothing, and still names the trace in the log", async () => {
    const { session } = await observed();
    const { exports, lines } = listen();
    await session.authorize(balance(), traceparent("02"));
    expect(exports).toEqual([]);
    expect(lines.map(({ trace_id }) => trace_id)).toEqual([TRACE_ID, TRACE_ID]);
  });

  test("a malformed one is ignored, and a later version is read as far as it is known", async () => {
    const { tenant } = await observed();
    const { spans } = listen();
    const malformed = [
      "nonsense",
      `00-${TRACE_ID.toUpperCase()}-${SPAN_ID}-00`,
      `00-${"0".repeat(32)}-${SPAN_ID}-00`,
      `00-${TRACE_ID}-${"0".repeat(16)}-00`,
      `00-${TRACE_ID}-${SPAN_ID}-00-more`,
      `ff-${TRACE_ID}-${SPAN_ID}-00`,
    ];
    for (const header of [`01-${TRACE_ID}-${SPAN_ID}-03-more`, ...malformed])
      await ok(tenant.send("GET", "/healthz", undefined, undefined, { traceparent: header }));
    expect(spans.map(({ parentSpanId }) => parentSpanId)).toEqual([SPAN_ID, ...malformed.map(() => undefined)]);
    expect(new Set(spans.map(({ traceId }) => traceId)).size).toBe(1 + malformed.length);
  });

  test("a browser may send it", async () => {
    const { tenant } = await observed({});
    const { headers } = await tenant.send("OPTIONS", "/v1/authorize");
    expect(headers.get("Access-Control-Allow-Headers")).toContain("traceparent, tracestate");
  });
});

describe("the log", () => {
  test("has a line for each decision and request, with the id of the trace that was exported", async () => {
    const { tenant, session } = await observed();
    const { lines, spans } = listen();
    const { decision_id } = await session.authorize(transfer(50_000));
    const common = { level: "info", tenant: tenant.id, trace_id: spans[0].traceId };
    const decision = { outcome: "deny", reasons: ["denied_by_rule"], rules: ["cap"], release: 1, decision_id };
    const request = { method: "POST", route: "/v1/authorize", status: 200, duration_ms: expect.any(Number) };
    expect(lines).toEqual([
      { ...common, event: "call.decided", tool: "payments.transfer", ...decision },
      { ...common, event: "request.served", ...request },
    ]);
  });

  test.each([
    [{}, 0, 0],
    [{ COUNTERSIGN_LOG: ON.COUNTERSIGN_LOG }, 2, 0],
    [{ OTEL_EXPORTER_OTLP_ENDPOINT: COLLECTOR }, 0, 1],
  ])("with %j a call makes %i lines and %i exports", async (variables, lineCount, exportCount) => {
    const { session } = await observed(variables);
    const { lines, exports } = listen();
    await session.authorize(balance(), traceparent());
    expect([lines.length, exports.length]).toEqual([lineCount, exportCount]);
  });
});
