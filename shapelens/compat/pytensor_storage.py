"""Where a shared variable keeps its value: a one-item list, the *cell*, in a `Container`.

Each function that uses the variable holds the same cell, in a container of its own.
"""

from __future__ import annotations

import copy
import sys
import weakref
from enum import Enum, auto
from typing import Any, Protocol

import jax
import numpy as np
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.link.basic import Container

Cell = list[Any]
_WATCHER = "_shapelens_watcher"


class Access(Enum):
    COPY = auto()  # `get_value()`
    BORROW = auto()  # the array itself is handed out
    REPLACE = auto()  # `set_value`, or an update that is not in place
    LINK = auto()  # the cell itself is handed out, as to a new function
    CALL = auto()  # of a function that may update the array in place


class Watcher(Protocol):
    def before(self, access: Access) -> None: ...


def cell_of(container: Any) -> Cell:
    return vars(container)["storage"]


def watcher_of(container: Any) -> Any:
    reference = vars(container).get(_WATCHER)
    return reference and reference()


def watch(container: Any, watcher: Watcher, calls: bool = False) -> None:
    """Tell `watcher`, while it lives, of each access. Only this one container is changed."""
    vars(container)[_WATCHER] = weakref.ref(watcher)
    container.__class__ = _WatchedCalls if calls else _Watched


def can_watch(container: Any) -> bool:
    return type(container) in (Container, _Watched, _WatchedCalls)


class _Watched(Container):
    """Whoever asks gets a NumPy array, and whoever copies or pickles it gets a plain container."""

    @property
    def storage(self) -> Cell:
        access, cell = _access_by(sys._getframe(1)), cell_of(self)
        if watcher := watcher_of(self):
            watcher.before(access)
        elif access is not Access.REPLACE and isinstance(cell[0], jax.Array):
            cell[0] = np.array(cell[0])
        return cell

    @storage.setter
    def storage(self, cell: Cell) -> None:
        plain = self._plain()
        self.__dict__, self.__class__ = vars(plain) | {"storage": cell}, Container

    def _plain(self) -> Container:
        plain = object.__new__(Container)
        vars(plain).update(vars(self), storage=self.storage)
        del vars(plain)[_WATCHER]
        return plain

    def __reduce_ex__(self, protocol: Any) -> Any:
        return object.__new__, (Container,), vars(self._plain())

    def __deepcopy__(self, memo: dict[int, Any]) -> Container:
        return copy.deepcopy(self._plain(), memo)


class _WatchedCalls(_Watched):
    """A function resets `provided` on all its containers as it starts, unless it trusts input."""

    @property
    def provided(self) -> int:
        return self.__dict__["provided"]

    @provided.setter
    def provided(self, count: int) -> None:
        self.__dict__["provided"] = count
        if watcher := watcher_of(self):
            watcher.before(Access.CALL)


def _access_by(frame: Any) -> Access:
    if frame.f_code.co_qualname in ("Container.__set__", "Function.__call__"):
        return Access.REPLACE
    if frame.f_code is not Container.__get__.__code__:
        return Access.LINK
    caller = frame.f_back
    is_get_value = caller is not None and caller.f_code is SharedVariable.get_value.__code__
    return Access.COPY if is_get_value and not caller.f_locals["borrow"] else Access.BORROW


def updated_inputs(maker: Any) -> list[int]:
    """The inputs to which a function's last outputs are written, in their order."""
    return [index for index, spec in enumerate(maker.inputs) if spec.update is not None]
