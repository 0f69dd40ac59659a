import { EventPlace } from "../../../schemas/activity.ts";
import { EventQuery } from "../../../schemas/audit.ts";
import { refusal } from "../../../schemas/problems.ts";
import { RecordLine, RecordPage, RecordQuery, RecordTextPage, ReleaseDocuments } from "../../../schemas/records.ts";
import { listRecords, listRecordTexts, readRecord } from "../audit/records.ts";
import { pathParameter } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import { jsonResponse, route } from "../http/route.ts";
import { tenantAt } from "../objects.ts";
import { ReleaseNumber } from "./releases.ts";

export const recordRoutes = [
  route({
    method: "GET",
    path: "/v1/audit/records",
    operation: "listRecords",
    summary: "Query the recorded calls, with their arguments. Each is a line for `replay`",
    allow: ["records"],
    query: RecordQuery,
    response: RecordPage,
    handle: (request) => listRecords(request, request.query),
  }),

  route({
    method: "GET",
    path: "/v1/audit/records/{id}",
    operation: "getRecord",
    summary: "The record of the decision at a place in the log, such as 0.0-12",
    allow: ["records"],
    response: RecordLine,
    async handle(request) {
      const record = await readRecord(request, pathParameter(request.c, "id", EventPlace));
      if (record) return record;
      throw new Refused(refusal("not_found", "This event has no record, or it has expired."));
    },
  }),

  route({
    method: "GET",
    path: "/v1/audit/record-texts",
    operation: "listRecordTexts",
    summary: "Query the records as they were hashed, for a verifier",
    allow: ["records"],
    query: EventQuery,
    response: RecordTextPage,
    handle: (request) => listRecordTexts(request, request.query),
  }),

  route({
    method: "GET",
    path: "/v1/audit/releases/{number}",
    operation: "getReleaseDocuments",
    summary: "A release's registry and policy as they were hashed, for a verifier",
    allow: ["auditor"],
    response: ReleaseDocuments,
    async handle({ c, service, caller: { head } }) {
      const text = await tenantAt(service, head.tenant).releaseDocuments(pathParameter(c, "number", ReleaseNumber));
      if (text) return jsonResponse(c, text);
      throw new Refused(refusal("not_found", "No release has this number, or it is no longer kept."));
    },
  }),
];
