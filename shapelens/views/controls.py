"""The widget below a panel. It holds only what is shown; `notebook.panel` acts on its clicks."""

from __future__ import annotations

from importlib.resources import files

import anywidget
import traitlets

_STATIC = files("shapelens.views") / "static"


class Controls(anywidget.AnyWidget):
    """Sends `{fixes, device, source}` on a click, and is sent `{problem}` when it is done."""

    _esm = (_STATIC / "controls.js").read_text(encoding="utf-8")
    _css = (_STATIC / "controls.css").read_text(encoding="utf-8")

    choices = traitlets.List(traitlets.Dict(), help="Each has fixes, label, cost").tag(sync=True)
    urgent = traitlets.Bool(help="Whether the first choice stands out").tag(sync=True)
    devices = traitlets.List(traitlets.Unicode()).tag(sync=True)
    device = traitlets.Unicode().tag(sync=True)
    effect = traitlets.Unicode(help="What a click does").tag(sync=True)
    source = traitlets.Unicode(help="The code that a click reruns").tag(sync=True)
    progress = traitlets.Unicode(help="Empty unless a rerun is under way").tag(sync=True)
    transcript = traitlets.Unicode(help="The last rerun's outcome, as text").tag(sync=True)

    def __repr__(self) -> str:
        return "The buttons of this panel need a running kernel."
