"""Who else holds a shared variable's cell, or the array in it."""

from __future__ import annotations

import gc
import sys
import traceback
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from pytensor.compile import Function
from pytensor.link.jax.linker import JAXLinker
from pytensor.link.utils import fgraph_to_python

from shapelens.compat.pytensor_storage import Access, Cell, cell_of, updated_inputs

_FROZEN_BY_PYTHON_ITSELF = 1000  # Python 3.12 starts with a few hundred
_DEEPEST_PACKING = 6


class Holder(NamedTuple):
    """A function that holds a cell."""

    container: Any
    needs_numpy: bool  # in the cell at all times, since it may be called unannounced
    on_call: Access | None


class Census:
    """The functions that are alive. PyTensor keeps no list, so the collector is asked, once."""

    _has_collected = False

    def holders_of(self, cell: Cell) -> list[Holder]:
        return [self._holder(*use) for use in self._uses.get(id(cell), [])]

    @property
    def is_complete(self) -> bool:
        """After `gc.freeze()` the collector no longer knows of what existed until then."""
        return gc.get_freeze_count() < _FROZEN_BY_PYTHON_ITSELF

    def idle_references(self, cell: Cell) -> list[Any]:
        """The objects that refer to the array in `cell`, but through which nothing will write."""
        idle = [holder for holder in self._idle if _count(holder, cell)]
        if not self._has_collected and has_other_owner(cell, idle):
            self._has_collected = True
            gc.collect()  # older tracebacks are cycles, which only this frees
        return idle

    @cached_property
    def _idle(self) -> list[Any]:
        # The code that Numba and JAX modes generate has each shared value among its globals.
        generated = [
            found
            for found in gc.get_referrers(fgraph_to_python)
            if type(found) is dict and found.get("__name__") == fgraph_to_python.__module__
        ]
        return [*generated, *_left_by_failed_call()]

    @cached_property
    def _functions(self) -> list[Function]:
        referrers = gc.get_referrers(*_with_subclasses(Function))
        return [f for f in referrers if issubclass(type(f), Function) and hasattr(f, "maker")]

    @cached_property
    def _uses(self) -> dict[int, list[tuple[Function, int]]]:
        """By the id of a cell, each function that has it as an input, and that input's place."""
        found: dict[int, list[tuple[Function, int]]] = {}
        for function in self._functions:
            for place, container in enumerate(function.input_storage):
                found.setdefault(id(cell_of(container)), []).append((function, place))
        return found

    def _holder(self, function: Function, place: int) -> Holder:
        maker, container = function.maker, function.input_storage[place]
        if isinstance(maker.linker, JAXLinker):
            return Holder(container, False, None)
        # A borrowed output can be a view of any input.
        lends = any(output.borrow for output in maker.outputs[: _returned(maker)])
        if maker.inputs[place].update is not None or maker.inputs[place].mutable or lends:
            return Holder(container, True, Access.UPDATE)
        if not function.trust_input and id(function) in self._cached_by_eval:
            return Holder(container, False, Access.COPY)
        return Holder(container, True, None)

    @cached_property
    def _cached_by_eval(self) -> set[int]:
        """`Variable.eval` keeps its functions for good, in a dict, by their inputs and options."""
        # Each object that is looked for slows the search, and few functions have shared inputs.
        sharing = [f for f in self._functions if any(spec.shared for spec in f.maker.inputs)]
        caches = [found for found in gc.get_referrers(*sharing) if type(found) is dict]
        return {
            id(function)
            for cache in caches
            for key, function in list(cache.items())
            if type(key) is tuple and tuple(map(type, key)) == (tuple, tuple)
        }


def _with_subclasses(base: Any) -> Iterator[type]:
    yield base
    for subclass in base.__subclasses__():
        yield from _with_subclasses(subclass)


def _returned(maker: Any) -> int:
    return len(maker.fgraph.outputs) - len(updated_inputs(maker))


def _left_by_failed_call() -> list[Any]:
    """What a notebook's last traceback keeps from inside a call of a function."""
    frames: list[Any] = [
        frame for frame, _ in traceback.walk_tb(getattr(sys, "last_traceback", None))
    ]
    calls = [n for n, frame in enumerate(frames) if frame.f_code.co_qualname == "Function.__call__"]
    if not calls:
        return []
    seen = {id(value) for value in gc.get_referents(frames[calls[0]])}  # the caller's own
    layer: list[Any] = []
    for frame in frames[calls[0] + 1 :]:
        # JAX takes its own frames out of a traceback, but those that they called still know them.
        while frame is not None and frame is not frames[calls[0]] and frame not in layer:
            layer.append(frame)
            frame = frame.f_back
    found = list(layer)
    for _ in range(_DEEPEST_PACKING):
        new = {id(v): v for v in gc.get_referents(*layer) if _is_packing(v) and id(v) not in seen}
        seen.update(new)
        found += (layer := list(new.values()))
    return found


def _is_packing(value: Any) -> bool:
    """Whether JAX may have wrapped its arguments in this. A list of one may be another cell."""
    if type(value) is list:
        return len(value) > 1
    return type(value) in (tuple, dict) or "tree" in str(type(value).__module__)


def has_other_owner(cell: Cell, idle: list[Any]) -> bool:
    """Whether more than the cell and the `idle` can reach the memory of the cell's NumPy array."""
    expected = _references([object()]) + sum(_count(holder, cell) for holder in idle)
    return _references(cell) > expected or not _holds_its_memory_alone(cell[0])


def _holds_its_memory_alone(holder: Any) -> bool:
    """An unpickled array, or one from Numba, has a base that nothing else refers to."""
    while isinstance(holder, np.ndarray | memoryview):
        link = "base" if isinstance(holder, np.ndarray) else "obj"
        if getattr(holder, link) is None:
            return isinstance(holder, np.ndarray) and holder.flags.owndata
        if sys.getrefcount(getattr(holder, link)) > _references([object()]):
            return False
        holder = getattr(holder, link)
    return type(holder) in (bytes, bytearray) or type(holder).__name__ == "_MemInfo"


def _count(holder: Any, cell: Cell) -> int:
    return sum(held is cell[0] for held in gc.get_referents(holder))


def _references(cell: Cell) -> int:
    return sys.getrefcount(cell[0])
