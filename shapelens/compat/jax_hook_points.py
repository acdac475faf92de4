"""The functions inside JAX that the masked backend stands in front of while it traces."""

from __future__ import annotations

from types import FrameType
from typing import Any

import jax.numpy as jnp
from jax._src import api, core
from jax._src.lax import lax as lax_internal
from jax._src.lax.control_flow import conditionals, loops
from jax._src.numpy import indexing, lax_numpy, setops
from jax._src.ops import scatter


def _behind_boundary(function: Any) -> tuple[tuple[Any, str], ...]:
    """The cell from which JAX's public wrapper takes the real function, under whatever name."""
    while not function.__code__.co_filename.endswith("traceback_util.py"):
        function = function.__wrapped__
    cell = function.__closure__[function.__code__.co_freevars.index("fun")]
    return ((cell, "cell_contents"),)


# Every name under which JAX, or its users, look the function up at the time of a call.
HOOK_POINTS: dict[str, tuple[tuple[Any, str], ...]] = {
    "bind": ((core.Primitive, "bind"),),
    "truth": ((core.Tracer, "__bool__"),),
    "len": ((core.Tracer, "__len__"),),
    "dimension": ((core, "_canonicalize_dimension"),),
    "broadcast_shapes": ((lax_internal, "_try_broadcast_shapes"),),
    "broadcast_to": ((lax_internal, "broadcast_to"),),
    "read": ((indexing, "rewriting_take"),),
    "write": ((scatter, "_scatter_update"),),
    "arange": ((lax_numpy, "_arange"),),
    "split": ((lax_numpy, "_split"),),
    "pad": ((lax_numpy, "pad"), (jnp, "pad")),
    "repeat": ((lax_numpy, "repeat"), (jnp, "repeat")),
    "nonzero": ((lax_numpy, "nonzero"), (jnp, "nonzero")),
    "unique": ((setops, "unique"), (jnp, "unique")),
    "scan": _behind_boundary(loops.scan),
    "while_loop": _behind_boundary(loops.while_loop),
    "cond": _behind_boundary(conditionals.cond),
    "switch": _behind_boundary(conditionals.switch),
    "vmap": _behind_boundary(api.vmap),
}

# Functions of JAX that compare two lengths only to raise an error if they differ.
EQUALITY_CHECKS = {
    "jax._src.numpy.vectorize": ("_update_dim_sizes",),
}
_COMPARISON_HELPERS = ("definitely_equal", "<genexpr>", "<listcomp>")


def demands_equality(frame: FrameType | None) -> bool:
    """Whether the comparison under way in `frame` is one of `EQUALITY_CHECKS`."""
    while frame is not None and frame.f_code.co_name.startswith(_COMPARISON_HELPERS):
        frame = frame.f_back
    if frame is None:
        return False
    return frame.f_code.co_name in EQUALITY_CHECKS.get(frame.f_globals.get("__name__", ""), ())
