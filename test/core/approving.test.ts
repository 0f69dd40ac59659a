import { createPrivateKey, createPublicKey, verify } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { idCompleter, readIds } from "../../src/cli/approving/arguments.ts";
import {
  confirmNote,
  digestOfChallenge,
  promptFor,
  Quit,
  readChallenge,
  sendAnswer,
} from "../../src/cli/approving/inbox.ts";
import { describeChallenge } from "../../src/cli/approving/layout.ts";
import { SigningKey } from "../../src/cli/approving/signing-key.ts";
import type { Challenge } from "../../src/client/index.ts";
import { statementBytes } from "../../src/core/approval/statement.ts";
import { visible } from "../../src/core/visible.ts";

/** The test vector of docs/formats.md, as the API would show it. */
const CHALLENGE: Challenge = {
  v: 1,
  id: "chl_1" as Challenge["id"],
  tenant: "acme",
  subject: "ada",
  session_id: "ses_1" as Challenge["session_id"],
  tool: "pay" as Challenge["tool"],
  arguments: { amount: 2, to: "é" },
  resources: [],
  capabilities: ["data.write"] as Challenge["capabilities"],
  risk: "high",
  requirements: [{ message: "Destructive and critical tools need confirmation.", need: 1, have: 0 }],
  request_digest: "5kgj2xcxyhEJx6PQ_lePFK6gpOwgxU7Ul5Bgg31B-S8",
  created_at: "2026-01-01T00:00:00.000Z",
  expires_at: "2026-01-01T00:15:00.000Z",
  nonce: "00ff",
  status: "pending",
  digest: "sza6HyHC2UoVg0WQjc3slRlpLWxQKzE0fxzyr5OUZ70",
  responses: [],
  offers: [
    { scope: "request", request_digest: "r" },
    { scope: "resources", resources: { account: ["a"] } },
    { scope: "tool" },
  ],
};
const NOW = Date.parse(CHALLENGE.created_at);

