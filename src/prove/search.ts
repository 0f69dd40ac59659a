/** Settles one question: the solver shows that no call meets a goal, or the evaluator confirms one that does. */
import * as v from "valibot";
import { RecordedCall } from "../../schemas/recorded-calls.ts";
import type { Workspace } from "../../schemas/resources.ts";
import { EXAMPLE_TIME } from "../core/release/examples.ts";
import type { Bindings } from "../lang/cel/expression.ts";
import { parseJson } from "../lang/json/parse.ts";
import { writeJson } from "../lang/json/write.ts";
import type { Line, UnknownCall } from "./call/call.ts";
import { sourcesOf } from "./resources/resources.ts";
import { USUAL_TRIALS, unusualTrials } from "./resources/samples.ts";
import type { Offer } from "./resources/source.ts";
import { shrink } from "./shrink.ts";
import { Model } from "./smt/model.ts";
import type { Answer, Solver } from "./smt/solver.ts";
import { and, attempt, real, type Term, TRUE, term } from "./smt/terms.ts";

export type Verdict =
  | { readonly status: "proved" }
  | { readonly status: "refuted"; readonly reason: string; readonly call: Line }
  | { readonly status: "unknown"; readonly reason: string };

export interface Question {
  readonly call: UnknownCall;
  /** Holds of every call that would refute the claim. */
  readonly goal: Term;
  /** How a real call refutes it, by the real evaluator, if it does. */
  confirm(line: Line): string | undefined;
}

export const PROVED: Verdict = { status: "proved" };
export const OUT_OF_TIME: Verdict = { status: "unknown", reason: "The solver gave up, or ran out of time." };

const MOST_NAMED_GAPS = 3;
const HOUR_MS = 3_600_000;

type Ask = (goal: Term) => Promise<Answer>;

export async function search(
  solver: Solver,
  question: Question,
  ask = solver.about(question.call.formula),
): Promise<Verdict> {
  const { call, goal } = question;
  const model = await ask(goal);
  if (!(model instanceof Model)) return model === "impossible" ? PROVED : OUT_OF_TIME;

  const sources = [...sourcesOf(call).values()];
  const hasPaths = sources.some((source) => source.hasPaths);
  const trials = [
    ...USUAL_TRIALS.slice(0, sources.length > 0 ? undefined : 1),
    ...(hasPaths ? unusualTrials(sources.flatMap((source) => source.patterns("path"))) : []),
  ];
  for (const trial of trials) {
    const offers = sources.map((source) => source.offer(trial));
    const found = await findExample(ask, question, offers, hasPaths ? trial.workspace : undefined);
    if (found) return found;
  }

  const guessed = call.formula.gaps.filter(({ when }) => model.holds(when)).map(({ what }) => what);
  const gaps = [...new Set([...guessed, ...sources.flatMap(({ unread }) => unread ?? [])])];
  const doubt =
    gaps.length > 0
      ? gaps.slice(0, MOST_NAMED_GAPS).join(", or on ")
      : sources.length > 0
        ? "how the patterns of resources overlap"
        : "how a fraction is rounded, or on a long text or list";
  return { status: "unknown", reason: `No proof and no call was found. It may turn on ${doubt}.` };
}

/** Tries the plainest calls first: whole numbers, then cents, and then anything. */
async function findExample(
  ask: Ask,
  question: Question,
  offers: readonly Offer[],
  workspace: Workspace | undefined,
): Promise<Verdict | undefined> {
  const { call, goal } = question;
  const { needs, wishes, numbers } = call.formula;
  const required = and(goal, ...needs, ...offers.map(({ isTaken }) => isTaken));
  const inSteps = (steps: number) => and(...numbers.map((number) => term("is_int", term("*", real(steps), number))));
  const wished = and(...wishes);
  const confirm = (line: Line) => (isReplayable(line) ? question.confirm(line) : undefined);

  for (const [at, preferred] of [
    ...new Set([and(wished, inSteps(1)), and(wished, inSteps(100)), wished, inSteps(1), TRUE]),
  ].entries()) {
    if (at === 1 && (await ask(required)) === "impossible") return undefined;
    // If a guess about an expression proves wrong, the second try is told what the evaluator found.
    let learned = TRUE;
    for (let tries = call.checks.length > 0 ? 2 : 1; tries > 0; tries--) {
      const model = await ask(and(required, preferred, learned));
      if (model === "late") return OUT_OF_TIME;
      if (!(model instanceof Model)) break;
      const spelled = call.lineIn(model);
      const line = {
        ...spelled,
        workspace,
        arguments: offers.reduce((args, { fill }) => fill(args, model), spelled.arguments),
      };
      const found = atAnyHour(line).find(confirm);
      if (found) {
        const smallest = shrink(
          found,
          (each) => confirm(each) !== undefined,
          offers.flatMap(({ texts }) => texts),
        );
        return { status: "refuted", reason: confirm(smallest) as string, call: smallest };
      }
      learned = and(...call.checks.map((check) => attempt(() => check(bindingsOf(line))) ?? TRUE));
    }
  }
  return undefined;
}

/** Time zones are not translated, so a call that reads the time is also tried at each hour of a week. */
function atAnyHour(line: Line): Line[] {
  const { time } = line;
  if (time === undefined) return [line];
  const later = (hours: number) => new Date(Date.parse(time) + hours * HOUR_MS).toJSON()?.replace(".000", "");
  return Array.from({ length: 7 * 24 }, (_, hours) => ({ ...line, time: later(hours) ?? time }));
}

/** Whether `replay` would read the line, and read it as it is here. */
function isReplayable(line: Line): boolean {
  const read = parseJson(writeJson(line));
  return read.ok && v.is(RecordedCall, read.value);
}

function bindingsOf({ tool, arguments: args, facts = {}, subject, time = EXAMPLE_TIME }: Line): Bindings {
  const { id = "someone", groups = [], attributes = {} } = subject ?? {};
  return { tool, args, facts, constants: {}, subject: { id, groups, attributes }, now: Date.parse(time) };
}
