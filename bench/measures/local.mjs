// A local read through the real client, beside Cedar deciding the same call in the same process.
import { Countersign } from "../../dist/client.js";
import { localReads } from "../../dist/local/index.js";
import { alternate, atLeast, printAims, printNotes, printTable, ratio, show, spread } from "../figures.mjs";
import { timed } from "../load.mjs";
import { cedarDecider } from "../peers/cedar.mjs";
import { allowedCall, checkAgreement, configurationOf, INTENT, payer, toolNames } from "../policy.mjs";
import { newTenant, startWorkers } from "../servers.mjs";

/** A read under a rule about influence is not local. Without that rule each tool has four, which again makes 100. */
const TOOLS = toolNames(25);
/** Fewer than make the client report at once, so that the report falls between the bursts. */
const BURST = 60;
const BURSTS_PER_SECOND = 4;
const FIRST_BURSTS = 100;

function readsConfiguration() {
  const { tools, policy } = configurationOf(TOOLS);
  return {
    tools: tools.map((tool) => ({ ...tool, capabilities: ["data.read"], effect: "read" })),
    policy: { rules: policy.rules.filter(({ when }) => !when.influence), local: TOOLS },
  };
}

export async function measure({ rounds, seconds }, lab) {
  const configuration = readsConfiguration();
  const { url, key } = await newTenant(await startWorkers(lab), configuration);
  const host = new Countersign({ url, key, local: localReads() });
  const open = ({ subject }) => host.openSession({ subject, intent: INTENT, calls_per_minute: 1_000_000 });
  const cedar = cedarDecider(TOOLS, { influence: false });

  const deciderFor = async (caller) => {
    const session = await open(caller);
    return (text) => {
      const { tool, arguments: args } = JSON.parse(text);
      return session.authorize(tool, args, { consume: true });
    };
  };
  const agreed = await checkAgreement({ deciderFor }, [cedar], configuration);

  const [session, decide] = [await open(payer("ada")), cedar.deciderFor(payer("ada"))];
  const execute = (_, receipt) => {
    if (!receipt.local) throw new Error("A read was not local.");
  };
  let made = 0;
  /** Microseconds for each call of one burst. */
  async function burst() {
    const calls = Array.from({ length: BURST }, () => allowedCall(made++, TOOLS));
    const written = calls.map(({ tool, arguments: args }) => [tool, JSON.stringify(args)]);
    const texts = calls.map((call) => JSON.stringify(call));
    const ours = await timed(async () => {
      for (const [tool, args] of written) await session.run(tool, args, {}, execute);
    });
    const theirs = await timed(() => {
      for (const text of texts) if (decide(text).outcome !== "allow") throw new Error("A call was not allowed.");
    });
    const report = await timed(() => session.flush());
    return [ours, theirs, ours + report].map((ms) => (ms * 1000) / BURST);
  }
  async function meansOf(bursts) {
    const sums = [0, 0, 0];
    for (let n = 0; n < bursts; n++) for (const [at, us] of (await burst()).entries()) sums[at] += us;
    return sums.map((sum) => sum / bursts);
  }

  await meansOf(FIRST_BURSTS);
  const [means] = await alternate(rounds, [BURSTS_PER_SECOND * seconds], meansOf);
  const names = ["Countersign, a local read", cedar.name, "Countersign, with the wait for its report"];
  const samples = names.map((_, at) => means.map((round) => round[at]));
  return {
    agreed,
    cases: names.map((name, at) => ({ name, us: spread(samples[at]) })),
    aims: [atLeast("A local read, times as fast as Cedar", ratio(samples[1], samples[0]), 15)],
  };
}

export function print({ agreed, cases, aims }) {
  printTable(
    ["In process, 100 rules", "µs"],
    cases.map(({ name, us }) => [name, show(us, 1)]),
  );
  printAims(aims);
  printNotes(
    `They first agreed on ${agreed} calls. Cedar is its WebAssembly build, with policies preparsed, and only decides.`,
    "A local read is all of `session.run`: it also makes a receipt, runs an empty tool, and queues the read and its outcome.",
    `The service records them afterwards, here ${BURST} at a time. No call waits for that, but it bounds a session's rate.`,
  );
}
