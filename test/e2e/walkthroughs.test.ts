import { execFile } from "node:child_process";
import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, it, onTestFinished } from "vitest";
import { EVERYTHING } from "../fixtures.ts";
import { blocksOf } from "../repository.ts";
import { NPX, Server, temporaryProject } from "./server.ts";

/** Runs a page's commands, and holds them to what its comments say that they print. */
async function follow(page: string, promises: number) {
  const cwd = temporaryProject();
  writeFileSync(join(cwd, "countersign.yaml"), blocksOf(page, "yaml").join(""));
  writeFileSync(join(cwd, "agent.mjs"), blocksOf(page, "js").join(""));

  const [serve, ...steps] = blocksOf(page, "sh");
  expect(serve).toBe("npx countersign serve --config countersign.yaml\n");
  const server = await Server.start({ data: join(cwd, "countersign"), config: join(cwd, "countersign.yaml") });
  onTestFinished(() => server.stop());

  const script = [NPX, ...steps].join("\n").replace("http://127.0.0.1:8787", server.url);
  const env = { PATH: process.env.PATH, XDG_STATE_HOME: cwd };
  const { stdout } = await promisify(execFile)("sh", ["-ec", script], { cwd, env });

  const promised = Array.from(script.matchAll(/^# (.+)$/gm), ([, line = ""]) => line);
  expect(promised).toHaveLength(promises);
  let rest = stdout;
  for (const line of promised) {
    expect(rest).toContain(line);
    rest = rest.slice(rest.indexOf(line) + line.length);
  }
  return { cwd, stdout, server };
}

it("takes a transfer through two signatures, by the commands on the page", async () => {
  const { cwd, stdout } = await follow("docs/approvals.md", 5);
  expect(stdout).toContain("ada approved and signed");
  expect(statSync(join(cwd, "ada.pem")).mode & 0o777).toBe(0o600);
});

it("goes from observing to enforcing a learned policy, by the commands on the page", async () => {
  const { server } = await follow("docs/rollout.md", 4);
  const session = await server.as("host").openSession({ subject: { id: "ada" }, intent: EVERYTHING });
  const outcomeOf = async (amount) => (await session.authorize("refund", { order: "o", amount })).outcome;
  expect(await Promise.all([80, 81, 4000].map(outcomeOf))).toEqual(["allow", "confirm", "deny"]);
}, 120_000);
