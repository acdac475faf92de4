"""The state of the widget below a panel. labextension/src/widget/model.ts declares the same."""

from __future__ import annotations

import traitlets

from shapelens.views.controls import Controls


class PanelWidget(Controls):
    """A click with `rewrite` is answered with the change for the extension to make and run."""

    edits = traitlets.List(traitlets.Dict(), help="Each has title, changes").tag(sync=True)
    can_rewrite = traitlets.Bool(help="Whether the magic's line was found").tag(sync=True)
