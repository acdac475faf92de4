"""The functions inside JAX that the masked backend stands in front of while it traces."""

from __future__ import annotations

from types import FrameType
from typing import Any

import jax.numpy as jnp
from jax._src import api, core
from jax._src.lax import lax as lax_internal
from jax._src.lax.control_flow import conditionals, loops, solves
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
    "iter": ((core.Tracer, "__iter__"),),
    "leftover": ((core, "divide_shape_sizes"),),
    "dimension": ((core, "_canonicalize_dimension"),),
    "size": ((core, "concrete_dim_or_error"),),
    "broadcast_shapes": ((lax_internal, "_try_broadcast_shapes"),),
    "broadcast_to": ((lax_internal, "broadcast_to"),),
    "read": ((indexing, "rewriting_take"),),
    "write": ((scatter, "_scatter_update"),),
    "arange": ((lax_numpy, "_arange"),),
    "split": ((lax_numpy, "_split"),),
    "diagonal": ((lax_numpy, "diagonal"), (jnp, "diagonal")),
    "pad": ((lax_numpy, "pad"), (jnp, "pad")),
    "repeat": ((lax_numpy, "repeat"), (jnp, "repeat")),
    "nonzero": ((lax_numpy, "nonzero"), (jnp, "nonzero")),
    "unique": ((setops, "unique"), (jnp, "unique")),
    "searchsorted": ((lax_numpy, "searchsorted"), (jnp, "searchsorted")),
    "compress": ((lax_numpy, "compress"), (jnp, "compress")),
    "scan": _behind_boundary(loops.scan),
    "while_loop": _behind_boundary(loops.while_loop),
    "cond": _behind_boundary(conditionals.cond),
    "switch": _behind_boundary(conditionals.switch),
    "linear_solve": _behind_boundary(solves.custom_linear_solve),
    "vmap": _behind_boundary(api.vmap),
}

# Functions of JAX that compare two lengths only to raise an error if they differ.
DEMAND_EQUALITY: dict[str, tuple[str, ...]] = {
    "jax._src.lax.linalg": ("_check_solve_shapes", "_lu_solve"),
    "jax._src.numpy.einsum": ("_einsum",),
    "jax._src.numpy.lax_numpy": ("bincount",),
    "jax._src.numpy.reductions": ("_average",),
    "jax._src.numpy.tensor_contractions": ("matmul",),
    "jax._src.numpy.vectorize": ("_update_dim_sizes",),
    "jax._src.scipy.stats.multivariate_normal": ("logpdf",),
}
# Functions of JAX whose result depends on `==` between lengths, so that a silent "no" is wrong.
DECIDE_BY_EQUALITY: dict[str, tuple[str, ...]] = {
    "jax._src.numpy.lax_numpy": ("array_equal", "cov"),
    "jax._src.scipy.stats.dirichlet": ("_logpdf",),
}
# Shape rules that refuse an empty operand even if nothing is looked up in it.
OVERCAUTIOUS: dict[str, tuple[str, ...]] = {
    "jax._src.lax.slicing": ("_gather_shape_rule", "_scatter_shape_rule"),
}
_COMPARISON_HELPERS = ("definitely_equal", "<genexpr>", "<listcomp>")


def is_listed(frame: FrameType | None, functions: dict[str, tuple[str, ...]]) -> bool:
    """Whether one of `functions` makes the comparison that is under way in `frame`."""
    while frame is not None and frame.f_code.co_name.startswith(_COMPARISON_HELPERS):
        frame = frame.f_back
    if frame is None:
        return False
    return frame.f_code.co_name in functions.get(frame.f_globals.get("__name__", ""), ())
