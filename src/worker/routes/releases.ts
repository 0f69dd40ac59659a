import type { Context } from "hono";
import * as v from "valibot";
import {
  type Head,
  type ReleasePointer,
  releaseNumberOf,
  type SnapshotKind,
} from "../../../durable-objects/contract.ts";
import {
  ActiveRelease,
  Configuration,
  PolicyDocument,
  Publication,
  RegistryDocument,
  Release,
} from "../../../schemas/configuration.ts";
import { page } from "../../../schemas/fields.ts";
import { AnyJson } from "../../../schemas/primitives.ts";
import { type Finding, refusal } from "../../../schemas/problems.ts";
import { removalText } from "../../../schemas/removed-tools.ts";
import { hasTenantCounter } from "../../core/policy/counters.ts";
import { checkConfiguration } from "../../core/release/configuration.ts";
import { expectFormat, pathParameter } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import { jsonResponse, route } from "../http/route.ts";
import { changeTenant, tenantAt } from "../objects.ts";
import type { Service } from "../service.ts";

export const ReleaseNumber = v.pipe(v.string(), v.regex(/^\d{1,15}$/, "must be a number"), v.transform(Number));
const Version = v.union([v.literal("current"), ReleaseNumber], "must be a number or `current`");
const IfMatch = v.pipe(
  v.string(),
  v.regex(/^(W\/)?"?\d{1,15}"?$/, 'must be a release number, such as "7"'),
  v.transform((tag) => Number(tag.replace(/\D/g, ""))),
);

const headers = { "If-Match": 'Refuse unless this is the active release, such as "7". It is "0" before the first.' };

function expectedRelease(c: Context): number | undefined {
  const header = c.req.header("If-Match");
  return header === undefined || header === "*" ? undefined : expectFormat(IfMatch, header, "If-Match");
}

function tagRelease(c: Context, head: Head): void {
  c.header("ETag", `"${releaseNumberOf(head)}"`);
}

function announce(
  c: Context,
  service: Service,
  { head, update, effectiveAt }: { head: Head; update: { release: ReleasePointer }; effectiveAt: string },
  warnings: Finding[],
): Publication {
  // Loading the release puts its snapshots into KV. If that fails, the first call tries again.
  service.waitUntil(service.releases.of(service, head).catch(() => {}));
  tagRelease(c, head);
  const { number, registry, policy } = update.release;
  return {
    release: number,
    registry_version: registry.version,
    policy_version: policy.version,
    warnings,
    effective_at: effectiveAt,
  };
}

function snapshotRoute(kind: SnapshotKind, path: string, operation: string, response: v.GenericSchema) {
  const summary = `One version of the ${kind}. \`current\` names the active one`;
  return route({
    method: "GET",
    path,
    operation,
    summary,
    allow: ["admin", "host", "auditor"],
    fresh: true,
    response,
    async handle({ c, service, caller: { head } }) {
      const asked = pathParameter(c, "version", Version);
      const version = asked === "current" ? head.release?.[kind].version : asked;
      const text = version && (await tenantAt(service, head.tenant).snapshot(kind, version));
      if (!text)
        throw new Refused(refusal("not_found", `No such ${kind} has been published, or it is no longer kept.`));
      if (asked === "current") tagRelease(c, head);
      return jsonResponse(c, text);
    },
  });
}

const NO_COUNTER_BINDING = refusal(
  "invalid_configuration",
  "`per: tenant` needs the Worker to export the class Counter and bind it as COUNTER, as the package's wrangler.toml does.",
);

export const releaseRoutes = [
  route({
    method: "POST",
    path: "/v1/releases",
    operation: "publish",
    summary: "Publish a configuration, whole or not at all",
    allow: ["admin"],
    body: AnyJson,
    documentedBody: Configuration,
    bodyLimit: "configuration_bytes",
    headers,
    status: 201,
    response: Publication,
    async handle({ c, service, caller: { head, key }, body }) {
      const expected = expectedRelease(c);
      const checked = checkConfiguration(body);
      if (!checked.ok) {
        const { errors } = checked;
        const limit = errors.find((error) => error.limit)?.limit;
        const cause =
          errors.find(({ code }) => code.startsWith("unresolved_"))?.message ?? "`errors` lists the faults.";
        throw new Refused(refusal("invalid_configuration", `Nothing was published. ${cause}`, { errors, limit }));
      }
      if (hasTenantCounter(checked.draft.policy) && !service.env.COUNTER) throw new Refused(NO_COUNTER_BINDING);
      const changed = await changeTenant(service, head.tenant, (tenant) =>
        tenant.publish(key.id, checked.draft, expected),
      );
      const { removed = [] } = changed;
      if (removed.length === 0) return announce(c, service, changed, checked.warnings);
      const warning = { code: "tools_removed", path: "/tools", message: removalText(removed) };
      return { ...announce(c, service, changed, [warning, ...checked.warnings]), removed_tools: removed };
    },
  }),

  route({
    method: "GET",
    path: "/v1/releases",
    operation: "listReleases",
    summary: "List the releases that can be activated, newest first",
    allow: ["admin", "auditor"],
    fresh: true,
    response: page(Release),
    async handle({ c, service, caller: { head } }) {
      tagRelease(c, head);
      return { items: await tenantAt(service, head.tenant).releases() };
    },
  }),

  route({
    method: "GET",
    path: "/v1/releases/current",
    operation: "getActiveRelease",
    summary: "The number of the active release. It is cheap to ask often, and may be a lease old",
    allow: ["admin", "host", "auditor"],
    response: ActiveRelease,
    handle: async ({ caller }) => ({ release: releaseNumberOf(caller.head) }),
  }),

  route({
    method: "POST",
    path: "/v1/releases/{number}/activate",
    operation: "activateRelease",
    summary: "Roll back, or forward, to a release",
    allow: ["admin"],
    headers,
    response: Publication,
    async handle({ c, service, caller: { head, key } }) {
      const [number, expected] = [pathParameter(c, "number", ReleaseNumber), expectedRelease(c)];
      return announce(
        c,
        service,
        await changeTenant(service, head.tenant, (tenant) => tenant.activate(key.id, number, expected)),
        [],
      );
    },
  }),

  snapshotRoute("registry", "/v1/registry/{version}", "getRegistry", RegistryDocument),
  snapshotRoute("policy", "/v1/policies/{version}", "getPolicy", PolicyDocument),
];
