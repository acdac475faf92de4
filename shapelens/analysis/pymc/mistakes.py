"""The usual reasons why the shapes in a model do not fit."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import permutations

from shapelens.analysis.findings import Cause, ModelVariable
from shapelens.analysis.graph import Node
from shapelens.analysis.pymc.atlas import Atlas
from shapelens.analysis.pytensor.mistakes import PRODUCTS


def explain_mismatch(
    owner: ModelVariable, node: Node, causes: tuple[Cause, ...], atlas: Atlas
) -> tuple[tuple[Cause, ...], str]:
    """The operands, with what sizes a draw among them, and a hint that may be empty."""
    if node.id == owner.node and len(causes) < 2:
        named = {cause.name for cause in causes}
        causes = (*causes, *(cause for cause in _sizes(owner, atlas) if cause.name not in named))
    operands = [(c.name, atlas.graph.nodes[c.node]) for c in causes if c.node is not None]
    hint = _not_resized(owner, node, operands, atlas)
    return causes, hint or ("" if node.label in PRODUCTS else _not_indexed(operands))


def _sizes(owner: ModelVariable, atlas: Atlas) -> Iterator[Cause]:
    for name in atlas.containers_sizing(owner):
        variable = atlas.variables[name]
        node = atlas.graph.nodes[variable.node]
        shape = ", ".join(map(str, node.axes))
        remark = f"has length {node.label}" if variable.kind == "dim" else f"has shape [{shape}]"
        yield Cause(name, remark, node.location, node.id)


def _not_resized(
    owner: ModelVariable, node: Node, operands: list[tuple[str, Node]], atlas: Atlas
) -> str:
    data = {name for name, variable in atlas.variables.items() if variable.kind == "data"}
    responses = [name for name, _ in operands if name == atlas.responses.get(owner.name)]
    predictors = [
        name
        for name in data.difference(responses)
        if atlas.variables[name].node in atlas.ancestors([node.id])
    ]
    listed = ", ".join(f"`{name}`" for name in sorted(predictors))
    if predictors and responses:
        return f"If `set_data` resized {listed}, it must resize `{responses[0]}` too."
    if predictors and node.id == owner.node and not any(atlas.containers_sizing(owner)):
        return (
            f"If `set_data` resized {listed}, then `{owner.name}` must follow: give it dims, "
            f"or a shape such as `{min(predictors)}.shape[0]`."
        )
    return ""


def _not_indexed(operands: list[tuple[str, Node]]) -> str:
    for (name, short), (_, long) in permutations(operands, 2):
        if short.axes and long.axes and short.name:
            group, row = short.axes[-1], long.axes[-1]
            if group.dim and group.dim != row.dim and (group.size or 0) < (row.size or 0):
                return (
                    f"`{name}` has one entry per {group.dim}: "
                    f"index it with the {group.dim} of each {row.dim or 'row'}."
                )
    return ""
