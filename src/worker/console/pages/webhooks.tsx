import type { Child } from "hono/jsx";
import {
  answerOf,
  type CreatedWebhook,
  type Delivery,
  healthOf,
  NewWebhook,
  takesAnswers,
  topicOf,
  type Webhook,
  WebhookEvent,
} from "../../../../schemas/webhooks.ts";
import { counted } from "../../../core/counted.ts";
import { Act, Badge, Choices, Empty, Input, More, Notice, Rows, TextArea, titled } from "../parts/blocks.tsx";
import { action, type Fault, Form, faultOf, withNotice } from "../parts/form.tsx";
import { Code, shortId, TextIn, Time } from "../parts/text.tsx";
import { field, get, headersFrom, names, post, type View, type Visit } from "../visit.ts";

const STANDARD = new Form({
  url: ["URL", "/url"],
  event: ["What it is sent", "/events"],
  groups: ["Groups that it may vouch for, with commas", "/groups"],
  start: ["Send the audit log only from", "/start"],
});

const OTLP = new Form({
  otlp_url: ["The OTLP/HTTP endpoint", "/url"],
  header: ["A header to send it", "/headers"],
  header_value: ["That header's value", "/headers"],
  otlp_start: ["Send it only from", "/start"],
});

const SLACK = new Form({
  slack_url: ["The app's incoming webhook", "/url"],
  slack_event: ["What the channel is sent", "/events"],
  signing_secret: ["Its signing secret", "/signing_secret"],
  approvers: ["Whom each Slack user answers as, in JSON", "/approvers"],
});

const list = get("/webhooks", ["admin"], (visit) => webhooks(visit));

export const webhookPages = [
  list,

  post("/webhooks", ["admin"], async (visit) => {
    try {
      const made = <Made of={await visit.api.createWebhook(webhookFrom(visit))} />;
      // The secret is shown only now, so a failure to read the list must not lose it.
      return webhooks({ ...visit, fields: new URLSearchParams() }, { made }).catch(() => titled("Webhooks", made));
    } catch (error) {
      return webhooks(visit, { fault: faultOf(error) });
    }
  }),

  get("/webhooks/:id", ["admin"], async (visit) => {
    const { api, id, href } = visit;
    const webhook = (await api.listWebhooks()).items.find((each) => each.id === id);
    if (!webhook)
      return withNotice({ ...(await webhooks(visit)), tab: "/webhooks" }, 404, "That webhook does not exist any more.");
    const { items, cursor } = await api.listDeliveries(id, field(visit, "cursor"));
    const rows = items.map((delivery) => <DeliveryRow of={delivery} />);
    const to = <p class="muted">{["To ", <Code>{webhook.url}</Code>, " ", <Badge of={healthOf(webhook)} />]}</p>;
    const log = (
      <Rows
        rows={rows}
        empty={
          <Empty title={webhook.feed ? "A feed's batches are not listed" : "Nothing has been sent in the last week"} />
        }
      />
    );
    const more = <More href={cursor && href(`/webhooks/${id}`, { cursor })}>Older</More>;
    return { ...titled("Deliveries", to, <Trouble of={webhook} />, <Lag of={webhook} />, log, more), tab: "/webhooks" };
  }),

  ...action(list, "/webhooks/:id/delete", async ({ api, id, href }) => {
    await api.deleteWebhook(id);
    return href("/webhooks");
  }),
];

function webhookFrom(visit: Visit): NewWebhook {
  if (field(visit, "kind") === "slack") {
    const [url, signing_secret] = [field(visit, "slack_url"), field(visit, "signing_secret")];
    const [events, approvers] = [visit.fields.getAll("slack_event"), SLACK.json(visit, "approvers")];
    return SLACK.check(NewWebhook, { kind: "slack", url, events, signing_secret, approvers });
  }
  if (field(visit, "kind") === "otlp") {
    const headers = headersFrom(visit);
    return OTLP.check(NewWebhook, {
      kind: "otlp",
      url: field(visit, "otlp_url"),
      headers,
      start: field(visit, "otlp_start"),
    });
  }
  const [url, events, groups] = [field(visit, "url"), visit.fields.getAll("event"), names(visit, "groups")];
  return STANDARD.check(NewWebhook, { kind: "standard", url, events, groups, start: field(visit, "start") });
}

async function webhooks(visit: Visit, { made, fault }: { made?: Child; fault?: Fault } = {}): Promise<View> {
  const { items } = await visit.api.listWebhooks();
  const rows = items.map((webhook) => <WebhookRow visit={visit} of={webhook} />);
  const empty = <Empty title="No webhooks">Add one to send out challenges, alerts or the audit log.</Empty>;
  const body = (
    <div class="columns">
      <Rows rows={rows} empty={empty} />
      <NewWebhookForms visit={visit} fault={fault} />
    </div>
  );
  return { ...titled("Webhooks", made, body), status: fault?.status };
}

function Made({ of: webhook }: { of: CreatedWebhook }) {
  const { secret, callback_url } = webhook;
  return (
    <Notice tone="allow">
      The webhook is added.{" "}
      {secret && ["Copy its secret now. It is not shown again. ", <code class="secret">{secret}</code>]}
      {takesAnswers(webhook) && [
        secret ? "Its answers go to:" : "Make this the request URL of the Slack app's interactivity:",
        <code class="secret">{callback_url}</code>,
      ]}
    </Notice>
  );
}

