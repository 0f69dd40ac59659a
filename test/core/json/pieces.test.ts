import { createHash } from "node:crypto";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { digestJson, digestsFrom, digestText, hashOf } from "../../../src/core/digest.ts";
import { parseStored } from "../../../src/lang/json/parse.ts";
import { streamCanonicalJson, writeLongJson } from "../../../src/lang/json/pieces.ts";
import { canonicalJson, writeJson } from "../../../src/lang/json/write.ts";

function piecesOf(value: unknown): string[] {
  const pieces: string[] = [];
  streamCanonicalJson(value, (piece) => pieces.push(piece));
  return pieces;
}

function expectSameText(value: unknown): void {
  expect(piecesOf(value).join("")).toBe(canonicalJson(value));
  expect(digestJson(value)).toBe(createHash("sha256").update(canonicalJson(value)).digest("base64url"));
  expect(writeLongJson(value)).toBe(writeJson(value));
}

describe("writing in pieces", () => {
  it("gives the text that writing at once gives", () => {
    fc.assert(fc.property(fc.jsonValue({ stringUnit: "binary", maxDepth: 4 }), expectSameText));
    expectSameText({ absent: undefined, 10: 1e20, 9: 2n ** 63n, bare: Object.create(null), last: undefined });
    expectSameText(parseStored(`{"__proto__":${"[".repeat(100)}${"]".repeat(100)}}`));
  });

  it("cuts a long text into short pieces of whole characters", () => {
    const value = { rows: Array.from({ length: 20_000 }, (_, id) => ({ name: "😀", id })) };
    expectSameText(value);
    expect(piecesOf(value).filter((piece) => piece.length > 20_000 || !piece.isWellFormed())).toEqual([]);
  });

  it.each(["", "a", '"\n'])("cuts a long string between its characters, after %j", (start) => {
    const value = { text: start + "😀".repeat(100_000), next: 1 };
    expectSameText(value);
    expect(piecesOf(value).filter((piece) => piece.length > 40_000 || !piece.isWellFormed())).toEqual([]);
    expect(() => piecesOf(`${value.text}\ud800`)).toThrow(TypeError);
  });

  it("refuses what is not JSON", () => {
    const cycle: unknown[] = [];
    cycle.push(cycle);
    for (const value of [cycle, [undefined], { at: new Date(0) }, [Number.NaN], { "\ud800": 1 }]) {
      expect(() => piecesOf(value)).toThrow(TypeError);
    }
  });
});

describe("a digest of pieces", () => {
  it("is that of their text, wherever it is cut and however often it is finished", () => {
    const text = fc.string({ unit: "binary", maxLength: 300, size: "max" });
    fc.assert(
      fc.property(fc.array(text), fc.array(text), (pieces, rests) => {
        const finish = digestsFrom((sink) => pieces.forEach(sink));
        expect(rests.map(finish)).toEqual(rests.map((rest) => digestText(pieces.join("") + rest)));
      }),
    );
  });

  it.each([0, 55, 56, 119, 120, 4095, 4096, 4097, 20_000])("is SHA-256, for pieces of %i characters", (length) => {
    for (const piece of ["a", "€"].map((character) => character.repeat(length))) {
      const expected = (text: string) => createHash("sha256").update(text).digest("base64url");
      expect(digestText(piece)).toBe(expected(piece));
      expect(digestsFrom((sink) => [piece, piece, "b"].forEach(sink))("c")).toBe(expected(`${piece}${piece}bc`));
      expect(Buffer.from(hashOf(Uint8Array.of(0), piece, "d")).toString("base64url")).toBe(expected(`\0${piece}d`));
    }
  });
});
