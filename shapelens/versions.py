"""The versions of what is installed, found without importing it."""

from __future__ import annotations

import platform
from collections.abc import Iterable
from importlib import metadata


def installed(name: str) -> str | None:
    if name == "Python":
        return platform.python_version()
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def describe(names: Iterable[str]) -> str:
    """Such as "JAX 0.10.2, Python 3.11.9". What is not installed is left out."""
    return ", ".join(f"{name} {version}" for name in names if (version := installed(name)))
