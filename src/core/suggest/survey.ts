/** Reads recorded calls once, in bounded memory, and keeps what proposals are made from. */
import type { Configuration } from "../../../schemas/configuration.ts";
import { LIMITS, pastLimit } from "../../../schemas/limits.ts";
import type { PolicyCondition, PolicyRule } from "../../../schemas/policy.ts";
import { writeJson } from "../../lang/json/write.ts";
import { coversName } from "../authority/scope.ts";
import { isDenial } from "../denial.ts";
import { type PastCall, Player } from "../player.ts";
import { MASK } from "../registry/pointers.ts";
import type { Rehearsed } from "../rehearsal.ts";
import type { ReleaseDraft } from "../release/release.ts";
import { learnerOfExpression } from "./arguments.ts";
import { alternativesOf, isAboutTools, onlyAsks } from "./edits.ts";
import { type Learner, Support, type ValidCall } from "./evidence.ts";
import { PathLearner, ResourceLearner } from "./resources.ts";
import { ToolLearner } from "./tool.ts";

export interface SurveyOptions {
  /** Counts a call with no answer as approved. */
  readonly assumeApproved?: boolean | undefined;
}

/** How often one rule asked, and what people said. */
export interface Questions {
  /** Absent for the mode, which asks about destructive and critical tools. */
  readonly rule: string | undefined;
  readonly asked: number;
  readonly approved: number;
  readonly rejected: number;
  readonly median_wait_ms: number | undefined;
}

/** What is learned about one rule that only asks. */
interface RuleLearners {
  /** For each of its alternatives that can take exceptions. */
  readonly alternatives: readonly (Learner | undefined)[];
  /** By name, if the rule is about whole tools. */
  readonly tools: Map<string, ToolLearner> | undefined;
}

/** Deciding is what takes the time. Past this many calls the nth is decided with a chance of this over n. */
const ALL_DECIDED = 10_000;
/** However late they come, a tool's first calls are decided. */
const FIRST_OF_A_TOOL = 50;
/** Its multiples fall evenly between whole numbers, and never in step with a pattern in the calls. */
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;

const MOST_REPLAYED = 3000;
const MOST_REPLAYED_SIZE = 16 * 1024 * 1024;

/** Stands in for the rules of a policy that has none, so that each valid call is a question. */
export const ASK_EVERYTHING = "ask-everything";
const SCAFFOLD: PolicyRule[] = [
  { id: "allow-everything", effect: "allow", tools: "*" },
  { id: ASK_EVERYTHING, effect: "confirm" },
];

/** The draft without `observe`, under which nothing would ask. */
export function enforced({ policy: { observe: _, ...policy }, ...draft }: ReleaseDraft): ReleaseDraft {
  return { ...draft, policy };
}

export class Survey {
  readonly configuration: Pick<Configuration, "capabilities" | "tools" | "policy">;
  readonly draft: ReleaseDraft;
  readonly learners = new Map<string, RuleLearners>();
  /** The number of calls of each registered tool. */
  readonly called = new Map<string, number>();
  /** The approved calls of each tool. */
  readonly approved = new Map<string, Support>();
  /** The rules that fired on a decided call, or that state could have made fire. */
  readonly fired = new Set<string>();
  /** All of them, by tool. */
  readonly rejected = new Map<string, ValidCall[]>();
  /** The tools of which a call was rejected whose arguments are missing, or no longer fit. It might have been any call. */
  readonly unreadRejections = new Set<string>();
  /** The tools of which a record masks or lacks the arguments. What the schema or a rule said of the real ones is not known. */
  readonly masked = new Set<string>();
  /** The first calls, on which proposals are replayed. */
  readonly beginning: PastCall[] = [];
  readonly counts = { calls: 0, sessions: 0, decided: 0, unanswered: 0, assumed: 0 };

  readonly #player: Player;
  readonly #assumeApproved: boolean;
  readonly #sessions = new WeakSet<PastCall["session"]>();
  readonly #questions = new Map<
    string | undefined,
    { asked: number; approved: number; rejected: number; waits: number[] }
  >();
  readonly #kept = { beginning: 0, rejected: 0, rejectedSize: 0 };

  /** `configuration` is as its author wrote it, and `draft` is what checking it gave. */
  constructor(
    configuration: Survey["configuration"],
    draft: ReleaseDraft,
    { assumeApproved = false }: SurveyOptions = {},
  ) {
    const rules = draft.policy.rules.length > 0 ? draft.policy.rules : SCAFFOLD;
    this.configuration = configuration;
    this.draft = enforced(draft);
    this.#assumeApproved = assumeApproved;
    this.#player = new Player({ ...draft, policy: { ...this.draft.policy, rules } });
    for (const { name } of draft.tools) this.called.set(name, 0);
    for (const rule of rules.filter(onlyAsks)) {
      const alternatives = alternativesOf(rule).map((test) => learnerOf(test, rule, draft));
      this.learners.set(rule.id, { alternatives, tools: isAboutTools(rule.when) ? new Map() : undefined });
    }
  }

