// The CPU time of an isolate's start, and of its first call, in a tenant with 300 tools.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { alternate, number, printAims, printNotes, printTable, show, spread, under } from "../figures.mjs";
import { connected } from "../load.mjs";
import { EVERYTHING } from "../policy.mjs";
import { CLI, newTenant, serviceWorker, startWorkers } from "../servers.mjs";
import { withReceipts } from "../targets.mjs";
import { cpuMs } from "../usage.mjs";

export const needsLinux = true;

const TOOLS = 300;
const WARM_CALLS = 200;
/** Long enough for a ledger to drain, so that its work falls into no measured call. */
const QUIET_MS = 2500;

/** The tools of a saved tools/list result, or of a folder of them. */
function readTools(path) {
  const names = statSync(path).isDirectory() && readdirSync(path).filter((name) => name.endsWith(".json"));
  return (names ? names.sort().map((name) => join(path, name)) : [path]).flatMap((file) => {
    const saved = JSON.parse(readFileSync(file, "utf8"));
    return saved.tools ?? saved.result?.tools ?? saved;
  });
}

/** About a kilobyte each, as those of public servers are: mostly descriptions, over two to eight arguments. */
function inventTool(_, n) {
  const verb = ["get", "list", "create", "update"][n % 4];
  const kinds = [
    { type: "string" },
    { type: "string" },
    { type: "number", minimum: 1, maximum: 100 },
    { type: "string", enum: ["open", "closed", "all"] },
    { type: "boolean" },
    { type: "array", items: { type: "string" } },
    { type: "object", properties: { key: { type: "string" }, value: { type: "string" } }, required: ["key"] },
    { anyOf: [{ type: "string" }, { type: "null" }] },
  ];
  const description = (field) => `Field ${field} of record ${n}. Give it as the server last showed it, and in full.`;
  const fields = kinds
    .slice(0, 2 + (n % 7))
    .map((kind, at) => [`field_${at}`, { ...kind, description: description(at) }]);
  return {
    name: `${verb}_record_${n}`,
    description: `Use this to ${verb} records of kind ${n}, when the user has asked for that by name. `.repeat(3),
    inputSchema: { type: "object", properties: Object.fromEntries(fields), required: ["field_0", "field_1"] },
    annotations: { readOnlyHint: n % 4 < 2 },
  };
}

/** What `countersign import` drafts for 300 tools. A shorter list is repeated under other names. */
function draftFor(listed, lab) {
  const tools = Array.from({ length: TOOLS }, (_, n) => {
    const tool = listed[n % listed.length];
    return { ...tool, name: `${tool.name}_${n}` };
  });
  const file = join(lab.folder(), "tools.json");
  writeFileSync(file, JSON.stringify({ tools }));
  const options = { stdio: "pipe", maxBuffer: 2 ** 26 };
  return JSON.parse(execFileSync(process.execPath, [CLI, "import", file, "--json"], options));
}

/** A call of the largest tool that only reads, and that needs nothing but some strings. */
function callFor({ tools }) {
  const isPlain = ({ type, description, title, ...rest }) => type === "string" && Object.keys(rest).length === 0;
  const [tool] = tools
    .filter(({ effect, inputSchema: { required = [] } }) => effect === "read" && required.length > 0)
    .filter(({ inputSchema: { required, properties } }) => required.every((key) => isPlain(properties[key])))
    .sort((a, b) => JSON.stringify(b.inputSchema).length - JSON.stringify(a.inputSchema).length);
  if (!tool) throw new Error("None of these tools is a read whose required arguments are plain strings.");
  return { tool: tool.name, arguments: Object.fromEntries(tool.inputSchema.required.map((key) => [key, "/example"])) };
}

function withToken(answer) {
  if (!answer.includes('"token":')) throw new Error(`A call got no token: ${answer.slice(0, 500)}`);
}

