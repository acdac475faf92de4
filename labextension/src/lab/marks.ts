// Which expressions to underline. That follows from the outputs and the sources alone, so marks
// go when the code changes, return on undo, and survive a reload.

import type { Cell } from "@jupyterlab/cells";
import type { Notebook } from "@jupyterlab/notebook";
import type { Mark } from "../protocol";
import { cellOf, codeModel, sourceOf } from "./cells";
import { underline } from "./underline";

export function refreshMarks(notebook: Notebook): void {
  const marks = new Map<Cell, Mark[]>(notebook.widgets.map((cell) => [cell, []]));
  for (const host of notebook.widgets) {
    for (const mark of marksIn(host)) {
      const cell = cellOf(mark, notebook, host);
      if (cell && mark.to <= sourceOf(cell).length) {
        marks.get(cell)?.push(mark);
      }
    }
  }
  for (const [cell, own] of marks) {
    underline(cell.model, own);
  }
}

function* marksIn(cell: Cell): Iterable<Mark> {
  const outputs = codeModel(cell)?.outputs;
  for (let index = 0; outputs && index < outputs.length; index++) {
    const marks = (outputs.get(index).metadata.shapelens as { marks?: unknown } | null)?.marks;
    yield* Array.isArray(marks) ? marks.filter(isMark) : [];
  }
}

/** A notebook file can hold anything. */
function isMark(mark: Partial<Mark> | null): mark is Mark {
  const { from = 0, to = 0, title, message } = mark ?? {};
  const hasText = typeof title === "string" && typeof message === "string";
  return hasText && Number.isInteger(from) && Number.isInteger(to) && 0 <= from && from < to;
}
