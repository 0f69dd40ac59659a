import * as v from "valibot";
import { LogID } from "./audit.ts";
import { NewResponse } from "./challenges.ts";
import { described, fieldCheck, list, matching, nonEmptyList, optional, page, queryNumber, text } from "./fields.ts";
import { Person } from "./grants.ts";
import { ChallengeID } from "./ids.ts";
import { Count, Cursor, Digest, Name, Slug, Timestamp } from "./primitives.ts";
import { ServerHeaders } from "./servers.ts";

export const WebhookID = matching(/^whk_[0-9a-f]{20}$/, "must be an id that starts with whk_");

export const WebhookEvent = v.picklist([
  "challenge.opened",
  "challenge.closed",
  "audit.checkpoint",
  "audit.events",
  "alert",
]);
export type WebhookEvent = v.InferOutput<typeof WebhookEvent>;

/** Whether a webhook is sent the audit log. */
export function isFeed({ events }: { events?: readonly WebhookEvent[] | undefined }): boolean {
  return events?.includes("audit.events") ?? false;
}

/** Whether a webhook is sent challenges. */
export function asksPeople({ events }: { events?: readonly WebhookEvent[] | undefined }): boolean {
  return events?.some((type) => type.startsWith("challenge.")) ?? true;
}

const FeedStart = v.picklist(["beginning", "now"]);

const start = optional(FeedStart, "Where in the audit log its feed starts. At the beginning, if absent.");
const events = optional(nonEmptyList(WebhookEvent), "What it is sent. The two events of challenges, if absent.");
const url = described(text("message_length"), "Where messages are sent: a public https URL.");
const groups = optional(list(Name), "The groups that its callbacks may vouch for.");
const approvers = described(v.record(Slug, Person), "By Slack user id, the person that each one answers as.");

export const NewWebhook = v.variant(
  "kind",
  [
    v.pipe(
      v.strictObject({ kind: v.literal("standard"), url, groups, events, start }),
      fieldCheck("start", "applies only to a webhook that is sent audit.events", (each) => !each.start || isFeed(each)),
    ),
    v.pipe(
      v.strictObject({
        kind: v.literal("slack"),
        url,
        events: optional(nonEmptyList(v.picklist(["challenge.opened", "alert"])), "Challenges, if absent."),
        signing_secret: optional(Name, "The Slack app's. For challenges, as `approvers` is."),
        approvers: v.optional(approvers),
      }),
      fieldCheck("signing_secret", "is required", (each) => each.signing_secret !== undefined || !asksPeople(each)),
      fieldCheck("approvers", "is required", (each) => each.approvers !== undefined || !asksPeople(each)),
    ),
    v.strictObject({
      kind: v.literal("otlp"),
      url: described(url, "An OTLP/HTTP endpoint for logs. With no path, `/v1/logs` is taken."),
      headers: v.optional(described(ServerHeaders, "Sent with each request. They are stored sealed, and never shown.")),
      start,
    }),
  ],
  "must be standard, slack or otlp",
);
export type NewWebhook = v.InferOutput<typeof NewWebhook>;

const failing_since = optional(Timestamp, "Every attempt from this time on has failed. Absent once one succeeds.");

const LastAttempt = v.strictObject({
  time: Timestamp,
  status: optional(v.number(), "The HTTP status of the answer."),
  reason: optional(v.string(), "Slack's word for a failure, such as `no_service`, or `private_address`."),
  error: optional(v.picklist(["timeout", "unreachable"]), "Why there was no answer."),
});

export const FeedStatus = v.strictObject({
  behind: optional(Count, "How many of the logs' entries it has yet to deliver. Absent while a log does not answer."),
  behind_since: optional(Timestamp, "When it had last delivered everything. Absent while it has."),
  last_attempt: v.optional(LastAttempt),
  next_attempt_at: optional(Timestamp, "After a failure."),
});
export type FeedStatus = v.InferOutput<typeof FeedStatus>;

