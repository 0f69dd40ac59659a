/** A replay's results, as lines for a person. */

import type { DecisionReason } from "../../../schemas/calls.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import { counted } from "../../core/counted.ts";
import { table } from "../terminal.ts";
import type { ReplayedCall, Summary } from "./replay.ts";

/** The decision on one line of the recording. */
export interface Replayed extends ReplayedCall {
  readonly line: number;
  readonly session: string | undefined;
  readonly tool: string;
  /** The old configuration's verdict, where its outcome is another. */
  readonly was: ReplayedCall | undefined;
}

export function decisionLine(file: string, { line, tool, was, ...verdict }: Replayed): string {
  const name = tool.length > LIMITS.name_length ? `${tool.slice(0, LIMITS.name_length)}…` : tool;
  return `${file}:${line}: ${name}: ${was ? `${verdictText(was)} -> ` : ""}${verdictText(verdict)}`;
}

function verdictText({ outcome, reasons, shadow }: ReplayedCall): string {
  return `${outcome} (${[...reasons.map(reasonText), ...shadow.map((rule) => `shadow ${rule}`)].join(", ")})`;
}

const RULE_FIRED: readonly DecisionReason["code"][] = ["allowed_by_rule", "confirmation_required", "denied_by_rule"];

/** A rule that fired is named, since its author knows what it means. Any other reason is spelled out. */
function reasonText({ code, rule, path, message }: DecisionReason): string {
  if (rule !== undefined && RULE_FIRED.includes(code)) return rule;
  return `${code}${path ? ` at ${path}` : ""}: ${message.replace(/\.$/, "")}`;
}

export function summaryLines({ calls, sessions, outcomes, rules, silent_rules }: Summary): string[] {
  const { allow, confirm, deny } = outcomes;
  const rows = rules.map(({ rule = "(no rule)", code, calls, first_line }) => [
    rule,
    code,
    `${calls}`,
    `${first_line}`,
  ]);
  return [
    ...table([["RULE", "REASON", "CALLS", "FIRST LINE"], ...rows]),
    ...(silent_rules.length > 0 ? ["", `Rules with no say in any call: ${silent_rules.join(", ")}.`] : []),
    "",
    `${counted(calls, "call")} in ${counted(sessions, "session")}: ${allow} allow, ${confirm} confirm, ${deny} deny.`,
  ];
}
