import type { ToolDefinition } from "../../../schemas/configuration.ts";
import {
  type Grant,
  GrantPage,
  GrantQuery,
  ListedGrant,
  NewGrant,
  type Person,
  RelayedQuery,
  RevokedGrant,
} from "../../../schemas/grants.ts";
import { addressOf, GrantID, TENANT_ADDRESS } from "../../../schemas/ids.ts";
import { timestamp } from "../../../schemas/primitives.ts";
import { refusal } from "../../../schemas/problems.ts";
import type { Key } from "../../../schemas/tenants.ts";
import { statusOf } from "../../core/approval/grants.ts";
import { resourceKind } from "../../core/resources/kinds.ts";
import { kindsOf } from "../../core/resources/patterns.ts";
import type { KeyCaller } from "../credentials/caller.ts";
import { ownerOf } from "../credentials/caller.ts";
import { responderOf } from "../credentials/responder.ts";
import { expectGrantPatterns, pathParameter } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import { route } from "../http/route.ts";
import { changeTenant, inboxAt, ledgerAt } from "../objects.ts";
import type { Service } from "../service.ts";

/** One page of all of a tenant's grants asks this many ledgers. */
const LEDGERS_PER_PAGE = 20;

function actorOf(key: Key, named: Person | undefined): Grant["created_by"] {
  if (!named && key.roles.includes("admin")) return { id: key.id, as: "admin" };
  const { id, relayed } = responderOf(key, named);
  return { id, as: relayed ? "relay" : "approver" };
}

function requireAdmin({ as }: Grant["created_by"]): void {
  if (as !== "admin")
    throw new Refused(refusal("forbidden", "Tenant-wide grants are for admins. Name a subject or a session."));
}

/** A misspelt kind would make a deny grant that denies nothing. */
function checkKinds(
  { resources: declared = [] }: ToolDefinition,
  { resources = "*" }: Pick<NewGrant, "resources">,
): void {
  const known = kindsOf(declared).filter((kind) => !resourceKind(kind).rulesOnly);
  if (resources === "*" || Object.keys(resources).every((kind) => known.includes(kind))) return;
  const detail = `resources names a kind that this tool does not have. It has ${known.join(", ") || "none"}.`;
  throw new Refused(refusal("invalid_request", detail, { path: "/resources" }));
}

type Listing = { grants: Grant[]; cursor?: string | undefined };

/** A cursor is a ledger's address, and then where to go on within that ledger. */
async function listOne(
  service: Service,
  caller: KeyCaller,
  address: string,
  { cursor = "", session_id }: GrantQuery,
): Promise<Listing> {
  const after = cursor.startsWith(`${address}.`) ? Number(cursor.split(".")[1]) : 0;
  const { grants, next } = await ledgerAt(service, caller, address).listGrants(after, session_id);
  return { grants, cursor: next === undefined ? undefined : `${address}.${next}` };
}

async function listAll(service: Service, caller: KeyCaller, query: GrantQuery): Promise<Listing> {
  const inbox = inboxAt(service, caller.head);
  const addresses = await inbox.holders(query.cursor?.split(".")[0] ?? "", LEDGERS_PER_PAGE + 1);
  const following = addresses[LEDGERS_PER_PAGE];
  const pages = await Promise.all(
    addresses.slice(0, LEDGERS_PER_PAGE).map((address) => listOne(service, caller, address, query)),
  );

  const empty = addresses.filter(
    (address, n) => pages[n]?.grants.length === 0 && !query.cursor?.startsWith(`${address}.`),
  );
  if (empty.length > 0) await inbox.forgetHolders(empty);
  const unfinished = pages.findIndex(({ cursor }) => cursor);
  const whole = unfinished < 0 ? pages : pages.slice(0, unfinished + 1);
  const tenantWide = query.cursor === undefined ? caller.head.grants : [];
  return {
    grants: [...tenantWide, ...whole.flatMap(({ grants }) => grants)],
    cursor: pages[unfinished]?.cursor ?? following,
  };
}

export const grantRoutes = [
  route({
    method: "POST",
    path: "/v1/grants",
    operation: "createGrant",
    summary: "Answer a tool's confirmations in advance, or deny its calls",
    allow: ["admin", "approver", "relay"],
    body: NewGrant,
    bodyLimit: "grant_bytes",
    fresh: true,
    status: 201,
    response: ListedGrant,
    async handle({ service, caller, body: { approver, ...terms } }) {
      const { head, key } = caller;
      expectGrantPatterns(terms, "");
      const definition = (await service.releases.of(service, head)).registry.definition(terms.tool);
      if (!definition)
        throw new Refused(
          refusal("invalid_request", "No tool is registered under this exact name.", { path: "/tool" }),
        );
      checkKinds(definition, terms);
      const claim = { ...terms, definition: definition.digest, created_by: actorOf(key, approver) };

      const owner = terms.subject === undefined || terms.session_id ? undefined : ownerOf(caller, terms.subject);
      const address = terms.session_id ? addressOf(terms.session_id) : owner?.address;
      if (address === undefined) {
        requireAdmin(claim.created_by);
        const { grant, effectiveAt } = await changeTenant(service, head.tenant, (tenant) =>
          tenant.createGrant(key.id, claim),
        );
        return { ...grant, status: "active" as const, effective_at: effectiveAt };
      }
      // Noted first, so that there is never a grant which the list of all cannot find.
      await inboxAt(service, head).noteHolder(address);
      const grant = await ledgerAt(service, caller, address).createGrant(owner, claim);
      return { ...grant, status: "active" as const };
    },
  }),

  route({
    method: "GET",
    path: "/v1/grants",
    operation: "listGrants",
    summary: "List a session's grants, a subject's, or all of the tenant's",
    allow: ["admin", "approver", "relay"],
    query: GrantQuery,
    fresh: true,
    response: GrantPage,
    async handle({ service, caller, query }) {
      const actor = actorOf(caller.key, query.approver === undefined ? undefined : { id: query.approver });
      const subject = query.subject ?? (actor.as === "relay" ? actor.id : undefined);
      if (actor.as === "relay" && subject !== actor.id)
        throw new Refused(refusal("forbidden", "Through a relay, people see only their own grants."));

      const address =
        subject !== undefined ? caller.keyring.addressOf(subject) : query.session_id && addressOf(query.session_id);
      const { grants, cursor } = await (address
        ? listOne(service, caller, address, query)
        : listAll(service, caller, query));
      const { registry } = await service.releases.of(service, caller.head);
      return {
        items: grants.map((grant) => ({
          ...grant,
          status: statusOf(grant, registry.definition(grant.tool)?.digest, Date.now()),
        })),
        cursor,
      };
    },
  }),

  route({
    method: "DELETE",
    path: "/v1/grants/{id}",
    operation: "revokeGrant",
    summary: "Revoke a grant, and with it the unspent authorizations that it met",
    allow: ["admin", "approver", "relay"],
    query: RelayedQuery,
    response: RevokedGrant,
    async handle({ c, service, caller, query: { approver } }) {
      const id = pathParameter(c, "id", GrantID);
      const actor = actorOf(caller.key, approver === undefined ? undefined : { id: approver });
      if (addressOf(id) !== TENANT_ADDRESS) {
        await ledgerAt(service, caller, addressOf(id)).revokeGrant(id, actor);
        return { id, effective_at: timestamp(Date.now()) };
      }
      requireAdmin(actor);
      const { effectiveAt } = await changeTenant(service, caller.head.tenant, (tenant) =>
        tenant.revokeGrant(caller.key.id, id),
      );
      return { id, effective_at: effectiveAt };
    },
  }),
];
