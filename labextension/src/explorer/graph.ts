// The graph tab.

import { button, download, element, fill } from "../dom";
import { Camera } from "./camera";
import { facts, neighbours } from "./facts";
import { pathTo, search } from "./nodes";
import { Picture } from "./picture";
import type { GraphNode, Scene, Source } from "./source";

const READABLE_SCALE = 0.8;
// A graph that would be smaller than this opens at its blocker, and not as a whole.
const SMALLEST_OPENING_SCALE = 0.5;
const HINT = "Click a node to light its path. Drag to move; Ctrl + wheel to zoom.";

/** What the graph asks of the explorer, which draws it anew. */
export interface Folding {
  toggleLoop(cluster: number, near: GraphNode | undefined): void;
  uncover(node: GraphNode): void;
}

/** Where to look when the graph is drawn anew. */
export interface Landing {
  node: number;
  isSelected: boolean;
}

export class GraphTab {
  readonly node: HTMLElement;
  private readonly canvas = element("div", { className: "sl-canvas" });
  private readonly frame = element("div", { className: "sl-frame", tabIndex: 0 }, this.canvas);
  private readonly camera = new Camera(this.frame, this.canvas);
  private readonly tip = element("div", { className: "sl-tip", role: "tooltip", hidden: true });
  private readonly details = element("div", { className: "sl-details", ariaLive: "polite" });
  private readonly query = element("input", { type: "search", placeholder: "Search" });
  private readonly tally = element("span", { className: "sl-quiet sl-tally" });
  private readonly picture: Picture;
  private matchIndex = -1;

  constructor(
    private readonly scene: Scene,
    private readonly source: Source,
    private readonly folding: Folding,
    fileName: string,
  ) {
    this.picture = new Picture(scene.svg);
    this.canvas.append(this.picture.svg);
    this.frame.ariaLabel = "Graph";
    this.query.ariaLabel = "Search the graph";
    const tools = element(
      "div",
      { className: "sl-line sl-tools" },
      this.query,
      this.tally,
      button("−", () => this.camera.zoomOut(), "Zoom out"),
      button("+", () => this.camera.zoomIn(), "Zoom in"),
      button("Fit", () => this.camera.fit()),
      button("Export SVG", () => download(`${fileName}.svg`, "image/svg+xml", this.exported())),
    );
    const stage = element("div", { className: "sl-stage" }, this.frame, this.tip);
    this.node = element("div", {}, tools, stage, this.details);
    this.listen();
    this.clear();
  }

  /** Call this once the tab is in the page: it measures the picture. */
  open(landing?: Landing): void {
    this.picture.centreLabels();
    this.camera.fit();
    const node = this.scene.nodes[landing?.node ?? this.scene.blockers[0]?.node ?? -1];
    if (node && landing?.isSelected) {
      this.select(node);
    }
    if (landing) {
      this.frame.focus({ preventScroll: true });
    }
    const group = node && this.picture.nodes.get(node.drawnAs);
    if (group && this.camera.fittingScale < SMALLEST_OPENING_SCALE) {
      this.camera.centre(group, READABLE_SCALE);
    }
  }

  private listen(): void {
    this.frame.onpointermove = (event) => this.hover(event);
    this.frame.onpointerleave = () => {
      this.tip.hidden = true;
    };
    this.canvas.onclick = (event) => this.click(event);
    this.canvas.ondblclick = (event) => void this.jump(this.nodeAt(event), true);
    this.query.oninput = () => this.lightMatches();
    this.query.onkeydown = (event) => {
      if (event.key === "Enter") {
        this.nextMatch(event.shiftKey ? -1 : 1);
      }
    };
    this.node.onkeydown = (event) => {
      if (event.key === "Escape") {
        this.clear();
      }
    };
  }

  private nodeAt(event: Event): GraphNode | undefined {
    const part = this.picture.partAt(event.target);
    return part?.kind === "node" ? this.scene.nodes[part.id] : undefined;
  }

