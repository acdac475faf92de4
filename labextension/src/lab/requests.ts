// What the extension does for a panel. Each action gives the reason why it did nothing, or "".

import type { Cell } from "@jupyterlab/cells";
import type { CodeMirrorEditor } from "@jupyterlab/codemirror";
import { NotebookActions, type NotebookPanel } from "@jupyterlab/notebook";
import {
  type Change,
  EDITOR_EVENT,
  type EditorRequest,
  type Envelope,
  type Span,
} from "../protocol";
import { cellOf, isLocked, rewrite, sourceOf } from "./cells";
import { confirmEdit } from "./preview";

const STALE = "the cell has been edited since it ran. Run it again.";
const LOCKED = "the cell is read-only.";

export function answerRequests(panel: NotebookPanel): void {
  panel.content.node.addEventListener(EDITOR_EVENT, (event) => {
    const envelope = (event as CustomEvent<Envelope>).detail;
    const host = panel.content.widgets.find((cell) => cell.node.contains(event.target as Node));
    if (host) {
      envelope.answer = perform(envelope.request, panel, host);
    }
  });
}

async function perform(request: EditorRequest, panel: NotebookPanel, host: Cell): Promise<string> {
  switch (request.action) {
    case "greet":
      return "";
    case "run":
      return run(request.change, panel, host);
    case "edit":
      return edit(request.title, request.changes, panel, host);
    case "reveal":
      return reveal(request.span, request.scroll, panel, host);
  }
}

function run(change: Change, panel: NotebookPanel, host: Cell): string {
  const cell = cellOf(change, panel.content, host);
  if (!cell || isLocked(cell)) {
    return `Nothing was run: ${cell ? `${LOCKED} Run its code with ${change.text}` : STALE}`;
  }
  if (sourceOf(cell).slice(change.from, change.to) !== change.text) {
    rewrite(cell, [change]);
  }
  void NotebookActions.runCells(panel.content, [cell], panel.sessionContext);
  return "";
}

async function edit(
  title: string,
  changes: Change[],
  panel: NotebookPanel,
  host: Cell,
): Promise<string> {
  const planned = byCell(changes, panel, host);
  if (typeof planned === "string") {
    return planned;
  }
  const hunks = [...planned].flatMap(([cell, own]) =>
    own.map((change) => ({ change, before: sourceOf(cell).slice(change.from, change.to) })),
  );
  if (!(await confirmEdit(title, hunks))) {
    return "";
  }
  // A collaborator may have typed while the dialog was open.
  const confirmed = byCell(changes, panel, host);
  if (typeof confirmed === "string") {
    return confirmed;
  }
  for (const [cell, own] of confirmed) {
    rewrite(cell, own);
  }
  // With the focus in the editor, the undo key undoes this edit.
  for (const [cell, [change]] of [...confirmed].slice(0, 1)) {
    await select(cell, change?.from ?? 0, change?.from ?? 0, panel);
  }
  return "";
}

function byCell(changes: Change[], panel: NotebookPanel, host: Cell): Map<Cell, Change[]> | string {
  const cells = new Map<Cell, Change[]>();
  for (const change of changes) {
    const cell = cellOf(change, panel.content, host);
    if (!cell || isLocked(cell)) {
      return `Nothing was changed: ${cell ? LOCKED : STALE}`;
    }
    cells.set(cell, [...(cells.get(cell) ?? []), change]);
  }
  return cells;
}

async function reveal(
  span: Span,
  scroll: boolean,
  panel: NotebookPanel,
  host: Cell,
): Promise<string> {
  const cell = cellOf(span, panel.content, host);
  if (!cell) {
    return "That line is gone: its cell has been edited or run again.";
  }
  if (scroll) {
    await select(cell, span.from, span.to, panel);
  } else {
    editorOf(cell)?.dispatch({ selection: { anchor: span.from, head: span.to } });
  }
  return "";
}

async function select(cell: Cell, from: number, to: number, panel: NotebookPanel): Promise<void> {
  const notebook = panel.content;
  notebook.deselectAll();
  notebook.activeCellIndex = notebook.widgets.indexOf(cell);
  cell.inputHidden = false;
  if (!cell.inViewport) {
    await notebook.scrollToCell(cell);
  }
  await cell.ready;
  notebook.mode = "edit";
  const view = editorOf(cell);
  view?.focus();
  view?.dispatch({ selection: { anchor: from, head: to }, scrollIntoView: true });
}

function editorOf(cell: Cell) {
  return (cell.editor as CodeMirrorEditor | null)?.editor;
}
