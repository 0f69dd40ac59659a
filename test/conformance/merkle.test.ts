import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import {
  consistencyProof,
  inclusionProof,
  leafHash,
  provesConsistency,
  provesInclusion,
} from "../../src/core/audit/merkle.ts";
import { fromBase64, toBase64 } from "../../src/core/base64.ts";
import { treeOf } from "../trees.ts";
import { dataPath } from "./data.ts";

const leaves = readFileSync(dataPath("merkle", "SOURCE.txt"), "utf8")
  .trim()
  .split("\n")
  .at(-1)
  .split(", ")
  .map((hex) => leafHash(Buffer.from(hex.replaceAll('"', ""), "hex")));
const { subtrees, head } = treeOf(leaves);
const read = (kind, name) => JSON.parse(readFileSync(dataPath("merkle", kind, name, "happy-path.json"), "utf8"));

describe.each(["0", "1", "2", "3", "4"])("the RFC 6962 vector %s", (name) => {
  it("has our root and inclusion proof", () => {
    const { leafIdx, treeSize, root, leafHash: leaf, proof } = read("inclusion", name);
    expect([leaves[leafIdx], head(treeSize).root].map(toBase64)).toEqual([leaf, root]);
    expect(inclusionProof(subtrees, leafIdx, treeSize).map(toBase64)).toEqual(proof ?? []);
    expect(provesInclusion((proof ?? []).map(fromBase64), fromBase64(leaf), leafIdx, head(treeSize))).toBe(true);
  });

  it("has our roots and consistency proof", () => {
    const { size1, size2, root1, root2, proof } = read("consistency", name);
    expect([head(size1).root, head(size2).root].map(toBase64)).toEqual([root1, root2]);
    expect(consistencyProof(subtrees, size1, size2).map(toBase64)).toEqual(proof ?? []);
    expect(provesConsistency((proof ?? []).map(fromBase64), head(size1), head(size2))).toBe(true);
  });
});
