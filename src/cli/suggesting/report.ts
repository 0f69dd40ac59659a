/** Words suggestions for a person at a terminal. */
import { counted } from "../../core/counted.ts";
import type { Proposal, Suggestions } from "../../core/suggest/suggest.ts";
import { effectText, scopeText, shareApproved, waitText, whyNothing } from "../../core/suggest/words.ts";
import { openDocument, toNode, yamlText } from "../importing/document.ts";
import { table } from "../terminal.ts";
import { testNode } from "./files.ts";

export function reportLines(suggestions: Suggestions, { showsTests }: { showsTests: boolean }): string[] {
  const { questions, proposals, withheld, replayed, unanswered, assumed } = suggestions;
  const rows = questions.map((each) => [
    each.rule ?? "(the mode)",
    `${each.asked}`,
    `${each.approved}`,
    `${each.rejected}`,
    shareApproved(each) ?? "",
    waitText(each) ?? "",
  ]);
  const paragraphs = [
    [scopeText(suggestions)],
    assumed > 0 ? [`The approvals below include ${counted(assumed, "call")} that nobody answered.`] : [],
    rows.length > 0 ? table([["RULE", "ASKED", "APPROVED", "REJECTED", "YES", "MEDIAN WAIT"], ...rows]) : [],
    ...proposals.map((proposal, at) => [
      `${at + 1}. ${proposal.title}`,
      ...indented(proposalLines(proposal, replayed, showsTests)),
    ]),
    withheld.map(({ title, reason }) => `Withheld: ${title}. ${reason}`),
    proposals.length > 1 ? [`All together: ${effectText(replayed, replayed.after)}`] : [],
    proposals.length === 0 ? [whyNothing(suggestions)] : [],
    unanswered > 0 ? [`${counted(unanswered, "call")} with no answer counted for nothing. See --assume-approved.`] : [],
  ];
  return joined(paragraphs);
}

function proposalLines(proposal: Proposal, replayed: Suggestions["replayed"], showsTests: boolean): string[] {
  const { evidence, unused, rules, removed, after, tests } = proposal;
  // A caution has a line of its own, or the longest pattern would push it out of sight.
  const rows = evidence.flatMap(({ text, calls, sessions, caution }) => [
    [`${calls}`, `${sessions}`, text],
    ...(caution ? [["", "", `  ${caution}`]] : []),
  ]);
  return [
    "",
    ...joined([
      rows.length > 0 ? table([["APPROVED", "SESSIONS", "FOR"], ...rows]) : [],
      unused.length > 0 ? [`Never used: ${unused.join(", ")}.`] : [],
      removed.map((id) => `The rule ${id} goes.`),
      rules.length > 0 ? ["rules:", ...indented(listLines(rules.map(toNode)), "  ")] : [],
      showsTests && tests.length > 0 ? ["tests:", ...indented(listLines(tests.map(testNode)), "  ")] : [],
      [effectText(replayed, after)],
    ]),
  ];
}

function listLines(nodes: readonly unknown[]): string[] {
  const document = openDocument("[]");
  document.contents = document.createNode(nodes);
  return yamlText(document).trimEnd().split("\n");
}

function joined(paragraphs: readonly (readonly string[])[]): string[] {
  return paragraphs.filter(({ length }) => length > 0).flatMap((lines, at) => (at > 0 ? ["", ...lines] : lines));
}

function indented(lines: readonly string[], by = "   "): string[] {
  return lines.map((line) => line && by + line);
}
