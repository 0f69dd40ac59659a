import { spawnSync } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { FINAL_FILES, project } from "../e2e/policy-files.ts";
import { NPX, Server } from "../e2e/server.ts";
import { blocksOf, REPOSITORY } from "../repository.ts";

test("the commands of the guide to policy as code check, prove and publish its files", async () => {
  const server = await Server.start();
  onTestFinished(() => server.stop());
  const { admin_key: key } = await server.as("root").createTenant({ id: "guide" });
  const env = { PATH: process.env.PATH, COUNTERSIGN_URL: server.url, COUNTERSIGN_KEY: key };
  const { cwd } = project(FINAL_FILES);
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(REPOSITORY, join(cwd, "node_modules/countersign"), "junction");

  const steps = blocksOf("docs/policy-as-code.md", "sh").map((script) => {
    const { status, stdout, stderr } = spawnSync("sh", ["-ec", `${NPX}\n${script}`], { cwd, env, encoding: "utf8" });
    expect(stdout, stderr).toContain(/^# (.+)$/m.exec(script)[1]);
    return status;
  });
  expect(steps).toEqual([0, 0, 1, 0]);
});
