/** The ways to stop agents: the freeze, and finding a session to close. */
import { Act, Input } from "../parts/blocks.tsx";
import { action } from "../parts/form.tsx";
import { get } from "../visit.ts";

const controls = get("/controls", ["admin"], async (visit) => {
  const { href, isFrozen } = visit;
  const toggle = href(isFrozen ? "/controls/unfreeze" : "/controls/freeze");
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
          <Act label="Lift the freeze" action={toggle} confirm="Let calls through again?" tone="primary" />
        ) : (
          <Act label="Freeze" action={toggle} confirm="Deny every call of this tenant?" />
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
});

export const controlPages = [
  controls,

  ...[true, false].flatMap((frozen) =>
    action(controls, `/controls/${frozen ? "freeze" : "unfreeze"}`, async ({ api, href }) => {
      await api.setFrozen(frozen);
      return href("/controls");
    }),
  ),
];
