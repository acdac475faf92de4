"""Work that only shared data decides, which is done again only when that data changes."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from shapelens.backend.direct.parts import Part, bytes_of, variables_in
from shapelens.compat.jax_jaxprs import body_of, is_jaxpr, leaves_of

_MOST_KEPT_BYTES = 2**25
# Below this, work takes less time than handing its result to the compiled function.
_FEWEST_ENTRIES = 32
_COSTLY = frozenset({
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "bessel_i0e", "bessel_i1e",
    "cholesky", "cos", "cosh", "cumsum", "digamma", "dot_general", "eigh", "erf", "erf_inv", "erfc",
    "exp", "expm1", "igamma", "igammac", "lgamma", "log", "log1p", "logistic", "lu", "pow", "qr",
    "reduce_and", "reduce_max", "reduce_min", "reduce_or", "reduce_prod", "reduce_sum", "sin",
    "sinh", "sort", "svd", "tan", "tanh", "triangular_solve",
})  # fmt: skip


def worth_keeping(part: Part, steady: Collection[Any]) -> list[Any]:
    """The costly variables that depend on the `steady` inputs alone, and that the rest reads."""
    fixed, from_data = {*steady, *part.constants}, set(steady)
    costly: set[Any] = set()
    read: dict[Any, None] = {}
    for equation in part.equations:
        operands = variables_in(equation.invars)
        if equation.effects or not fixed.issuperset(operands):
            read.update(dict.fromkeys(operands))
            continue
        fixed.update(equation.outvars)
        if not from_data.isdisjoint(operands):  # XLA itself folds what only constants decide
            from_data.update(equation.outvars)
            if not costly.isdisjoint(operands) or _is_costly(equation):
                costly.update(equation.outvars)
    kept, room = [], _MOST_KEPT_BYTES
    for variable in read:
        if variable in costly and bytes_of(variable) <= room:
            kept.append(variable)
            room -= bytes_of(variable)
    return kept


def _is_costly(equation: Any) -> bool:
    if equation.primitive.name in _COSTLY:
        return any(operand.aval.size >= _FEWEST_ENTRIES for operand in equation.invars)
    inner = filter(is_jaxpr, leaves_of(equation.params))
    return any(_is_costly(step) for jaxpr in inner for step in body_of(jaxpr).equations)
