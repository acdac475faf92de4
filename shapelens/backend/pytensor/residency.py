"""One shared array, kept on the device for as long as a change to it can be ruled out.

The array can change in three ways: through its container, which is watched; through a reference
that someone has borrowed; or through a function on another backend, which updates it in place.
"""

from __future__ import annotations

import sys
import threading
from enum import Enum
from typing import Any

import jax
import numpy as np

from shapelens.backend import devices
from shapelens.compat import jax_buffers
from shapelens.compat import pytensor_storage as storage
from shapelens.compat.pytensor_holders import Census, has_other_owner
from shapelens.compat.pytensor_storage import Access

# A smaller array may well be replaced before every call, and `jit` takes it faster than an upload.
_UPLOADED_AT_ONCE_BYTES = 2**22
# Held while a call consumes the memory of shared arrays.
donation = threading.RLock()


class Doubt(Enum):
    """Why a change cannot be ruled out."""

    BORROWED = "its array is borrowed, and so can be changed in place"
    UPDATED = "a function on another backend may update it in place"


class Resident:
    """All fixed functions share one for each variable. `copies` are of `source`, by device."""

    def __init__(self, container: Any) -> None:
        self.cell = storage.cell_of(container)
        self.source: Any = None
        self.copies: dict[Any, jax.Array] = {}
        self.doubt: Doubt | None = None
        self.references = 0  # to the cell, when its functions were last looked for
        self.threads: set[int] = set()
        self._has_host_readers = self._has_host_writers = True
        self._idle: list[Any] | None = None  # harmless references to the array, once looked for
        self._was_passed = False  # as a NumPy array, and has not changed since
        storage.watch(container, self)

    @classmethod
    def of(cls, container: Any) -> Resident:
        with donation:
            return storage.watcher_of(container) or cls(container)

    def before(self, access: Access) -> None:
        self.note_thread()
        if access is not Access.REPLACE:
            self.fetch()
        if access is not Access.COPY:
            self.source, self.copies, self._was_passed = None, {}, False
        if access is Access.REPLACE:
            self._idle = []
        if access is Access.LINK:
            self.references = 0

    def note_thread(self) -> None:
        if threading.get_ident() not in self.threads:
            with donation:
                self.threads.add(threading.get_ident())

    def fetch(self) -> None:
        """Bring a value that is only on the device back into the cell."""
        value = self.cell[0]
        if isinstance(value, jax.Array):
            self.cell[0] = np.array(value)
            self.source = self.cell[0] if self.source is value else None

    def refresh(self, device: Any, is_trusted: bool, census: Census) -> Any:
        """What to give a compiled function, when no copy is known to be good for it."""
        if sys.getrefcount(self.cell) != self.references:
            self._find_functions(census)
        if self.source is self.cell[0] and device not in self.copies:
            self.fetch()
        if isinstance(self.cell[0], jax.Array):  # its own copy, or one from stock JAX mode
            return devices.moved([self.cell[0]], device)[0]
        if not isinstance(self.cell[0], np.ndarray):
            return self.cell[0]
        if self.source is not self.cell[0] or self.doubt:
            self._start_over(census)
        if self.doubt and not is_trusted:
            return self.cell[0]
        if self.cell[0].nbytes < _UPLOADED_AT_ONCE_BYTES and not self._was_passed:
            self._was_passed = True
            return self.cell[0]
        if device not in self.copies:
            self.copies[device] = jax_buffers.upload(self.cell[0], device)
        self.source = self.cell[0]
        return self.copies[device]

    def update(self, result: jax.Array, device: Any) -> None:
        self.copies, self.doubt, self._idle = {device: result}, None, []
        self.source = self.cell[0] = np.array(result) if self._has_host_readers else result
        if self._has_host_writers:
            self.doubt = Doubt.UPDATED

    def forget_deleted(self) -> None:
        """After a call that may have consumed a copy, and has given nothing in its place."""
        self.copies = {key: copy for key, copy in self.copies.items() if not copy.is_deleted()}

    def _start_over(self, census: Census) -> None:
        self.source, self.copies = None, {}
        jax_buffers.release_arguments()
        if self._has_host_writers:
            self.doubt = Doubt.UPDATED
            return
        if self._idle is None and has_other_owner(self.cell, []):
            self._idle = census.idle_references(self.cell)
        self.doubt = Doubt.BORROWED if has_other_owner(self.cell, self._idle or []) else None

    def _find_functions(self, census: Census) -> None:
        holders = census.holders_of(self.cell)
        is_blind = not census.is_complete or not all(
            storage.can_watch(holder.container) for holder in holders
        )
        for holder in holders:
            if storage.can_watch(holder.container):
                storage.watch(holder.container, self, calls=holder.may_write_in_place)
        self._has_host_readers = is_blind or any(holder.needs_numpy for holder in holders)
        self._has_host_writers = is_blind or any(holder.may_write_in_place for holder in holders)
        if self._has_host_writers and not self.doubt:
            self.source = None
        self._idle, self.references = None, sys.getrefcount(self.cell)
