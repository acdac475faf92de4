// Questions about the nodes of a scene.

import { element } from "../dom";
import type { GraphNode, Scene } from "./source";

export function titleOf(node: GraphNode): string {
  return node.name || node.what;
}

export function search(scene: Scene, query: string): GraphNode[] {
  const words = query.toLowerCase().split(/\s+/);
  return scene.nodes.filter((node) => {
    const codes = scene.blockers.filter((b) => b.node === node.id).map((b) => b.code);
    const facts = [node.name, node.what, node.type, node.shapeClass, ...codes];
    const text = facts.join(" ").toLowerCase();
    return !node.isLiteral && words.every((word) => text.includes(word));
  });
}

/** The path from a blocker's cause to `node`, if it lies on one, and else all that feeds it. */
export function pathTo(node: GraphNode, scene: Scene): GraphNode[] {
  const blamed = scene.blockers.filter((blocker) => blocker.node === node.id);
  const onPath = new Set(blamed.flatMap((blocker) => blocker.path));
  if (onPath.size > 0) {
    return [node, ...scene.nodes.filter(({ id }) => onPath.has(id))];
  }
  const found = new Set([node]);
  for (const { inputs } of found) {
    for (const input of nodesAt(inputs, scene)) {
      found.add(input);
    }
  }
  return [...found];
}

export function nodesAt(ids: number[], scene: Scene): GraphNode[] {
  return [...new Set(ids)].flatMap((id) => scene.nodes[id] ?? []);
}

export function classBadge(node: GraphNode): HTMLElement {
  const badge = element("span", { className: "sl-class" }, node.shapeClass);
  badge.style.background = node.colour;
  return badge;
}
