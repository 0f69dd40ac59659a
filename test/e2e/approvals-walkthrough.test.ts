import { execFile } from "node:child_process";
import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, it, onTestFinished } from "vitest";
import { blocksOf } from "../repository.ts";
import { NPX, Server, temporaryProject } from "./server.ts";

const blocks = (language: string) => blocksOf("docs/signed-approvals.md", language);

it("takes a transfer through two of three signatures, by the commands on the page", async () => {
  const cwd = temporaryProject();
  writeFileSync(join(cwd, "countersign.yaml"), blocks("yaml").join(""));
  writeFileSync(join(cwd, "agent.mjs"), blocks("js").join(""));

  const [serve, ...steps] = blocks("sh");
  expect(serve).toBe("npx countersign serve --config countersign.yaml\n");
  const server = await Server.start({ data: join(cwd, "countersign"), config: join(cwd, "countersign.yaml") });
  onTestFinished(() => server.stop());

  const script = [NPX, ...steps].join("\n").replace("http://127.0.0.1:8787", server.url);
  const env = { PATH: process.env.PATH, XDG_STATE_HOME: cwd };
  const { stdout } = await promisify(execFile)("sh", ["-ec", script], { cwd, env });

  // The page gives what is printed as comments.
  const promised = Array.from(script.matchAll(/^# (.+)$/gm), ([, line = ""]) => line);
  expect(promised).toHaveLength(5);
  let rest = stdout;
  for (const line of promised) {
    expect(rest).toContain(line);
    rest = rest.slice(rest.indexOf(line) + line.length);
  }
  expect(stdout).toContain("ada approved and signed");
  expect(statSync(join(cwd, "ada.pem")).mode & 0o777).toBe(0o600);
});
