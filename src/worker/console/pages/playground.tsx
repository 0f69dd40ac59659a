import type { DecisionReason } from "../../../../schemas/calls.ts";
import { type Evaluation, EvaluationRequest, type RuleTrace } from "../../../../schemas/evaluation.ts";
import { InfluenceLabel, PermissionMode } from "../../../../schemas/vocabulary.ts";
import {
  Badge,
  Card,
  Choices,
  Empty,
  Facts,
  Input,
  Notice,
  Rows,
  Select,
  TextArea,
  titled,
  toneOf,
  Unpublished,
} from "../parts/blocks.tsx";
import { Condition } from "../parts/condition.tsx";
import { type Fault, Form, faultOf } from "../parts/form.tsx";
import { Code, Codes, Message, Resources } from "../parts/text.tsx";
import { field, get, names, post, unlessMissing, type View, type Visit } from "../visit.ts";

const VERDICTS = { allow: "Allowed", confirm: "A person would be asked", deny: "Denied" };

/** Half of the 16 KB that Cloudflare allows an address, which leaves room to carry it through signing in. */
const QUERY_CHARACTERS = 8000;

const FOLDED = {
  workspace: ["Workspace", "/workspace/root"],
  roots: ["Further roots, one on each line", "/workspace/roots"],
  cwd: ["The call's directory", "/cwd"],
  facts: ["Facts", "/facts"],
  counters: ["Counters' imagined totals", "/counters"],
  attributes: ["The subject's attributes", "/subject/attributes"],
} as const;

const FORM = new Form({
  tool: ["Tool", "/tool"],
  arguments: ["Arguments, as JSON", "/arguments_json"],
  subject: ["Subject", "/subject/id"],
  groups: ["Groups", "/subject/groups"],
  mode: ["Mode", "/mode"],
  influence: ["Influence", "/influence"],
  ...FOLDED,
});

export const playgroundPages = [
  get("/playground", ["admin"], playground),

  // The call goes into the page's address, where it outlasts a reload and can be passed on.
  post("/playground", ["admin"], async (visit) => {
    const query = `${new URLSearchParams([...visit.fields].filter(([, value]) => value !== ""))}`;
    return query.length <= QUERY_CHARACTERS ? `${visit.href("/playground")}?${query}` : playground(visit);
  }),
];

/** A call as the tenant stands, and by the rules alone. They differ during a freeze, or under a tenant-wide grant. */
interface Trial {
  readonly call: EvaluationRequest;
  readonly actual: Evaluation;
  readonly byRules: Evaluation;
}

async function tryCall(visit: Visit): Promise<Trial> {
  const root = field(visit, "workspace");
  const roots = field(visit, "roots")?.split(/\s*[\r\n]\s*/);
  const call = FORM.check(EvaluationRequest, {
    tool: field(visit, "tool"),
    arguments_json: field(visit, "arguments") ?? "{}",
    cwd: field(visit, "cwd"),
    facts: FORM.json(visit, "facts"),
    counters: FORM.json(visit, "counters"),
    subject: {
      id: field(visit, "subject") ?? "someone",
      groups: names(visit, "groups"),
      attributes: FORM.json(visit, "attributes"),
    },
    mode: field(visit, "mode"),
    workspace: (root ?? roots) && { root, roots },
    influence: visit.fields.getAll("influence"),
  });
  const { api } = visit;
  const [actual, byRules] = await Promise.all([api.evaluate({ ...call, tenant_state: true }), api.evaluate(call)]);
  return { call, actual, byRules };
}

async function playground(visit: Visit): Promise<View> {
  const { tools = [] } = (await unlessMissing(visit.api.getRegistry())) ?? {};
  if (tools.length === 0) return titled("Playground", <Rows rows={[]} empty={<Unpublished />} />);

  const isSent = visit.fields.has("explain");
  const tried = isSent ? await tryCall(visit).catch(faultOf) : undefined;
  const [trial, fault] = tried && "call" in tried ? [tried, undefined] : [undefined, tried];
  const parts = (
    <div class="columns even">
      <CallForm visit={visit} tools={tools.map(({ name }) => name)} isSent={isSent} fault={fault} />
      <div class="stack" id={trial && "result"}>
        {trial ? (
          <Explanation of={trial} />
        ) : (
          <div class="card">
            <Empty title="Try a call">
              The active release decides it, rule by rule, in an imagined session. Nothing runs, and nothing is logged.
            </Empty>
          </div>
        )}
        {visit.c.req.method === "POST" && (
          <Notice tone="plain">This call is too long for the page's address, so a reload may lose it.</Notice>
        )}
      </div>
    </div>
  );
  return { ...titled("Playground", parts), status: fault?.status };
}

