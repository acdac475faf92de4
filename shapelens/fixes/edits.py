"""The source edits that would make a fix permanent, so that stock JAX mode runs the graph."""

from __future__ import annotations

import ast
import re

from shapelens.analysis.findings import Edit
from shapelens.analysis.graph import Graph, Node
from shapelens.analysis.sites import Site

_TYPED_CONSTRUCTOR = re.compile(r"[bwilfdcz](vector|matrix|tensor[34])")


def edits_for(fix: str, site: Site, graph: Graph, values: dict[int, str]) -> tuple[Edit, ...]:
    """`values` holds the captured value of each scalar input, as source, by node."""
    if fix == "pin":
        edits = [_declare_shape(graph.nodes[root.node]) for root in site.roots]
    elif fix == "freeze":
        edits = [_make_constant(graph.nodes[r.node], values.get(r.node)) for r in site.value_roots]
    else:
        edits = [_gather_window(site)] if fix == "dynamic_slice" else []
    return tuple(edit for edit in edits if edit) if all(edits) else ()


def _declare_shape(node: Node) -> Edit | None:
    sizes = tuple(axis.size for axis in node.axes)
    call = _declaration(node)
    if None in sizes or call is None or node.location is None:
        return None
    function, source = ast.unparse(call.func), node.location.expression
    module, _, constructor = function.rpartition(".")
    keywords = [keyword for keyword in call.keywords if keyword.arg != "shape"]
    if constructor not in ("shared", "vector", "matrix", "tensor", "tensor3", "tensor4"):
        if not (module and _TYPED_CONSTRUCTOR.fullmatch(constructor) and len(call.args) <= 1):
            return None
        # `dvector` and its kin take no shape.
        call.func = ast.Name(f"{module}.tensor")
        keywords = [*keywords, ast.keyword("dtype", ast.Constant(node.dtype))]
    elif keywords == call.keywords:  # add to the call as the user spelt it
        opened = source[:-1].rstrip(", ")
        return _replaced(node, f"{opened}{'' if opened.endswith('(') else ', '}shape={sizes})")
    call.keywords = [*keywords, ast.keyword("shape", ast.Name(str(sizes)))]
    return _replaced(node, ast.unparse(call))


def _make_constant(node: Node, value: str | None) -> Edit | None:
    call = _declaration(node)
    if value is None or call is None or not ast.unparse(call.func).endswith(("scalar", "shared")):
        return None
    remark = "  # and take it out of the function's inputs" if node.role == "input" else ""
    edit = _replaced(node, value)
    return edit and Edit(edit.code + remark, edit.location)


def _gather_window(site: Site) -> Edit | None:
    if site.window_length is None or site.location is None or site.location.span is None:
        return None
    expression = _parsed(site.location.expression)
    if expression is None:
        return None
    moving = [
        part
        for part in ast.walk(expression)
        if isinstance(part, ast.Slice) and _is_computed(part.lower) and _is_computed(part.upper)
    ]
    if len(moving) != 1 or moving[0].lower is None:
        return None
    source = site.location.expression.encode()
    start, end = moving[0].col_offset, moving[0].end_col_offset
    index = ast.BinOp(moving[0].lower, ast.Add(), ast.Name(f"pt.arange({site.window_length})"))
    text, (left, right) = site.location.text, site.location.span
    changed = source[:start].decode() + ast.unparse(index) + source[end:].decode()
    line = (text[:left] + changed + text[right:]).strip()
    return Edit(f"{line}  # if it never overhangs", site.location)


def _is_computed(bound: ast.expr | None) -> bool:
    return bound is not None and not isinstance(bound, ast.Constant)


def _declaration(node: Node) -> ast.Call | None:
    location = node.location
    expression = _parsed(location.expression) if location and location.span else None
    return expression if isinstance(expression, ast.Call) else None


def _replaced(node: Node, expression: str) -> Edit | None:
    if node.location is None or node.location.span is None:
        return None
    text, (start, end) = node.location.text, node.location.span
    return Edit((text[:start] + expression + text[end:]).strip(), node.location)


def _parsed(source: str) -> ast.expr | None:
    try:
        return ast.parse(source, mode="eval").body
    except SyntaxError:  # it goes on over the next line
        return None
