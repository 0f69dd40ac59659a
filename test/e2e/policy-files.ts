import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { shipped } from "../repository.ts";
import { runCli, temporaryFolder } from "./server.ts";

const blocks = Array.from(shipped("docs/policy-as-code.md").matchAll(/```yaml\n(# (\S+)\n.*?)```/gs));

/** The manual's three files, and its first file again with environments. */
export const FILES = Object.fromEntries(blocks.slice(0, 3).map(([, text, name]) => [name, text]));
export const WITH_ENVIRONMENTS = blocks[3][1];
/** Every file of the guide, as it is after the last step. */
export const FINAL_FILES = Object.fromEntries(blocks.map(([, text, name]) => [name, text]));

/** A folder with the manual's files, and these in their place or beside them. */
export function project(files = {}, env = {}) {
  const cwd = temporaryFolder();
  const write = (name, text) => {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), text);
  };
  for (const [name, text] of Object.entries({ ...FILES, ...files })) write(name, text);
  return {
    cwd,
    write,
    path: join(cwd, "countersign.yaml"),
    read: (name) => readFileSync(join(cwd, name), "utf8"),
    run: (...args) => runCli(args, { cwd, env }),
  };
}
