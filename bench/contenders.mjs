// The floor, Countersign and the peers' servers, started together and shown to decide alike.
import { readFileSync } from "node:fs";
import { connected } from "./load.mjs";
import { startCerbos } from "./peers/cerbos.mjs";
import { startOpa } from "./peers/opa.mjs";
import { checkAgreement, configurationOf, INTENT, payer, TOOLS } from "./policy.mjs";
import { newTenant, startFloor, startWorkers } from "./servers.mjs";
import { floorTarget, inTurn, nextCall, subjectIds } from "./targets.mjs";

function serviceEngine({ host }) {
  const deciderFor = async ({ subject, influence: labels }) => {
    const session = await host.openSession({ subject, intent: INTENT });
    if (labels.length > 0) await session.reportInfluence({ kind: "retrieval", labels });
    return (text) => {
      const { tool, arguments: args } = JSON.parse(text);
      return session.authorize(tool, args);
    };
  };
  return { name: "Countersign", deciderFor };
}

function peerEngine({ name, url, request, outcomeOf }) {
  const deciderFor = (caller) => async (text) => {
    const answer = await connected(url, (socket) => socket.send(request(caller, JSON.parse(text))));
    return { outcome: outcomeOf(answer) };
  };
  return { name, deciderFor };
}

/** The same calls from as many callers as Countersign gets, one check to a request. */
function peerTarget({ name, url, request, outcomeOf }) {
  const next = inTurn(subjectIds("peer").map(payer));
  const exchange = async (socket) => {
    const answer = await socket.send(request(next(), nextCall()));
    if (outcomeOf(answer) !== "allow") throw new Error(`${name} did not allow a call: ${answer.slice(0, 500)}`);
    return 1;
  };
  return { url, exchange };
}

/** `peers` are those that could be run, each with a `name` and a `target`. `notes` must go with any figure of theirs. */
export async function startContenders(lab) {
  const floor = floorTarget(await startFloor(lab));
  const server = await startWorkers(lab);
  const started = [await startCerbos(lab), await startOpa(lab)];
  const peers = started.filter(({ skipped }) => !skipped);

  const agreed = await checkAgreement(serviceEngine(await newTenant(server, configurationOf())), peers.map(peerEngine));
  for (const { name, log } of peers) {
    if (!readFileSync(log, "utf8").includes(TOOLS[0])) throw new Error(`${name} logs no decisions.`);
  }
  const notes = [
    `The peers first agreed with Countersign on ${agreed} calls, which make each of the 100 rules fire.`,
    "The peers keep no state: they decide and write a log line, and neither consume a call nor wait for a disk.",
    "The peers use every core, and workerd runs all its JavaScript on one.",
    ...started.flatMap(({ name, skipped }) => (skipped ? `${name} was skipped: ${skipped}.` : [])),
  ];
  return {
    floor,
    tenant: await newTenant(server, configurationOf()),
    peers: peers.map((peer) => ({ name: peer.name, target: peerTarget(peer) })),
    notes,
  };
}
