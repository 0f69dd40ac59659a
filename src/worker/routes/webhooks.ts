import type { FeedReport, Home, Subscription, WebhookClaim, WebhookRecord } from "../../../durable-objects/contract.ts";
import { aheadIn, NO_WEBHOOK, wantsAlerts } from "../../../durable-objects/contract.ts";
import { page } from "../../../schemas/fields.ts";
import { DEFAULTS } from "../../../schemas/limits.ts";
import {
  asksPeople,
  CreatedWebhook,
  DeletedWebhook,
  DeliveryPage,
  DeliveryQuery,
  type FeedStatus,
  isFeed,
  NewWebhook,
  Webhook,
  WebhookID,
} from "../../../schemas/webhooks.ts";
import { placeOf } from "../../core/audit/logs.ts";
import type { SlackSecrets } from "../../platform/derived-keys.ts";
import { reportFailure } from "../../platform/report.ts";
import { Logs } from "../audit/logs.ts";
import type { Keyring } from "../credentials/keyring.ts";
import { expectDestination } from "../http/destination.ts";
import { pathParameter } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import { route } from "../http/route.ts";
import { changeTenant, inboxAt } from "../objects.ts";
import type { Service } from "../service.ts";
import { callbackUrl } from "../webhooks/authenticate.ts";

async function claimOf({ secrets }: Keyring, webhook: NewWebhook, baseUrl: string): Promise<WebhookClaim> {
  if (webhook.kind === "standard") {
    const { start: _, ...terms } = webhook;
    return { ...terms, baseUrl };
  }
  const target = new URL(webhook.url);
  const shown = { url: target.origin, baseUrl };
  if (webhook.kind === "otlp") {
    if (target.pathname === "/") target.pathname = "/v1/logs";
    const sealed = await secrets.seal({ url: target.href, headers: webhook.headers });
    return { ...shown, kind: "otlp", events: ["audit.events"], sealed };
  }
  const { url, events, signing_secret: signingSecret = "", approvers = {} } = webhook;
  if (!asksPeople(webhook)) return { ...shown, kind: "slack_alerts", events, sealed: await secrets.seal({ url }) };
  return {
    ...shown,
    kind: "slack",
    events,
    approvers,
    sealed: await secrets.seal({ url, signingSecret } satisfies SlackSecrets),
  };
}

/** Alerts are always about what happens from now on. A feed has the history, unless it is asked not to. */
async function subscriptionOf(logs: Logs, claim: WebhookClaim, skipsHistory: boolean): Promise<Subscription> {
  if (!isFeed(claim) && !wantsAlerts(claim)) return {};
  const open = skipsHistory || wantsAlerts(claim) ? await Promise.all(logs.shards.map((at) => logs.openIn(at))) : [];
  const ends = open.map(({ id, size }) => ({ part: placeOf(id).part, index: size }));
  return { home: logs.home, starts: { feed: skipsHistory ? ends : undefined, watch: ends } };
}

function show(keyring: Keyring, webhook: WebhookRecord, status: Webhook["status"]): Webhook {
  const { id, kind, url, events, created_at } = webhook;
  return {
    id,
    kind: kind === "slack_alerts" ? "slack" : kind,
    url,
    groups: kind === "standard" ? webhook.groups : undefined,
    events,
    approvers: kind === "slack" ? webhook.approvers : undefined,
    callback_url: callbackUrl(keyring, webhook),
    status,
    created_at,
  };
}

/** By webhook. The logs are read last, so that none is shorter than a feed's position in it. */
async function feedStatuses(service: Service, home: Home): Promise<Record<string, FeedStatus>> {
  const reports = await inboxAt(service, home).feeds();
  // This is needed most while a log is down, so that must not fail the list. `ask` has reported the failure.
  const logs = await new Logs(service, home).all().catch(() => undefined);
  const statusOf = ({ positions, behind_since, ...attempts }: FeedReport): FeedStatus => {
    const behind = logs?.reduce(
      (sum, { id, size }) => sum + Math.max(0, size - (aheadIn(positions, placeOf(id)) ?? size)),
      0,
    );
    return { behind, behind_since: behind === 0 ? undefined : behind_since, ...attempts };
  };
  return Object.fromEntries(Object.entries(reports).map(([id, report]) => [id, statusOf(report)]));
}

