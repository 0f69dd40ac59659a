import type { Release, ToolDefinition } from "../../../../schemas/configuration.ts";
import type { PolicyRule } from "../../../../schemas/policy.ts";
import { refusal } from "../../../../schemas/problems.ts";
import { Refused as RefusedByApi } from "../../../client/index.ts";
import { type Change, difference, draftOf, NO_RELEASE } from "../../../core/release/difference.ts";
import { writeJson } from "../../../lang/json/write.ts";
import { Refused } from "../../http/problem.ts";
import {
  Act,
  Badge,
  Card,
  Empty,
  Facts,
  Notice,
  type Pair,
  Pairs,
  Rows,
  titled,
  Unpublished,
} from "../parts/blocks.tsx";
import { Condition, outline } from "../parts/condition.tsx";
import { Codes, Passage, Text, TextIn, Time } from "../parts/text.tsx";
import { Value } from "../parts/value.tsx";
import { field, get, post, unlessMissing, type Visit } from "../visit.ts";

export const policyPages = [
  get("/policy", ["admin", "auditor"], async ({ api }) => {
    const { v: _, version, rules = [], counters = [], ...settings } = (await unlessMissing(api.getPolicy())) ?? {};
    const named = Object.fromEntries(counters.map(({ id, ...counter }) => [`counter ${id}`, counter]));
    const rest = { ...named, ...settings };
    const body = (
      <div class="stack">
        <div class="spread">
          <h1>Rules</h1>
          {version && <span class="muted">Version {version}</span>}
        </div>
        <Rows
          rows={rules.map((rule) => <Rule of={rule} />)}
          empty={version ? <Empty title="The policy has no rule">Every call is denied.</Empty> : <Unpublished />}
        />
        {Object.keys(rest).length > 0 && (
          <Card title="Counters and settings">
            <Value of={rest} />
          </Card>
        )}
      </div>
    );
    return { title: "Rules", body };
  }),

  get("/tools", ["admin", "auditor"], async (visit) => {
    const { tools = [] } = (await unlessMissing(visit.api.getRegistry())) ?? {};
    const rows = tools.map((tool) => <ToolRow visit={visit} tool={tool} />);
    return titled("Tools", <Rows rows={rows} empty={<Unpublished />} />);
  }),

  get("/tools/:id", ["admin", "auditor"], async ({ api, id, href, can }) => {
    const tool = (await api.getRegistry()).tools.find(({ name }) => name === id);
    const missing = <Empty title="The active release has no such tool" />;
    if (!tool) return { title: "No such tool", body: missing, tab: "/tools", status: 404 };
    const { name, description, effect, risk, capabilities, version, lifecycle, incidental, ...rest } = tool;
    const analyzed = (tool.resources ?? []).filter(({ analyze }) => analyze).map(({ from }) => from);
    const body = (
      <div class="stack">
        <div class="spread">
          <h1>{name}</h1>
          {can("admin") && (
            <a class="button" href={href("/playground", { tool: name })}>
              Try it
            </a>
          )}
        </div>
        <section class="card stack">
          {description && <Passage>{description}</Passage>}
          <Facts
            of={{
              Effect: <Badge of={effect} />,
              Risk: <Badge of={risk} />,
              Capabilities: <Codes of={capabilities} />,
              Version: `${version}, ${lifecycle}`,
              Analyzed: analyzed.length > 0 && [
                <Codes of={analyzed} />,
                " Rules see what known programs read and write.",
              ],
              Incidental: incidental && [
                <Codes of={incidental} />,
                " Shown to approvers, but read by no rule and matched by no answer.",
              ],
            }}
          />
        </section>
        <Card title="The rest of its definition">
          <Value of={rest} />
        </Card>
      </div>
    );
    return { title: name, body, tab: "/tools" };
  }),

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
    return titled("Releases", <Rows rows={rows} empty={<Unpublished />} />);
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

    const label = shown.release < active.release ? "Roll back to this" : "Roll forward to this";
    const question = `Decide every call by release ${id}?`;
    const changes = (from = NO_RELEASE) => {
      const rows = difference(from, contents ?? NO_RELEASE).map((change) => <ChangeRow of={change} />);
      return <Rows rows={rows} empty={<Empty title="No difference" />} />;
    };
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
            <Act label={label} action={href(`/releases/${id}/activate`)} confirm={question} tone="primary">
              <input type="hidden" name="active" value={active.release} />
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

function Rule({ of: { id, effect, tools = "*", when, message, shadow, ...more } }: { of: PolicyRule }) {
  return (
    <li id={`rule-${id}`} class="stack tight">
      <p class="line">
        <Badge of={effect} />
        <strong>{id}</strong>
        {shadow && <Badge of="shadow" />}
        <Codes of={tools} />
      </p>
      {when && <Condition of={outline(when)} />}
      {message && (
        <TextIn tag="p" class="muted">
          {message}
        </TextIn>
      )}
      {more.approval?.per_influence && (
        <p class="muted">A remembered yes counts only if the session already had the labels that it has now.</p>
      )}
      {Object.keys(more).length > 0 && <Value of={more} />}
    </li>
  );
}

function ToolRow({ visit, tool }: { visit: Visit; tool: ToolDefinition }) {
  const { name, description, effect, risk, lifecycle } = tool;
  return (
    <li class="stack tight">
      <p class="line">
        <a href={visit.href(`/tools/${name}`)}>
          <strong>{name}</strong>
        </a>
        <Badge of={effect} />
        <Badge of={risk}>{risk} risk</Badge>
        {lifecycle !== "active" && <Badge of={lifecycle} />}
      </p>
      {description && (
        <div class="muted prose">
          <Passage>{description}</Passage>
        </div>
      )}
    </li>
  );
}

const TONES = { added: "allow", changed: "confirm", removed: "deny" };

async function contentsOf({ api }: Visit, release: Release | undefined) {
  if (!release) return undefined;
  const { registry_version: registry, policy_version: policy } = release;
  return draftOf(...(await Promise.all([api.getRegistry(registry), api.getPolicy(policy)])));
}

function ChangeRow({ of: { kind, name, change, fields } }: { of: Change }) {
  const side = (Tag: "del" | "ins", value: unknown) =>
    value !== undefined && (
      <Tag>
        <Passage>{writeJson(value)}</Passage>
      </Tag>
    );
  const pairs = fields.map(({ path, before, after }): Pair => {
    return [<Text>{path.slice(1) || name}</Text>, [side("del", before), side("ins", after)]];
  });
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
