"""Tell a shape mistake from an unrelated error, by the code that raised it."""

from __future__ import annotations

import re
from types import FrameType

import jax
import jax.numpy as jnp
import numpy as np

from shapelens.analysis import kinds
from shapelens.analysis.kinds import Kind
from shapelens.capture.plain_jax import places
from shapelens.capture.plain_jax.places import Owner
from shapelens.compat import jax_probes

_NEEDS_VALUE = (
    jax.errors.ConcretizationTypeError,
    jax.errors.NonConcreteBooleanIndexError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
)
# Words in the names of JAX's functions that check shapes, and of those that check other things.
_SHAPE_CHECK = re.compile(
    "shap|broadcast|matmul|dot|einsum|concatenate|stack|axis|axes|dim|size|transpose|squeeze|"
    "split|reduction|argminmax|solve|square|matrix|cholesky|det|inv|conv|scan|carry|scalar|cross"
)
_OTHER_CHECK = re.compile("dtype|arraylike|abstractify|unimplemented|convert_element")
_STATIC_CHECKS = ("validate_slices", "canonicalize_shape")
_WIDE_TYPES = (jnp.int64, jnp.uint64, jnp.float64, jnp.complex128)
_FRAMES_READ = 2
_FRAMES_ASKING = 3


def needs_value(error: BaseException) -> bool:
    """Whether `error` is JAX refusing a tracer in the place of a concrete value."""
    if isinstance(error, _NEEDS_VALUE):
        return True
    frames = [entry.tb_frame for entry in places.entries(error.__traceback__)[:1]]
    return any(f.f_code.co_name in _STATIC_CHECKS and _tracers_in(f) for f in frames)


def mistake_in(error: BaseException) -> Kind | None:
    """The kind of shape mistake that the reference's `error` is; None if it is something else."""
    frames = [entry.tb_frame for entry in places.entries(error.__traceback__)]
    owned = [(places.owner_of(frame.f_code), frame) for frame in frames]
    raisers = [(owner, frame) for owner, frame in owned if owner is not Owner.PLUMBING]
    if not raisers or raisers[0][0] is not Owner.JAX:
        return None
    in_jax = [frame for owner, frame in raisers if owner is Owner.JAX]
    if needs_value(error):
        # Even the reference traces under `checkpoint`, and that is no mistake of the user's.
        asked = [v for frame in in_jax[:_FRAMES_ASKING] for v in _tracers_in(frame)]
        return kinds.RAGGED if any(map(jax_probes.batch_of, asked)) else None
    if isinstance(error, IndexError):
        return kinds.BAD_INDEX
    names = [frame.f_code.co_name for frame in in_jax[:_FRAMES_READ]]
    is_about_shapes = any(map(_SHAPE_CHECK.search, names)) and not _OTHER_CHECK.search(names[0])
    return kinds.MISMATCH if is_about_shapes and isinstance(error, TypeError | ValueError) else None


def asks_for_64_bits(error: BaseException) -> bool:
    """Whether a library raised `error` itself, over a 64-bit type that it was holding."""
    frames = [entry.tb_frame for entry in places.entries(error.__traceback__)[:1]]
    return isinstance(error, TypeError) and any(
        isinstance(value, type | np.dtype) and value in _WIDE_TYPES
        for frame in frames
        if places.owner_of(frame.f_code) is Owner.LIBRARY
        for value in frame.f_locals.values()
    )


def _tracers_in(frame: FrameType) -> list[object]:
    groups = (v if isinstance(v, list | tuple) else [v] for v in frame.f_locals.values())
    return [value for group in groups for value in group if isinstance(value, jax.core.Tracer)]
