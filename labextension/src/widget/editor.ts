// The widget's way to the notebook's editor.

import { EDITOR_EVENT, type EditorRequest, type Envelope } from "../protocol";

interface View {
  view?: { state: { doc: { toString(): string } } };
}

/** The extension's answer, or undefined where there is no extension. */
export function askEditor(from: Element, request: EditorRequest): Promise<string> | undefined {
  const detail: Envelope = { request };
  from.dispatchEvent(new CustomEvent(EDITOR_EVENT, { bubbles: true, detail }));
  return detail.answer;
}

export function hasExtension(from: Element): boolean {
  return askEditor(from, { action: "greet" }) !== undefined;
}

/** The text in the enclosing cell's editor, or null outside JupyterLab and Notebook 7. */
export function editorSource(from: Element): string | null {
  const content: (Element & { cmTile?: { root?: View }; cmView?: { rootView?: View } }) | null =
    from.closest(".jp-Cell")?.querySelector(".cm-content") ?? null;
  // The DOM holds only the lines in view. CodeMirror's link to its state has had two names.
  const view = content?.cmTile?.root?.view ?? content?.cmView?.rootView?.view;
  return view?.state.doc.toString() ?? null;
}
