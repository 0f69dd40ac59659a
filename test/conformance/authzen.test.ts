import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { readConfiguration } from "../../src/cli/configuration/file.ts";
import { Server } from "../e2e/server.ts";
import { dataPath } from "./data.ts";

const read = (name) => JSON.parse(readFileSync(dataPath("authzen-todo", name), "utf8"));
const { evaluation, evaluations } = read("decisions-authorization-api-1_0-02.json");

let server;
beforeAll(async () => {
  server = await Server.start();
  const { configuration } = readConfiguration("examples/todo/countersign.yaml");
  const constants = { ...configuration.policy.constants, users: read("facts.json").users };
  await server.as("admin").publish({ ...configuration, policy: { ...configuration.policy, constants } });
});
afterAll(() => server.stop());

async function ask(endpoint, request) {
  const metadata = await (await fetch(`${server.url}/.well-known/authzen-configuration`)).json();
  const headers = { Authorization: `Bearer ${server.credentials.keys.host}`, "Content-Type": "application/json" };
  return (await fetch(metadata[endpoint], { method: "POST", headers, body: JSON.stringify(request) })).json();
}

test("the Todo scenario has its 43 cases", () => {
  expect([evaluation.length, evaluations.length]).toEqual([40, 3]);
});

test.each(evaluation)("case %#, $request.action.name, is $expected", async ({ request, expected }) => {
  const { decision, context } = await ask("access_evaluation_endpoint", request);
  expect([decision, context.reasons[0].code]).toEqual([expected, expected ? "allowed_by_rule" : "no_matching_rule"]);
});

test.each(evaluations)("batch %# has the expected decisions", async ({ request, expected }) => {
  expect(await ask("access_evaluations_endpoint", request)).toMatchObject({ evaluations: expected });
});
