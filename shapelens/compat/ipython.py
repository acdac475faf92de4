"""What IPython knows about the cells it has run."""

from __future__ import annotations

import sys


def cell_number(file: str) -> int | None:
    """The execution count of the cell that was compiled under the name `file`."""
    module = sys.modules.get("IPython")
    shell = module.get_ipython() if module else None
    return shell.compile._filename_map.get(file) if shell else None
