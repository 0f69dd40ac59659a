/** The tools that the scenarios of MCP's conformance suite call, by the names that their descriptions give. */
import { setTimeout as sleep } from "node:timers/promises";
import {
  CLIENT_CAPABILITIES_META_KEY,
  inputRequired,
  MissingRequiredClientCapabilityError,
} from "@modelcontextprotocol/server";

export const text = (words: string) => ({ type: "text", text: words });
export const IMAGE = { type: "image", mimeType: "image/png", data: btoa("An image") };
export const embedded = (uri: string) => ({
  type: "resource",
  resource: { uri, mimeType: "text/plain", text: "Text" },
});

const STRING = { type: "string" };
const object = (properties = {}) => ({ type: "object", properties });
const say = (value) => ({ content: [text(typeof value === "string" ? value : JSON.stringify(value))] });
const tool = (run, inputSchema = object()) => ({ run, inputSchema });
const giving = (...content) => tool(() => ({ content }));

export const form = (properties) =>
  inputRequired.elicit({ message: "Fill this in.", requestedSchema: object(properties) });
const NAME = form({ name: STRING });
const ROOTS = { method: "roots/list", params: {} };
const SAMPLE = {
  method: "sampling/createMessage",
  params: { messages: [{ role: "user", content: text("Say something.") }], maxTokens: 100 },
};

const capabilitiesIn = ({ mcpReq }) => mcpReq.envelope?.[CLIENT_CAPABILITIES_META_KEY] ?? {};

async function inSteps(step) {
  for (const progress of [0, 50, 100]) await Promise.all([step(progress), sleep(50)]);
  return say("Done");
}
const logging = tool((_, { mcpReq }) => inSteps((progress) => mcpReq.log("info", `At ${progress}`)));

const CONTENT = {
  test_simple_text: giving(text("This is a simple text response for testing.")),
  test_image_content: giving(IMAGE),
  test_audio_content: giving({ type: "audio", mimeType: "audio/wav", data: btoa("A sound") }),
  test_embedded_resource: giving(embedded("test://embedded-resource")),
  test_multiple_content_types: giving(text("Several"), IMAGE, embedded("test://mixed-content-resource")),
  test_error_handling: tool(() => ({ ...say("It failed."), isError: true })),
  greet: tool(({ name }) => say(`Hello, ${name}!`), object({ name: STRING })),
  in_header: tool(say, object({ region: { ...STRING, "x-mcp-header": "Region" } })),
  json_schema_2020_12_tool: tool(say, {
    $schema: "https://json-schema.org/draft/2020-12/schema",
    $defs: { address: { $anchor: "addressDef", ...object({ street: STRING, city: STRING }) } },
    ...object({
      name: STRING,
      address: { $ref: "#/$defs/address" },
      contactMethod: STRING,
      phone: STRING,
      email: STRING,
    }),
    allOf: [{ anyOf: [{ required: ["phone"] }, { required: ["email"] }] }],
    if: { properties: { contactMethod: { const: "phone" } }, required: ["contactMethod"] },
    // biome-ignore lint/suspicious/noThenProperty: It is a keyword of JSON Schema.
    then: { required: ["phone"] },
    else: { required: ["email"] },
    additionalProperties: false,
  }),
};

const STREAMS = {
  test_tool_with_logging: logging,
  test_logging_tool: logging,
  test_tool_with_progress: tool((_, { mcpReq: { notify, _meta: { progressToken } = {} } }) =>
    inSteps(
      (progress) =>
        progressToken === undefined ||
        notify({ method: "notifications/progress", params: { progressToken, progress, total: 100 } }),
    ),
  ),
  test_reconnection: tool(async (_, { http }) => {
    http.closeSSE?.();
    return sleep(100, say("Done"));
  }),
  test_trigger_tool_change: tool((_, { notify }) => say(notify.toolsChanged() ?? "Changed")),
  test_trigger_prompt_change: tool((_, { notify }) => say(notify.promptsChanged() ?? "Changed")),
};

/** In a legacy revision, the server sends the client a request of its own during the call. */
const requesting = (request, schema?) => tool(async (_, { mcpReq }) => say(await mcpReq.send(request)), schema);
const VALUES = ["one", "two", "three"];
const TITLED = VALUES.map((value) => ({ const: value, title: value }));

