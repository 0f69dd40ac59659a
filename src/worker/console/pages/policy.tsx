import type { Child } from "hono/jsx";
import type { PolicyDocument } from "../../../../schemas/configuration.ts";
import type { PolicyRule } from "../../../../schemas/policy.ts";
import { canonicalJson } from "../../../lang/json/write.ts";
import { Badge, Card, Empty, Notice, Rows, titled, Unpublished } from "../parts/blocks.tsx";
import { Condition, outline } from "../parts/condition.tsx";
import { Codes, Message } from "../parts/text.tsx";
import { Value } from "../parts/value.tsx";
import { field, get, unlessMissing, type View, type Visit } from "../visit.ts";

export const policyPages = [
  get("/policy", ["admin", "auditor"], async (visit) => {
    const [policy, release] = [await unlessMissing(visit.api.getPolicy()), field(visit, "release")];
    if (!policy) return titled("Rules", <Rows rows={[]} empty={<Unpublished />} />);
    return release === undefined ? rulesView("Rules", policy) : rulesOfRelease(visit, release, policy);
  }),
];

/** A link may lead straight to one rule, with the heading out of sight. So each rule says which release had it. */
async function rulesOfRelease({ api, href }: Visit, number: string, today: PolicyDocument): Promise<View> {
  const release = (await api.listReleases()).items.find((each) => String(each.release) === number);
  const toToday = <a href={href("/policy")}>See the active rules.</a>;
  if (!release) {
    const gone = <Empty title="No release has this number, or it is no longer kept">{toToday}</Empty>;
    return { ...titled("Rules", <div class="card">{gone}</div>), status: 404 };
  }
  const [title, policy] = [`Rules of release ${number}`, await api.getPolicy(release.policy_version)];
  if (release.active) return rulesView(title, policy, <p class="muted">This is the active release.</p>);

  const active = new Map(today.rules.map((rule) => [rule.id, canonicalJson(rule)]));
  const noteOn = (rule: PolicyRule) => {
    const now = active.get(rule.id);
    const isSame = now === canonicalJson(rule);
    const other = <a href={`${href("/policy")}#rule-${rule.id}`}>has it otherwise</a>;
    return (
      <p class={isSame ? "muted" : "warning"}>
        As release {number} had it. The active release {isSame ? "has the same" : now ? other : "has no such rule"}.
      </p>
    );
  };
  return rulesView(
    title,
    policy,
    <Notice tone="confirm">This release is not the active one. {toToday}</Notice>,
    noteOn,
  );
}

function rulesView(title: string, policy: PolicyDocument, notice?: Child, noteOn?: (rule: PolicyRule) => Child): View {
  const { v: _, version, rules, counters = [], ...settings } = policy;
  const named = Object.fromEntries(counters.map(({ id, ...counter }) => [`counter ${id}`, counter]));
  const rest = { ...named, ...settings };
  const body = (
    <div class="stack">
      <div class="spread">
        <h1>{title}</h1>
        <span class="muted">Version {version}</span>
      </div>
      {notice}
      {policy.observe && (
        <Notice tone="confirm">
          This policy only observes <Codes of={policy.observe} />. Their calls run where a rule would deny or ask.
        </Notice>
      )}
      <Rows
        rows={rules.map((rule) => <Rule of={rule}>{noteOn?.(rule)}</Rule>)}
        empty={<Empty title="The policy has no rule">Every call is denied.</Empty>}
      />
      {Object.keys(rest).length > 0 && (
        <Card title="Counters and settings">
          <Value of={rest} />
        </Card>
      )}
    </div>
  );
  return { title, body };
}

export function Rule({ of: rule, children }: { of: PolicyRule; children?: Child }) {
  const { id, effect, tools = "*", when, message, shadow, ...more } = rule;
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
        <p class="muted">
          <Message>{message}</Message>
        </p>
      )}
      {more.approval?.per_influence && (
        <p class="muted">A remembered yes counts only if the session already had the labels that it has now.</p>
      )}
      {Object.keys(more).length > 0 && <Value of={more} />}
      {children}
    </li>
  );
}
