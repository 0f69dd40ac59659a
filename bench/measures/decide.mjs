// In process, from a request's text to its decision, beside Cedar and OPA.
import { alternate, atLeast, atMost, printAims, printNotes, printTable, ratio, show, spread } from "../figures.mjs";
import { cedarDecider } from "../peers/cedar.mjs";
import { opaDecider } from "../peers/opa.mjs";
import { allowedCall, checkAgreement, configurationOf, payer, toolNames } from "../policy.mjs";
import { importSource } from "../source.mjs";

/** A tool that is called has five rules at either size, so that only the size differs. */
const SIZES = [
  { label: "100 rules", tools: toolNames(20), ruled: toolNames(20) },
  { label: "2,000 tools and 2,000 rules", tools: toolNames(2000), ruled: toolNames(400) },
];
const TEXTS = 2000;
const BETWEEN_CLOCK_READS = 20;

/** Microseconds for each decision. */
function time({ decide, texts }, seconds) {
  const start = performance.now();
  let count = 0;
  while (performance.now() - start < seconds * 1000) {
    for (let n = 0; n < BETWEEN_CLOCK_READS; n++) {
      if (decide(texts[count++ % texts.length]).outcome !== "allow") throw new Error("A call was not allowed.");
    }
  }
  return ((performance.now() - start) * 1000) / count;
}

export async function measure({ rounds, seconds }, lab) {
  const { coreDecider } = await importSource("decider.mjs");
  const cases = [];
  const skips = new Set();
  let agreed = 0;
  for (const { label, tools, ruled } of SIZES) {
    const [core, opa] = [coreDecider(configurationOf(tools, ruled)), opaDecider(lab, ruled)];
    if (opa.skipped) skips.add(`OPA was skipped: ${opa.skipped}.`);
    const peers = [cedarDecider(ruled), ...(opa.skipped ? [] : [opa])];
    agreed = await checkAgreement(core, peers);
    const texts = Array.from({ length: TEXTS }, (_, n) => JSON.stringify(allowedCall(n, ruled)));
    for (const { name, deciderFor } of [core, ...peers]) {
      cases.push({ name: `${name}, ${label}`, decide: deciderFor(payer("ada")), texts });
    }
  }

  for (const each of cases) time(each, 1);
  const samples = await alternate(rounds, cases, (each) => time(each, seconds / 5));
  const perSize = cases.length / SIZES.length;
  const [small, cedar, large] = [samples[0], samples[1], samples[perSize]];
  return {
    agreed,
    cases: cases.map(({ name }, n) => ({
      name,
      us: spread(samples[n]),
      of_ours: ratio(samples[n], samples[n - (n % perSize)]),
    })),
    skips: [...skips],
    aims: [
      atLeast("Times as fast as Cedar, at 100 rules", ratio(cedar, small), 20),
      atMost("The cost at 2,000 rules, of that at 100", ratio(large, small), 1.5),
    ],
  };
}

export function print({ agreed, cases, skips, aims }) {
  printTable(
    ["Request text to decision, in process", "µs", "Of Countersign's"],
    cases.map(({ name, us, of_ours }) => [name, show(us, 1), show(of_ours, 2)]),
  );
  printAims(aims);
  printNotes(
    `All run in Node, and first agreed on ${agreed} calls. Cedar is its WebAssembly build, with policies preparsed.`,
    "OPA's policy is compiled to WebAssembly, with a package for each tool.",
    "Only Countersign also parses strictly, validates the arguments, checks scopes and digests the request.",
    ...skips,
  );
}
