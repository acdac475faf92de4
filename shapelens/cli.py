"""The `shapelens` command. The work is in `shapelens.commands`."""

from __future__ import annotations

import io
import os
import signal
import sys
from importlib import import_module

from shapelens.commands import arguments, terminal
from shapelens.errors import ShapeLensError


def main() -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a reply can hold any character
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    # As an exception, a request to end also removes the child and its folder.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        code = run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`; Python would try to flush again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return code


def run(words: list[str]) -> int:
    """The exit code of `shapelens WORDS...`."""
    try:
        parsed = arguments.parse(words)
        return import_module(f"shapelens.commands.{parsed.command}").run(parsed)
    except ShapeLensError as error:
        terminal.complain(str(error))
        return 2
    except KeyboardInterrupt:
        terminal.complain("Interrupted.")
        return 130
