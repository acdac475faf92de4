import { CodeCell } from "@jupyterlab/cells";
import type { Notebook } from "@jupyterlab/notebook";

/** Tag the outputs that hold a panel's widget, so that the style sheet can hide a dead one. */
export function tagWidgetOutputs(notebook: Notebook): void {
  for (const cell of notebook.widgets) {
    if (cell instanceof CodeCell) {
      const { outputs } = cell.model;
      cell.outputArea.widgets.slice(0, outputs.length).forEach((view, index) => {
        const own = outputs.get(index).metadata.shapelens as { widget?: unknown } | undefined;
        view.toggleClass("shapelens-widget-output", own?.widget === true);
      });
    }
  }
}
