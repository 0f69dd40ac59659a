import { expect, test } from "vitest";
import { demandOf, weakenings } from "../../src/core/approval/demands.ts";
import { qualifiedFor } from "../../src/core/approval/quorum.ts";

const demands = (...approvals) =>
  approvals.map((approval, index) => demandOf({ id: `rule-${index}`, effect: "confirm", approval }));
const from = (...groups) => ({ from: { groups } });

test.each([
  [from("managers"), { from: "subject" }, ["other_audience"], ["other_audience"]],
  [from("managers"), from("managers", "interns"), ["other_audience"], []],
  [from("managers"), {}, ["other_audience", "not_firm"], ["other_audience"]],
  [{ signed: true, ...from("managers") }, { signed: true }, ["other_audience"], []],
  [{ from: "subject" }, { each_time: true }, ["other_audience"], []],
  [{ count: 3 }, { count: 2 }, ["fewer_people"], []],
  [{ count: 2 }, { count: 1 }, ["fewer_people", "other_audience"], []],
  [{ count: 2, ...from("managers") }, { count: 2 }, ["other_audience"], ["other_audience"]],
  [{ signed: true }, { each_time: true }, ["unsigned"], []],
  [{ each_time: true }, { per_influence: true }, ["not_firm"], []],
  [{ per_influence: true }, {}, ["not_per_influence"], []],
  [{ editable: ["/order/note"] }, { editable: ["/order"] }, ["more_editable"], []],
  [{ show: { total: "1" } }, {}, ["shows_less"], []],
  [from("a", "b"), from("b", "a"), [], []],
])("from %j to %j is weaker by %j, and back by %j", (before, after, forth, back) => {
  expect(weakenings(demands(before), demands(after))).toEqual(forth);
  expect(weakenings(demands(after), demands(before))).toEqual(back);
});

test("each old demand needs one new demand that is as strong, whatever its rule is called", () => {
  expect(weakenings(demands(from("a", "b"), from("a")), demands(from("a")))).toEqual([]);
  expect(weakenings(demands({}), demands(from("a"), {}))).toEqual([]);
  expect(weakenings(demands(from("a"), from("b")), demands(from("a")))).toEqual(["other_audience"]);
  expect(weakenings(demands({ signed: true, ...from("a") }), demands(from("a"), { signed: true }))).toEqual([
    "unsigned",
  ]);
  expect(weakenings(demands({}), [])).toEqual(["unasked"]);
  expect(weakenings([], demands({ editable: ["/amount"] }))).toEqual([]);
});

test("a deny rule that cannot tell is firm, and a mode's question is not", () => {
  expect(weakenings([demandOf({ id: "secrets", effect: "deny" })], [demandOf(undefined)])).toEqual(["not_firm"]);
});

test("no demand passes for as strong as another while it lets someone answer who could not", () => {
  const audiences = [{}, { count: 2 }, { from: "subject" }, from("a"), from("a", "b"), { count: 2, ...from("a") }];
  const all = demands(...audiences.flatMap((audience) => [audience, { ...audience, signed: true }]));
  const people = ["subject", "other"].flatMap((id) =>
    [[], ["a"], ["b"]].flatMap((groups) =>
      [{ relayed: true }, { relayed: false }, { relayed: false, publicKey: "key" }].map((by) => ({
        id,
        groups,
        ...by,
      })),
    ),
  );
  const mayAnswer = (person, demand) =>
    qualifiedFor(person, { subject: "subject", requirements: [demand], responses: [] }).length > 0;
  for (const was of all) {
    for (const is of all) {
      const newcomers = people.filter((person) => mayAnswer(person, is) && !mayAnswer(person, was));
      const ways = weakenings([was], [is]).filter((way) => way === "other_audience" || way === "unsigned");
      expect(ways.length > 0, JSON.stringify([was, is])).toBe(newcomers.length > 0);
    }
  }
});
