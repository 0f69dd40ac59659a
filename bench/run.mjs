import { mkdtempSync, rmSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { measureCalls } from "./calls.mjs";
import { measureInbox } from "./inbox.mjs";
import { startCountersign, startFloor } from "./servers.mjs";

const { values } = parseArgs({
  options: {
    json: { type: "boolean" },
    only: { type: "string" },
    rounds: { type: "string", default: "5" },
    seconds: { type: "string", default: "5" },
  },
});
if (![undefined, "calls", "inbox"].includes(values.only)) throw new Error("--only takes calls or inbox.");
const settings = { rounds: Number(values.rounds), seconds: Number(values.seconds) };

function spread(numbers) {
  const sorted = numbers.toSorted((a, b) => a - b);
  return { median: sorted[Math.floor(sorted.length / 2)], least: sorted[0], most: sorted.at(-1) };
}

function printTable(rows) {
  console.log(
    `\n${rows
      .map((cells) =>
        cells
          .map((cell, n) => String(cell).padEnd(n === 0 ? 38 : 24))
          .join("")
          .trimEnd(),
      )
      .join("\n")}`,
  );
}

const folder = mkdtempSync(join(tmpdir(), "countersign-bench-"));
const servers = [];
try {
  servers.push(await startFloor(join(folder, "floor")));
  servers.push(await startCountersign(join(folder, "countersign")));
  const [floor, countersign] = servers;
  const calls = values.only === "inbox" ? undefined : await measureCalls(floor, countersign, settings, spread);
  const inbox = values.only === "calls" ? undefined : await measureInbox(countersign, spread);

  const machine = `${cpus().length} × ${cpus()[0].model}, Node ${process.versions.node}`;
  if (values.json) {
    console.log(JSON.stringify({ machine, ...settings, calls, inbox }));
  } else {
    const show = ({ median, least, most }, digits) =>
      `${median.toFixed(digits)} (${least.toFixed(digits)} to ${most.toFixed(digits)})`;
    console.log(`${machine}. Medians, with their range.`);
    if (calls)
      printTable([
        ["", "Receipts a second", "Of the floor"],
        ...calls.map((row) => [row.name, show(row.calls_per_second, 0), show(row.of_floor, 2)]),
      ]);
    if (inbox) {
      const rows = inbox.map(({ open, list_ms, answer_ms, announce_ms }) => [
        open,
        ...[list_ms, answer_ms, announce_ms].map((ms) => show(ms, 1)),
      ]);
      printTable([["Open challenges", "List ten, ms", "Answer one, ms", "Proposed to listed, ms"], ...rows]);
    }
  }
} finally {
  await Promise.all(servers.map((server) => server.stop()));
  rmSync(folder, { recursive: true, force: true });
}
