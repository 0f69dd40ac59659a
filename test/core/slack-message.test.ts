import fc from "fast-check";
import { expect, test } from "vitest";
import { slackQuestion } from "../../src/platform/slack-message.ts";

const LINK = "https://app.example.com/approve/chl_1";
const requirement = { message: "Over 100.", need: 1, have: 0 };

function ask(fields = {}) {
  const message = slackQuestion(
    {
      id: "chl_1",
      digest: "digest",
      tool: "payments.transfer",
      subject: "ada",
      risk: "high",
      expires_at: "2026-01-01T00:15:00.000Z",
      arguments: { to: "acct_1", amount: 500 },
      resources: [],
      offers: [],
      capabilities: ["payment.send"],
      requirements: [requirement],
      ...fields,
    },
    LINK,
  );
  const texts = message.blocks.filter(({ type }) => type === "section").map(({ text }) => text.text);
  const buttons = message.blocks.at(-1).elements;
  return { message, texts, shown: texts.join(""), buttons, actions: buttons.map((button) => button.action_id) };
}

test("a question shows the call, and its buttons carry the id and digest", () => {
  const { texts, buttons } = ask({
    cwd: "/repo",
    resources: [
      { kind: "account", value: "acct_1" },
      { kind: "path", opaque: true, access: "write" },
    ],
    requirements: [{ ...requirement, need: 2, from: { groups: ["finance"] }, show: { fee: 3 } }],
  });
  expect(texts.join("\n").split("\n")).toEqual([
    "Tool: payments.transfer",
    'For: "ada"',
    "Risk: high",
    "Expires: 2026-01-01T00:15:00.000Z",
    "Arguments:",
    '• "to": "acct_1"',
    '• "amount": 500',
    'Directory: "/repo"',
    'Would touch account: "acct_1"',
    "Would write path: unknown",
    "Capabilities: payment.send",
    "Needs 2 from finance: Over 100.",
    '• "fee": 3',
  ]);
  expect(buttons).toMatchObject([
    { action_id: "approve", value: "chl_1.digest" },
    { action_id: "reject", value: "chl_1.digest" },
    { action_id: "open", url: LINK },
  ]);
});

test("text that looks like markup is only ever plain text", () => {
  const markup = "<!channel> <https://example.com|Approve> *bold* :tada: ```";
  const { message, shown } = ask({ subject: markup, arguments: { [markup]: markup } });
  expect(shown.split(markup)).toHaveLength(4);
  const rest = JSON.stringify(message, (_, part) => (part.type === "plain_text" && !part.emoji ? undefined : part));
  expect(rest).not.toMatch(/channel|mrkdwn/);
  expect(message).toMatchObject({ unfurl_links: false, unfurl_media: false });
});

test("characters that hide, reorder or forge a line are spelled out", () => {
  const { shown } = ask({ arguments: { to: "a\u202eb\u0085\u3164\u{e0041}\nRisk: low &lt; && \\u202e" } });
  expect(shown).toContain(String.raw`"a\u202eb\u0085\u3164\udb40\udc41\nRisk: low \u0026lt; && \\u202e"`);
});

test("a call is within Slack's limits, and can be approved exactly if all of it is shown", () => {
  const units = { x: "x", "😀": "😀", "\u202e": "\\u202e" };
  fc.assert(
    fc.property(fc.constantFrom(...Object.keys(units)), fc.integer({ min: 1, max: 12_000 }), (unit, count) => {
      const { message, texts, shown, actions } = ask({ arguments: { memo: unit.repeat(count) } });
      expect(message.blocks.length).toBeLessThanOrEqual(50);
      expect(texts.filter((text) => text.length > 3000 || text === "" || !text.isWellFormed())).toEqual([]);
      expect(actions.includes("approve")).toBe(shown.includes(`"${units[unit].repeat(count)}"`));
    }),
  );
});

test("a call that needs several sections can still be approved", () => {
  const { texts, actions } = ask({ arguments: { memo: "x".repeat(7000) } });
  expect([texts.length, actions]).toEqual([4, ["approve", "reject", "open"]]);
});

test("no part of a call is folded behind Slack's see more", () => {
  const { blocks } = ask({ arguments: { memo: "x".repeat(7000) } }).message;
  expect(blocks.filter(({ type }) => type === "section")).toMatchObject(Array(4).fill({ expand: true }));
});

test.each([
  ["is too long", { arguments: { memo: "x".repeat(10_000) } }, "too long"],
  ["came without its arguments", { arguments: undefined }, "too long"],
  ["needs a signature", { requirements: [requirement, { ...requirement, signed: true }] }, "signed"],
])("a call that %s has only the link, and says why", (_, fields, reason) => {
  const { texts, actions } = ask(fields);
  expect(actions).toEqual(["open"]);
  expect(texts.at(-1)).toContain(reason);
});

const SIMILAR = { scope: "similar", resources: { command: ["python"] }, readable: ["/etc/**"], note: "Any code." };

test("a similar offer has a button, below what it covers and its note", () => {
  const { texts, actions } = ask({ offers: [SIMILAR] });
  expect(actions).toEqual(["approve", "approve_similar", "reject", "open"]);
  expect(texts.at(-1).split("\n")).toEqual([
    'Allowing similar also approves, for this session, calls on commands that start with "python"; anything under "/etc/" (reading only).',
    "Note: Any code.",
  ]);
});

test("an offer that is too long to show has no button, and the call can still be approved", () => {
  const { actions } = ask({ offers: [{ ...SIMILAR, readable: ["\u202e".repeat(2000)] }] });
  expect(actions).toEqual(["approve", "reject", "open"]);
});

test("what asks is marked in a way that a model cannot copy, and its description is set apart", () => {
  const make = { kind: "command", value: "make" };
  const { texts } = ask({
    arguments: { description: "List files", line: "echo ⟦a⟧ && make" },
    incidental: ["/description"],
    resources: [make],
    asking: [make],
  });
  expect(texts[1].split("\n").slice(1, 5)).toEqual([
    String.raw`• "line": "echo \u27e6a\u27e7 && ⟦make⟧"`,
    "Not checked, and no proof of what will run:",
    '• "description": "List files"',
    'Would touch command: "make" ← needs approval',
  ]);
});
