"""ShapeLens's own primitives: guards, and the link between integers and lengths."""

from __future__ import annotations

from typing import Any

from shapelens.backend.masked.lowering.frame import Operation, index
from shapelens.backend.masked.rules.table import family

INTERNAL = "Internal"
rule = family(INTERNAL)


@rule("shapelens_report")
def report(op: Operation) -> list[Any]:
    op.frame.report(*op.args)
    return []


@rule("shapelens_define")
def define(op: Operation) -> list[Any]:
    op.frame.define(op.params["symbol"], op.args[0], op.params["occurrence"])
    return []


@rule("shapelens_value")
def value(op: Operation) -> Any:
    return index(op.frame.value(op.params["length"]))
