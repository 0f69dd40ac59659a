/** How often the claude-code template asks about real coding calls. docs/claude-code.md gives these figures. */
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { REPOSITORY } from "../repository.ts";
import { dataPath } from "./data.ts";

const SCRIPT = join(REPOSITORY, "scripts/questions.mjs");

const shareOf = (outcome, counts) => counts[outcome] / (counts.allow + counts.confirm + counts.deny);

test.for([
  ["mini-swe-agent.jsonl", 0.15],
  ["claude-code.jsonl", 0.1],
])(
  "most of %s passes, and with similar calls remembered at most %f ask",
  { timeout: 600_000 },
  async ([file, most]) => {
    const { stdout } = await promisify(execFile)(process.execPath, [SCRIPT, dataPath("coding-calls", file), "--json"]);
    const { nothing, similar } = JSON.parse(stdout);
    expect(shareOf("allow", nothing)).toBeGreaterThanOrEqual(0.55);
    expect(shareOf("confirm", similar)).toBeLessThanOrEqual(most);
    for (const counts of [nothing, similar]) expect(shareOf("deny", counts)).toBeLessThan(0.01);
  },
);
