import type { ConditionTrace } from "../../../schemas/evaluation.ts";
import type { Rehearsed } from "../../core/rehearsal.ts";
import { writeJson } from "../../lang/json/write.ts";

const MOST_TEST_LENGTH = 100;

/** A decision's reasons, then the value of each rule about the tool and of each part of its condition. */
export function evidenceOf({ reasons, explain }: Rehearsed): string[] {
  return [
    ...reasons.map(({ code, rule, path, message }) => {
      return `${code}${rule ? ` (${rule})` : ""}${path ? ` at ${path}` : ""}: ${message}`;
    }),
    ...explain().flatMap(({ id, effect, shadow, value, when }) => [
      line(value, 0, `${shadow ? "shadow " : ""}${effect} ${id}`),
      ...(when ? conditionLines(when, 1) : []),
    ]),
  ];
}

function conditionLines({ predicate, test, value, error, total, operands }: ConditionTrace, depth: number): string[] {
  if (operands) return [line(value, depth, predicate), ...operands.flatMap((each) => conditionLines(each, depth + 1))];
  const written = typeof test === "string" ? test.trim().replace(/\s+/g, " ") : writeJson(test);
  const shown = written.length > MOST_TEST_LENGTH ? `${written.slice(0, MOST_TEST_LENGTH).toWellFormed()}…` : written;
  const note = total === undefined ? error : `the total is ${total}`;
  return [line(value, depth, `${predicate}: ${shown}${note ? ` (${note})` : ""}`)];
}

function line(value: ConditionTrace["value"], depth: number, text: string): string {
  return `${String(value).padEnd(8)}${"  ".repeat(depth)}${text}`;
}
