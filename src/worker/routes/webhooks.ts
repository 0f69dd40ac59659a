import type { Home, WebhookClaim, WebhookRecord } from "../../../durable-objects/contract.ts";
import { NO_WEBHOOK } from "../../../durable-objects/contract.ts";
import { DEFAULTS } from "../../../schemas/limits.ts";
import { page } from "../../../schemas/primitives.ts";
import {
  CreatedWebhook,
  DeletedWebhook,
  DeliveryPage,
  DeliveryQuery,
  NewWebhook,
  Webhook,
  WebhookID,
} from "../../../schemas/webhooks.ts";
import type { SlackSecrets } from "../../platform/derived-keys.ts";
import { isDestination } from "../../platform/outbound.ts";
import { reportFailure } from "../../platform/report.ts";
import { Logs } from "../audit/logs.ts";
import type { Keyring } from "../credentials/keyring.ts";
import { expectNotBarred } from "../http/destination.ts";
import { malformed, pathParameter } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import { route } from "../http/route.ts";
import { changeTenant, inboxAt } from "../objects.ts";
import type { Service } from "../service.ts";
import { callbackUrl } from "../webhooks/authenticate.ts";

export const NOT_PUBLIC = {
  path: "/url",
  message: "must be an https URL with a public domain name, and no user or password.",
};

async function claimOf(keyring: Keyring, webhook: NewWebhook, baseUrl: string): Promise<WebhookClaim> {
  if (webhook.kind === "standard") return { ...webhook, baseUrl };
  const { kind, url, signing_secret: signingSecret, approvers } = webhook;
  const sealed = await keyring.secrets.seal({ url, signingSecret } satisfies SlackSecrets);
  return { kind, url: new URL(url).origin, baseUrl, approvers, sealed };
}

function show(keyring: Keyring, webhook: WebhookRecord, status: Webhook["status"]): Webhook {
  const { id, kind, url, created_at } = webhook;
  const terms =
    webhook.kind === "slack" ? { approvers: webhook.approvers } : { groups: webhook.groups, events: webhook.events };
  return { id, kind, url, ...terms, callback_url: callbackUrl(keyring, webhook), status, created_at };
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
    summary: "Send challenges or checkpoints to a URL, or challenges to Slack, and take answers from there",
    allow: ["admin"],
    body: NewWebhook,
    bodyLimit: "webhook_bytes",
    status: 201,
    response: CreatedWebhook,
    async handle({ service, caller: { head, key, keyring }, body }) {
      await expectNotBarred(service.env, body.url, "/url");
      if (!isDestination(body.url, service.env)) throw new Refused(malformed(NOT_PUBLIC, "The body"));
      const claim = await claimOf(keyring, body, service.baseUrl());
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
      const items = head.webhooks.map(async (each) => ({
        ...show(keyring, each, disabled.includes(each.id) ? "disabled" : "active"),
        failing_since: (await inbox.deliveries(each.id, Number.MAX_SAFE_INTEGER, 1)).failing_since,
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