function NewWebhookForms({ visit, fault }: { visit: Visit; fault: Fault | undefined }) {
  const kind = field(visit, "kind");
  const standard = STANDARD.draw(
    visit,
    kind === "slack" || kind === "otlp" ? undefined : fault,
    "No webhook was added.",
  );
  const slack = SLACK.draw(visit, kind === "slack" ? fault : undefined, "No webhook was added.");
  const otlp = OTLP.draw(visit, kind === "otlp" ? fault : undefined, "No webhook was added.");
  const ticked = kind === "standard" ? undefined : ["challenge.opened", "challenge.closed"];
  return (
    <section class="card stack own-height">
      <h2>A new webhook</h2>
      <form class="stack" method="post" action={visit.href("/webhooks")}>
        {standard.notice}
        <input type="hidden" name="kind" value="standard" />
        <Input {...standard.at("url")} placeholder="https://example.com/approvals" required />
        <Choices {...standard.at("event")} of={WebhookEvent.options} ticked={ticked} />
        <Choices {...standard.at("start")} of={["now"]} />
        <Input {...standard.at("groups")} />
        <button type="submit" class="primary">
          Add the webhook
        </button>
      </form>
      <details open={kind === "slack"}>
        <summary>Or send challenges to Slack</summary>
        {/* A form's draft is kept under its address, so this one has its own. */}
        <form class="stack" method="post" action={visit.href("/webhooks", { to: "slack" })}>
          {slack.notice}
          <input type="hidden" name="kind" value="slack" />
          <Input {...slack.at("slack_url")} type="password" autocomplete="off" required />
          <Choices
            {...slack.at("slack_event")}
            of={["challenge.opened", "alert"]}
            ticked={kind === "slack" ? undefined : ["challenge.opened"]}
          />
          <Input {...slack.at("signing_secret")} type="password" autocomplete="off" />
          <TextArea {...slack.at("approvers")} rows={3} placeholder={'{"U012AB3CD": {"id": "ada"}}'} />
          <button type="submit" class="primary">
            Add Slack
          </button>
        </form>
      </details>
      <details open={kind === "otlp"}>
        <summary>Or send the audit log to OpenTelemetry</summary>
        <form class="stack" method="post" action={visit.href("/webhooks", { to: "otlp" })}>
          {otlp.notice}
          <input type="hidden" name="kind" value="otlp" />
          <Input {...otlp.at("otlp_url")} placeholder="https://otel.example.com/v1/logs" required />
          <Input {...otlp.at("header")} autocomplete="off" placeholder="Authorization" />
          <Input {...otlp.at("header_value")} type="password" autocomplete="off" />
          <Choices {...otlp.at("otlp_start")} of={["now"]} />
          <button type="submit" class="primary">
            Add OTLP
          </button>
        </form>
      </details>
    </section>
  );
}

function Trouble({ of: { status, failing_since } }: { of: Webhook }) {
  if (status === "disabled")
    return <p class="warning">Its endpoint has said that it is gone, so nothing more is sent.</p>;
  return failing_since ? (
    <p class="warning">{["Every attempt since ", <Time of={failing_since} />, " has failed."]}</p>
  ) : null;
}

function Lag({ of: { feed } }: { of: Webhook }) {
  if (!feed) return null;
  const { behind, behind_since, last_attempt: last, next_attempt_at } = feed;
  if (behind === 0) return <p class="muted">Its feed has delivered all of the audit log.</p>;
  return (
    <p class="muted">
      {behind === undefined
        ? "A log does not answer. Its feed may be behind"
        : `Its feed is ${counted(behind, "event")} behind`}
      {behind_since && [", since ", <Time of={behind_since} />]}.
      {last &&
        next_attempt_at && [` The last answer was ${answerOf(last)}. Again at `, <Time of={next_attempt_at} />, "."]}
    </p>
  );
}

const KINDS = { standard: "Standard", slack: "Slack", otlp: "OTLP" };

function WebhookRow({ visit: { href }, of: webhook }: { visit: Visit; of: Webhook }) {
  const { id, kind, url, events } = webhook;
  const question = "Delete this webhook, with its queue and its log?";
  return (
    <li class="spread">
      <div class="stack tight">
        <p class="line">
          <TextIn tag="strong">{url}</TextIn>
          <Badge of={healthOf(webhook)} />
        </p>
        <Trouble of={webhook} />
        <Lag of={webhook} />
        <p class="muted">
          {KINDS[kind]}, for {events?.join(", ") ?? "challenges"}. <a href={href(`/webhooks/${id}`)}>Deliveries</a>
        </p>
      </div>
      <Act label="Delete" action={href(`/webhooks/${id}/delete`)} confirm={question} />
    </li>
  );
}

function DeliveryRow({ of: delivery }: { of: Delivery }) {
  const { type, status, attempts, last_attempt: last, challenge_id, created_at, next_attempt_at } = delivery;
  return (
    <li class="event">
      <Time of={created_at} />
      <span>{type}</span>
      <span class="about">
        <Badge of={status} />
        <code>{challenge_id ? shortId(challenge_id) : topicOf(delivery)}</code>
        <span class="muted">
          {counted(attempts, "attempt")}
          {last && `, the last ${answerOf(last)}`}
          {next_attempt_at && [", again at ", <Time of={next_attempt_at} />]}
        </span>
      </span>
    </li>
  );
}
