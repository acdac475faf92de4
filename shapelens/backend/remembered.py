"""Keep a function's last result for as long as its arguments are provably the same."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

_MOST_COMPARED_BYTES = 4096


class Remembered:
    """`function` takes the arguments at `places`, out of all those that this is called with.

    JAX arrays never change, so identity tells. Small NumPy arrays are compared by value.
    """

    def __init__(self, function: Callable[..., Any], places: Sequence[int]) -> None:
        self._function, self._places = function, places
        self._last: tuple[list[tuple[int, Any, Any]], Any] | None = None

    def __call__(self, arguments: Sequence[Any]) -> Any:
        if last := self._last:
            for place, reference, contents in last[0]:
                value = arguments[place]
                if reference is not None:
                    if reference() is not value:
                        break
                elif _contents(value) != contents:
                    break
            else:
                return last[1]
        self._last = last = None
        result = self._function(*[arguments[place] for place in self._places])
        self._last = [_mark(place, arguments[place]) for place in self._places], result
        return result


def _mark(place: int, value: Any) -> tuple[int, Any, Any]:
    if isinstance(value, jax.Array):
        return place, weakref.ref(value), None
    return place, None, _contents(value)


def _contents(value: Any) -> Any:
    if type(value) is np.ndarray and value.nbytes <= _MOST_COMPARED_BYTES:
        return value.shape, value.tobytes()
    return object()  # which nothing else equals
