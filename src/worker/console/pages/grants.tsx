import type { ListedGrant } from "../../../../schemas/grants.ts";
import { counted } from "../../../core/counted.ts";
import { Act, Badge, Empty, More, Rows, titled } from "../parts/blocks.tsx";
import { action } from "../parts/form.tsx";
import { Code, Message, Note, Reach, Resources, shortId, Text, Time } from "../parts/text.tsx";
import { field, get, type Visit } from "../visit.ts";

const list = get("/grants", ["admin", "approver"], async (visit) => {
  const { items, cursor } = await visit.api.listGrants({ cursor: field(visit, "cursor") });
  const rows = items.map((grant) => <GrantRow visit={visit} grant={grant} />);
  const title = cursor || field(visit, "cursor") ? "None on this page" : "No standing answers";
  const empty = <Empty title={title}>One is made when somebody has an answer remembered.</Empty>;
  const more = <More href={cursor && visit.href("/grants", { cursor })} />;
  return titled("Grants", <Rows rows={rows} empty={empty} />, more);
});

export const grantPages = [
  list,

  ...action(list, "/grants/:id/revoke", async (visit) => {
    await visit.api.revoke(visit.id);
    return visit.href("/grants", { cursor: field(visit, "cursor") });
  }),
];

function GrantRow({ visit, grant }: { visit: Visit; grant: ListedGrant }) {
  const { key, can, href } = visit;
  const { id, effect, tool, subject, session_id, resources = "*", uses, status, expires_at, created_by: maker } = grant;
  const { request_digest, challenge_id } = grant;
  const isOwn = maker.as === "approver" && maker.id === key.principal;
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
          {request_digest ? "One exact request" : calls}
          {uses !== undefined && `, ${counted(uses, "use")} left`},{" "}
          {expires_at ? ["until ", <Time of={expires_at} />] : "with no end"}. By{" "}
          {maker.as === "admin" ? "an admin" : <Text>{maker.id}</Text>}
          {challenge_id && [
            ", in answer to ",
            can("approver") ? <a href={href(`/challenges/${challenge_id}`)}>its challenge</a> : shortId(challenge_id),
          ]}
          .
        </p>
        {request_digest && <Request of={grant} digest={request_digest} />}
        {grant.message && <Message>{grant.message}</Message>}
        <Note of={grant} />
      </div>
      {(can("admin") || isOwn) && (
        <Act label="Revoke" action={href(`/grants/${id}/revoke`)} confirm={`Revoke this ${effect} grant on ${tool}?`}>
          <input type="hidden" name="cursor" value={field(visit, "cursor")} />
        </Act>
      )}
    </li>
  );
}

/** Its arguments were erased with the challenge, so it is known by its time, its digest and what it touches. */
function Request({ of: { request, call_id }, digest }: { of: ListedGrant; digest: string }) {
  return (
    <>
      <p class="muted">
        The request <code title={digest}>{`${digest.slice(0, 12)}…`}</code>
        {call_id && [", of the call ", <Code>{call_id}</Code>]}
        {request && [", asked ", <Time of={request.asked_at} />]}
      </p>
      {request && request.resources.length > 0 && <Resources of={request.resources} />}
      {request && request.other_resources > 0 && <p class="muted">And {counted(request.other_resources, "other")}.</p>}
    </>
  );
}
