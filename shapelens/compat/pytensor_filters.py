"""A quick way past `TensorType.filter`, which takes longer than a small compiled function."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from pytensor.tensor.type import TensorType


def quicken(containers: Iterable[Any]) -> None:
    """Given the containers of a function's own arguments."""
    for container in containers:
        if type(container.type) is TensorType:
            container.type = QuickType(container.type)


class QuickType:
    """Accepts at once what the real type would accept unchanged, and leaves the rest to it."""

    def __init__(self, real: TensorType) -> None:
        self._real, self._dtype = real, np.dtype(real.dtype)
        self._ndim, self._is_open = real.ndim, not any(size is not None for size in real.shape)
        self._integers = range(0)
        if real.ndim == 0 and self._dtype.kind in "iu":
            self._integers = range(np.iinfo(self._dtype).min, np.iinfo(self._dtype).max + 1)

    def filter(self, data: Any, strict: bool = False, allow_downcast: bool | None = None) -> Any:
        if type(data) is np.ndarray:
            fits = data.ndim == self._ndim if self._is_open else data.shape == self._real.shape
            if fits and data.dtype is self._dtype and data.flags.aligned:
                return data
        elif type(data) is int and data in self._integers and not strict:
            return np.asarray(data, self._dtype)
        return self._real.filter(data, strict=strict, allow_downcast=allow_downcast)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return TensorType, (self._real.dtype, self._real.shape)
