// The workload's policy for OPA. Each rule starts by comparing the tool's name, which lets OPA's index skip the rest.
import { spawnSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { TOOLS } from "../policy.mjs";
import { freeAddress, startProgram } from "./server.mjs";

const DECISION = `package calls

default outcome := "deny"

outcome := "deny" if deny

else := "confirm" if { allow; confirm }

else := "allow" if allow
`;

const rulesFor = (tool) => `
allow if { input.tool == "${tool}"; "finance" in input.subject.groups }
confirm if { input.tool == "${tool}"; input.args.amount > 1000 }
confirm if { input.tool == "${tool}"; "untrusted" in input.influence }
deny if { input.tool == "${tool}"; input.args.currency == "USD"; input.args.amount > 50000 }
deny if { input.tool == "${tool}"; startswith(input.args.to, "blocked_") }
`;

function request(caller, { tool, arguments: args }) {
  return { path: "/v1/data/calls/outcome", body: JSON.stringify({ input: { ...caller, tool, args } }) };
}

const outcomeOf = (answer) => JSON.parse(answer).result;

export async function startOpa(lab) {
  const { OPA, PATH = "" } = process.env;
  const onPath = PATH.split(delimiter).map((folder) => join(folder, "opa"));
  const program = (OPA ? [OPA] : onPath).find((path) => existsSync(path));
  if (!program) return { name: "OPA", skipped: "put `opa` on PATH, or its path in OPA. conda-forge has it" };
  const [, version] = /Version: (\S+)/.exec(spawnSync(program, ["version"], { encoding: "utf8" }).stdout);

  const folder = lab.folder();
  const [policy, log] = ["calls.rego", "decisions.log"].map((name) => join(folder, name));
  writeFileSync(policy, DECISION + TOOLS.map(rulesFor).join(""));
  const address = await freeAddress();
  const url = `http://${address}`;
  const quietly = ["--skip-version-check", "--log-level", "error"];
  const args = ["run", "--server", "--addr", address, ...quietly, "--set", "decision_logs.console=true", policy];
  await startProgram(lab, program, args, { output: log, health: `${url}/health` });
  return { name: `OPA ${version}`, url, log, request, outcomeOf };
}
