import type { PolicyDocument, ToolDefinition } from "../../../../schemas/configuration.ts";
import type { PolicyRule } from "../../../../schemas/policy.ts";
import { counted } from "../../../core/counted.ts";
import { ToolSets } from "../../../core/release/tool-sets.ts";
import { Badge, Card, Empty, Facts, Input, Rows, titled, Unpublished } from "../parts/blocks.tsx";
import { Codes, Passage } from "../parts/text.tsx";
import { Value } from "../parts/value.tsx";
import { field, get, unlessMissing, type Visit } from "../visit.ts";
import { Rule } from "./policy.tsx";

export const toolPages = [
  get("/tools", ["admin", "auditor"], async (visit) => {
    const registry = await unlessMissing(visit.api.getRegistry());
    if (!registry) return titled("Tools", <Rows rows={[]} empty={<Unpublished />} />);
    const words = field(visit, "q")?.toLowerCase().split(/\s+/) ?? [];
    const found = registry.tools.filter((tool) => mentions(tool, words));
    const search = (
      <form class="fields" action={visit.href("/tools")}>
        <Input visit={visit} name="q" label="Name, description, capability, effect or risk" />
        <button type="submit">Search</button>
      </form>
    );
    const count = words.length > 0 && (
      <p class="muted">
        {found.length} of {counted(registry.tools.length, "tool")}. <a href={visit.href("/tools")}>Show all</a>
      </p>
    );
    const rows = found.map((tool) => <ToolRow visit={visit} tool={tool} />);
    const empty = <Empty title={words.length > 0 ? "No tool matches" : "The active release has no tool"} />;
    return titled("Tools", search, count, <Rows rows={rows} empty={empty} />);
  }),

  get("/tools/:id", ["admin", "auditor"], async ({ api, id, href, can }) => {
    const [registry, policy] = await Promise.all([unlessMissing(api.getRegistry()), unlessMissing(api.getPolicy())]);
    const tool = registry?.tools.find(({ name }) => name === id);
    const missing = <Empty title="The active release has no such tool" />;
    if (!tool || !policy) return { title: "No such tool", body: missing, tab: "/tools", status: 404 };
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
        <RulesAbout tool={tool} policy={policy} />
        <Card title="The rest of its definition">
          <Value of={rest} />
        </Card>
      </div>
    );
    return { title: name, body, tab: "/tools" };
  }),
];

function mentions({ name, description, capabilities, effect, risk }: ToolDefinition, words: readonly string[]) {
  const text = [name, description, ...capabilities, effect, risk].join(" ").toLowerCase();
  return words.every((word) => text.includes(word));
}

/** A rule with no `tools` names every tool, so those whose condition is about other tools are folded away. */
function RulesAbout({ tool, policy }: { tool: ToolDefinition; policy: PolicyDocument }) {
  const sets = new ToolSets([tool], policy);
  const naming = policy.rules.filter(({ tools }) => sets.named(tools));
  const idle = new Set(naming.filter(({ when }) => !sets.reach(when).may));
  const counters = policy.counters?.filter(({ tools }) => sets.named(tools)).map(({ id }) => id) ?? [];
  const rowsOf = (rules: readonly PolicyRule[]) => rules.map((rule) => <Rule of={rule} />);
  const none = <Empty title="No rule is about it">Every call of it is denied.</Empty>;
  return (
    <>
      <h2>The rules about it</h2>
      <Rows rows={rowsOf(naming.filter((rule) => !idle.has(rule)))} empty={none} />
      {idle.size > 0 && (
        <details>
          <summary>Show {counted(idle.size, "rule")} whose condition is not about this tool</summary>
          <Rows rows={rowsOf([...idle])} empty={null} />
        </details>
      )}
      {counters.length > 0 && <p class="muted">{["Its calls count toward ", <Codes of={counters} />]}</p>}
    </>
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
