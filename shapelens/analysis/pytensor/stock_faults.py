"""Graphs on which stock JAX mode runs without complaint and returns wrong numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pytensor.tensor.extra_ops import UnravelIndex
from pytensor.tensor.math import Sum
from pytensor.tensor.random.basic import CategoricalRV

from shapelens.analysis.pytensor.controls import is_mask
from shapelens.compat import pytensor_ops as ops


def fault_in(node: Any) -> str | None:
    """What stock JAX mode gets wrong about this node of a graph as written."""
    return next(filter(None, (check(node) for check in _CHECKS)), None)


def lone_mask(node: Any) -> Any | None:
    """The mask of a read or write, if that is its whole index."""
    if node is None or not isinstance(node.op, (*ops.READS, *ops.WRITES)):
        return None
    index = ops.index_of(node.op, node.inputs)
    is_lone = len(index) == 1 and not isinstance(index[0], slice) and is_mask(index[0])
    return index[0] if is_lone else None


def _masks_leading_axes(node: Any) -> bool:
    mask = lone_mask(node)
    return mask is not None and mask.ndim < node.inputs[0].ndim


def _row_mask_sum(node: Any) -> str | None:
    if not isinstance(node.op, Sum) or node.outputs[0].ndim:
        return None
    read = node.inputs[0].owner
    if _masks_leading_axes(read) and isinstance(read.op, ops.READS):
        return "It sums the columns that the mask selects, not the rows."
    return None


def _row_mask_write(node: Any) -> str | None:
    if isinstance(node.op, ops.WRITES) and _masks_leading_axes(node) and not node.inputs[1].ndim:
        return "It writes to the columns that the mask selects, not the rows."
    return None


def _column_major(node: Any) -> str | None:
    if isinstance(node.op, UnravelIndex) and node.op.order == "F":
        return 'It ignores order="F".'
    return None


def _categorical(node: Any) -> str | None:
    if isinstance(node.op, CategoricalRV):
        return "It draws each category in proportion to p / (1 - p), not to p."
    return None


_CHECKS: tuple[Callable[[Any], str | None], ...] = (
    _row_mask_sum,
    _row_mask_write,
    _column_major,
    _categorical,
)
