"""What a fixed PyTensor `Function` calls."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax

from shapelens.backend import devices
from shapelens.backend.direct.call import GuardFailed
from shapelens.backend.pytensor.state import State, is_random
from shapelens.compat.jax_calls import is_untransformed
from shapelens.compat.pytensor_storage import updated_inputs
from shapelens.frontends.pytensor_subject import FunctionSubject


def thunk_for(subject: FunctionSubject, maker: Any, inputs: Any, outputs: Any) -> Callable[[], Any]:
    """It applies the function's updates itself, and only if the whole call has succeeded.

    A closure, since each attribute and call on this path shows in the time of a small function.
    """
    fgraph, options, config = subject.program.fgraph, subject.options, jax.config
    updated = updated_inputs(maker) if maker else []
    device = devices.resolve(options.device)
    state = subject.state = State(fgraph.inputs, inputs, updated, device, options.resident)
    returned = fgraph.outputs[: len(outputs) - len(updated)]
    # Only the subject turns generators into keys and back, unless they stay on the device.
    is_direct = state.keeps_generators and not any(map(is_random, returned))

    def thunk() -> list[Any]:
        if not (subject.may_upload and is_untransformed()):
            results = list(subject(*state.read_from_host()))
            state.write(results, to_host=True)
            return results
        if not config.jax_enable_x64:
            with jax.enable_x64(True):
                return thunk()
        values = state.read()
        executable = subject.ready(values) if is_direct else None
        while executable is not None and executable.is_plain:
            try:
                return state.run(executable, values) if updated else executable.direct.run(values)
            except GuardFailed as failed:
                has_overhung = failed.failure.category == "assumption"
                exact = subject.ready(values, has_overhung=True) if has_overhung else None
                executable = None if exact is executable else exact
        results = list(subject(*state.with_generators(values)))
        state.write(results)
        return results

    vars(thunk).update(
        subject=subject, inputs=inputs, outputs=outputs, lazy=False, need_update_inputs=False
    )
    return thunk
