from types import SimpleNamespace

import pytest
from IPython.utils.capture import capture_output

from tests.notebook.support import IMPORTS, fresh_shell


@pytest.fixture
def shell():
    with fresh_shell() as shell:
        shell.run_line_magic("load_ext", "shapelens")
        shell.run_cell(IMPORTS, store_history=True)
        yield shell
        shell.run_line_magic("unload_ext", "shapelens")


@pytest.fixture
def run(shell):
    """Run a cell, and return all that its user would see."""

    def run(source):
        with capture_output() as shown:
            result = shell.run_cell(source, store_history=True)
        return SimpleNamespace(
            error=result.error_before_exec or result.error_in_exec,
            value=result.result,
            printed=shown.stdout + shown.stderr,
            outputs=[output.data for output in shown.outputs],
            number=result.execution_count,
        )

    return run