/** A log offers its own checkpoint only as it grows, which a sealed or idle one does not. */
async function offerCheckpoints(service: Service, home: Home): Promise<void> {
  await inboxAt(service, home).passOnCheckpoints(await new Logs(service, home).all());
}

export const webhookRoutes = [
  route({
    method: "POST",
    path: "/v1/webhooks",
    operation: "createWebhook",
    summary: "Send challenges, checkpoints, alerts or the audit log to a URL, to Slack or to an OTLP endpoint",
    allow: ["admin"],
    body: NewWebhook,
    bodyLimit: "webhook_bytes",
    status: 201,
    response: CreatedWebhook,
    async handle({ service, caller: { head, key, keyring }, body }) {
      await expectDestination(service.env, body.url);
      const terms = await claimOf(keyring, body, service.baseUrl());
      const skipsHistory = body.kind !== "slack" && body.start === "now";
      const claim = { ...terms, ...(await subscriptionOf(new Logs(service, head), terms, skipsHistory)) };
      const { webhook } = await changeTenant(service, head.tenant, (tenant) => tenant.createWebhook(key.id, claim));
      // The secret is shown only now, so a failure to send the first checkpoints must not lose it.
      if (body.kind === "standard" && body.events?.includes("audit.checkpoint")) {
        await offerCheckpoints(service, head).catch((error) =>
          reportFailure("object.failed", error, { part: "checkpoint" }),
        );
      }
      const secret = webhook.kind === "standard" ? keyring.webhooks.secretOf(webhook.id) : undefined;
      return { ...show(keyring, webhook, "active"), secret };
    },
  }),

  route({
    method: "GET",
    path: "/v1/webhooks",
    operation: "listWebhooks",
    summary: "List the webhooks, without their secrets",
    allow: ["admin"],
    fresh: true,
    response: page(Webhook),
    async handle({ service, caller: { head, keyring } }) {
      const inbox = inboxAt(service, head);
      const disabled = await inbox.disabledWebhooks();
      const feeds = head.webhooks.some(isFeed) ? await feedStatuses(service, head) : {};
      const items = head.webhooks.map(async (each) => ({
        ...show(keyring, each, disabled.includes(each.id) ? "disabled" : "active"),
        failing_since: (await inbox.deliveries(each.id, Number.MAX_SAFE_INTEGER, 1)).failing_since,
        feed: feeds[each.id],
      }));
      return { items: await Promise.all(items) };
    },
  }),

  route({
    method: "DELETE",
    path: "/v1/webhooks/{id}",
    operation: "deleteWebhook",
    summary: "Delete a webhook, with its queue and its log",
    allow: ["admin"],
    response: DeletedWebhook,
    async handle({ c, service, caller: { head, key } }) {
      const id = pathParameter(c, "id", WebhookID);
      const { effectiveAt } = await changeTenant(service, head.tenant, (tenant) => tenant.deleteWebhook(key.id, id));
      return { id, effective_at: effectiveAt };
    },
  }),

  route({
    method: "GET",
    path: "/v1/webhooks/{id}/deliveries",
    operation: "listDeliveries",
    summary: "What became of a webhook's messages, newest first",
    allow: ["admin"],
    fresh: true,
    query: DeliveryQuery,
    response: DeliveryPage,
    handle({ c, service, caller: { head }, query: { cursor = Number.MAX_SAFE_INTEGER, limit = DEFAULTS.page_items } }) {
      const id = pathParameter(c, "id", WebhookID);
      if (!head.webhooks.some((webhook) => webhook.id === id)) throw new Refused(NO_WEBHOOK);
      return inboxAt(service, head).deliveries(id, Number(cursor), limit);
    },
  }),
];
