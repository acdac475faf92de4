"""Rewrite copies of a program's graph: as stock JAX mode would, or for ShapeLens's own backend."""

from __future__ import annotations

from typing import Any

import pytensor
import pytensor.tensor as pt
from pytensor.compile.mode import Mode
from pytensor.graph.basic import Constant
from pytensor.graph.destroyhandler import DestroyHandler
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.graph.rewriting.db import RewriteDatabaseQuery
from pytensor.link.jax.linker import JAXLinker
from pytensor.raise_op import CheckAndRaise
from pytensor.scan.op import Scan
from pytensor.tensor.basic import ARange
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.math import Sum
from pytensor.tensor.subtensor import Subtensor

from shapelens.analysis.pytensor.stock_faults import lone_mask
from shapelens.capture.origins import KeepOrigins, fill_origins, origin_of
from shapelens.compat import pytensor_compile as pipeline
from shapelens.compat import pytensor_ops as ops
from shapelens.compat.pytensor_origins import recording


class Rewriter:
    def __init__(self, query: RewriteDatabaseQuery) -> None:
        self._mode = Mode(JAXLinker(), query)
        self._bodies: dict[int, tuple[Any, Any]] = {}

    @classmethod
    def for_lens(cls, query: RewriteDatabaseQuery, has_run_time_lengths: bool) -> Rewriter:
        query = query.excluding("fusion", *pipeline.STOCK_ONLY_REWRITES)
        if has_run_time_lengths:
            query = query.excluding(*pipeline.OBSCURING_REWRITES)
        own = in2out(_sum_under_mask, _scalar_under_mask, _count_float_range)
        return cls(query.register((in2out(_last_step, _solve_from_lower), 0), (own, 100)))

    def graph(self, fgraph: Any) -> Any:
        with recording.held():
            return self.rewrite(ops.copy_graph(fgraph))

    def body(self, op: Any, holder: Any) -> Any:
        """The rewritten inner graph of `op`, which the node `holder` runs."""
        if id(op) not in self._bodies:
            with recording.held():
                body = ops.inner_graph(op)
                fill_origins(body.toposort(), origin_of(holder.outputs[-1]))
                if not pipeline.REWRITES_INNER_GRAPHS:
                    self.rewrite(body)
            self._bodies[id(op)] = op, body
        return self._bodies[id(op)][1]

    def rewrite(self, fgraph: Any) -> Any:
        fgraph.attach_feature(KeepOrigins())
        if any(node.op.destroy_map for node in fgraph.apply_nodes):
            fgraph.attach_feature(DestroyHandler())
        with pytensor.config.change_flags(mode=self._mode, traceback__limit=0):
            self._mode.optimizer.rewrite(fgraph)
        fill_origins(fgraph.toposort())
        return fgraph


def _spread(mask: Any, array: Any) -> Any:
    """`mask` lined up with the leading axes of `array`, whose lengths it must have."""
    mask = pt.specify_shape(mask, [array.shape[axis] for axis in range(mask.ndim)])
    return pt.shape_padright(mask, array.ndim - mask.ndim)


@node_rewriter([Sum])
def _sum_under_mask(fgraph: Any, node: Any) -> list[Any] | None:
    read = node.inputs[0].owner
    mask = lone_mask(read)
    if mask is None or node.outputs[0].ndim or not isinstance(read.op, ops.READS):
        return None
    array = read.inputs[0]
    kept = pt.where(_spread(mask, array), array, pt.zeros((), array.dtype))
    return [kept.sum(dtype=node.op.dtype, acc_dtype=node.op.acc_dtype)]


@node_rewriter([op for op in ops.WRITES if issubclass(op, pytensor.graph.Op)])
def _scalar_under_mask(fgraph: Any, node: Any) -> list[Any] | None:
    mask, (array, value) = lone_mask(node), node.inputs[:2]
    if mask is None or not all(value.type.broadcastable):
        return None
    value = value.squeeze() if value.ndim else value
    written = value if node.op.set_instead_of_inc else array + value
    return [pt.where(_spread(mask, array), written.astype(array.dtype), array)]


@node_rewriter([Subtensor])
def _last_step(fgraph: Any, node: Any) -> list[Any] | None:
    """Read `steps[-1]` straight from a Scan's buffer, so that PyTensor drops the rest of it."""
    steps = node.inputs[0].owner
    if _constant_index(node) != (-1,) or steps is None or not isinstance(steps.op, Subtensor):
        return None
    loop = steps.inputs[0].owner
    if (
        loop is None
        or not isinstance(loop.op, Scan)
        or steps.inputs[0].index >= len(loop.op.info.tap_array)
    ):
        return None
    taps = loop.op.info.tap_array[steps.inputs[0].index]
    if _constant_index(steps) != (slice(-min(taps), None),):
        return None
    has_steps = CheckAndRaise(IndexError, "A loop that takes no steps has no last value.")
    return [has_steps(steps.inputs[0][-1], loop.inputs[0] > 0)]


@node_rewriter([Blockwise])
def _solve_from_lower(fgraph: Any, node: Any) -> list[Any] | None:
    """PyTensor's rewrite to a Cholesky solve reads the lower triangle, whichever was asked for."""
    op, matrix = node.op.core_op, node.inputs[0]
    if not isinstance(op, ops.Solve) or op.assume_a != "pos" or op.lower:
        return None
    mirror = matrix.mT.conj() if matrix.dtype.startswith("complex") else matrix.mT
    return [pt.linalg.solve(mirror, node.inputs[1], assume_a="pos", lower=True, b_ndim=op.b_ndim)]


def _constant_index(node: Any) -> tuple[Any, ...] | None:
    if not all(isinstance(variable, Constant) for variable in node.inputs[1:]):
        return None
    return ops.index_of(node.op, [None, *(int(variable.data) for variable in node.inputs[1:])])


@node_rewriter([ARange])
def _count_float_range(fgraph: Any, node: Any) -> list[Any] | None:
    """Split off the whole number of entries, so that no float has to be frozen."""
    if not any(v.dtype.startswith("float") and not isinstance(v, Constant) for v in node.inputs):
        return None
    start, stop, step = (variable.astype("float64") for variable in node.inputs)
    count = pt.ceil((stop - start) / step).astype("int64")
    # NumPy takes its stride from the first two entries, after rounding them to the dtype.
    first, second = start.astype(node.op.dtype), (start + step).astype(node.op.dtype)
    return [first + (second - first) * pt.arange(count, dtype="int64").astype(node.op.dtype)]
