import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { markedArguments, markedResources, splitAt } from "../../src/core/approval/asking.ts";
import { describeClauses, termsOf } from "../../src/core/approval/reach.ts";

const command = (value) => ({ kind: "command", value });
const path = (value, access = "write") => ({ kind: "path", value, access });

function marked(line, ...asking) {
  const challenge = { arguments: { line }, resources: [command("ls")], cwd: "/repo", asking };
  const [{ spans }] = markedArguments(challenge).significant;
  return splitAt(line, spans)
    .map((piece, at) => (at % 2 === 1 ? `«${piece}»` : piece))
    .join("");
}

describe("the marks in a line", () => {
  test.each([
    ["ls && «make   test» 2>&1 | tail", command("make test")],
    ['echo "rm a" rm a; «rm "a"» # rm a', command("rm a")],
    ['«git commit -m "a b"»', command("git commit -m 'a b'")],
    ['echo "$(«id -u»)"; «id -u»', command("id -u")],
    ["«CI=1 timeout 60 make»", command("make")],
    ["cat a.txt > «/tmp/a.txt»", path("/tmp/a.txt")],
    ["cat «../other/a»", path("/other/a", "read")],
    ["cd /etc && cat «./hosts»", path("/etc/hosts", "read")],
    ["curl «https://example.com»", { kind: "url", value: "https://example.com/" }],
    ["«cp a /etc/a» && ls", command("cp a /etc/a"), path("/etc/a")],
    [`«make ${"a".repeat(300)}»`, command(`make ${"a".repeat(251)}`)],
    ["echo `id \\$a`", command("id $a")],
    ["$a b", { kind: "command", opaque: true }],
  ])("are %s", (expected, ...asking) => {
    expect(marked(expected.replace(/[«»]/g, ""), ...asking)).toBe(expected);
  });

  test("never lose, repeat or move any of it", () => {
    const pieces = fc.constantFrom(..."rm a|rm|a| |;|&&|`|\\$|$(|)|'|\"|\n|<<E|E|>|😀|{a,b}".split("|"));
    fc.assert(
      fc.property(fc.array(pieces, { maxLength: 20 }), (parts) => {
        const line = parts.join("");
        expect(marked(line, command("rm a"), path("/repo/a")).replace(/[«»]/g, "")).toBe(line);
      }),
    );
  });
});

test("incidental arguments are set apart, and never marked", () => {
  const challenge = {
    arguments: { description: "make", line: "make", steps: [{ why: "a" }] },
    incidental: ["/description", "/steps/*/why", "/absent/why"],
    resources: [command("make")],
    asking: [command("make")],
  };
  expect(markedArguments(challenge)).toMatchObject({
    significant: [{ name: "line", spans: [[0, 4]] }, { name: "steps" }],
    incidental: [{ name: "description", spans: [] }],
    nested: ["/steps/*/why"],
  });
});

test("a resource is marked for the access that asks, and an operand that asks is listed", () => {
  const [read, written, operand] = [path("/a", "read"), path("/a"), path("/b", "read")];
  expect(markedResources({ resources: [read, written], asking: [written, operand] })).toEqual([
    { ...read, asks: false },
    { ...written, asks: true },
    { ...operand, asks: true },
  ]);
});

describe("an offer", () => {
  const resources = { command: ["make", "rm"], path: ["/a/**", "/b/*", "/c/*.ts"], url: ["https://example.com"] };
  const offer = { scope: "similar", resources, readable: ["/etc/**"], note: "Any code." };

  test("is put in plain words", () => {
    expect(describeClauses(offer, String).split("; ")).toEqual([
      "commands that start with make, rm",
      "anything under /a/",
      "anything directly in /b/",
      "path /c/*.ts",
      "any URL at https://example.com",
      "anything under /etc/ (reading only)",
    ]);
  });

  test("is remembered whole after a yes, and with its readable paths among the others after a no", () => {
    expect(termsOf(offer, "approve")).toEqual({ resources, readable: ["/etc/**"], note: "Any code." });
    expect(termsOf(offer, "reject")).toEqual({
      resources: { ...resources, path: [...resources.path, "/etc/**"] },
      note: "Any code.",
    });
  });
});
