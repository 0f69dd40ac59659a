import { type ConversionConfig, toJsonSchema, toJsonSchemaDefs } from "@valibot/to-json-schema";
import * as v from "valibot";
import { AuditEvent } from "../../../schemas/audit.ts";
import { Decision, DecisionReason, Receipt } from "../../../schemas/calls.ts";
import { Challenge } from "../../../schemas/challenges.ts";
import { Configuration } from "../../../schemas/configuration.ts";
import { ConditionTrace } from "../../../schemas/evaluation.ts";
import { PolicyCondition } from "../../../schemas/policy.ts";
import { Problem } from "../../../schemas/problems.ts";
import { Scope } from "../../../schemas/scope.ts";
import { SessionState } from "../../../schemas/sessions.ts";
import { type Route, serviceRoute } from "./route.ts";

const definitions = {
  AuditEvent,
  Challenge,
  ConditionTrace,
  Configuration,
  Decision,
  DecisionReason,
  PolicyCondition,
  Problem,
  Receipt,
  Scope,
  SessionState,
};

/** Checks that JSON Schema cannot state, such as one field that depends on another, are left to the descriptions. */
const conversion = {
  target: "draft-2020-12",
  typeMode: "input",
  errorMode: "ignore",
  overrideRef: ({ referenceId }) => `#/components/schemas/${referenceId}`,
} satisfies ConversionConfig;

function schemaOf(format: v.GenericSchema) {
  const { $schema: _, $defs: __, ...schema } = toJsonSchema(format, { ...conversion, definitions });
  return schema;
}

function openApiDocument(routes: readonly Route[]) {
  const byPath = [...Map.groupBy(routes, ({ path }) => path)];
  return {
    openapi: "3.1.0",
    info: { title: "Countersign", version: "1", description: "Authorization for the tool calls of AI agents." },
    paths: Object.fromEntries(
      byPath.map(([path, group]) => [
        path,
        Object.fromEntries(group.map((each) => [each.method.toLowerCase(), operationOf(each)])),
      ]),
    ),
    components: {
      schemas: toJsonSchemaDefs(definitions, conversion),
      securitySchemes: { bearer: { type: "http", scheme: "bearer" } },
    },
  };
}

function operationOf(route: Route) {
  const body = route.documentedBody ?? route.body;
  const content = (type: string, format: v.GenericSchema) => ({ [type]: { schema: schemaOf(format) } });
  return {
    operationId: route.operation,
    summary: route.summary,
    description: `For: ${route.allow.join(", ")}.`,
    security: route.allow.includes("anyone") ? [] : [{ bearer: [] }],
    parameters: parametersOf(route),
    requestBody: body && { required: true, content: content("application/json", body) },
    responses: {
      [route.status ?? 200]: {
        description: "Success.",
        content:
          route.response.type === "void" ? undefined : content(route.produces ?? "application/json", route.response),
      },
      default: { description: "A problem.", content: content("application/problem+json", Problem) },
    },
  };
}

function parametersOf({ path, query, headers = {} }: Route) {
  const text = { type: "string" };
  return [
    ...Array.from(path.matchAll(/\{(\w+)\}/g), ([, name]) => ({ name, in: "path", required: true, schema: text })),
    ...Object.entries((query && schemaOf(query).properties) ?? {}).map(([name, schema]) => ({
      name,
      in: "query",
      schema,
    })),
    ...Object.entries(headers).map(([name, description]) => ({ name, in: "header", description, schema: text })),
  ];
}

export const metaRoutes = (all: () => readonly Route[]) => [
  serviceRoute({
    method: "GET",
    path: "/healthz",
    operation: "health",
    summary: "Whether the Worker runs and has its secrets",
    allow: ["anyone"],
    response: v.strictObject({ status: v.literal("ok") }),
    handle: async () => ({ status: "ok" as const }),
  }),

  serviceRoute({
    method: "GET",
    path: "/openapi.json",
    operation: "openApi",
    summary: "This document",
    allow: ["anyone"],
    response: v.looseObject({ openapi: v.string() }),
    handle: async ({ service }) => ({ ...openApiDocument(all()), servers: [{ url: service.baseUrl() }] }),
  }),
];
