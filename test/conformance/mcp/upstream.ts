/** A server on the official SDK with all that MCP's conformance suite asks for, in every revision. */
import {
  createMcpHandler,
  fromJsonSchema,
  INTERNAL_ERROR,
  isLegacyRequest,
  localhostAllowedOrigins,
  McpServer,
  originValidationResponse,
  ResourceTemplate,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";
import { memorySkillFiles, SkillsExtension } from "@modelcontextprotocol/server/ext/skills";
import { declaresTasksExtension, InMemoryTaskStore, TasksExtension } from "@modelcontextprotocol/server/ext/tasks";
import { onTestFinished } from "vitest";
import { serveFetch } from "../../e2e/remote-server.ts";
import { embedded, expectOwnState, form, IMAGE, stillNeeded, TOOLS, text } from "./tools.ts";

/** Compiled once, since the current revision makes a server for each request. */
const SCHEMAS = Object.fromEntries(
  Object.entries(TOOLS).map(([name, tool]) => [name, fromJsonSchema(tool.inputSchema)]),
);

const SKILL_FILES = {
  "greeting/SKILL.md": "---\nname: greeting\ndescription: Greets a person.\n---\n\nSay hello.\n",
  "greeting/references/words.md": "Hello\n",
};

function addResources(server: McpServer): void {
  const add = (name, address, mimeType, content) =>
    server.registerResource(name, address, { description: name, mimeType }, ({ href }) => ({
      contents: [{ uri: href, mimeType, ...(content ?? { text: href }) }],
    }));
  add("text", "test://static-text", "text/plain");
  add("binary", "test://static-binary", "image/png", { blob: IMAGE.data });
  add("template", new ResourceTemplate("test://template/{id}/data", { list: undefined }), "text/plain");
  for (const method of ["resources/subscribe", "resources/unsubscribe"])
    server.server.setRequestHandler(method, () => ({}));
}

function addPrompts(server: McpServer): void {
  const saying = (...contents) => ({ messages: contents.map((content) => ({ role: "user", content })) });
  const add = (name, names, get) => {
    const properties = Object.fromEntries(names.map((each) => [each, { type: "string" }]));
    server.registerPrompt(name, { description: name, argsSchema: fromJsonSchema({ type: "object", properties }) }, get);
  };
  add("test_simple_prompt", [], () => saying(text("A prompt")));
  add("test_prompt_with_arguments", ["arg1", "arg2"], ({ arg1, arg2 }) => saying(text(`${arg1} and ${arg2}`)));
  add("test_prompt_with_embedded_resource", ["resourceUri"], ({ resourceUri }) => saying(embedded(resourceUri)));
  add("test_prompt_with_image", [], () => saying(IMAGE, text("Describe it.")));
  const needed = { user_context: form({ context: { type: "string" } }) };
  add(
    "test_input_required_result_prompt",
    [],
    (_, context) => stillNeeded(context, needed) ?? saying(text("A prompt")),
  );
  server.server.setRequestHandler("completion/complete", () => ({ completion: { values: [] } }));
}

/** Keeps a legacy session's events, so that a client can take a stream up again. An event's id is its place. */
function newEventStore() {
  const events = [];
  return {
    storeEvent: async (stream, message) => String(events.push({ stream, message }) - 1),
    async replayEventsAfter(last, { send }) {
      const { stream } = events[last];
      for (const [id, event] of events.entries())
        if (id > Number(last) && event.stream === stream) await send(String(id), event.message);
      return stream;
    },
  };
}

export async function startUpstream() {
  const [store, sessions] = [new InMemoryTaskStore(), new Map()];
  const skills = await SkillsExtension.load(memorySkillFiles(SKILL_FILES));
  onTestFinished(() => store.close());

  function newServer() {
    const tasks = new TasksExtension(store, { defaultPollIntervalMs: 100 });
    const capabilities = { logging: {}, completions: {}, resources: { subscribe: true } };
    const server = new McpServer(
      { name: "upstream", version: "1.0.0" },
      { capabilities, extensions: [tasks, skills], requestState: { verify: expectOwnState } },
    );
    for (const [name, { run }] of Object.entries(TOOLS))
      server.registerTool(name, { description: name, inputSchema: SCHEMAS[name] }, (args, context) => {
        async function startTask(work) {
          const created = await tasks.create(context);
          const task = store.handle(created.taskId);
          work(task).then(
            (result) => task.complete(result),
            ({ message }) => task.signal.aborted || task.fail({ code: INTERNAL_ERROR, message }),
          );
          return created;
        }
        return run(args, {
          ...context,
          notify: current.notify,
          takesTasks: declaresTasksExtension(context),
          startTask,
        });
      });
    addResources(server);
    addPrompts(server);
    return server;
  }

  const current = createMcpHandler(newServer, { legacy: "reject" });
  return serveFetch(async (request) => {
    const refused = originValidationResponse(request, localhostAllowedOrigins());
    if (refused) return refused;
    if (!(await isLegacyRequest(request))) return current.fetch(request);
    const id = request.headers.get("Mcp-Session-Id");
    if (id) return sessions.get(id)?.handleRequest(request) ?? new Response(null, { status: 404 });
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: () => crypto.randomUUID(),
      onsessioninitialized: (made) => void sessions.set(made, transport),
      onsessionclosed: (closed) => void sessions.delete(closed),
      eventStore: newEventStore(),
      retryInterval: 100,
    });
    await newServer().connect(transport);
    return transport.handleRequest(request);
  });
}
