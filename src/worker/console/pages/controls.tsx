import { SessionID } from "../../../../schemas/ids.ts";
import { expectFormat } from "../../http/input.ts";
import { Act } from "../parts/blocks.tsx";
import { Input } from "../parts/forms.tsx";
import { field, get, post } from "../visit.ts";

export const controlPages = [
  get("/controls", ["admin"], async (visit) => {
    const { href, isFrozen } = visit;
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
            <Act action={href("/controls/unfreeze")} confirm="Let calls through again?" tone="primary">
              Lift the freeze
            </Act>
          ) : (
            <Act action={href("/controls/freeze")} confirm="Deny every call of this tenant?">
              Freeze
            </Act>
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

  get("/sessions", ["admin"], async (visit) => {
    const id = expectFormat(SessionID, field(visit, "id"), "The session's id");
    return visit.c.redirect(visit.href(`/sessions/${id}`), 303);
  }),

  ...[true, false].map((frozen) =>
    post(`/controls/${frozen ? "freeze" : "unfreeze"}`, ["admin"], async ({ api, href }) => {
      await api.setFrozen(frozen);
      return href("/controls");
    }),
  ),
];
