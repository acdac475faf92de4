"""Top-level `await` under `%%jaxshape`.

IPython calls a magic synchronously, inside the kernel's running event loop, so a magic cannot wait
for anything. For a cell that awaits, the magic returns a coroutine instead, and an input
transformer has IPython await the call.
"""

from __future__ import annotations

import ast
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

T = TypeVar("T")

_CALL = "get_ipython().run_cell_magic('jaxshape', "


def await_magic(shell: InteractiveShell, lines: list[str]) -> list[str]:
    """Put `await` before a transformed `%%jaxshape` cell whose code awaits."""
    if len(lines) != 1 or not lines[0].startswith(_CALL):
        return lines
    try:
        _, body = ast.literal_eval(f"({lines[0].removeprefix(_CALL)}")
        awaits = shell.should_run_async(body, transformed_cell=shell.transform_cell(body))
    except (SyntaxError, ValueError):
        return lines
    return [f"await {lines[0]}"] if awaits else lines


def run_now(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends, without an event loop."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value
    coroutine.close()
    raise RuntimeError("A cell that does not await was suspended.")
