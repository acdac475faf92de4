// The CodeMirror side of marks: wavy underlines, with the message on hover.

import { type Extension, StateEffect, StateField } from "@codemirror/state";
import { Decoration, EditorView, hoverTooltip, ViewPlugin } from "@codemirror/view";
import { element, prose } from "../dom";
import type { Mark } from "../protocol";

// By cell model: the editor of a cell is made only when it first scrolls into view.
const marksOf = new WeakMap<object, Mark[]>();
const viewsOf = new WeakMap<object, Set<EditorView>>();

const setMarks = StateEffect.define<Mark[]>();

const shownMarks = StateField.define<Mark[]>({
  create: () => [],
  update: (marks, transaction) =>
    transaction.effects.find((effect) => effect.is(setMarks))?.value ??
    (transaction.docChanged ? [] : marks),
  provide: (field) => EditorView.decorations.from(field, decorations),
});

const messageOnHover = hoverTooltip(
  (view, position) => {
    const marks = view.state
      .field(shownMarks)
      .filter((m) => m.from <= position && position <= m.to);
    const [first] = marks;
    if (!first) {
      return null;
    }
    const dom = element("div", { className: "shapelens-tooltip" }, ...marks.map(message));
    return { pos: first.from, end: first.to, create: () => ({ dom }) };
  },
  { hideOnChange: true },
);

export function underline(model: object, marks: Mark[]): void {
  marksOf.set(model, marks);
  for (const view of viewsOf.get(model) ?? []) {
    show(view, marks);
  }
}

export function underlining(model: object): Extension {
  const registration = ViewPlugin.define((view) => {
    const views = viewsOf.get(model) ?? new Set();
    viewsOf.set(model, views.add(view));
    // A view takes no transaction while it is being built.
    const timer = setTimeout(() => show(view, marksOf.get(model) ?? []));
    return {
      destroy() {
        clearTimeout(timer);
        views.delete(view);
      },
    };
  });
  return [shownMarks, messageOnHover, registration];
}

function show(view: EditorView, marks: Mark[]): void {
  if (JSON.stringify(marks) !== JSON.stringify(view.state.field(shownMarks))) {
    view.dispatch({ effects: setMarks.of(marks.filter((m) => m.to <= view.state.doc.length)) });
  }
}

function decorations(marks: Mark[]) {
  const ranges = marks.map(({ role, from, to }) =>
    Decoration.mark({ class: `shapelens-${role === "cause" ? role : "blocker"}` }).range(from, to),
  );
  return Decoration.set(ranges, true);
}

function message(mark: Mark): HTMLElement {
  return element("div", {}, element("b", {}, mark.title), " ", ...prose(mark.message));
}
