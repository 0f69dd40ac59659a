import * as v from "valibot";
import { openApiDocument } from "../http/openapi.ts";
import { type Route, serviceRoute } from "../http/route.ts";

export const metaRoutes = (all: () => readonly Route[]) => [
  serviceRoute(
    {
      method: "GET",
      path: "/healthz",
      operation: "health",
      summary: "Whether the Worker runs and has its secrets",
      allow: ["anyone"],
      response: v.strictObject({ status: v.literal("ok") }),
    },
    async () => ({ status: "ok" as const }),
  ),

  serviceRoute(
    {
      method: "GET",
      path: "/openapi.json",
      operation: "openApi",
      summary: "This document",
      allow: ["anyone"],
      response: v.looseObject({ openapi: v.string() }),
    },
    async ({ service }) => ({ ...openApiDocument(all()), servers: [{ url: service.baseUrl() }] }),
  ),
];
