/** What a caller sends is looked for in everything that the service says or keeps for others to read. */
import { runInDurableObject } from "cloudflare:test";
import { expect, test, vi } from "vitest";
import { ROUTES } from "../../src/worker/app.ts";
import { EVERYTHING, payments, tool, transfer } from "../fixtures.ts";
import { env, ok, refusalOf, restoreAfterEach } from "./harness.ts";
import { broken, listen, ON, observed, traceparent } from "./telemetry.ts";

restoreAfterEach();

const MARKER = "marker7q";

async function watched() {
  const rules = [{ id: "broken", effect: "deny", when: { expr: "has(facts.n) && int(facts.n) > 0" } }];
  const configuration = payments({ rules, tools: [tool("payments.note", {}, { open: true })] });
  const variables = { ...ON, OTEL_EXPORTER_OTLP_HEADERS: `x-key=${MARKER}` };
  const { tenant, session, bindings } = await observed(variables, configuration);
  const { lines, exports } = listen();

  /** Real credentials are looked for too, since no marker can be put in one. */
  const expectSilence = async (answers, secrets = []) => {
    const spans = exports.map(({ body }) => body);
    expect(spans).not.toEqual([]);
    expect(lines).not.toEqual([]);
    const errors = answers.map(({ text, headers }) => [text, ...headers]);
    const credentials = [env.ROOT_KEY, env.MASTER_SECRET, session.token, ...Object.values(tenant.keys)];
    for (const [place, said] of Object.entries({ errors, lines, spans, events: await tenant.events() }))
      for (const secret of [MARKER, ...credentials, ...secrets])
        expect(JSON.stringify(said), place).not.toContain(secret);
  };
  return { tenant, session, bindings, lines, expectSilence };
}

test("arguments, facts and an approver's words go nowhere, from proposal to outcome", async () => {
  const { tenant, expectSilence } = await watched();
  const session = await tenant.open({ subject: { id: "ada", attributes: { [MARKER]: MARKER } } });
  const facts = { [MARKER]: MARKER };
  const note = { tool: "payments.note", arguments: facts, facts };
  const large = (amount) => ({ ...transfer(amount), arguments: { to: MARKER, amount, memo: MARKER }, facts });

  const allowed = await session.authorize(note);
  const mismatch = await session.consume(allowed, { tool: MARKER, arguments: { [MARKER]: 1 } });
  await session.report(await ok(session.consume(allowed, note)));
  const repeat = await session.consume(allowed, note);
  expect([mismatch.status, repeat.status]).toEqual([422, 409]);

  for (const [amount, verdict, outcome] of [
    [500, "approve", "allow"],
    [600, "reject", "deny"],
  ]) {
    const { challenge } = await session.authorize(large(amount));
    await ok(tenant.answer(challenge, verdict, { message: MARKER }));
    expect(await session.authorize(large(amount))).toMatchObject({ outcome });
  }
  await expectSilence([mismatch, repeat], [session.token, allowed.authorization.token]);
});

test("a call that is denied or malformed is not quoted, alone, in a batch or in a dry run", async () => {
  const { tenant, session, expectSilence } = await watched();
  const { tool } = transfer(1);
  const calls = [
    { tool: MARKER, arguments: {} },
    { tool, arguments: { to: MARKER, amount: MARKER } },
    { tool, arguments: { to: "a", amount: 1, [MARKER]: 1 } },
    { tool, arguments_json: `{"${MARKER}": ${MARKER}}` },
    transfer(1, { facts: { n: MARKER } }),
    transfer(1, { parent: MARKER }),
    transfer(1, { [MARKER]: 1 }),
  ];
  const post = (path, body) => tenant.send("POST", path, tenant.keys.host, { session_token: session.token, ...body });
  const answers = [await post("/v1/authorize/batch", { calls })];
  for (const call of calls) answers.push(await post("/v1/authorize", call), await post("/v1/evaluate", call));
  answers.push(await post("/v1/authorize", transfer(1, { session_token: MARKER })));
  answers.push(
    await tenant.send("POST", "/v1/consume", tenant.keys.host, { token: MARKER, subject: "ada", ...calls[0] }),
  );
  expect(answers.filter(({ text }) => /"outcome":"(allow|confirm)"/.test(text))).toEqual([]);
  await expectSilence(answers);
});

test("no route repeats a path, query, header, credential or body that it refuses", async () => {
  const { tenant, expectSilence } = await watched();
  const headers = { ...traceparent(), tracestate: `a=${MARKER}`, baggage: `a=${MARKER}`, "User-Agent": MARKER };
  const keys = { ...tenant.keys, executor: tenant.keys.host, root: env.ROOT_KEY };
  const answers = [await tenant.send("GET", `/${MARKER}?${MARKER}`, MARKER, undefined, { traceparent: MARKER })];

  for (const { method, path, allow, body } of ROUTES.filter(({ allow }) => !allow.includes("anyone"))) {
    const key = keys[allow.find((audience) => audience in keys)];
    const url = path.replace(/\{\w+\}/g, MARKER);
    const send = async (query, credential, body?) =>
      answers.push(await tenant.send(method, url + query, credential, body, headers));
    await send("", `${key}${MARKER}`);
    await send(`?${MARKER}=${MARKER}`, key);
    if (body) await send("", key, `{"${MARKER}": ${MARKER}`);
    else if (url !== path) await send("", key);
  }
  // Any text can be a subject's id, so its erasure starts.
  expect(answers.filter(({ status }) => status < 400)).toMatchObject([{ status: 202 }]);
  await expectSilence(answers);
});

test("an error that quotes a request is logged without its message", async () => {
  const { tenant, session, bindings, lines, expectSilence } = await watched();
  const quoting = () => new TypeError(`${MARKER}\n    at ${MARKER} (${MARKER}.js:1:1)`, { cause: MARKER });
  const answers = [];
  const fails = (pending) => refusalOf(pending.then((answer) => answers.push(answer) && answer));

  // A real ledger throws, and its error crosses RPC. The pool runs workerd verbosely, so workerd itself prints it.
  const sql = await runInDurableObject(session.ledger(), (_, { storage }) => vi.spyOn(storage.sql, "exec"));
  sql.mockImplementation(() => {
    throw quoting();
  });
  expect(await fails(session.post(transfer(1)))).toBe("503 unavailable");
  sql.mockRestore();

  vi.spyOn(crypto.subtle, "sign").mockRejectedValueOnce(quoting());
  expect(await fails(session.post(transfer(1)))).toBe("500 internal_error");

  bindings.LEDGER = broken(MARKER);
  const opening = { subject: { id: MARKER }, intent: EVERYTHING };
  expect(await fails(tenant.send("POST", "/v1/sessions", tenant.keys.host, opening))).toBe("503 unavailable");

  const failures = lines.filter(({ level }) => level === "error");
  expect(failures.map(({ event, error }) => `${event} ${error}`)).toEqual([
    "object.failed TypeError",
    "request.failed TypeError",
    "object.failed Error",
  ]);
  expect(failures[1].stack[0]).toMatch(/^at quoting /);
  await expectSilence(answers);
});
