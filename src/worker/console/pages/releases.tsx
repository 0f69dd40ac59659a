import type { Release } from "../../../../schemas/configuration.ts";
import { refusal } from "../../../../schemas/problems.ts";
import { Refused as RefusedByApi } from "../../../client/index.ts";
import { type Change, difference, draftOf, NO_RELEASE } from "../../../core/release/difference.ts";
import { writeJson } from "../../../lang/json/write.ts";
import { Refused } from "../../http/problem.ts";
import { Act, Badge, Empty, Notice, Rows, Unpublished } from "../parts/blocks.tsx";
import { Passage, Text, Time } from "../parts/text.tsx";
import { field, get, post, type Visit } from "../visit.ts";

const TONES = { added: "allow", changed: "confirm", removed: "deny" };

export const releasePages = [
  get("/releases", ["admin"], async ({ api, href }) => {
    const rows = (await api.listReleases()).items.map(
      ({ release, active, created_at, registry_version, policy_version }) => (
        <li class="spread">
          <p class="line">
            <a href={href(`/releases/${release}`)}>
              <strong>Release {release}</strong>
            </a>
            {active && <Badge of="active" />}
            <span class="muted">
              tools v{registry_version}, rules v{policy_version}
            </span>
          </p>
          <Time of={created_at} />
        </li>
      ),
    );
    const body = (
      <div class="stack">
        <h1>Releases</h1>
        <Rows rows={rows} empty={<Unpublished />} />
      </div>
    );
    return { title: "Releases", body };
  }),

  get("/releases/:id", ["admin"], async (visit) => {
    const { api, id, href } = visit;
    const { items } = await api.listReleases();
    const at = items.findIndex(({ release }) => String(release) === id);
    const [shown, previous, active] = [items[at], items[at + 1], items.find((each) => each.active)];
    if (!shown || !active)
      throw new Refused(refusal("not_found", "No release has this number, or it is no longer kept."));
    const [contents, before, now] = await Promise.all(
      [shown, previous, active].map((release) => contentsOf(visit, release)),
    );

    const changes = (from = NO_RELEASE) => (
      <Rows
        rows={difference(from, contents ?? NO_RELEASE).map((change) => <ChangeRow of={change} />)}
        empty={<Empty title="No difference" />}
      />
    );
    const body = (
      <div class="stack">
        {field(visit, "stale") && !shown.active && (
          <Notice tone="deny">Nothing was changed, because another release became active meanwhile. Look again.</Notice>
        )}
        <div class="spread">
          <h1>
            Release {id} {shown.active && <Badge of="active" />}
          </h1>
          {!shown.active && (
            <Act
              action={href(`/releases/${id}/activate`)}
              fields={{ active: active.release }}
              confirm={`Decide every call by release ${id}?`}
              tone="primary"
            >
              {shown.release < active.release ? "Roll back to this" : "Roll forward to this"}
            </Act>
          )}
        </div>
        {!shown.active && <h2>What activating it would change from release {active.release}</h2>}
        {!shown.active && changes(now)}
        <h2>{previous ? `What it changed from release ${previous.release}` : "What it holds"}</h2>
        {changes(before)}
      </div>
    );
    return { title: `Release ${id}`, body, tab: "/releases" };
  }),

  post("/releases/:id/activate", ["admin"], async (visit) => {
    // The difference that the person saw was from this release.
    try {
      await visit.api.activateRelease(Number(visit.id), { ifRelease: Number(field(visit, "active")) });
      return visit.href("/releases");
    } catch (error) {
      if (!(error instanceof RefusedByApi) || error.status !== 412) throw error;
      return visit.href(`/releases/${visit.id}`, { stale: 1 });
    }
  }),
];

async function contentsOf({ api }: Visit, release: Release | undefined) {
  return (
    release &&
    draftOf(...(await Promise.all([api.getRegistry(release.registry_version), api.getPolicy(release.policy_version)])))
  );
}

function ChangeRow({ of: { kind, name, change, fields } }: { of: Change }) {
  return (
    <li class="stack tight">
      <p class="line">
        <Badge of={TONES[change]}>{change}</Badge>
        <span>
          {kind} <strong>{name}</strong>
        </span>
      </p>
      {fields.length > 0 && (
        <dl class="value">
          {fields.map(({ path, before, after }) => (
            <div>
              <dt>
                <Text>{path.slice(1) || name}</Text>
              </dt>
              <dd>
                {before !== undefined && (
                  <del>
                    <Passage>{writeJson(before)}</Passage>
                  </del>
                )}
                {after !== undefined && (
                  <ins>
                    <Passage>{writeJson(after)}</Passage>
                  </ins>
                )}
              </dd>
            </div>
          ))}
        </dl>
      )}
    </li>
  );
}
