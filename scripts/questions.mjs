// Counts how often a policy asks about recorded calls: see docs/claude-code.md. It runs none of the calls.
import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { parse } from "yaml";
import { Lab } from "../bench/lab.mjs";
import { newTenant, startWorkers } from "../bench/servers.mjs";
import { Countersign } from "../dist/client.js";

const USAGE = "Usage: npm run questions -- CALLS.jsonl [--config FILE] [--each] [--json]";
const TEMPLATE = new URL("../examples/claude-code/countersign.yaml", import.meta.url);
const EVERYTHING = { tools: "*", capabilities: "*", resources: "*" };

const { values: options, positionals } = parseArgs({
  options: { config: { type: "string" }, each: { type: "boolean" }, json: { type: "boolean" } },
  allowPositionals: true,
});
if (positionals.length !== 1) fail(USAGE);

function fail(message) {
  console.error(message);
  process.exit(2);
}

function orFail(place, read) {
  try {
    return read();
  } catch (error) {
    return fail(`${place}: ${error.message}`);
  }
}

/** The calls of a file in `replay`'s format, by session. */
function readConversations(file) {
  const conversations = new Map();
  const lines = orFail(file, () => readFileSync(file, "utf8")).split("\n");
  for (const [at, line] of lines.entries()) {
    if (/^\s*($|#|\/\/)/.test(line)) continue;
    const call = orFail(`${file}:${at + 1}`, () => JSON.parse(line.trim()));
    if (!conversations.has(call.session)) conversations.set(call.session, []);
    conversations.get(call.session).push(call);
  }
  if (conversations.size === 0) fail(`${file} has no calls.`);
  return [...conversations.values()];
}

/** Plays each conversation in a session of its own, for a person who approves every question. */
async function play({ host, approver }, conversations, remembers) {
  const counts = { allow: 0, confirm: 0, deny: 0 };
  for (const [at, calls] of conversations.entries()) {
    const { workspace } = calls[0];
    const session = await host.openSession({ subject: { id: `${remembers}-${at}` }, intent: EVERYTHING, workspace });
    for (const { tool, arguments: args, cwd } of calls) {
      const authorize = () => session.authorize(tool, args, { cwd, consume: true });
      const { outcome, reasons, challenge } = await authorize();
      counts[outcome]++;
      if (options.each && outcome !== "allow") {
        const rules = reasons.map(({ rule, code }) => rule ?? code);
        console.log(JSON.stringify({ remembers, outcome, rules, tool, arguments: args }));
      }
      if (!challenge) continue;

      const { digest, offers } = await approver.getChallenge(challenge.id);
      const { scope, ...similar } = offers.find((offer) => offer.scope === "similar") ?? {};
      const remember = remembers && scope ? { lifetime: "session", ...similar } : undefined;
      await approver.respond(challenge.id, { verdict: "approve", digest, remember });
      if ((await authorize()).outcome !== "allow") throw new Error(`An approved call of ${tool} was not allowed.`);
    }
  }
  return counts;
}

function shares(counts) {
  const total = counts.allow + counts.confirm + counts.deny;
  const share = (count) => `${count} (${((100 * count) / total).toFixed(1)}%)`;
  return { calls: total, pass: share(counts.allow), ask: share(counts.confirm), denied: share(counts.deny) };
}

const conversations = readConversations(positionals[0]);
const { config = TEMPLATE } = options;
const configuration = orFail(config, () => parse(readFileSync(config, "utf8"), { merge: true }));
const lab = new Lab();
try {
  const { url, host, keyFor } = await newTenant(await startWorkers(lab), configuration);
  const key = await keyFor({ roles: ["approver"], principal: "approver" });
  const people = { host, approver: new Countersign({ url, key }) };
  const [nothing, similar] = await Promise.all([false, true].map((each) => play(people, conversations, each)));
  if (options.json) console.log(JSON.stringify({ nothing, similar }));
  else console.table({ "nothing remembered": shares(nothing), "similar remembered": shares(similar) });
} finally {
  await lab.close();
}
