"""Replace attributes of other libraries for as long as somebody needs that."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

Replacement = tuple[Any, str, Any]  # owner, attribute name, new value


class Patch:
    """A set of replacements that is in place while it has at least one holder."""

    def __init__(self, replacements: Callable[[], Iterable[Replacement]]) -> None:
        self._replacements = replacements
        self._holders: set[Hashable] = set()
        self._originals: list[Replacement] = []
        self._lock = threading.RLock()

    @property
    def is_held(self) -> bool:
        return bool(self._holders)

    def hold(self, holder: Hashable) -> None:
        with self._lock:
            first = not self._holders
            self._holders.add(holder)
            for owner, name, value in list(self._replacements()) if first else ():
                self._originals.append((owner, name, inspect.getattr_static(owner, name)))
                setattr(owner, name, value)

    def release(self, holder: Hashable) -> None:
        with self._lock:
            self._holders.discard(holder)
            while self._originals and not self._holders:
                setattr(*self._originals[-1])
                self._originals.pop()

    @contextmanager
    def held(self) -> Iterator[None]:
        holder = object()
        try:
            self.hold(holder)
            yield
        finally:
            self.release(holder)
