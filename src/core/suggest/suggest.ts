/** Proposes edits to a policy from a survey of recorded calls: checked, replayed, and with tests. It uses no model. */
import type { PolicyRule } from "../../../schemas/policy.ts";
import type { PolicyTest } from "../../../schemas/policy-tests.ts";
import type { Outcome } from "../../../schemas/vocabulary.ts";
import { type PastCall, Player } from "../player.ts";
import { checkConfiguration } from "../release/configuration.ts";
import type { ReleaseDraft } from "../release/release.ts";
import { type Idea, ideasFrom } from "./ideas.ts";
import { enforced, type Questions, type Survey } from "./survey.ts";
import { testsFor } from "./tests.ts";

export const DEFAULT_SESSIONS = 3;

/** How the replayed calls are decided. */
export type Outcomes = Record<Outcome, number>;

export interface Proposal {
  readonly kind: Idea["kind"];
  readonly title: string;
  /** What would no longer ask, each with the approved calls and sessions that speak for it. */
  readonly evidence: readonly { text: string; calls: number; sessions: number; caution?: string | undefined }[];
  /** Tools that were never used, and that it would no longer allow. */
  readonly unused: readonly string[];
  /** The rules that it changes or adds, as they would then be, and the ids of those that it removes. */
  readonly rules: readonly PolicyRule[];
  readonly removed: readonly string[];
  /** With this proposal alone. */
  readonly after: Outcomes;
  readonly tests: readonly PolicyTest[];
}

export interface Suggestions extends Readonly<Survey["counts"]> {
  readonly least_sessions: number;
  readonly questions: readonly Questions[];
  readonly proposals: readonly Proposal[];
  /** What the calls speak for, and yet is not proposed. */
  readonly withheld: readonly { title: string; reason: string }[];
  /** The first calls, as the policy decides them now and with every proposal. */
  readonly replayed: { readonly calls: number; readonly before: Outcomes; readonly after: Outcomes };
  /** The policy's rules with every proposal applied: its own in their order, and then the new ones. */
  readonly rules: readonly PolicyRule[];
}

/** A recorded call, and what a policy says of it. */
export interface ReplayedCall {
  readonly past: PastCall;
  readonly outcome: Outcome;
  readonly rules: readonly (string | undefined)[];
}

/**
 * Each proposal stands alone, and any of them can be taken together. None covers a rejected call, and none changes a
 * deny rule or a firm requirement.
 *
 * @example
 * const survey = new Survey(configuration, draft);
 * for (const call of calls) survey.add(call);
 * const { proposals } = suggest(survey);
 */
export function suggest(survey: Survey, sessions = DEFAULT_SESSIONS): Suggestions {
  const { configuration, beginning } = survey;
  const written = configuration.policy.rules;
  const check = (rules: PolicyRule[]) =>
    checkConfiguration({ ...configuration, policy: { ...configuration.policy, rules } });

  const sound: { idea: Idea; alone: PolicyRule[]; draft: ReleaseDraft }[] = [];
  const withheld: { title: string; reason: string }[] = [];
  let together = { rules: written, draft: survey.draft };
  for (const idea of ideasFrom(survey, sessions)) {
    if (idea.objection) {
      withheld.push({ title: idea.title, reason: idea.objection });
      continue;
    }
    const [alone, rules] = [idea.edit(written), idea.edit(together.rules)];
    const checked = check(alone);
    const joined = checked.ok && sound.length > 0 ? check(rules) : checked;
    if (!joined.ok)
      withheld.push({ title: idea.title, reason: `The result would fail a check. ${joined.errors[0]?.message}` });
    else if (checked.ok) {
      sound.push({ idea, alone, draft: enforced(checked.draft) });
      together = { rules, draft: enforced(joined.draft) };
    }
  }

  const before = replay(survey.draft, beginning);
  const after = sound.length > 0 ? replay(together.draft, beginning) : before;
  const proposals = sound.map(({ idea, alone, draft }): Proposal => {
    const { kind, title, exceptions, unused = [] } = idea;
    // What a removal takes away, no recorded call used.
    const replayedCalls = sound.length === 1 ? after : kind === "removal" ? before : replay(draft, beginning);
    return {
      kind,
      title,
      evidence: exceptions.map(({ text, support, caution }) => ({
        text,
        calls: support.calls,
        sessions: support.sessions.size,
        caution,
      })),
      unused,
      rules: alone.filter((rule) => !written.includes(rule)),
      removed: written.map(({ id }) => id).filter((id) => !alone.some((rule) => rule.id === id)),
      after: outcomesOf(replayedCalls),
      tests: testsFor(idea, [draft, together.draft], before, after),
    };
  });
  const replayed = { calls: beginning.length, before: outcomesOf(before), after: outcomesOf(after) };
  return {
    ...survey.counts,
    least_sessions: sessions,
    questions: survey.questions(),
    proposals,
    withheld,
    replayed,
    rules: together.rules,
  };
}

function replay(draft: ReleaseDraft, calls: readonly PastCall[]): ReplayedCall[] {
  const player = new Player(draft);
  return calls.map((past) => {
    const { outcome, reasons } = player.play(past);
    return { past, outcome, rules: reasons.map(({ rule }) => rule) };
  });
}

function outcomesOf(replayedCalls: readonly ReplayedCall[]): Outcomes {
  const outcomes = { allow: 0, confirm: 0, deny: 0 };
  for (const { outcome } of replayedCalls) outcomes[outcome]++;
  return outcomes;
}
