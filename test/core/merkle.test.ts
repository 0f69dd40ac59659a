import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import {
  consistencyProof,
  Frontier,
  inclusionProof,
  leafHash,
  nodeHash,
  provesConsistency,
  provesInclusion,
} from "../../src/core/audit/merkle.ts";
import { treeOf } from "../trees.ts";

const SIZE = 34;
const data = Array.from({ length: SIZE }, (_, index) => Uint8Array.of(index));
const leaves = data.map(leafHash);
const { subtrees, head } = treeOf(leaves);
const other = leafHash(Uint8Array.of(255));
const pairs = data.flatMap((_, last) => data.slice(0, last + 1).map((_, index) => [index, last + 1]));

/** A proof with one hash changed, left out or added. */
const spoiled = (proof) => [
  ...proof.flatMap((_, at) => [proof.with(at, other), proof.toSpliced(at, 1)]),
  [...proof, other],
];

function definedRoot(items) {
  const hash = (...parts) => createHash("sha256").update(Buffer.concat(parts)).digest();
  if (items.length < 2) return items.length === 0 ? hash() : hash(Buffer.of(0), items[0]);
  const half = 2 ** Math.ceil(Math.log2(items.length) - 1);
  return hash(Buffer.of(1), definedRoot(items.slice(0, half)), definedRoot(items.slice(half)));
}

test("each root is the one that the RFC defines, whether grown or read back", () => {
  for (let size = 0; size <= SIZE; size++) {
    expect(Buffer.from(head(size).root)).toEqual(definedRoot(data.slice(0, size)));
    expect(Frontier.of(subtrees, size).head).toEqual(head(size));
  }
});

test("an inclusion proof holds for its own leaf and place, and for nothing else", () => {
  const wrong = pairs.filter(([index, size]) => {
    const proof = inclusionProof(subtrees, index, size);
    return (
      !provesInclusion(proof, leaves[index], index, head(size)) ||
      provesInclusion(proof, other, index, head(size)) ||
      [index - 1, index + 1, index + 0.5].some((place) => provesInclusion(proof, leaves[index], place, head(size))) ||
      spoiled(proof).some((bad) => provesInclusion(bad, leaves[index], index, head(size)))
    );
  });
  expect(wrong).toEqual([]);
});

test("a consistency proof holds for its own two heads, and for nothing else", () => {
  const wrong = [[0, 5], ...pairs.map(([index, size]) => [index + 1, size])].filter(([from, size]) => {
    const proof = consistencyProof(subtrees, from, size);
    return (
      !provesConsistency(proof, head(from), head(size)) ||
      provesConsistency(proof, { size: from, root: other }, head(size)) ||
      (from > 0 && provesConsistency(proof, head(from), { size, root: other })) ||
      (from < size && provesConsistency(proof, head(size), head(from))) ||
      spoiled(proof).some((bad) => provesConsistency(bad, head(from), head(size)))
    );
  });
  expect(wrong).toEqual([]);
});

test("proofs hold in a tree of more than 2^32 leaves", () => {
  const uniform = (height) => (height === 0 ? other : ((below) => nodeHash(below, below))(uniform(height - 1)));
  const [from, size] = [2 ** 33 + 5, 2 ** 40 + 2 ** 32 + 3];
  const [earlier, later] = [from, size].map((each) => Frontier.of(uniform, each).head);
  expect(provesInclusion(inclusionProof(uniform, from, size), other, from, later)).toBe(true);
  expect(provesConsistency(consistencyProof(uniform, from, size), earlier, later)).toBe(true);
});
