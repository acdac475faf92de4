"""What JAX was checking when it raised an error, read from the frames and never from the text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from types import FrameType
from typing import Any

import jax

# These refuse a tracer with a plain `IndexError` or `TypeError`.
_STATIC_CHECKS = ("validate_slices", "canonicalize_shape")
# Words in the names of JAX's functions that check shapes, and of those that check other things.
_SHAPE_CHECK = re.compile(
    "shap|broadcast|matmul|dot|einsum|concatenate|stack|axis|axes|dim|size|transpose|squeeze|"
    "split|reduction|argminmax|solve|square|matrix|cholesky|det|inv|conv|scan|carry|scalar|cross"
)
_OTHER_CHECK = re.compile("dtype|arraylike|abstractify|unimplemented|convert_element")


def checks_shapes(frames: Sequence[FrameType]) -> bool:
    """`frames` are JAX's, from the one that raised outwards."""
    names = [frame.f_code.co_name for frame in frames[:2]]
    return any(map(_SHAPE_CHECK.search, names)) and not _OTHER_CHECK.search(names[0])


def refuses_tracer(frame: FrameType) -> bool:
    return frame.f_code.co_name in _STATIC_CHECKS and bool(tracers_in(frame))


def refuses_reverse_mode(frame: FrameType) -> bool:
    return frame.f_code.co_name == "_while_transpose_error"


def is_einsums(frame: FrameType) -> bool:
    """JAX leaves the shapes of an `einsum` to this package."""
    return str(frame.f_globals.get("__name__")).startswith("opt_einsum")


def tracers_in(frame: FrameType) -> list[Any]:
    """Those among the frame's variables, and in its shapes and slices."""
    parts = (part for value in frame.f_locals.values() for part in _parts(value))
    return [part for part in parts if isinstance(part, jax.core.Tracer)]


def _parts(value: Any) -> Sequence[Any]:
    if type(value).__name__ == "ParsedIndex" and isinstance(value.index, slice):
        return value.index.start, value.index.stop, value.index.step
    return value if isinstance(value, list | tuple) else [value]