/** The CPU time that starting this many copies of the script takes. */
async function startUp(copies, lab) {
  const workers = Array.from({ length: copies }, (_, n) => serviceWorker(n === 0 ? undefined : `copy-${n}`));
  const { pid, stop } = await startWorkers(lab, workers);
  const ms = cpuMs(pid);
  await stop();
  return ms;
}

export async function measure({ rounds, tools }, lab) {
  const listed = tools ? readTools(tools) : Array.from({ length: TOOLS }, inventTool);
  const configuration = draftFor(listed, lab);
  const call = callFor(configuration);
  const when = { expr: `args[${JSON.stringify(Object.keys(call.arguments)[0])}].startsWith('blocked')` };
  configuration.policy.rules.push({ id: "blocked", effect: "deny", tools: [call.tool], when });

  // Each first call has an isolate that has served nothing. All of them reach the same objects, in another that is warm.
  const cold = Array.from({ length: 2 * rounds }, (_, n) => serviceWorker(`cold-${n}`));
  const server = await startWorkers(lab, [serviceWorker(), ...cold]);
  const { host, key } = await newTenant(server, configuration);
  const { token } = await host.openSession({ subject: { id: "ada" }, intent: EVERYTHING });
  const callAt = (url, consume) =>
    connected(url, async (socket) => {
      const body = JSON.stringify({ session_token: token, ...call, consume });
      (consume ? withReceipts : withToken)(await socket.send({ path: "/v1/authorize", key, body }));
    });
  for (let n = 0; n < WARM_CALLS; n++) await callAt(server.url, n % 2 === 0);
  await sleep(2 * QUIET_MS);

  const cpuFor = async (url, consume) => {
    const before = cpuMs(server.pid);
    await callAt(url, consume);
    // Whatever follows the answer counts too.
    await sleep(50);
    return cpuMs(server.pid) - before;
  };
  let used = 0;
  const [calls, signed] = await alternate(rounds, [true, false], async (consume) => {
    const url = await server.urlOf(`cold-${used++}`);
    await sleep(QUIET_MS);
    const [first, second] = [await cpuFor(url, consume), await cpuFor(url, consume)];
    return { first, second, warm: await cpuFor(server.url, consume) };
  });
  await server.stop();
  const [one, three] = await alternate(rounds, [1, 3], (copies) => startUp(copies, lab));

  const [first_call_ms, second_call_ms, warm_call_ms] = ["first", "second", "warm"].map((which) =>
    spread(calls.map((round) => round[which])),
  );
  const first_token_ms = spread(signed.map(({ first }) => first));
  return {
    real_tools: tools ? Math.min(listed.length, TOOLS) : 0,
    configuration_bytes: JSON.stringify(configuration).length,
    start_up_ms: spread(three.map((ms, round) => (ms - one[round]) / 2)),
    first_call_ms,
    first_token_ms,
    second_call_ms,
    warm_call_ms,
    aims: [
      under("The first call, ms of CPU", first_call_ms, 50),
      under("The first call for a token, ms of CPU", first_token_ms, 50),
    ],
  };
}

export function print({ real_tools, configuration_bytes, aims, ...times }) {
  printTable(
    [`A cold isolate, ${TOOLS} tools in ${number(configuration_bytes / 1000)} kB`, "CPU, ms"],
    [
      ["The script's start-up, before any request", show(times.start_up_ms, 1)],
      ["The first call", show(times.first_call_ms, 1)],
      ["The first call, if it asks for a signed token and does not consume", show(times.first_token_ms, 1)],
      ["The second call", show(times.second_call_ms, 1)],
      ["A call in a warm isolate", show(times.warm_call_ms, 1)],
    ],
  );
  printAims(aims);
  printNotes(
    real_tools > 0
      ? `${real_tools} real tools were used, repeated under other names where that is fewer than ${TOOLS}.`
      : "These tools are GENERATED. For real ones, give --tools a saved MCP tools/list result, or a folder of them.",
    "The time is all of workerd's, so a call includes the local KV and the objects, whose own isolate is warm.",
    "Start-up is what one more copy of the script adds to workerd's start: a new isolate, compiling, and the top level.",
  );
}
