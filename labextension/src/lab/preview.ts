import { Dialog, showDialog } from "@jupyterlab/apputils";
import { Widget } from "@lumino/widgets";
import { element } from "../dom";
import type { Change } from "../protocol";

export interface Hunk {
  change: Change;
  before: string;
}

/** Show the lines before and after, and ask whether to go ahead. */
export async function confirmEdit(title: string, hunks: Hunk[]): Promise<boolean> {
  const hint = element("p", {}, "Nothing is run. Undo in the cell's editor takes the edit back.");
  const node = element("div", { className: "shapelens-diff" }, ...hunks.map(diff), hint);
  const { button } = await showDialog({
    title,
    body: new Widget({ node }),
    buttons: [Dialog.cancelButton(), Dialog.okButton({ label: "Apply" })],
  });
  return button.accept;
}

function diff({ change, before }: Hunk): HTMLElement {
  const place = `${change.cell === null ? "This cell" : `Cell ${change.cell}`}, line ${change.line}`;
  const lines = element("pre", {}, element("del", {}, before), element("ins", {}, change.text));
  return element("section", {}, element("p", {}, place), lines);
}
