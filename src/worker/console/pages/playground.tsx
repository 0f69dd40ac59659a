import { type Evaluation, EvaluationRequest, type RuleTrace } from "../../../../schemas/evaluation.ts";
import { refusal } from "../../../../schemas/problems.ts";
import { InfluenceLabel, PermissionMode } from "../../../../schemas/vocabulary.ts";
import { parseJson } from "../../../lang/json/parse.ts";
import { expectFormat } from "../../http/input.ts";
import { Refused } from "../../http/problem.ts";
import {
  Badge,
  Card,
  Choices,
  Empty,
  Input,
  Notice,
  Rows,
  Select,
  titled,
  toneOf,
  Unpublished,
} from "../parts/blocks.tsx";
import { Condition } from "../parts/condition.tsx";
import { Resources, Text, TextIn } from "../parts/text.tsx";
import { field, get, isRefused, names, post, unlessMissing, type View, type Visit } from "../visit.ts";

const VERDICTS = { allow: "Allowed", confirm: "A person would be asked", deny: "Denied" };

export const playgroundPages = [
  get("/playground", ["admin"], (visit) => playground(visit)),

  post("/playground", ["admin"], async (visit) => {
    try {
      return await playground(visit, await visit.api.evaluate(callFrom(visit)));
    } catch (error) {
      if (!isRefused(error)) throw error;
      return { ...(await playground(visit, error.message)), status: 400 };
    }
  }),
];

function callFrom(visit: Visit): EvaluationRequest {
  const json = (name: string) => {
    const text = field(visit, name);
    const parsed = text === undefined ? undefined : parseJson(text);
    if (parsed?.ok === false)
      throw new Refused(refusal("invalid_json", `The ${name} are not JSON. ${parsed.error.message}`));
    return parsed?.value;
  };
  const root = field(visit, "workspace");
  const roots = field(visit, "roots")?.split(/\s*[\r\n]\s*/);
  const call = {
    tool: field(visit, "tool"),
    arguments_json: field(visit, "arguments") ?? "{}",
    facts: json("facts"),
    counters: json("counters"),
    subject: {
      id: field(visit, "subject") ?? "someone",
      groups: names(visit, "groups"),
      attributes: json("attributes"),
    },
    mode: field(visit, "mode"),
    workspace: (root ?? roots) && { root, roots },
    influence: visit.fields.getAll("influence"),
  };
  return expectFormat(EvaluationRequest, call, "The form");
}

async function playground(visit: Visit, result?: Evaluation | string): Promise<View> {
  const { tools = [] } = (await unlessMissing(visit.api.getRegistry())) ?? {};
  const unpublished = (
    <div class="card">
      <Unpublished />
    </div>
  );
  if (tools.length === 0) return titled("Playground", unpublished);
  const parts = (
    <div class="columns even">
      <Form visit={visit} tools={tools.map(({ name }) => name)} />
      <div class="stack" id="result">
        {typeof result === "object" && <Explanation of={result} />}
        {typeof result === "string" && (
          <Notice tone="deny">
            <Text>{result}</Text>
          </Notice>
        )}
        {result === undefined && (
          <div class="card">
            <Empty title="Try a call">
              It is decided by the active release, rule by rule. Nothing runs, and nothing is logged.
            </Empty>
          </div>
        )}
      </div>
    </div>
  );
  return titled("Playground", parts);
}

function Form({ visit, tools }: { visit: Visit; tools: readonly string[] }) {
  const hasMore = ["workspace", "roots", "facts", "counters", "attributes"].some((name) => field(visit, name));
  return (
    <form class="card stack" method="post" action={`${visit.href("/playground")}#result`}>
      <Select visit={visit} name="tool" label="Tool" of={tools} />
      <label>
        Arguments, as JSON
        <textarea class="mono" name="arguments" rows={5} placeholder="{}" autocapitalize="none" spellcheck={false}>
          {field(visit, "arguments")}
        </textarea>
      </label>
      <div class="fields">
        <Input visit={visit} name="subject" label="Subject" placeholder="someone" />
        <Input visit={visit} name="groups" label="Groups" placeholder="finance, staff" />
        <Select visit={visit} name="mode" label="Mode" of={PermissionMode.options} otherwise="prompt" />
      </div>
      <Choices visit={visit} name="influence" label="Influence" of={InfluenceLabel.options} />
      <details open={hasMore}>
        <summary>Workspace, facts, counters and attributes</summary>
        <div class="stack">
          <Input visit={visit} name="workspace" label="Workspace" placeholder="/home/ada/project" />
          <label>
            Further roots, one on each line
            <textarea class="mono" name="roots" rows={2} autocapitalize="none" spellcheck={false}>
              {field(visit, "roots")}
            </textarea>
          </label>
          <Input visit={visit} name="facts" label="Facts" placeholder={'{"status": "pending"}'} />
          <Input visit={visit} name="counters" label="Counters' totals" placeholder={'{"daily-spend": 900}'} />
          <Input visit={visit} name="attributes" label="The subject's attributes" placeholder={'{"desk": 4}'} />
        </div>
      </details>
      <button type="submit" class="primary">
        Explain
      </button>
    </form>
  );
}

function Explanation({ of: { outcome, release, reasons, resources, rules } }: { of: Evaluation }) {
  return (
    <>
      <div class={`notice ${toneOf(outcome)}`} role="status">
        <strong>
          {VERDICTS[outcome]}, under release {release}.
        </strong>
        {reasons.map(({ message }) => (
          <TextIn tag="p">{message}</TextIn>
        ))}
      </div>
      {resources.length > 0 && (
        <Card title="What it touches">
          <Resources of={resources} />
        </Card>
      )}
      <Rows rows={rules.map((rule) => <Traced of={rule} />)} empty={<Empty title="No rule was asked" />} />
    </>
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
