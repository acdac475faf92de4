"""One compilation of a guarded function, and a bounded cache of them."""

from __future__ import annotations

import time
import warnings
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

import jax

from shapelens.analysis.findings import Check, Run
from shapelens.backend import devices
from shapelens.backend.guards import Failure, Refusal
from shapelens.backend.staging import Strategy, stage
from shapelens.budget import limits
from shapelens.errors import BlockedError, RecompileWarning

CACHE_SIZE = 64
COMPILATIONS_BEFORE_WARNING = 8


class GuardFailed(Exception):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


def is_traced(arguments: Any) -> bool:
    """Whether a call comes from an outer `jit`, `grad` or `vmap`."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(arguments))


class Executable:
    """`function`, staged for the shapes of `arguments`. Staging raises every refusal."""

    def __init__(
        self,
        function: Callable[..., Any],
        arguments: Sequence[Any],
        strategy: Strategy,
        device: Any = None,
    ) -> None:
        started = time.perf_counter()
        self.staged = stage(function, tuple(arguments), strategy)
        self._refuse_large_padding()
        self.compile_seconds = time.perf_counter() - started
        self.run_seconds = 0.0
        self.device_name = ""
        self._shapes = jax.eval_shape(lambda *values: values, *arguments)
        self._device = device
        placement = None if device is None else jax.sharding.SingleDeviceSharding(device)
        self._jitted = jax.jit(self.staged.run, out_shardings=placement)

    def __call__(self, *arguments: Any) -> Any:
        """The results at their true lengths. Raises `GuardFailed` rather than give wrong ones."""
        if self._device is not None:
            arguments = jax.device_put(arguments, self._device)
        if not self.device_name:
            started = time.perf_counter()
            self._refuse_large_padding(self._jitted.lower(*arguments).compile())
            self.compile_seconds += time.perf_counter() - started
        started = time.perf_counter()
        # Waiting also keeps JAX from reading a NumPy argument after its owner has changed it.
        outcome = jax.block_until_ready(self._jitted(*arguments))
        self.run_seconds = time.perf_counter() - started
        self.device_name = self.device_name or devices.name_of(outcome)
        if failure := self.staged.failure(outcome):
            raise GuardFailed(failure)
        return self.staged.trim(outcome)

    def _refuse_large_padding(self, compiled: Any = None) -> None:
        padded = [site for site in self.staged.sites if site.fix == "masked"]
        if not padded:
            return
        widest = max(padded, key=lambda site: site.bound)
        memory = compiled and compiled.memory_analysis()
        needed = memory.temp_size_in_bytes + memory.output_size_in_bytes if memory else widest.bound
        if needed > limits.padded_bytes:
            raise Refusal(
                f"Padding to a length of {widest.bound:,} takes {needed / 2**30:,.1f} GiB or more. "
                "State a smaller bound, or raise shapelens.limits.padded_bytes.",
                widest.where,
            )

    @cached_property
    def lowers_for_cuda(self) -> bool:
        try:
            jax.export.export(jax.jit(self._run_flat), platforms=["cuda"])(
                *jax.tree.leaves(self._shapes)
            )
        except Exception:
            return False
        return True

    def _run_flat(self, *leaves: Any) -> list[Any]:
        # Exporting flat lists needs no serialisation rules for the user's containers.
        arguments = jax.tree.unflatten(jax.tree.structure(self._shapes), leaves)
        return jax.tree.leaves(self.staged.run(*arguments))

    def inline(self, arguments: Sequence[Any], describe: Callable[[Failure], str]) -> Any:
        """Run under an outer transformation, where no caller reads the guards.

        A guard that fails raises through a host callback; a call that passes never leaves the
        device. The strategy must be exact, since nothing can compile again from there.
        """
        if self.staged.has_padded_outputs:
            raise BlockedError(
                "A result of this function has a run-time length, so it cannot run under "
                "jax.jit, grad or vmap. Reduce that result to a fixed shape first."
            )
        outcome = self._jitted(*arguments)
        if outcome.status is not None:
            from shapelens.backend.escape import raise_on_failure

            return raise_on_failure(self.staged, outcome, describe)
        return outcome.outputs


class ExecutableCache:
    """The executables of one function. The least recently used is dropped first."""

    def __init__(self, advice: Callable[[], str]) -> None:
        self._advice = advice
        self._entries: OrderedDict[Hashable, Executable] = OrderedDict()
        self._compilations = 0
        self._dropped_seconds = 0.0
        self.latest: Executable | None = None

    def get(self, key: Hashable) -> Executable | None:
        executable = self._entries.get(key)
        if executable is not None:
            self._entries.move_to_end(key)
            self.latest = executable
        return executable

    def add(self, key: Hashable, executable: Executable) -> Executable:
        self._entries[key] = self.latest = executable
        if len(self._entries) > CACHE_SIZE:
            self._dropped_seconds += self._entries.popitem(last=False)[1].compile_seconds
        self._compilations += 1
        if self._compilations == COMPILATIONS_BEFORE_WARNING:
            message = f"A function has compiled {self._compilations} times. {self._advice()}"
            warnings.warn(message, RecompileWarning, stacklevel=2)
        return executable

    def summary(self, fixes: tuple[str, ...], check: Check) -> Run | None:
        """What the calls so far have cost, or None if none has run."""
        # One that ran only under an outer transformation has no device or time of its own.
        latest = next((e for e in reversed(self._entries.values()) if e.device_name), None)
        if latest is None:
            return None
        on_gpu = latest.device_name.startswith("gpu")
        seconds = sum(entry.compile_seconds for entry in self._entries.values())
        return Run(
            fixes=fixes,
            device=latest.device_name,
            compilations=self._compilations,
            compile_seconds=self._dropped_seconds + seconds,
            run_seconds=latest.run_seconds,
            check=check,
            lowers_for_cuda=None if on_gpu else latest.lowers_for_cuda,
        )
