"""Ask for JAX in code that leaves the backend to a setting that is not in the post."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence

from shapelens.posts import syntax
from shapelens.posts.post import Block, Line, builds_graphs

_CHOOSES_JAX = re.compile(r"""["'=](?:JAX|jax|numpyro|blackjax)\b|\bshapelens\b|sampling\.jax""")
_FUNCTIONS = ("pytensor.function", "function", "pm.draw", "pymc.draw")
_METHODS = ("eval", "compile_logp", "compile_dlogp", "compile_d2logp", "compile_fn")


def on_jax(blocks: Sequence[Block], repairs: list[str]) -> list[Block]:
    """If some call chooses JAX, the others are the poster's comparison, and are left alone."""
    if any(_CHOOSES_JAX.search(block.source) for block in blocks):
        return list(blocks)
    changed = [_with_mode(block) for block in blocks] if builds_graphs(blocks) else list(blocks)
    if changed != list(blocks):
        repairs.append('Added `mode="JAX"` where the code compiles a function with no mode.')
    return changed


def _with_mode(block: Block) -> Block:
    tree = syntax.parse(block.source)
    if isinstance(tree, SyntaxError):
        return block
    rows = block.source.encode().split(b"\n")
    ends = [(call.end_lineno or 0, call.end_col_offset or 0) for call in _modeless_calls(tree)]
    for line, column in sorted(ends, reverse=True):
        before, after = rows[line - 1][: column - 1], rows[line - 1][column - 1 :]
        last = (before.strip() or rows[line - 2].strip())[-1:]
        comma = {b"(": b"", b",": b" "}.get(last, b", ")
        rows[line - 1] = before + comma + b'mode="JAX"' + after
    lines = (Line(n, rows[n - block.first_line].decode()) for n, _ in block.lines)
    changed = Block(block.part, tuple(lines))
    return block if isinstance(syntax.parse(changed.source), SyntaxError) else changed


def _modeless_calls(tree: ast.Module) -> Iterator[ast.Call]:
    for node in ast.walk(tree):
        if not isinstance(node, ast.Call) or any(k.arg in ("mode", None) for k in node.keywords):
            continue
        is_method = isinstance(node.func, ast.Attribute) and node.func.attr in _METHODS
        if len(node.args) <= 2 and (is_method or _dotted(node.func) in _FUNCTIONS):
            yield node


def _dotted(name: ast.expr) -> str:
    if isinstance(name, ast.Attribute):
        return f"{getattr(name.value, 'id', '')}.{name.attr}"
    return getattr(name, "id", "")
