"""Where `--html` and `--notebook` write."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from shapelens.errors import OptionError


def paths(target: str, sources: Sequence[str], suffix: str, force: bool) -> list[Path]:
    """A file for each source. It is settled before any work is done, and a refusal wastes none."""
    is_folder = len(sources) > 1 or target.endswith(("/", os.sep)) or os.path.isdir(target)
    if is_folder and os.path.isfile(target):
        raise OptionError(f"{target} is a file, and several sources need a folder.")
    chosen = [Path(target, n + suffix) for n in _names(sources)] if is_folder else [Path(target)]
    for path in filter(os.path.lexists, chosen):
        if path.exists() and any(os.path.exists(s) and path.samefile(s) for s in sources):
            raise OptionError(f"{path} is a source, so it is not overwritten.")
        if not force:
            raise OptionError(f"{path} exists: add --force to overwrite it.")
    return chosen


def write(path: Path, text: str, force: bool) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w" if force else "x", encoding="utf-8", errors="replace") as stream:
            stream.write(text)
    except OSError as error:
        raise OptionError(f"Cannot write {path}: {error.strerror}.") from None


def _names(sources: Sequence[str]) -> list[str]:
    names: dict[str, str] = {}  # by lower case, as some file systems compare them
    for source in sources:
        stem = source.partition("://")[2] or Path(source).stem
        name = stem = re.sub(r"[^\w.-]+", "-", stem).strip("-.")[-100:] or "stdin"
        count = 1
        while name.lower() in names:
            count += 1
            name = f"{stem}-{count}"
        names[name.lower()] = name
    return list(names.values())
