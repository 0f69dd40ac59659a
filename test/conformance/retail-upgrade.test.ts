/** The recorded retail calls over HTTP: today's service decides them as a release does, on that release's data folder. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { CLI, Server, temporaryFolder } from "../e2e/server.ts";
import { EVERYTHING } from "../fixtures.ts";
import { RELEASED_COMMITS, releasedCheckout } from "../released.ts";
import { loadBuild } from "../upgrade/builds.ts";
import { attested, recordedCalls, retailConfiguration } from "./retail-host.ts";
import { judgeAll } from "./retail-rules.ts";

const recorded = ["calls.jsonl", "model-calls.jsonl"].flatMap((file) =>
  recordedCalls(file).map((call) => ({ ...call, session: `${file}/${call.session}` })),
);
const calls = attested(recorded);

/** A decision without its ids and times. */
function comparable({ outcome, reasons, request_digest, release, receipt }) {
  const permitted = receipt && {
    capabilities: receipt.capabilities,
    resources: receipt.resources,
    scope: receipt.scope,
  };
  return { outcome, reasons, request_digest, release, permitted };
}

/** Gives each call's decision, and for a confirm also the decision after a yes. `round` keeps its sessions apart. */
async function decide(server, host, round, someCalls) {
  const [sessions, decided] = [new Map(), []];
  for (const { session: name, tool, arguments: args, facts, outcome } of someCalls) {
    const claims = { subject: { id: "customer" }, intent: EVERYTHING, external_id: `${round}/${name}` };
    if (!sessions.has(name)) sessions.set(name, await host.openSession(claims));
    const authorize = () => sessions.get(name).authorize(tool, args, { facts, consume: true });

    const decisions = [await authorize()];
    if (decisions[0].challenge) {
      await server.answer(decisions[0].challenge.id, "approve");
      decisions.push(await authorize());
    }
    const { receipt } = decisions.at(-1);
    if (receipt) await host.reportOutcome({ receipt: receipt.id, status: outcome });
    decided.push(decisions.map(comparable));
  }
  return decided;
}

function isInFirstHalf(call) {
  const conversation = calls.filter(({ session }) => session === call.session);
  return conversation.indexOf(call) < conversation.length / 2;
}

test.for(RELEASED_COMMITS)("all 1,966 calls get the decisions of release %s", { timeout: 600_000 }, async (commit) => {
  const release = await loadBuild(releasedCheckout(commit));
  const config = join(temporaryFolder(), "retail.json");
  writeFileSync(config, JSON.stringify(retailConfiguration(release.checkout)));
  const server = await Server.start({ cli: release.cli, config });
  onTestFinished(() => server.stop());
  const host = new release.client.Countersign({ url: server.url, key: server.credentials.keys.host });

  const before = await decide(server, host, "before", calls);
  expect(before).toHaveLength(1966);
  expect(before.map(([{ outcome }]) => outcome)).toEqual(judgeAll(recorded).map(({ outcome }) => outcome));

  // The models' conversations again, with the upgrade in the middle of each. Their rules read what came before.
  const conversations = calls.filter(({ turn }) => turn !== undefined);
  const secondHalves = conversations.filter((call) => !isInFirstHalf(call));
  await decide(server, host, "across", conversations.filter(isInFirstHalf));

  await server.restart(CLI);

  expect(await decide(server, host, "after", calls)).toEqual(before);
  expect(secondHalves).toHaveLength(273);
  expect(await decide(server, host, "across", secondHalves)).toEqual(
    secondHalves.map((call) => before[calls.indexOf(call)]),
  );
});
