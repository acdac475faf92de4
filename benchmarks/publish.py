"""Write results as the manual's table and plot."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

import jax

from benchmarks.timing import LENS, PEERS, Result

DOCS = Path(__file__).parents[1] / "docs"
_MARKERS = {LENS: "o", **dict(zip(PEERS, "|s^x", strict=True))}
_COLOURS = {
    LENS: "#D55E00",
    **dict(zip(PEERS, ("black", "#0072B2", "#009E73", "grey"), strict=True)),
}


def table(results: Sequence[Result]) -> str:
    heads = ["Work", LENS, *PEERS, "Ratio", "Target"]
    rows = [heads, ["---"] * len(heads), *(list(_cells(result)) for result in results)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cells(result: Result) -> Iterator[str]:
    yield result.title
    for name in (LENS, *PEERS):
        text = _duration(result.seconds[name]) if name in result.seconds else ""
        yield f"**{text}**" if name == result.baseline else text
    yield _ratio(result.ratio) + (", missed" if result.ratio > result.target else "")
    yield _ratio(result.target)


def _duration(seconds: float) -> str:
    scale, unit = next(p for p in ((1e6, "µs"), (1e3, "ms"), (1, "s")) if seconds * p[0] < 999.5)
    return f"{seconds * scale:.3g} {unit}"


def _ratio(ratio: float) -> str:
    return f"1/{1 / ratio:.0f}" if ratio < 0.1 else f"{round(ratio, 2):g}"


def machine() -> str:
    names = {"PyTensor": "pytensor", "PyMC": "pymc", "JAX": "jax"}
    stack = ", ".join(f"{name} {version(package)}" for name, package in names.items())
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    hardware = f"{os.cpu_count()} cores of {model[1] if model else platform.processor()}"
    if jax.default_backend() != "cpu":
        hardware = f"{jax.devices()[0].device_kind}, with {hardware}"
    return f"Taken on {hardware}; Python {platform.python_version()}, {stack}."


def write(device: str, text: str, results: Sequence[Result]) -> None:
    """Replace the part of the manual between this device's two markers."""
    image, page = f"images/speed-{device}.png", DOCS / "benchmarks.md"
    _plot(results, DOCS / image)
    before, opening, _, closing, after = re.split(f"(<!-- /?{device} -->)", page.read_text("utf-8"))
    section = f"\n{text}\n\n![The table's times, relative to each baseline]({image})\n"
    page.write_text(before + opening + section + closing + after, "utf-8")


def _plot(results: Sequence[Result], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((9, 1.2 + 0.36 * len(results)), layout="constrained")
    axes = figure.subplots()
    for name in (*PEERS, LENS):
        rows = [row for row, result in enumerate(results) if name in result.seconds]
        times = [results[r].seconds[name] / results[r].seconds[results[r].baseline] for r in rows]
        axes.plot(times, rows, _MARKERS[name], color=_COLOURS[name], label=name, markersize=8)
    axes.set_yticks(range(len(results)), [result.title.replace("`", "") for result in results])
    axes.set(xscale="log", xlabel="Time, as a multiple of the baseline's")
    axes.invert_yaxis()
    axes.grid(color="0.9")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(_MARKERS), frameon=False)
    figure.savefig(path, dpi=110)