function CallForm(props: { visit: Visit; tools: readonly string[]; isSent: boolean; fault: Fault | undefined }) {
  const { visit, tools, isSent, fault } = props;
  const { at, notice } = FORM.draw(visit, fault);
  // An address may name a tool that has gone since. The form must still show the call that was decided.
  const choices = [...new Set([...tools, field(visit, "tool") ?? []].flat())];
  return (
    <form class="card stack" method="post" action={`${visit.href("/playground")}#result`}>
      {notice}
      <input type="hidden" name="explain" value="1" />
      <Select {...at("tool")} of={choices} />
      <TextArea {...at("arguments")} rows={5} placeholder="{}" />
      <div class="fields">
        <Input {...at("subject")} placeholder="someone" />
        <Input {...at("groups")} placeholder="finance, staff" />
        <Select {...at("mode")} of={PermissionMode.options} otherwise="prompt" />
      </div>
      <div>
        <Choices {...at("influence")} of={InfluenceLabel.options} ticked={isSent ? undefined : ["unknown"]} />
        <small>
          A real session has <code>unknown</code>, unless its host opens it with <code>influence_complete</code>.
        </small>
      </div>
      <details open={Object.keys(FOLDED).some((name) => field(visit, name))}>
        <summary>Workspace, facts, counters and attributes</summary>
        <div class="stack">
          <Input {...at("workspace")} placeholder="/home/ada/project" />
          <TextArea {...at("roots")} rows={2} />
          <Input {...at("cwd")} />
          <Input {...at("facts")} placeholder={'{"status": "pending"}'} />
          <Input {...at("counters")} placeholder={'{"daily-spend": 900}'} />
          <Input {...at("attributes")} placeholder={'{"desk": 4}'} />
        </div>
      </details>
      <button type="submit" class="primary">
        Explain
      </button>
    </form>
  );
}

function Explanation({ of: { call, actual, byRules } }: { of: Trial }) {
  const { resources, rules } = byRules;
  return (
    <>
      <div class={`notice ${toneOf(actual.outcome)}`} role="status">
        <strong>
          {VERDICTS[actual.outcome]}, under release {actual.release}.
          {actual.would &&
            ` Only because it is observed: enforced, the policy would ${actual.would === "deny" ? "deny it" : "ask"}.`}
        </strong>
        {actual.reasons.map((reason) => (
          <Reason of={reason} />
        ))}
      </div>
      {actual.outcome !== byRules.outcome && (
        <p class="muted">
          The rules alone would {byRules.outcome === "confirm" ? "ask a person about" : byRules.outcome} it.
        </p>
      )}
      {resources.length > 0 && (
        <Card title="What it touches">
          <Resources of={resources} />
        </Card>
      )}
      <Rows rows={rules.map((rule) => <Traced of={rule} />)} empty={<Empty title="No rule was asked" />} />
      <Imagined of={call} />
    </>
  );
}

function Reason({ of: { message, path } }: { of: DecisionReason }) {
  return (
    <p>
      {path && !message.includes(path) && ["At ", <Code>{path}</Code>, ": "]}
      <Message>{message}</Message>
    </p>
  );
}

/** Each way in which a real session may be decided otherwise. */
function Imagined({ of: { influence = [], counters = {} } }: { of: EvaluationRequest }) {
  const totals = Object.entries(counters).map(([id, total]) => `${id} ${total}`);
  const start = totals.length > 0 ? [<Codes of={totals} />, " and any other at 0."] : "All start at 0.";
  return (
    <Card title="The session is imagined">
      <Facts
        of={{
          Counters: [start, " No real total is read."],
          Influence: influence.length > 0 ? <Codes of={influence} /> : "None",
          Authority: "It intends everything, and no key's ceiling holds it.",
          Grants: "Only those for everyone apply, and none of the subject's own.",
        }}
      />
    </Card>
  );
}

function Traced({ of: { id, effect, shadow, value, when } }: { of: RuleTrace }) {
  const said =
    value === true ? "fires" : value === false ? "does not fire" : value === "opaque" ? "cannot tell" : "is in error";
  return (
    <li class="stack tight">
      <p class="line">
        <Badge of={value === false ? "" : effect}>{effect}</Badge>
        <strong>{id}</strong>
        {shadow && <Badge of="shadow" />}
        <span class="muted">{said}</span>
      </p>
      {when && <Condition of={when} />}
    </li>
  );
}
