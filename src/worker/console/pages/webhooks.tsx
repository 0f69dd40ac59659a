import type { Delivery, Webhook } from "../../../../schemas/webhooks.ts";
import { counted } from "../../../core/counted.ts";
import { Act, Badge, Empty, More, Rows } from "../parts/blocks.tsx";
import { Code, shortId, Text, Time } from "../parts/text.tsx";
import { field, get, post, type Visit } from "../visit.ts";

export const webhookPages = [
  get("/webhooks", ["admin"], async (visit) => {
    const { items } = await visit.api.listWebhooks();
    const body = (
      <div class="stack">
        <h1>Webhooks</h1>
        <Rows
          rows={items.map((webhook) => <WebhookRow visit={visit} of={webhook} />)}
          empty={
            <Empty title="No webhooks">
              Send challenges to a URL or to Slack with <code>countersign webhooks new</code>.
            </Empty>
          }
        />
      </div>
    );
    return { title: "Webhooks", body };
  }),

  get("/webhooks/:id", ["admin"], async (visit) => {
    const { api, id, href } = visit;
    const [{ items, cursor }, webhooks] = await Promise.all([
      api.listDeliveries(id, field(visit, "cursor")),
      api.listWebhooks(),
    ]);
    const body = (
      <div class="stack">
        <h1>Deliveries</h1>
        <p class="muted">
          To <Code>{webhooks.items.find((each) => each.id === id)?.url ?? id}</Code>
        </p>
        <Rows
          rows={items.map((delivery) => <DeliveryRow of={delivery} />)}
          empty={<Empty title="Nothing has been sent in the last week" />}
        />
        <More href={cursor && href(`/webhooks/${id}`, { cursor })}>Older</More>
      </div>
    );
    return { title: "Deliveries", body, tab: "/webhooks" };
  }),

  post("/webhooks/:id/delete", ["admin"], async ({ api, id, href }) => {
    await api.deleteWebhook(id);
    return href("/webhooks");
  }),
];

function WebhookRow({ visit: { href }, of: { id, kind, url, status, events } }: { visit: Visit; of: Webhook }) {
  return (
    <li class="spread">
      <div class="stack tight">
        <p class="line">
          <strong>
            <Text>{url}</Text>
          </strong>
          <Badge of={status} />
        </p>
        <p class="muted">
          {kind === "slack" ? "Slack" : "Standard"}, for {events?.join(", ") ?? "challenges"}.{" "}
          <a href={href(`/webhooks/${id}`)}>Deliveries</a>
        </p>
      </div>
      <Act action={href(`/webhooks/${id}/delete`)} confirm="Delete this webhook, with its queue and its log?">
        Delete
      </Act>
    </li>
  );
}

function DeliveryRow({
  of: { type, status, attempts, last_attempt: last, challenge_id, log, created_at, next_attempt_at },
}: {
  of: Delivery;
}) {
  return (
    <li class="event">
      <Time of={created_at} />
      <span>{type}</span>
      <span class="about">
        <Badge of={status} />
        <code>{challenge_id ? shortId(challenge_id) : `log ${log}`}</code>
        <span class="muted">
          {counted(attempts, "attempt")}
          {last && `, the last ${last.status ?? last.error}`}
          {next_attempt_at && (
            <>
              , again at <Time of={next_attempt_at} />
            </>
          )}
        </span>
      </span>
    </li>
  );
}
