"""The inputs of one PyTensor function: reading them for a call, and writing its updates back."""

from __future__ import annotations

import operator
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import Any
from weakref import WeakSet

import jax
import numpy as np
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.tensor.type import DenseTensorType

from shapelens.backend.executable import Executable
from shapelens.backend.pytensor.residency import Doubt, Resident, donation
from shapelens.compat import pytensor_storage as storage
from shapelens.compat.pytensor_holders import Census

_content = operator.itemgetter(0)


class State:
    """`updated` are the inputs that the function's last results are written to.

    With `is_trusted`, the user has promised that no array is changed in place unseen.
    """

    def __init__(
        self,
        variables: Sequence[Any],
        cells: Sequence[storage.Cell],
        updated: Sequence[int],
        device: Any,
        is_trusted: bool,
    ) -> None:
        self._variables, self._cells = variables, cells
        self._updates = list(enumerate(updated, -len(updated)))  # a result's place, and an input's
        self._device, self._is_trusted = device, is_trusted
        self._residents: dict[int, Resident] = {}
        self._thread: int | None = None
        self._donors: WeakSet[Executable] = WeakSet()

    def read_from_host(self) -> list[Any]:
        for resident in self._residents.values():
            resident.fetch()
        return list(map(_content, self._cells))

    def read(self) -> list[Any]:
        """The value of each input, on the device where that is safe."""
        if self._thread != threading.get_ident():
            self._settle_in()
        values, census = list(map(_content, self._cells)), None
        for place, resident in self._residents.items():
            copy = resident.copies.get(self._device)
            if (
                copy is None
                or values[place] is not resident.source
                or (resident.doubt and not self._is_trusted)
                or sys.getrefcount(resident.cell) != resident.references
            ):
                values[place] = copy = None  # or this would count as having borrowed it
                census = census or Census()
                copy = resident.refresh(self._device, self._is_trusted, census)
            values[place] = copy
        return values

    def write(self, results: Sequence[Any], to_host: bool = False) -> None:
        for number, place in self._updates:
            result = results[number]
            if place in self._residents and not to_host:
                self._residents[place].update(result, self._device)
            else:  # it must suit every backend, and the default one writes into it
                self._cells[place][0] = (
                    np.array(result) if isinstance(result, jax.Array) else result
                )

    def run(self, executable: Executable, values: list[Any]) -> list[Any]:
        """Call an executable that takes `values` as they are, and apply its updates."""
        if not self._updates:
            return executable.direct(values)
        if places := executable.donatable:
            with donation:
                if all(self._owns(place, values[place]) for place in places):
                    return self._run_donating(executable, values)
        results = executable.direct(values)
        self.write(results)
        return results

    def doubts(self) -> Iterator[tuple[Any, Doubt]]:
        """The variables that are uploaded on every call, and why."""
        for place, resident in self._residents.items():
            if resident.doubt and not self._is_trusted:
                yield self._variables[place], resident.doubt

    def _owns(self, place: int, value: Any) -> bool:
        resident = self._residents.get(place)
        return (
            resident is not None
            and resident.copies.get(self._device) is value
            and len(resident.threads) == 1
        )

    def _run_donating(self, executable: Executable, values: list[Any]) -> list[Any]:
        if executable not in self._donors:  # JAX's first call runs Python, which can be interrupted
            for place in executable.donatable:
                self._residents[place].fetch()
        box: list[list[Any]] = []
        try:
            executable.direct.donating(executable.donatable)(values, box)
            self.write(box[0])
        except BaseException:
            if box:  # the old values are gone, so an interrupt must not lose the new ones
                self.write(box[0])
            else:
                for place in executable.donatable:
                    self._residents[place].forget_deleted()
            raise
        self._donors.add(executable)
        return box[0]

    def _settle_in(self) -> None:
        if self._thread is None:
            pairs = enumerate(zip(self._variables, self._cells, strict=True))
            shared = {place: pair[0].container for place, pair in pairs if _can_reside(*pair)}
            ids = [id(cell) for cell in self._cells]
            self._residents = {
                place: Resident.of(container)
                for place, container in shared.items()
                if ids.count(ids[place]) == 1
            }
        for resident in self._residents.values():
            resident.note_thread()
        self._thread = threading.get_ident()


def _can_reside(variable: Any, cell: storage.Cell) -> bool:
    """Integer scalars stay on the host, where guards and frozen sizes read them."""
    return (
        isinstance(variable, SharedVariable)
        and isinstance(variable.type, DenseTensorType)
        and (variable.ndim > 0 or np.dtype(variable.dtype).kind not in "biu")
        and storage.can_watch(variable.container)
        and storage.cell_of(variable.container) is cell
    )
