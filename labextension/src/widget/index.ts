// The anywidget module below a panel.

import { element } from "../dom";
import { Controls } from "./controls";
import type { Model } from "./model";

function render({ model, el }: { model: Model; el: HTMLElement }): () => void {
  const controls = new Controls(model);
  const root = element("div", { className: "shapelens-controls" }, controls.node);
  // A view is rendered before it has a place in the page, and so before it has a cell.
  const placed = new ResizeObserver(() => {
    if (root.isConnected) {
      placed.disconnect();
      controls.refresh();
    }
  });
  placed.observe(root);
  el.append(root);

  return () => {
    placed.disconnect();
    controls.dispose();
  };
}

export default { render };
