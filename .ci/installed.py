"""Check that an installed ShapeLens draws and fixes. Run it outside the checkout."""

import shutil
import subprocess
import sys

from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config

import shapelens

CELL = """%%jaxshape --fix dynamic_slice
import numpy as np, pytensor, pytensor.tensor as pt
table = pytensor.shared(np.arange(100), name="table")
first = pt.iscalar("first")
rows = pytensor.function([first], table[first : first + 3], mode="JAX")(60).tolist()
"""

assert shapelens.__file__.startswith(sys.prefix), shapelens.__file__
assert not shutil.which("dot")
assert not shutil.which("node")
shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
shell.run_line_magic("load_ext", "shapelens")
with capture_output() as shown:
    shell.run_cell(CELL).raise_error()
[report] = shapelens.last_reports()
assert shell.user_ns["rows"] == [60, 61, 62]
assert [(blocker.code, blocker.line) for blocker in report.blockers] == [("SL102", 5)]
assert any("image/svg+xml" in str(output.data) for output in shown.outputs)
assert subprocess.run(["shapelens", "doctor"], stdout=subprocess.DEVNULL).returncode == 0
print("The installed package draws and fixes.")
