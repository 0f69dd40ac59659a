import { exports } from "cloudflare:workers";
import { expect, test } from "vitest";
import { ROUTES } from "../../src/worker/app.ts";
import { isolate, refusalOf } from "./harness.ts";

test("the deployed Worker describes every route, and every reference resolves", async () => {
  const text = await (await exports.default.fetch("https://countersign.test/openapi.json")).text();
  const { paths, components } = JSON.parse(text);
  for (const { method, path, operation } of ROUTES)
    expect(paths[path][method.toLowerCase()].operationId).toBe(operation);
  for (const [, target] of text.matchAll(/"\$ref":"([^"]*)"/g)) {
    expect(components.schemas).toHaveProperty(target.replace("#/components/schemas/", ""));
  }
  expect(paths["/v1/authorize"].post.requestBody.content["application/json"].schema).toMatchObject({
    required: ["tool"],
    additionalProperties: false,
    properties: { facts: { type: "object" } },
  });
  expect(paths["/v1/challenges/{id}"].get.parameters.map(({ name }) => name)).toEqual(["id", "wait"]);
});

test("an unknown path and a wrong method are problems too", async () => {
  const send = isolate();
  expect(await refusalOf(send("GET", "/v2/authorize"))).toBe("404 not_found");
  const { status, headers } = await send("GET", "/v1/authorize");
  expect([status, headers.get("Allow"), headers.get("Content-Type")]).toEqual([
    405,
    "POST",
    "application/problem+json",
  ]);
});
