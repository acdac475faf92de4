"""The benchmarks' own machinery. Nothing here depends on a time."""

import pytest

from benchmarks import __main__, publish, timing  # noqa: F401
from benchmarks.timing import BY_HAND, LENS, Result, Work


def test_a_wrong_contender_is_never_timed():
    contenders = {BY_HAND: lambda call: [call], LENS: lambda call: [min(call, 3)]}
    with pytest.raises(AssertionError, match=LENS):
        timing.measure(Work("Counting", BY_HAND, 2, contenders, lambda call: [call]))


def test_a_run_rewrites_only_its_own_part_of_the_manual(tmp_path, monkeypatch):
    before = (publish.DOCS / "benchmarks.md").read_text("utf-8")
    (tmp_path / "images").mkdir()
    (tmp_path / "benchmarks.md").write_text(before, "utf-8")
    monkeypatch.setattr(publish, "DOCS", tmp_path)
    results = [Result("Counting", BY_HAND, 2, {LENS: 0.003, BY_HAND: 0.00002}, 150)]
    publish.write("gpu", publish.table(results), results)
    after = (tmp_path / "benchmarks.md").read_text("utf-8")
    assert "| Counting | 3 ms | **20 µs** |  |  |  | 150, missed | 2 |" in after
    assert after.partition("<!-- gpu -->")[0] == before.partition("<!-- gpu -->")[0]
    assert "unmeasured" not in after
    assert (tmp_path / "images" / "speed-gpu.png").exists()