export const Webhook = v.strictObject({
  id: WebhookID,
  kind: v.picklist(["standard", "slack", "otlp"]),
  url: described(v.string(), "For Slack and OTLP only its origin, since the rest may be a secret."),
  groups,
  events,
  approvers: v.optional(approvers),
  callback_url: described(v.string(), "Where answers go, if it takes any. It grants nothing without the secret."),
  status: described(v.picklist(["active", "disabled"]), "It is disabled once its endpoint has said that it is gone."),
  failing_since,
  feed: optional(FeedStatus, "For a webhook that is sent the audit log."),
  created_at: Timestamp,
});
export type Webhook = v.InferOutput<typeof Webhook>;

/** Whoever reads the log learns each challenge's id and digest, so the secret of a feed or of alerts must not answer one. */
export function takesAnswers(webhook: { events?: readonly WebhookEvent[] | undefined }): boolean {
  return asksPeople(webhook) || !(isFeed(webhook) || webhook.events?.includes("alert"));
}

/** How a webhook is doing, in a word. `status` alone says only whether it is still tried. */
export function healthOf({ status, failing_since }: Webhook): Webhook["status"] | "failing" {
  return status === "active" && failing_since ? "failing" : status;
}

export const CreatedWebhook = v.strictObject({
  ...Webhook.entries,
  secret: optional(v.string(), "A standard webhook's, which signs in both directions. Shown once."),
});
export type CreatedWebhook = v.InferOutput<typeof CreatedWebhook>;

export const DeletedWebhook = v.strictObject({ id: WebhookID, effective_at: Timestamp });
export type DeletedWebhook = v.InferOutput<typeof DeletedWebhook>;

/** One message to one webhook, and what became of it. It never holds what was sent. */
export const Delivery = v.strictObject({
  id: described(v.string(), "Its `webhook-id`."),
  type: WebhookEvent,
  challenge_id: v.optional(ChallengeID),
  log: optional(LogID, "The log whose checkpoint it carries."),
  status: described(
    v.picklist(["pending", "delivered", "superseded", "failed", "dropped"]),
    "superseded: the challenge closed first, or a newer checkpoint came. failed: its time ran out, or the endpoint is gone. dropped: the queue was full, or the subject was erased.",
  ),
  attempts: v.number(),
  last_attempt: v.optional(LastAttempt),
  alert: optional(v.string(), "An alert's `kind`."),
  next_attempt_at: v.optional(Timestamp),
  created_at: Timestamp,
});
export type Delivery = v.InferOutput<typeof Delivery>;

/** How an attempt went, in a word or two. */
export function answerOf({ status, error, reason = "" }: NonNullable<Delivery["last_attempt"]>): string {
  return `${status ?? error} ${reason}`.trimEnd();
}

/** What a message is about, in a few words. */
export function topicOf({ challenge_id, log, alert }: Delivery): string {
  return challenge_id ?? alert ?? `log ${log}`;
}

export const DeliveryPage = v.strictObject({ ...page(Delivery).entries, failing_since });
export type DeliveryPage = v.InferOutput<typeof DeliveryPage>;

export const DeliveryQuery = v.strictObject({
  limit: optional(queryNumber("page_items", 1), "100, if absent."),
  cursor: v.optional(Cursor),
});

/** The envelope is the standard's, so it may have more, such as a `timestamp`. */
export const Callback = v.object({
  type: v.literal("challenge.response"),
  data: v.strictObject({
    challenge_id: ChallengeID,
    ...v.pick(NewResponse, ["digest", "verdict", "arguments", "message"]).entries,
    approver: described(Person, "The person whom the receiver has authenticated."),
  }),
});
export type Callback = v.InferOutput<typeof Callback>;

/** A button's value: the challenge's id and digest, and for `approve_similar` the digest of the offer that was shown. */
const dotted = v.pipe(
  v.string(),
  v.transform((value) => value.split(".")),
);

/** What is read of Slack's `block_actions` payload for a click on a button that answers. */
export const SlackClick = v.object({
  type: v.literal("block_actions"),
  user: v.object({ id: v.string() }),
  response_url: v.optional(v.string()),
  actions: v.strictTuple([
    v.variant("action_id", [
      v.object({ action_id: NewResponse.entries.verdict, value: v.pipe(dotted, v.strictTuple([ChallengeID, Digest])) }),
      v.object({
        action_id: v.literal("approve_similar"),
        value: v.pipe(dotted, v.strictTuple([ChallengeID, Digest, Digest])),
      }),
    ]),
  ]),
});
export type SlackClick = v.InferOutput<typeof SlackClick>;
