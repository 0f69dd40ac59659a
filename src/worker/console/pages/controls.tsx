/** The pages that give and take away authority: the freeze, keys, webhooks and grants. */
import type { Child } from "hono/jsx";
import type { ListedGrant } from "../../../../schemas/grants.ts";
import { type Key, NewKey, Role } from "../../../../schemas/tenants.ts";
import type { Delivery, Webhook } from "../../../../schemas/webhooks.ts";
import { counted } from "../../../core/counted.ts";
import { visible } from "../../../core/visible.ts";
import { expectFormat } from "../../http/input.ts";
import { Act, Badge, Choices, Empty, Input, More, Notice, Rows, titled } from "../parts/blocks.tsx";
import { Code, Codes, Note, Reach, shortId, Text, TextIn, Time } from "../parts/text.tsx";
import { field, get, isRefused, names, post, type View, type Visit } from "../visit.ts";

export const controlPages = [
  get("/controls", ["admin"], async (visit) => {
    const { href, isFrozen } = visit;
    const action = href(isFrozen ? "/controls/unfreeze" : "/controls/freeze");
    const body = (
      <div class="stack">
        <h1>Stop</h1>
        <section class="card spread">
          <div class="stack tight">
            <h2>Every agent</h2>
            <p class="muted">
              A freeze denies all of the tenant's calls, and voids those not yet consumed, within seconds.
            </p>
          </div>
          {isFrozen ? (
            <Act label="Lift the freeze" action={action} confirm="Let calls through again?" tone="primary" />
          ) : (
            <Act label="Freeze" action={action} confirm="Deny every call of this tenant?" />
          )}
        </section>
        <form class="card stack" action={href("/sessions")}>
          <div class="stack tight">
            <h2>One session</h2>
            <p class="muted">Its page shows what it may do, and closes it at once.</p>
          </div>
          <div class="fields">
            <Input visit={visit} name="id" label="The session's id" placeholder="ses_…" required />
            <button type="submit">Find</button>
          </div>
        </form>
      </div>
    );
    return { title: "Stop", body };
  }),

  ...[true, false].map((frozen) =>
    post(`/controls/${frozen ? "freeze" : "unfreeze"}`, ["admin"], async ({ api, href }) => {
      await api.setFrozen(frozen);
      return href("/controls");
    }),
  ),

  get("/keys", ["admin"], (visit) => keys(visit)),

  post("/keys", ["admin"], async (visit) => {
    const [name, principal, public_key] = ["name", "principal", "public_key"].map((each) => field(visit, each));
    const asked = { name, roles: visit.fields.getAll("role"), principal, groups: names(visit, "groups"), public_key };
    try {
      const { key } = await visit.api.createKey(expectFormat(NewKey, asked, "The form"));
      const made = (
        <Notice tone="allow">
          Copy the new key now. It is not shown again. <code class="secret">{key}</code>
        </Notice>
      );
      return await keys({ ...visit, fields: new URLSearchParams() }, made);
    } catch (error) {
      if (!isRefused(error)) throw error;
      return { ...(await keys(visit, <Notice tone="deny">No key was made. {error.message}</Notice>)), status: 400 };
    }
  }),

  post("/keys/:id/revoke", ["admin"], async ({ api, id, href }) => {
    await api.revokeKey(id);
    return href("/keys");
  }),

  get("/webhooks", ["admin"], async (visit) => {
    const { items } = await visit.api.listWebhooks();
    const rows = items.map((webhook) => <WebhookRow visit={visit} of={webhook} />);
    const empty = (
      <Empty title="No webhooks">
        Send challenges to a URL or to Slack with <code>countersign webhooks new</code>.
      </Empty>
    );
    return titled("Webhooks", <Rows rows={rows} empty={empty} />);
  }),

  get("/webhooks/:id", ["admin"], async (visit) => {
    const { api, id, href } = visit;
    const pending = api.listDeliveries(id, field(visit, "cursor"));
    const [{ items, cursor }, webhooks] = await Promise.all([pending, api.listWebhooks()]);
    const url = webhooks.items.find((each) => each.id === id)?.url ?? id;
    const rows = items.map((delivery) => <DeliveryRow of={delivery} />);
    const to = <p class="muted">{["To ", <Code>{url}</Code>]}</p>;
    const list = <Rows rows={rows} empty={<Empty title="Nothing has been sent in the last week" />} />;
    const more = <More href={cursor && href(`/webhooks/${id}`, { cursor })}>Older</More>;
    return { ...titled("Deliveries", to, list, more), tab: "/webhooks" };
  }),

  post("/webhooks/:id/delete", ["admin"], async ({ api, id, href }) => {
    await api.deleteWebhook(id);
    return href("/webhooks");
  }),

  get("/grants", ["admin", "approver"], async (visit) => {
    const { items, cursor } = await visit.api.listGrants({ cursor: field(visit, "cursor") });
    const rows = items.map((grant) => <GrantRow visit={visit} grant={grant} />);
    const title = cursor ? "None on this page" : "No standing answers";
    const empty = <Empty title={title}>One is made when somebody has an answer remembered.</Empty>;
    const more = <More href={cursor && visit.href("/grants", { cursor })} />;
    return titled("Grants", <Rows rows={rows} empty={empty} />, more);
  }),

  post("/grants/:id/revoke", ["admin", "approver"], async ({ api, id, href }) => {
    await api.revoke(id);
    return href("/grants");
  }),
];

