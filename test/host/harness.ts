/** These tests run twice: in Node against a real server, and in workerd. `#service` is the way to each. */
import { toStandardJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { send, url } from "#service";
import {
  defineTool,
  double,
  fetchUrl,
  memoryFs,
  readFile,
  ToolHost,
  workspaceFiles,
  writeFile,
} from "../../src/host/index.ts";
import { EVERYTHING } from "../fixtures.ts";
import { emptyTenant } from "../tenant.ts";

const ROOT = "/work";
export const ALL = ["fs.read", "fs.write", "network.fetch", "data.read", "data.write", "mail.send"];

const scripts = new Map();

/** Runs whichever function a test has given to `script`, with every capability that the call leaves it. */
const scripted = defineTool({
  name: "script",
  input: toStandardJsonSchema(v.strictObject({ id: v.string() })),
  capabilities: ALL,
  effect: "write",
  run: ({ id }, context) => scripts.get(id)(context),
});

export function script(run) {
  const id = String(scripts.size);
  scripts.set(id, run);
  return { id };
}

export const TOOLS = [readFile, writeFile, fetchUrl, double, scripted];

/** A tenant that allows the tools, but for `rules`. */
export async function newTenant({ tools = TOOLS, rules = [], policy = {} } = {}) {
  const { as, admin, hostKey, overseer, answer } = await emptyTenant();
  await admin.publish({
    capabilities: ["mail.send"],
    tools: tools.map(({ definition }) => definition),
    policy: { rules: [{ id: "all", effect: "allow", tools: "*" }, ...rules], ...policy },
  });
  return { admin, overseer, answer, tools, url, client: (options?) => as(hostKey, options) };
}

let usual;

/**
 * A host on a session of its own, with files in memory. `requests` are what it sent to the service, and `before` is
 * called ahead of each.
 */
export async function newHost({ tenant, claims = {}, entries = {}, before, ...options } = {}) {
  if (!tenant) usual ??= await newTenant();
  const { client, tools, overseer } = tenant ?? usual;
  const requests = [];
  const fetch = async (address, init) => {
    const request = {
      path: new URL(address).pathname,
      headers: init.headers,
      body: init.body && JSON.parse(init.body),
    };
    requests.push(request);
    await before?.(request);
    return send(address, init);
  };
  const root = options.root ?? ROOT;
  const session = await client({ fetch, retries: 0 }).openSession({
    subject: { id: "ada" },
    intent: EVERYTHING,
    workspace: { root },
    ...claims,
  });
  const fs = memoryFs({ "/work/notes.txt": "hello", ...entries });
  const settings = {
    session,
    root,
    tools,
    policies: [workspaceFiles()],
    ...options,
    backends: { fs, ...options.backends },
  };
  const host = new ToolHost(settings);
  const outcomes = () => requests.filter(({ path }) => path === "/v1/outcomes").map(({ body }) => body);

  return {
    ...{ host, session, fs, requests, outcomes, overseer, settings, connection: { url, fetch } },
    /** What a tool that does `work` returns. */
    run: async (work, how?) => (await host.invoke("script", script(work), how)).output,
    /** The actions that were reported, as `grant.allow fs.read /work/notes.txt`. */
    actions: () =>
      outcomes()
        .flatMap(({ actions = [] }) => actions)
        .map(({ type, action, resource, outcome, capabilities }) =>
          action ? `${type} ${action} ${resource.value}` : `${type} ${outcome} ${capabilities}`,
        ),
  };
}

/** What a promise rejects with. */
export function failureOf(pending) {
  return pending.then(
    (value) => Promise.reject(new Error(`It succeeded, with ${JSON.stringify(value)}.`)),
    (error) => error,
  );
}
