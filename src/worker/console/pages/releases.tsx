import type { Release } from "../../../../schemas/configuration.ts";
import { refusal } from "../../../../schemas/problems.ts";
import { Refused as RefusedByApi } from "../../../client/index.ts";
import {
  type Change,
  changedWords,
  difference,
  draftOf,
  type FieldChange,
  itemized,
  NO_RELEASE,
} from "../../../core/release/difference.ts";
import { writeJson } from "../../../lang/json/write.ts";
import { Refused } from "../../http/problem.ts";
import { localSetupOf } from "../local-setup.ts";
import { Act, Badge, Empty, Notice, type Pair, Pairs, Rows, titled, Unpublished } from "../parts/blocks.tsx";
import { action, withNotice } from "../parts/form.tsx";
import { Passage, Text, Time } from "../parts/text.tsx";
import { field, get, type View, type Visit } from "../visit.ts";

const RESTART_WARNING = "countersign serve publishes its file at each start, so a restart undoes a rollback.";

const one = get("/releases/:id", ["admin"], async (visit) => {
  const { api, id, href } = visit;
  const [{ items }, setup] = await Promise.all([api.listReleases(), localSetupOf(visit)]);
  const [shown, active] = [items.find(({ release }) => String(release) === id), items.find((each) => each.active)];
  if (!shown || !active)
    return withNotice(history(visit, items), 404, "No release has this number, or it is no longer kept.");
  // An earlier version did not record what a release replaced. The page then claims only to compare.
  const base = items.find(({ release }) => release === (shown.replaced ?? shown.release - 1));
  const [contents = NO_RELEASE, before, now] = await Promise.all(
    [shown, base, active].map((release) => contentsOf(visit, release)),
  );

  const label = shown.release < active.release ? "Roll back to this" : "Roll forward to this";
  const question = `Decide every call by release ${id}?${setup?.publishes ? `\n\n${RESTART_WARNING}` : ""}`;
  const changes = (from = NO_RELEASE) => {
    const rows = difference(from, contents).map((change) => <ChangeRow of={change} />);
    return <Rows rows={rows} empty={<Empty title="No difference" />} />;
  };
  const body = (
    <div class="stack">
      <div class="spread">
        <h1>
          Release {id} {shown.active && <Badge of="active" />}
        </h1>
        {!shown.active && (
          <Act label={label} action={href(`/releases/${id}/activate`)} confirm={question} tone="primary">
            <input type="hidden" name="active" value={active.release} />
          </Act>
        )}
      </div>
      <p class="muted">
        Published <Time of={shown.created_at} />. <a href={href("/policy", { release: id })}>Its rules</a>
      </p>
      {!shown.active && <h2>What activating it would change from release {active.release}</h2>}
      {!shown.active && changes(now)}
      <h2>
        {base
          ? `${shown.replaced ? "What it changed" : "How it differs"} from release ${base.release}`
          : "What it holds"}
      </h2>
      {changes(before)}
    </div>
  );
  return { title: `Release ${id}`, body, tab: "/releases" };
});

export const releasePages = [
  get("/releases", ["admin"], async (visit) => {
    const [{ items }, setup] = await Promise.all([visit.api.listReleases(), localSetupOf(visit)]);
    return history(visit, items, setup?.publishes);
  }),

  one,

  ...action(one, "/releases/:id/activate", async (visit) => {
    // The difference that the person saw was from this release.
    try {
      await visit.api.activateRelease(Number(visit.id), { ifRelease: Number(field(visit, "active")) });
      return visit.href("/releases");
    } catch (error) {
      if (!(error instanceof RefusedByApi) || error.code !== "release_changed") throw error;
      throw new Refused(refusal(error.code, "Another release became active meanwhile. Look again."));
    }
  }),
];

/** Every publication, rollback and roll forward, newest first. */
function history({ href }: Visit, releases: readonly Release[], isRepublished = false): View {
  const steps = releases
    .flatMap((of) => [
      ...(of.activations ?? [])
        .toReversed()
        .map(({ time, replaced }) => ({ of, time, replaced, isPublication: false })),
      { of, time: of.created_at, replaced: of.replaced, isPublication: true },
    ])
    .sort((a, b) => Date.parse(b.time) - Date.parse(a.time));
  const inForce = steps.find(({ of }) => of.active);

  const rows = steps.map((step) => {
    const { of, time, replaced = 0, isPublication } = step;
    const rolled = `Rolled ${of.release < replaced ? "back" : "forward"} to release`;
    const endedRollback = isPublication && replaced > 0 && replaced < of.release - 1;
    return (
      <li class="spread">
        <p class="line">
          <a href={href(`/releases/${of.release}`)}>
            <strong>{`${isPublication ? "Release" : rolled} ${of.release}`}</strong>
          </a>
          {step === inForce && <Badge of="active" />}
          <span class="muted">
            {isPublication ? `tools v${of.registry_version}, rules v${of.policy_version}` : `from release ${replaced}`}
          </span>
          {endedRollback && <span class="warning">ended the rollback to release {replaced}</span>}
        </p>
        <Time of={time} />
      </li>
    );
  });
  const warning = isRepublished && releases[0]?.active === false && <Notice tone="confirm">{RESTART_WARNING}</Notice>;
  return { ...titled("Releases", warning, <Rows rows={rows} empty={<Unpublished />} />), tab: "/releases" };
}

async function contentsOf({ api }: Visit, release: Release | undefined) {
  if (!release) return undefined;
  const { registry_version: registry, policy_version: policy } = release;
  return draftOf(...(await Promise.all([api.getRegistry(registry), api.getPolicy(policy)])));
}

const TONES = { added: "allow", changed: "confirm", removed: "deny" };

function ChangeRow({ of: { kind, name, change, fields } }: { of: Change }) {
  const pairs = fields
    .flatMap(itemized)
    .map((each): Pair => [<Text>{each.path.slice(1) || name}</Text>, <Sides of={each} />]);
  return (
    <li class="stack tight">
      <p class="line">
        <Badge of={TONES[change]}>{change}</Badge>
        <span>
          {kind} <strong>{name}</strong>
        </span>
      </p>
      {pairs.length > 0 && <Pairs kind="value" of={pairs} />}
    </li>
  );
}

function Sides({ of: field }: { of: FieldChange }) {
  const side = (Tag: "del" | "ins", value: unknown) =>
    value !== undefined && (
      <Tag>
        <Passage>{writeJson(value)}</Passage>
      </Tag>
    );
  const whole = [side("del", field.before), side("ins", field.after)];
  const words = changedWords(field)?.map(({ text, change }) => {
    const Tag = change === "removed" ? "del" : change === "added" ? "ins" : "span";
    return (
      <Tag>
        <Text>{text}</Text>
      </Tag>
    );
  });
  if (!words) return <>{whole}</>;
  return (
    <>
      <p class="passage words">{words}</p>
      <details>
        <summary>Show both in full</summary>
        {whole}
      </details>
    </>
  );
}
