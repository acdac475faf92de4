"""The front end for PyTensor functions and graph variables."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import TYPE_CHECKING, Any

import pytensor
from pytensor.compile import Function
from pytensor.compile.mode import JAX, get_mode
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import explicit_graph_inputs
from pytensor.link.jax.linker import JAXLinker

from shapelens.capture import recording
from shapelens.capture.program import graph_of
from shapelens.capture.source import Location, assigned_name, is_user_frame, position_of, user_frame
from shapelens.compat import pytensor_compile as pipeline
from shapelens.frontends.pytensor_linker import LensLinker, lens_mode, listener, program_of
from shapelens.options import Options

if TYPE_CHECKING:
    from shapelens.frontends import Examined
    from shapelens.session import Session

_session: ContextVar[Session | None] = ContextVar("session", default=None)
_LONGEST_TITLE = 60


def _choose_mode(mode: Any, caller: FrameType) -> Any:
    session = _session.get()
    if session is None or not session.wants(_assigned(caller)):
        return mode
    linker = get_mode(mode).linker
    if isinstance(linker, LensLinker):
        return mode
    if isinstance(linker, JAXLinker):
        return lens_mode(session.options, pipeline.query_of(mode))
    return lens_mode(session.options) if mode is None and is_user_frame(caller) else mode


_hook = pipeline.mode_hook(_choose_mode)


@contextmanager
def watch(session: Session) -> Iterator[None]:
    def collect(subject: Any) -> None:
        frame = sys._getframe()
        if session.wants(name := _assigned(frame)):
            subject.name = name or subject.given_name or _expression(frame) or subject.name
            subject.is_reported = True
            session.subjects.append(subject)

    tokens = _session.set(session), listener.set(collect)
    try:
        recording.hold(session)
        with _hook.held():
            yield
    finally:
        recording.release(session)
        _session.reset(tokens[0])
        listener.reset(tokens[1])


def examine(
    target: Any, arguments: tuple[Any, ...] | None, name: str | None, options: Options
) -> Examined | None:
    token = listener.set(None)
    try:
        function = _relinked(target, options)
    finally:
        listener.reset(token)
    if function is None:
        return None
    subject = function.vm.subject
    subject.name = name or getattr(target, "name", None) or _bound_name(target) or subject.name
    if isinstance(target, Function):
        subject.take_over(getattr(target.vm, "subject", None), _is_as_written(target))
    subject.try_call(arguments)
    return subject, function if options.fixes and isinstance(target, Function) else None


def examine_failure(session: Session, error: BaseException) -> bool:
    """Add the stock JAX function, compiled in an earlier cell, that raised `error`."""
    trace = error.__traceback__
    while trace is not None and trace.tb_frame.f_code is not Function.__call__.__code__:
        trace = trace.tb_next
    if trace is None:
        return False
    function, arguments = (trace.tb_frame.f_locals[name] for name in ("self", "args"))
    if type(function.maker.linker) is not JAXLinker:
        return False
    name = next((key for key, value in session.namespace.items() if value is function), None)
    try:
        examined = examine(function, arguments, name, Options(device=session.options.device))
    except TypeError:  # the arguments themselves were at fault
        return False
    if examined is None or not examined[0].diagnosis().blockers:
        return False
    session.subjects.append(examined[0])
    return True


def _relinked(target: Any, options: Options) -> Function | None:
    if isinstance(target, Function):
        if isinstance(target.maker.linker, LensLinker):
            program = program_of(target.maker.fgraph)
            return pipeline.relink(program.fgraph, lens_mode(options, program.query), target.maker)
        asked = pipeline.query_of(target.maker.mode)
        is_jax = isinstance(target.maker.linker, JAXLinker)
        mode = lens_mode(options, asked if is_jax else JAX.provided_optimizer)
        return pipeline.relink(graph_of(target), mode, target.maker)
    outputs = target if isinstance(target, list | tuple) else [target]
    if not outputs or not all(isinstance(output, Variable) for output in outputs):
        return None
    inputs = sorted(explicit_graph_inputs(outputs), key=pipeline.creation_order)
    return pytensor.function(inputs, target, mode=lens_mode(options))


def _is_as_written(function: Function) -> bool:
    is_lens = isinstance(function.maker.linker, LensLinker)
    return is_lens or pipeline.graph_as_written(function) is not None


def _bound_name(target: Any) -> str | None:
    caller = user_frame(sys._getframe())
    names = {**caller.f_globals, **caller.f_locals} if caller else {}
    return next((key for key, value in names.items() if value is target and key[0] != "_"), None)


def _assigned(frame: FrameType) -> str | None:
    caller = user_frame(frame)
    return caller and assigned_name(caller)


def _expression(frame: FrameType) -> str | None:
    caller = user_frame(frame)
    text = Location.at(position_of(caller)).expression if caller else ""
    return text if len(text) <= _LONGEST_TITLE else f"{text[:_LONGEST_TITLE]}…"
