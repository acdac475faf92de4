"""The environment for a stranger's code: what Python and JAX need, and nothing else."""

from __future__ import annotations

import os
import site
from pathlib import Path

_KEPT = (
    "CONDA_PREFIX",
    "CUDA_VISIBLE_DEVICES",
    "JAX_PLATFORMS",
    "LANG",
    "LC_ALL",
    "LD_LIBRARY_PATH",
    "PATH",
    "SYSTEMROOT",
    "XLA_FLAGS",
)
_HOMES = ("HOME", "USERPROFILE", "LOCALAPPDATA", "TMPDIR", "TEMP", "TMP")


def for_stranger(scratch: Path) -> dict[str, str]:
    (home := scratch / "home").mkdir()
    imports = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    return {
        **{name: os.environ[name] for name in _KEPT if name in os.environ},
        **dict.fromkeys(_HOMES, str(home)),
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, imports)),
        "PYTHONUSERBASE": site.getuserbase(),  # it would move with HOME
        "PYTHONUTF8": "1",
        # With an empty cache, compiling PyTensor's C code takes longer than all the rest.
        "PYTENSOR_FLAGS": "cxx=",
        "MPLBACKEND": "agg",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }
