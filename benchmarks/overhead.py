"""Work that stock JAX mode can do too, as it is or with PyMC's own freezing."""

from __future__ import annotations

import statistics
import subprocess
import sys
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
import scipy.stats

import shapelens
from benchmarks.timing import DEFAULT, LENS, STOCK, Work

GROUPS = 50
_LOAD = """
import time, jax, pytensor, pytensor.tensor
from IPython import InteractiveShell
from traitlets.config import Config
shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
started = time.perf_counter()
shell.run_line_magic("load_ext", "shapelens")
print(time.perf_counter() - started)
"""


def _needing_no_fix(title: str, size: int) -> Work:
    random = np.random.default_rng(0)
    arguments = random.normal(size=(size, size)), random.normal(size=size)
    matrix, vector = pt.matrix("matrix"), pt.vector("vector")
    total = [pt.tanh(matrix @ vector).sum()]
    modes = {LENS: shapelens.mode(), STOCK: "JAX", DEFAULT: None}
    functions = {name: pytensor.function([matrix, vector], total, m) for name, m in modes.items()}
    contenders = {name: lambda call, f=f: f(*arguments) for name, f in functions.items()}
    expected = [np.tanh(arguments[0] @ arguments[1]).sum()]
    return Work(title, STOCK, 1.15, contenders, lambda call: expected)


def tiny_graph() -> Work:
    return _needing_no_fix("No fix needed, 10 x 10", 10)


def larger_graph() -> Work:
    return _needing_no_fix("No fix needed, 300 x 300", 300)


def small_model() -> Work:
    return _frozen_model(2_000)


def large_model() -> Work:
    return _frozen_model(50_000)


def _frozen_model(rows: int) -> Work:
    import pymc as pm
    from pymc.model.transform.optimization import freeze_dims_and_data

    random = np.random.default_rng(0)
    groups, counts = random.integers(GROUPS, size=rows), random.poisson(3, rows)
    with pm.Model(coords={"group": range(GROUPS), "row": range(rows)}) as model:
        effect = pm.Normal("effect", dims="group")
        trend = pt.arange(model.dim_lengths["group"]) / GROUPS
        rate = pt.exp(effect + trend)[pm.Data("group_of", groups, dims="row")]
        pm.Poisson("seen", rate, observed=pm.Data("counts", counts, dims="row"), dims="row")

    def compiled(model: Any, mode: Any) -> Any:
        return model.compile_fn([model.logp(), model.dlogp()], mode=mode, point_fn=False)

    functions = {
        LENS: compiled(model, shapelens.mode()),
        STOCK: compiled(freeze_dims_and_data(model), "JAX"),
        DEFAULT: compiled(model, None),
    }
    point = random.normal(size=GROUPS)
    rates = np.exp(point + np.arange(GROUPS) / GROUPS)[groups]
    expected = [
        scipy.stats.norm.logpdf(point).sum() + scipy.stats.poisson.logpmf(counts, rates).sum(),
        np.bincount(groups, counts - rates, GROUPS) - point,
    ]
    contenders = {name: lambda call, f=f: f(point) for name, f in functions.items()}
    title = f"logp and gradient of a frozen model, {rows:,} rows"
    return Work(title, STOCK, 1.1, contenders, lambda call: expected)


def seconds_to_load() -> float:
    """What `%load_ext shapelens` takes in a new process that has imported PyTensor and JAX."""
    command = [sys.executable, "-c", _LOAD]
    return statistics.median(float(subprocess.check_output(command)) for _ in range(3))
