"""What JAX does with an error that a host callback raises."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from jax._src import debugging, dispatch


@contextmanager
def unlogged(expected: type[BaseException]) -> Iterator[None]:
    """JAX logs a whole traceback before it passes such an error on."""

    def is_news(record: logging.LogRecord) -> bool:
        return not (record.exc_info and isinstance(record.exc_info[1], expected))

    debugging.logger.addFilter(is_news)
    try:
        yield
    finally:
        debugging.logger.removeFilter(is_news)


def forget_failure() -> None:
    """Or `jax.effects_barrier`, and Python's exit, would raise it again."""
    dispatch.runtime_tokens.clear()