  /** Takes in the next call. If it gives a reason why it cannot, stop: a proposal might cover a rejection that was not kept. */
  add(past: PastCall): string | undefined {
    const { counts } = this;
    const { tool } = past.call;
    const earlier = this.called.get(tool);
    if (earlier !== undefined) this.called.set(tool, earlier + 1);
    if (!this.#sessions.has(past.session)) counts.sessions++;
    this.#sessions.add(past.session);
    counts.calls++;

    const isDrawn = (counts.calls * GOLDEN_RATIO) % 1 < ALL_DECIDED / counts.calls;
    const isCounted = isDrawn || (earlier !== undefined && earlier < FIRST_OF_A_TOOL);
    if (!isCounted && past.answer !== "rejected") return undefined;

    const decided = this.#player.play(past);
    const { arguments: args, arguments_json, facts } = past.call;
    const text = writeJson([args ?? arguments_json ?? null, facts ?? null]);
    const size = text.length;
    if (earlier !== undefined && (arguments_json === "" || text.includes(MASK))) this.masked.add(tool);
    const { request } = decided.assessment;
    const call = request && {
      past,
      size,
      args: request.significant,
      resources: request.resources,
      workspace: request.ground.workspace,
    };
    if (isCounted) this.#count(past, size, decided);
    if (!call && past.answer === "rejected" && earlier !== undefined) this.unreadRejections.add(tool);
    if (!call) return undefined;
    if (past.answer === "rejected") return this.#reject(call);
    if (decided.outcome === "confirm" && (past.answer === "approved" || this.#assumeApproved))
      this.#approve(call, decided);
    return undefined;
  }

  /** The rule that asks most comes first. */
  questions(): Questions[] {
    if (this.draft.policy.rules.length === 0) return [];
    return Array.from(this.#questions, ([rule, { waits, ...counts }]) => ({
      rule,
      ...counts,
      median_wait_ms: waits.sort((a, b) => a - b)[Math.floor((waits.length - 1) / 2)],
    })).sort((a, b) => b.asked - a.asked);
  }

  #count(past: PastCall, size: number, { outcome, reasons, assessment: { result } }: Rehearsed): void {
    this.counts.decided++;
    this.#kept.beginning += size;
    if (this.beginning.length < MOST_REPLAYED && this.#kept.beginning <= MOST_REPLAYED_SIZE) this.beginning.push(past);
    if (!isDenial(result)) for (const { rule } of result.rules) this.fired.add(rule.id);
    if (outcome !== "confirm") return;

    if (!past.answer) this.counts[this.#assumeApproved ? "assumed" : "unanswered"]++;
    for (const { rule } of reasons.filter(({ code }) => code === "confirmation_required")) {
      const tally = this.#questions.get(rule) ?? { asked: 0, approved: 0, rejected: 0, waits: [] };
      tally.asked++;
      if (past.answer || this.#assumeApproved) tally[past.answer ?? "approved"]++;
      if (past.answer && past.waitedMs !== undefined) tally.waits.push(past.waitedMs);
      this.#questions.set(rule, tally);
    }
  }

  #approve(call: ValidCall, { reasons, assessment: { request } }: Rehearsed): void {
    const { tool } = call.past.call;
    const support = this.approved.get(tool) ?? new Support();
    this.approved.set(tool, support);
    support.add(call);

    const asking = reasons.filter(({ code }) => code === "confirmation_required");
    // The mode would go on asking, whatever a rule says.
    if (!request || asking.some(({ rule }) => rule === undefined)) return;
    for (const { rule = "" } of asking) {
      const { alternatives = [], tools } = this.learners.get(rule) ?? {};
      for (const learner of alternatives) learner?.learn(call);
      if (tools && !tools.has(tool)) tools.set(tool, new ToolLearner(request.tool.definition));
      tools?.get(tool)?.learn(call);
    }
  }

  #reject(call: ValidCall): string | undefined {
    const { tool } = call.past.call;
    const kept = this.#kept;
    kept.rejectedSize += call.size;
    const passed =
      ++kept.rejected > LIMITS.rejected_calls
        ? "rejected_calls"
        : kept.rejectedSize > LIMITS.rejected_bytes && "rejected_bytes";
    if (passed) return `What was rejected ${pastLimit(passed)}. Give a shorter recording.`;
    if (!this.rejected.has(tool)) this.rejected.set(tool, []);
    this.rejected.get(tool)?.push(call);
    return undefined;
  }
}

function learnerOf(
  { resource, expr }: PolicyCondition,
  rule: PolicyRule,
  { tools }: ReleaseDraft,
): Learner | undefined {
  if (expr) return learnerOfExpression(expr);
  if (!resource?.any) return undefined;
  const mayWrite = tools
    .filter(({ name }) => coversName(rule.tools ?? "*", name))
    .some(({ resources = [] }) =>
      resources.some(({ kind, access }) => kind === "command" || (kind === "path" && access !== "read")),
    );
  return resource.kind === "path" && !resource.access && mayWrite
    ? new PathLearner(resource)
    : new ResourceLearner(resource);
}
