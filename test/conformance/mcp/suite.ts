/** Runs the server scenarios of MCP's conformance suite. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { temporaryFolder } from "../../e2e/server.ts";
import { REPOSITORY } from "../../repository.ts";

const SUITE = join(REPOSITORY, "node_modules/@modelcontextprotocol/conformance/dist/index.js");

interface Check {
  readonly id: string;
  readonly status: "SUCCESS" | "FAILURE" | "WARNING" | "SKIPPED" | "INFO";
  readonly errorMessage?: string;
}

/** Each scenario's checks. */
export type Results = Map<string, Check[]>;

/** Runs the suite once for each of `commands`, which are the options that choose scenarios. */
export async function runSuite(url: string, commands: string[][]): Promise<Results> {
  const folder = temporaryFolder();
  let complaints = "";
  for (const options of commands) {
    const args = [SUITE, "server", "--url", url, "--output-dir", folder, ...options];
    const child = spawn(process.execPath, args, { stdio: ["ignore", "ignore", "pipe"] });
    onTestFinished(() => void child.kill());
    [complaints] = await Promise.all([text(child.stderr), once(child, "close")]);
  }
  const names = readdirSync(folder);
  if (names.length === 0) throw new Error(`The suite ran no scenario. It needs Node 22 or later. ${complaints}`);
  return new Map(
    names.map((name) => [
      name.replace(/^server-|-\d{4}-\d\d-\d\dT.*$/g, ""),
      JSON.parse(readFileSync(join(folder, name, "checks.json"), "utf8")),
    ]),
  );
}
