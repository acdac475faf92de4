// What is said about a node: on hover, and below the graph once it is selected.

import { button, type Child, element, prose } from "../dom";
import { classBadge, nodesAt, titleOf } from "./nodes";
import type { GraphNode, Scene } from "./source";

const MAX_NEIGHBOURS = 8;

export function facts(node: GraphNode, scene: Scene, jump?: () => void): Child[] {
  const heading = element(
    "div",
    { className: "sl-line" },
    element("b", {}, titleOf(node)),
    node.name && node.name !== node.what && element("span", { className: "sl-quiet" }, node.what),
    element("code", {}, node.type, node.lengths && ` = ${node.lengths}`),
    classBadge(node),
  );
  const place = jump ? button(node.place, jump) : node.place;
  const source = element(
    "div",
    { className: "sl-line" },
    element("span", { className: jump ? "" : "sl-quiet" }, place),
    element("code", {}, node.source),
  );
  const blockers = scene.blockers
    .filter((blocker) => blocker.node === node.id)
    .map(({ code, message, mendedBy }) => {
      const state = mendedBy && ` Mended by ${mendedBy}.`;
      return element("div", {}, element("b", {}, code), " ", ...prose(message), state);
    });
  return [heading, node.place && source, ...blockers];
}

/** Buttons that walk the graph from `node`. */
export function neighbours(node: GraphNode, scene: Scene, go: (id: number) => void): Child[] {
  const groups = {
    From: nodesAt(node.inputs, scene).filter((input) => !input.isLiteral),
    To: scene.nodes.filter((other) => other.inputs.includes(node.id)),
  };
  return Object.entries(groups).flatMap(([heading, nodes]) => [
    nodes.length > 0 && element("span", { className: "sl-quiet" }, heading),
    ...nodes.slice(0, MAX_NEIGHBOURS).map((other) => button(titleOf(other), () => go(other.id))),
    nodes.length > MAX_NEIGHBOURS && `and ${nodes.length - MAX_NEIGHBOURS} more`,
  ]);
}