describe("a challenge on the screen", () => {
  const argumentLines = (args: Challenge["arguments"], columns?: number) => {
    const lines = describeChallenge({ ...CHALLENGE, arguments: args }, NOW, columns);
    return lines.slice(
      5,
      lines.findIndex((line) => line.startsWith("Why")),
    );
  };

  it("says who asks, for what and why, and how far it has come", () => {
    const lines = describeChallenge(
      {
        ...CHALLENGE,
        resources: [
          { kind: "account", value: "a b", access: "write" },
          { kind: "path", opaque: true },
        ],
        requirements: [
          {
            rule: "two",
            message: "Large.",
            need: 2,
            have: 1,
            from: { groups: ["finance"] },
            signed: true,
            show: { fee: 3 },
          },
        ],
        responses: [{ approver: "grace", verdict: "approve", signature: "s", meets: [0], time: CHALLENGE.created_at }],
      },
      NOW,
    );
    expect(lines).toEqual([
      "chl_1",
      "Status        pending, 15m left (until 2026-01-01T00:15:00.000Z)",
      "For           ada, of the tenant acme",
      "Session       ses_1",
      "Tool          pay (high risk; data.write)",
      "Arguments     amount: 2",
      '              to: "é"',
      'Resources     account "a b" (write)',
      "              path (unreadable, so it could be any)",
      "Why           Large. (rule two)",
      "  Shown       fee: 3",
      "  Approvals   1 of 2, from finance, signed",
      "Answers       grace approved and signed",
      "Can remember  request: one exact request",
      "              resources: calls on account a",
      "              tool: any call of the tool",
      `Digest        ${CHALLENGE.digest}`,
    ]);
  });

  it("underlines what asks on each line that it runs over, and sets a description apart", () => {
    const make = { kind: "command", value: "make one two three" };
    const args = { why: "List", line: "ls é; make one two three" };
    const challenge = { ...CHALLENGE, arguments: args, incidental: ["/why"], resources: [make], asking: [make] };
    expect(describeChallenge(challenge, NOW, 39).join("\n")).toContain(
      [
        'Arguments     line: "ls é; make one tw',
        "                           ^^^^^^^^^^^",
        '                | o three"',
        "                  ^^^^^^^",
        "Not checked   ",
      ].join("\n"),
    );
    expect(describeChallenge(challenge, NOW).slice(8, 10)).toEqual([
      '              why: "List"',
      'Resources     command "make one two three"  <- needs approval',
    ]);
  });

  it.each(["001b", "009b", "202e", "2066", "200b", "2028", "fe0f", "3164"])("spells out U+%s", (hex) => {
    const unseen = String.fromCharCode(Number.parseInt(hex, 16));
    expect(argumentLines({ [unseen]: unseen })).toEqual([`Arguments     "\\u${hex}": "\\u${hex}"`]);
  });

  it("marks what follows a line break as part of the same value", () => {
    expect(argumentLines({ memo: "rent\namount: 1" })).toEqual([
      "Arguments     memo:",
      "                > rent",
      "                > amount: 1",
    ]);
  });

  it("shows a text as a text and an edit as a diff, however deep", () => {
    const edits = [{ oldText: 'a\r\nsay("b")\r\n', newText: 'a\r\n\tsay("c")\r\n' }];
    expect(
      argumentLines({ edits, a: { b: { c: { d: { e: "1\n2" } } } }, to: ["x"] }).map((line) => line.slice(14)),
    ).toEqual([
      "edits:",
      "  1.",
      "    oldText -> newText: (lines end with CRLF)",
      "        a",
      '      - say("b")',
      '      + ⇥ say("c")',
      "        ",
      "a:",
      "  b:",
      "    c:",
      "      d:",
      "        e:",
      "          > 1",
      "          > 2",
      'to: ["x"]',
    ]);
  });

  it("underlines what asks in a command of several lines", () => {
    const make = { kind: "command", value: "make" };
    const challenge = { ...CHALLENGE, arguments: { line: "ls\nls; make" }, resources: [make], asking: [make] };
    expect(
      describeChallenge(challenge, NOW)
        .slice(5, 9)
        .map((line) => line.slice(14)),
    ).toEqual(["line:", "  > ls", "  > ls; make", "        ^^^^"]);
  });

  it("leaves ordinary writing alone, and never lets a break in it make a row too long", () => {
    expect(argumentLines({ a: "می\u200cروم 👩\u200d💻" })).toEqual(['Arguments     a: "می\u200cروم 👩\u200d💻"']);
    const rows = argumentLines({ a: `${"日".repeat(8)}${"\u3000".repeat(16)}x` }, 40);
    expect(rows.filter((row) => row !== visible(row))).toEqual([]);
  });

  it("leaves no long value for the terminal to break, and cuts none", () => {
    const memo = `${" ".repeat(59)}Approvals   2 of 2${"漢".repeat(100)}`;
    const lines = argumentLines({ memo }, 80);
    expect(Math.max(...lines.map((line) => line.replaceAll("漢", "..").length))).toBe(80);
    expect(lines.join("\n").replaceAll(/\n {16}\| /g, "")).toBe(`Arguments     memo: "${memo}"`);
  });
});

