"""The lines of source that explain a blocker: the one at fault, then those of its causes."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, replace

from shapelens.analysis.findings import Blocker, Cause
from shapelens.capture.source import Location
from shapelens.views.wording import printable


@dataclass(frozen=True)
class Row:
    """A line of source, cut into the part that is `marked` and the parts around it."""

    number: int | None
    before: str
    marked: str = ""
    after: str = ""
    remark: str = ""

    @property
    def text(self) -> str:
        return self.before + self.marked + self.after


def rows(blocker: Blocker) -> list[Row]:
    """One row for each line; the first is marked if the blocker's line is known."""
    blamed = blocker.location if blocker.location and blocker.location.text else None
    lines: dict[object, Row] = {}
    for cause in blocker.cause:
        key, row = _cause_row(cause, blamed)
        if key in lines:
            row = replace(row, remark="; ".join(filter(None, (lines[key].remark, row.remark))))
        if row.number or row.remark:
            lines[key] = row
    return [*([_blamed_row(blamed, blocker.type_text)] if blamed else []), *lines.values()]


def _blamed_row(location: Location, type_text: str) -> Row:
    text = location.text
    start, end = location.span or (len(text) - len(text.lstrip()), len(text))
    parts = text[:start].lstrip(), text[start:end], text[end:]
    before, marked, after = (printable(part.expandtabs(4)) for part in parts)
    return Row(location.line, before, marked, after, printable(type_text))


def _cause_row(cause: Cause, blamed: Location | None) -> tuple[object, Row]:
    location, remark = cause.location, cause.remark
    on_blamed_line = (
        blamed and location and (location.file, location.line) == (blamed.file, blamed.line)
    )
    if location is None or not location.text or on_blamed_line:
        return cause.name, Row(None, printable(cause.name), remark=printable(remark))
    text = location.text.strip()
    if remark and not re.match(rf"{re.escape(cause.name)}\s*=", text):
        remark = f"{cause.name}: {remark}"
    if blamed is None or location.file != blamed.file:
        place = (
            os.path.basename(location.file) if location.cell is None else f"Cell {location.cell}"
        )
        remark = f"{remark} ({place})" if remark else place
    row = Row(location.line, printable(text.expandtabs(4)), remark=printable(remark))
    return (location.file, location.line), row
