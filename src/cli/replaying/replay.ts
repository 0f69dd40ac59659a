/** Decides recorded calls, and words the results for a person. */
import type { DecisionReason, ReasonCode } from "../../../schemas/calls.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import { type Demand, demandText, WEAKENING_TEXT, type Weakening, weakenings } from "../../core/approval/demands.ts";
import { counted } from "../../core/counted.ts";

import { Player } from "../../core/player.ts";
import { outcomeText, type Rehearsed } from "../../core/rehearsal.ts";
import type { ReleaseDraft } from "../../core/release/release.ts";

import { table } from "../terminal.ts";
import type { Entry, OpenedSession } from "./recording.ts";

type ReplayedCall = Pick<Rehearsed, "outcome" | "would" | "reasons" | "shadow"> & {
  /** Who must approve, if anyone is asked. */
  readonly requirements: readonly Demand[] | undefined;
};

/** How many calls were given one reason by one rule, or by none. */
interface RuleCount {
  readonly rule: string | undefined;
  readonly code: ReasonCode | "shadow";
  /** What these calls would have got, if they were only observed. */
  readonly would: Rehearsed["would"];
  /** Only where several files are replayed. */
  readonly first_file: string | undefined;
  readonly first_line: number;
  calls: number;
}

export type Summary = ReturnType<Replay["summary"]>;

/** One configuration's run through a recording, with counters and influence of its own. */
export class Replay {
  readonly #draft: ReleaseDraft;
  readonly #namesFiles: boolean;
  readonly #player: Player;
  readonly #sessions = new Set<OpenedSession>();
  readonly #outcomes = { allow: 0, confirm: 0, deny: 0 };
  readonly #would = { confirm: 0, deny: 0 };
  readonly #counts = new Map<string, RuleCount>();

  constructor(draft: ReleaseDraft, { namesFiles = false } = {}) {
    this.#draft = draft;
    this.#namesFiles = namesFiles;
    this.#player = new Player(draft);
  }

  /** Decides the next call. Unless it is denied or was rejected, it is taken to be approved, to run, and to end as its line says. */
  play(entry: Entry): ReplayedCall {
    const { outcome, would, reasons, shadow, demands } = this.#player.play(entry);
    this.#sessions.add(entry.session);
    this.#outcomes[outcome]++;
    if (would) this.#would[would]++;
    for (const { rule, code } of reasons) this.#count(rule, code, entry, would);
    for (const rule of shadow) this.#count(rule, "shadow", entry);
    return { outcome, would, reasons, shadow, requirements: demands.length > 0 ? demands : undefined };
  }

  /** The commonest of the `rules` is first, and `silent_rules` had no say in any call. */
  summary() {
    const { allow, confirm, deny } = this.#outcomes;
    const rules = [...this.#counts.values()].sort((a, b) => b.calls - a.calls);
    const heard = new Set(rules.map(({ rule }) => rule));
    return {
      calls: allow + confirm + deny,
      sessions: this.#sessions.size,
      outcomes: { allow, confirm, deny },
      would: this.#draft.policy.observe && { ...this.#would },
      rules,
      silent_rules: this.#draft.policy.rules.map(({ id }) => id).filter((id) => !heard.has(id)),
    };
  }

  #count(rule: string | undefined, code: RuleCount["code"], { file, line }: Entry, would?: RuleCount["would"]): void {
    const key = `${code} ${would} ${rule ?? ""}`;
    const first_file = this.#namesFiles ? file : undefined;
    const count = this.#counts.get(key) ?? { rule, code, would, calls: 0, first_file, first_line: line };
    count.calls++;
    this.#counts.set(key, count);
  }
}

/** The decision on one line of the recording. */
export interface Replayed extends ReplayedCall {
  /** Only where several files are replayed. */
  readonly file: string | undefined;
  readonly line: number;
  readonly session: string | undefined;
  readonly tool: string;
  /** The old configuration's decision, where it has another outcome or asks otherwise. */
  readonly was?: ReplayedCall;
  /** Only where both ask: the ways in which the new one demands less. Empty if it only demands more. */
  readonly weaker?: Weakening[];
}

/** How the decision on a call has changed, if it has. */
export function changeOf(was: ReplayedCall, is: ReplayedCall): Pick<Replayed, "was" | "weaker"> | undefined {
  if (was.outcome !== is.outcome || was.would !== is.would) return { was };
  const [before = [], after = []] = [was.requirements, is.requirements];
  const weaker = weakenings(before, after);
  return weaker.length > 0 || weakenings(after, before).length > 0 ? { was, weaker } : undefined;
}

export function decisionLine(file: string, { line, tool, was, weaker, ...decided }: Replayed): string {
  const name = tool.length > LIMITS.name_length ? `${tool.slice(0, LIMITS.name_length)}…` : tool;
  const text = weaker ? demandsText : decisionText;
  const ways = weaker?.map((way) => WEAKENING_TEXT[way]).join(", ");
  const note = weaker ? ` [${ways ? `weaker: ${ways}` : "stricter"}]` : "";
  return `${file}:${line}: ${name}: ${was ? `${text(was)} -> ` : ""}${text(decided)}${note}`;
}

function decisionText({ reasons, shadow, ...decided }: ReplayedCall): string {
  return `${outcomeText(decided)} (${[...reasons.map(reasonText), ...shadow.map((rule) => `shadow ${rule}`)].join(", ")})`;
}

function demandsText({ requirements = [], ...decided }: ReplayedCall): string {
  const each = requirements.map((demand) => `${demand.rule ?? "the mode"}: ${demandText(demand)}`);
  return `${outcomeText(decided)} (${each.join("; ")})`;
}

const RULE_FIRED: readonly DecisionReason["code"][] = ["allowed_by_rule", "confirmation_required", "denied_by_rule"];

/** A rule that fired is named, since its author knows what it means. Any other reason is spelled out. */
function reasonText({ code, rule, path, message }: DecisionReason): string {
  if (rule !== undefined && RULE_FIRED.includes(code)) return rule;
  return `${code}${path ? ` at ${path}` : ""}: ${message.replace(/\.$/, "")}`;
}

export function summaryLines({ calls, sessions, outcomes, would, rules, silent_rules }: Summary): string[] {
  const { allow, confirm, deny } = outcomes;
  const rows = rules.map((row) => [
    row.rule ?? "(no rule)",
    row.would ? `${row.code} (would ${row.would})` : row.code,
    `${row.calls}`,
    `${row.first_file ? `${row.first_file}:` : ""}${row.first_line}`,
  ]);
  return [
    ...table([["RULE", "REASON", "CALLS", "FIRST LINE"], ...rows]),
    ...(silent_rules.length > 0 ? ["", `Rules with no say in any call: ${silent_rules.join(", ")}.`] : []),
    "",
    `${counted(calls, "call")} in ${counted(sessions, "session")}: ${allow} allow, ${confirm} confirm, ${deny} deny.`,
    ...(would ? [`Allowed only by observing: ${would.confirm} would confirm, ${would.deny} would deny.`] : []),
  ];
}
