"""Tell Python from prose and output."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Sequence

from shapelens.posts import characters
from shapelens.posts.post import Line, retyped

_START = re.compile(
    r"\s*(?:(?:import|from|def|class|with|for|while|if|assert|del|raise|async) |try:"
    r"|\(\w.*\)\.\w+\(|@[\w.]+(?:\(|\s*$)"
    r"|[(\[*]?\w[\w.]*(?:[(\[]|(?:, ?\*?[\w.]+)*,?[)\]]? *(?:[-+*/@|&]?=(?!=)|:[^=]{1,60}=)))"
)
_HAS_BODY = re.compile(r"\s*(?:@|(?:def|class|with|for|while|if|try|async)\b)")
_GOES_ON = re.compile(r"\s*(?:[)\]}]|(?:else|elif|except|finally)\b.*:)")
# What the printed form of a value calls, besides classes.
_REPRS = ("array", "tensor", "dtype")
_VERSIONED = ("python", "numpy", "scipy", "jax", "jaxlib", "pytensor", "aesara", "pymc", "numpyro")
_UNFINISHED = ("was never closed", "unterminated triple-quoted", "unexpected EOF")
_MAX_EXTENSIONS = 40


def parse(source: str) -> ast.Module | SyntaxError:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError) as error:  # a NUL, or nesting without end
        return SyntaxError(str(error) or "too deeply nested")


def as_code(
    lines: Sequence[Line], repairs: list[str]
) -> tuple[list[Line], ast.Module] | SyntaxError:
    """The lines, moved to the margin and mended if that makes them parse."""
    text, needed = "\n".join(line.text for line in lines), list[str]()
    tree = parse(source := _dedented(text))
    if isinstance(tree, SyntaxError):
        mended = characters.mend(text, characters.TYPOGRAPHY, needed)
        tree = parse(source := _dedented(mended)) if needed else tree
    if isinstance(tree, SyntaxError):
        return tree
    repairs += needed
    return retyped(lines, source.split("\n")[: len(lines)]), tree


def _dedented(text: str) -> str:
    """By the first line's indent: a string's lines or a comment may stand further left."""
    first = next((t for t in text.split("\n") if t.strip() and t.lstrip()[0] != "#"), "")
    margin = first[: len(first) - len(first.lstrip())]
    return "\n".join(line.removeprefix(margin) for line in text.split("\n"))


def may_start_statement(text: str) -> bool:
    return _START.match(text[:300].replace("\\_", "_")) is not None


def does_something(tree: ast.Module) -> bool:
    """Prose and output parse too: `Thanks`, `TypeError: oops`, `array([1, 2])`, `jax=0.4`."""
    return any(map(_has_effect, tree.body))


def _has_effect(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(value):
            calls = (node.func for node in ast.walk(value) if isinstance(node, ast.Call))
            names = (getattr(call, "id", "") for call in calls)
            return any(name not in _REPRS and not name[:1].isupper() for name in names)
        case ast.Assign([ast.Name(name)], ast.Constant(float())):
            return name.lower() not in _VERSIONED
        case ast.AnnAssign(value=None):
            return False
    return True


def statement_end(lines: Sequence[Line], start: int) -> int:
    """Where the statement that begins at `start` ends, whether or not it is valid."""
    end = _indented_end(lines, start, _indent(lines[start].text))
    for _ in range(_MAX_EXTENSIONS):
        error = as_code(lines[start:end], [])
        is_open = isinstance(error, SyntaxError) and any(w in error.msg for w in _UNFINISHED)
        if end == len(lines) or not (is_open or lines[end - 1].text.endswith("\\")):
            break
        end = _indented_end(lines, end, _indent(lines[start].text))
    return end


def _indented_end(lines: Sequence[Line], start: int, margin: int) -> int:
    end, has_body = start + 1, _HAS_BODY.match(lines[start].text) is not None
    for index in range(end, len(lines)):
        text, previous = lines[index].text, lines[end - 1].text.strip()
        if not text.strip() or (text.lstrip()[0] == "#" and _indent(text) <= margin):
            continue
        # An indented block below a complete statement and a blank line is something else.
        is_deeper = _indent(text) > margin and (index == end or has_body)
        is_decorated = previous.startswith("@") and _indent(lines[end - 1].text) == margin
        if not (is_deeper or is_decorated or _GOES_ON.match(text[:300])):
            break
        end = index + 1
    return end


def _indent(text: str) -> int:
    return len(text.expandtabs(4)) - len(text.expandtabs(4).lstrip())
