/** Makes a proposal's tests from recorded calls: what now passes, and what must still ask. */
import type { PolicyTest } from "../../../schemas/policy-tests.ts";
import type { Scenario } from "../../../schemas/scenario.ts";
import type { Outcome } from "../../../schemas/vocabulary.ts";
import { writeJson } from "../../lang/json/write.ts";
import { isDenial } from "../denial.ts";
import { type PastCall, Player } from "../player.ts";
import { maskSecrets } from "../registry/pointers.ts";
import { readArguments } from "../registry/proposal.ts";
import { EXAMPLE_TIME } from "../release/examples.ts";
import type { ReleaseDraft } from "../release/release.ts";
import { MOST_EXAMPLE_SIZE } from "./evidence.ts";
import type { Idea } from "./ideas.ts";
import type { ReplayedCall } from "./suggest.ts";

const MOST_TRIED = 10;

/** Each test holds under all of `drafts`. `before` and `after` are the same calls, without the proposals and with them. */
export function testsFor(
  { rule, exceptions, unused = [] }: Idea,
  drafts: readonly ReleaseDraft[],
  before: readonly ReplayedCall[],
  after: readonly ReplayedCall[],
): PolicyTest[] {
  const seen = new Set<string>();
  const passing = exceptions.flatMap(({ text, support: { example } }) => {
    const test = example && testOf(`${text} needs no yes`, example.past, "allow", drafts);
    const key = writeJson(test?.steps ?? null);
    return test && !seen.has(key) && seen.add(key) ? test : [];
  });

  const stillAsking = after
    .filter(({ outcome }, at) => outcome === "confirm" && (rule === undefined || before[at]?.rules.includes(rule)))
    .map(({ past }) => ({ past, size: writeJson(past.call.arguments ?? past.call.arguments_json ?? "").length }))
    .filter(({ size }) => size < MOST_EXAMPLE_SIZE)
    .sort((a, b) => Number(b.past.answer === "rejected") - Number(a.past.answer === "rejected") || a.size - b.size);
  const [asking] = stillAsking.slice(0, exceptions.length > 0 ? MOST_TRIED : 0).flatMap(({ past }) => {
    const name = `${past.answer === "rejected" ? "a rejected" : "another"} call of ${past.call.tool} still asks`;
    return testOf(name, past, "confirm", drafts) ?? [];
  });

  const denied = unused.flatMap((tool) => denialOf(tool, drafts));
  const refusing = denied.length > 0 ? [{ name: "tools that were never used are denied", steps: denied }] : [];
  return [...passing, ...(asking ? [asking] : []), ...refusing];
}

/** With as little of the session as it needs, and no secret. Undefined if the call is not decided so in a new session. */
function testOf(
  name: string,
  past: PastCall,
  expect: Outcome,
  drafts: readonly ReleaseDraft[],
): PolicyTest | undefined {
  const { tool, facts, provenance, cwd } = past.call;
  const read = readArguments(past.call);
  if (isDenial(read)) return undefined;
  const { secret = [] } = drafts[0]?.tools.find((each) => each.name === tool) ?? {};
  const call = defined({
    tool,
    arguments: maskSecrets(read.value, secret),
    facts,
    provenance: provenance && [...provenance],
    cwd,
  });
  const { claims } = past.session;
  const scenario = [defined({ workspace: claims.workspace }), defined(claims)].find((tried) =>
    drafts.every((draft) => decideAlone(draft, tried, call).outcome === expect),
  );
  return scenario && { name, ...(Object.keys(scenario).length > 0 && { scenario }), steps: [{ ...call, expect }] };
}

/** No call of the tool was recorded, so there is a test only if one with no arguments gets as far as the rules. */
function denialOf(tool: string, drafts: readonly ReleaseDraft[]): PolicyTest["steps"] {
  const codes = drafts.map((draft) => decideAlone(draft, {}, { tool, arguments: {} }).reasons[0]?.code);
  const isDenied = codes.every((code) => code === "no_matching_rule" || code === "denied_by_rule");
  return isDenied ? [{ tool, expect: "deny" }] : [];
}

function decideAlone(draft: ReleaseDraft, claims: Scenario, call: PastCall["call"]) {
  const now = Date.parse(EXAMPLE_TIME);
  return new Player(draft).play({ session: { claims }, call, influence: [], now, outcome: "succeeded" });
}

function defined<Fields extends object>(fields: Fields): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as Fields;
}
