"""Turn the values that a PyTensor function stores into JAX's, and back."""

from __future__ import annotations

import hashlib
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
import numpy as np
import scipy.sparse
from pytensor.tensor.type import DenseTensorType

from shapelens.backend.pytensor.values import Sparse
from shapelens.compat import pytensor_stock as stock

_LARGEST_SKETCHED = 8
_shape = operator.attrgetter("shape")


def to_jax(value: Any) -> Any:
    if isinstance(value, np.random.Generator):
        # The key is a function of the state, which stays as it is unless the function updates it.
        digest = hashlib.blake2b(repr(value.bit_generator.state).encode(), digest_size=8).digest()
        return {stock.KEY: np.frombuffer(digest, np.uint32)}
    return Sparse.of(value) if isinstance(value, scipy.sparse.spmatrix) else value


def from_jax(value: Any, variable: Any) -> Any:
    if isinstance(value, dict):
        return np.random.default_rng(np.asarray(value[stock.KEY]))
    if isinstance(value, Sparse):
        entries = np.array(value.data), (np.array(value.rows), np.array(value.columns))
        return scipy.sparse.coo_matrix(entries, value.shape).asformat(variable.type.format)
    return value


def signature(values: Sequence[Any]) -> Hashable:
    return tuple((getattr(x, "shape", None), getattr(x, "nnz", None)) for x in values)


def signature_for(variables: Sequence[Any]) -> Callable[[Sequence[Any]], Hashable]:
    """`signature`, or what does its job faster for the values of these variables."""
    return _shapes if all(isinstance(v.type, DenseTensorType) for v in variables) else signature


def _shapes(values: Sequence[Any]) -> Hashable:
    try:
        return tuple(map(_shape, values))
    except AttributeError:  # a function that trusts its input passes Python's numbers on
        return signature(values)


def sketch(value: Any) -> Any:
    """What analysis needs of a value: its shape, and the value itself only if it is tiny."""
    if not hasattr(value, "shape"):
        return None
    if isinstance(value, np.ndarray | np.generic) and value.size <= _LARGEST_SKETCHED:
        return np.array(value)
    if isinstance(value, jax.Array) and not isinstance(value, jax.core.Tracer):
        return sketch(np.asarray(value)) if value.size <= _LARGEST_SKETCHED else blank(value)
    return blank(value)


def blank(value: Any) -> np.ndarray:
    return np.broadcast_to(np.zeros((), value.dtype), value.shape)
