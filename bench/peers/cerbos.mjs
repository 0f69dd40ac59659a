// The workload's policy for Cerbos: a resource policy for each tool. It has no third effect, so a rule's output asks for
// confirmation, and one check of one action still gives the whole answer.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { TOOLS } from "../policy.mjs";
import { installedPeers } from "./install.mjs";
import { freeAddress, startProgram } from "./server.mjs";

const RULES = [
  { name: "large", effect: "confirm", role: "finance", expr: "R.attr.amount > 1000" },
  { name: "untrusted", effect: "confirm", role: "finance", expr: '"untrusted" in P.attr.influence' },
  { name: "finance", effect: "allow", role: "finance" },
  { name: "huge", effect: "deny", expr: 'R.attr.currency == "USD" && R.attr.amount > 50000' },
  { name: "blocked", effect: "deny", expr: 'R.attr.to.startsWith("blocked_")' },
];

function policyOf(tool, rules) {
  const written = rules.map(({ name, effect, role = "*", expr }) => ({
    name,
    actions: ["call"],
    effect: effect === "deny" ? "EFFECT_DENY" : "EFFECT_ALLOW",
    roles: [role],
    condition: expr && { match: { expr } },
    output: effect === "confirm" ? { when: { ruleActivated: '"confirm"' } } : undefined,
  }));
  return { apiVersion: "api.cerbos.dev/v1", resourcePolicy: { resource: tool, version: "default", rules: written } };
}

function request({ subject, influence }, { tool, arguments: args, facts, call_id: id = "call" }) {
  const principal = { id: subject.id, roles: subject.groups, attr: { influence } };
  const resources = [{ actions: ["call"], resource: { kind: tool, id, attr: { ...args, facts } } }];
  return { path: "/api/check/resources", body: JSON.stringify({ principal, resources }) };
}

function outcomeOf(answer) {
  const [{ actions, outputs = [] }] = JSON.parse(answer).results;
  if (actions.call !== "EFFECT_ALLOW") return "deny";
  return outputs.some(({ val }) => val === "confirm") ? "confirm" : "allow";
}

export async function startCerbos(lab, tools = TOOLS, rulesFor = () => RULES) {
  const require = installedPeers();
  // The binary itself: the package's own command would leave it running when stopped.
  const binary = `@cerbos/cerbos-${process.platform}-${process.arch}`;
  if (process.platform === "win32") return { name: "Cerbos", skipped: "it has no build for Windows" };

  const folder = lab.folder();
  const [directory, settings, log] = ["policies", "cerbos.json", "decisions.log"].map((name) => join(folder, name));
  mkdirSync(directory);
  for (const [n, tool] of tools.entries()) {
    writeFileSync(join(directory, `${n}.json`), JSON.stringify(policyOf(tool, rulesFor(tool))));
  }
  const address = await freeAddress();
  const configuration = {
    server: { httpListenAddr: address, grpcListenAddr: `unix:${join(folder, "grpc")}` },
    storage: { driver: "disk", disk: { directory, watchForChanges: false } },
    audit: { enabled: true, accessLogsEnabled: false, decisionLogsEnabled: true, backend: "file", file: { path: log } },
    telemetry: { disabled: true },
  };
  writeFileSync(settings, JSON.stringify(configuration));

  const url = `http://${address}`;
  await startProgram(lab, require.resolve(binary), ["server", "--config", settings, "--log-level", "error"], {
    output: join(folder, "output.log"),
    health: `${url}/_cerbos/health`,
  });
  return { name: `Cerbos ${require(`${binary}/package.json`).version}`, url, log, request, outcomeOf };
}
