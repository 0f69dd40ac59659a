import type { ListedGrant } from "../../../../schemas/grants.ts";
import { counted } from "../../../core/counted.ts";
import { Act, Badge, Empty, More, Rows } from "../parts/blocks.tsx";
import { Patterns, shortId, Text, Time } from "../parts/text.tsx";
import { field, get, post, type Visit } from "../visit.ts";

export const grantPages = [
  get("/grants", ["admin", "approver"], async (visit) => {
    const { items, cursor } = await visit.api.listGrants({ cursor: field(visit, "cursor") });
    const body = (
      <div class="stack">
        <h1>Grants</h1>
        <Rows
          rows={items.map((grant) => <GrantRow visit={visit} grant={grant} />)}
          empty={
            <Empty title={cursor ? "None on this page" : "No standing answers"}>
              One is made when somebody has an answer remembered.
            </Empty>
          }
        />
        <More href={cursor && visit.href("/grants", { cursor })} />
      </div>
    );
    return { title: "Grants", body };
  }),

  post("/grants/:id/revoke", ["admin", "approver"], async ({ api, id, href }) => {
    await api.revoke(id);
    return href("/grants");
  }),
];

function GrantRow({ visit: { key, can, href }, grant }: { visit: Visit; grant: ListedGrant }) {
  const { id, effect, tool, subject, session_id, resources = "*", uses, status, expires_at, created_by: maker } = grant;
  const isOwn = maker.as === "approver" && maker.id === key.principal;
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
          {grant.request_digest || grant.call_id ? (
            "One exact request"
          ) : resources === "*" ? (
            "Any call"
          ) : (
            <>
              Calls on <Patterns of={resources} />
            </>
          )}
          {uses !== undefined && `, ${counted(uses, "use")} left`},{" "}
          {expires_at ? (
            <>
              until <Time of={expires_at} />
            </>
          ) : (
            "with no end"
          )}
          . By {maker.as === "admin" ? "an admin" : <Text>{maker.id}</Text>}.
        </p>
      </div>
      {(can("admin") || isOwn) && (
        <Act action={href(`/grants/${id}/revoke`)} confirm={`Revoke this ${effect} grant on ${tool}?`}>
          Revoke
        </Act>
      )}
    </li>
  );
}
