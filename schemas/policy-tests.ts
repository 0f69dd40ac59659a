/** The tests of a configuration: `countersign.test.yaml` on disk. */
import * as v from "valibot";
import { Attested, ReasonCode } from "./calls.ts";
import { Approvers } from "./challenges.ts";
import { described, fieldCheck, list, nonEmptyList, optional } from "./fields.ts";
import { isJsonObject } from "./json.ts";
import { AnyJsonObject, Duration, Message, Pointer, PositiveInteger, Slug } from "./primitives.ts";
import { CallOutcome } from "./problems.ts";
import { Scenario } from "./scenario.ts";
import { InfluenceLabel, Outcome, ToolID, Would } from "./vocabulary.ts";

const MOST_REPEATS = 10_000;

const ExpectedApproval = v.pipe(
  v.strictObject({
    count: optional(PositiveInteger, "How many different people must approve."),
    from: optional(
      v.union([v.literal("anyone"), ...Approvers.options], "must be anyone, subject or {groups}"),
      "subject, exactly these {groups}, or anyone for a rule that names nobody.",
    ),
    signed: optional(v.boolean(), "Whether each answer must be signed."),
    each_time: optional(v.boolean(), "Whether it is firm: no grant or mode can stand in for the answer."),
    per_influence: optional(v.boolean(), "Whether a grant must have been given under the session's present labels."),
    editable: optional(list(Pointer), "Exactly the arguments that an approver may change."),
  }),
  v.minEntries(1, "must say what to expect, such as from"),
);
export type ExpectedApproval = v.InferOutput<typeof ExpectedApproval>;

export const CallStep = v.pipe(
  v.strictObject({
    tool: ToolID,
    arguments: optional(AnyJsonObject, "None, if absent."),
    ...v.pick(Attested, ["facts", "provenance", "cwd"]).entries,
    expect: described(
      Outcome,
      "The decision that the call must get, with the policy enforced unless `would` is given.",
    ),
    would: optional(Would, "With expect: allow. The call must be allowed only by observing, in place of this."),
    rule: optional(Slug, "A rule that must be among the decision's reasons."),
    reason: optional(ReasonCode, "A code that must be among the decision's reasons."),
    approval: optional(
      ExpectedApproval,
      "Who must approve: one requirement, that of `rule` if given, has these values.",
    ),
    approve: optional(v.boolean(), "A person says yes, so the call runs. Otherwise a call that asks does not run."),
    outcome: optional(CallOutcome, "How the call ends, if it runs. succeeded, if absent."),
    repeat: optional(
      v.pipe(PositiveInteger, v.maxValue(MOST_REPEATS, `must be at most ${MOST_REPEATS}`)),
      "Makes the call this many times, and expects the same of each.",
    ),
  }),
  fieldCheck("would", "needs expect: allow", ({ would, expect }) => !would || expect === "allow"),
  fieldCheck(
    "approval",
    "needs expect: confirm, or would: confirm",
    ({ approval, expect, would }) => !approval || (would ?? expect) === "confirm",
  ),
  fieldCheck("approve", "needs expect: confirm", ({ approve, expect }) => !approve || expect === "confirm"),
  fieldCheck(
    "outcome",
    "needs a call that runs: one that is allowed, or has approve: true",
    ({ outcome, approve = false, expect }) => !outcome || approve || expect === "allow",
  ),
);
export type CallStep = v.InferOutput<typeof CallStep>;

const EVENTS = {
  wait: v.strictObject({ wait: described(Duration, "This much time passes.") }),
  influence: v.strictObject({
    influence: described(nonEmptyList(InfluenceLabel), "The host reports that these reached the model."),
  }),
  new_session: v.strictObject({
    new_session: described(v.omit(Scenario, ["now"]), "Opens another session: the test's scenario with these changes."),
  }),
};
const AnyStep = v.union([CallStep, ...Object.values(EVENTS)], "must be a call, wait, influence or new_session");

/** A step's keys say which kind it is, so that its faults are told for that kind alone. */
const Step = v.lazy((input) => {
  if (!isJsonObject(input)) return AnyStep;
  return "tool" in input ? CallStep : (Object.entries(EVENTS).find(([key]) => key in input)?.[1] ?? CallStep);
});

export const PolicyTest = v.strictObject({
  name: described(Message, "The behaviour that the test shows."),
  environments: optional(nonEmptyList(Slug), "The environments in which it runs. All, if absent."),
  scenario: optional(Scenario, "The session and the moment. Each field replaces that of the file's scenario."),
  steps: v.pipe(
    v.array(Step),
    v.check((steps) => steps.some((step) => "tool" in step), "must hold a call, or the test expects nothing"),
  ),
});
export type PolicyTest = v.InferOutput<typeof PolicyTest>;

export const PolicyTests = v.strictObject({
  $schema: v.optional(v.string()),
  scenario: optional(Scenario, "What the tests of this file have in common."),
  tests: v.pipe(v.array(PolicyTest), v.minLength(1, "must hold a test")),
});
export type PolicyTests = v.InferOutput<typeof PolicyTests>;
