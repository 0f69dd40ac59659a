import { Frontier } from "../src/core/audit/merkle.ts";

/** A tree that is held in memory, with the head of each size that it has had. */
export function treeOf(leaves) {
  const frontier = new Frontier();
  const nodes = new Map(leaves.map((leaf, position) => [`0 ${position}`, leaf]));
  const heads = [frontier.head];
  for (const leaf of leaves) {
    frontier.append(leaf, (height, position, hash) => nodes.set(`${height} ${position}`, hash));
    heads.push(frontier.head);
  }
  return { subtrees: (height, position) => nodes.get(`${height} ${position}`), head: (size) => heads[size] };
}
