import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { Countersign } from "../../src/client/index.ts";
import { runCli } from "./server.ts";
import { rootKey, url } from "./service.ts";

test("the AuthZEN page's request gets the answer that it shows, from an example with no warning", async () => {
  const { admin_key } = await new Countersign({ url, key: rootKey }).createTenant({ id: "authzen" });
  const env = { PATH: process.env.PATH, COUNTERSIGN_URL: url, COUNTERSIGN_KEY: admin_key };
  const applied = await runCli(["apply", "examples/todo/countersign.yaml", "--json"], { env });
  expect(JSON.parse(applied.stdout)).toMatchObject({ warnings: [] });

  const [, command, answer] = /```sh\n(.*?)```\s+```json\n(.*?)\n```/s.exec(readFileSync("docs/api.md", "utf8"));
  expect((await promisify(execFile)("sh", ["-c", command], { env })).stdout).toBe(answer);
});
