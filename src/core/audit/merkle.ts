/** RFC 6962's Merkle tree. Sizes may pass 2^32, so nothing here uses bit operators. */
import { equalBytes } from "@noble/curves/utils.js";
import { hashOf } from "../digest.ts";

export type Hash = Uint8Array;

export interface TreeHead {
  readonly size: number;
  readonly root: Hash;
}

/** Gives the hash of a perfect subtree: the `position`th of those that have 2^`height` leaves. */
export type Subtrees = (height: number, position: number) => Hash;

/** The leaves from `start` up to, but not including, `end`. */
type Span = readonly [start: number, end: number];

const LEAF = Uint8Array.of(0);
const NODE = Uint8Array.of(1);

export function leafHash(data: Uint8Array | string): Hash {
  return hashOf(LEAF, data);
}

export function nodeHash(left: Hash, right: Hash): Hash {
  return hashOf(NODE, left, right);
}

/** The right edge of a tree: all that it takes to add a leaf and to know the root. */
export class Frontier {
  /** The roots of its perfect subtrees, the largest first. */
  readonly #peaks: Hash[];
  #size: number;

  constructor(size = 0, peaks: readonly Hash[] = []) {
    this.#size = size;
    this.#peaks = [...peaks];
  }

  static of(subtrees: Subtrees, size: number): Frontier {
    return new Frontier(size, peaksOf(subtrees, [0, size]));
  }

  get size(): number {
    return this.#size;
  }

  get head(): TreeHead {
    return { size: this.#size, root: rootAbove(this.#peaks) };
  }

  copy(): Frontier {
    return new Frontier(this.#size, this.#peaks);
  }

  /** Adds a leaf, and tells `completed` of each perfect subtree that it ends. */
  append(leaf: Hash, completed?: (height: number, position: number, hash: Hash) => void): void {
    let hash = leaf;
    for (let height = 1, position = this.#size; position % 2 === 1; height++) {
      position = (position - 1) / 2;
      hash = nodeHash(this.#peaks.pop() as Hash, hash);
      completed?.(height, position, hash);
    }
    this.#peaks.push(hash);
    this.#size++;
  }
}

/** The hashes that tie the leaf at `index` to the root of the first `size` leaves. */
export function inclusionProof(subtrees: Subtrees, index: number, size: number): Hash[] {
  return inclusionSpans(index, size).map((span) => rootAbove(peaksOf(subtrees, span)));
}

/** The hashes that show the first `from` leaves to be a prefix of the first `size`. */
export function consistencyProof(subtrees: Subtrees, from: number, size: number): Hash[] {
  return consistencySpans(from, size).map((span) => rootAbove(peaksOf(subtrees, span)));
}

export function provesInclusion(proof: readonly Hash[], leaf: Hash, index: number, { size, root }: TreeHead): boolean {
  if (!isCount(index) || !isCount(size) || index >= size) return false;
  const spans = inclusionSpans(index, size);
  if (spans.length !== proof.length) return false;
  const isLeft = spans.map(([start]) => start < index);
  const top = proof.reduce((below, next, at) => (isLeft[at] ? nodeHash(next, below) : nodeHash(below, next)), leaf);
  return equalBytes(top, root);
}

export function provesConsistency(proof: readonly Hash[], earlier: TreeHead, later: TreeHead): boolean {
  if (!isCount(earlier.size) || !isCount(later.size) || earlier.size > later.size) return false;
  if (earlier.size === 0) return proof.length === 0 && equalBytes(earlier.root, rootAbove([]));
  const spans = consistencySpans(earlier.size, later.size);
  if (spans.length !== proof.length) return false;

  // Both roots are built up from the subtree in which the earlier tree ends. Unless the proof has it, it is that tree.
  let [before, after] = [earlier.root, earlier.root];
  for (const [at, [start, end]] of spans.entries()) {
    const hash = proof[at] as Hash;
    if (end === earlier.size) [before, after] = [hash, hash];
    else if (start < earlier.size) [before, after] = [nodeHash(hash, before), nodeHash(hash, after)];
    else after = nodeHash(after, hash);
  }
  return equalBytes(before, earlier.root) && equalBytes(after, later.root);
}

function inclusionSpans(index: number, size: number): Span[] {
  return descend(size, index, ([start, end]) => end - start === 1).siblings;
}

function consistencySpans(from: number, size: number): Span[] {
  if (from === 0) return [];
  const { reached, siblings } = descend(size, from - 1, ([, end]) => end === from);
  return reached[0] === 0 ? siblings : [reached, ...siblings];
}

/** Walks from the root toward a leaf until `isFarEnough`. The siblings that it passed come lowest first. */
function descend(size: number, leaf: number, isFarEnough: (span: Span) => boolean) {
  const siblings: Span[] = [];
  let reached: Span = [0, size];
  while (!isFarEnough(reached)) {
    const [start, end]: Span = reached;
    const middle: number = start + 2 ** heightWithin(end - start - 1);
    siblings.unshift(leaf < middle ? [middle, end] : [start, middle]);
    reached = leaf < middle ? [start, middle] : [middle, end];
  }
  return { reached, siblings };
}

function peaksOf(subtrees: Subtrees, [start, end]: Span): Hash[] {
  if (start === end) return [];
  const height = heightWithin(end - start);
  return [subtrees(height, start / 2 ** height), ...peaksOf(subtrees, [start + 2 ** height, end])];
}

function rootAbove(peaks: readonly Hash[]): Hash {
  return peaks.length === 0 ? hashOf() : peaks.reduceRight((right, left) => nodeHash(left, right));
}

/** The height of the largest perfect tree that has no more than `leaves`. */
function heightWithin(leaves: number): number {
  return leaves.toString(2).length - 1;
}

function isCount(value: number): boolean {
  return Number.isSafeInteger(value) && value >= 0;
}
