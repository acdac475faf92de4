"""What a fixed PyTensor `Function` calls."""

from __future__ import annotations

from typing import Any

import jax

from shapelens.backend import devices
from shapelens.backend.direct.call import GuardFailed
from shapelens.backend.pytensor.state import State, is_random
from shapelens.compat.jax_calls import is_transformed
from shapelens.compat.pytensor_storage import updated_inputs
from shapelens.frontends.pytensor_subject import FunctionSubject


class Thunk:
    """It applies the function's updates itself, and only if the whole call has succeeded."""

    lazy = False
    need_update_inputs = False

    def __init__(self, subject: FunctionSubject, maker: Any, inputs: Any, outputs: Any) -> None:
        self.subject, self.inputs, self.outputs = subject, inputs, outputs
        variables, options = subject.program.fgraph.inputs, subject.options
        updated = updated_inputs(maker) if maker else []
        device = devices.resolve(options.device)
        self._state = subject.state = State(variables, inputs, updated, device, options.resident)
        returned = subject.program.fgraph.outputs[: len(outputs) - len(updated)]
        # Only the subject turns generators into keys and back, unless they stay on the device.
        self._is_direct = self._state.keeps_generators and not any(map(is_random, returned))

    def __call__(self) -> list[Any]:
        subject, state = self.subject, self._state
        if not subject.may_upload or is_transformed():
            results = list(subject(*state.read_from_host()))
            state.write(results, to_host=True)
            return results
        if not jax.config.jax_enable_x64:
            with jax.enable_x64(True):
                return self()
        values = state.read()
        executable = subject.ready(values) if self._is_direct else None
        while executable is not None and executable.is_plain:
            try:
                return state.run(executable, values)
            except GuardFailed as failed:
                has_overhung = failed.failure.category == "assumption"
                exact = subject.ready(values, has_overhung=True) if has_overhung else None
                executable = None if exact is executable else exact
        results = list(subject(*state.with_generators(values)))
        state.write(results)
        return results
