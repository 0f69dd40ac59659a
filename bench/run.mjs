import { mkdtempSync, rmSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { measureAudit } from "./audit.mjs";
import { measureCalls } from "./calls.mjs";
import { measureHook } from "./hook.mjs";
import { measureHost } from "./host.mjs";
import { measureInbox } from "./inbox.mjs";
import { startCountersign, startFloor, startWithIntake } from "./servers.mjs";

if (process.argv.includes("decide")) {
  const { measure, print } = await import("./measures/decide.mjs");
  print(await measure({ rounds: 5, seconds: 5 }));
  process.exit();
}

const { values } = parseArgs({
  options: {
    events: { type: "string", default: "1000000" },
    json: { type: "boolean" },
    only: { type: "string" },
    rounds: { type: "string", default: "5" },
    seconds: { type: "string", default: "5" },
  },
});
if (![undefined, "calls", "inbox", "audit", "host", "hook"].includes(values.only))
  throw new Error("--only takes calls, inbox, audit, host or hook.");
const wanted = (part) => values.only === undefined || values.only === part;
const settings = { rounds: Number(values.rounds), seconds: Number(values.seconds), events: Number(values.events) };

function spread(numbers) {
  const sorted = numbers.toSorted((a, b) => a - b);
  return { median: sorted[Math.floor(sorted.length / 2)], least: sorted[0], most: sorted.at(-1) };
}

function printTable(rows) {
  console.log(
    `\n${rows
      .map((cells) =>
        cells
          .map((cell, n) => String(cell).padEnd(n === 0 ? 38 : 26))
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
  servers.push(await startWithIntake(join(folder, "audit")));
  const [floor, countersign, withIntake] = servers;
  const calls = wanted("calls") ? await measureCalls(floor, countersign, settings, spread) : undefined;
  const inbox = wanted("inbox") ? await measureInbox(countersign, spread) : undefined;
  const audit = wanted("audit") ? await measureAudit(floor, withIntake, settings, spread) : undefined;
  const host = wanted("host") ? await measureHost(countersign, settings, spread) : undefined;
  const hook = wanted("hook") ? await measureHook(countersign, settings, spread) : undefined;

  const machine = `${cpus().length} × ${cpus()[0].model}, Node ${process.versions.node}`;
  if (values.json) {
    console.log(JSON.stringify({ machine, ...settings, calls, inbox, audit, host, hook }));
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
    if (host) {
      const rows = host.map(({ name, bare_us, granted_us, added_us }) => [
        name,
        ...[bare_us, granted_us, added_us].map((us) => show(us, 1)),
      ]);
      printTable([["A read of 1 KiB in memory", "Bare, µs", "Granted, µs", "Added, µs"], ...rows]);
    }
    if (hook) {
      const rows = hook.map(({ name, ms, added_ms }) => [name, show(ms, 0), show(added_ms, 0)]);
      printTable([["Claude Code's hook", "Start to exit, ms", "Added to Node, ms"], ...rows]);
    }
    if (audit) {
      const intake = audit.intake.map((row) => [row.name, show(row.per_second, 0), show(row.of_floor, 1)]);
      printTable([["", "Events a second", "Of the floor"], ...intake]);
      const rows = audit.verifying.map(({ events, seconds, verifier_cpu_seconds, verifier_peak_mb }) => [
        events,
        ...[seconds, verifier_cpu_seconds, verifier_peak_mb].map((figure) => figure.toFixed(1)),
      ]);
      printTable([
        ["Events exported and verified, once", "Seconds", "Verifier's CPU, s", "Its peak memory, MB"],
        ...rows,
      ]);
    }
  }
} finally {
  await Promise.all(servers.map((server) => server.stop()));
  rmSync(folder, { recursive: true, force: true });
}
