import { DEFAULTS } from "../../../../schemas/limits.ts";
import { NewServer, type Server, type ServerDrift, type ServerTool } from "../../../../schemas/servers.ts";
import { OutputLabel } from "../../../../schemas/vocabulary.ts";
import { needsImport, statusCounts, toolsByUrgency } from "../../../core/registry/drift.ts";
import { Act, Badge, Choices, Empty, Facts, Input, Notice, Rows, titled } from "../parts/blocks.tsx";
import { action, type Fault, Form, faultOf, withNotice } from "../parts/form.tsx";
import { Code, Text, TextIn, Time } from "../parts/text.tsx";
import { field, get, headersFrom, post, type View, type Visit } from "../visit.ts";

const FORM = new Form({
  name: ["Name", "/name"],
  url: ["Its URL, which is kept secret", "/url"],
  prefix: ["The prefix of its tools", "/prefix"],
  header: ["A header to send it", "/headers"],
  header_value: ["That header's value", "/headers"],
  label: ["Reading its resources or prompts labels a session", "/labels"],
  audience: ["Another audience that a token may have", "/audience"],
  timeout: ["How long it may be silent in a call", "/timeout"],
});

const TONES = { published: "allow", changed: "deny", missing: "deny", unregistered: "confirm", retired: "plain" };

const list = get("/servers", ["admin"], (visit) => servers(visit));

export const serverPages = [
  list,

  post("/servers", ["admin"], async (visit) => {
    try {
      await visit.api.createServer(serverFrom(visit));
      return visit.href("/servers");
    } catch (error) {
      return servers(visit, faultOf(error));
    }
  }),

  get("/servers/:id", ["admin"], async (visit) => {
    const { api, id } = visit;
    const server = (await api.listServers()).items.find(({ name }) => name === id);
    if (!server) return withNotice({ ...(await servers(visit)), tab: "/servers" }, 404, "No server has this name.");
    const drift = await api.getServerDrift(id);
    const rows = toolsByUrgency(drift).map((tool) => <ToolRow visit={visit} of={tool} />);
    const about = (
      <section class="card stack">
        <Settings of={server} />
        <DriftSummary name={id} of={drift} />
      </section>
    );
    const tools = rows.length > 0 && <Rows rows={rows} empty={null} />;
    return { ...titled(id, about, needsImport(drift) && <HowToPublish of={server} />, tools), tab: "/servers" };
  }),

  ...action(list, "/servers/:id/delete", async ({ api, id, href }) => {
    await api.deleteServer(id);
    return href("/servers");
  }),
];

function serverFrom(visit: Visit): NewServer {
  const texts = ["name", "url", "prefix", "audience", "timeout"].map((each) => [each, field(visit, each)]);
  const headers = headersFrom(visit);
  return FORM.check(NewServer, { ...Object.fromEntries(texts), headers, labels: visit.fields.getAll("label") });
}

/** No server is asked for its tools here, so a slow one cannot hold up the list. */
async function servers(visit: Visit, fault?: Fault): Promise<View> {
  const { items } = await visit.api.listServers();
  const rows = items.map((server) => <ServerRow visit={visit} of={server} />);
  const empty = <Empty title="No servers">Add a remote MCP server to put it behind the gateway.</Empty>;
  const { at, notice } = FORM.draw(visit, fault, "No server was added.");
  const body = (
    <div class="columns">
      <Rows rows={rows} empty={empty} />
      <form class="card stack own-height" method="post" action={visit.href("/servers")}>
        <h2>A new server</h2>
        {notice}
        <Input {...at("name")} placeholder="desk" required />
        <Input {...at("url")} type="password" autocomplete="off" placeholder="https://desk.example.com/mcp" required />
        <Input {...at("prefix")} placeholder="desk." />
        <Input {...at("header")} autocomplete="off" placeholder="Authorization" />
        <Input {...at("header_value")} type="password" autocomplete="off" />
        <Choices {...at("label")} of={OutputLabel.options} />
        <Input {...at("audience")} />
        <Input {...at("timeout")} placeholder={DEFAULTS.server_timeout} />
        <button type="submit" class="primary">
          Add the server
        </button>
      </form>
    </div>
  );
  return { ...titled("Servers", body), status: fault?.status };
}

function ServerRow({ visit: { href }, of: server }: { visit: Visit; of: Server }) {
  const { name } = server;
  const question = `Delete the server ${name}, with its credential? Its gateway closes, and its tools stay published.`;
  return (
    <li class="stack tight">
      <div class="spread">
        <a href={href(`/servers/${name}`)}>
          <strong>{name}</strong>
        </a>
        <Act label="Delete" action={href(`/servers/${name}/delete`)} confirm={question} />
      </div>
      <Settings of={server} />
      <p id={`drift-${name}`} class="muted" data-deferred={href(`/servers/${name}`)}>
        Open it to see how its tools stand.
      </p>
    </li>
  );
}

function Settings({ of: { gateway_url, origin, prefix, labels = [], audience, timeout, created_at } }: { of: Server }) {
  const facts = {
    "Gateway URL": <Code>{gateway_url}</Code>,
    Origin: <Code>{origin}</Code>,
    Prefix: prefix ? <Code>{prefix}</Code> : "none",
    Labels: labels.length > 0 && (
      <span class="codes">
        {labels.map((label) => (
          <Badge of={label} />
        ))}
      </span>
    ),
    Audience: audience && <Code>{audience}</Code>,
    Timeout: timeout,
    Added: <Time of={created_at} />,
  };
  return <Facts of={facts} />;
}

/** The list's script copies this into the server's row, by its id. */
function DriftSummary({ name, of: drift }: { name: string; of: ServerDrift }) {
  const badges = statusCounts(drift).map(({ status, words }) => <Badge of={TONES[status]}>{words}</Badge>);
  return (
    <p id={`drift-${name}`} class="line">
      {drift.error === undefined ? (
        ["Tools: ", badges.length > 0 ? badges : "none"]
      ) : (
        <span class="warning">
          Tools: unknown. <Text>{drift.error}</Text>
        </span>
      )}
    </p>
  );
}

function HowToPublish({ of: { prefix } }: { of: Server }) {
  return (
    <Notice tone="plain">
      Only published tools are offered. Draft the others with{" "}
      <code>countersign import URL{prefix && ` --prefix ${prefix}`} --into countersign.yaml</code> and the server's{" "}
      <code>--header</code>, review them, and run <code>countersign apply countersign.yaml</code>.
    </Notice>
  );
}

function ToolRow({ visit: { href }, of: { name, status, reason } }: { visit: Visit; of: ServerTool }) {
  const shown = <Code>{name}</Code>;
  return (
    <li class="line">
      {status === "unregistered" ? shown : <a href={href(`/tools/${encodeURIComponent(name)}`)}>{shown}</a>}
      <Badge of={TONES[status]}>{status}</Badge>
      {reason && (
        <TextIn tag="span" class="muted">
          {reason}
        </TextIn>
      )}
    </li>
  );
}