async function keys(visit: Visit, notice?: Child): Promise<View> {
  const { items } = await visit.api.listKeys();
  const body = (
    <div class="columns">
      <Rows rows={items.map((key) => <KeyRow visit={visit} of={key} />)} empty={null} />
      <form class="card stack own-height" method="post" action={visit.href("/keys")}>
        <h2>A new key</h2>
        <Input visit={visit} name="name" label="Name" required />
        <Choices visit={visit} name="role" label="Roles" of={Role.options} />
        <Input visit={visit} name="principal" label="For an approver: the person" />
        <Input visit={visit} name="groups" label="Their groups, with commas" />
        <Input visit={visit} name="public_key" label="Their public key, if they sign" />
        <button type="submit" class="primary">
          Make the key
        </button>
      </form>
    </div>
  );
  return titled("Keys", notice, body);
}

function KeyRow({ visit, of: key }: { visit: Visit; of: Key }) {
  const { id, name, roles, principal, groups, public_key, ceiling, created_at } = key;
  const question = `Revoke the key ${visible(name)}? The sessions that it opened end too.`;
  return (
    <li class="spread">
      <div class="stack tight">
        <p class="line">
          <TextIn tag="strong">{name}</TextIn>
          {roles.map((role) => (
            <Badge of={role} />
          ))}
          {id === visit.key.id && <span class="muted">signed in here</span>}
        </p>
        <p class="muted line">
          {principal && (
            <span>
              As <Text>{principal}</Text>
            </span>
          )}
          {groups && <Codes of={groups} />}
          {public_key && (
            <span>
              Signs with <Code>{`${public_key.slice(0, 8)}…`}</Code>
            </span>
          )}
          {ceiling && <span>Has a ceiling</span>}
          <span>
            Made <Time of={created_at} />
          </span>
        </p>
      </div>
      <Act label="Revoke" action={visit.href(`/keys/${id}/revoke`)} confirm={question} />
    </li>
  );
}

function WebhookRow({ visit: { href }, of: { id, kind, url, status, events } }: { visit: Visit; of: Webhook }) {
  const question = "Delete this webhook, with its queue and its log?";
  return (
    <li class="spread">
      <div class="stack tight">
        <p class="line">
          <TextIn tag="strong">{url}</TextIn>
          <Badge of={status} />
        </p>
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
          {last && `, the last ${last.status ?? last.error}`}
          {next_attempt_at && [", again at ", <Time of={next_attempt_at} />]}
        </span>
      </span>
    </li>
  );
}

function GrantRow({ visit: { key, can, href }, grant }: { visit: Visit; grant: ListedGrant }) {
  const { id, effect, tool, subject, session_id, resources = "*", uses, status, expires_at, created_by: maker } = grant;
  const isOwn = maker.as === "approver" && maker.id === key.principal;
  const question = `Revoke this ${effect} grant on ${tool}?`;
  const calls = resources === "*" ? "Any call" : ["Calls on ", <Reach of={grant} />];
  return (
    <li class="spread">
      <div class="stack tight">
        <p class="line">
          <Badge of={effect} />
          <strong>{tool}</strong>
          <span>
            for {subject === undefined ? "everyone" : <Text>{subject}</Text>}
            {session_id && `, in the session ${shortId(session_id)}`}
          </span>
          {status !== "active" && <Badge of={status} />}
        </p>
        <p class="muted">
          {grant.request_digest || grant.call_id ? "One exact request" : calls}
          {uses !== undefined && `, ${counted(uses, "use")} left`},{" "}
          {expires_at ? ["until ", <Time of={expires_at} />] : "with no end"}. By{" "}
          {maker.as === "admin" ? "an admin" : <Text>{maker.id}</Text>}.
        </p>
        <Note of={grant} />
      </div>
      {(can("admin") || isOwn) && <Act label="Revoke" action={href(`/grants/${id}/revoke`)} confirm={question} />}
    </li>
  );
}
