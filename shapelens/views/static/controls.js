// The buttons below a ShapeLens panel. All text goes in as text nodes, never as markup.

const PATIENCE_MS = 3000;
const NO_ANSWER =
  "The kernel has not answered. If it is busy, the click takes effect when it is free. " +
  "If it has restarted, run the cell again.";
const KERNEL_GONE = "Nothing was run: the kernel that drew this panel is gone. Run the cell again.";
const CANNOT_REDRAW = "The cell ran again, but this page could not redraw its output:";

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** The text in the enclosing cell's editor, or null outside JupyterLab and Notebook 7. */
function editorSource(el) {
  const content = el.closest(".jp-Cell")?.querySelector(".cm-content");
  // The DOM holds only the lines in view. CodeMirror's link to its state has had two names.
  const view = content?.cmTile?.root?.view ?? content?.cmView?.rootView?.view;
  return view?.state.doc.toString() ?? null;
}

function render({ model, el }) {
  const buttons = element("div", { className: "sl-buttons" });
  const device = element("select", {
    onchange() {
      model.set("device", device.value);
      model.save_changes();
    },
  });
  const bar = element("fieldset", {}, buttons, element("label", {}, "on device ", device));
  const effect = element("div", { className: "sl-effect" }, model.get("effect"));
  const status = element("div", { className: "sl-status", role: "status" });
  let patience;
  let clickedHere = false;

  function say(kind, ...content) {
    clearTimeout(patience);
    status.dataset.kind = kind;
    status.replaceChildren(...content);
  }

  function click(choice) {
    say("");
    clickedHere = true;
    patience = setTimeout(() => say("problem", NO_ANSWER), PATIENCE_MS);
    try {
      model.send({ fixes: choice.fixes, device: device.value, source: editorSource(el) });
    } catch {
      say("problem", KERNEL_GONE);
    }
  }

  function showChoices() {
    const button = (choice, index) =>
      element(
        "button",
        {
          className: index === 0 && model.get("urgent") ? "sl-primary" : "",
          title: `${choice.cost}. ${model.get("effect")}`,
          onclick: () => click(choice),
        },
        choice.label,
      );
    buttons.replaceChildren(...model.get("choices").map(button));
  }

  function showProgress() {
    const progress = model.get("progress");
    bar.disabled = Boolean(progress);
    say("progress", ...(progress ? [element("progress", {}), progress] : []));
  }

  function showOutcome({ problem }) {
    if (problem) {
      say("problem", problem);
    } else if (clickedHere && model.get("transcript")) {
      // A rerun replaces this view, unless the page was reloaded since the cell ran.
      say("", CANNOT_REDRAW, element("pre", {}, model.get("transcript")));
    }
    clickedHere = false;
  }

  /** Where edits cannot be seen, say which code a click runs. */
  function discloseSource() {
    if (model.get("source") && editorSource(el) === null) {
      const summary = element("summary", {}, "It runs the code as it was, without later edits.");
      effect.append(element("details", {}, summary, element("pre", {}, model.get("source"))));
    }
  }

  device.append(...model.get("devices").map((name) => new Option(name, name)));
  device.value = model.get("device");
  showChoices();
  showProgress();
  model.on("change:choices change:urgent", showChoices);
  model.on("change:progress", showProgress);
  model.on("msg:custom", showOutcome);
  const root = element("div", { className: "shapelens-controls" }, bar, effect, status);
  // A view is rendered before it has a place in the page, and so before it has a cell.
  const placed = new ResizeObserver(() => {
    if (root.isConnected) {
      placed.disconnect();
      discloseSource();
    }
  });
  placed.observe(root);
  el.append(root);

  return () => {
    placed.disconnect();
    clearTimeout(patience);
  };
}

export default { render };
