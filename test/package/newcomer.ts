/** A reader who types the manual's commands into terminals. Only the package's source and the ports differ. */
import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { killGroup, outputUntil, temporaryFolder } from "../e2e/server.ts";
import { blocksOf } from "../repository.ts";

const TUTORIAL = "docs/tutorial.md";
const DEFAULT_URL = "http://127.0.0.1:8787";
const DONE = "(the commands have ended)";

/** Matches the output that a page shows, in which `…` stands for anything. */
export function printed(shown: string): RegExp {
  const parts = shown.split("…").map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return new RegExp(parts.join(".*"), "s");
}

/** Opens a shell, which ends at the first command that fails. `type` gives what commands print, up to `ending`. */
function terminal(cwd: string) {
  const own = { XDG_STATE_HOME: join(cwd, "../state"), COUNTERSIGN_URL: "", COUNTERSIGN_KEY: "", PORT: "0" };
  // `npx` must find the installed command, and never fetch one.
  const npm = { npm_config_yes: "false", npm_config_prefer_offline: "true", npm_config_audit: "false" };
  const shell = spawn("sh", ["-e"], { cwd, env: { ...process.env, ...own, ...npm }, detached: true });
  onTestFinished(() => killGroup(shell));
  return {
    shell,
    type(commands: string, ending = DONE) {
      shell.stdin.write(`${commands}\necho "${DONE}"\n`);
      return outputUntil(shell, ending);
    },
  };
}

/** @returns The reader's folder, whose service runs until the test ends. */
export async function followTutorial(source: string): Promise<string> {
  const home = temporaryFolder();
  const cwd = join(home, "refunds");
  const [install = "", serve = ""] = blocksOf(TUTORIAL, "sh");
  await terminal(home).type(install.replace("SOURCE", source));

  writeFileSync(join(cwd, "countersign.yaml"), blocksOf(TUTORIAL, "yaml").join(""));
  const banner = await terminal(cwd).type(`${serve.trim()} --port 0`, "Ctrl-C");
  const [url = ""] = /http:\S+/.exec(banner) ?? [];
  writeFileSync(join(cwd, "agent.mjs"), blocksOf(TUTORIAL, "js").join("").replace(DEFAULT_URL, url));

  const steps = blocksOf(TUTORIAL, "console");
  async function next({ type }: ReturnType<typeof terminal>, ending?: string): Promise<string> {
    const block = steps.shift() ?? "";
    const output = await type(Array.from(block.matchAll(/^\$ (.*)/gm), ([, line]) => line).join("\n"), ending);
    expect(output).toMatch(printed(block.replace(/^\$ .*\n/gm, "").replace(DEFAULT_URL, url)));
    return output;
  }

  const [second, third] = [terminal(cwd), terminal(cwd)];
  await next(second);
  expect(await next(second, "\n")).not.toContain("Refunded");
  const resumed = outputUntil(second.shell, DONE);
  await next(third);
  expect(await resumed).toBe(`Refunded 500.\n${DONE}\n`);
  expect(await next(second)).not.toContain("Refunded");
  await next(second);
  expect(steps).toEqual([]);
  return cwd;
}

export async function followWebApp(cwd: string): Promise<void> {
  const [example = "", keys = ""] = blocksOf("docs/web-app.md", "sh");
  expect((await terminal(cwd).type(keys)).match(/^cs1\S+$/gm)).toHaveLength(2);

  const [origin = ""] = /(?<=^Open )\S+/m.exec(await terminal(cwd).type(example, "Open ")) ?? [];
  const body = JSON.stringify({ text: "Please refund 200" });
  const answer = await fetch(`${origin}/api/ada/say`, { method: "POST", headers: { origin }, body });
  expect(await answer.json()).toMatchObject({ isPaused: true, waiting: [{ needsSubject: true }] });
}
