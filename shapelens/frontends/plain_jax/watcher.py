"""Listen to JAX for a session: take note of the user's functions, and step in when one fails."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Hashable
from itertools import dropwhile
from types import FrameType
from typing import TYPE_CHECKING, Any

import jax

from shapelens.capture.plain_jax import loops, places
from shapelens.capture.plain_jax.places import Owner
from shapelens.capture.source import assigned_name, position_of
from shapelens.compat import jax_calls
from shapelens.compat.jax_calls import Answer, Jit, Traced
from shapelens.frontends.plain_jax.function import FixedFunction, name_of, serials
from shapelens.frontends.plain_jax.subject import JaxSubject, State, under_way
from shapelens.options import AUTO

if TYPE_CHECKING:
    from shapelens.session import Session


class Watcher:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._subjects: dict[Hashable, JaxSubject] = {}  # by jitted function, or by place of a loop
        # Code that makes a new function on each turn of a loop gets one report.
        self._origins: dict[JaxSubject, Hashable] = {}
        self._shown: dict[Hashable, JaxSubject] = {}
        self._enclosed: set[JaxSubject] = set()
        self._started = next(serials)
        self._stand_ins: dict[JaxSubject, FixedFunction] = {}

    def close(self) -> None:
        """A function that ran only inside another is part of that one's report."""
        for subject in self._shown.values():
            if subject in self._enclosed and subject.state is State.NEVER_CALLED:
                self._session.subjects.remove(subject)

    def overriding(self, function: FixedFunction) -> FixedFunction:
        """A function that an earlier cell fixed runs with this cell's fixes, if it has any."""
        options, subject = self._session.options, function.subject
        is_earlier = function.serial < self._started
        if not (
            is_earlier and options.fixes and options != subject.options and self._wants(subject)
        ):
            return function
        if subject not in self._stand_ins:
            self._stand_ins[subject] = FixedFunction(function.stock, options, subject.name)
        return self._stand_ins[subject]

    def adopt(self, subject: JaxSubject) -> None:
        """Take note of a call to a function that mends itself."""
        if self._wants(subject):
            self._subjects.setdefault(subject.jit.identity, subject)
            if under_way.get() is not None:
                self._enclosed.add(subject)
            self._show(subject)

    def jit_made(self, jitted: Any, caller: FrameType) -> Any:
        jit, options = Jit.of(jitted), self._session.options
        if jit is None or under_way.get() or places.owner_of(caller.f_code) is not Owner.USER:
            return jitted
        if _is_for_pytensor(caller):
            return jitted
        name = assigned_name(caller) or name_of(jit.function)
        if options.fixes or options.device != AUTO:
            function = FixedFunction(jitted, options, name)
            subject = function.subject
        else:
            function, subject = jitted, JaxSubject(name, jit, options)
        if not self._wants(subject):
            return jitted
        self._subjects[jit.identity] = subject
        self._origins[subject] = position_of(caller)
        self._show(subject)
        return function

    def jit_called(
        self, jit: Jit, args: tuple[Any, ...], kwargs: dict[str, Any], trace: Callable[[], Traced]
    ) -> Answer | Traced:
        subject, outer = self._subjects.get(jit.identity), under_way.get()
        if outer is not None:
            if subject is not None and subject is not outer:
                self._enclosed.add(subject)
            outcome: Answer | Traced = trace()
        elif subject is None and (subject := self._earlier_function(jit)) is None:
            with jax_calls.unheard():
                return trace()
        else:
            try:
                outcome = subject.call(jit, (args, kwargs), trace)
            finally:
                self._show_if_users(subject, _outside_jax(sys._getframe()))
        if subject is not None and outer in (None, subject) and isinstance(outcome, Traced):
            subject.draw(jit, (args, kwargs), outcome.jaxpr)
        return outcome

    def control_flow(
        self, stock: Callable[..., Any], arguments: inspect.BoundArguments, caller: FrameType
    ) -> Any:
        def run() -> Any:
            return stock(*arguments.args, **arguments.kwargs)

        is_watched = places.owner_of(caller.f_code) in (Owner.USER, Owner.LIBRARY)
        if under_way.get() or not is_watched or jax.config.jax_disable_jit:
            return run()
        if self._session.only is not None or _is_for_pytensor(caller):
            return run()
        jit, data = loops.as_function(stock.__name__, arguments)
        place = places.place_of_frame(caller)
        if place not in self._subjects:
            self._subjects[place] = JaxSubject(
                _loop_name(stock, caller), jit, self._session.options
            )
        subject = self._subjects[place]
        try:
            outcome = subject.call(jit, ((), data), run)
        finally:
            self._show_if_users(subject, caller)
        if isinstance(outcome, Answer):
            return outcome.outputs
        if place.library is None and not subject.is_drawn:
            # JAX has the bodies in its caches, so the user's code does not run again.
            subject.examine(((), data), lambda: jax.make_jaxpr(jit.function)(**data))
        return outcome

    def _earlier_function(self, jit: Jit) -> JaxSubject | None:
        """A subject for a function that was jitted before the session, unless it is another's."""
        author = places.author_of(jit.function)
        if author in (Owner.JAX, Owner.PLUMBING):
            return None
        caller = _outside_jax(sys._getframe())
        if caller is None or _is_for_pytensor(caller):
            return None
        if Owner.USER not in (author, places.owner_of(caller.f_code)):
            return None
        bound_to = (
            name
            for name, value in list(self._session.namespace.items())
            if (other := Jit.of(value)) and other.identity is jit.identity and name[0] != "_"
        )
        subject = JaxSubject(next(bound_to, name_of(jit.function)), jit, self._session.options)
        return self._subjects.setdefault(jit.identity, subject) if self._wants(subject) else None

    def _wants(self, subject: JaxSubject) -> bool:
        named = self._session.namespace.get(self._session.only or "")
        is_it = isinstance(named, FixedFunction) and named.subject is subject
        return is_it or self._session.wants(subject.name)

    def _show_if_users(self, subject: JaxSubject, caller: FrameType | None) -> None:
        """What a library wrote or calls is of interest only if it fails."""
        is_users = caller is not None and places.owner_of(caller.f_code) is Owner.USER
        is_users &= places.author_of(subject.jit.function) is not Owner.LIBRARY
        if is_users or subject.state >= State.BLOCKED or subject in self._origins:
            self._show(subject)

    def _show(self, subject: JaxSubject) -> None:
        origin, listed = self._origins.get(subject, subject), self._session.subjects
        shown = self._shown.get(origin)
        if shown is None:
            listed.append(subject)
        elif subject.state > shown.state or subject.state is State.REFUSED:
            listed[listed.index(shown)] = subject
        else:
            return
        self._shown[origin] = subject


def _outside_jax(frame: FrameType) -> FrameType | None:
    """The code that made the call under way."""
    inner = (Owner.JAX, Owner.PLUMBING)
    outer = dropwhile(lambda f: places.owner_of(f.f_code) in inner, places.stack_from(frame))
    return next(outer, None)


def _is_for_pytensor(frame: FrameType) -> bool:
    return any(map(places.is_pytensors, places.stack_from(frame)))


def _loop_name(stock: Callable[..., Any], caller: FrameType) -> str:
    """The library function that the user called, or else the construct."""
    name = f"lax.{stock.__name__}"
    for frame in places.stack_from(caller):
        owner = places.owner_of(frame.f_code)
        if owner is Owner.USER:
            break
        name = frame.f_code.co_name if owner is Owner.LIBRARY else name
    return name
