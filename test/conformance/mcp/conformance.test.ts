/** MCP's conformance suite, against a server alone and through the gateway. Each check must come out the same. */
import { once } from "node:events";
import { createServer, request } from "node:http";
import { pipeline } from "node:stream";
import { expect, onTestFinished, test } from "vitest";
import { newTenant } from "../../e2e/mcp-harness.ts";
import { runCli } from "../../e2e/server.ts";
import { EVERYTHING } from "../../fixtures.ts";
import { type Results, runSuite } from "./suite.ts";
import { startUpstream } from "./upstream.ts";

const NO_RESUMING =
  "The gateway keeps no events, so it offers its client no stream to take up again. It takes up the server's itself.";

/** The checks that come out otherwise through the gateway. None of them fails. */
const EXCEPTIONS = [
  { check: "server-sse-polling: server-sse-priming-event", status: "WARNING", reason: NO_RESUMING },
  { check: "server-sse-polling: server-sse-retry-field", status: "WARNING", reason: NO_RESUMING },
  // It is not run, since the answer comes on the first stream.
  { check: "server-sse-polling: server-sse-disconnect-resume", status: undefined, reason: NO_RESUMING },
];

const revision = (date: string) => ["--suite", "all", "--spec-version", date];
const SKILLS = ["directory", "enumeration", "manifest"].map((part) => ["--scenario", `sep-2640-skills-${part}`]);

/** Between them, these have every server scenario in each revision that it applies to. */
const RUNS = [
  { name: "2025-03-26", commands: [revision("2025-03-26")], scenarios: 1 },
  { name: "2025-06-18", commands: [revision("2025-06-18")], scenarios: 27 },
  { name: "2025-11-25", commands: [revision("2025-11-25")], scenarios: 33, exceptions: EXCEPTIONS },
  {
    name: "2026-07-28, with tasks and skills",
    commands: [["--requirements", "2026-07-28"], ...SKILLS],
    scenarios: 53,
    // The suite skips its only check, whatever the server.
    skipped: ["tasks-status-notifications"],
  },
];

/** The suite sends no token. This adds one to each request, and changes nothing else. */
async function withToken(gatewayUrl: string, token: string): Promise<string> {
  const front = createServer((incoming, outgoing) => {
    const headers = [...incoming.rawHeaders, "Authorization", `Bearer ${token}`];
    const onward = request(gatewayUrl, { method: incoming.method, headers, agent: false }, (answer) => {
      outgoing.writeHead(answer.statusCode, answer.rawHeaders).flushHeaders();
      pipeline(answer, outgoing, () => {});
    });
    outgoing.on("close", () => onward.destroy());
    incoming.pipe(onward.on("error", () => outgoing.destroy()));
  });
  await once(front.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void front.close().closeAllConnections());
  return `http://127.0.0.1:${front.address().port}/mcp`;
}

/** A gateway before the server, whose tools are imported, published and allowed. No person is asked, even of a deletion. */
async function gatewayTo(url: string): Promise<string> {
  const { admin, host } = await newTenant();
  const imported = await runCli(["import", url, "--json"]);
  expect(imported).toMatchObject({ code: 0 });
  const { tools } = JSON.parse(imported.stdout);
  await admin.publish({ tools, policy: { rules: [{ id: "all", effect: "allow", tools: "*" }] } });
  const { gateway_url } = await admin.createServer({ name: "upstream", url });
  const { token } = await host.openSession({
    subject: { id: "ada" },
    intent: EVERYTHING,
    mode: "allow",
    calls_per_minute: 10_000,
  });
  return withToken(gateway_url, token);
}

/** Each check's status, by its scenario and its id. Several checks may have one id. */
function statusesOf(results: Results): Record<string, string> {
  const checks = [...results].flatMap(([scenario, all]) =>
    all.filter(({ status }) => status !== "INFO").map(({ id, status }) => ({ name: `${scenario}: ${id}`, status })),
  );
  const byName = Map.groupBy(checks, ({ name }) => name);
  return Object.fromEntries([...byName].map(([name, same]) => [name, same.map(({ status }) => status).join()]));
}

const faultsIn = (results: Results) =>
  [...results.values()].flat().filter(({ status }) => status === "FAILURE" || status === "WARNING");

test.for(RUNS)("the gateway passes what its server passes, in $name", async (run) => {
  const { commands, scenarios, skipped = [], exceptions = [] } = run;
  // Each has a server of its own, since some scenarios make theirs announce changes.
  const urls = [(await startUpstream()).url, await gatewayTo((await startUpstream()).url)];
  const [alone, through] = await Promise.all(urls.map((url) => runSuite(url, commands)));

  expect(alone.size).toBe(scenarios);
  expect(faultsIn(alone)).toEqual([]);
  const untested = [...alone].filter(([, checks]) => !checks.some(({ status }) => status === "SUCCESS"));
  expect(untested.map(([scenario]) => scenario)).toEqual(skipped);

  const expected = statusesOf(alone);
  for (const { check, status } of exceptions) expected[check] = status;
  expect(statusesOf(through), JSON.stringify(faultsIn(through), ["id", "errorMessage"], 2)).toEqual(expected);
});
