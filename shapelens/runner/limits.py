"""What one run of a child process may use."""

from __future__ import annotations

from dataclasses import dataclass

DEFAULT_SECONDS = 120
DEFAULT_MEMORY_MB = 4000


@dataclass(frozen=True)
class RunLimits:
    """None is no limit. Memory is that of the child and its descendants together."""

    seconds: float | None = DEFAULT_SECONDS
    memory_mb: float | None = DEFAULT_MEMORY_MB
    output_mb: float | None = 10
