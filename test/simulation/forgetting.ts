/** An afterword to some runs: erasures and a retention, under faults and among more calls. */
import { verifyExport } from "../../src/audit/index.ts";
import { startFaults } from "./faults.ts";
import { duration } from "./policies.ts";
import { Workload } from "./workload.ts";

/** Time for an object that was left in a fault's longest wait to go on, and for the rest to follow it. */
const SETTLE_MS = 200_000;
/** A session lasts an hour, and then waits a day for outcomes. So does an expired grant, which lasts a day. */
const ALL_LAPSED_MS = 3 * 86_400_000;

export async function forget(world, terms, keys) {
  const { clock, random } = world;
  const ask = (route, body?) => world.request({ step: "forget" }, keys.admin, route, body);
  const insist = async (route, body?) => {
    while (!(await ask(route, body))) await clock.sleep(1000);
  };
  const subject = random.pick([...terms.subjects, ...terms.finance]);
  const retentionMs = random.pick([undefined, 5000, 60_000]);
  await ask("PUT /v1/freeze", { frozen: false });
  const before = await exportOf(world, keys);

  const stopFaults = startFaults(world);
  if (retentionMs) await insist("PATCH /v1/settings", { audit_retention: duration(retentionMs) });
  const erasing = clock.sleep(random.span(500, 10_000)).then(() => insist(`DELETE /v1/subjects/${subject}`));
  await Promise.all([new Workload(world, terms, keys).run(2), erasing]);
  // The subject may have come back during the first, and messages may still be on their way.
  await clock.sleep(SETTLE_MS);
  await insist(`DELETE /v1/subjects/${subject}`);
  await clock.sleep(random.span(100, 20_000));
  await stopFaults();

  // Nothing can wake an object whose alarm was dropped.
  for (let round = 0; round < 3; round++) {
    for (const object of world.objects.values()) object.evict();
    await Promise.all(Array.from(world.objects.values(), (object) => object.call("wake", [])));
    await clock.sleep(SETTLE_MS);
  }
  if (retentionMs) await ask("PATCH /v1/settings", { audit_retention: "1d" });
  if (retentionMs) await clock.sleep(ALL_LAPSED_MS);
  const stored = Array.from(world.objects.values(), (object) => ({ name: object.name, rows: object.dump() }));
  const unfinished = (await ask("GET /v1/erasures")).items;
  return { subject, retentionMs, before, after: await exportOf(world, keys), stored, unfinished };
}

/** The simulated Worker streams nothing, so the export is put together from the logs themselves. */
async function exportOf(world, { auditor }) {
  const get = (path) => world.request({ step: "readLog" }, auditor, `GET /v1/audit/${path}`);
  const { key, earlier } = await get("key");
  const [headers, lines] = [[], []];
  for (const { id: log, size } of (await get("logs")).items) {
    const { checkpoint } = await get(`proof?log=${log}&index=0&size=${size}`);
    const header = {
      format: "countersign-audit-export",
      v: 1,
      tenant: "acme",
      log,
      checkpoint,
      keys: [key, ...earlier],
    };
    headers.push(JSON.stringify(header));
    lines.push(headers.at(-1));
    for (let start = 0; start < size; ) {
      const { text, next } = await world.objects.get(`AuditLog acme/${log}`).call("export", [start, size]);
      lines.push(...text.trimEnd().split("\n"));
      start = next;
    }
  }
  return { key, headers, lines };
}

/** The verifier is part of what is checked here. It takes real time, so this runs once the clock has stopped. */
export async function checkForgetting({ subject, retentionMs, before, after, stored, unfinished }): Promise<string[]> {
  const verify = (lines) =>
    verifyExport([new TextEncoder().encode(lines.join("\n"))], { keys: after.key, since: before.headers });
  const [report, violations] = [await verify(after.lines), []];
  const breaks = (what) => violations.push(`forgetting: ${what}`);
  const names = (text) => text.includes(`"${subject}"`);

  for (const { code, log, index } of report.faults) breaks(`the verifier finds ${code} at ${index} of ${log}`);
  if (report.forks.count > 0) breaks("the verifier finds a fork, and nothing was restored");
  if (unfinished.length > 0) breaks("an erasure never finished");
  if (after.lines.some(names)) breaks(`the export names ${subject}`);
  for (const { name, rows } of stored) {
    // Another subject's ledger keeps an answer for as long as the challenge or the grant.
    const isOwn = !name.startsWith("Ledger") || rows.ledger?.[0].subject === subject;
    if (isOwn && names(JSON.stringify(rows).replaceAll("\\", ""))) breaks(`${name} still names ${subject}`);
    const holdsNothing = ["sessions", "grants", "tallies"].every((table) => rows[table]?.length === 0);
    if (retentionMs && holdsNothing) breaks(`${name} has nothing to keep, and kept its storage`);
  }

  const kept = new Set(after.lines);
  const others = before.lines.filter((line) => line.startsWith('{"index"') && !names(line));
  if (!retentionMs && others.some((line) => !kept.has(line))) breaks("an event of someone else was dropped");
  if (retentionMs && after.lines.some((line) => line.includes('"session":'))) breaks("an event outlived the retention");

  // A log's last event is later than any that covers entries.
  const [, last] = /^(\{"index":\d+,"hash":"[^"]+",)/.exec(after.lines.at(-1));
  if ((await verify(after.lines.with(-1, `${last}"dropped":true}`))).ok) breaks("a body can be dropped with no event");
  return violations;
}
