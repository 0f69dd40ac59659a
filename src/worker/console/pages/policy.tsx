import type { ToolDefinition } from "../../../../schemas/configuration.ts";
import type { PolicyRule } from "../../../../schemas/policy.ts";
import { Badge, Empty, Facts, Rows, Unpublished } from "../parts/blocks.tsx";
import { Condition, outline } from "../parts/condition.tsx";
import { Codes, Passage, Text, Value } from "../parts/text.tsx";
import { get, unlessMissing, type Visit } from "../visit.ts";

export const policyPages = [
  get("/policy", ["admin", "auditor"], async ({ api }) => {
    const { v: _, version, rules = [], counters = [], ...settings } = (await unlessMissing(api.getPolicy())) ?? {};
    const rest = {
      ...Object.fromEntries(counters.map(({ id, ...counter }) => [`counter ${id}`, counter])),
      ...settings,
    };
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
          <section class="card stack">
            <h2>Counters and settings</h2>
            <Value of={rest} />
          </section>
        )}
      </div>
    );
    return { title: "Rules", body };
  }),

  get("/tools", ["admin", "auditor"], async (visit) => {
    const { tools = [] } = (await unlessMissing(visit.api.getRegistry())) ?? {};
    const body = (
      <div class="stack">
        <h1>Tools</h1>
        <Rows rows={tools.map((tool) => <ToolRow visit={visit} tool={tool} />)} empty={<Unpublished />} />
      </div>
    );
    return { title: "Tools", body };
  }),

  get("/tools/:id", ["admin", "auditor"], async ({ api, id, href, can }) => {
    const tool = (await api.getRegistry()).tools.find(({ name }) => name === id);
    if (!tool)
      return {
        title: "No such tool",
        body: <Empty title="The active release has no such tool" />,
        tab: "/tools",
        status: 404,
      };
    const { name, description, effect, risk, capabilities, version, lifecycle, ...rest } = tool;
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
            }}
          />
        </section>
        <section class="card stack">
          <h2>The rest of its definition</h2>
          <Value of={rest} />
        </section>
      </div>
    );
    return { title: name, body, tab: "/tools" };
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
        <p class="muted">
          <Text>{message}</Text>
        </p>
      )}
      {Object.keys(more).length > 0 && <Value of={more} />}
    </li>
  );
}

function ToolRow({
  visit,
  tool: { name, description, effect, risk, lifecycle },
}: {
  visit: Visit;
  tool: ToolDefinition;
}) {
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