const REQUESTS = {
  test_sampling: requesting(SAMPLE, object({ prompt: STRING })),
  test_elicitation: requesting(form({ username: STRING, email: STRING }), object({ message: STRING })),
  test_elicitation_sep1034_defaults: requesting(
    form({
      name: { ...STRING, default: "John Doe" },
      age: { type: "integer", default: 30 },
      score: { type: "number", default: 95.5 },
      status: { ...STRING, enum: ["active", "inactive", "pending"], default: "active" },
      verified: { type: "boolean", default: true },
    }),
  ),
  test_elicitation_sep1330_enums: requesting(
    form({
      untitledSingle: { ...STRING, enum: VALUES },
      titledSingle: { ...STRING, oneOf: TITLED },
      legacyEnum: { ...STRING, enum: VALUES, enumNames: VALUES },
      untitledMulti: { type: "array", items: { ...STRING, enum: VALUES } },
      titledMulti: { type: "array", items: { anyOf: TITLED } },
    }),
  ),
};

/** In the current revision, the server answers with what it needs, until the call comes again with all of that. */
export function stillNeeded({ mcpReq: { inputResponses = {} } }, inputRequests, requestState?: string) {
  const isAnswered = Object.keys(inputRequests).every((key) => inputResponses[key]);
  return isAnswered ? undefined : inputRequired({ inputRequests, requestState });
}

const needing = (requests) =>
  tool((_, context) => stillNeeded(context, requests) ?? say(context.mcpReq.inputResponses));

const STATES = new Set<string>();

export function expectOwnState(state: string): void {
  if (!STATES.has(state)) throw new Error("This is not a state that the server gave.");
}

/** Asks for each round in turn, and keeps its place in `requestState`. */
function inRounds(...rounds) {
  const states = rounds.map(() => crypto.randomUUID());
  for (const state of states) STATES.add(state);
  return tool((_, context) => {
    const at = states.indexOf(context.mcpReq.requestState() ?? states[0]);
    const next = rounds[at + 1] && inputRequired({ inputRequests: rounds[at + 1], requestState: states[at + 1] });
    return stillNeeded(context, rounds[at], states[at]) ?? next ?? say("state-ok");
  });
}

const ROUNDS = {
  test_streaming_elicitation: needing({ user_name: NAME }),
  test_input_required_result_elicitation: needing({ user_name: NAME }),
  test_input_required_result_sampling: needing({ capital_question: SAMPLE }),
  test_input_required_result_list_roots: needing({ client_roots: ROOTS }),
  test_input_required_result_request_state: inRounds({ confirm: form({ ok: { type: "boolean" } }) }),
  test_input_required_result_tampered_state: inRounds({ confirm: form({ ok: { type: "boolean" } }) }),
  test_input_required_result_multiple_inputs: inRounds({ user_name: NAME, greeting: SAMPLE, client_roots: ROOTS }),
  test_input_required_result_multi_round: inRounds({ step1: NAME }, { step2: form({ color: STRING }) }),
  test_input_required_result_capabilities: tool(
    (_, context) =>
      stillNeeded(context, capabilitiesIn(context).elicitation ? { name: NAME } : { sample: SAMPLE }) ?? say("Done"),
  ),
  test_missing_capability: tool((_, context) => {
    if (capabilitiesIn(context).sampling) return say("Done");
    throw new MissingRequiredClientCapabilityError({ requiredCapabilities: { sampling: {} } });
  }),
};

const CONFIRM = form({ confirm: { type: "boolean" } });
const asTask = (work) => tool((_, { startTask }) => startTask(work));

const TASKS = {
  slow_compute: tool(
    ({ seconds = 0 }, { takesTasks, startTask }) => {
      const work = ({ signal }) => sleep(seconds * 1000, say("Done"), { signal });
      return takesTasks ? startTask(work) : work({});
    },
    object({ seconds: { type: "number" }, label: STRING }),
  ),
  failing_job: asTask(() => sleep(200, { ...say("It failed."), isError: true })),
  protocol_error_job: asTask(() => Promise.reject(new Error("It broke."))),
  confirm_delete: {
    ...asTask(async (task) => say(await task.requireInput({ confirm: CONFIRM }))),
    inputSchema: object({ filename: STRING }),
  },
  multi_input: asTask(async (task) => say(await task.requireInput({ name: NAME, confirm: CONFIRM }))),
  test_tool_with_task: tool(
    (_, context) =>
      stillNeeded(context, { user_name: NAME }) ?? context.startTask(async () => say(context.mcpReq.inputResponses)),
  ),
};

/** Each `run` takes the arguments, and the SDK's context with what the upstream adds to it. */
export const TOOLS = { ...CONTENT, ...STREAMS, ...REQUESTS, ...ROUNDS, ...TASKS };
