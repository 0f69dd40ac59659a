import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { LIMITS } from "../../schemas/limits.ts";
import { Session } from "../../src/client/index.ts";
import { defineDomain, ToolHost, workspaceFiles } from "../../src/host/index.ts";
import { ALL, failureOf, newHost, newTenant, script } from "./harness.ts";

const envelope = ({ capabilities }) => capabilities;
const authorizing = (requests) => requests.filter(({ path }) => path === "/v1/authorize").map(({ body }) => body);

describe("the envelope of", () => {
  test("a top-level call with no override is its tool's capabilities", async () => {
    expect(await (await newHost()).run(envelope)).toEqual(ALL);
  });

  test("a top-level call with an override is that, and never more than its tool declares", async () => {
    const { run, host, actions } = await newHost();
    const capabilities = ["fs.read", "process.spawn"];
    expect(await run(envelope, { capabilities })).toEqual(["fs.read"]);
    const write = run(({ fs }) => fs.writeText("a", "b"), { capabilities });
    expect(await failureOf(write)).toMatchObject({ phase: "inbound", policy: "capability-envelope" });
    expect(actions().slice(1)).toEqual(["tool.capabilities_override allow fs.read", "grant.deny fs.write /work/a"]);
    for (const none of [capabilities, []]) {
      const call = host.invoke("write_file", { path: "a", content: "" }, { capabilities: none });
      expect((await failureOf(call)).code).toBe("capability_escalation");
    }
  });

  test("a nested call with no override is its parent's, within its own tool's", async () => {
    const { run, requests, outcomes } = await newHost();
    const nested = async ({ invoke }) => {
      const [{ output }, { receipt }] = [
        await invoke("script", script(envelope)),
        await invoke("read_file", { path: "notes.txt" }),
      ];
      return [output, receipt.capabilities];
    };
    expect(await run(nested, { capabilities: ["fs.read", "fs.write"] })).toEqual([
      ["fs.read", "fs.write"],
      ["fs.read"],
    ]);
    const parent = outcomes().at(-1).receipt;
    expect(authorizing(requests).map((call) => call.parent)).toEqual([undefined, parent, parent]);
  });

  test("a nested call with an override must lie within its parent's", async () => {
    const { run, actions } = await newHost();
    const nested = (capabilities) =>
      run(async ({ invoke }) => (await invoke("script", script(envelope), { capabilities })).output, {
        capabilities: ["fs.read", "data.read"],
      });
    expect((await failureOf(nested(["fs.read", "fs.write"]))).code).toBe("capability_escalation");
    expect(actions()).toContain("tool.nested_scope deny fs.read,fs.write");
    expect(await nested(["fs.read"])).toEqual(["fs.read"]);
  });
});

test("double calls a tool twice, and passes on no more than it has", async () => {
  const { host, fs } = await newHost();
  const twice = (tool, args) => host.invoke("double", { tool, arguments: args }, { capabilities: ["fs.read"] });
  expect(await twice("read_file", { path: "notes.txt" })).toMatchObject({
    output: ["hello", "hello"],
    classification: "workspace",
  });
  expect((await failureOf(twice("write_file", { path: "new", content: "" }))).code).toBe("capability_escalation");
  expect((await failureOf(twice("read_fil", {}))).message).toBe(
    'This host has no such tool. Did you mean "read_file"?',
  );
  expect([...fs.entries.keys()]).toEqual(["/work/notes.txt"]);
});

describe.each(["a host's key", "only a session's token"])("with %s", (credential) => {
  async function hostWith(options) {
    const made = await newHost({ ...options, claims: { executes: "*" } });
    if (credential === "a host's key") return made;
    return {
      ...made,
      host: new ToolHost({ ...made.settings, session: new Session({ ...made.connection, token: made.session.token }) }),
    };
  }

  test("no tree of nested calls widens authority", async () => {
    const POOL = ALL.slice(0, 4);
    const probe = defineDomain(
      "probe",
      (_, { perform }) =>
        (capability) =>
          perform({ name: "probe", capabilities: [capability], resource: { kind: "probe", value: "x" } }, () => [
            capability,
          ]).catch(() => []),
    );
    const probing = (name, capabilities) => ({
      definition: { name, inputSchema: { type: "object" }, capabilities, effect: "read" },
      run: async ({ children }, { use, invoke }) => ({
        could: (await Promise.all(POOL.map(use(probe)))).flat(),
        children: await Promise.all(children.map((child) => call(invoke, child))),
      }),
    });
    const call = (invoke, { tool, capabilities, children }) =>
      invoke(tool, { children }, { capabilities }).then(
        ({ output }) => output,
        ({ code }) => code,
      );
    const declared = { all: POOL, most: POOL.slice(1), few: POOL.slice(0, 2) };
    const tools = Object.entries(declared).map(([name, capabilities]) => probing(name, capabilities));
    const policies = [{ name: "anything", phase: "outbound", evaluate: () => ({ decision: "allow" }) }];
    const { host } = await hostWith({ tenant: await newTenant({ tools }), domains: [probe.on(undefined)], policies });

    function expected({ tool, capabilities = undefined, children }, parent = POOL) {
      const could = parent.filter((each) => declared[tool].includes(each) && (capabilities ?? POOL).includes(each));
      if (could.length === 0 || capabilities?.some((each) => !parent.includes(each))) return "capability_escalation";
      return { could, children: children.map((child) => expected(child, could)) };
    }
    const node = (depth) =>
      fc.record(
        {
          tool: fc.constantFrom(...Object.keys(declared)),
          capabilities: fc.subarray(POOL, { minLength: 1 }),
          children: depth === 0 ? fc.constant([]) : fc.array(node(depth - 1), { minLength: 1, maxLength: 2 }),
        },
        { requiredKeys: ["tool", "children"], noNullPrototype: true },
      );
    await fc.assert(
      fc.asyncProperty(node(3), async (tree) => {
        expect(await call(host.invoke, tree)).toEqual(expected(tree));
      }),
      { seed: 6, numRuns: 25 },
    );
  });

  test("a tool that calls itself is stopped at the limit of nesting", async () => {
    const { host } = await hostWith({ policies: [workspaceFiles()] });
    let depth = -1;
    const again = script(({ invoke }) => ++depth < 20 && invoke("script", again));
    expect((await failureOf(host.invoke("script", again))).limit.name).toBe("nesting_depth");
    expect(depth).toBe(LIMITS.nesting_depth);
  });
});
