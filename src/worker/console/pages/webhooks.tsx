import type { Child } from "hono/jsx";
import {
  answerOf,
  type CreatedWebhook,
  type Delivery,
  healthOf,
  NewWebhook,
  type Webhook,
  WebhookEvent,
} from "../../../../schemas/webhooks.ts";
import { counted } from "../../../core/counted.ts";
import { Act, Badge, Choices, Empty, Input, More, Notice, Rows, TextArea, titled } from "../parts/blocks.tsx";
import { action, type Fault, Form, faultOf, withNotice } from "../parts/form.tsx";
import { Code, shortId, TextIn, Time } from "../parts/text.tsx";
import { field, get, names, post, type View, type Visit } from "../visit.ts";

const STANDARD = new Form({
  url: ["URL", "/url"],
  event: ["What it is sent", "/events"],
  groups: ["Groups that it may vouch for, with commas", "/groups"],
});

const SLACK = new Form({
  slack_url: ["The app's incoming webhook", "/url"],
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
    const log = <Rows rows={rows} empty={<Empty title="Nothing has been sent in the last week" />} />;
    const more = <More href={cursor && href(`/webhooks/${id}`, { cursor })}>Older</More>;
    return { ...titled("Deliveries", to, <Trouble of={webhook} />, log, more), tab: "/webhooks" };
  }),

  ...action(list, "/webhooks/:id/delete", async ({ api, id, href }) => {
    await api.deleteWebhook(id);
    return href("/webhooks");
  }),
];

function webhookFrom(visit: Visit): NewWebhook {
  if (field(visit, "kind") === "slack") {
    const [url, signing_secret] = [field(visit, "slack_url"), field(visit, "signing_secret")];
    return SLACK.check(NewWebhook, { kind: "slack", url, signing_secret, approvers: SLACK.json(visit, "approvers") });
  }
  const [url, events, groups] = [field(visit, "url"), visit.fields.getAll("event"), names(visit, "groups")];
  return STANDARD.check(NewWebhook, { kind: "standard", url, events, groups });
}

async function webhooks(visit: Visit, { made, fault }: { made?: Child; fault?: Fault } = {}): Promise<View> {
  const { items } = await visit.api.listWebhooks();
  const rows = items.map((webhook) => <WebhookRow visit={visit} of={webhook} />);
  const empty = <Empty title="No webhooks">Add one to send challenges to a URL or to Slack.</Empty>;
  const body = (
    <div class="columns">
      <Rows rows={rows} empty={empty} />
      <NewWebhookForms visit={visit} fault={fault} />
    </div>
  );
  return { ...titled("Webhooks", made, body), status: fault?.status };
}

function Made({ of: { secret, callback_url } }: { of: CreatedWebhook }) {
  return (
    <Notice tone="allow">
      The webhook is added.{" "}
      {secret && ["Copy its secret now. It is not shown again. ", <code class="secret">{secret}</code>]}
      {secret ? "Its answers go to:" : "Make this the request URL of the Slack app's interactivity:"}
      <code class="secret">{callback_url}</code>
    </Notice>
  );
}

function NewWebhookForms({ visit, fault }: { visit: Visit; fault: Fault | undefined }) {
  const kind = field(visit, "kind");
  const standard = STANDARD.draw(visit, kind === "slack" ? undefined : fault, "No webhook was added.");
  const slack = SLACK.draw(visit, kind === "slack" ? fault : undefined, "No webhook was added.");
  const ticked = kind === "standard" ? undefined : ["challenge.opened", "challenge.closed"];
  return (
    <section class="card stack own-height">
      <h2>A new webhook</h2>
      <form class="stack" method="post" action={visit.href("/webhooks")}>
        {standard.notice}
        <input type="hidden" name="kind" value="standard" />
        <Input {...standard.at("url")} placeholder="https://example.com/approvals" required />
        <Choices {...standard.at("event")} of={WebhookEvent.options} ticked={ticked} />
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
          <Input {...slack.at("signing_secret")} type="password" autocomplete="off" required />
          <TextArea {...slack.at("approvers")} rows={3} placeholder={'{"U012AB3CD": {"id": "ada"}}'} required />
          <button type="submit" class="primary">
            Add Slack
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
        <p class="muted">
          {kind === "slack" ? "Slack" : "Standard"}, for {events?.join(", ") ?? "challenges"}.{" "}
          <a href={href(`/webhooks/${id}`)}>Deliveries</a>
        </p>
      </div>
      <Act label="Delete" action={href(`/webhooks/${id}/delete`)} confirm={question} />
    </li>
  );
}

function DeliveryRow({ of: delivery }: { of: Delivery }) {
  const { type, status, attempts, last_attempt: last, challenge_id, log, created_at, next_attempt_at } = delivery;
  return (
    <li class="event">
      <Time of={created_at} />
      <span>{type}</span>
      <span class="about">
        <Badge of={status} />
        <code>{challenge_id ? shortId(challenge_id) : `log ${log}`}</code>
        <span class="muted">
          {counted(attempts, "attempt")}
          {last && `, the last ${answerOf(last)}`}
          {next_attempt_at && [", again at ", <Time of={next_attempt_at} />]}
        </span>
      </span>
    </li>
  );
}
