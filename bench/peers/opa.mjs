// OPA as a server and as WebAssembly, and the workload's policy for it. Each tool has a package that is found by its name:
// OPA's WebAssembly has no index of rules, and would take three times as long over one list of 100.
import { execFileSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { TOOLS } from "../policy.mjs";
import { installedPeers } from "./install.mjs";
import { freeAddress, startProgram } from "./server.mjs";

const ENTRY = `package calls

default outcome := "deny"

outcome := data.tools[input.tool].outcome
`;

const packageOf = (tool, rules) => `package tools["${tool}"]

outcome := "deny" if deny

else := "confirm" if { allow; confirm }

else := "allow" if allow

${rules}
`;

const RULES = `
allow if "finance" in input.subject.groups
confirm if input.args.amount > 1000
confirm if "untrusted" in input.influence
deny if { input.args.currency == "USD"; input.args.amount > 50000 }
deny if startswith(input.args.to, "blocked_")`;

const MISSING = { name: "OPA", skipped: "put `opa` on PATH, or its path in OPA. conda-forge has it" };

function findOpa() {
  const { OPA, PATH = "" } = process.env;
  const onPath = PATH.split(delimiter).map((folder) => join(folder, "opa"));
  const program = (OPA ? [OPA] : onPath).find((path) => existsSync(path));
  const [, version] = program ? /Version: (\S+)/.exec(execFileSync(program, ["version"], { encoding: "utf8" })) : [];
  return program && { program, name: `OPA ${version}` };
}

/** A folder with the policy. `rulesFor` gives the `allow`, `confirm` and `deny` rules of one tool. */
function writePolicy(lab, tools, rulesFor) {
  const folder = lab.folder();
  const modules = [ENTRY, ...tools.map((tool) => packageOf(tool, rulesFor(tool)))];
  for (const [n, text] of modules.entries()) writeFileSync(join(folder, `${n}.rego`), text);
  return folder;
}

const inputOf = (caller, { tool, arguments: args, facts }) => ({ tool, args, facts, ...caller });

function request(caller, call) {
  return { path: "/v1/data/calls/outcome", body: JSON.stringify({ input: inputOf(caller, call) }) };
}

const outcomeOf = (answer) => JSON.parse(answer).result;

export async function startOpa(lab, tools = TOOLS, rulesFor = () => RULES) {
  const opa = findOpa();
  if (!opa) return MISSING;
  const [policy, log] = [writePolicy(lab, tools, rulesFor), join(lab.folder(), "decisions.log")];
  const address = await freeAddress();
  const url = `http://${address}`;
  const quietly = ["--skip-version-check", "--log-level", "error"];
  const args = ["run", "--server", "--addr", address, ...quietly, "--set", "decision_logs.console=true", policy];
  await startProgram(lab, opa.program, args, { output: log, health: `${url}/health` });
  return { name: opa.name, url, log, request, outcomeOf };
}

/** Compiles the policy once. The result takes a caller, and then decides the texts of that caller's requests. */
export function opaDecider(lab, tools) {
  const opa = findOpa();
  if (!opa) return MISSING;
  const [source, bundle] = [writePolicy(lab, tools, () => RULES), join(lab.folder(), "bundle.tar.gz")];
  execFileSync(opa.program, ["build", "--target", "wasm", "--entrypoint", "calls/outcome", "--output", bundle, source]);
  const wasm = execFileSync("tar", ["-xzOf", bundle, "/policy.wasm"], { maxBuffer: Infinity, stdio: "pipe" });
  const policy = installedPeers()("@open-policy-agent/opa-wasm").loadPolicySync(wasm);

  const deciderFor = (caller) => (text) => ({ outcome: policy.evaluate(inputOf(caller, JSON.parse(text)))[0].result });
  return { name: opa.name, deciderFor };
}