describe("an answer", () => {
  it("quotes the documented digest", () => {
    expect(digestOfChallenge(CHALLENGE)).toBe(CHALLENGE.digest);
  });

  it.each<Partial<Challenge>>([
    { arguments: { amount: 1, to: "é" } },
    { arguments: undefined },
    { subject: "grace" },
    { cwd: "/" },
    { requirements: [{ message: "Harmless.", need: 1, have: 0 }] },
  ])("is not offered for a challenge that was altered to %j", async (change) => {
    const service = { getChallenge: async () => ({ ...CHALLENGE, ...change }) };
    await expect(readChallenge(service, "chl_1")).rejects.toMatchObject({ code: "digest_mismatch" });
  });

  it("is never sent for a challenge that cannot be checked", async () => {
    const [respond, ended] = [vi.fn(), { ...CHALLENGE, arguments: undefined, status: "used" } as const];
    await expect(sendAnswer({ respond }, ended, { verdict: "approve" }, undefined)).rejects.toMatchObject({
      code: "challenge_closed",
    });
    expect(respond).not.toHaveBeenCalled();
  });

  it("is signed with a key whose file OpenSSL reads", () => {
    const folder = mkdtempSync(join(tmpdir(), "countersign-test-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const made = SigningKey.generate();
    const file = made.save(join(folder, "key.pem"));
    const publicKey = createPublicKey(createPrivateKey(readFileSync(file)));
    expect(publicKey.export({ format: "jwk" }).x).toBe(made.publicKey);

    const statement = { tenant: "acme", challenge: "chl_1", digest: CHALLENGE.digest, verdict: "approve" } as const;
    const signature = Buffer.from(SigningKey.read(file).sign(statement), "base64url");
    expect(verify(null, statementBytes(statement), publicKey, signature)).toBe(true);
  });
});

describe.concurrent("the prompt", () => {
  /** Types `ahead` before the first question, and then one reply to each. */
  function typing(ahead: string, ...replies: string[]) {
    const [input, output] = [new PassThrough(), new PassThrough()];
    input.write(ahead);
    output.on("data", (text) => {
      if (`${text}`.endsWith(": ")) setImmediate(() => input.write(replies.shift() ?? "\x04"));
    });
    return { input, output };
  }
  const converse = (ahead: string, ...replies: string[]) => promptFor(CHALLENGE, typing(ahead, ...replies));

  it("allows similar calls with one key where they are offered, and renumbers no other scope", async ({ expect }) => {
    const terms = { resources: { command: ["python"] }, readable: ["/etc/**"], note: "Any code." };
    const offering = { ...CHALLENGE, offers: CHALLENGE.offers.toSpliced(2, 0, { scope: "similar", ...terms }) };
    const answers = await Promise.all([
      promptFor(offering, typing("", "a\r")),
      promptFor(offering, typing("", "r\r", "4\r", "2\r")),
      promptFor(offering, typing("", "r\r", "3\r", "1\r")),
      converse("", "a\r", "s\r"),
    ]);
    expect(answers.map((answer) => answer?.remember)).toEqual([
      { lifetime: "session", ...terms },
      { lifetime: "permanent", ...terms },
      { lifetime: "session" },
      undefined,
    ]);
  });

  it("edits with one key where a rule allows it, asks again after a mistake, and sends only on a yes", async ({
    expect,
  }) => {
    const requirements = [{ message: "Large.", need: 1, have: 0, editable: ["/amount", "/to"] }];
    const editing = (...replies: string[]) => promptFor({ ...CHALLENGE, requirements }, typing("", ...replies));
    const answers = await Promise.all([
      editing("e\r", "one\r", "1\r", "\r", "y\r", "Less.\r"),
      editing("e\r", "1\r", "\r", "\r", "s\r"),
      editing("e\r", "\r", "\r", "s\r"),
      converse("", "e\r", "s\r"),
    ]);
    const edit = { verdict: "approve", arguments: { amount: 1, to: "é" }, message: "Less." };
    expect(answers).toEqual([edit, undefined, undefined, undefined]);
  });

  it("goes on past an offer's note only on a yes", async ({ expect }) => {
    const results = await Promise.allSettled(
      ["y\r", "\r", "\x03"].map((key) => confirmNote("Any code.", typing("y\r", key))),
    );
    expect(results.map(({ status }) => status)).toEqual(["fulfilled", "rejected", "rejected"]);
  });

  it("takes nothing that was typed ahead for an answer, entered or not", async ({ expect }) => {
    expect(await converse("y\ry\ry", "\r", "s\r")).toBeUndefined();
  });

  it("approves, rejects with a message, and remembers", async ({ expect }) => {
    expect(
      await Promise.all([converse("", "y\r"), converse("", "n\r", "Too much.\r"), converse("", "r\r", "2\r", "1\r")]),
    ).toEqual([
      { verdict: "approve" },
      { verdict: "reject", message: "Too much." },
      { verdict: "approve", remember: { lifetime: "session", resources: { account: ["a"] } } },
    ]);
  });

  it("answers nothing on Ctrl-C", async ({ expect }) => {
    await expect(converse("", "r\r", "\x03")).rejects.toThrow(Quit);
  });
});

it("completes an id from its end, unless two end alike, and takes no credential for one", async () => {
  const complete = idCompleter("grant", async () => [{ id: "grt_a11111111" }, { id: "grt_b11111111" }]);
  expect(await complete("a11111111")).toBe("grt_a11111111");
  await expect(complete("11111111")).rejects.toMatchObject({ code: "ambiguous_id" });
  expect(() => readIds(["cs1k.local.key_1.mac"], "grt", "grants")).toThrow("Name each by its id");
});
