// The workload's policy for Cerbos: a resource policy for each tool. It has no third effect, so a rule's output asks for
// confirmation, and one check of one action still gives the whole answer.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { TOOLS } from "../policy.mjs";
import { installedPeers } from "./install.mjs";
import { freeAddress, startProgram } from "./server.mjs";

function policyFor(tool) {
  const rule = (name, effect, role, expr) => ({
    name,
    actions: ["call"],
    effect,
    roles: [role],
    condition: expr && { match: { expr } },
  });
  const confirm = (name, expr) => ({
    ...rule(name, "EFFECT_ALLOW", "finance", expr),
    output: { when: { ruleActivated: '"confirm"' } },
  });
  const rules = [
    confirm("large", "R.attr.amount > 1000"),
    confirm("untrusted", '"untrusted" in P.attr.influence'),
    rule("finance", "EFFECT_ALLOW", "finance"),
    rule("huge", "EFFECT_DENY", "*", 'R.attr.currency == "USD" && R.attr.amount > 50000'),
    rule("blocked", "EFFECT_DENY", "*", 'R.attr.to.startsWith("blocked_")'),
  ];
  return { apiVersion: "api.cerbos.dev/v1", resourcePolicy: { resource: tool, version: "default", rules } };
}

function request({ subject, influence }, { tool, arguments: attr, call_id: id = "call" }) {
  const principal = { id: subject.id, roles: subject.groups, attr: { influence } };
  const resources = [{ actions: ["call"], resource: { kind: tool, id, attr } }];
  return { path: "/api/check/resources", body: JSON.stringify({ principal, resources }) };
}

function outcomeOf(answer) {
  const [{ actions, outputs = [] }] = JSON.parse(answer).results;
  if (actions.call !== "EFFECT_ALLOW") return "deny";
  return outputs.some(({ val }) => val === "confirm") ? "confirm" : "allow";
}

export async function startCerbos(lab) {
  const require = installedPeers();
  // The binary itself: the package's own command would leave it running when stopped.
  const binary = `@cerbos/cerbos-${process.platform}-${process.arch}`;
  if (process.platform === "win32") return { name: "Cerbos", skipped: "it has no build for Windows" };

  const folder = lab.folder();
  const [directory, settings, log] = ["policies", "cerbos.json", "decisions.log"].map((name) => join(folder, name));
  mkdirSync(directory);
  for (const [n, tool] of TOOLS.entries()) writeFileSync(join(directory, `${n}.json`), JSON.stringify(policyFor(tool)));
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