  private hover(event: PointerEvent): void {
    const node = this.nodeAt(event);
    this.tip.hidden = !node;
    if (node) {
      const isClosedLoop = node.id in this.scene.closed;
      fill(this.tip, ...(isClosedLoop ? ["Click to open."] : facts(node, this.scene)));
      const frame = this.frame.getBoundingClientRect();
      const [x, y] = [event.clientX - frame.left, event.clientY - frame.top];
      const above = y + 20 + this.tip.offsetHeight > frame.height;
      this.tip.style.left = `${Math.max(Math.min(x + 12, frame.width - this.tip.offsetWidth), 0)}px`;
      this.tip.style.top = `${above ? y - 12 - this.tip.offsetHeight : y + 20}px`;
    }
  }

  private click(event: MouseEvent): void {
    const [part, node] = [this.picture.partAt(event.target), this.nodeAt(event)];
    const loop = part?.kind === "cluster" ? part.id : this.scene.closed[node?.id ?? -1];
    const entrance = part?.kind === "fold" && this.scene.nodes[this.scene.folds[part.id] ?? -1];
    if (loop !== undefined) {
      this.folding.toggleLoop(
        loop,
        node ?? this.scene.nodes.find(({ cluster }) => cluster === loop),
      );
    } else if (entrance) {
      this.folding.uncover(entrance);
    } else if (node) {
      this.select(node);
      void this.jump(node, false);
    } else {
      this.clear();
    }
  }

  private async jump(node: GraphNode | undefined, scroll: boolean): Promise<void> {
    const problem = node?.span && (await this.source.reveal(node.span, scroll));
    if (problem) {
      this.details.querySelector(".sl-problem")?.remove();
      this.details.append(element("div", { className: "sl-problem" }, problem));
    }
  }

  private select(node: GraphNode): void {
    const { scene, source } = this;
    this.picture.light(new Set(pathTo(node, scene).map(({ drawnAs }) => drawnAs)), node.drawnAs);
    const jump = node.span && source.canReveal() ? () => void this.jump(node, true) : undefined;
    const walk = neighbours(node, scene, (id) => {
      this.goTo(scene.nodes[id]);
      this.details.querySelector<HTMLElement>(".sl-walk button")?.focus({ preventScroll: true });
    });
    const row = element("div", { className: "sl-line sl-walk" }, ...walk, ...this.unfolders(node));
    fill(this.details, ...facts(node, scene, jump), row);
  }

  private unfolders(node: GraphNode): HTMLElement[] {
    const { scene, folding } = this;
    const closed = scene.closed[node.drawnAs];
    const loop = closed ?? node.cluster;
    if (!this.source.isLive) {
      return [];
    }
    if (!this.picture.nodes.has(node.drawnAs)) {
      return [button("Unfold the graph here", () => folding.uncover(node))];
    }
    const verb = closed === undefined ? "Close" : "Open";
    return loop === null
      ? []
      : [button(`${verb} ${scene.clusters[loop]}`, () => folding.toggleLoop(loop, node))];
  }

  private goTo(node: GraphNode | undefined): void {
    const group = node && this.picture.nodes.get(node.drawnAs);
    if (node) {
      this.select(node);
    }
    if (group) {
      this.camera.centre(group, READABLE_SCALE);
    }
  }

  private clear(): void {
    this.picture.light(new Set());
    const { hidden, clusters } = this.scene;
    const loops = clusters.length > 0 && " Click a loop's name to close it.";
    const folds = hidden > 0 && " Click “more nodes” to unfold them.";
    const more = this.source.isLive ? [loops, folds] : [];
    fill(this.details, element("div", { className: "sl-quiet" }, HINT, ...more));
  }

  private get matches(): GraphNode[] {
    return this.query.value.trim() ? search(this.scene, this.query.value) : [];
  }

  private lightMatches(): void {
    const { matches } = this;
    this.matchIndex = -1;
    this.clear();
    this.picture.light(new Set(matches.map(({ drawnAs }) => drawnAs)));
    const found = matches.length > 0 ? `${matches.length} found; Enter for next` : "None found";
    fill(this.tally, this.query.value.trim() && found);
  }

  private nextMatch(step: 1 | -1): void {
    const { matches } = this;
    if (matches.length > 0) {
      const from = Math.max(this.matchIndex, -Math.max(step, 0));
      this.matchIndex = (from + step + matches.length) % matches.length;
      fill(this.tally, `${this.matchIndex + 1} of ${matches.length}`);
      this.goTo(matches[this.matchIndex]);
    }
  }

  private exported(): string {
    return new XMLSerializer().serializeToString(this.picture.svg);
  }
}
