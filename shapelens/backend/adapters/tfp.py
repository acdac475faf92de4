"""TensorFlow Probability's JAX substrate."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp

from shapelens.backend.masked.length import is_padded, is_symbolic
from shapelens.backend.masked.session import Session
from shapelens.backend.masked.tracing.patching import Hook
from shapelens.compat.jax_tracers import Tracer

_SUBSTRATE = "tensorflow_probability.substrates.jax"


def hooks() -> list[Hook]:
    if _SUBSTRATE not in sys.modules:
        return []
    prefer_static = importlib.import_module(f"{_SUBSTRATE}.internal.prefer_static")
    return [Hook(prefer_static.tf, "range", _range), Hook(prefer_static, "shape", _shape)]


def _range(
    session: Session,
    stock: Callable[..., Any],
    start: Any,
    limit: Any = None,
    delta: Any = 1,
    dtype: Any = None,
    name: str = "range",
) -> Any:
    """Stock `tf.range` converts its bounds to NumPy."""
    if not any(isinstance(bound, Tracer) or is_symbolic(bound) for bound in (start, limit, delta)):
        return stock(start, limit, delta, dtype, name)
    return jnp.arange(start, limit, delta, dtype)


def _shape(
    session: Session, stock: Callable[..., Any], input: Any, *args: Any, **options: Any
) -> Any:
    """Stock `prefer_static.shape` converts each length to an `int`."""
    shape = input.shape if isinstance(input, Tracer) else ()
    return shape if is_padded(shape) else stock(input, *args, **options)
