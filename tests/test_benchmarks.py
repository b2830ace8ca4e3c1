"""The harness gives each call its own result, whatever befalls the others. Nothing here depends on a time."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from benchmarks.harness import LINFIT, PYTHON, Result, checked, lead, measure

TWICE = replace(PYTHON, setup="import os; runs = []", budget=0, repeats=2)


@pytest.mark.skipif(not Path("/proc/self/clear_refs").exists(), reason="the worker reads Linux's counts of memory")
def test_a_failure_costs_only_its_own_call(monkeypatch, capsys):
    monkeypatch.chdir(Path(__file__).parents[1])
    before = TWICE.of("data.x.sum()", prepare="runs.append(1)", afresh=True, answer="result, len(runs)")
    failing, after = TWICE.of("1 / 0"), TWICE.of("np.ones(2**20)", answer="len(result)", traced=True)
    missing = [TWICE.of(code, setup="import no_such_peer") for code in ("1", "2")]
    found = measure([before, failing, after, *missing, None], pd.DataFrame({"x": [1.0, 2.0]}))
    assert (found[before].answer, found[after].answer) == ([3, 3], [2**20])
    assert found[after].memory == pytest.approx(8, abs=0.1)
    assert [str(found[call]) for call in (failing, *missing, None)] == ["failed", "missing", "missing", ""]
    assert "1 / 0: ZeroDivisionError" in capsys.readouterr().err


def test_alone_leaves_out_the_peers():
    assert not LINFIT.peer and not measure([TWICE.of("1")], alone=True)


def test_a_peer_is_marked_if_its_answer_differs():
    ours = Result(0.002, answer=[10, 2])
    assert checked(Result(0.004, answer=[10, 2.001]), ours, 1e-3) == "4.00"
    assert checked(Result(0.004, answer=[10, 2.02]), ours, 1e-3) == "4.00 (differs by 1e-02)"
    assert checked(Result(0.004, answer=[10.006]), ours, 1e-3, scale=2) == "4.00 (differs by 3e-03)"
    assert lead(ours, Result(failure="missing"), Result(0.006), Result(0.004)) == "2.0"
